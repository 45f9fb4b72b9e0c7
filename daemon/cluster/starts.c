#include "daemon/cluster/starts.h"

/* For too long to have waited for an IOp of its own. */
static bool was_idle(const struct hpu_causes *causes, const struct hpu_share *share)
{
    return share->from_idle && (share->earlier_end == HPU_NONE ||
                                share->start > share->earlier_end + causes->link_delay);
}

/* Data from another board lands in the heap. So a load from there before a stall has emptied the
 * pool may mean that its wait came before the first Refill. */
static bool may_begin_by_waiting(const struct hpu_causes *causes, const struct hpu_share *share)
{
    for (size_t i = 0; i < share->stall_count; i++) {
        const struct hpu_stall *stall = &share->stalls[i];

        if (stall->waiting > 0 && hpu_stall_is_long(stall, causes->link_delay))
            return share->first_heap_load < stall->resumed;
    }
    return share->first_heap_load != HPU_NONE || share->notice_count == 0;
}

/* The boards, as bits, for whose earlier IOps this one may have waited before its first Refill,
 * although they look idle. Such a board would have gone straight on to this IOp, unless it has no
 * share in it or began by waiting too. Not every wait leaves a sign, so a `wary` caller counts
 * on signs only for boards that nothing else has tied. */
static unsigned hidden_writers(const struct hpu_causes *causes, const struct hpu_bounds *bounds,
                               int board, bool wary)
{
    struct hpu_share *const *shares = causes->iop->shares;
    unsigned writers = 0;

    if (shares[board]->last_source_load == HPU_NONE)
        return 0;
    for (int writer = 0; writer < HPU_BOARD_LIMIT; writer++)
        if (writer != board &&
            (!shares[writer] || (wary && hpu_bounds_tie(bounds, writer, board)) ||
             may_begin_by_waiting(causes, shares[writer])) &&
            hpu_causes_writer_may_be_busy(causes, bounds, writer, board, shares[board]->start))
            writers |= 1U << writer;
    return writers;
}

/* The longest from a board's start to that of another, which waits for its notices. */
static double lead_of(const struct hpu_causes *causes, const struct hpu_share *share)
{
    if (share->notice_count == 0)
        return 0;
    return (double)(share->notices[share->notice_count - 1].time - share->start) +
           (double)causes->link_delay + hpu_drift_within(share);
}

static bool add_start_by(const struct hpu_causes *causes, int a, int b, double time_on_b,
                         struct hpu_bounds *bounds)
{
    return hpu_bounds_add(bounds, a, b, -INFINITY,
                          time_on_b - hpu_causes_time(causes, a, causes->iop->shares[a]->start));
}

/* A board may begin by waiting for a second, which began by waiting for a third, and so on. If an
 * earlier IOp holds any of them up, only the board that runs it is sure to end later. */
bool hpu_starts_add_overlaps(const struct hpu_causes *causes, struct hpu_bounds *bounds)
{
    const struct hpu_joint_iop *iop = causes->iop;
    double leads[HPU_BOARD_LIMIT] = {0}, all = (double)causes->link_delay;
    unsigned busy = 0;

    HPU_EACH_SHARE (board, iop) {
        leads[board] = lead_of(causes, iop->shares[board]);
        all += leads[board];
        busy |= hidden_writers(causes, bounds, board, true);
        busy |= (unsigned)!was_idle(causes, iop->shares[board]) << board;
    }
    HPU_EACH_SHARE (b, iop) {
        const double end =
            hpu_causes_time(causes, b, iop->shares[b]->end) + hpu_drift_within(iop->shares[b]);

        HPU_EACH_SHARE (a, iop)
            if (a != b && !(busy & ~(1U << b)) &&
                !add_start_by(causes, a, b, end + all - leads[a] - leads[b], bounds))
                return false;
    }
    return true;
}

bool hpu_starts_add_skew(const struct hpu_causes *causes, uint64_t skew, struct hpu_bounds *bounds)
{
    const struct hpu_joint_iop *iop = causes->iop;

    HPU_EACH_SHARE (b, iop) {
        const double start = hpu_causes_time(causes, b, iop->shares[b]->start);

        HPU_EACH_SHARE (a, iop)
            if (a != b && was_idle(causes, iop->shares[a]) &&
                !add_start_by(causes, a, b, start + (double)skew, bounds))
                return false;
    }
    return true;
}

bool hpu_starts_seem_together(const struct hpu_causes *causes, const struct hpu_bounds *bounds)
{
    HPU_EACH_SHARE (board, causes->iop) {
        const struct hpu_share *share = causes->iop->shares[board];

        if (!was_idle(causes, share) || may_begin_by_waiting(causes, share) ||
            hidden_writers(causes, bounds, board, false))
            return false;
    }
    return true;
}
