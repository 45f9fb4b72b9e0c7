/* Which notice ended which stall. A trace holds no WAIT and a notice names no receiver, so any
 * other board's notice will do if the offsets put it just before the stall's end. */
#pragma once

#include "daemon/cluster/bounds.h"

/* One IOp. Its offsets are those at the start of each share. */
struct hpu_causes {
    struct hpu_joint_iop *iop;
    const uint64_t *bases; /* By board: the count that its time starts from, to fit a double. */
    uint64_t link_delay;
    unsigned steps; /* Of a search. Ways that it has not tried by then are taken to fit. */
};

static inline double hpu_causes_time(const struct hpu_causes *causes, int board, uint64_t count)
{
    return (double)(int64_t)(count - causes->bases[board]);
}

/* Whether a board has a long stall, and another a notice. */
bool hpu_causes_exist(const struct hpu_causes *causes);

/* Narrows `bounds` to the offsets under which every long stall has a cause; false if there are
 * none. They may lie in several places, and `nearest` gets the one nearest to `wanted`. */
bool hpu_causes_narrow(const struct hpu_causes *causes, struct hpu_bounds *bounds,
                       const double *wanted, struct hpu_bounds *nearest);

/* Sets each stall's `from` and `notice` where `bounds` leave only one. */
void hpu_causes_tell(const struct hpu_causes *causes, const struct hpu_bounds *bounds);
