#include "clients/query/export/lanes.h"

#include "base/alloc.h"

static bool take(struct hpu_lane *lane, struct hpu_slice slice)
{
    size_t kept = lane->count;

    for (; kept > 0 && lane->hulls[kept - 1].end > slice.start; kept--) {
        const struct hpu_slice *inner = &lane->hulls[kept - 1];

        if (inner->depth <= slice.depth || inner->start < slice.start || inner->end > slice.end)
            return false;
    }
    for (; kept > 0 && lane->hulls[kept - 1].depth >= slice.depth; kept--)
        slice.start = lane->hulls[kept - 1].start;
    lane->hulls = hpu_grow(lane->hulls, &lane->capacity, kept + 1, sizeof slice);
    lane->hulls[kept] = slice;
    lane->count = kept + 1;
    return true;
}

int hpu_lanes_place(struct hpu_lanes *lanes, struct hpu_slice slice)
{
    for (size_t i = 0; i < HPU_LANE_LIMIT; i++) {
        if (i == lanes->count) {
            lanes->lanes = hpu_grow(lanes->lanes, &lanes->capacity, i + 1, sizeof *lanes->lanes);
            lanes->lanes[lanes->count++] = (struct hpu_lane){0};
        }
        if (take(&lanes->lanes[i], slice))
            return (int)i;
    }
    return -1;
}

void hpu_lanes_fini(struct hpu_lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++)
        hpu_free(lanes->lanes[i].hulls);
    hpu_free(lanes->lanes);
    *lanes = (struct hpu_lanes){0};
}
