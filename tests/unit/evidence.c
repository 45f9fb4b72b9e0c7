/* The model runs with known parameters, and its trace is read with those and with others. */
#include <inttypes.h>

#include "base/random.h"
#include "tests/support/explaining.h"
#include "tests/support/random_program.h"

SUITE(evidence);

static struct hpu_doubts doubts_of(const struct modelled *run, struct hpu_params wrong)
{
    struct hpu_fold *fold = hpu_alloc(1, sizeof *fold);
    struct hpu_params params = run->params;
    struct hpu_buf packed = {0};
    struct hpu_evidence stored;
    msgpack_unpacked unpacked;

    hpu_params_apply(&params, &wrong);
    hpu_fold_init(fold, &params);
    hpu_fold_events(fold, 0, run->events, run->count);
    hpu_fold_mark(fold, &(struct hpu_mark){.kind = HPU_MARK_END});

    hpu_evidence_pack(&packed, &fold->stats.evidence);
    msgpack_unpacked_init(&unpacked);
    msgpack_unpack_next(&unpacked, (const char *)packed.data, packed.size, NULL);
    cr_assert(hpu_evidence_unpack(&unpacked.data, &stored));
    cr_assert_arr_eq(&stored, &fold->stats.evidence, sizeof stored);
    msgpack_unpacked_destroy(&unpacked);
    hpu_buf_fini(&packed);
    hpu_fold_fini(fold);
    free(fold);
    return hpu_evidence_doubts(&stored);
}

static struct modelled random_run(uint64_t round)
{
    static const uint64_t timeouts[] = {100000, 20000, 5000, 400000};
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_program programs[3];
    uint64_t seed = round;

    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        programs[i] = hpu_program_random(&seed, 5 + hpu_mix64(3 * round + i) % 200);
    config.machine = hpu_hardware_sets[round % 9];
    config.machine.params.batch_timeout = timeouts[round % 4];
    config.machine.params.batch_capacity = 2 + hpu_random_below(&seed, 15);
    config.queued = hpu_random_below(&seed, 2);
    config.opportunistic = hpu_random_below(&seed, 2);
    config.jitter = round % 5 ? 0 : 50;

    struct modelled run = model_programs(config, programs, HPU_COUNT(programs));
    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        hpu_program_fini(&programs[i]);
    if (round % 7 < 3)
        model_as_board(&run);
    return run;
}

Test(evidence, the_right_parameters_are_never_doubted_wherever_the_trace_ends)
{
    for (uint64_t round = 0; round < 500; round++) {
        struct modelled run = random_run(round);

        for (uint64_t seed = round; run.count > 0; run.count = hpu_random_below(&seed, run.count))
            cr_assert_not(doubts_of(&run, (struct hpu_params){0}).contradicted,
                          "seed %" PRIu64 ", %zu events", round, run.count);
        free(run.events);
    }
}

static bool covers(struct hpu_suspicion suspicion, uint64_t truth, uint64_t error)
{
    return suspicion.suspect && suspicion.least <= truth + error && truth - error <= suspicion.most;
}

Test(evidence, a_contradiction_names_the_wrong_parameter_and_its_true_value)
{
    uint64_t caught[3] = {0};

    for (uint64_t round = 0; round < 300; round++) {
        struct modelled run = random_run(round);
        uint64_t timeout = run.params.batch_timeout, capacity = run.params.batch_capacity;
        struct hpu_doubts doubts = doubts_of(
            &run, (struct hpu_params){.batch_timeout = round % 3 ? timeout * 5 : timeout / 2});

        cr_assert(!doubts.contradicted || covers(doubts.timeout, timeout, 256), "%" PRIu64, round);
        caught[0] += doubts.contradicted;

        doubts = doubts_of(
            &run, (struct hpu_params){.batch_capacity = round % 3 ? capacity + 4 : capacity / 2});
        cr_assert(!doubts.contradicted || covers(doubts.capacity, capacity, 0), "%" PRIu64, round);
        caught[1] += doubts.contradicted;

        doubts = doubts_of(&run, (struct hpu_params){.threshold = round % 2 ? 5 : 2000000});
        cr_assert(!doubts.contradicted || doubts.threshold.suspect, "%" PRIu64, round);
        caught[2] += doubts.contradicted;
        free(run.events);
    }
    cr_assert_gt(caught[0], 240);
    cr_assert_gt(caught[1], 120);
    cr_assert_gt(caught[2], 240);
}
