/* A board overwrites its ring in address order, so a dump holds the newest events, then the seam,
 * then the oldest, and its last record continues into its first.
 *
 * Timestamps alone cannot show the seam: the counter wraps in any long pause, so that a step back
 * is just another silence. But the HPU is silent for long only when it has nothing in hand, and it
 * then starts afresh with Refills. A long silence with instructions in flight on either side is
 * therefore a break in the record. */
#include "clients/feed/events/seam.h"

#include "hpu/program/insn.h"

/* Only a PBS keeps a busy HPU silent for longer. */
#define SHORT_SILENCE 20000
#define SYNC_ID_MASK 15

static uint32_t silence_between(const struct hpu_event *before, const struct hpu_event *after)
{
    return (uint32_t)(after->time - before->time);
}

static bool is_sync(const struct hpu_event *event)
{
    return hpu_insn_unit(event->word) == HPU_UNIT_SYNC;
}

static bool ends_work(const struct hpu_event *event)
{
    return is_sync(event) && event->kind != HPU_REFILL;
}

static bool is_pbs_retire(const struct hpu_event *event)
{
    return event->kind == HPU_RETIRE && hpu_insn_unit(event->word) == HPU_UNIT_PBS;
}

/* How many of the events to judge by: what follows another long silence may be unrelated. */
static size_t run_length(const struct hpu_event *events, size_t count)
{
    size_t length = 1;

    while (length < HPU_MIN(count, HPU_SEAM_WINDOW) &&
           silence_between(&events[length - 1], &events[length]) < HPU_LONG_SILENCE)
        length++;
    return length;
}

/* How far the events are from a start with an empty pool. */
static enum hpu_junction judge_start(const struct hpu_event *events, size_t count)
{
    uint64_t issued[64] = {0}; /* A bit for each word, by a hash. */
    bool overdrawn = false;
    int waiting = 0;

    for (const struct hpu_event *event = events; event < events + count; event++) {
        uint32_t hash = event->word * 0x9e3779b1 >> 20;

        waiting += (event->kind == HPU_REFILL) - (event->kind == HPU_ISSUE);
        overdrawn |= waiting < 0;
        issued[hash / 64] |= (uint64_t)(event->kind == HPU_ISSUE) << hash % 64;
        if ((event->kind != HPU_REFILL) & !(issued[hash / 64] >> hash % 64 & 1))
            return HPU_JUNCTION_BROKEN;
    }
    return overdrawn ? HPU_JUNCTION_ODD : HPU_JUNCTION_SMOOTH;
}

/* The sync_id that the events start with, or -1. */
static int first_sync_id(const struct hpu_event *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(events[i].flags & HPU_EVENT_STALE))
            return events[i].sync_id;
    return -1;
}

static bool steps_by(const struct hpu_event *before, int sync_id, int step)
{
    return sync_id >= 0 && ((sync_id - before->sync_id - step) & SYNC_ID_MASK) == 0;
}

enum hpu_junction hpu_junction_judge(const struct hpu_event *before, const struct hpu_event *after,
                                     size_t count)
{
    count = run_length(after, count);

    enum hpu_junction start = judge_start(after, count);
    int sync_id = first_sync_id(after, count);

    /* Firmware that waits for another board lets the pool drain in the middle of an IOp. */
    if (!ends_work(before))
        return before->kind == HPU_RETIRE && start == HPU_JUNCTION_SMOOTH &&
                       steps_by(before, sync_id, 0)
                   ? HPU_JUNCTION_ODD
                   : HPU_JUNCTION_BROKEN;
    /* hpu_sim's sync_id is always 0. */
    if (start == HPU_JUNCTION_SMOOTH && sync_id >= 0 && !steps_by(before, sync_id, 1) &&
        (sync_id | before->sync_id) != 0)
        return HPU_JUNCTION_ODD;
    return start;
}

enum hpu_join hpu_seam_join(const struct hpu_event *last, const struct hpu_event *first,
                            size_t count)
{
    uint32_t silence = silence_between(last, first);

    if (silence < SHORT_SILENCE || (silence < HPU_LONG_SILENCE && is_pbs_retire(first)))
        return HPU_JOIN_BUSY;
    if (!ends_work(last) || hpu_junction_judge(last, first, count) != HPU_JUNCTION_SMOOTH)
        return HPU_JOIN_NONE;
    return silence < HPU_LONG_SILENCE ||
                   steps_by(last, first_sync_id(first, run_length(first, count)), 1)
               ? HPU_JOIN_IDLE
               : HPU_JOIN_NONE;
}

void hpu_seam_consider(struct hpu_seam_search *search, const struct hpu_event *events, size_t count,
                       size_t available, uint64_t number)
{
    for (size_t i = 1; i < count; i++) {
        uint32_t silence = silence_between(&events[i - 1], &events[i]);

        if (silence < SHORT_SILENCE || (silence < HPU_LONG_SILENCE && is_pbs_retire(&events[i])))
            continue;

        enum hpu_junction junction = hpu_junction_judge(&events[i - 1], &events[i], available - i);
        search->breaks += junction == HPU_JUNCTION_BROKEN;
        if (junction > search->junction ||
            (junction == search->junction && silence > search->silence)) {
            search->best = number + i - 1;
            search->junction = junction;
            search->silence = silence;
        }
    }
}

/* Ends that meet between two IOps may do so by chance, so they need one clear break to go with
 * them. Ends that meet in mid-work do not; if nothing else marks the seam, it lies between two
 * IOps, and the longest silence is the best guess. */
uint64_t hpu_seam_choose(const struct hpu_seam_search *search, enum hpu_join join)
{
    return join == HPU_JOIN_BUSY || (join == HPU_JOIN_IDLE && search->breaks == 1) ? search->best
                                                                                   : 0;
}
