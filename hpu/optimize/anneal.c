#include "hpu/optimize/anneal.h"

#include "base/alloc.h"
#include "base/random.h"

#define REACH 3           /* Batches. */
#define EDGES_PER_MOVE 24 /* What an ordinary move looks at. */

struct annealer {
    const struct hpu_graph *graph;
    const struct hpu_costs *costs;
    struct hpu_plan *plan;
    int64_t change; /* In the estimated time, since the move in hand began. */
    uint64_t work, random;

    struct batch {
        uint32_t size, outputs;
    } * batches;
    uint32_t *members;            /* `capacity` for each batch. */
    uint8_t *outputs;             /* By node. */
    uint32_t *stale, stale_count; /* Nodes whose level or need may be out of date. */
    bool *is_stale;
    struct undo {
        uint32_t *at, was;
    } * undos;
    size_t undo_count, undo_capacity;
};

static uint32_t below(struct annealer *a, uint32_t bound)
{
    return (uint32_t)((hpu_random(&a->random) >> 32) * bound >> 32);
}

static void set(struct annealer *a, uint32_t *at, uint32_t value)
{
    if (HPU_UNLIKELY(a->undo_count == a->undo_capacity))
        a->undos = hpu_grow(a->undos, &a->undo_capacity, a->undo_count + 1, sizeof *a->undos);
    a->undos[a->undo_count++] = (struct undo){at, *at};
    *at = value;
}

HPU_INLINE void mark_stale(struct annealer *a, struct hpu_edges edges, uint32_t node)
{
    HPU_EACH_EDGE (edge, edges, node) {
        a->stale[a->stale_count] = edge->node;
        a->stale_count += !a->is_stale[edge->node];
        a->is_stale[edge->node] = true;
    }
    a->work += edges.first[node + 1] - edges.first[node];
}

/* Carries a PBS's move forwards through the levels, or backwards through the needs. */
HPU_INLINE void propagate(struct annealer *a, uint32_t moved, bool forwards)
{
    const struct hpu_graph *graph = a->graph;
    const struct hpu_edges onward = forwards ? graph->after : graph->before;
    const struct hpu_edges back = forwards ? graph->before : graph->after;
    struct hpu_plan *plan = a->plan;

    mark_stale(a, onward, moved);
    while (a->stale_count > 0) {
        uint32_t node = a->stale[--a->stale_count];
        uint32_t *at = forwards ? &plan->level[node] : &plan->need[node];
        uint32_t value =
            forwards ? hpu_plan_level(plan, graph, node) : hpu_plan_need(plan, graph, node);

        a->is_stale[node] = false;
        a->work += back.first[node + 1] - back.first[node];
        if (value == *at)
            continue;
        a->change -= hpu_plan_exposed(plan, graph, a->costs, node);
        set(a, at, value);
        a->change += hpu_plan_exposed(plan, graph, a->costs, node);
        if (forwards || !hpu_graph_is_pbs(graph, node))
            mark_stale(a, onward, node);
    }
}

static bool may_move(const struct annealer *a, uint32_t node, uint32_t to)
{
    return a->plan->level[node] / 2 <= to && to <= a->plan->need[node];
}

static void move(struct annealer *a, uint32_t node, uint32_t to)
{
    set(a, &a->plan->batch[node], to);
    propagate(a, node, true);
    propagate(a, node, false);
}

static uint32_t *members_of(const struct annealer *a, uint32_t batch)
{
    return a->members + (size_t)batch * a->costs->capacity;
}

static void join(struct annealer *a, uint32_t node, uint32_t batch)
{
    members_of(a, batch)[a->batches[batch].size++] = node;
    a->batches[batch].outputs += a->outputs[node];
}

static void leave(struct annealer *a, uint32_t node, uint32_t batch)
{
    uint32_t *member = members_of(a, batch);

    while (*member != node)
        member++;
    *member = members_of(a, batch)[--a->batches[batch].size];
    a->batches[batch].outputs -= a->outputs[node];
}

