/* First plans, which aim at few batches. */
#pragma once

#include "hpu/optimize/plan.h"

struct hpu_packing {
    uint32_t capacity;  /* At most the costs'. */
    bool in_text_order; /* Start from the program's own order, not from its longest chains. */
    bool backwards;     /* Start from the end. */
    uint32_t noise;     /* How far a PBS's priority may be off, in eighths of a batch. */
    uint64_t seed;
};

/* Leaves `plan` settled, and returns its estimated time. */
int64_t hpu_pack(struct hpu_plan *plan, const struct hpu_graph *graph,
                 const struct hpu_costs *costs, const struct hpu_packing *packing);
