/* Each live operation has a head, the least time that must pass before it starts, and a tail, the
 * least after it ends. A unit does one thing at a time, so for any set of its operations the span
 * is at least their smallest head, plus the cheapest way to run that many, plus their smallest
 * tail. The bound is the worst of the sets that a least head and a least tail pick out. */
#include "hpu/model/bound.h"

#include "base/sort.h"
#include "hpu/model/pipeline.h"
#include "hpu/program/dataflow.h"

/* At most this many heads, and as many tails, are tried. Fewer only loosen the bound. */
#define CUTS 256

struct step {
    uint64_t head, tail;
    struct hpu_product sources[2]; /* Past loads and stores that only move a value. */
    bool live;
};

/* A store, or a load of what was stored: another program may keep the value in a register. */
static bool only_moves(const struct hpu_dataflow_node *node)
{
    enum hpu_unit unit = hpu_insn_unit(node->word);

    return unit == HPU_UNIT_ST || (unit == HPU_UNIT_LD && node->sources[0].node != 0);
}

static bool is_same(struct hpu_product a, struct hpu_product b)
{
    return a.node == b.node && a.output == b.output;
}

static bool is_zero(uint32_t word, const struct step *step)
{
    return hpu_insn_opcode(word) == HPU_OP_SUB && is_same(step->sources[0], step->sources[1]);
}

struct slot {
    uint32_t latest, seen; /* Stores: the last so far, and the last that others could see. */
    bool named;            /* By a transfer, so it is no scratch. */
};

/* Others see memory at each transfer and at the end. Of the nodes from `first` up to such a point,
 * marks the stores that leave something new for them. */
static void mark_outputs(const struct hpu_dataflow_node *nodes, const struct hpu_heap *heap,
                         struct step *steps, struct slot *slots, uint32_t first, uint32_t end)
{
    for (uint32_t n = first; n < end; n++) {
        if (hpu_insn_unit(nodes[n].word) != HPU_UNIT_ST)
            continue;

        const uint32_t place = hpu_heap_place(heap, nodes[n].word);
        const uint32_t maker = nodes[steps[n].sources[0].node].word;
        struct slot *slot = &slots[place];

        if (slot->latest != n || (hpu_place_mode(place) == HPU_MEMORY_HEAP && !slot->named))
            continue;
        steps[n].live =
            !(hpu_insn_unit(maker) == HPU_UNIT_LD && hpu_heap_place(heap, maker) == place) &&
            !(slot->seen && is_same(steps[slot->seen].sources[0], steps[n].sources[0]));
        slot->seen = n;
    }
}

static void find_outputs(const struct hpu_dataflow *dataflow, const struct hpu_heap *heap,
                         struct step *steps)
{
    const struct hpu_dataflow_node *nodes = dataflow->nodes;
    struct slot *slots = hpu_alloc(HPU_PLACES, sizeof *slots);

    for (size_t n = 1; n <= dataflow->count; n++)
        if (hpu_insn_is_transfer(nodes[n].word))
            slots[hpu_heap_place(heap, nodes[n].word)].named = true;
    for (uint32_t n = 1, first = 1; n <= dataflow->count + 1; n++) {
        if (n > dataflow->count || hpu_insn_is_transfer(nodes[n].word)) {
            mark_outputs(nodes, heap, steps, slots, first, n);
            first = n;
        } else if (hpu_insn_unit(nodes[n].word) == HPU_UNIT_ST) {
            slots[hpu_heap_place(heap, nodes[n].word)].latest = n;
        }
    }
    hpu_free(slots);
}

/* Step 0 stands for all that costs nothing: what is given in registers, and zeros. */
static struct step *find_live(const struct hpu_dataflow *dataflow, const struct hpu_heap *heap)
{
    const struct hpu_dataflow_node *nodes = dataflow->nodes;
    struct step *steps = hpu_alloc(dataflow->count + 1, sizeof *steps);

    for (size_t n = 1; n <= dataflow->count; n++) {
        for (uint32_t i = 0; i < nodes[n].source_count; i++) {
            struct hpu_product source = nodes[n].sources[i];

            if (only_moves(&nodes[source.node]))
                source = steps[source.node].sources[0];
            if (is_zero(nodes[source.node].word, &steps[source.node]))
                source = (struct hpu_product){0};
            steps[n].sources[i] = source;
        }
    }
    find_outputs(dataflow, heap, steps);
    for (size_t n = dataflow->count; n > 0; n--)
        for (uint32_t i = 0; steps[n].live && i < nodes[n].source_count; i++)
            steps[steps[n].sources[i].node].live = true;
    return steps;
}

