/* What waits for the running batch holds its place in the pool, so each stage begins with what does
 * not. Its PBS come last, so that the first of them does not start the timer long before the last.
 */
#include "hpu/optimize/order.h"

#include "base/alloc.h"

enum phase { HIDDEN, LATE, HIDDEN_PBS, LATE_PBS, PHASES };

static bool merges_values(const struct hpu_graph *graph, uint32_t node)
{
    unsigned only_reader_of = 0;

    HPU_EACH_EDGE (edge, graph->before, node)
        only_reader_of += graph->after.first[edge->node + 1] - graph->after.first[edge->node] == 1;
    return only_reader_of >= 2;
}

static bool is_transfer(const struct hpu_graph *graph, uint32_t node, enum hpu_opcode opcode)
{
    return hpu_insn_opcode(graph->words[node]) == opcode;
}

/* A notice leaves only when all before it has retired, so it must not stand behind another batch.
 */
static bool holds_up_a_notice(const struct hpu_graph *graph, uint32_t node)
{
    HPU_EACH_EDGE (edge, graph->after, node)
        if (graph->units[node] == HPU_UNIT_ST && is_transfer(graph, edge->node, HPU_OP_NOTIFY))
            return true;
    return is_transfer(graph, node, HPU_OP_NOTIFY);
}

/* The node's stage and phase as one number, given those of the nodes after it. */
static uint32_t place_of(const uint32_t *places, const struct hpu_plan *plan,
                         const struct hpu_graph *graph, uint32_t node, unsigned style)
{
    const uint32_t level = plan->level[node], first_hidden = (level + 1) / 2;
    uint32_t first_follower = plan->batches;

    HPU_EACH_EDGE (edge, graph->after, node)
        first_follower = HPU_MIN(first_follower, places[edge->node] / PHASES);
    if (hpu_graph_is_pbs(graph, node)) {
        uint32_t stage = plan->batch[node];

        return stage * PHASES + (first_follower == stage ? HIDDEN : HIDDEN_PBS) +
               (level == hpu_late_level(stage));
    }

    /* Another board may be waiting for a barrier, and results need not wait for the end. */
    const bool eager = graph->units[node] == HPU_UNIT_SYNC || graph->units[node] == HPU_UNIT_ST ||
                       style & HPU_STYLE_EAGER ||
                       (style & HPU_STYLE_EAGER_MERGE && merges_values(graph, node));
    uint32_t stage = eager ? HPU_MIN(first_follower, first_hidden) : first_follower;

    if (graph->porous && is_transfer(graph, node, HPU_OP_WAIT))
        stage = first_follower;
    else if (graph->porous && holds_up_a_notice(graph, node))
        stage = HPU_MIN(first_follower, level / 2);
    return stage * PHASES + (level == hpu_late_level(stage) ? LATE : HIDDEN);
}

static void end_batches(struct hpu_step *steps, const struct hpu_graph *graph,
                        const struct hpu_costs *costs, unsigned style)
{
    struct hpu_step *last = NULL;
    uint32_t size = 0;

    for (struct hpu_step *step = steps; step < steps + graph->count; step++) {
        if (!hpu_graph_is_pbs(graph, step->node))
            continue;
        if (last && last->stage == step->stage)
            last->ends_batch = last->flushes = false;
        else
            size = 0;
        last = step;
        last->ends_batch = true;
        last->flushes = ++size < costs->capacity || !(style & HPU_STYLE_OPEN_FULL);
    }
}

void hpu_order(struct hpu_step *steps, const struct hpu_plan *plan, const struct hpu_graph *graph,
               const struct hpu_costs *costs, unsigned style)
{
    const size_t place_count = ((size_t)plan->batches + 1) * PHASES;
    uint32_t *places = hpu_alloc(graph->count + place_count + 1, sizeof *places);
    uint32_t *starts = places + graph->count;

    for (uint32_t n = graph->count; n-- > 0;) {
        places[n] = place_of(places, plan, graph, n, style);
        starts[places[n] + 1]++;
    }
    for (size_t p = 0; p < place_count; p++)
        starts[p + 1] += starts[p];
    /* No edge leads to an earlier place, and within one the nodes keep their order. */
    for (uint32_t n = 0; n < graph->count; n++) {
        uint32_t phase = places[n] % PHASES;

        steps[starts[places[n]]++] = (struct hpu_step){
            .node = n, .stage = places[n] / PHASES, .late = phase == LATE || phase == LATE_PBS};
    }
    end_batches(steps, graph, costs, style);
    hpu_free(places);
}
