/* Shares a track's slices out among lanes, so that on each lane two slices either stay apart or the
 * deeper one lies inside the other. Slices should come in order of end; any other order is still
 * laid out correctly, on more lanes. All zeros is an empty track. */
#pragma once

#include "base/util.h"

#define HPU_LANE_LIMIT 4096

struct hpu_slice {
    int64_t start, end;
    uint64_t depth;
};

struct hpu_lane {
    /* What no slice contains yet, in order of time. Each entry is the hull of some slices and has
     * the least of their depths. Depths rise, so the stack is no higher than the nesting. */
    struct hpu_slice *hulls;
    size_t count, capacity;
};

struct hpu_lanes {
    struct hpu_lane *lanes;
    size_t count, capacity;
};

/* Returns the first lane that takes it, or -1 if none of HPU_LANE_LIMIT does. */
int hpu_lanes_place(struct hpu_lanes *lanes, struct hpu_slice slice);
void hpu_lanes_fini(struct hpu_lanes *lanes);
