/* The time that no IOp has had yet, in pieces by what the PBS unit did. Batches add to its end, and
 * each IOp takes what is left of its span, in the order in which they ended. */
#pragma once

#include "daemon/analysis/uses.h"

/* Cycles, from `from` to before `to`. */
struct hpu_cycle_range {
    uint64_t from, to;
};

/* All zeros is an empty one. */
struct hpu_unclaimed {
    struct hpu_unclaimed_piece {
        uint64_t from, to;
        enum hpu_use use;
        uint32_t size, capacity; /* Of the batch, if that is `useful`. The rest is `empty`. */
    } * pieces;                  /* In order. */
    size_t count, capacity;
    uint64_t until; /* All time before this has been added. */
};

/* Leaves it empty. */
void hpu_unclaimed_fini(struct hpu_unclaimed *unclaimed);

/* Adds the time from its end to `until`, if there is any. */
void hpu_unclaimed_extend(struct hpu_unclaimed *unclaimed, uint64_t until, enum hpu_use use);
void hpu_unclaimed_add_batch(struct hpu_unclaimed *unclaimed, const struct hpu_batch *batch,
                             uint64_t capacity);

/* Drops the pieces that end by this time, such as those of gaps between IOps. */
void hpu_unclaimed_forget(struct hpu_unclaimed *unclaimed, uint64_t time);

/* Removes what is left of `span`, and returns the part of that which lies in `window`. */
struct hpu_uses hpu_unclaimed_take(struct hpu_unclaimed *unclaimed, struct hpu_cycle_range span,
                                   struct hpu_cycle_range window);
