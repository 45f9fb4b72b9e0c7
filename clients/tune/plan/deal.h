/* Deals calls to boards. Whenever a board is free, it takes the oldest call whose inputs are ready.
 */
#pragma once

#include "clients/tune/plan/sample.h"

struct hpu_plan_placement {
    uint64_t cost; /* What the call adds to the time of its board's queue. */
    size_t board;
    uint64_t ready, end;
};

/* Both arrays have an item for each call, and the caller gives the costs. `order` gets the calls'
 * numbers in the order in which they are sent. */
void hpu_plan_deal(const struct hpu_plan_sample *sample, size_t boards,
                   struct hpu_plan_placement *places, uint32_t *order);

/* When the last of them ends, with the costs as they now are. */
uint64_t hpu_plan_dealt_time(const struct hpu_plan_sample *sample, size_t boards,
                             struct hpu_plan_placement *places, const uint32_t *order);
