#include "clients/common/cluster_files.h"
#include "clients/tune/cluster.h"
#include "clients/tune/vet.h"

struct hpu_tune_input hpu_tune_cluster_input(const struct hpu_cluster_program *program,
                                             const char *base, unsigned board)
{
    return (struct hpu_tune_input){.listing = program->boards[board],
                                   .name = hpu_cluster_file_path(base, board)};
}

int hpu_tune_cluster_load(struct hpu_tune *tune, const char *base,
                          const struct hpu_cluster_config *config, bool optimizes,
                          struct hpu_cluster_program *program, struct hpu_error *err)
{
    if (hpu_cluster_config_check(config, err) < 0 ||
        hpu_cluster_files_load(program, base, config, err) < 0)
        return -1;

    int status = hpu_hardware_options_check_boards(&tune->hardware, program->count, err);
    for (unsigned id = 0; optimizes && status == 0 && id < program->count; id++) {
        struct hpu_program *own = &program->boards[id].program;

        own->count = hpu_program_body(own);

        const struct hpu_tune_input input = hpu_tune_cluster_input(program, base, id);
        status = hpu_tune_vet(tune, &input, hpu_hardware_limits(&config->machines[id]), false, err);
        hpu_tune_warn_of_dataflow(tune, &input);
        hpu_free(input.name);
    }
    return status;
}
