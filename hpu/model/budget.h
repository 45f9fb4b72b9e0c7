/* A span of time, divided among the states of the PBS unit. */
#pragma once

#include "hpu/model/batch.h"

enum hpu_part { HPU_PART_COMPUTE, HPU_PART_TIMEOUT, HPU_PART_FILLING, HPU_PART_STARVED, HPU_PARTS };

/* All zeros is one that no batch has entered. */
struct hpu_budget {
    uint64_t parts[HPU_PARTS];
    bool unknown;
};

const char *hpu_part_name(enum hpu_part part);

/* How much of `from` to `to` lies between `start` and `end`. */
static inline uint64_t hpu_overlap(uint64_t start, uint64_t end, uint64_t from, uint64_t to)
{
    from = HPU_MAX(from, start);
    to = HPU_MIN(to, end);
    return from < to ? to - from : 0;
}

/* Counts as much of a settled batch as lies between `start` and `end`. */
void hpu_budget_count(struct hpu_budget *budget, const struct hpu_batch *batch, uint64_t start,
                      uint64_t end);

/* Gives the rest of the span to `starved`, or makes every part HPU_NONE. */
void hpu_budget_finish(struct hpu_budget *budget, uint64_t span);
