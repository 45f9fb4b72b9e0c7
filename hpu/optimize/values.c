/* Runs the program on numbered values, then keeps what its results need. A load of a stored slot is
 * that value again, so old spills vanish. Equal expressions are never merged: in a patched program
 * a scalar's digits look like constants, and the result would be right for that one scalar only.
 *
 * Barriers cut the program into parts. Each part's last store to a shared slot is a result, and a
 * later part must load the slot anew, since another board may have written it. */
#include "hpu/optimize/values.h"

#include "base/alloc.h"
#include "base/sort.h"

#define HEAP_NAMES (UINT32_C(1) << 16)
#define PRIVATE UINT32_MAX

struct slot {
    uint32_t part; /* The rest is of this part, from 1; PRIVATE for all; 0 if it is untouched. */
    uint32_t value, store, input;
};

struct run {
    struct hpu_values *values;
    const struct hpu_heap *heap;
    size_t value_capacity;
    uint32_t registers[HPU_REGISTERS];
    struct slot *slots;
    bool *named;                                /* By a transfer; as `heap_taken`. */
    uint32_t digit_inputs[HPU_TEMPLATE_DIGITS]; /* The latest, of any operand. */
    uint32_t part, part_first_value;
    bool stores_to_sources;

    bool *needed; /* By instruction, as `values->nodes` is at first. */
};

static uint32_t add_values(struct run *run, uint32_t count, struct hpu_program_value value)
{
    struct hpu_values *values = run->values;

    values->values = hpu_grow(values->values, &run->value_capacity, values->count + count,
                              sizeof *values->values);
    for (uint32_t i = 0; i < count; i++)
        values->values[values->count++] = value;
    return values->count - count;
}

static void begin_part(struct run *run)
{
    run->part++;
    run->part_first_value = run->values->count;
    for (size_t digit = 0; digit < HPU_TEMPLATE_DIGITS; digit++)
        run->digit_inputs[digit] = HPU_NO_INDEX;
}

static struct slot *slot_at(struct run *run, uint32_t place)
{
    const bool own = hpu_place_mode(place) == HPU_MEMORY_HEAP && !run->named[hpu_place_slot(place)];
    const uint32_t part = own ? PRIVATE : run->part;

    if (run->slots[place].part != part)
        run->slots[place] = (struct slot){part, HPU_NO_INDEX, HPU_NO_INDEX, HPU_NO_INDEX};
    return &run->slots[place];
}

/* In an in-place call, one digit of several operands is one slot. */
static uint32_t *aliases_of(struct run *run, uint32_t place)
{
    return hpu_place_is_operand(place)
               ? &run->digit_inputs[hpu_template_digit(hpu_place_slot(place))]
               : &run->slots[place].input;
}

static uint32_t load(struct run *run, uint32_t word, uint32_t place)
{
    struct slot *slot = slot_at(run, place);

    if (slot->value == HPU_NO_INDEX) {
        uint32_t *aliases = aliases_of(run, place);

        slot->value = *aliases = add_values(
            run, 1,
            (struct hpu_program_value){hpu_insn_set(word, HPU_FIELD_REG, 0), slot->part != PRIVATE,
                                       *aliases, slot->part == PRIVATE ? 0 : run->part - 1});
        if (slot->part == PRIVATE)
            run->values->heap_taken[hpu_place_slot(place)] = true;
    }
    return slot->value;
}

static void store(struct run *run, uint32_t index, uint32_t place)
{
    struct hpu_node_values *node = &run->values->nodes[index];
    struct slot *slot = slot_at(run, place);

    slot->value = node->sources[0];
    if (slot->part == PRIVATE)
        return;
    if (slot->store != HPU_NO_INDEX)
        run->needed[slot->store] = false;
    slot->store = index;
    run->needed[index] = true;
    node->first = *aliases_of(run, place);
    run->stores_to_sources |= hpu_place_mode(place) == HPU_MEMORY_SOURCE;
}

