/* Times a program on each of the machines that --set describes. The baseline is the machine of
 * --params alone, which is also the one that a capture is held against. */
#include <math.h>

#include "clients/tune/search.h"
#include "clients/tune/vet.h"
#include "hpu/bound.h"

#define MOST_AXES 32
#define MOST_MACHINES 1024
#define MOST_OPTIMISED_MACHINES 64

#define LEAST_GAIN 0.001     /* Less than this share of the span is nothing. */
#define TOLERATED_ERROR 0.02 /* Of the model, on the measured run. */

/* One --set. */
struct axis {
    const struct hpu_setting *values;
    size_t count;
};

struct outcome {
    struct hpu_hardware machine;
    struct hpu_timing timing;
    struct hpu_bound bound;
};

struct sweep {
    struct hpu_tune *tune;
    const struct hpu_hardware *base;
    struct hpu_tune_input input;
    struct axis axes[MOST_AXES];
    size_t axis_count, machines;
    size_t row;              /* In hand. */
    struct hpu_buf outcomes; /* struct outcome: no machine is tried twice. */
    uint64_t baseline;       /* HPU_NONE if the program does not fit that machine. */
    uint64_t fruitless;      /* Rows with a note. */
};

/* The last --set varies fastest. */
static struct hpu_hardware machine_of(const struct sweep *sweep, size_t row)
{
    struct hpu_hardware machine = *sweep->base;

    for (size_t i = sweep->axis_count; i-- > 0; row /= sweep->axes[i].count)
        hpu_hardware_set(&machine, sweep->axes[i].values[row % sweep->axes[i].count]);
    return machine;
}

static int plan(struct sweep *sweep, struct hpu_error *err)
{
    const struct hpu_hardware_options *options = &sweep->tune->hardware;
    const bool optimize = sweep->tune->optimize;
    const size_t most = optimize ? MOST_OPTIMISED_MACHINES : MOST_MACHINES;

    for (size_t i = 0; i < options->count; i++) {
        if (i == 0 || strcmp(options->settings[i].key, options->settings[i - 1].key) != 0)
            sweep->axes[sweep->axis_count++].values = &options->settings[i];
        sweep->axes[sweep->axis_count - 1].count++;
    }
    sweep->machines = 1;
    for (size_t i = 0; i < sweep->axis_count; i++)
        if ((sweep->machines *= sweep->axes[i].count) > most)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "--set gives more than %zu combinations%s",
                               most, optimize ? ", which is the limit with --optimize" : "");
    for (size_t row = 0; row < sweep->machines; row++) {
        const struct hpu_hardware machine = machine_of(sweep, row);

        if (hpu_hardware_check(&machine, err) < 0)
            return -1;
    }
    return 0;
}

static int vet(struct sweep *sweep, struct hpu_error *err)
{
    struct hpu_tune *tune = sweep->tune;
    uint64_t registers = HPU_REGISTERS;

    for (size_t row = 0; row < sweep->machines; row++)
        registers = HPU_MIN(registers, machine_of(sweep, row).registers);
    if (hpu_tune_vet(tune, &sweep->input, registers, tune->optimize && !tune->keep_registers, err) <
        0)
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
    return true;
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
                                                 sweep->machines, &optimized, err) < 0)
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
    const struct hpu_timing *timing = &with->timing;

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
    for (size_t i = 0; i < sweep->axis_count; i++) {
        const char *key = sweep->axes[i].values->key;
        const double base = hpu_hardware_get(sweep->base, key);
        struct hpu_hardware other = *machine;
        struct outcome without;
        struct hpu_error cannot_run; /* Then the change is what lets it run at all. */

        hpu_hardware_set(&other, (struct hpu_setting){key, base});
        if (is_promising(key, hpu_hardware_get(machine, key), base) &&
            try_machine(sweep, &other, &without, &cannot_run) == 0 &&
            (double)with->timing.span > (double)without.timing.span * (1 - LEAST_GAIN))
            hpu_buf_printf(note, "%sno gain from %s: %s", note->size ? "; " : "", key,
                           why_no_gain(sweep, key, with, &without));
    }
    sweep->fruitless += note->size > 0;
}

