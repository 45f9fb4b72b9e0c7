/* Advice is judged by following it: the program runs again with the flushes added. */
#include "daemon/explain/advice.h"

#include <inttypes.h>

#include "base/random.h"
#include "tests/support/explaining.h"

SUITE(advice);

struct outcome {
    uint64_t span, flushes;
};

/* Runs the program, and then adds the flushes that this run calls for. */
static struct outcome run_and_follow(struct hpu_model_config config, struct hpu_program *program)
{
    struct modelled run = model_programs(config, program, 1);
    struct hpu_window window;
    struct hpu_error err;

    model_window(&run, 0, &window);

    struct hpu_advice advice = hpu_advise(&window);
    struct outcome outcome = {hpu_iop_span(&window.iop)};
    cr_assert(advice.verified);
    for (size_t i = 0; i < advice.count; i++) {
        if (advice.timeouts[i].remedy != HPU_REMEDY_FLUSH)
            continue;
        cr_assert_eq(program->words[advice.timeouts[i].last->index], advice.timeouts[i].last->word);
        cr_assert_eq(hpu_program_add_flush(program, advice.timeouts[i].last->index, &err), 0);
        outcome.flushes++;
    }
    hpu_advice_fini(&advice);
    hpu_window_fini(&window);
    free(run.events);
    return outcome;
}

Test(advice, following_it_never_slows_a_random_program)
{
    uint64_t flushes = 0;

    for (uint64_t round = 0; round < 900; round++) {
        uint64_t seed = round;
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_program program = hpu_program_random(&seed, 5 + hpu_mix64(round) % 300);

        config.opportunistic = round % 4 == 0;
        config.machine = hpu_hardware_sets[round % 9];

        struct outcome before = run_and_follow(config, &program);
        cr_assert_leq(run_and_follow(config, &program).span, before.span, "seed %" PRIu64, round);
        flushes += before.flushes;
        hpu_program_fini(&program);
    }
    cr_assert_gt(flushes, 1000);
}

Test(advice, following_it_never_slows_a_generated_program_without_flushes)
{
    static const char *const names[] = {"add", "cmp", "mul", "div"};
    uint64_t flushes = 0;

    for (size_t name = 0; name < HPU_COUNT(names); name++) {
        for (uint64_t bits = 2; bits <= 32; bits += 2) {
            struct hpu_workload workload = {0};
            struct hpu_error err;

            cr_assert_eq(hpu_workload_generate(&workload, names[name], bits, 0, &err), 0);
            hpu_program_remove_flushes(workload.programs);

            struct outcome before = run_and_follow(hpu_model_defaults(), workload.programs);
            cr_assert_leq(run_and_follow(hpu_model_defaults(), workload.programs).span, before.span,
                          "%s %" PRIu64, names[name], bits);
            flushes += before.flushes;
            hpu_workload_fini(&workload);
        }
    }
    cr_assert_gt(flushes, 100);
}