/* Draws from an exponential distribution, to a straight line between powers of two. */
static int64_t bearable_loss(struct annealer *a, int64_t heat)
{
    uint64_t bits = hpu_random(&a->random);

    return heat * (__builtin_clzll(bits | 1) * 256 + (int64_t)(bits & 255)) / 369;
}

/* Moves a PBS to another batch, alone or in exchange for one there. Returns whether it stays. */
static bool try_move(struct annealer *a, uint32_t node, int64_t heat)
{
    const struct hpu_plan *plan = a->plan;
    const int64_t *cost = a->costs->batch;
    const uint32_t from = plan->batch[node];
    const uint32_t first = HPU_MAX(plan->level[node] / 2, from - HPU_MIN(from, REACH));
    const uint32_t last = HPU_MIN(plan->need[node], from + REACH);

    if (first == last)
        return false;
    uint32_t to = first + below(a, last - first);
    to += to >= from;

    const struct batch source = a->batches[from], target = a->batches[to];
    const bool alone = target.size < a->costs->capacity && below(a, 2);
    if (target.size == 0)
        return false;
    const uint32_t other = alone ? HPU_NO_INDEX : members_of(a, to)[below(a, target.size)];
    const int shift = a->outputs[node] - (alone ? 0 : a->outputs[other]);
    if ((!alone && !may_move(a, other, from)) ||
        (shift > 0 ? target : source).outputs + (uint32_t)abs(shift) > a->costs->outputs)
        return false;

    a->undo_count = 0;
    a->change = !alone ? 0
                       : cost[source.size - 1] - cost[source.size] + cost[target.size + 1] -
                             cost[target.size];
    move(a, node, to);
    bool possible = alone || may_move(a, other, from);
    if (possible && !alone)
        move(a, other, from);
    if (!possible || a->change > bearable_loss(a, heat)) {
        while (a->undo_count-- > 0)
            *a->undos[a->undo_count].at = a->undos[a->undo_count].was;
        return false;
    }
    leave(a, node, from);
    if (!alone) {
        leave(a, other, to);
        join(a, other, from);
    }
    join(a, node, to);
    return true;
}

int64_t hpu_anneal(struct hpu_plan *plan, const struct hpu_graph *graph,
                   const struct hpu_costs *costs, const struct hpu_annealing *annealing)
{
    const size_t nodes = (size_t)graph->count + 1, batches = (size_t)plan->batches + 1;
    struct annealer a = {
        .graph = graph,
        .costs = costs,
        .plan = plan,
        .random = annealing->seed,
        .batches = hpu_alloc(batches, sizeof *a.batches),
        .members = hpu_alloc(batches * costs->capacity, sizeof *a.members),
        .outputs = hpu_alloc(nodes, sizeof *a.outputs),
        .stale = hpu_alloc(nodes, sizeof *a.stale),
        .is_stale = hpu_alloc(nodes, sizeof *a.is_stale),
    };
    const uint64_t budget = plan->batches > 1 ? annealing->moves * EDGES_PER_MOVE : 0;
    uint64_t kept = 0;

    for (uint32_t i = 0; i < graph->pbs_count; i++) {
        uint32_t node = graph->pbs[i];

        a.outputs[node] = (uint8_t)hpu_insn_operands(graph->words[node]).target_count;
        join(&a, node, plan->batch[node]);
    }
    /* Taking the PBS in turn keeps a large program's work in the cache. */
    for (uint32_t i = below(&a, graph->pbs_count); a.work < budget;) {
        int64_t cooled = (int64_t)(a.work / (budget / 1024 + 1));
        int64_t heat =
            (annealing->first_heat * (1024 - cooled) + annealing->last_heat * cooled) / 1024;

        if (try_move(&a, graph->pbs[i], heat) && ++kept == annealing->most_kept)
            break;
        i = i + 1 < graph->pbs_count ? i + 1 : 0;
        a.work += EDGES_PER_MOVE / 4;
    }
    hpu_free(a.batches);
    hpu_free(a.members);
    hpu_free(a.outputs);
    hpu_free(a.stale);
    hpu_free(a.is_stale);
    hpu_free(a.undos);
    return hpu_plan_settle(plan, graph, costs);
}