/* A table has one clock, so a time on another is restated in the cycles of that one. */
static struct hpu_value time_cell(const struct sweep *sweep, const struct hpu_hardware *machine,
                                  uint64_t cycles)
{
    const double ratio = sweep->base->params.freq_mhz / machine->params.freq_mhz;

    return sweep->tune->style.unit == HPU_IN_CYCLES || ratio == 1
               ? hpu_uint(cycles)
               : hpu_real((double)cycles * ratio);
}

static void add_heading(const struct sweep *sweep)
{
    static const struct hpu_column figures[] = {
        {"span", HPU_TYPE_CYCLES},     {"saving", HPU_TYPE_SHARE},
        {"batches", HPU_TYPE_INTEGER}, {"timeouts", HPU_TYPE_INTEGER},
        {"fill", HPU_TYPE_SHARE},      {"lower_bound", HPU_TYPE_CYCLES},
        {"note", HPU_TYPE_TEXT},
    };
    struct hpu_column columns[HPU_COLUMN_LIMIT];

    for (size_t i = 0; i < sweep->axis_count; i++) {
        const char *key = sweep->axes[i].values->key;

        hpu_text_copy(columns[i].name, sizeof columns[i].name, hpu_text_of(key));
        columns[i].type = strcmp(key, HPU_FREQ_KEY) == 0 ? HPU_TYPE_NUMBER : HPU_TYPE_INTEGER;
    }
    memcpy(columns + sweep->axis_count, figures, sizeof figures);
    hpu_tune_table(sweep->tune, "whatif", NULL, columns, sweep->axis_count + HPU_COUNT(figures));
}

static int add_row(struct sweep *sweep, struct hpu_error *err)
{
    const struct hpu_hardware machine = machine_of(sweep, sweep->row);
    struct hpu_value cells[HPU_COLUMN_LIMIT], *cell = cells;
    struct hpu_buf note = {0};
    struct outcome outcome;

    if (try_machine(sweep, &machine, &outcome, err) < 0)
        return -1;
    note_fruitless(sweep, &machine, &outcome, &note);
    for (size_t i = 0; i < sweep->axis_count; i++) {
        const char *key = sweep->axes[i].values->key;
        const double value = hpu_hardware_get(&machine, key);

        *cell++ = strcmp(key, HPU_FREQ_KEY) == 0 ? hpu_real(value) : hpu_uint((uint64_t)value);
    }

    const struct hpu_timing *timing = &outcome.timing;
    const double us = (double)timing->span / machine.params.freq_mhz;
    const double baseline_us = (double)sweep->baseline / sweep->base->params.freq_mhz;
    *cell++ = time_cell(sweep, &machine, timing->span);
    *cell++ = sweep->baseline == HPU_NONE ? hpu_null() : hpu_real(1 - us / baseline_us);
    *cell++ = hpu_uint(timing->batches);
    *cell++ = hpu_uint(timing->causes[HPU_CAUSE_TIMEOUT]);
    *cell++ = hpu_ratio(timing->pbs, timing->batches * machine.params.batch_capacity);
    *cell++ = time_cell(sweep, &machine, outcome.bound.time);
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
    for (; sweep->row < sweep->machines; sweep->row++)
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
    struct sweep sweep = {tune, &tune->model.machine};
    const int status = answer(&sweep, err);

    hpu_buf_fini(&sweep.outcomes);
    hpu_tune_input_fini(&sweep.input);
    return status;
}

const struct hpu_tune_command hpu_tune_whatif = {
    "whatif",    "INPUT",        "predict a program's time on other hardware",
    .inputs = 1, .sweeps = true, .options = {"optimize", "keep-registers", "effort"},
    .run = run};
