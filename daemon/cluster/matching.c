/* Every board has its IOps in the host's order, so the next is the head whose iid is the fewest
 * steps on. That is wrong for a board that has sat out a whole round of iids, or whose capture
 * starts that much later. Time shows those, where the boards are tied.
 *
 * A host's threads may also send iids out of order, and to each board in another. So an iid that
 * was passed over a little earlier is still due, and one that a board has a little further back
 * waits for that board. */
#include "daemon/cluster/matching.h"

#define DISORDER 64 /* The most iids by which one may be out of place. */

static int steps(int from, int to)
{
    return (to - from + HPU_IIDS) % HPU_IIDS;
}

static bool is_sound(const struct hpu_share *share)
{
    return share->end != HPU_NONE && !share->doubtful;
}

static bool is_near(int a, int b)
{
    return steps(a, b) < DISORDER || steps(b, a) < DISORDER;
}

/* Whether a later iid has overtaken it. */
static bool is_late(const struct hpu_matching *matching, const struct hpu_share *share)
{
    return matching->begun && is_sound(share) && !matching->taken[share->iid] &&
           steps(share->iid, matching->iid) < DISORDER;
}

/* The first share that is half a round after the head, or NULL. */
static const struct hpu_share *half_a_round_on(const struct hpu_board_log *log)
{
    const struct hpu_share *share = hpu_board_log_at(log, 0);
    int iid = share->iid, total = 0;

    for (size_t i = 1; i <= HPU_MATCHING_REACH && (share = hpu_board_log_at(log, i)); i++) {
        if (share->iid == HPU_UNTOLD ||
            (is_sound(share) && steps(share->iid, iid) < DISORDER && share->iid != iid))
            continue;
        if ((total += steps(iid, share->iid)) >= HPU_IIDS / 2)
            return share;
        iid = share->iid;
    }
    return NULL;
}

/* A board with a queue may be far behind the others in the same round, so it is never put off. */
static void put_off_later_rounds(const struct hpu_matching *matching, struct hpu_board_log *logs,
                                 const struct hpu_alignment *alignment, struct hpu_joint_iop *heads)
{
    HPU_EACH_SHARE (early, heads) {
        const struct hpu_share *horizon = half_a_round_on(&logs[early]);

        HPU_EACH_SHARE (late, heads) {
            const struct hpu_share *head = heads->shares[late];

            if (horizon && late != early &&
                (head->from_idle || head->epoch != matching->epochs[late]) &&
                hpu_alignment_is_later(alignment, late, head, early, horizon))
                heads->shares[late] = NULL;
        }
    }
}

/* At the start, it is the one from which the others are the fewest steps on. */
static int next_iid(const struct hpu_matching *matching, const struct hpu_joint_iop *heads)
{
    int next = 0, fewest = HPU_IIDS;

    HPU_EACH_SHARE (board, heads) {
        const int iid = heads->shares[board]->iid;
        int count = matching->begun ? steps(matching->iid + 1, iid) : 0;

        if (is_late(matching, heads->shares[board]))
            count -= HPU_IIDS;
        HPU_EACH_SHARE (other, heads)
            if (!matching->begun)
                count = HPU_MAX(count, steps(iid, heads->shares[other]->iid));
        if (count < fewest) {
            fewest = count;
            next = iid;
        }
    }
    return next;
}

/* How far behind its head a log has this iid of the same round; 0 if it has not. */
static size_t find_behind(const struct hpu_board_log *log, int iid)
{
    const struct hpu_share *head = hpu_board_log_at(log, 0), *share;

    for (size_t i = 0; i < DISORDER && (share = hpu_board_log_at(log, i)); i++) {
        if (!is_sound(share) || share->epoch != head->epoch || !is_near(share->iid, iid))
            break;
        if (share->iid == iid)
            return i;
    }
    return 0;
}

/* The next of those that no board has further back. If there is none, the boards differ in their
 * order. */
