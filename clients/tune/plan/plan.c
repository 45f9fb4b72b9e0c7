/* Replays a captured workload on the model, as it ran and under each change, and ranks those. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/sort.h"
#include "clients/tune/plan/replay.h"

#define TOLERATED_ERROR 0.02
#define WORTHWHILE 1.02 /* The speed-up for which a harder change is advised. */
#define MOST_COUNT 128  /* Of copies, or of boards. */
#define NAME_SIZE 32

/* From the easiest to carry out. */
enum change { QUEUE, OPTIMIZE, FUSE, BOARDS };

struct outcome {
    enum change change;
    size_t count; /* Of copies, or of boards. */
    uint64_t time;
    char name[NAME_SIZE];
};

struct plan {
    struct hpu_tune *tune;
    struct hpu_plan_list copies, boards;
    struct hpu_plan_sample sample;
    struct hpu_plan_kinds kinds;
    uint64_t measured, model;
    struct outcome *outcomes; /* From the easiest, until they are ranked. */
    size_t count, capacity;
};

static int parse_counts(const char *option, const char *text, struct hpu_plan_list *counts,
                        struct hpu_error *err)
{
    char *copy = hpu_strdup(text), *rest = copy;
    int status = 0;

    for (char *word; status == 0 && (word = strsep(&rest, ","));) {
        uint64_t count;

        if (hpu_parse_count(word, &count, err) < 0 || count < 2 || count > MOST_COUNT)
            status = hpu_fail_as(err, HPU_FAULT_USAGE, "%s: '%s' is not a number from 2 to %d",
                                 option, word, MOST_COUNT);
        else
            hpu_plan_list_add(counts, count);
    }
    hpu_free(copy);
    hpu_plan_list_settle(counts);
    return status;
}

/* From the sample to the whole range. */
static uint64_t scaled(const struct hpu_plan_sample *sample, uint64_t time)
{
    return (uint64_t)((unsigned __int128)time * sample->busy / HPU_MAX(sample->sampled_busy, 1));
}

static void try_change(struct plan *plan, enum change change, size_t count)
{
    static const char *const names[] = {"queue", "optimize", "fuse", "boards"};
    const struct hpu_plan_sample *sample = &plan->sample;
    const uint64_t time = change == QUEUE || change == BOARDS
                              ? hpu_plan_replay_queued(plan->tune, sample, count)
                              : hpu_plan_replay_joined(plan->tune, sample, &plan->kinds, count);
    struct outcome outcome = {.change = change, .count = count, .time = scaled(sample, time)};

    if (count > 1)
        snprintf(outcome.name, sizeof outcome.name, "%s %zu", names[change], count);
    else
        snprintf(outcome.name, sizeof outcome.name, "%s", names[change]);
    HPU_APPEND(plan->outcomes, plan->count, plan->capacity, outcome);
}

/* The easiest change, up to `hardest`, that comes near the fastest of those. Its name is empty if
 * changing nothing does. */
static struct outcome choose_best(const struct plan *plan, enum change hardest)
{
    uint64_t least = plan->model;

    for (size_t i = 0; i < plan->count && plan->outcomes[i].change <= hardest; i++)
        least = HPU_MIN(least, plan->outcomes[i].time);

    const double near = (double)least * WORTHWHILE;
    for (size_t i = 0; i < plan->count && (double)plan->model > near; i++)
        if ((double)plan->outcomes[i].time <= near)
            return plan->outcomes[i];
    return (struct outcome){0};
}

static int fastest_first(const void *left, const void *right)
{
    const struct outcome *a = left, *b = right;

    if (a->time != b->time)
        return HPU_ORDER(a->time, b->time);
    return a->change != b->change ? HPU_ORDER(a->change, b->change) : HPU_ORDER(a->count, b->count);
}

