#include "clients/common/cluster_files.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "clients/common/program_file.h"

char *hpu_cluster_file_path(const char *base, unsigned board)
{
    return hpu_format("%s_v%u.asm", base, board);
}

static bool is_there(const char *path)
{
    return access(path, F_OK) == 0 || errno != ENOENT;
}

/* Up to the last file that is there, so that a gap before it is an error. */
static int read_files(struct hpu_cluster_program *program, const char *base, char *const *paths,
                      struct hpu_error *err)
{
    unsigned count = HPU_BOARD_LIMIT;

    if (!is_there(paths[0]) && hpu_path_ends_with(base, ".asm"))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "%s: --cluster takes what comes before _v0.asm, not a file's name",
                           base);
    if (is_there(paths[0]) && access(paths[HPU_BOARD_LIMIT], F_OK) == 0)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "%s: a cluster has at most %d boards",
                           paths[HPU_BOARD_LIMIT], HPU_BOARD_LIMIT);
    while (count > 1 && !is_there(paths[count - 1]))
        count--;
    for (; program->count < count; program->count++)
        if (hpu_program_file_load(&program->boards[program->count], paths[program->count],
                                  HPU_HEX_17, err) < 0)
            return -1;
    return 0;
}

static int check_files(const struct hpu_cluster_program *program, const char *base,
                       char *const *paths, const struct hpu_cluster_config *config,
                       struct hpu_error *err)
{
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];

    for (unsigned id = 0; id < program->count; id++) {
        const struct hpu_limits limits = hpu_hardware_limits(&config->machines[id]);

        if (hpu_program_refuse_breaches(&program->boards[id], paths[id], &limits, err) < 0)
            return -1;
        if (hpu_cluster_program_check(program, id, limits.registers, err) < 0)
            return hpu_error_wrap(err, "%s", paths[id]);
    }

    const unsigned count = hpu_cluster_program_stuck(program, stuck);
    for (unsigned i = 0; i < count; i++)
        hpu_log("board %u: %s: %s", stuck[i].board, paths[stuck[i].board], stuck[i].why);
    if (count > 0)
        return hpu_fail(err, "%s can never finish: %u of its %u boards would wait for ever", base,
                        count, program->count);
    return 0;
}

int hpu_cluster_files_load(struct hpu_cluster_program *program, const char *base,
                           const struct hpu_cluster_config *config, struct hpu_error *err)
{
    char *paths[HPU_BOARD_LIMIT + 1];

    for (unsigned id = 0; id < HPU_COUNT(paths); id++)
        paths[id] = hpu_cluster_file_path(base, id);
    hpu_text_copy(program->label, sizeof program->label, hpu_text_of(basename(base)));

    int status = read_files(program, base, paths, err);
    if (status == 0)
        status = check_files(program, base, paths, config, err);
    if (status < 0)
        hpu_cluster_program_fini(program);
    for (unsigned id = 0; id < HPU_COUNT(paths); id++)
        hpu_free(paths[id]);
    return status;
}
