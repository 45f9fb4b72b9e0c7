/* Times a program on each of the machines that --set describes. The baseline is the machine of
 * --params alone, which is also the one that a capture is held against. */
#include <math.h>

#include "clients/tune/axes.h"
#include "clients/tune/cluster.h"
#include "clients/tune/search.h"
#include "clients/tune/vet.h"
#include "hpu/model/bound.h"

#define LEAST_GAIN 0.001     /* Less than this share of the span is nothing. */
#define TOLERATED_ERROR 0.02 /* Of the model, on the measured run. */

struct outcome {
    struct hpu_hardware machine;
    struct hpu_model_timing timing;
    struct hpu_bound bound;
};

struct sweep {
    struct hpu_tune *tune;
    const struct hpu_hardware *base;
    struct hpu_tune_input input;
    struct hpu_axes axes;
    size_t row;              /* In hand. */
    struct hpu_buf outcomes; /* struct outcome: no machine is tried twice. */
    uint64_t baseline;       /* HPU_NONE if the program does not fit that machine. */
    uint64_t fruitless;      /* Rows with a note. */
};

static struct hpu_hardware machine_of(const struct sweep *sweep, size_t row)
{
    struct hpu_hardware machine = *sweep->base;
    struct hpu_setting settings[HPU_MOST_AXES];

    hpu_axes_pick(&sweep->axes, row, settings);
    for (size_t i = 0; i < sweep->axes.count; i++)
        hpu_hardware_set(&machine, settings[i]);
    return machine;
}

static int plan(struct sweep *sweep, struct hpu_error *err)
{
    if (hpu_axes_init(&sweep->axes, sweep->tune, err) < 0)
        return -1;
    for (size_t row = 0; row < sweep->axes.rows; row++) {
        const struct hpu_hardware machine = machine_of(sweep, row);

        if (hpu_hardware_check(&machine, err) < 0)
            return -1;
    }
    return 0;
}

static int vet(struct sweep *sweep, struct hpu_error *err)
{
    struct hpu_tune *tune = sweep->tune;
    const struct hpu_hardware first = machine_of(sweep, 0);
    struct hpu_limits limits = hpu_hardware_limits(&first);

    for (size_t row = 1; row < sweep->axes.rows; row++) {
        const struct hpu_hardware machine = machine_of(sweep, row);

        limits.registers = HPU_MIN(limits.registers, machine.registers);
        limits.operands = HPU_MIN(limits.operands, machine.max_operands);
        if (machine.heap.size < limits.heap.size)
            limits.heap = machine.heap;
    }
    limits.any_slot = sweep->input.iop != HPU_NONE && !tune->optimize; /* Its board had them. */
    if (hpu_tune_vet(tune, &sweep->input, limits, tune->optimize && !tune->keep_registers, err) < 0)
        return -1;
    if (tune->optimize)
        hpu_tune_warn_of_dataflow(tune, &sweep->input);
    hpu_tune_warn_of_waits(tune, &sweep->input);
    return 0;
}

/* The clock changes no count of cycles. */
static bool runs_alike(struct hpu_hardware a, struct hpu_hardware b)
{
    for (const struct hpu_hardware_key *key = hpu_hardware_keys; key->name; key++)
        if (*hpu_hardware_field(&a, key) != *hpu_hardware_field(&b, key))
            return false;
    return a.scheduler == b.scheduler;
}

static int try_machine(struct sweep *sweep, const struct hpu_hardware *machine,
                       struct outcome *outcome, struct hpu_error *err)
{
    const struct outcome *known = (const struct outcome *)sweep->outcomes.data;
    const struct hpu_program *program = &sweep->input.listing.program;
    struct hpu_model_config model = sweep->tune->model;
    struct hpu_optimized optimized = {0};

    for (size_t i = 0; i < sweep->outcomes.size / sizeof *known; i++)
        if (runs_alike(known[i].machine, *machine)) {
            *outcome = known[i];
            return 0;
        }
    model.machine = *machine;
    if (sweep->tune->optimize && hpu_tune_search(sweep->tune, &sweep->input, &model, sweep->row,
                                                 sweep->axes.rows, &optimized, err) < 0)
        return -1;