static uint32_t transfers_before(const struct hpu_values *values,
                                 const struct hpu_node_values *node)
{
    uint32_t transfers = 0;

    for (uint32_t s = 0; s < node->source_count; s++)
        transfers = HPU_MAX(transfers, values->values[node->sources[s]].transfers);
    return transfers;
}

static void run_instruction(struct run *run, uint32_t index, uint32_t word)
{
    const struct hpu_operands operands = hpu_heap_operands(run->heap, word);
    const enum hpu_unit unit = hpu_insn_unit(word);
    struct hpu_node_values *node = &run->values->nodes[index];

    if (unit == HPU_UNIT_LD) {
        run->registers[operands.target] = load(run, word, operands.sources[0]);
        return;
    }
    if (hpu_insn_makes_zero(word)) {
        run->registers[operands.target] = HPU_ZERO_VALUE;
        return;
    }
    for (; node->source_count < operands.source_count; node->source_count++)
        node->sources[node->source_count] = run->registers[operands.sources[node->source_count]];
    if (unit == HPU_UNIT_ST) {
        store(run, index, operands.target);
    } else if (unit == HPU_UNIT_ALU || unit == HPU_UNIT_PBS) {
        node->count = operands.target_count;
        node->first = add_values(
            run, node->count,
            (struct hpu_program_value){.transfers = transfers_before(run->values, node)});
        for (uint32_t i = 0; i < node->count; i++)
            run->registers[operands.target + i] = node->first + i;
    } else {
        node->first = run->part_first_value;
        node->count = run->values->count - node->first;
        run->needed[index] = true;
        begin_part(run);
    }
}

static bool computes(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_ALU || hpu_insn_unit(word) == HPU_UNIT_PBS;
}

static void mark_needed(struct run *run, const uint32_t *words, size_t count)
{
    bool *used = hpu_alloc(run->values->count, sizeof *used);

    for (size_t i = count; i-- > 0;) {
        const struct hpu_node_values *node = &run->values->nodes[i];

        for (uint32_t v = 0; computes(words[i]) && v < node->count; v++)
            run->needed[i] |= used[node->first + v];
        for (uint32_t s = 0; run->needed[i] && s < node->source_count; s++)
            used[node->sources[s]] = true;
        run->values->dead += computes(words[i]) && node->count > 0 && !run->needed[i];
    }
    hpu_free(used);
}

/* The instructions' indexes, in the low halves. A transfer sorts after the work of its part. */
static uint64_t *in_order_of_nodes(const struct hpu_values *values, const uint32_t *words,
                                   size_t count, bool early)
{
    uint64_t *keys = hpu_alloc(count + 1, sizeof *keys), transfers = 0;

    for (size_t i = 0; i < count; i++) {
        const bool is_transfer = hpu_insn_is_transfer(words[i]);
        const uint64_t part =
            computes(words[i]) && early ? transfers_before(values, &values->nodes[i]) : transfers;

        keys[i] = (2 * part + is_transfer) << 32 | i;
        transfers += is_transfer;
    }
    if (early)
        hpu_sort_numbers(keys, count);
    return keys;
}

static void build_graph(struct run *run, const uint32_t *words, size_t count,
                        enum hpu_crossing crossing)
{
    struct hpu_values *values = run->values;
    struct hpu_node_values *by_instruction = values->nodes;
    uint64_t *order = in_order_of_nodes(values, words, count, crossing == HPU_CROSS_EARLY);
    uint32_t *barriers = hpu_alloc(run->part, sizeof *barriers), barrier_count = 0;
    uint32_t *makers = hpu_alloc(values->count, sizeof *makers); /* These two count from 1. */
    uint32_t digit_stores[HPU_TEMPLATE_DIGITS] = {0};

