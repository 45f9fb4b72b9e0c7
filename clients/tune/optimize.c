/* Writes a program with the same results that is no slower, and says what changed. */
#include <inttypes.h>

#include "clients/tune/cluster.h"
#include "clients/tune/search.h"
#include "clients/tune/vet.h"
#include "hpu/model/bound.h"
#include "hpu/program/check.h"

enum count { BATCHES, TIMEOUTS, FLUSHES, PBS, ALU, LOADS, STORES, SPILLS, INSTRUCTIONS, COUNTS };

static const char *const count_names[COUNTS] = {
    "batches", "timeouts", "flushes", "pbs", "alu", "loads", "stores", "spills", "instructions"};

/* What the timing gives is HPU_NONE for a program that the machine cannot run. */
struct figures {
    struct hpu_model_timing timing;
    uint64_t counts[COUNTS];
};

static struct figures measure(const struct hpu_model_config *model,
                              const struct hpu_program *program)
{
    struct figures figures = {.counts[INSTRUCTIONS] = program->count};
    uint64_t *counts = figures.counts;
    struct hpu_error unused;
    const bool runs = hpu_model_time(model, program, &figures.timing, &unused) == 0;

    counts[BATCHES] = runs ? figures.timing.batches : HPU_NONE;
    counts[TIMEOUTS] = runs ? figures.timing.causes[HPU_CAUSE_TIMEOUT] : HPU_NONE;
    for (const uint32_t *word = program->words; word < program->words + program->count; word++) {
        const enum hpu_unit unit = hpu_insn_unit(*word);

        counts[FLUSHES] += hpu_insn_flushes(*word);
        counts[PBS] += unit == HPU_UNIT_PBS;
        counts[ALU] += unit == HPU_UNIT_ALU;
        counts[LOADS] += unit == HPU_UNIT_LD;
        counts[STORES] += unit == HPU_UNIT_ST;
        counts[SPILLS] +=
            unit == HPU_UNIT_ST &&
            hpu_place_mode(hpu_heap_place(&model->machine.heap, *word)) == HPU_MEMORY_HEAP;
    }
    return figures;
}

/* As a share of the whole span, so that the parts' savings add up. */
static struct hpu_value saving(uint64_t before, uint64_t after, uint64_t span)
{
    return before == HPU_NONE || after == HPU_NONE
               ? hpu_null()
               : hpu_real(((double)before - (double)after) / (double)span);
}

static void add_budget(struct hpu_tune *tune, const struct hpu_model_timing *before,
                       const struct hpu_model_timing *after, uint64_t lower_bound)
{
    static const struct hpu_column columns[] = {{"part", HPU_TYPE_TEXT},
                                                {"before", HPU_TYPE_CYCLES},
                                                {"after", HPU_TYPE_CYCLES},
                                                {"saving", HPU_TYPE_SHARE}};

    hpu_tune_table(tune, "optimize", NULL, columns, HPU_COUNT(columns));
    for (enum hpu_part part = 0; part < HPU_PARTS; part++) {
        const uint64_t was = before->budget.parts[part], is = after->budget.parts[part];

        hpu_tune_row(tune, (struct hpu_value[]){hpu_string(hpu_part_name(part)), hpu_uint(was),
                                                hpu_uint(is), saving(was, is, before->span)});
    }
    hpu_tune_total(tune, "before", HPU_TYPE_CYCLES, hpu_uint(before->span));
    hpu_tune_total(tune, "after", HPU_TYPE_CYCLES, hpu_uint(after->span));
    hpu_tune_total(tune, "saving", HPU_TYPE_SHARE, saving(before->span, after->span, before->span));
    hpu_tune_total(tune, "lower_bound", HPU_TYPE_CYCLES, hpu_uint(lower_bound));
}