    const int status = hpu_model_time(&model, sweep->tune->optimize ? &optimized.program : program,
                                      &outcome->timing, err);
    hpu_program_fini(&optimized.program);
    if (status < 0)
        return -1;
    outcome->machine = *machine;
    outcome->bound = hpu_bound_on(machine, program);
    hpu_buf_append(&sweep->outcomes, outcome, sizeof *outcome);
    return 0;
}

/* Whether one would hope for fuller or earlier batches from this value. */
static bool is_promising(const char *key, double value, double base)
{
    static const char *const sizes[] = {"batch_capacity", "pool_size", "registers", "queue_size",
                                        "pbs_places"};

    for (size_t i = 0; i < HPU_COUNT(sizes); i++)
        if (strcmp(key, sizes[i]) == 0)
            return value > base;
    return strcmp(key, "batch_timeout") == 0 && value < base;
}

static const char *why_no_gain(const struct sweep *sweep, const char *key,
                               const struct outcome *with, const struct outcome *without)
{
    const struct hpu_model_timing *timing = &with->timing;

    if (strcmp(key, "batch_timeout") == 0 && without->timing.causes[HPU_CAUSE_TIMEOUT] == 0)
        return "no batch times out";
    if (timing->batches < without->timing.batches)
        return "the batches are fewer but longer";
    if (timing->batches > without->timing.batches)
        return "there are more batches";
    if (timing->batches <= with->bound.batches)
        return timing->causes[HPU_CAUSE_FULL] * 2 > timing->batches &&
                       strcmp(key, "batch_capacity") != 0
                   ? "the batches are full already"
                   : "dependencies fix the batches";
    if (sweep->tune->optimize)
        return "no better schedule was found";
    if (strcmp(key, "registers") == 0)
        return "the program does not use them";
    return timing->causes[HPU_CAUSE_FLUSH] + timing->causes[HPU_CAUSE_FULL] >
                       timing->causes[HPU_CAUSE_TIMEOUT] &&
                   timing->causes[HPU_CAUSE_FLUSH] > 0
               ? "flushes fix the batches"
               : "dependencies, those of reused registers included, fix the batches";
}

/* Each change is judged against the same machine without it. */
static void note_fruitless(struct sweep *sweep, const struct hpu_hardware *machine,
                           const struct outcome *with, struct hpu_buf *note)
{
    for (size_t i = 0; i < sweep->axes.count; i++) {
        const char *key = sweep->axes.items[i].values->key;
        const double base = hpu_hardware_get(sweep->base, key);
        struct hpu_hardware other = *machine;
        struct outcome without;
        struct hpu_error cannot_run; /* Then the change is what lets it run at all. */

        hpu_hardware_set(&other, (struct hpu_setting){.key = key, .value = base});
        if (is_promising(key, hpu_hardware_get(machine, key), base) &&
            try_machine(sweep, &other, &without, &cannot_run) == 0 &&
            (double)with->timing.span > (double)without.timing.span * (1 - LEAST_GAIN))
            hpu_buf_printf(note, "%sno gain from %s: %s", note->size ? "; " : "", key,
                           why_no_gain(sweep, key, with, &without));
    }
    sweep->fruitless += note->size > 0;
}

static void add_heading(const struct sweep *sweep)
{
    static const struct hpu_column figures[] = {
        {"span", HPU_TYPE_CYCLES},     {"saving", HPU_TYPE_SHARE},
        {"batches", HPU_TYPE_INTEGER}, {"timeouts", HPU_TYPE_INTEGER},
        {"fill", HPU_TYPE_SHARE},      {"lower_bound", HPU_TYPE_CYCLES},
        {"note", HPU_TYPE_TEXT},
    };

    hpu_axes_table(&sweep->axes, sweep->tune, "whatif", NULL, figures, HPU_COUNT(figures));
}

