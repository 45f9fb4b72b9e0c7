/* List scheduling: fill one batch after another with the most urgent PBS that are ready. A pass
 * leaves its slack at one end, so the next runs the other way and takes first what the last one
 * placed last. That squeezes out batches until no pass finds another. */
#include "hpu/optimize/pack.h"

#include "base/alloc.h"
#include "base/min_heap.h"
#include "base/random.h"

#define EIGHTHS 8
#define PASSES_WITHOUT_GAIN 3

struct pass {
    const struct hpu_graph *graph;
    struct hpu_edges sources, targets; /* In this pass's direction. */
    uint32_t *urgency;                 /* By node. */
    uint32_t *unmet;                   /* By node: its edges that still hold it. */

    uint32_t *ready; /* A heap of PBS, the most urgent first. */
    size_t ready_count;
    uint32_t tie_flip;
    uint32_t *placed, placed_count; /* Those whose edges are still to be followed. */
    uint32_t *members, member_count;
};

static bool is_more_urgent(const void *context, uint32_t a, uint32_t b)
{
    const struct pass *pass = context;

    return ((uint64_t)pass->urgency[a] << 32 | (a ^ pass->tie_flip)) >
           ((uint64_t)pass->urgency[b] << 32 | (b ^ pass->tie_flip));
}

static void pop_ready(struct pass *pass)
{
    pass->ready_count--;
    hpu_min_heap_replace(pass->ready, pass->ready_count, pass->ready[pass->ready_count],
                         is_more_urgent, pass);
}

/* Only a PBS has to wait for a place. */
static void release(struct pass *pass, uint32_t node)
{
    if (hpu_graph_is_pbs(pass->graph, node))
        hpu_min_heap_push(pass->ready, pass->ready_count++, node, is_more_urgent, pass);
    else
        pass->placed[pass->placed_count++] = node;
}

static void meet_edges(struct pass *pass, uint32_t node, bool waiting)
{
    HPU_EACH_EDGE (edge, pass->targets, node)
        if (edge->waits == waiting && --pass->unmet[edge->node] == 0)
            release(pass, edge->node);
}

static void follow_placed(struct pass *pass)
{
    while (pass->placed_count > 0) {
        uint32_t node = pass->placed[--pass->placed_count];

        pass->members[pass->member_count++] = node;
        meet_edges(pass, node, false);
    }
}

/* Returns its size. */
static uint32_t fill_batch(struct pass *pass, struct hpu_plan *plan, uint32_t capacity,
                           uint32_t most_outputs)
{
    uint32_t size = 0, outputs = 0;

    for (follow_placed(pass); size < capacity && pass->ready_count > 0; follow_placed(pass)) {
        uint32_t node = pass->ready[0];

        outputs += hpu_insn_operands(pass->graph->words[node]).target_count;
        if (size > 0 && outputs > most_outputs)
            break;
        pop_ready(pass);
        plan->batch[node] = plan->batches;
        pass->placed[pass->placed_count++] = node;
        size++;
    }
    while (pass->member_count > 0)
        meet_edges(pass, pass->members[--pass->member_count], true);
    return size;
}

static void face(struct pass *pass, bool backwards)
{
    pass->sources = backwards ? pass->graph->after : pass->graph->before;
    pass->targets = backwards ? pass->graph->before : pass->graph->after;
    pass->tie_flip = backwards ? 0 : UINT32_MAX; /* Ties keep the program's order. */
}

/* Numbers the batches in the order of filling. */
static void run_pass(struct pass *pass, struct hpu_plan *plan, uint32_t capacity,
                     uint32_t most_outputs)
{
    plan->batches = 0;
    pass->placed_count = 0;
    for (uint32_t n = 0; n < pass->graph->count; n++) {
        pass->unmet[n] = pass->sources.first[n + 1] - pass->sources.first[n];
        if (pass->unmet[n] == 0)
            release(pass, n);
    }
    for (uint32_t left = pass->graph->pbs_count, size; left > 0; left -= size) {
        size = fill_batch(pass, plan, capacity, most_outputs);
        plan->batches += size > 0;
    }
}

static void set_first_urgency(struct pass *pass, const struct hpu_packing *packing)
{
    const uint32_t count = pass->graph->count;
    uint32_t later_pbs = 0;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = packing->backwards ? i : count - 1 - i, chain = 0;

        HPU_EACH_EDGE (edge, pass->targets, node)
            chain = HPU_MAX(chain, pass->urgency[edge->node] + edge->waits * EIGHTHS);
        later_pbs += hpu_graph_is_pbs(pass->graph, node);
        pass->urgency[node] =
            packing->in_text_order ? later_pbs * EIGHTHS / packing->capacity : chain;
    }
}

int64_t hpu_pack(struct hpu_plan *plan, const struct hpu_graph *graph,
                 const struct hpu_costs *costs, const struct hpu_packing *packing)
{
    const size_t room = (size_t)graph->count + 1;
    uint32_t *arrays = hpu_alloc(5 * room, sizeof *arrays);
    struct pass pass = {.graph = graph,
                        .urgency = arrays,
                        .unmet = arrays + room,
                        .ready = arrays + 4 * room,
                        .placed = arrays + 2 * room,
                        .members = arrays + 3 * room};
    struct hpu_plan trial;
    uint64_t random = packing->seed;
    int64_t best = INT64_MAX;
    bool backwards = packing->backwards;

    hpu_plan_init(&trial, graph);
    face(&pass, backwards);
    set_first_urgency(&pass, packing);
    for (unsigned idle = 0; idle < PASSES_WITHOUT_GAIN; backwards = !backwards) {
        for (uint32_t i = 0; i < graph->pbs_count; i++)
            pass.urgency[graph->pbs[i]] += (uint32_t)hpu_random_below(&random, packing->noise + 1);
        face(&pass, backwards);
        run_pass(&pass, &trial, packing->capacity, costs->outputs);
        for (uint32_t i = 0; i < graph->pbs_count; i++) {
            uint32_t *batch = &trial.batch[graph->pbs[i]];

            pass.urgency[graph->pbs[i]] = *batch * HPU_MAX(EIGHTHS, packing->noise);
            *batch = backwards ? trial.batches - 1 - *batch : *batch;
        }

        int64_t time = hpu_plan_settle(&trial, graph, costs);
        idle = best == INT64_MAX || (trial.batches < plan->batches && time < best) ? 0 : idle + 1;
        if (time < best) {
            best = time;
            hpu_plan_copy(plan, &trial, graph);
        }
    }
    hpu_plan_fini(&trial);
    hpu_free(arrays);
    return best;
}
