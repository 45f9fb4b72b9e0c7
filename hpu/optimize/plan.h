/* A plan puts each PBS in a batch, and that settles when everything else can run.
 *
 * Stage s is the program's text after the last PBS of batch s - 1, up to the last of batch s; one
 * more stage follows the last batch. Its instructions enter the pool while batch s - 1 runs. Those
 * that do not wait for that batch are hidden behind it, and cost nothing. Those that do wait are
 * late, and if batch s needs them too, they are exposed: the PBS unit stands idle while they run.
 */
#pragma once

#include "hpu/model/hardware.h"
#include "hpu/optimize/graph.h"

/* What a plan is judged by, short of running it. Times are in cycles. */
struct hpu_costs {
    uint32_t capacity;                  /* PBS in a batch, */
    uint32_t outputs;                   /* and registers that they may write. */
    int64_t batch[HPU_BATCH_LIMIT + 1]; /* By size. */
    int64_t exposed[HPU_UNIT_SYNC + 1]; /* By unit. */
};

struct hpu_plan {
    uint32_t batches; /* None is empty. */
    uint32_t *batch;  /* By node, for PBS. */
    /* By node, and derived from `batch`. `level` is twice the first stage that can hold it, plus
     * one if it is late there; `need` is the last stage that can. */
    uint32_t *level, *need;
};

void hpu_plan_init(struct hpu_plan *plan, const struct hpu_graph *graph);
void hpu_plan_copy(struct hpu_plan *to, const struct hpu_plan *from, const struct hpu_graph *graph);
void hpu_plan_fini(struct hpu_plan *plan);

/* Drops empty batches, and derives `level` and `need`. Returns the plan's estimated time. */
int64_t hpu_plan_settle(struct hpu_plan *plan, const struct hpu_graph *graph,
                        const struct hpu_costs *costs);

static inline uint32_t hpu_late_level(uint32_t stage)
{
    return 2 * stage + 1;
}

/* These two work out a node's value from its neighbours'. */
static inline uint32_t hpu_plan_level(const struct hpu_plan *plan, const struct hpu_graph *graph,
                                      uint32_t node)
{
    uint32_t level = hpu_late_level(0); /* No batch hides the first stage. */

    HPU_EACH_EDGE (edge, graph->before, node) {
        level = HPU_MAX(level, plan->level[edge->node]);
        if (hpu_graph_is_pbs(graph, edge->node)) {
            uint32_t batch = plan->batch[edge->node];

            level = HPU_MAX(level, edge->waits ? hpu_late_level(batch + 1) : 2 * batch);
        }
    }
    return level;
}

static inline uint32_t hpu_plan_need(const struct hpu_plan *plan, const struct hpu_graph *graph,
                                     uint32_t node)
{
    uint32_t need = plan->batches - hpu_graph_is_pbs(graph, node);

    HPU_EACH_EDGE (edge, graph->after, node) {
        uint32_t stage =
            (hpu_graph_is_pbs(graph, edge->node) ? plan->batch : plan->need)[edge->node];

        need = HPU_MIN(need, stage - edge->waits);
    }
    return need;
}

static inline int64_t hpu_plan_exposed(const struct hpu_plan *plan, const struct hpu_graph *graph,
                                       const struct hpu_costs *costs, uint32_t node)
{
    return plan->level[node] == hpu_late_level(plan->need[node])
               ? costs->exposed[graph->units[node]]
               : 0;
}
