/* The graph for a program whose registers stay as they are: an edge wherever a lock on a register
 * or a slot would hold one instruction behind another. */
#include "base/alloc.h"
#include "hpu/model/locks.h"
#include "hpu/optimize/graph.h"

/* In an in-place call TS[s].b and TD[d].b are one slot. Each digit b has a further place, which
 * keeps a store to it behind the loads and stores that came before. */
#define DIGIT_PLACES HPU_PLACES

/* Nodes and reads are counted from 1 here, so that 0 is none. */
struct hazards {
    struct hpu_graph *graph;
    struct place {
        uint32_t writer, last_read; /* A write stands for all that came before it. */
    } * places;
    struct read {
        uint32_t node, previous;
    } * reads;
    uint32_t read_count;
};

static void await(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    const struct hazards *hazards = context;
    const struct place place = hazards->places[key];

    if (lock == HPU_LOCK_WRITE && place.writer)
        hpu_graph_follow(hazards->graph, place.writer - 1, true);
    for (uint32_t r = place.last_read; lock == HPU_LOCK_READ && r; r = hazards->reads[r].previous)
        hpu_graph_follow(hazards->graph, hazards->reads[r].node - 1, false);
}

static void hold(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    struct hazards *hazards = context;
    struct place *place = &hazards->places[key];

    if (lock == HPU_LOCK_WRITE)
        *place = (struct place){.writer = hazards->graph->count};
    if (lock == HPU_LOCK_READ) {
        hazards->reads[++hazards->read_count] =
            (struct read){hazards->graph->count, place->last_read};
        place->last_read = hazards->read_count;
    }
}

static uint32_t digit_place(uint32_t place)
{
    return DIGIT_PLACES + hpu_template_digit(hpu_place_slot(place));
}

void hpu_graph_of_hazards(struct hpu_graph *graph, const uint32_t *words, size_t count,
                          const struct hpu_heap *heap, bool hold_loads)
{
    struct hazards hazards = {
        .graph = graph,
        .places = hpu_alloc(DIGIT_PLACES + HPU_TEMPLATE_DIGITS, sizeof *hazards.places),
        .reads = hpu_alloc(2 * count + 1, sizeof *hazards.reads),
    };

    hpu_graph_init(graph, count);
    for (size_t i = 0; i < count; i++) {
        const struct hpu_operands operands = hpu_heap_operands(heap, words[i]);

        hpu_graph_add(graph, words[i]);
        hpu_locks_awaited(words[i], &operands, await, &hazards);
        hpu_locks_held(words[i], &operands, hold, &hazards);
        if (hpu_place_is_operand(operands.sources[0])) {
            if (hold_loads)
                await(&hazards, HPU_LOCK_WRITE, digit_place(operands.sources[0]));
            hold(&hazards, HPU_LOCK_READ, digit_place(operands.sources[0]));
        }
        if (hpu_place_is_operand(operands.target)) {
            await(&hazards, HPU_LOCK_READ, digit_place(operands.target));
            await(&hazards, HPU_LOCK_WRITE, digit_place(operands.target));
            hold(&hazards, HPU_LOCK_WRITE, digit_place(operands.target));
        }
    }
    hpu_graph_finish(graph);
    hpu_free(hazards.places);
    hpu_free(hazards.reads);
}