static int next_in_order(const struct hpu_matching *matching, const struct hpu_board_log *logs,
                         const struct hpu_joint_iop *heads)
{
    for (struct hpu_joint_iop rest = *heads;;) {
        const int iid = next_iid(matching, &rest);
        bool behind = false, others = false;

        HPU_EACH_SHARE (board, heads)
            behind |= find_behind(&logs[board], iid) > 0;
        if (!behind)
            return is_near(iid, next_iid(matching, heads)) ? iid : next_iid(matching, heads);
        HPU_EACH_SHARE (board, &rest) {
            if (rest.shares[board]->iid == iid)
                rest.shares[board] = NULL;
            else
                others = true;
        }
        if (!others)
            return next_iid(matching, heads);
    }
}

static void bring_to_head(struct hpu_board_log *log, size_t index)
{
    struct hpu_log_entry *head = &log->entries[log->head];
    const struct hpu_log_entry brought = head[index];

    memmove(head + 1, head, index * sizeof *head);
    *head = brought;
}

static void note_taken(struct hpu_matching *matching, int iid, bool late)
{
    while (matching->begun && !late && matching->iid != iid)
        matching->taken[matching->iid = (matching->iid + 1) % HPU_IIDS] = false;
    matching->iid = late ? matching->iid : iid;
    matching->taken[iid] = matching->begun = true;
}

/* Whether the board's notices in this IOp, if it sent any, are all known. */
static bool is_accounted_for(const struct hpu_matching *matching, const struct hpu_board_log *log,
                             int board, const struct hpu_share *share)
{
    const struct hpu_share *next = hpu_board_log_at(log, 0);

    if (share)
        return is_sound(share);
    if (!next) /* Its capture may have ended early. */
        return false;
    /* After a loss, the fold may run IOps together until the queue has drained. */
    return !log->sends || (is_sound(next) && next->epoch == matching->epochs[board] &&
                           (next->epoch == 1 || next->from_idle));
}

/* A loss cuts IOps into pieces, which may repeat an iid or be out of order. Waiting for such an iid
 * to come round would hold up all that is behind it. */
static bool is_remnant(const struct hpu_matching *matching, const struct hpu_board_log *log)
{
    const struct hpu_share *head = hpu_board_log_at(log, 0), *later;

    for (size_t i = 1; !is_sound(head) && i < HPU_IOP_SLOTS && (later = hpu_board_log_at(log, i));
         i++) {
        if (later->iid != HPU_UNTOLD && steps(later->iid, head->iid) < HPU_IOP_SLOTS)
            return true;
        if (is_sound(later))
            break;
    }
    /* Only a board that was idle can have sat out nearly a whole round. */
    return matching->begun && !is_late(matching, head) && !(is_sound(head) && head->from_idle) &&
           steps(head->iid, matching->iid) < HPU_IOP_SLOTS;
}

bool hpu_matching_next(struct hpu_matching *matching, struct hpu_board_log *logs, int count,
                       const struct hpu_alignment *alignment, struct hpu_joint_iop *iop)
{
    struct hpu_joint_iop heads = {0};
    bool any = false;

    *iop = heads;
    for (int board = 0; board < count; board++) {
        struct hpu_share *head = heads.shares[board] = hpu_board_log_at(&logs[board], 0);

        if (head && (head->iid == HPU_UNTOLD || is_remnant(matching, &logs[board]))) {
            iop->shares[board] = head;
            logs[board].head++;
            matching->epochs[board] = 0;
            return true;
        }
        any |= head != NULL;
    }
    if (!any)
        return false;

    put_off_later_rounds(matching, logs, alignment, &heads);

    const int iid = next_in_order(matching, logs, &heads);
    bool late = false;

    HPU_EACH_SHARE (board, &heads) {
        bring_to_head(&logs[board], find_behind(&logs[board], iid));
        late |= heads.shares[board]->iid == iid && is_late(matching, heads.shares[board]);
    }
    note_taken(matching, iid, late);
    iop->whole = true;
    for (int board = 0; board < count; board++) {
        if (heads.shares[board] && heads.shares[board]->iid == iid) {
            iop->shares[board] = heads.shares[board];
            logs[board].head++;
            matching->epochs[board] = is_sound(iop->shares[board]) ? iop->shares[board]->epoch : 0;
        }
        iop->whole &= is_accounted_for(matching, &logs[board], board, iop->shares[board]);
    }
    return true;
}
