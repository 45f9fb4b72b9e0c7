#include "clients/common/cluster_files.h"
#include "clients/tune/cluster.h"
#include "clients/tune/vet.h"

int hpu_tune_cluster_load(struct hpu_tune *tune, const struct hpu_cluster_config *config,
                          bool optimizes, struct hpu_cluster_program *program,
                          struct hpu_error *err)
{
    if (hpu_cluster_config_check(config, err) < 0 ||
        hpu_cluster_files_load(program, tune->cluster, config, err) < 0)
        return -1;

    int status = hpu_hardware_options_check_boards(&tune->hardware, program->count, err);
    for (unsigned id = 0; optimizes && status == 0 && id < program->count; id++) {
        struct hpu_program *own = &program->boards[id].program;

        own->count = hpu_program_body(own);

        const struct hpu_tune_input input = {.listing = program->boards[id],
                                             .name = hpu_cluster_file_path(tune->cluster, id)};
        status = hpu_tune_vet(tune, &input, config->machines[id].registers, false, err);
        hpu_tune_warn_of_dataflow(tune, &input);
        hpu_free(input.name);
    }
    return status;
}
