/* Improves a plan by moving PBS between nearby batches, so that less is exposed and no batch is
 * dearer than it need be. Only integers are used, so a seed gives one result on every machine. */
#pragma once

#include "hpu/optimize/plan.h"

struct hpu_annealing {
    uint64_t moves; /* To try. Costly ones count as several, so this bounds the time. */
    /* The usual loss that a move may bring and still be kept, at first and at last, in cycles. */
    int64_t first_heat, last_heat;
    uint64_t most_kept; /* Stop after keeping this many; 0 for no limit. */
    uint64_t seed;
};

/* Takes a settled plan and leaves one, which may be worse. Returns its estimated time. */
int64_t hpu_anneal(struct hpu_plan *plan, const struct hpu_graph *graph,
                   const struct hpu_costs *costs, const struct hpu_annealing *annealing);
