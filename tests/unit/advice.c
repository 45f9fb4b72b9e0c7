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

static uint64_t span_of(struct hpu_model_config config, const struct hpu_program *program)
{
    struct modelled run = model_programs(config, program, 1);
    uint64_t span = run.events[run.count - 1].time - run.events[0].time;

    free(run.events);
    return span;
}

/* Adds one in `stride` of the advised flushes, and checks that they save what was promised. */
static void follow(struct hpu_model_config config, const struct hpu_program *program,
                   const struct hpu_window *window, const struct hpu_advice *advice,
                   uint64_t stride, const char *name)
{
    struct hpu_program edited = {0};
    uint64_t before = hpu_iop_span(&window->iop), promised = 0, flushes = 0;

    for (size_t i = 0; i < program->count; i++)
        hpu_program_append(&edited, program->words[i]);
    for (size_t i = 0; i < advice->count; i += stride) {
        if (advice->timeouts[i].remedy == HPU_REMEDY_FLUSH) {
            edited.words[find_in_source(program, &advice->timeouts[i])] |= HPU_FLUSH_BIT;
            promised += advice->timeouts[i].lost;
            flushes++;
        }
    }

    uint64_t after = flushes ? span_of(config, &edited) : before;
    cr_expect_leq(after, before, "%s", name);
    cr_expect_leq((uint64_t)llabs((int64_t)(before - after - promised)),
                  promised / 200 + GRID_ERROR * flushes, "%s: saved %" PRId64 " of %" PRIu64, name,
                  (int64_t)(before - after), promised);
    hpu_program_fini(&edited);
}

/* `tallies` are for valid Refills and for stale ones. */
static void check(struct hpu_model_config config, const struct hpu_program *program,
                  const char *name, struct tally tallies[2])
{
    struct modelled run = model_programs(config, program, 1);

    for (int stale = 0; stale < 2; stale++) {
        struct hpu_window window;

        if (stale)
            model_as_board(&run);
        model_window(&run, 0, &window);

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

Test(advice, it_saves_a_random_program_what_it_promises)
{
    struct tally tallies[2] = {0};

    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_program program = hpu_program_random(&seed, 5 + hpu_mix64(round) % 300);

        config.opportunistic = round % 4 == 0;
        config.machine = hpu_hardware_sets[round % 9];
        check(config, &program, text("seed %" PRIu64, round), tallies);
        hpu_program_fini(&program);
    }
    assert_some_advice(tallies, 1000, 300);
}

Test(advice, it_saves_a_generated_program_without_flushes_what_it_promises)
{
    static const char *const names[] = {"add", "cmp", "mul", "div"};
    struct tally tallies[2] = {0};

    for (size_t name = 0; name < HPU_COUNT(names); name++) {
        for (uint64_t bits = 2; bits <= 32; bits += 2) {
            struct hpu_workload workload = {0};
            struct hpu_error err;

            cr_assert_eq(hpu_workload_generate(&workload, names[name], bits, 0, &err), 0);
            hpu_program_remove_flushes(workload.programs);
            check(hpu_model_defaults(), workload.programs, text("%s %" PRIu64, names[name], bits),
                  tallies);
            hpu_workload_fini(&workload);
        }
    }
    assert_some_advice(tallies, 100, 20);
}

Test(advice, it_saves_the_sample_programs_what_it_promises)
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
        check(hpu_model_defaults(), &program, found.gl_pathv[i], tallies);
        hpu_program_remove_flushes(&program);
        check(hpu_model_defaults(), &program, found.gl_pathv[i], tallies);
        hpu_program_fini(&program);
    }
    globfree(&found);
    cr_assert_geq(ran, 44);
    assert_some_advice(tallies, 50, 20);
}
