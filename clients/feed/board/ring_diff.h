/* What has changed between two images of a ring. */
#pragma once

#include <string.h>

#include "clients/feed/board/ring.h"
#include "clients/feed/events/layout.h"

static inline bool hpu_ring_same(const struct hpu_ring_record *a, const struct hpu_ring_record *b)
{
    uint64_t x[2], y[2]; /* gcc would call memcmp. */

    memcpy(x, a, sizeof x);
    memcpy(y, b, sizeof y);
    return ((x[0] ^ y[0]) | (x[1] ^ y[1])) == 0;
}

/* Memory that has been cleared has changed, but holds nothing new. */
static inline bool hpu_ring_is_new(const struct hpu_ring_record *now,
                                   const struct hpu_ring_record *before)
{
    return !hpu_ring_same(now, before) &&
           !hpu_layout_is_unwritten((const uint8_t *)now, sizeof *now);
}

/* Returns the number of runs of new slots. `latest` gets the one that the longest run of old
 * slots follows, or is empty if there is none. */
size_t hpu_ring_diff(const struct hpu_ring_record *now, const struct hpu_ring_record *before,
                     size_t slots, struct hpu_ring_run *latest);
