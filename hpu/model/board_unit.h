/* One of a board's four units, as its scheduler sees it. Instructions pass through in order, so it
 * is a ring with a counter for each stage. */
#pragma once

#include "hpu/model/scheduler.h"

struct hpu_board_unit {
    unsigned issued, unlocked, retired; /* These wrap. */
    uint8_t slots[HPU_POOL_LIMIT];
    /* From when each acknowledge is pending: the cycle after it is given. HPU_NEVER until known. */
    uint64_t reads[HPU_POOL_LIMIT], writes[HPU_POOL_LIMIT];
};

static inline unsigned hpu_ring_at(unsigned position)
{
    return position % HPU_POOL_LIMIT;
}
