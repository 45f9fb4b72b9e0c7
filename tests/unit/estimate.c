/* The estimator against the model, whose parameters are the truth. */
#include <stdio.h>

#include "base/random.h"
#include "daemon/calibrate/estimate.h"
#include "hpu/model/model.h"
#include "hpu/model/timing.h"
#include "tests/support/harness.h"
#include "tests/support/numeric.h"

SUITE(estimate);

#define KEYS 32

enum damage { INTACT, MARKED_LOSSES, UNMARKED_LOSSES, CUT };

struct trial {
    uint64_t seed;
    struct hpu_model_config config;
    struct hpu_workload workload;
    bool stale, scrambled;
    enum damage damage;
    struct hpu_params believed; /* What the fold is told. */
};

static uint64_t between(uint64_t *seed, uint64_t least, uint64_t most)
{
    return least + hpu_random(seed) % (most - least + 1);
}

/* As likely in each decade. */
static uint64_t scaled(uint64_t *seed, double least, double most)
{
    return (uint64_t)(least * pow(most / least, (double)between(seed, 0, 1000) / 1000) + 0.5);
}

static void on_event(void *reader, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    (void)iop;
    hpu_reader_event(reader, event, flight, true);
}

static void fold_damaged(struct hpu_fold *fold, const struct trial *trial,
                         const struct hpu_event *events, size_t count)
{
    uint64_t seed = trial->seed;
    size_t at = trial->damage == CUT ? between(&seed, 0, count / 3) : 0, position = 0;

    if (trial->damage == CUT)
        count -= between(&seed, 0, count / 3);
    while (at < count) {
        const bool lossy = trial->damage == MARKED_LOSSES || trial->damage == UNMARKED_LOSSES;
        const size_t wanted = lossy ? between(&seed, 1, count / 2 + 1) : count;
        const size_t length = HPU_MIN(wanted, count - at);
        const size_t lost = trial->damage == MARKED_LOSSES ? scaled(&seed, 1, 300) : 1;

        hpu_fold_events(fold, position, events + at, length);
        position += length;
        at += length + lost;
        if (trial->damage == MARKED_LOSSES)
            hpu_fold_mark(fold, &(struct hpu_mark){HPU_MARK_LOSS, .count = lost});
    }
    hpu_fold_mark(fold, &(struct hpu_mark){.kind = HPU_MARK_END});
}

/* Time leaps by up to 2^58 cycles or stands still, and a few events become others. */
static void scramble(struct hpu_event *events, size_t count, uint64_t seed)
{
    const uint64_t leap = UINT64_C(1) << between(&seed, 0, 58), rarity = scaled(&seed, 2, 500);
    uint64_t time = 0;

    for (size_t i = 0; i < count; i++) {
        time += between(&seed, 0, rarity) ? between(&seed, 0, 20) : between(&seed, 0, leap);
        events[i].time = time;
        if (between(&seed, 0, 2000) == 0)
            events[i].word = (uint32_t)hpu_random(&seed);
        if (between(&seed, 0, 2000) == 0)
            events[i].kind = (uint8_t)between(&seed, 0, 9);
    }
}

/* Returns the scheduler, or HPU_SCHEDULERS if the events do not tell. */
static enum hpu_scheduler_kind calibrate(struct trial *trial, struct hpu_estimate *estimates)
{
    static struct hpu_fold fold;
    static struct hpu_cost_reader reader;
    struct hpu_error err;
    size_t count;
    struct hpu_event *events = hpu_model_run(&trial->config, &trial->workload, &count, &err);

    cr_assert(events, "%s", err.message);
    for (size_t i = 0; trial->stale && i < count; i++) {
        events[i].sync_id %= 16;
        if (events[i].kind == HPU_REFILL)
            events[i] = (struct hpu_event){
                .time = events[i].time, .kind = HPU_REFILL, .flags = HPU_EVENT_STALE};
    }
    if (trial->scrambled)
        scramble(events, count, trial->seed);
    memset(&reader, 0, sizeof reader);
    while (hpu_reader_needs_pass(&reader)) {
        hpu_fold_init(&fold, &trial->believed);
        fold.observer = &(struct hpu_observer){&reader, on_event, .iop = hpu_reader_iop,
                                               .dropped = hpu_reader_dropped};
        hpu_reader_begin(&reader, &fold.machine, &trial->believed);
        fold_damaged(&fold, trial, events, count);
        hpu_reader_finish(&reader);
        hpu_fold_fini(&fold);
    }
    hpu_estimate_all(&reader, estimates);
    free(events);
    return reader.pace.told ? hpu_estimate_defaults(&reader)->scheduler : HPU_SCHEDULERS;
}

