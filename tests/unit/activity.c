#include "base/random.h"
#include "tests/support/folded.h"

SUITE(activity);

struct spans {
    uint64_t start[256], end[256], gap[256], count;
};

static void note(void *context, const struct hpu_iop *iop)
{
    struct spans *spans = context;

    spans->start[iop->number] = iop->start;
    spans->end[iop->number] = iop->end;
    spans->gap[iop->number] = hpu_iop_gap(iop);
    spans->count++;
}

/* Folds event by event, leaving out about one in `lossy`, and returns the busy time. */
static double fold_slowly(struct trace trace, uint64_t lossy, struct spans *spans)
{
    struct hpu_fold *fold = hpu_alloc(1, sizeof *fold);
    const struct hpu_observer observer = {spans, .iop = note};
    double busy_ns = 0, waiting_ns = 0;

    hpu_fold_init(fold, &hpu_default_params);
    fold->observer = spans ? &observer : NULL;
    for (size_t i = 0; i <= trace.count; i++) {
        if (i == trace.count)
            hpu_fold_mark(fold, &(struct hpu_mark){.kind = HPU_MARK_BREAK});
        else if (!lossy || hpu_mix64(i + trace.count) % lossy)
            hpu_fold_events(fold, i, &trace.events[i], 1);

        const double now_ns = hpu_activity_busy_ns(&fold->activity, &fold->machine, fold->params);
        cr_assert_geq(now_ns, busy_ns, "event %zu", i);
        busy_ns = now_ns;

        const double waited_ns = hpu_activity_use_ns(&fold->activity, HPU_USE_WAITING);
        cr_assert_geq(waited_ns, waiting_ns, "event %zu", i);
        waiting_ns = waited_ns;
    }
    hpu_fold_fini(fold);
    free(fold);
    return busy_ns;
}

Test(activity, busy_time_and_gaps_tile_a_trace_and_never_go_back)
{
    for (uint64_t seed = 1, round = 0; round < 40; round++) {
        const struct trace trace = random_trace(&seed, round % 2, 1000);
        struct spans spans = {0};
        const double busy_ns = fold_slowly(trace, 0, &spans);
        uint64_t until = spans.end[0], gaps = 0;

        cr_assert_eq(spans.gap[0], HPU_NONE);
        for (size_t i = 1; i < spans.count; i++) {
            cr_assert_eq(spans.gap[i], spans.start[i] - HPU_MIN(spans.start[i], until));
            gaps += spans.gap[i];
            until = HPU_MAX(until, spans.end[i]);
        }
        cr_assert_float_eq(busy_ns, (double)(until - spans.start[0] - gaps) * 2.5, 1e-3);
        fold_slowly(trace, 7, NULL);
        fold_slowly(as_on_a_board(trace), 0, NULL);
        fold_slowly(as_on_a_board(trace), 7, NULL);
    }
}