static void add_counts(struct hpu_tune *tune, const uint64_t *before, const uint64_t *after,
                       uint64_t dead, uint64_t min_batches)
{
    static const struct hpu_column columns[] = {{"count", HPU_TYPE_TEXT},
                                                {"before", HPU_TYPE_INTEGER},
                                                {"after", HPU_TYPE_INTEGER},
                                                {"change", HPU_TYPE_INTEGER}};

    hpu_tune_table(tune, "counts", "Where the saving came from", columns, HPU_COUNT(columns));
    for (enum count i = 0; i < COUNTS; i++)
        hpu_tune_row(tune,
                     (struct hpu_value[]){
                         hpu_string(count_names[i]),
                         hpu_uint(before[i]),
                         hpu_uint(after[i]),
                         before[i] == HPU_NONE ? hpu_null()
                                               : hpu_int((int64_t)after[i] - (int64_t)before[i]),
                     });
    hpu_tune_total(tune, "dead_dropped", HPU_TYPE_INTEGER, hpu_uint(dead));
    hpu_tune_total(tune, "min_batches", HPU_TYPE_INTEGER, hpu_uint(min_batches));
}

static void describe(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                     const struct hpu_optimized *result, struct hpu_buf *comment)
{
    hpu_buf_printf(comment, "%s, %s by hputrace-tune.\n", input->name,
                   result->changed ? "optimised and checked" : "left as it was");
    if (*input->recognized.name)
        hpu_buf_printf(comment, "By trials on clear integers, it computes %s.\n",
                       input->recognized.name);
    hpu_buf_printf(comment, "On the model it takes %" PRIu64 " cycles", result->after);
    if (result->changed && result->before != HPU_NONE)
        hpu_buf_printf(comment, ", down from %" PRIu64, result->before);
    hpu_buf_printf(comment, ". It has not been timed on a board.\n");
    hpu_tune_put_machine(tune, &tune->model.machine, comment);
    if (hpu_tune_put_loading(&result->program, input, comment))
        hpu_buf_puts(comment,
                     "It is right only for the width of integer that the original was made for.\n");
    hpu_tune_put_warnings(tune, comment);
}

/* The optimiser takes such a program only if it is to keep every instruction. */
static void warn_of_no_results(struct hpu_tune *tune, const struct hpu_tune_input *input)
{
    struct hpu_verdict verdict;
    struct hpu_error unused;

    if (hpu_check(&input->listing.program, &(struct hpu_program){0}, &tune->model.machine.heap,
                  &verdict, &unused) == 0 &&
        verdict.results == 0)
        hpu_tune_warn(tune, "no-results", 1,
                      "%s stores nothing new outside the heap, so the check proves nothing",
                      input->name);
}

static int optimize(struct hpu_tune *tune, const struct hpu_tune_input *input,
                    struct hpu_error *err)
{
    const struct hpu_model_config *model = &tune->model;
    struct hpu_optimized result;
    struct hpu_buf comment = {0};

    if (hpu_tune_vet(tune, input, hpu_hardware_limits(&model->machine), !tune->keep_registers,
                     err) < 0 ||
        hpu_tune_search(tune, input, model, 0, 1, &result, err) < 0)
        return -1;
    hpu_tune_warn_of_dataflow(tune, input);
    hpu_tune_warn_of_waits(tune, input);
    if (tune->keep_registers)
        warn_of_no_results(tune, input);
    describe(tune, input, &result, &comment);
    if (!result.changed)
        hpu_tune_warn(tune, "no-faster", 1,
                      "nothing faster was found, so the output has the input's instructions");

    const struct figures before = measure(model, &input->listing.program);
    const struct figures after = measure(model, &result.program);
    const struct hpu_bound bound = hpu_bound_on(&model->machine, &input->listing.program);
    add_budget(tune, &before.timing, &after.timing, bound.time);
    add_counts(tune, before.counts, after.counts, result.dead, bound.batches);

    const int status = hpu_tune_write(tune, &result.program, &input->listing.preamble,
                                      hpu_buf_text(&comment), err);
    hpu_buf_fini(&comment);
    hpu_program_fini(&result.program);
    return status;
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_tune_input input;
    const int status =
        hpu_tune_input_load(tune, 0, &input, err) < 0 ? -1 : optimize(tune, &input, err);

    hpu_tune_input_fini(&input);
    return status;
}

const struct hpu_tune_command hpu_tune_optimize = {
    .name = "optimize",
    .operands = "INPUT -o OUT",
    .help = "write a program with the same results that takes less time",
    .inputs = 1,
    .writes = true,
    .times = true,
    .restores = true,
    .options = {"output", "keep-registers", "effort", "cluster"},
    .run = run,
    .run_cluster = hpu_tune_optimize_cluster};