    values->nodes = hpu_alloc(count + 1, sizeof *values->nodes);
    hpu_graph_init(&values->graph, count);
    values->graph.porous = crossing != HPU_CROSS_NEVER;
    for (size_t place = 0; place < count; place++) {
        const uint32_t i = (uint32_t)order[place];

        if (!run->needed[i])
            continue;

        const uint32_t n = hpu_graph_add(&values->graph, words[i]);
        const struct hpu_node_values node = values->nodes[n] = by_instruction[i];
        const uint32_t target = hpu_insn_operands(words[i]).target;

        if (hpu_insn_is_transfer(words[i]))
            barriers[barrier_count++] = n;
        if (values->graph.porous && transfers_before(values, &node) > 0)
            hpu_graph_follow(&values->graph, barriers[transfers_before(values, &node) - 1], false);
        for (uint32_t s = 0; s < node.source_count; s++)
            if (makers[node.sources[s]])
                hpu_graph_follow(&values->graph, makers[node.sources[s]] - 1, true);
        for (uint32_t v = 0; computes(words[i]) && v < node.count; v++)
            makers[node.first + v] = n + 1;
        /* Then it matters, in an in-place call, which store to a digit is the last. */
        if (run->stores_to_sources && hpu_place_is_operand(target)) {
            uint32_t *last = &digit_stores[hpu_template_digit(hpu_place_slot(target))];

            if (*last)
                hpu_graph_follow(&values->graph, *last - 1, false);
            *last = n + 1;
        }
    }
    hpu_graph_finish(&values->graph);
    hpu_free(makers);
    hpu_free(barriers);
    hpu_free(order);
    hpu_free(by_instruction);
}

static void survey(struct run *run, uint32_t word)
{
    const enum hpu_unit unit = hpu_insn_unit(word);

    if (hpu_insn_is_transfer(word)) {
        uint32_t place = hpu_heap_place(run->heap, word);

        if (hpu_place_mode(place) == HPU_MEMORY_HEAP)
            run->values->heap_taken[hpu_place_slot(place)] = run->named[hpu_place_slot(place)] =
                true;
    } else if (unit == HPU_UNIT_LD || unit == HPU_UNIT_ST) {
        run->values->templated |= hpu_insn_get(word, HPU_FIELD_MODE) != HPU_MEMORY_ABSOLUTE;
    }
}

void hpu_values_init(struct hpu_values *values, const uint32_t *words, size_t count,
                     const struct hpu_heap *heap, enum hpu_crossing crossing)
{
    struct run run = {.values = values,
                      .heap = heap,
                      .slots = hpu_alloc(HPU_PLACES, sizeof *run.slots),
                      .named = hpu_alloc(HEAP_NAMES, sizeof *run.named),
                      .needed = hpu_alloc(count + 1, sizeof *run.needed)};

    *values = (struct hpu_values){.nodes = hpu_alloc(count + 1, sizeof *values->nodes),
                                  .heap_taken = hpu_alloc(HEAP_NAMES, sizeof *values->heap_taken)};
    for (uint32_t r = 0; r < HPU_REGISTERS; r++)
        run.registers[r] = add_values(&run, 1, (struct hpu_program_value){0});
    add_values(&run, 1,
               (struct hpu_program_value){.remake = hpu_word_arith(HPU_OP_SUB, 0, 0, 0, 0)});
    begin_part(&run);

    for (size_t i = 0; i < count; i++)
        survey(&run, words[i]);
    for (size_t i = 0; i < count; i++)
        run_instruction(&run, (uint32_t)i, words[i]);
    mark_needed(&run, words, count);
    build_graph(&run, words, count, crossing);
    hpu_free(run.slots);
    hpu_free(run.named);
    hpu_free(run.needed);
}

void hpu_values_fini(struct hpu_values *values)
{
    hpu_graph_fini(&values->graph);
    hpu_free(values->nodes);
    hpu_free(values->values);
    hpu_free(values->heap_taken);
}
