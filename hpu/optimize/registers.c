/* An instruction cannot issue until the older ones that use its target are done with it, so the
 * choice of a register is also a choice of when it runs. Each register has a price, and the
 * cheapest is taken:
 *
 *   - A free one is cheaper than any that holds a value, and the longer free the cheaper.
 *   - A value is the cheaper to evict, the further off its next use.
 *   - One that a late instruction has used would make a hidden instruction late too.
 *   - One that the open batch writes cannot be had without ending that batch early.
 *
 * That wait can also be put to use. The ALU takes its work in order of issue, so the next stage's
 * hidden work can get in front of the chain that a batch is waiting for. HPU_STYLE_HOLD_ALU gives
 * it the registers that the batch reads last, which holds it back until the batch has started.
 * Likewise HPU_STYLE_HOLD_PBS holds a batch's early members, which would start its timer. */
#include "hpu/optimize/registers.h"

#define NEVER UINT32_MAX
#define NO_REGISTER UINT8_MAX

#define PRICE_OLDEST 1000 /* The price of a free register falls from this to 0. */
#define PRICE_SPLIT_PAIR 400
#define PRICE_EVICTION 2000
#define PRICE_NEXT_USE 1000000 /* Divided by the steps until then. */
#define PRICE_LATE 50000
#define PRICE_OPEN_BATCH 20000000
#define PRICE_PINNED 200000000

/* A slot that is reused at once makes its store wait for the last load. */
#define RESTING_SLOTS 32

struct reg {
    uint32_t value;   /* Or HPU_NO_INDEX. */
    uint32_t touched; /* The position in the output of its last use. */
    /* Stages, plus one: the last in which a late instruction used it, and a PBS wrote it. */
    uint32_t late_in, written_in;
};

struct value {
    uint32_t next_use; /* A step, or NEVER. */
    uint32_t remake;   /* As in struct hpu_program_value; a spill gives it one. */
    uint8_t reg;
    bool spilled;
};

struct assigner {
    const struct hpu_values *program;
    const struct hpu_heap *heap;
    struct hpu_program *out;
    unsigned style;
    bool failed;

    struct reg regs[HPU_REGISTERS];
    uint32_t reg_count, pinned;
    struct value *values;

    uint32_t now, stage; /* The step in hand, and its stage plus one. */
    size_t open_pbs;     /* The position of the latest PBS plus one, if its batch is open. */

    uint32_t *free_slots; /* A queue of the loads of slots that were given back. */
    size_t free_first, free_end, free_capacity;
    uint32_t next_slot;
};

/* Who wants a register. */
enum taker { HIDDEN_LOAD, HIDDEN_ALU, LATE_ALU, HIDDEN_PBS, LATE_PBS };

static void touch(struct assigner *a, uint32_t r, bool late)
{
    a->regs[r].touched = (uint32_t)a->out->count;
    if (late)
        a->regs[r].late_in = HPU_MAX(a->regs[r].late_in, a->stage);
}

static uint32_t take_slot(struct assigner *a)
{
    const size_t resting = a->free_end - a->free_first;

    while (a->next_slot < a->heap->size && a->program->heap_taken[a->next_slot])
        a->next_slot++;
    if (resting > RESTING_SLOTS || (resting > 0 && a->next_slot == a->heap->size))
        return a->free_slots[a->free_first++];
    a->failed |= a->next_slot == a->heap->size;

    const uint32_t n = a->failed ? 0 : a->next_slot++;
    return a->program->templated ? hpu_word_memory_in(HPU_OP_LD, 0, HPU_MEMORY_HEAP, n)
                                 : hpu_word_memory(HPU_OP_LD, 0, (uint32_t)a->heap->last - n);
}

static void vacate(struct assigner *a, struct value *value)
{
    if (value->reg != NO_REGISTER)
        a->regs[value->reg].value = HPU_NO_INDEX;
    value->reg = NO_REGISTER;
}

static void set_next_use(struct assigner *a, uint32_t id, uint32_t step)
{
    struct value *value = &a->values[id];

    value->next_use = step;
    if (step != NEVER)
        return;
    vacate(a, value);
    if (value->spilled) {
        HPU_APPEND(a->free_slots, a->free_end, a->free_capacity, value->remake);
        value->spilled = false;
    }
}