static int add_row(struct sweep *sweep, struct hpu_error *err)
{
    const struct hpu_hardware machine = machine_of(sweep, sweep->row);
    struct hpu_value cells[HPU_COLUMN_LIMIT],
        *cell = hpu_axes_cells(&sweep->axes, sweep->row, cells);
    struct hpu_buf note = {0};
    struct outcome outcome;

    if (try_machine(sweep, &machine, &outcome, err) < 0)
        return -1;
    note_fruitless(sweep, &machine, &outcome, &note);

    const struct hpu_model_timing *timing = &outcome.timing;
    *cell++ = hpu_axes_time(sweep->tune, &machine, timing->span);
    *cell++ = hpu_axes_saving(sweep->tune, &machine, timing->span, sweep->baseline);
    *cell++ = hpu_uint(timing->batches);
    *cell++ = hpu_uint(timing->causes[HPU_CAUSE_TIMEOUT]);
    *cell++ = hpu_ratio(timing->pbs, timing->batches * machine.params.batch_capacity);
    *cell++ = hpu_axes_time(sweep->tune, &machine, outcome.bound.time);
    *cell = hpu_string(note.size ? hpu_buf_text(&note) : NULL);
    hpu_tune_row(sweep->tune, cells);
    hpu_buf_fini(&note);
    return 0;
}

static void add_measured(const struct sweep *sweep)
{
    const struct hpu_tune_input *input = &sweep->input;
    struct hpu_tune *tune = sweep->tune;
    const double error =
        sweep->baseline == HPU_NONE ? NAN : (double)sweep->baseline / (double)input->measured - 1;

    hpu_tune_total(tune, "measured", HPU_TYPE_CYCLES, hpu_uint(input->measured));
    hpu_tune_total(tune, "model_error", HPU_TYPE_SHARE, hpu_real(error));
    hpu_tune_total(tune, "iop", HPU_TYPE_INTEGER, hpu_uint(input->iop));
    if (input->overlapped)
        hpu_tune_warn(tune, "overlapped-iop", 1,
                      "%s overlapped other IOps and the model runs it alone, so measured and "
                      "model_error include their effect",
                      input->name);
    else if (fabs(error) > TOLERATED_ERROR && !input->neighbours_known)
        hpu_tune_warn(tune, "model-error", 1,
                      "the model is %+.1f%% off on the measured run, which may have overlapped "
                      "IOps that are no longer stored",
                      100 * error);
    else if (fabs(error) > TOLERATED_ERROR)
        hpu_tune_warn(
            tune, "model-error", 1,
            "the model is %+.1f%% off on the measured run, so its predictions may be too; "
            "fit it with 'hputrace-query calibrate -o FILE', and give --params FILE",
            100 * error);
}

static int answer(struct sweep *sweep, struct hpu_error *err)
{
    struct hpu_tune *tune = sweep->tune;

    if (plan(sweep, err) < 0 || hpu_tune_input_load(tune, 0, &sweep->input, err) < 0 ||
        vet(sweep, err) < 0)
        return -1;
    sweep->baseline = hpu_model_span(&tune->model, &sweep->input.listing.program, err);
    add_heading(sweep);
    for (; sweep->row < sweep->axes.rows; sweep->row++)
        if (add_row(sweep, err) < 0)
            return -1;
    hpu_tune_total(tune, "baseline", HPU_TYPE_CYCLES, hpu_uint(sweep->baseline));
    if (sweep->input.iop != HPU_NONE)
        add_measured(sweep);
    if (sweep->fruitless && !tune->optimize)
        hpu_tune_warn(tune, "no-gain", sweep->fruitless,
                      "a change gains nothing for the program as it is written; --optimize shows "
                      "what a program made for that machine would gain");
    return 0;
}

static int run(struct hpu_tune *tune, struct hpu_error *err)
{
    struct sweep sweep = {.tune = tune, .base = &tune->model.machine};
    const int status = answer(&sweep, err);

    hpu_buf_fini(&sweep.outcomes);
    hpu_tune_input_fini(&sweep.input);
    return status;
}

const struct hpu_tune_command hpu_tune_whatif = {
    .name = "whatif",
    .operands = "INPUT",
    .help = "predict a program's time on other hardware",
    .inputs = 1,
    .times = true,
    .sweeps = true,
    .options = {"optimize", "keep-registers", "effort", "cluster"},
    .run = run,
    .run_cluster = hpu_tune_whatif_cluster};
