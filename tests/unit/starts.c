/* Long queues with stale Refills, against the model's own account of where each IOp entered. */
#include "base/random.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "tests/support/folded.h"
#include "tests/support/random_program.h"

SUITE(starts);

#define IOPS 40

struct queue {
    struct trace trace; /* As a board logs it. */
    uint64_t starts[IOPS], ends[IOPS];
    size_t firsts[IOPS]; /* Where each start is among the events. */
    uint64_t collision;
    bool aliased; /* Two IOps were in the pool with one id. */
};

static struct queue run_queue(uint64_t *seed, enum hpu_scheduler_kind scheduler, size_t shortest,
                              size_t longest)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = {0};
    struct hpu_buf events = {0};
    struct hpu_error err;
    struct queue queue = {0};
    size_t entered = 0;

    config.machine = *hpu_hardware_v80(scheduler);
    config.queued = true;
    config.iops = IOPS;
    config.opportunistic = hpu_random(seed) & 1;
    for (size_t i = 0; i < IOPS; i++)
        hpu_workload_add(
            &workload,
            hpu_program_random(seed, shortest + hpu_random_below(seed, longest - shortest)));

    struct hpu_model *model = hpu_model_new(&config, &workload, &err);
    cr_assert(model, "%s", err.message);
    for (struct hpu_model_block block; hpu_model_next(model, &block);) {
        if (block.label) {
            queue.aliased |= entered >= HPU_BOARD_IDS && !queue.ends[entered - HPU_BOARD_IDS];
            queue.firsts[entered] = events.size / sizeof *block.events;
            queue.starts[entered++] = block.events->time;
        }
        for (const struct hpu_event *event = block.events; event < block.events + block.count;
             event++) {
            size_t iop = event->sync_id % HPU_BOARD_IDS;

            if (event->kind != HPU_ISSUE || hpu_insn_unit(event->word) != HPU_UNIT_SYNC)
                continue;
            while (queue.ends[iop])
                iop += HPU_BOARD_IDS;
            queue.ends[iop] = event->time;
        }
        hpu_buf_append(&events, block.events, block.count * sizeof *block.events);
    }
    queue.collision = hpu_model_collision(model);
    queue.trace = as_on_a_board((struct trace){.events = (struct hpu_event *)events.data,
                                               .count = events.size / sizeof(struct hpu_event)});
    hpu_model_free(model);
    hpu_workload_fini(&workload);
    hpu_buf_fini(&events);
    return queue;
}

static enum hpu_scheduler_kind scheduler_of(uint64_t round)
{
    return round % 2 ? HPU_SCHEDULER_BOARD : HPU_SCHEDULER_SIMULATOR;
}

Test(starts, are_exact_in_long_queues_on_both_schedulers)
{
    unsigned checked = 0;

    for (uint64_t round = 0, seed = 1; round < 120; round++) {
        const struct queue queue = run_queue(&seed, scheduler_of(round), 3, round % 3 ? 20 : 150);

        if (queue.aliased)
            continue;
        checked++;

        const struct folded *folded = fold_trace(queue.trace, &hpu_default_params, seed);
        cr_assert_eq(folded->iop_count, IOPS, "round %d", (int)round);
        for (enum hpu_anomaly anomaly = 0; anomaly < HPU_ANOMALIES; anomaly++)
            cr_assert_eq(folded->anomalies[anomaly], 0, "round %d: %d", (int)round, anomaly);
        for (size_t i = 0; i < IOPS; i++)
            cr_assert(folded->iops[i].start == queue.starts[i] &&
                          folded->iops[i].position == queue.firsts[i] &&
                          folded->iops[i].end == queue.ends[i],
                      "round %d, IOp %zu", (int)round, i);
    }
    cr_assert_gt(checked, 100);
}

/* Returns how many are late. The rest of the complete ones must be exact. */
static unsigned count_late(const struct queue *queue, struct trace trace, size_t lost)
{
    const struct folded *folded = fold_trace(trace, &hpu_default_params, lost);
    unsigned late = 0;

    for (const struct hpu_iop *iop = folded->iops; iop < folded->iops + folded->iop_count; iop++) {
        size_t i = 0;

        if (!hpu_iop_complete(iop))
            continue;
        while (queue->ends[i] != iop->end)
            i++;
        late += iop->late_start;
        cr_assert(
            iop->late_start ? iop->start > queue->starts[i] : iop->start == queue->starts[i],
            "IOp %zu, from event %zu, starts at %ju, not %ju; %zu events from %zu on are lost", i,
            queue->firsts[i], iop->start, queue->starts[i], queue->trace.count - trace.count, lost);
    }
    return late;
}

Test(starts, are_found_again_on_a_board_after_a_lost_event_or_a_cut)
{
    unsigned late = 0, trials = 0;

    for (uint64_t round = 0, seed = 2; round < 30; round++) {
        const struct queue queue = run_queue(&seed, HPU_SCHEDULER_BOARD, 40, 120);

        for (unsigned trial = 0; trial < 8; trial++, trials++) {
            struct trace trace = copy_trace(queue.trace);
            const size_t at = 300 + hpu_random_below(&seed, trace.count / 4);
            const size_t from = trial % 4 ? at : 0;

            /* Nothing can show the time of a first Refill that is itself lost. */
            for (size_t i = 0; i < IOPS; i++)
                trace.count = from == queue.firsts[i] && from > 0 ? 0 : trace.count;
            if (trace.count == 0)
                continue;
            memmove(trace.events + from, trace.events + at + 1,
                    (trace.count - at - 1) * sizeof *trace.events);
            trace.count -= at + 1 - from;
            late += count_late(&queue, trace, from);
        }
    }
    cr_assert_lt(late, trials);
}

Test(starts, are_late_and_never_wrong_on_the_simulator_after_a_lost_issue_or_retire)
{
    for (uint64_t round = 0, seed = 3; round < 60; round++) {
        const struct queue queue = run_queue(&seed, HPU_SCHEDULER_SIMULATOR, 10, 100);
        struct trace trace = copy_trace(queue.trace);
        struct hpu_event *lost = &trace.events[300 + hpu_random_below(&seed, trace.count / 2)];

        while (lost->kind != (round % 2 ? HPU_ISSUE : HPU_RETIRE))
            lost++;
        memmove(lost, lost + 1, (size_t)(trace.events + --trace.count - lost) * sizeof *lost);
        cr_assert_gt(count_late(&queue, trace, (size_t)(lost - trace.events)), 0);
    }
}

Test(starts, a_collision_is_named_just_where_the_board_loses_a_sync)
{
    unsigned collisions = 0;

    for (uint64_t round = 0, seed = 4; round < 600; round++) {
        const struct queue queue = run_queue(&seed, HPU_SCHEDULER_BOARD, 1 + round % 2, 4);
        const struct folded *folded = fold_trace(queue.trace, &hpu_default_params, seed);
        uint64_t first = HPU_NONE;

        for (size_t i = folded->iop_count; i-- > 0;)
            first = folded->iops[i].sync_lost ? i : first;
        cr_assert_eq(first, queue.collision, "round %d: %jd, not %jd", (int)round, first,
                     queue.collision);
        cr_assert_eq(folded->anomalies[HPU_SYNC_COLLISION] > 0, first != HPU_NONE);
        collisions += first != HPU_NONE;
    }
    cr_assert_gt(collisions, 20);
}