static void add_row(const struct plan *plan, const char *name, uint64_t time)
{
    const double seconds = (double)time / (plan->tune->model.machine.params.freq_mhz * 1e6);

    hpu_tune_row(plan->tune, (struct hpu_value[]){
                                 hpu_string(name), hpu_uint(time),
                                 time ? hpu_real((double)plan->sample.iops / seconds) : hpu_null(),
                                 time ? hpu_real((double)plan->model / (double)time) : hpu_null()});
}

static void add_ranking(struct plan *plan, const struct outcome *best)
{
    static const struct hpu_column columns[] = {{"change", HPU_TYPE_TEXT},
                                                {"time", HPU_TYPE_CYCLES},
                                                {"iops_per_second", HPU_TYPE_NUMBER},
                                                {"speedup", HPU_TYPE_NUMBER}};
    struct hpu_tune *tune = plan->tune;
    const struct hpu_plan_sample *sample = &plan->sample;
    /* The gaps are copied from the capture, and would hide an error. */
    const double error =
        (double)(plan->model - sample->idle) / (double)HPU_MAX(sample->busy, 1) - 1;
    char *title =
        hpu_format("The model is %+.1f%% off on the time that the board was busy", 100 * error);

    hpu_tune_table(tune, "plan", title, columns, HPU_COUNT(columns));
    hpu_free(title);
    add_row(plan, "measured", plan->measured);
    add_row(plan, "model", plan->model);
    hpu_sort(plan->outcomes, plan->count, sizeof *plan->outcomes, fastest_first);
    for (size_t i = 0; i < plan->count; i++)
        add_row(plan, plan->outcomes[i].name, plan->outcomes[i].time);
    hpu_tune_total(tune, "model_error", HPU_TYPE_SHARE, hpu_real(error));
    hpu_tune_total(tune, "iops", HPU_TYPE_INTEGER, hpu_uint(sample->iops));
    hpu_tune_total(tune, "replayed", HPU_TYPE_INTEGER, hpu_uint(sample->count));
    hpu_tune_total(tune, "best", HPU_TYPE_TEXT, hpu_string(*best->name ? best->name : NULL));
    if (fabs(error) > TOLERATED_ERROR)
        hpu_tune_warn(
            tune, "model-error", 1,
            "the model is %+.1f%% off on the measured run, so its predictions may be too; "
            "fit it with 'hputrace-query calibrate -o FILE', and give --params FILE",
            100 * error);
}

static void add_step(const struct plan *plan, const struct outcome *outcome, const char *step)
{
    hpu_tune_row(plan->tune, (struct hpu_value[]){hpu_string(*outcome->name ? outcome->name : NULL),
                                                  hpu_string(step)});
}

/* Quoted for a shell, if need be. Nothing is put if there is no value. */
static void put_option(struct hpu_buf *command, const char *option, const char *value)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./";

    if (!value)
        return;

    const char *quote = value[strspn(value, plain)] ? "'" : "";
    hpu_buf_printf(command, " --%s %s", option, quote);
    for (; *value; value++)
        hpu_buf_printf(command, *value == '\'' ? "'\\%c'" : "%c", *value);
    hpu_buf_puts(command, quote);
}

static void add_command(const struct plan *plan, const struct outcome *outcome,
                        const struct hpu_plan_kind *kind, size_t copies)
{
    const struct hpu_tune *tune = plan->tune;
    struct hpu_buf command = {0};

    hpu_buf_printf(&command, "hputrace-tune %s", copies > 1 ? "fuse" : "optimize");
    put_option(&command, "file", tune->file);
    put_option(&command, "stream", tune->stream);
    put_option(&command, "socket", tune->socket);
    put_option(&command, "input-format", tune->reading.input_format);
    put_option(&command, "seam", tune->reading.seam);
    put_option(&command, "sync-format", tune->reading.sync_format);
    put_option(&command, "params", tune->hardware.base.name);
    hpu_buf_printf(&command, " --effort %g --iop %" PRIu64, tune->effort, kind->example->iop);
    if (copies > 1)
        hpu_buf_printf(&command, " --copies %zu", copies);
    put_option(&command, "operands", *kind->name ? NULL : "REQUEST");
    hpu_buf_printf(&command, " -o iop%" PRIu64 "x%zu.asm # %s", kind->example->iop, copies,
                   *kind->name ? kind->name : "no known operation: give its operands");
    add_step(plan, outcome, hpu_buf_text(&command));
    hpu_buf_fini(&command);
}

