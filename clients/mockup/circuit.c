/* A digit's level is the number of PBS on its longest path from an input. The program is the PBS
 * of each level in turn, each just after the loads and ALU work that it needs, then the stores.
 *
 * Registers go to whoever asks, least recently used first. Spilling the value that is needed last
 * would take fewer loads, but that is often a PBS result of the current level, and its store would
 * wait for a batch that cannot fill. */
#include "clients/mockup/circuit.h"

#include "hpu/model/hardware.h"
#include "hpu/program/lut.h"

#define HEAP_TOP 32767
#define HEAP_SLOTS (HEAP_TOP - HPU_CIRCUIT_OPERAND_SLOTS)
#define NOWHERE UINT32_MAX
/* A live value keeps its register until it is this many instructions older than a dead one's. */
#define SPILL_RELUCTANCE 96

enum node_kind { INPUT, OUTPUT, ALU, PBS, SECOND_OUTPUT };

struct node {
    enum node_kind kind;
    enum hpu_opcode opcode;
    unsigned constant; /* Or a PBS's table. */
    hpu_digit sources[2];
    unsigned source_count;
    unsigned level;
    unsigned uses; /* Those still to come. */
    bool computed;
    uint32_t reg, slot; /* Where it is: either or both may be NOWHERE. */
};

struct hpu_circuit {
    struct node *nodes; /* Each after its sources. */
    size_t count, capacity;
    unsigned depth;

    struct hpu_program program;
    struct {
        struct node *holder;
        size_t last_used;
    } registers[HPU_V80_REGISTERS];
    unsigned spills;
    const struct node *spilled[HEAP_SLOTS]; /* What each slot of the heap last took. */
};

struct hpu_circuit *hpu_circuit_new(void)
{
    return hpu_alloc(1, sizeof(struct hpu_circuit));
}

static hpu_digit add_node(struct hpu_circuit *circuit, struct node node, uint32_t slot)
{
    for (unsigned i = 0; i < node.source_count; i++)
        node.level = HPU_MAX(node.level, circuit->nodes[node.sources[i]].level);
    node.level += node.kind == PBS;
    node.reg = NOWHERE;
    node.slot = slot;
    circuit->depth = HPU_MAX(circuit->depth, node.level);
    circuit->nodes = hpu_grow(circuit->nodes, &circuit->capacity, circuit->count + 1, sizeof node);
    circuit->nodes[circuit->count] = node;
    return (hpu_digit)circuit->count++;
}

hpu_digit hpu_circuit_input(struct hpu_circuit *circuit, unsigned slot)
{
    return add_node(circuit, (struct node){.kind = INPUT, .computed = true}, slot);
}

void hpu_circuit_output(struct hpu_circuit *circuit, unsigned slot, hpu_digit digit)
{
    add_node(circuit, (struct node){.kind = OUTPUT, .sources = {digit}, .source_count = 1}, slot);
}

hpu_digit hpu_circuit_alu(struct hpu_circuit *circuit, enum hpu_opcode opcode, hpu_digit a,
                          hpu_digit b, unsigned constant)
{
    struct node node = {.kind = ALU,
                        .opcode = opcode,
                        .constant = constant,
                        .sources = {a, b},
                        .source_count = opcode >= HPU_OP_ADDS ? 1 : 2};

    return add_node(circuit, node, NOWHERE);
}

hpu_digit hpu_circuit_pbs(struct hpu_circuit *circuit, unsigned lut, hpu_digit source)
{
    hpu_digit first = add_node(circuit,
                               (struct node){.kind = PBS,
                                             .opcode = HPU_OP_PBS,
                                             .constant = lut,
                                             .sources = {source},
                                             .source_count = 1},
                               NOWHERE);

    if (hpu_lut_outputs(lut) == 2)
        add_node(circuit,
                 (struct node){.kind = SECOND_OUTPUT, .level = circuit->nodes[first].level},
                 NOWHERE);
    return first;
}

static unsigned output_count(const struct node *node)
{
    return node->kind == PBS ? hpu_lut_outputs(node->constant) : 1;
}

static bool is_needed(const struct node *node)
{
    return node->kind == OUTPUT || node->uses > 0 || (output_count(node) == 2 && node[1].uses > 0);
}

static void count_uses(struct hpu_circuit *circuit)
{
    for (size_t i = circuit->count; i-- > 0;) {
        const struct node *node = &circuit->nodes[i];

        for (unsigned s = 0; is_needed(node) && s < node->source_count; s++)
            circuit->nodes[node->sources[s]].uses++;
    }
}