static void draw_machine(uint64_t *seed, struct hpu_model_config *config)
{
    struct hpu_hardware *machine = &config->machine;

    machine->query_cycles = scaled(seed, 1, 100);
    machine->ld_cycles = scaled(seed, 20, 30000);
    machine->st_cycles = scaled(seed, 20, 30000);
    machine->alu_cycles = scaled(seed, 20, 30000);
    machine->pbs_read_cycles = scaled(seed, 1, 5000);
    machine->params.batch_capacity = scaled(seed, 1, 64);
    machine->params.batch_timeout = scaled(seed, 100, 3000000);
    machine->pool_size = between(seed, 0, 3) ? between(seed, 16, 128) : between(seed, 1, 16);
    machine->registers = between(seed, 8, 128);
    machine->queue_size = scaled(seed, 1, 65) - 1;
    machine->pbs_places = scaled(seed, 1, 128);
    config->jitter = between(seed, 0, 1) ? scaled(seed, 1, 200) : 0;
    config->jitter = HPU_MIN(config->jitter, HPU_MIN(machine->ld_cycles, machine->st_cycles));
    config->jitter = HPU_MIN(config->jitter, machine->alu_cycles);

    /* A batch must outlast the Retires of the one before it. */
    double least = 1000 + 100 * (double)machine->query_cycles + 20 * (double)config->jitter;
    if (machine->scheduler == HPU_SCHEDULER_BOARD) /* There the threshold tells them apart. */
        least += 40000;
    machine->batch_floor = between(seed, 0, 7) ? scaled(seed, least, 3000000) : 0;
    machine->batch_slope = machine->batch_floor
                               ? machine->batch_floor * 100 / scaled(seed, 50, 4000)
                               : scaled(seed, least, 300000);
}

/* PBS in groups of any size, with or without a flush, which then wait for one another. */
static struct hpu_program grouped_program(uint64_t *seed, const struct hpu_hardware *machine)
{
    const unsigned last = (unsigned)machine->registers - 1;
    const uint64_t flushes = between(seed, 0, 2);
    struct hpu_program program = {0};

    for (uint64_t groups = between(seed, 1, 24); groups > 0; groups--) {
        const unsigned size = (unsigned)scaled(seed, 1, last);

        for (unsigned i = 1; i <= size && groups % 3 == 0; i++)
            hpu_program_append(&program, hpu_word_memory(HPU_OP_LD, i, i));
        for (unsigned i = 1; i <= size; i++)
            hpu_program_append(&program, hpu_word_pbs(i, 0, 0));
        if (between(seed, 0, 1) < flushes)
            program.words[program.count - 1] |= HPU_FLUSH_BIT;
        hpu_program_append(&program, hpu_word_arith(HPU_OP_ADD, 0, 1, size, 0));
        for (unsigned i = 1; i <= size && groups % 4 == 1; i++)
            hpu_program_append(&program, hpu_word_memory(HPU_OP_ST, i, 200 + i));
    }
    return program;
}

static struct hpu_program random_program(uint64_t *seed, const struct hpu_hardware *machine)
{
    struct hpu_program program = numeric_random_program(seed, machine, scaled(seed, 10, 600));
    size_t kept = 0;

    for (size_t i = 0; i < program.count; i++)
        if (!hpu_insn_is_transfer(program.words[i]))
            program.words[kept++] = program.words[i];
    program.count = kept;
    return program;
}

static struct trial draw_trial(enum hpu_scheduler_kind scheduler, uint64_t number)
{
    uint64_t seed = hpu_mix64(number);
    struct trial trial = {seed, hpu_model_defaults(), .believed = hpu_default_params};
    struct hpu_model_config *config = &trial.config;

    config->machine = *hpu_hardware_v80(scheduler);
    draw_machine(&seed, config);
    config->opportunistic = between(&seed, 0, 1);
    config->queued = between(&seed, 0, 2) == 0;
    config->ground_truth = between(&seed, 0, 3) == 0;
    config->iops = between(&seed, 1, 8);
    config->first_cycle = between(&seed, 0, UINT64_C(1) << 40);
    config->seed = number;
    trial.stale = between(&seed, 0, 1);
    trial.damage = between(&seed, 0, 1) ? INTACT : between(&seed, MARKED_LOSSES, CUT);
    trial.believed.batch_capacity = between(&seed, 1, 32);
    trial.believed.batch_timeout = scaled(&seed, 100, 3000000);
    for (uint64_t programs = between(&seed, 1, 3); programs > 0; programs--)
        hpu_workload_add(&trial.workload, (between(&seed, 0, 1) ? grouped_program : random_program)(
                                              &seed, &config->machine));
    return trial;
}

