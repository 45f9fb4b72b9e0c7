/* What is known of the boards' offsets, as a limit on the difference of each two. An offset is what
 * turns a board's time into a time that all share. The limits are kept as tight as they imply. */
#pragma once

#include <math.h>

#include "daemon/cluster/share.h"

struct hpu_bounds {
    /* offset[a] - offset[b] <= most[a][b]: whole cycles, or INFINITY. */
    double most[HPU_BOARD_LIMIT][HPU_BOARD_LIMIT];
};

/* Nothing is known. */
void hpu_bounds_init(struct hpu_bounds *bounds);

/* Adds that offset[a] - offset[b] lies from `least` to `most`. If it cannot, returns false and
 * changes nothing. */
bool hpu_bounds_add(struct hpu_bounds *bounds, int a, int b, double least, double most);
/* Adds all of `other`. After false, `bounds` holds only some of it. */
bool hpu_bounds_meet(struct hpu_bounds *bounds, const struct hpu_bounds *other);
/* Makes room for all that `other` allows. */
void hpu_bounds_join(struct hpu_bounds *bounds, const struct hpu_bounds *other);
bool hpu_bounds_contain(const struct hpu_bounds *bounds, const struct hpu_bounds *other);

/* One board's offset may have moved by this much, either way. */
void hpu_bounds_loosen(struct hpu_bounds *bounds, int board, double cycles);

static inline bool hpu_bounds_allow(const struct hpu_bounds *bounds, int a, int b, double least,
                                    double most)
{
    return least <= bounds->most[a][b] && -most <= bounds->most[b][a] && least <= most;
}

static inline bool hpu_bounds_tie(const struct hpu_bounds *bounds, int a, int b)
{
    return isfinite(bounds->most[a][b] + bounds->most[b][a]);
}

/* How far a counter may stray in so many cycles. */
static inline double hpu_drift(double cycles)
{
    return ceil(fabs(cycles) * HPU_DRIFT);
}

static inline double hpu_drift_within(const struct hpu_share *share)
{
    return share->end == HPU_NONE ? 0 : hpu_drift((double)(share->end - share->start));
}
