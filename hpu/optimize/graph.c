#include "hpu/optimize/graph.h"

#include "base/alloc.h"

void hpu_graph_init(struct hpu_graph *graph, size_t most_nodes)
{
    *graph = (struct hpu_graph){
        .words = hpu_alloc(most_nodes + 1, sizeof *graph->words),
        .units = hpu_alloc(most_nodes + 1, sizeof *graph->units),
        .before.first = hpu_alloc(most_nodes + 1, sizeof *graph->before.first),
        .followed = hpu_alloc(most_nodes + 1, sizeof *graph->followed),
        .barrier = HPU_NO_INDEX,
    };
    graph->before.items = hpu_grow(NULL, &graph->edge_capacity, 1, sizeof(struct hpu_edge));
}

void hpu_graph_fini(struct hpu_graph *graph)
{
    hpu_free(graph->words);
    hpu_free(graph->units);
    hpu_free(graph->before.first);
    hpu_free(graph->before.items);
    hpu_free(graph->after.first);
    hpu_free(graph->after.items);
    hpu_free(graph->pbs);
    hpu_free(graph->followed);
}

void hpu_graph_follow(struct hpu_graph *graph, uint32_t earlier, bool needs_result)
{
    struct hpu_edges *before = &graph->before;

    HPU_APPEND(
        before->items, graph->edge_count, graph->edge_capacity,
        (struct hpu_edge){earlier & INT32_MAX, needs_result && hpu_graph_is_pbs(graph, earlier)});
    before->first[graph->count] = (uint32_t)graph->edge_count;
    graph->followed[earlier] = true;
}

static bool passes_barriers(const struct hpu_graph *graph, uint32_t node)
{
    return graph->porous && (graph->units[node] == HPU_UNIT_ALU || hpu_graph_is_pbs(graph, node));
}

/* What has a follower is held by that. A batch left open at a WAIT would time out. */
static void hold_earlier_nodes(struct hpu_graph *graph, uint32_t barrier)
{
    const bool waits = hpu_insn_opcode(graph->words[barrier]) == HPU_OP_WAIT;

    for (uint32_t n = waits ? graph->held : graph->barrier + 1; n < barrier; n++)
        if (!graph->followed[n] && (waits || !passes_barriers(graph, n)))
            hpu_graph_follow(graph, n, waits);
    graph->barrier = barrier;
    if (waits)
        graph->held = barrier;
}

uint32_t hpu_graph_add(struct hpu_graph *graph, uint32_t word)
{
    const uint32_t node = graph->count++;
    const bool is_barrier = hpu_insn_is_transfer(word);

    graph->words[node] = word;
    graph->units[node] = (uint8_t)(is_barrier ? HPU_UNIT_SYNC : hpu_insn_unit(word));
    graph->before.first[graph->count] = (uint32_t)graph->edge_count;
    if (graph->barrier != HPU_NO_INDEX && !passes_barriers(graph, node))
        hpu_graph_follow(graph, graph->barrier, false);
    if (is_barrier)
        hold_earlier_nodes(graph, node);
    return node;
}

void hpu_graph_finish(struct hpu_graph *graph)
{
    struct hpu_edges *after = &graph->after;

    after->first = hpu_alloc(graph->count + 2, sizeof *after->first);
    after->items = hpu_alloc(graph->edge_count + 1, sizeof *after->items);
    graph->pbs = hpu_alloc(graph->count + 1, sizeof *graph->pbs);

    /* A counting sort. The counts stand two places on, so that filling leaves the starts. */
    for (size_t e = 0; e < graph->edge_count; e++)
        after->first[graph->before.items[e].node + 2]++;
    for (uint32_t n = 0; n < graph->count; n++)
        after->first[n + 2] += after->first[n + 1];
    for (uint32_t n = 0; n < graph->count; n++) {
        HPU_EACH_EDGE (edge, graph->before, n)
            after->items[after->first[edge->node + 1]++] =
                (struct hpu_edge){n & INT32_MAX, edge->waits};
        if (hpu_graph_is_pbs(graph, n))
            graph->pbs[graph->pbs_count++] = n;
    }
}
