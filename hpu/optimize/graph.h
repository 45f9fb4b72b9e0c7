/* The instructions to be scheduled, and which must come before which. Nodes are numbered in an
 * order that respects every edge. All zeros is an empty graph. */
#pragma once

#include "hpu/program/heap_slots.h"

#define HPU_NO_INDEX UINT32_MAX

struct hpu_edge {
    uint32_t node : 31; /* At the other end. */
    /* It leaves a PBS and waits for its result, so the PBS is in an earlier batch. Any other edge
     * only orders the program's text. */
    uint32_t waits : 1;
};

struct hpu_edges {
    uint32_t *first; /* Node n has those from first[n] up to first[n + 1]. */
    struct hpu_edge *items;
};

struct hpu_graph {
    uint32_t count;
    uint32_t *words;
    uint8_t *units; /* A barrier's is HPU_UNIT_SYNC. */
    struct hpu_edges before, after;
    uint32_t *pbs, pbs_count; /* The nodes that are PBS. */

    /* While it is being built. */
    size_t edge_count, edge_capacity;
    bool *followed;
    uint32_t barrier; /* The latest, or HPU_NO_INDEX. */
    uint32_t held;    /* Every node below this one is before a barrier. */
    bool porous;      /* See hpu_graph_add. */
};

#define HPU_EACH_EDGE(edge, edges, n)                                      \
    for (const struct hpu_edge *(edge) = (edges).items + (edges).first[n]; \
         (edge) < (edges).items + (edges).first[(n) + 1]; (edge)++)

void hpu_graph_init(struct hpu_graph *graph, size_t most_nodes);
void hpu_graph_fini(struct hpu_graph *graph);

/* Adds a node and returns it. A transfer is a barrier: nothing passes it, either way. In a
 * porous graph ALU operations and PBS do, except that they stay before a WAIT. */
uint32_t hpu_graph_add(struct hpu_graph *graph, uint32_t word);
/* Puts the latest node after `earlier`; after its result, if `needs_result`. */
void hpu_graph_follow(struct hpu_graph *graph, uint32_t earlier, bool needs_result);
/* Fills in `after` and `pbs`. */
void hpu_graph_finish(struct hpu_graph *graph);

static inline bool hpu_graph_is_pbs(const struct hpu_graph *graph, uint32_t node)
{
    return graph->units[node] == HPU_UNIT_PBS;
}

/* Every instruction as it is, held in order by the registers and slots that it shares. With
 * `hold_loads`, a load of an operand also stays behind stores to that digit of the others. */
void hpu_graph_of_hazards(struct hpu_graph *graph, const uint32_t *words, size_t count,
                          const struct hpu_heap *heap, bool hold_loads);