static bool is_true(const struct hpu_estimate *estimate, uint64_t truth)
{
    return (estimate->low == HPU_NONE || estimate->low <= truth) && truth <= estimate->high &&
           (estimate->value == HPU_NONE
                ? estimate->note != NULL
                : fabs((double)estimate->value - (double)truth) <= 0.02 * (double)truth);
}

static double span_error(const struct trial *trial, const struct hpu_estimate *estimates)
{
    struct hpu_model_config fitted = trial->config;
    struct hpu_error err;

    for (size_t i = 0; hpu_hardware_keys[i].name; i++)
        *hpu_hardware_field(&fitted.machine, &hpu_hardware_keys[i]) = estimates[i].chosen;

    const uint64_t span = hpu_model_span(&fitted, trial->workload.programs, &err);
    cr_assert_neq(span, HPU_NONE, "%s", err.message);
    return fabs(
        (double)span / (double)hpu_model_span(&trial->config, trial->workload.programs, &err) - 1);
}

/* $CALIBRATE_TRIALS asks for more of them, and for the figures. */
static void try_random_hardware(enum hpu_scheduler_kind scheduler)
{
    const char *asked = getenv("CALIBRATE_TRIALS");
    const uint64_t trials = asked ? strtoull(asked, NULL, 10) : 500;
    uint64_t given[KEYS] = {0}, wrong = 0, told = 0, clean = 0, reproduced = 0;

    for (uint64_t number = 1; number <= trials; number++) {
        struct trial trial = draw_trial(scheduler, number);
        struct hpu_estimate estimates[KEYS];
        const enum hpu_scheduler_kind shown = calibrate(&trial, estimates);

        cr_expect(shown == scheduler || shown == HPU_SCHEDULERS, "trial %ju", number);
        told += shown == scheduler;
        for (size_t i = 0; hpu_hardware_keys[i].name; i++) {
            const struct hpu_estimate *estimate = &estimates[i];
            const uint64_t truth =
                *hpu_hardware_field(&trial.config.machine, &hpu_hardware_keys[i]);

            given[i] += estimate->value != HPU_NONE;
            if (!is_true(estimate, truth) && wrong++ < 60)
                fprintf(stderr,
                        "trial %ju (damage %d, jitter %ju, query %ju): %s is %ju, not %jd in "
                        "%jd..%jd\n",
                        number, trial.damage, trial.config.jitter,
                        trial.config.machine.query_cycles, hpu_hardware_keys[i].name, truth,
                        estimate->value, estimate->low, estimate->high);
        }
        if (trial.damage == INTACT && !trial.config.queued && trial.config.jitter == 0) {
            clean++;
            reproduced += span_error(&trial, estimates) < 0.01;
        }
        hpu_workload_fini(&trial.workload);
    }
    for (size_t i = 0; asked && hpu_hardware_keys[i].name; i++)
        fprintf(stderr, "%s: %ju values\n", hpu_hardware_keys[i].name, given[i]);
    if (asked)
        fprintf(stderr, "%ju schedulers; %ju of %ju spans within 1%%\n", told, reproduced, clean);
    cr_assert_eq(wrong, 0, "%ju are wrong", wrong);
    cr_assert_geq(reproduced * 100, clean * (scheduler == HPU_SCHEDULER_BOARD ? 95 : 97),
                  "%ju of %ju", reproduced, clean);
    cr_assert_geq(told * 100, trials * 88, "%ju", told);
}

Test(estimate, values_and_ranges_hold_the_truth_on_random_simulators)
{
    try_random_hardware(HPU_SCHEDULER_SIMULATOR);
}

Test(estimate, values_and_ranges_hold_the_truth_on_random_boards)
{
    try_random_hardware(HPU_SCHEDULER_BOARD);
}