static uint64_t cost_of(const struct hpu_least_costs *costs, uint32_t word)
{
    return (uint64_t[HPU_UNITS + 1]){costs->load, costs->store, costs->alu,
                                     costs->batch[1] + costs->delay}[hpu_insn_unit(word)];
}

/* Sets heads and tails, and returns the longest chain. */
static uint64_t time_steps(const struct hpu_dataflow *dataflow, struct step *steps,
                           const struct hpu_least_costs *costs)
{
    const struct hpu_dataflow_node *nodes = dataflow->nodes;
    uint64_t longest = 0;

    for (size_t n = 1; n <= dataflow->count; n++) {
        steps[n].head = steps[n].tail = 0;
        for (uint32_t i = 0; i < nodes[n].source_count; i++) {
            uint32_t from = steps[n].sources[i].node;
            uint64_t ready = steps[from].head + cost_of(costs, nodes[from].word);

            steps[n].head = HPU_MAX(steps[n].head, ready);
        }
    }
    for (size_t n = dataflow->count; n > 0; n--) {
        uint64_t rest = steps[n].live ? cost_of(costs, nodes[n].word) + steps[n].tail : 0;

        for (uint32_t i = 0; i < nodes[n].source_count; i++) {
            struct step *from = &steps[steps[n].sources[i].node];

            from->tail = HPU_MAX(from->tail, rest);
        }
        longest = HPU_MAX(longest, rest);
    }
    return longest;
}

/* Ascending times, of which the first is the least that there is. */
struct cuts {
    uint64_t times[CUTS];
    size_t count;
};

/* Spoils `times`. */
static struct cuts choose_cuts(uint64_t *times, size_t count)
{
    size_t different = 0;

    hpu_sort_numbers(times, count);
    for (size_t i = 0; i < count; i++)
        if (different == 0 || times[i] != times[different - 1])
            times[different++] = times[i];

    struct cuts cuts = {.count = HPU_MIN(different, CUTS)};
    for (size_t i = 0; i < cuts.count; i++)
        cuts.times[i] = times[i * different / cuts.count];
    return cuts;
}

/* The last cut that is no later than `time`. */
static size_t cut_of(const struct cuts *cuts, uint64_t time)
{
    size_t at = 0;

    for (size_t stride = CUTS / 2; stride > 0; stride /= 2)
        if (at + stride < cuts->count && cuts->times[at + stride] <= time)
            at += stride;
    return at;
}

/* The least time for each number of operations up to `count`, in groups that cost `by_size`. */
static uint64_t *cheapest_ways(size_t count, const uint64_t *by_size, size_t capacity)
{
    uint64_t *cheapest = hpu_alloc(count + 1, sizeof *cheapest);

    for (size_t n = 1; n <= count; n++) {
        cheapest[n] = HPU_NONE;
        for (size_t size = 1; size <= HPU_MIN(n, capacity); size++)
            cheapest[n] = HPU_MIN(cheapest[n], cheapest[n - size] + by_size[size]);
    }
    return cheapest;
}

/* The live operations of one unit. */
struct work {
    uint32_t *nodes;
    size_t count;
};

static struct work work_of(const struct hpu_dataflow *dataflow, const struct step *steps,
                           enum hpu_unit unit)
{
    struct work work = {.nodes = hpu_alloc(dataflow->count + 1, sizeof *work.nodes)};

    for (uint32_t n = 1; n <= dataflow->count; n++)
        if (steps[n].live && hpu_insn_unit(dataflow->nodes[n].word) == unit)
            work.nodes[work.count++] = n;
    return work;
}

