/* The fingerprint is a released format: nothing here may change what it hashes, or how.
 *
 * A pass forwards hashes each instruction with its producers. All input loads look alike then, so a
 * pass backwards adds its consumers. Sums make the order irrelevant. */
#include "hpu/program/dataflow.h"

#include "base/random.h"

static void clear_places(struct hpu_dataflow *dataflow)
{
    if (!dataflow->places)
        dataflow->places = hpu_alloc(HPU_PLACES, sizeof *dataflow->places);
    memset(dataflow->places, 0, HPU_REGISTERS * sizeof *dataflow->places);
    for (size_t n = 1; n <= dataflow->count; n++) {
        uint32_t word = dataflow->nodes[n].word;

        if (hpu_insn_unit(word) == HPU_UNIT_ST)
            dataflow->places[hpu_insn_operands(word).target] = (struct hpu_product){0};
    }
}

void hpu_dataflow_build(struct hpu_dataflow *dataflow, const uint32_t *words, size_t count)
{
    clear_places(dataflow);
    dataflow->nodes =
        hpu_grow(dataflow->nodes, &dataflow->capacity, count + 1, sizeof *dataflow->nodes);
    dataflow->nodes[0] = (struct hpu_dataflow_node){0};
    dataflow->count = count;
    for (uint32_t n = 1; n <= count; n++) {
        struct hpu_operands operands = hpu_insn_operands(words[n - 1]);
        struct hpu_dataflow_node *node = &dataflow->nodes[n];

        *node =
            (struct hpu_dataflow_node){.word = words[n - 1], .source_count = operands.source_count};
        for (uint32_t i = 0; i < operands.source_count; i++)
            node->sources[i] = dataflow->places[operands.sources[i]];
        for (uint32_t i = 0; i < operands.target_count; i++)
            dataflow->places[operands.target + i] =
                (struct hpu_product){n & (UINT32_MAX >> 3), i & 7};
    }
}

void hpu_dataflow_fini(struct hpu_dataflow *dataflow)
{
    hpu_free(dataflow->nodes);
    hpu_free(dataflow->places);
    *dataflow = (struct hpu_dataflow){0};
}

static uint64_t combine(uint64_t hash, uint64_t value)
{
    return hpu_mix64(hash * UINT64_C(0x9e3779b97f4a7c15) + value + 1);
}

/* The opcode without the flush bit, and the table or, unless `blind`, the constant. */
static uint32_t operation_of(uint32_t word, bool blind)
{
    uint32_t no_registers = hpu_insn_set(hpu_insn_set(word, HPU_FIELD_REG, 0), HPU_FIELD_A, 0);

    if (blind && hpu_insn_is_scalar(word))
        return HPU_WORD(hpu_insn_opcode(word));
    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_PBS:
        return no_registers & ~HPU_FLUSH_BIT;
    case HPU_UNIT_ALU:
        return hpu_insn_is_scalar(word) ? no_registers : hpu_insn_set(no_registers, HPU_FIELD_B, 0);
    default:
        return HPU_WORD(hpu_insn_opcode(word));
    }
}

static struct hpu_shape shape_of(const struct hpu_dataflow *dataflow, bool blind)
{
    struct mark {
        uint64_t hash, consumers, depth;
    } *marks = hpu_alloc(dataflow->count + 1, sizeof *marks);
    uint64_t sum = 0, depth = 0;

    for (size_t n = 1; n <= dataflow->count; n++) {
        const struct hpu_dataflow_node *node = &dataflow->nodes[n];
        struct mark mark = {.hash = combine(0, operation_of(node->word, blind))};

        for (uint32_t i = 0; i < node->source_count; i++) {
            const struct mark *producer = &marks[node->sources[i].node];

            mark.hash = combine(mark.hash, producer->hash + node->sources[i].output);
            mark.depth = HPU_MAX(mark.depth, producer->depth);
        }
        mark.depth += hpu_insn_unit(node->word) == HPU_UNIT_PBS;
        depth = HPU_MAX(depth, mark.depth);
        marks[n] = mark;
    }
    for (size_t n = dataflow->count; n > 0; n--) {
        const struct hpu_dataflow_node *node = &dataflow->nodes[n];
        uint64_t hash = combine(marks[n].hash, marks[n].consumers);

        for (uint32_t i = 0; i < node->source_count; i++)
            marks[node->sources[i].node].consumers += combine(hash, i);
        sum += hash;
    }
    hpu_free(marks);
    sum = combine(sum, dataflow->count);
    return (struct hpu_shape){.fingerprint = HPU_MIN(sum, HPU_NONE - 1), .pbs_depth = depth};
}

struct hpu_shape hpu_dataflow_shape(const struct hpu_dataflow *dataflow)
{
    struct hpu_shape shape = shape_of(dataflow, false);
    bool differs = false;

    for (size_t n = 1; n <= dataflow->count && !differs; n++) {
        uint32_t word = dataflow->nodes[n].word;

        differs = hpu_insn_is_scalar(word) && operation_of(word, true) != operation_of(word, false);
    }
    shape.family = differs ? shape_of(dataflow, true).fingerprint : shape.fingerprint;
    return shape;
}

const char *hpu_fingerprint_text(uint64_t fingerprint, char out[HPU_FINGERPRINT_SIZE])
{
    for (unsigned digit = 0; digit < 16; digit++)
        out[digit] = "0123456789abcdef"[fingerprint >> (60 - 4 * digit) & 15];
    out[16] = '\0';
    return fingerprint == HPU_NONE ? NULL : out;
}
