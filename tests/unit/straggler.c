/* Made-up jobs whose ranks load, compute, and wait for each other in collectives. */
#include "daemon/spans/straggler.h"

#include "base/random.h"
#include "tests/support/harness.h"

SUITE(straggler);

#define MOST_RANKS 64
#define WORK_NS 1e7 /* A rank's loading and computing in a step. */

struct job {
    uint64_t random;
    unsigned ranks, steps, collectives;
    double noise; /* Each piece of work is up to this share longer or shorter. */
    double first_step;
    bool overlaps; /* Ranks compute on during each collective but the last, as in PyTorch's DDP. */
    unsigned slow_rank, every;           /* It is slow in every so many steps. */
    double slow_computing, slow_loading; /* As shares of WORK_NS. */
};

static double between(struct job *job, double low, double high)
{
    return low + (high - low) * (double)hpu_random_below(&job->random, 1000001) / 1e6;
}

static unsigned below(struct job *job, unsigned bound)
{
    return (unsigned)hpu_random_below(&job->random, bound);
}

static struct job random_job(uint64_t seed)
{
    struct job job = {.random = seed << 32, .every = 1};

    job.ranks = seed % 3 ? 2 + below(&job, 7) : 2 + below(&job, MOST_RANKS - 1);
    job.steps = 3 + below(&job, 10);
    job.collectives = 1 + below(&job, 4);
    job.noise = between(&job, 0, 0.015);
    job.first_step = between(&job, 0, 10);
    job.slow_rank = below(&job, job.ranks);
    return job;
}

/* Each rank's clock has an offset and a rate of its own. */
static void add(struct hpu_ranks *ranks, unsigned rank, uint32_t step, double start, double end,
                uint8_t flags)
{
    const double rate = 1 + 1e-5 * (rank % 7);
    const struct hpu_span span = {.start =
                                      (int64_t)(start * rate) + (int64_t)(hpu_mix64(rank) >> 24),
                                  .duration = (uint64_t)((end - start) * rate),
                                  .step = step,
                                  .epoch = HPU_SPAN_NO_STEP,
                                  .role = flags ? HPU_SPAN_WORK : HPU_SPAN_STEP,
                                  .flags = HPU_SPAN_HAS_START | flags};

    hpu_steps_add(hpu_ranks_get(ranks, rank + 1), &span, 1, false);
}

static double run_step(struct job *job, struct hpu_ranks *ranks, uint32_t step, double start)
{
    const unsigned warming = below(job, job->ranks);
    double now = start, ready[MOST_RANKS] = {0};

    for (unsigned part = 0; part < job->collectives; part++) {
        double last = 0;

        for (unsigned rank = 0; rank < job->ranks; rank++) {
            const bool slow = rank == job->slow_rank && step % job->every == 0;
            const double loading = 0.2 * between(job, 1 - job->noise, 1 + job->noise) +
                                   slow * job->slow_loading +
                                   (step == 0 && rank == warming) * job->first_step;
            const double computing =
                0.8 * between(job, 1 - job->noise, 1 + job->noise) + slow * job->slow_computing;
            const double begin = part == 0       ? now + loading * WORK_NS
                                 : job->overlaps ? ready[rank]
                                                 : now;

            ready[rank] = begin + computing * WORK_NS / job->collectives;
            last = HPU_MAX(last, ready[rank]);
            add(ranks, rank, step, begin, ready[rank], HPU_SPAN_COMPUTES);
        }

        const double before = now;
        now = last + 0.1 * WORK_NS / job->collectives;
        for (unsigned rank = 0; rank < job->ranks; rank++)
            add(ranks, rank, step, HPU_MAX(ready[rank], before), now, HPU_SPAN_COMMUNICATES);
    }
    for (unsigned rank = 0; rank < job->ranks; rank++)
        add(ranks, rank, step, start, now + between(job, 0, 1e4), 0);
    return now + 1e4;
}

static struct hpu_straggler verdict_on(struct job job)
{
    struct hpu_ranks ranks;
    struct hpu_straggler straggler;
    double now = 0;

    hpu_ranks_init(&ranks, HPU_LIVE_STEP_LIMITS);
    for (uint32_t step = 0; step < job.steps; step++)
        now = run_step(&job, &ranks, step, now);
    hpu_ranks_finish(&ranks);
    hpu_straggler_find(&straggler, &ranks);
    hpu_straggler_fini(&straggler);
    hpu_ranks_fini(&ranks);
    return straggler;
}

Test(straggler, a_rank_that_is_slower_by_a_twentieth_or_more_is_named_with_its_cause)
{
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct job job = random_job(seed);
        const double share = seed % 4 < 2 ? 0.05 : between(&job, 0.05, 2);

        job.overlaps = seed % 5 < 2;
        if (seed % 2)
            job.slow_computing = 0.8 * share;
        else
            job.slow_loading = share;

        const struct hpu_straggler found = verdict_on(job);
        cr_assert_eq(found.rank, job.slow_rank + 1, "seed %ju", (uintmax_t)seed);
        cr_assert_str_eq(found.cause, seed % 2 ? "computing" : "idle", "seed %ju", (uintmax_t)seed);
        cr_assert_float_eq((double)found.by / WORK_NS, job.slow_computing + job.slow_loading,
                           2 * job.noise + 1e-3);
        cr_assert(found.compared + 1 >= job.steps && found.late_steps + 1 >= found.compared);
    }
}

Test(straggler, neither_noise_nor_a_slow_first_step_names_anyone)
{
    for (uint64_t seed = 0; seed < 1000; seed++)
        cr_assert_eq(verdict_on(random_job(seed)).rank, 0, "seed %ju", (uintmax_t)seed);
}

Test(straggler, much_noise_names_no_one_in_a_long_profile)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct job job = random_job(seed);

        job.steps = 30;
        job.noise = 0.2;
        cr_assert_eq(verdict_on(job).rank, 0, "seed %ju", (uintmax_t)seed);
    }
}

Test(straggler, a_rank_that_stalls_now_and_then_is_named_but_not_for_one_stall)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct job job = random_job(seed);

        job.steps = 20;
        job.slow_loading = 1;
        job.every = 4;
        cr_assert_eq(verdict_on(job).rank, job.slow_rank + 1, "seed %ju", (uintmax_t)seed);
        job.every = 15;
        job.first_step = 5;
        cr_assert_eq(verdict_on(job).rank, 0, "seed %ju", (uintmax_t)seed);
    }
}