/* Each group starts when the one before it has ended. */
static void add_group(struct hpu_program *program, unsigned size, bool flush)
{
    for (unsigned i = 1; i <= size; i++)
        hpu_program_append(program,
                           hpu_word_pbs(i, 0, 0) | (flush && i == size ? HPU_FLUSH_BIT : 0));
    hpu_program_append(program, hpu_word_arith(HPU_OP_ADD, 0, 1, size, 0));
}

/* It fills all that can be filled, and has batches of every kind. */
static struct hpu_program telling_program(const struct hpu_hardware *machine)
{
    const unsigned capacity = (unsigned)machine->params.batch_capacity;
    struct hpu_program program = {0};

    for (unsigned i = 1; i < 100; i++)
        hpu_program_append(&program, hpu_word_arith(HPU_OP_ADD, 100 + i % 28, 0, 0, 0));
    for (unsigned i = 1; i < 100; i++)
        hpu_program_append(&program, hpu_word_memory(HPU_OP_LD, i, i));
    for (unsigned i = 1; i < 100; i++)
        hpu_program_append(&program, hpu_word_memory(HPU_OP_ST, i, 200 + i));
    add_group(&program, 1, true);
    add_group(&program, 2, true);
    add_group(&program, 1, false);
    add_group(&program, capacity - 1, true);
    add_group(&program, 90, false);
    return program;
}

Test(estimate, a_capture_that_shows_a_parameter_gives_its_value)
{
    for (uint64_t number = 1; number <= 400; number++) {
        uint64_t seed = hpu_mix64(number);
        struct trial trial = {seed, hpu_model_defaults(), .believed = hpu_default_params};
        struct hpu_hardware *machine = &trial.config.machine;
        struct hpu_estimate estimates[KEYS];

        *machine = *hpu_hardware_v80(number <= 200 ? HPU_SCHEDULER_SIMULATOR : HPU_SCHEDULER_BOARD);
        machine->query_cycles = between(&seed, 4, 20);
        machine->ld_cycles = scaled(&seed, 200, 5000);
        machine->st_cycles = scaled(&seed, 200, 5000);
        machine->alu_cycles = scaled(&seed, 200, 5000);
        machine->pbs_read_cycles = scaled(&seed, 1500, 5000);
        machine->params.batch_capacity = between(&seed, 6, 24);
        machine->params.batch_timeout = scaled(&seed, 150000, 1000000);
        machine->batch_slope = scaled(&seed, 10000, 100000);
        machine->batch_floor = machine->batch_slope * between(&seed, 25, 40) / 10;
        machine->pbs_places = between(&seed, 25, 40);
        machine->queue_size = between(&seed, 1, 16);
        machine->pool_size = between(&seed, 60, 128);
        machine->registers = HPU_REGISTERS;
        trial.config.iops = 6;
        trial.config.queued = number % 2;
        trial.stale = number % 4 < 2;
        trial.config.jitter = number % 3 ? 0 : machine->query_cycles / 2;
        hpu_workload_add(&trial.workload, telling_program(machine));
        cr_assert_eq(calibrate(&trial, estimates), machine->scheduler);
        hpu_workload_fini(&trial.workload);

        for (size_t i = 0; hpu_hardware_keys[i].name; i++) {
            const char *name = hpu_hardware_keys[i].name;
            const bool never = strstr(name, "heap") || strcmp(name, "registers") == 0 ||
                               strcmp(name, "max_operands") == 0;

            cr_assert(is_true(&estimates[i], *hpu_hardware_field(machine, &hpu_hardware_keys[i])),
                      "trial %ju: %s", number, name);
            if (trial.stale && strcmp(name, "queue_size") == 0)
                continue; /* Any stale Refill may be what an Issue waited for. */
            cr_assert_eq(estimates[i].value == HPU_NONE, never, "trial %ju: %s: %s", number, name,
                         estimates[i].note);
        }
    }
}

Test(estimate, scrambled_events_give_parameters_that_the_model_takes)
{
    for (uint64_t number = 1; number <= 100; number++) {
        struct trial trial = draw_trial(number % HPU_SCHEDULERS, number);
        struct hpu_estimate estimates[KEYS];
        struct hpu_error err;

        trial.scrambled = true;
        calibrate(&trial, estimates);
        hpu_workload_fini(&trial.workload);
        for (size_t i = 0; hpu_hardware_keys[i].name; i++)
            *hpu_hardware_field(&trial.config.machine, &hpu_hardware_keys[i]) = estimates[i].chosen;
        cr_assert_eq(hpu_hardware_check(&trial.config.machine, &err), 0, "%s", err.message);
    }
}
