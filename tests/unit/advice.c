/* Advice is judged by following it: the program runs again with the flushes added. */
#include "daemon/explain/advice.h"

#include <glob.h>
#include <inttypes.h>

#include "base/random.h"
#include "tests/support/explaining.h"
#include "tests/support/random_program.h"

SUITE(advice);

/* Each flush may move the rest of the run against the scheduler's grid of queries. */
#define GRID_ERROR 48
/* On a board, a batch of 9 or more that starts at once also opens the unit, and so starts the next
 * timer, up to this much earlier. The advice does not promise that. */
#define OPENING_GAIN 6400

struct tally {
    uint64_t timeouts, flushes;
};

/* As a user would: by the instruction and its occurrence, in the true source. */
static size_t find_in_source(const struct hpu_program *program, const struct hpu_timeout *timeout)
{
    size_t at = 0;

    for (uint64_t seen = 0; at < program->count; at++)
        if (program->words[at] == timeout->last->word && ++seen == timeout->occurrence)
            break;
    cr_assert_lt(at, program->count);
    cr_assert(timeout->last->index == HPU_NONE || timeout->last->index == at);
    return at;
}

static struct hpu_model_config model_of(enum hpu_scheduler_kind scheduler)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.machine = *hpu_hardware_v80(scheduler);
    return config;
}

static uint64_t span_of(struct hpu_model_config config, const struct hpu_program *program)
{
    struct modelled run = model_in_company(config, program);
    struct hpu_window window;

    model_window(&run, config.queued, &window);

    const uint64_t span = hpu_iop_span(&window.iop);
    hpu_window_fini(&window);
    free(run.events);
    return span;
}

/* Adds one in `stride` of the advised flushes, and checks that they save what was promised. */
static void follow(struct hpu_model_config config, const struct hpu_program *program,
                   const struct hpu_window *window, const struct hpu_advice *advice,
                   uint64_t stride, const char *name)
{
    struct hpu_program edited = {0};
    uint64_t before = hpu_iop_span(&window->iop), promised = 0, flushes = 0, bonus = 0;
    const bool board = config.machine.scheduler == HPU_SCHEDULER_BOARD;

    for (size_t i = 0; i < program->count; i++)
        hpu_program_append(&edited, program->words[i]);
    cr_assert(edited.words);
    for (size_t i = 0; i < advice->count; i += stride) {
        if (advice->timeouts[i].remedy == HPU_REMEDY_FLUSH) {
            edited.words[find_in_source(program, &advice->timeouts[i])] |= HPU_FLUSH_BIT;
            promised += advice->timeouts[i].saving;
            bonus += board && advice->timeouts[i].batch->batch.size >= 9 ? OPENING_GAIN : 0;
            flushes++;
        }
    }

    uint64_t after = flushes ? span_of(config, &edited) : before;
    const uint64_t saved = before - after;
    const uint64_t error = promised / 200 + GRID_ERROR * flushes;
    cr_expect_leq(after, before, "%s", name);
    cr_expect(promised <= saved + error && saved <= promised + error + bonus,
              "%s: saved %" PRIu64 " of %" PRIu64, name, saved, promised);
    hpu_program_fini(&edited);
}

/* `tallies` are for valid Refills and for stale ones. */
static void check(struct hpu_model_config config, const struct hpu_program *program,
                  const char *name, struct tally tallies[2])
{
    struct modelled run = model_in_company(config, program);

    for (int stale = 0; stale < 2; stale++) {
        struct hpu_window window;

        if (stale)
            model_as_board(&run);
        model_window(&run, config.queued, &window);

        struct hpu_advice advice = hpu_advise(&window);
        for (uint64_t stride = 1; stride <= 2; stride++)
            follow(config, program, &window, &advice, stride, text("%s, stale %d", name, stale));
        tallies[stale].timeouts += advice.count;
        for (size_t i = 0; i < advice.count; i++)
            tallies[stale].flushes += advice.timeouts[i].remedy == HPU_REMEDY_FLUSH;
        hpu_advice_fini(&advice);
        hpu_window_fini(&window);
    }
    free(run.events);
}

static void assert_some_advice(const struct tally tallies[2], uint64_t valid, uint64_t stale)
{
    cr_assert_geq(tallies[0].flushes, valid);
    cr_assert_geq(tallies[1].flushes, stale);
    cr_assert_lt(tallies[0].flushes, tallies[0].timeouts);
}