static void add_steps(const struct plan *plan, const struct outcome *outcome)
{
    const struct hpu_hardware_options *hardware = &plan->tune->hardware;

    add_step(plan, outcome,
             "Send each IOp at once, and wait only for a result that the host must read.");
    add_step(plan, outcome, "Keep fewer than 16 IOps behind a slow one, or the board may hang.");
    if (outcome->change == BOARDS) {
        add_step(plan, outcome,
                 "Give each board, as it comes free, the oldest IOp whose inputs are ready.");
        add_step(plan, outcome, "This assumes that moving operands between boards takes no time.");
    }
    if (outcome->change != OPTIMIZE && outcome->change != FUSE)
        return;
    add_step(plan, outcome,
             outcome->change == FUSE
                 ? "Gather independent calls of one kind, and call these programs in their place:"
                 : "Load these programs in place of the present ones:");
    for (size_t i = 0; i < plan->kinds.count; i++) {
        const struct hpu_plan_kind *kind = &plan->kinds.items[i];
        const struct hpu_plan_version *version = hpu_plan_kind_version(kind, outcome->count);

        if (version && (version->changed || version->copies > 1))
            add_command(plan, outcome, kind, version->copies);
    }
    if (hardware->count > 0 || hardware->opportunistic)
        add_step(plan, outcome, "Give each the same --set and --flush as here.");
}

static int answer(struct plan *plan, struct hpu_error *err)
{
    static const struct hpu_column columns[] = {{"change", HPU_TYPE_TEXT}, {"step", HPU_TYPE_TEXT}};
    struct hpu_tune *tune = plan->tune;
    struct hpu_plan_sample *sample = &plan->sample;

    if (parse_counts("--fuse", tune->fuse ? tune->fuse : "2,4,12", &plan->copies, err) < 0 ||
        parse_counts("--boards", tune->boards ? tune->boards : "2,8", &plan->boards, err) < 0 ||
        hpu_plan_sample_read(tune, sample, err) < 0)
        return -1;
    plan->measured = sample->busy + sample->idle;
    plan->model = scaled(sample, hpu_plan_replay_as_sent(tune, sample)) + sample->idle;
    hpu_plan_kinds_find(tune, sample, &plan->kinds);
    try_change(plan, QUEUE, 1);
    try_change(plan, OPTIMIZE, 1);
    for (size_t i = 0; i < plan->copies.count; i++)
        try_change(plan, FUSE, plan->copies.items[i]);
    for (size_t i = 0; i < plan->boards.count; i++)
        try_change(plan, BOARDS, plan->boards.items[i]);

    const struct outcome best = choose_best(plan, BOARDS), on_one_board = choose_best(plan, FUSE);
    add_ranking(plan, &best);
    hpu_tune_table(tune, "steps", "What to do", columns, HPU_COUNT(columns));
    if (*best.name)
        add_steps(plan, &best);
    else
        add_step(plan, &best, "None of these changes gains 2%.");
    if (best.change == BOARDS && *on_one_board.name)
        add_steps(plan, &on_one_board);
    return 0;
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    struct plan plan = {.tune = tune};
    const int status = answer(&plan, err);

    hpu_plan_kinds_fini(&plan.kinds);
    hpu_plan_sample_fini(&plan.sample);
    hpu_free(plan.outcomes);
    hpu_free(plan.copies.items);
    hpu_free(plan.boards.items);
    return status;
}

const struct hpu_tune_command hpu_tune_plan = {
    .name = "plan",
    .operands = "--file TRACE | --stream NAME",
    .help = "rank the changes that would raise a workload's throughput",
    .inputs = 1,
    .times = true,
    .replays = true,
    .options = {"since", "until", "fuse", "boards", "effort"},
    .run = run};
