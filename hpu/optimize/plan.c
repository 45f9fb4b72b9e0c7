#include "hpu/optimize/plan.h"

#include <string.h>

#include "base/alloc.h"

void hpu_plan_init(struct hpu_plan *plan, const struct hpu_graph *graph)
{
    uint32_t *arrays = hpu_alloc(3 * (size_t)graph->count + 1, sizeof *arrays);

    *plan = (struct hpu_plan){0, arrays, arrays + graph->count, arrays + 2 * (size_t)graph->count};
}

void hpu_plan_copy(struct hpu_plan *to, const struct hpu_plan *from, const struct hpu_graph *graph)
{
    to->batches = from->batches;
    memcpy(to->batch, from->batch, 3 * (size_t)graph->count * sizeof *to->batch);
}

void hpu_plan_fini(struct hpu_plan *plan)
{
    hpu_free(plan->batch);
}

/* Returns what the batches that remain cost. */
static int64_t drop_empty_batches(struct hpu_plan *plan, const struct hpu_graph *graph,
                                  const struct hpu_costs *costs)
{
    uint32_t *table = hpu_alloc(plan->batches + 1, sizeof *table); /* Sizes, then new numbers. */
    uint32_t kept = 0;
    int64_t time = 0;

    for (uint32_t i = 0; i < graph->pbs_count; i++)
        table[plan->batch[graph->pbs[i]]]++;
    for (uint32_t b = 0; b < plan->batches; b++) {
        uint32_t size = table[b];

        time += costs->batch[size];
        table[b] = kept;
        kept += size > 0;
    }
    for (uint32_t i = 0; i < graph->pbs_count; i++)
        plan->batch[graph->pbs[i]] = table[plan->batch[graph->pbs[i]]];
    plan->batches = kept;
    hpu_free(table);
    return time;
}

int64_t hpu_plan_settle(struct hpu_plan *plan, const struct hpu_graph *graph,
                        const struct hpu_costs *costs)
{
    int64_t time = drop_empty_batches(plan, graph, costs);

    for (uint32_t n = 0; n < graph->count; n++)
        plan->level[n] = hpu_plan_level(plan, graph, n);
    for (uint32_t n = graph->count; n-- > 0;) {
        plan->need[n] = hpu_plan_need(plan, graph, n);
        time += hpu_plan_exposed(plan, graph, costs, n);
    }
    return time;
}
