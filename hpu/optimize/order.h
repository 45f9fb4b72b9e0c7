/* From a plan to the order of the program's text. */
#pragma once

#include "hpu/optimize/plan.h"

/* Choices that suit some programs and not others. The search tries them on the model. */
enum hpu_order_style {
    HPU_STYLE_EAGER = 1,       /* Compute as soon as a batch hides it, not as late as possible. */
    HPU_STYLE_OPEN_FULL = 2,   /* A full batch has no flush. */
    HPU_STYLE_EAGER_MERGE = 4, /* Eager, but only where two values become one. */
    HPU_STYLE_HOLD_ALU = 8,    /* See registers.c for these three. */
    HPU_STYLE_HOLD_PBS = 16,
    HPU_STYLE_KEEP_PAIRS = 32,
};

#define HPU_ORDER_STYLES 3
#define HPU_STYLES 6

struct hpu_step {
    uint32_t node, stage;
    bool late;
    bool ends_batch, flushes;
};

/* The node's word, with the step's flush. */
static inline uint32_t hpu_step_word(const struct hpu_step *step, const struct hpu_graph *graph)
{
    const uint32_t word = graph->words[step->node];

    if (!hpu_graph_is_pbs(graph, step->node))
        return word;
    return step->flushes ? word | HPU_FLUSH_BIT : word & ~HPU_FLUSH_BIT;
}

/* Fills `steps`, one for each node, from a settled plan. */
void hpu_order(struct hpu_step *steps, const struct hpu_plan *plan, const struct hpu_graph *graph,
               const struct hpu_costs *costs, unsigned style);