static uint64_t worst_set(const struct step *steps, struct work work, const uint64_t *by_size,
                          size_t capacity)
{
    uint64_t *times = hpu_alloc(work.count + 1, sizeof *times), worst = 0;

    for (size_t i = 0; i < work.count; i++)
        times[i] = steps[work.nodes[i]].head;
    struct cuts heads = choose_cuts(times, work.count);
    for (size_t i = 0; i < work.count; i++)
        times[i] = steps[work.nodes[i]].tail;
    struct cuts tails = choose_cuts(times, work.count);
    hpu_free(times);

    uint32_t *counts = hpu_alloc(heads.count * tails.count + 1, sizeof *counts);
    for (size_t i = 0; i < work.count; i++) {
        const struct step *step = &steps[work.nodes[i]];

        counts[cut_of(&heads, step->head) * tails.count + cut_of(&tails, step->tail)]++;
    }

    uint64_t *cheapest = cheapest_ways(work.count, by_size, capacity);
    size_t members[CUTS] = {0}; /* By least tail, with this least head. */
    for (size_t h = heads.count; h-- > 0;) {
        for (size_t t = tails.count, more = 0; t-- > 0;) {
            more += counts[h * tails.count + t];
            members[t] += more;
            if (members[t] > 0)
                worst = HPU_MAX(worst, heads.times[h] + cheapest[members[t]] + tails.times[t]);
        }
    }
    hpu_free(cheapest);
    hpu_free(counts);
    return worst;
}

static uint64_t least_time(const struct hpu_dataflow *dataflow, struct step *steps,
                           const struct hpu_least_costs *costs)
{
    const uint64_t singly[] = {costs->load, costs->store, costs->alu};
    uint64_t time = time_steps(dataflow, steps, costs);

    /* Not the loads: two of them may be of one input. */
    for (enum hpu_unit unit = HPU_UNIT_ST; unit <= HPU_UNIT_PBS; unit++) {
        if (unit != HPU_UNIT_PBS && singly[unit] == 0)
            continue;

        struct work work = work_of(dataflow, steps, unit);
        uint64_t worst = unit == HPU_UNIT_PBS
                             ? worst_set(steps, work, costs->batch, costs->capacity)
                             : worst_set(steps, work, (uint64_t[]){0, singly[unit]}, 1);

        time = HPU_MAX(time, worst + (unit == HPU_UNIT_PBS && worst ? costs->delay : 0));
        hpu_free(work.nodes);
    }
    return time;
}

struct hpu_bound hpu_bound_of(const struct hpu_dataflow *dataflow, const struct hpu_heap *heap,
                              const struct hpu_least_costs *costs)
{
    struct hpu_least_costs counting = {.capacity = costs->capacity};
    struct step *steps = find_live(dataflow, heap);
    struct hpu_bound bound = {.time = least_time(dataflow, steps, costs)};

    for (size_t size = 1; size <= counting.capacity; size++)
        counting.batch[size] = 1;
    bound.batches = least_time(dataflow, steps, &counting);
    for (size_t n = 1; n <= dataflow->count; n++)
        bound.live_pbs += steps[n].live && hpu_insn_unit(dataflow->nodes[n].word) == HPU_UNIT_PBS;
    hpu_free(steps);
    return bound;
}

struct hpu_bound hpu_bound_on(const struct hpu_hardware *machine, const struct hpu_program *program)
{
    struct hpu_least_costs costs = {.load = machine->ld_cycles,
                                    .store = machine->st_cycles,
                                    .alu = machine->alu_cycles,
                                    .capacity = machine->params.batch_capacity};
    struct hpu_dataflow dataflow = {0};
    struct hpu_program named = {0}; /* With one name for each slot of the heap. */

    if (machine->scheduler == HPU_SCHEDULER_BOARD)
        costs.delay = hpu_pipeline_least_delay();
    for (uint64_t size = 1; size <= costs.capacity; size++)
        costs.batch[size] = hpu_batch_cycles(machine, size);
    hpu_program_assign(&named, program);
    for (uint32_t *word = named.words; word < named.words + named.count; word++)
        if (hpu_insn_is_absolute(*word))
            *word = hpu_insn_set(*word, HPU_FIELD_ADDRESS,
                                 hpu_heap_place(&machine->heap, *word) - HPU_REGISTERS);
    hpu_dataflow_build(&dataflow, named.words, named.count);
    hpu_program_fini(&named);

    const struct hpu_bound bound = hpu_bound_of(&dataflow, &machine->heap, &costs);
    hpu_dataflow_fini(&dataflow);
    return bound;
}