static void clear_register(struct assigner *a, uint32_t r)
{
    if (a->regs[r].written_in == a->stage && a->open_pbs) {
        a->out->words[a->open_pbs - 1] |= HPU_FLUSH_BIT;
        a->open_pbs = 0;
    }
    if (a->regs[r].value == HPU_NO_INDEX)
        return;

    struct value *value = &a->values[a->regs[r].value];
    if (!value->remake) {
        value->remake = take_slot(a);
        value->spilled = true;
        hpu_program_append(a->out, hpu_insn_set(hpu_insn_set(value->remake, HPU_FIELD_REG, r),
                                                HPU_FIELD_OPCODE, HPU_OP_ST));
    }
    vacate(a, value);
}

/* Whether the taker would rather have this free register the more recently it was used. */
static bool wants_to_wait_for(const struct assigner *a, const struct reg *reg, enum taker taker)
{
    if (taker == HIDDEN_ALU)
        return a->style & HPU_STYLE_HOLD_ALU && reg->late_in == a->stage - 1 && reg->late_in > 0;
    /* A late one loses nothing by it, and leaves the others for loads. */
    return reg->late_in == a->stage &&
           (taker == LATE_ALU || (taker == HIDDEN_PBS && a->style & HPU_STYLE_HOLD_PBS));
}

HPU_INLINE int32_t price_of(const struct assigner *a, uint32_t r, enum taker taker)
{
    const struct reg *reg = &a->regs[r];
    const int32_t recency =
        PRICE_OLDEST - (int32_t)HPU_MIN((uint32_t)a->out->count - reg->touched, PRICE_OLDEST);
    int32_t price = 0;

    if (reg->written_in == a->stage)
        price = PRICE_OPEN_BATCH;
    else if (reg->late_in == a->stage && taker <= HIDDEN_ALU)
        price = PRICE_LATE;
    if (reg->value == HPU_NO_INDEX)
        return price + (wants_to_wait_for(a, reg, taker) ? -recency : recency);
    if (r == a->pinned)
        return PRICE_PINNED;
    return price + PRICE_EVICTION +
           (int32_t)(PRICE_NEXT_USE / (a->values[reg->value].next_use - a->now + 1));
}

/* Returns the first of `count` aligned registers, which it has cleared. */
static uint32_t take_registers(struct assigner *a, uint32_t count, enum taker taker)
{
    const bool keeps_pairs = count == 1 && a->style & HPU_STYLE_KEEP_PAIRS;
    int32_t lowest = INT32_MAX;
    uint32_t best = 0;

    /* Most often a free one is cheap, and the others need no price. */
    for (uint32_t r = 0; count == 1 && r < a->reg_count; r++) {
        if (a->regs[r].value != HPU_NO_INDEX)
            continue;

        int32_t price = price_of(a, r, taker);
        if (keeps_pairs && a->regs[r ^ 1].value == HPU_NO_INDEX)
            price += PRICE_SPLIT_PAIR;
        best = price < lowest ? r : best;
        lowest = HPU_MIN(price, lowest);
    }
    const bool found = lowest < PRICE_EVICTION;
    for (uint32_t first = 0; !found && first + count <= a->reg_count; first += count) {
        int32_t price = 0;

        for (uint32_t r = first; r < first + count; r++)
            price += price_of(a, r, taker);
        best = price < lowest ? first : best;
        lowest = HPU_MIN(price, lowest);
    }
    for (uint32_t r = best; r < best + count; r++)
        clear_register(a, r);
    return best;
}

static void occupy(struct assigner *a, uint32_t r, uint32_t id)
{
    a->regs[r].value = a->values[id].next_use == NEVER ? HPU_NO_INDEX : id;
    a->values[id].reg = a->values[id].next_use == NEVER ? NO_REGISTER : (uint8_t)r;
}

static uint32_t fetch(struct assigner *a, uint32_t id)
{
    const struct value *value = &a->values[id];

    if (value->reg == NO_REGISTER) {
        const bool is_zero = id == HPU_ZERO_VALUE;
        const uint32_t r = take_registers(a, 1, is_zero ? HIDDEN_ALU : HIDDEN_LOAD);

        hpu_program_append(a->out, is_zero ? hpu_word_arith(HPU_OP_SUB, r, r, r, 0)
                                           : hpu_insn_set(value->remake, HPU_FIELD_REG, r));
        occupy(a, r, id);
        touch(a, r, false);
    }
    return value->reg;
}

/* The value's slot is about to be overwritten. */
static void rescue(struct assigner *a, uint32_t id)
{
    struct value *value = &a->values[id];

    if (a->program->values[id].may_change && value->next_use != NEVER && value->remake &&
        !value->spilled) {
        fetch(a, id);
        value->remake = 0;
    }
}

