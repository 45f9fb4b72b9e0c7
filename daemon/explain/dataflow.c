/* The fingerprint is a released format: nothing here may change what it hashes, or how.
 *
 * Any order that respects the locks gives each source the same producer, so Issue order serves as
 * well as the program's. A pass forwards hashes each instruction with its producers. All input
 * loads look alike then, so a pass backwards adds its consumers. Sums make the order irrelevant. */
#include "daemon/explain/dataflow.h"

#include "base/random.h"

#define KEPT_WORDS 65536 /* A larger list is not kept for the slot's next IOp. */

struct listed {
    uint64_t position; /* Of the IOp that has the slot. */
    uint32_t *words;
    size_t count, capacity;
    bool spoilt;
};

/* One result of one instruction. Nodes count from 1; 0 stands for what the IOp was given. */
struct value {
    uint32_t node : 29, output : 3;
};

struct node {
    uint64_t hash, consumers;
    struct value sources[2];
    uint32_t depth;
};

struct hpu_dataflow {
    const struct hpu_machine *machine;
    struct listed iops[HPU_IOP_SLOTS];
    struct node *nodes;
    size_t node_capacity;
    struct value places[HPU_PLACES]; /* All zeros between IOps. */
};

const char *hpu_fingerprint_text(uint64_t fingerprint, char out[HPU_FINGERPRINT_SIZE])
{
    for (unsigned digit = 0; digit < 16; digit++)
        out[digit] = "0123456789abcdef"[fingerprint >> (60 - 4 * digit) & 15];
    out[16] = '\0';
    return fingerprint == HPU_NONE ? NULL : out;
}

static uint64_t combine(uint64_t hash, uint64_t value)
{
    return hpu_mix64(hash * UINT64_C(0x9e3779b97f4a7c15) + value + 1);
}

/* The opcode without the flush bit, and the table or the constant. */
static uint32_t operation_of(uint32_t word)
{
    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_PBS:
        return (word & ~HPU_FLUSH_BIT) >> 14 << 14;
    case HPU_UNIT_ALU:
        return hpu_insn_opcode(word) >= HPU_OP_ADDS ? word >> 14 << 14 : word >> 21 << 21;
    default:
        return word >> 26 << 26;
    }
}

static void add_node(struct hpu_dataflow *dataflow, uint32_t number, uint32_t word)
{
    struct hpu_operands operands = hpu_insn_operands(word);
    struct node node = {combine(0, operation_of(word))};

    for (uint32_t i = 0; i < operands.source_count; i++) {
        struct value source = node.sources[i] = dataflow->places[operands.sources[i]];
        const struct node *producer = &dataflow->nodes[source.node];

        node.hash = combine(node.hash, producer->hash + source.output);
        node.depth = HPU_MAX(node.depth, producer->depth);
    }
    node.depth += hpu_insn_unit(word) == HPU_UNIT_PBS;
    dataflow->nodes[number] = node;
    for (uint32_t i = 0; i < operands.target_count; i++)
        dataflow->places[operands.target + i] = (struct value){number & (UINT32_MAX >> 3), i & 7};
}

static struct hpu_shape shape_of(struct hpu_dataflow *dataflow, const struct listed *listed)
{
    struct node *nodes = dataflow->nodes =
        hpu_grow(dataflow->nodes, &dataflow->node_capacity, listed->count + 1, sizeof *nodes);
    uint64_t sum = 0, depth = 0;

    nodes[0] = (struct node){0};
    for (uint32_t i = 0; i < listed->count; i++)
        add_node(dataflow, i + 1, listed->words[i]);
    for (size_t i = listed->count; i > 0; i--) {
        struct hpu_operands operands = hpu_insn_operands(listed->words[i - 1]);
        uint64_t hash = combine(nodes[i].hash, nodes[i].consumers);

        for (uint32_t s = 0; s < operands.source_count; s++)
            nodes[nodes[i].sources[s].node].consumers += combine(hash, s);
        for (uint32_t t = 0; t < operands.target_count; t++)
            dataflow->places[operands.target + t] = (struct value){0};
        sum += hash;
        depth = HPU_MAX(depth, nodes[i].depth);
    }
    sum = combine(sum, listed->count);
    return (struct hpu_shape){HPU_MIN(sum, HPU_NONE - 1), depth};
}

struct hpu_dataflow *hpu_dataflow_new(const struct hpu_machine *machine)
{
    struct hpu_dataflow *dataflow = hpu_alloc(1, sizeof *dataflow);

    dataflow->machine = machine;
    return dataflow;
}

void hpu_dataflow_free(struct hpu_dataflow *dataflow)
{
    for (size_t slot = 0; slot < HPU_IOP_SLOTS; slot++)
        free(dataflow->iops[slot].words);
    free(dataflow->nodes);
    free(dataflow);
}

static void forget(struct listed *listed)
{
    if (listed->capacity > KEPT_WORDS) {
        free(listed->words);
        listed->words = NULL;
        listed->capacity = 0;
    }
    listed->count = 0;
    listed->spoilt = false;
}

/* A replay that skips ahead hands slots to other IOps unannounced. */
static struct listed *list_of(struct hpu_dataflow *dataflow, const struct hpu_iop *iop)
{
    struct listed *listed = &dataflow->iops[iop - dataflow->machine->iops];

    if (listed->position != iop->position) {
        forget(listed);
        listed->position = iop->position;
    }
    return listed;
}

static void append(struct listed *listed, uint32_t word)
{
    if (listed->count == HPU_INSTRUCTION_LIMIT)
        return;
    if (listed->count == listed->capacity)
        listed->words = hpu_grow(listed->words, &listed->capacity, listed->count + 1, sizeof word);
    listed->words[listed->count++] = word;
}

void hpu_dataflow_event(struct hpu_dataflow *dataflow, const struct hpu_event *event,
                        const struct hpu_iop *iop)
{
    if (event->kind == HPU_ISSUE && iop && hpu_insn_unit(event->word) != HPU_UNIT_SYNC)
        append(list_of(dataflow, iop), event->word);
}

void hpu_dataflow_anomaly(struct hpu_dataflow *dataflow, enum hpu_anomaly anomaly,
                          const struct hpu_iop *iop)
{
    if (iop && (anomaly == HPU_NO_ISSUE || anomaly == HPU_NO_RETIRE))
        list_of(dataflow, iop)->spoilt = true;
}

void hpu_dataflow_merged(struct hpu_dataflow *dataflow, const struct hpu_iop *into,
                         const struct hpu_iop *from)
{
    struct listed *whole = list_of(dataflow, into), *part = list_of(dataflow, from);

    for (size_t i = 0; i < part->count; i++)
        append(whole, part->words[i]);
    whole->spoilt |= part->spoilt;
    forget(part);
}

struct hpu_shape hpu_dataflow_iop(struct hpu_dataflow *dataflow, const struct hpu_iop *iop)
{
    struct listed *listed = list_of(dataflow, iop);
    struct hpu_shape shape = {HPU_NONE, HPU_NONE};

    if (hpu_iop_complete(iop) && !listed->spoilt && listed->count == iop->instructions)
        shape = shape_of(dataflow, listed);
    forget(listed);
    return shape;
}
