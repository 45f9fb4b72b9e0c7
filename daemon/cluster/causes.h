/* Which notice ended which stall. A trace holds no WAIT and a notice names no receiver, so any
 * other board's notice will do if the offsets put it just before the stall's end. A stall
 * before the load of a source may also have been ended by an earlier IOp, on any board. */
#pragma once

#include "daemon/cluster/bounds.h"

/* One IOp. Its offsets are those at the start of each share. */
struct hpu_causes {
    struct hpu_joint_iop *iop;
    const uint64_t *bases; /* By board: the count that its time starts from, to fit a double. */
    uint64_t link_delay;
    /* By board: a time by which its earlier IOps had ended, drift included, or -INFINITY. */
    double earlier_ends[HPU_BOARD_LIMIT];
};

/* Searches are rationed, since where one is long, the IOps after it would mostly find the same.
 * Ways that a search has not tried are taken to fit. All zeros is the start. */
struct hpu_search_ration {
    size_t hard;         /* The stalls of the latest search that was long. */
    unsigned rest, wait; /* How many of that size are cut short after it, and are still to be. */
};

static inline double hpu_causes_time(const struct hpu_causes *causes, int board, uint64_t count)
{
    return (double)(int64_t)(count - causes->bases[board]);
}

/* Whether an earlier IOp of `writer` may have ended just before that count of `board`, or later. */
bool hpu_causes_writer_may_be_busy(const struct hpu_causes *causes, const struct hpu_bounds *bounds,
                                   int writer, int board, uint64_t count);

/* Whether a board has a long stall, and another a notice. */
bool hpu_causes_exist(const struct hpu_causes *causes);

/* Narrows `bounds` to the offsets under which every long stall has a cause; false if there are
 * none. They may lie in several places, and `nearest` gets the one nearest to `wanted`. */
bool hpu_causes_narrow(const struct hpu_causes *causes, struct hpu_search_ration *ration,
                       struct hpu_bounds *bounds, const double *wanted, struct hpu_bounds *nearest);

/* Sets each stall's `from` and `notice` where `bounds` leave only one. */
void hpu_causes_tell(const struct hpu_causes *causes, const struct hpu_bounds *bounds);