static uint32_t give_target(struct assigner *a, const struct hpu_step *step, uint32_t word,
                            const uint32_t *sources)
{
    const struct hpu_node_values *node = &a->program->nodes[step->node];
    const bool is_pbs = hpu_insn_unit(word) == HPU_UNIT_PBS;
    const enum taker taker = (is_pbs ? HIDDEN_PBS : HIDDEN_ALU) + step->late;
    const uint32_t first = take_registers(a, node->count, taker);
    /* The sources of one that is held back can hold back the next. */
    const uint32_t held_in =
        wants_to_wait_for(a, &a->regs[first], taker) ? a->regs[first].late_in : 0;

    for (uint32_t s = 0; s < node->source_count; s++)
        a->regs[sources[s]].late_in = HPU_MAX(a->regs[sources[s]].late_in, held_in);
    for (uint32_t i = 0; i < node->count; i++) {
        occupy(a, first + i, node->first + i);
        touch(a, first + i, step->late);
        if (is_pbs) {
            a->regs[first + i].written_in = a->stage;
            a->regs[first + i].late_in = a->stage + 1;
        }
    }
    if (is_pbs)
        a->open_pbs = step->ends_batch ? 0 : a->out->count + 1;
    word = hpu_insn_set(hpu_insn_set(word, HPU_FIELD_REG, first), HPU_FIELD_A, sources[0]);
    return node->source_count == 2 ? hpu_insn_set(word, HPU_FIELD_B, sources[1]) : word;
}

static void write_step(struct assigner *a, const struct hpu_step *step, const uint32_t *next_uses)
{
    const struct hpu_node_values *node = &a->program->nodes[step->node];
    const enum hpu_unit unit = a->program->graph.units[step->node];
    uint32_t word = hpu_step_word(step, &a->program->graph), sources[2] = {0};

    a->stage = step->stage + 1;
    if (unit == HPU_UNIT_SYNC)
        for (uint32_t id = node->first; id < node->first + node->count; id++)
            rescue(a, id);
    if (unit == HPU_UNIT_ST)
        for (uint32_t id = node->first; id != HPU_NO_INDEX; id = a->program->values[id].alias)
            rescue(a, id);

    for (uint32_t s = 0; s < node->source_count; s++)
        a->pinned = sources[s] = fetch(a, node->sources[s]);
    a->pinned = NO_REGISTER;
    for (uint32_t s = 0; s < node->source_count; s++) {
        touch(a, sources[s], step->late);
        set_next_use(a, node->sources[s], next_uses[s]);
    }

    if (unit == HPU_UNIT_ST)
        word = hpu_insn_set(word, HPU_FIELD_REG, sources[0]);
    else if (unit != HPU_UNIT_SYNC)
        word = give_target(a, step, word, sources);
    hpu_program_append(a->out, word);
}

bool hpu_assign_registers(struct hpu_program *out, const struct hpu_values *values,
                          const struct hpu_step *steps, unsigned style, uint32_t registers,
                          const struct hpu_heap *heap)
{
    const uint32_t count = values->graph.count;
    uint32_t(*next_uses)[2] = hpu_alloc(count + 1, sizeof *next_uses);
    struct assigner a = {.program = values,
                         .heap = heap,
                         .out = out,
                         .style = style,
                         .reg_count = registers,
                         .pinned = NO_REGISTER,
                         .values = hpu_alloc(values->count, sizeof *a.values)};

    for (uint32_t id = 0; id < values->count; id++)
        a.values[id] = (struct value){
            .next_use = NEVER, .remake = values->values[id].remake, .reg = NO_REGISTER};
    for (uint32_t i = count; i-- > 0;) {
        const struct hpu_node_values *node = &values->nodes[steps[i].node];

        for (uint32_t s = node->source_count; s-- > 0;) {
            next_uses[i][s] = a.values[node->sources[s]].next_use;
            a.values[node->sources[s]].next_use = i;
        }
    }
    for (uint32_t r = 0; r < HPU_REGISTERS; r++) {
        occupy(&a, r, r);
        a.failed |= r >= registers && a.values[r].next_use != NEVER;
    }

    out->count = 0;
    for (; a.now < count && !a.failed; a.now++)
        write_step(&a, &steps[a.now], next_uses[a.now]);
    hpu_free(next_uses);
    hpu_free(a.values);
    hpu_free(a.free_slots);
    return !a.failed;
}
