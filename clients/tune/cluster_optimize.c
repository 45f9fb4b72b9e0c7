/* Writes a set of programs with the same results that together are no slower. Each board's keeps
 * its transfers and what they carry. */
#include <inttypes.h>
#include <unistd.h>

#include "clients/common/cluster_files.h"
#include "clients/common/program_file.h"
#include "clients/tune/cluster.h"
#include "clients/tune/search.h"

static bool is_discarded(const char *base)
{
    return strcmp(base, "/dev/null") == 0;
}

static int check_outputs(struct hpu_tune *tune, unsigned boards, struct hpu_error *err)
{
    const char *base = tune->output;
    char *inputs[HPU_BOARD_LIMIT];
    int status = 0;

    if (!*base || strcmp(base, "-") == 0 || hpu_path_ends_with(base, "/") ||
        hpu_path_ends_with(base, ".asm") || hpu_path_ends_with(base, ".hex"))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "-o %s: with --cluster, give what is to come before _v0.asm", base);
    for (unsigned id = 0; id < boards; id++)
        inputs[id] = hpu_cluster_file_path(tune->cluster, id);
    for (unsigned id = 0; status == 0 && id < HPU_BOARD_LIMIT; id++) {
        char *path = hpu_cluster_file_path(base, id);
        const struct hpu_tune one = {
            .paths = inputs, .path_count = boards, .hardware = tune->hardware, .output = path};

        if (id < boards)
            status = hpu_tune_check_output(&one, err);
        else if (access(path, F_OK) == 0)
            status = hpu_fail(err, "%s would be taken for one more board; remove it first", path);
        hpu_free(path);
    }
    for (unsigned id = 0; id < boards; id++)
        hpu_free(inputs[id]);
    return status;
}

/* What makes one board's program unsafe makes the set so. */
static bool put_dangers(const struct hpu_cluster_program *set, struct hpu_buf *comment)
{
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];

    for (unsigned id = 0; id < set->count; id++)
        if (hpu_tune_put_dangers(&set->boards[id].program, NULL, comment))
            return true;
    if (hpu_cluster_program_may_stick(set, stuck) == 0)
        return false;
    hpu_buf_puts(comment, "\nIt is NOT SAFE TO LOAD.\n  Its boards may wait for each other for "
                          "ever, as the original's may.\n");
    return true;
}

static int write_board(struct hpu_tune *tune, const struct hpu_cluster_config *config,
                       const struct hpu_optimized_cluster *result, unsigned id,
                       const struct hpu_preamble *preamble, struct hpu_error *err)
{
    const char *base = tune->output;
    char *path = hpu_cluster_file_path(base, id);
    struct hpu_buf comment = {0};

    hpu_buf_printf(&comment, "Board %u of the %u of %s, %s by hputrace-tune.\n", id,
                   result->program.count, tune->cluster,
                   result->changed[id] ? "optimised and checked" : "left as it was");
    hpu_buf_printf(&comment,
                   "On the model the set takes %" PRIu64 " cycles, and took %" PRIu64
                   ". It has not been timed on boards.\n"
                   "The link is of %g GB/s and %" PRIu64 " cycles.\n",
                   result->after.span, result->before.span, config->link.gb_per_s,
                   config->link.latency);
    hpu_tune_put_machine(tune, &config->machines[id], &comment);
    if (!put_dangers(&result->program, &comment))
        hpu_buf_puts(
            &comment,
            "\nTo load the set, name it without _v0.asm in hpu_config.toml, under a free opcode\n"
            "of [firmware.custom_iop.integer_w_N], and call that opcode:\n"
            "    'IOP[22]' = \"/dir/name\"\n");
    hpu_tune_put_warnings(tune, &comment);
    tune->output = path;

    const int status = hpu_tune_write(tune, &result->program.boards[id].program, preamble,
                                      hpu_buf_text(&comment), err);
    tune->output = base;
    hpu_buf_fini(&comment);
    hpu_free(path);
    return status;
}

static void add_answer(struct hpu_tune *tune, const struct hpu_optimized_cluster *result)
{
    static const struct hpu_column columns[] = {
        {"board", HPU_TYPE_INTEGER},          {"changed", HPU_TYPE_BOOLEAN},
        {"before", HPU_TYPE_CYCLES},          {"after", HPU_TYPE_CYCLES},
        {"waiting_before", HPU_TYPE_CYCLES},  {"waiting_after", HPU_TYPE_CYCLES},
        {"batches_before", HPU_TYPE_INTEGER}, {"batches_after", HPU_TYPE_INTEGER},
    };
    const uint64_t before = result->before.span, after = result->after.span;

    hpu_tune_table(tune, "optimize", NULL, columns, HPU_COUNT(columns));
    for (unsigned id = 0; id < result->program.count; id++) {
        const struct hpu_board_timing *was = &result->before.boards[id];
        const struct hpu_board_timing *is = &result->after.boards[id];

        hpu_tune_row(tune, (struct hpu_value[]){hpu_uint(id), hpu_bool(result->changed[id]),
                                                hpu_uint(was->end), hpu_uint(is->end),
                                                hpu_uint(was->waiting), hpu_uint(is->waiting),
                                                hpu_uint(was->batches), hpu_uint(is->batches)});
    }
    hpu_tune_total(tune, "before", HPU_TYPE_CYCLES, hpu_uint(before));
    hpu_tune_total(tune, "after", HPU_TYPE_CYCLES, hpu_uint(after));
    hpu_tune_total(tune, "saving", HPU_TYPE_SHARE, hpu_ratio(before - after, before));
    hpu_tune_total(tune, "dead_dropped", HPU_TYPE_INTEGER, hpu_uint(result->dead));
    if (after == before)
        hpu_tune_warn(tune, "no-faster", 1,
                      "nothing faster was found, so the output has the input's instructions");
}

static int optimize(struct hpu_tune *tune, const struct hpu_cluster_config *config,
                    const struct hpu_cluster_program *input, struct hpu_error *err)
{
    const bool writes = !is_discarded(tune->output);
    struct hpu_optimized_cluster result;
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];
    int status = 0;

    if ((writes && check_outputs(tune, input->count, err) < 0) ||
        hpu_tune_search_cluster(tune, input, config, 0, 1, &result, err) < 0)
        return -1;
    add_answer(tune, &result);
    if (hpu_cluster_program_may_stick(input, stuck) > 0)
        hpu_tune_warn(tune, "may-deadlock", 1, "%s may never finish on boards: board %u: %s",
                      tune->cluster, stuck->board, stuck->why);
    for (unsigned id = 0; writes && status == 0 && id < input->count; id++)
        status = write_board(tune, config, &result, id, &input->boards[id].preamble, err);
    hpu_cluster_program_fini(&result.program);
    return status;
}

int hpu_tune_optimize_cluster(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_cluster_config config = hpu_cluster_config_of(&tune->model);
    struct hpu_cluster_program input = {0};

    hpu_cluster_set(&config, tune->hardware.settings, tune->hardware.count);

    int status = hpu_tune_cluster_load(tune, tune->cluster, &config, true, &input, err);
    if (status == 0)
        status = optimize(tune, &config, &input, err);
    hpu_cluster_program_fini(&input);
    return status;
}