/* With a flush on the first, the second would no longer stop, and would take the next two along. */
Test(advice, on_a_board_no_flush_is_advised_that_would_keep_the_next_from_stopping)
{
    struct hpu_program program = {0};

    hpu_program_append(&program, hpu_word_pbs(1, 0, 1));
    hpu_program_append(&program, hpu_word_pbs(2, 1, 1) | HPU_FLUSH_BIT);
    hpu_program_append(&program, hpu_word_pbs(3, 1, 1));
    hpu_program_append(&program, hpu_word_pbs(4, 1, 1) | HPU_FLUSH_BIT);
    hpu_program_close(&program);
    for (enum hpu_scheduler_kind scheduler = 0; scheduler < HPU_SCHEDULERS; scheduler++) {
        struct tally tallies[2] = {0};

        check(model_of(scheduler), &program, hpu_scheduler_names[scheduler], tallies);
        cr_assert_eq(tallies[0].timeouts, 1);
        cr_assert_eq(tallies[0].flushes, scheduler == HPU_SCHEDULER_SIMULATOR);
    }
    hpu_program_fini(&program);
}

static void advise_a_random_program(enum hpu_scheduler_kind scheduler, bool queued)
{
    struct tally tallies[2] = {0};

    for (uint64_t round = 0; round < 600; round++) {
        uint64_t seed = round;
        struct hpu_model_config config = model_of(scheduler);
        struct hpu_program program = hpu_program_random(&seed, 5 + hpu_mix64(round) % 300);

        config.queued = queued;
        config.seed = round;
        config.opportunistic = round % 4 == 0;
        if (scheduler == HPU_SCHEDULER_SIMULATOR)
            config.machine = hpu_hardware_sets[round % 9];
        else if (round % 3 == 0) /* An older board's. */
            config.machine.batch_floor = 878 * 327;
        check(config, &program, text("seed %" PRIu64, round), tallies);
        hpu_program_fini(&program);
    }
    if (queued) /* There is much to advise on, but an IOp that shares the machine gets no promise.
                 */
        cr_assert_gt(HPU_MIN(tallies[0].timeouts, tallies[1].timeouts), 600);
    else
        assert_some_advice(tallies, 600, 180);
}

static void advise_a_generated_program_without_flushes(enum hpu_scheduler_kind scheduler)
{
    static const char *const names[] = {"add", "cmp", "mul", "div"};
    struct tally tallies[2] = {0};

    for (size_t name = 0; name < HPU_COUNT(names); name++) {
        for (uint64_t bits = 2; bits <= 32; bits += 2) {
            struct hpu_workload workload = {0};
            struct hpu_error err;

            cr_assert_eq(hpu_workload_generate(&workload, names[name], bits, 0, &err), 0);
            hpu_program_remove_flushes(workload.programs);
            check(model_of(scheduler), workload.programs, text("%s %" PRIu64, names[name], bits),
                  tallies);
            hpu_workload_fini(&workload);
        }
    }
    assert_some_advice(tallies, 100, 20);
}

static void advise_the_sample_programs(enum hpu_scheduler_kind scheduler)
{
    struct tally tallies[2] = {0};
    size_t ran = 0;
    glob_t found;

    glob(text("%s/*/mockup_out/dop/*.hex", sample("programs")), 0, NULL, &found);
    glob(text("%s/*.hex", sample("firmware")), GLOB_APPEND, NULL, &found);
    /* Not dop-*.asm, which only list the syntax. */
    glob(text("%s/[!d]*.asm*", sample("asm")), GLOB_APPEND, NULL, &found);
    cr_assert_geq(found.gl_pathc, 56);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct hpu_program program = sample_program(found.gl_pathv[i]);

        if (program.count == 0) /* It waits for another board. */
            continue;
        ran++;
        check(model_of(scheduler), &program, found.gl_pathv[i], tallies);
        hpu_program_remove_flushes(&program);
        check(model_of(scheduler), &program, found.gl_pathv[i], tallies);
        hpu_program_fini(&program);
    }
    globfree(&found);
    cr_assert_geq(ran, 44);
    assert_some_advice(tallies, 50, 20);
}

Test(advice, it_saves_a_random_program_what_it_promises)
{
    advise_a_random_program(HPU_SCHEDULER_SIMULATOR, false);
    advise_a_random_program(HPU_SCHEDULER_BOARD, false);
}

Test(advice, it_promises_a_queued_program_nothing_that_it_does_not_save)
{
    advise_a_random_program(HPU_SCHEDULER_SIMULATOR, true);
    advise_a_random_program(HPU_SCHEDULER_BOARD, true);
}

Test(advice, it_saves_a_generated_program_without_flushes_what_it_promises)
{
    advise_a_generated_program_without_flushes(HPU_SCHEDULER_SIMULATOR);
    advise_a_generated_program_without_flushes(HPU_SCHEDULER_BOARD);
}

Test(advice, it_saves_the_sample_programs_what_it_promises)
{
    advise_the_sample_programs(HPU_SCHEDULER_SIMULATOR);
    advise_the_sample_programs(HPU_SCHEDULER_BOARD);
}