static bool is_live(const struct node *node)
{
    return node && node->uses > 0;
}

static size_t eviction_cost(const struct hpu_circuit *circuit, unsigned first, unsigned count)
{
    size_t cost = 0;

    for (unsigned reg = first; reg < first + count; reg++) {
        size_t own = circuit->registers[reg].last_used +
                     (is_live(circuit->registers[reg].holder) ? SPILL_RELUCTANCE : 0);

        cost = HPU_MAX(cost, own);
    }
    return cost;
}

static void evict(struct hpu_circuit *circuit, unsigned reg)
{
    struct node *holder = circuit->registers[reg].holder;

    if (is_live(holder) && holder->slot == NOWHERE) {
        while (is_live(circuit->spilled[circuit->spills % HEAP_SLOTS]))
            circuit->spills++;
        circuit->spilled[circuit->spills % HEAP_SLOTS] = holder;
        holder->slot = HEAP_TOP - circuit->spills++ % HEAP_SLOTS;
        hpu_program_append(&circuit->program, hpu_word_memory(HPU_OP_ST, reg, holder->slot));
    }
    if (holder)
        holder->reg = NOWHERE;
}

static void touch(struct hpu_circuit *circuit, unsigned reg)
{
    circuit->registers[reg].last_used = circuit->program.count + 1;
}

/* Gives `count` consecutive nodes an aligned group of registers. */
static void allocate(struct hpu_circuit *circuit, struct node *nodes, unsigned count)
{
    unsigned best = 0;

    for (unsigned first = count; first < HPU_V80_REGISTERS; first += count)
        if (eviction_cost(circuit, first, count) < eviction_cost(circuit, best, count))
            best = first;
    for (unsigned i = 0; i < count; i++) {
        evict(circuit, best + i);
        circuit->registers[best + i].holder = &nodes[i];
        nodes[i].reg = best + i;
        nodes[i].computed = true;
        touch(circuit, best + i);
    }
}

static unsigned fetch(struct hpu_circuit *circuit, struct node *node)
{
    if (node->reg == NOWHERE) {
        allocate(circuit, node, 1);
        hpu_program_append(&circuit->program, hpu_word_memory(HPU_OP_LD, node->reg, node->slot));
    }
    touch(circuit, node->reg);
    return node->reg;
}

static uint32_t word_of(const struct node *node, const unsigned sources[2])
{
    if (node->kind == OUTPUT)
        return hpu_word_memory(HPU_OP_ST, sources[0], node->slot);
    if (node->kind == PBS)
        return hpu_word_pbs(node->reg, sources[0], node->constant);
    if (node->source_count == 1)
        return hpu_word_scalar(node->opcode, node->reg, sources[0], node->constant);
    return hpu_word_arith(node->opcode, node->reg, sources[0], sources[1], node->constant);
}

/* Recurses only through ALU work: the PBS before it belong to earlier levels. */
static void compute(struct hpu_circuit *circuit, struct node *node)
{
    unsigned sources[2] = {0};

    if (node->computed)
        return;
    for (unsigned i = 0; i < node->source_count; i++)
        compute(circuit, &circuit->nodes[node->sources[i]]);
    for (unsigned i = 0; i < node->source_count; i++)
        sources[i] = fetch(circuit, &circuit->nodes[node->sources[i]]);
    if (node->kind != OUTPUT)
        allocate(circuit, node, output_count(node));
    for (unsigned i = 0; i < node->source_count; i++)
        circuit->nodes[node->sources[i]].uses--;
    hpu_program_append(&circuit->program, word_of(node, sources));
}

static void compute_level(struct hpu_circuit *circuit, unsigned level)
{
    struct hpu_program *program = &circuit->program;
    size_t before = program->count;

    for (struct node *node = circuit->nodes; node < circuit->nodes + circuit->count; node++)
        if (node->kind == PBS && node->level == level && is_needed(node))
            compute(circuit, node);
    if (program->count > before)
        program->words[program->count - 1] |= HPU_FLUSH_BIT;
}

struct hpu_program hpu_circuit_compile(struct hpu_circuit *circuit)
{
    count_uses(circuit);
    for (unsigned level = 1; level <= circuit->depth; level++)
        compute_level(circuit, level);
    for (size_t i = 0; i < circuit->count; i++)
        if (circuit->nodes[i].kind == OUTPUT)
            compute(circuit, &circuit->nodes[i]);
    hpu_program_close(&circuit->program);

    struct hpu_program program = circuit->program;
    hpu_free(circuit->nodes);
    hpu_free(circuit);
    return program;
}
