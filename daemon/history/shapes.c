/* A program is recognised by a key that is much cheaper than its fingerprint. The locks keep each
 * register's writes in order, so "the nth write of register r" names an instruction whatever the
 * order of issue. The key is a sum, over the instructions, of a hash of the word without its
 * address and of the names of its result and its sources. That spells out the whole graph, so equal
 * keys mean equal fingerprints, short of a collision in 64 bits. */
#include "daemon/history/shapes.h"

#include "base/random.h"

#define KNOWN 1024
#define KEPT_NODES 65536 /* A larger graph is not kept for the next IOp. */
#define NO_WORDS UINT32_MAX

struct hpu_known_shape {
    uint64_t key;
    struct hpu_shape shape;
};

HPU_INLINE uint64_t term(uint32_t word, uint32_t result, uint32_t first, uint32_t second)
{
    return hpu_mix64((word | (uint64_t)result << 32) +
                     (first | (uint64_t)second << 32) * UINT64_C(0x9e3779b97f4a7c15));
}

static uint64_t key_of(struct hpu_shapes *shapes, const uint32_t *words, size_t count)
{
    uint32_t writes[HPU_REGISTERS] = {0}, stores[HPU_REGISTERS] = {0}, *stored = shapes->stored;
    uint32_t *addresses = (uint32_t *)hpu_buf_reserve(&shapes->scratch, count * sizeof *words);
    uint32_t *next_address = addresses;
    uint64_t key = count;

    for (const uint32_t *at = words; at < words + count; at++) {
        const uint32_t word = *at, reg = hpu_insn_get(word, HPU_FIELD_REG);
        const uint32_t first = writes[hpu_insn_get(word, HPU_FIELD_A)];
        const uint32_t address = hpu_insn_get(word, HPU_FIELD_ADDRESS);
        const enum hpu_unit unit = hpu_insn_unit(word);

        if (unit == HPU_UNIT_ALU) {
            uint32_t second =
                hpu_insn_is_scalar(word) ? 0 : writes[hpu_insn_get(word, HPU_FIELD_B)];

            key += term(word, ++writes[reg], first, second);
        } else if (unit == HPU_UNIT_LD) {
            key +=
                term(hpu_insn_set(word, HPU_FIELD_ADDRESS, 0), ++writes[reg], stored[address], 0);
        } else if (unit == HPU_UNIT_ST) {
            key += term(hpu_insn_set(word, HPU_FIELD_ADDRESS, 0), ++stores[reg], writes[reg], 0);
            stored[address] = stores[reg] * HPU_REGISTERS + reg;
            *next_address++ = address;
        } else {
            const struct hpu_operands operands = hpu_insn_operands(word);
            uint64_t results = 0;

            for (uint32_t i = 0; i < operands.target_count; i++)
                results = results * UINT64_C(0xd6e8feb86659fd93) + ++writes[operands.target + i];
            key += term(word, (uint32_t)results, first, (uint32_t)(results >> 32));
        }
    }
    while (next_address > addresses)
        stored[*--next_address] = 0;
    return key | 1; /* 0 marks a free entry. */
}

static const struct hpu_shape *find_known(const struct hpu_known_shape *known, uint64_t key)
{
    const struct hpu_known_shape *pair = &known[key % KNOWN - 1];

    return pair[0].key == key ? &pair[0].shape : pair[1].key == key ? &pair[1].shape : NULL;
}

static const struct hpu_shape *remember(struct hpu_known_shape *known, uint64_t key,
                                        struct hpu_shape shape)
{
    struct hpu_known_shape *pair = &known[key % KNOWN - 1];

    pair[1] = pair[0];
    pair[0] = (struct hpu_known_shape){key, shape};
    return &pair[0].shape;
}

struct hpu_shape hpu_shapes_find(struct hpu_shapes *shapes, const uint32_t *words, size_t count)
{
    if (!words)
        return (struct hpu_shape){HPU_NONE, HPU_NONE, HPU_NONE};
    if (!shapes->known) {
        shapes->known = hpu_alloc(KNOWN, sizeof *shapes->known);
        shapes->stored = hpu_alloc(HPU_PLACES - HPU_REGISTERS, sizeof *shapes->stored);
    }

    const uint64_t key = key_of(shapes, words, count);
    const struct hpu_shape *shape = find_known(shapes->known, key);

    if (!shape) {
        hpu_dataflow_build(&shapes->graph, words, count);
        shape = remember(shapes->known, key, hpu_dataflow_shape(&shapes->graph));
    }
    if (count > KEPT_NODES) {
        hpu_dataflow_fini(&shapes->graph);
        hpu_buf_fini(&shapes->scratch);
    }
    return *shape;
}

void hpu_shapes_fini(struct hpu_shapes *shapes)
{
    hpu_free(shapes->known);
    hpu_free(shapes->stored);
    hpu_buf_fini(&shapes->scratch);
    hpu_dataflow_fini(&shapes->graph);
    *shapes = (struct hpu_shapes){0};
}

void hpu_shapes_enqueue(struct hpu_buf *queue, const uint32_t *words, size_t count)
{
    hpu_buf_append(queue, &(uint32_t){words ? (uint32_t)count : NO_WORDS}, sizeof *words);
    if (words)
        hpu_buf_append(queue, words, count * sizeof *words);
}

void hpu_shapes_dequeue(struct hpu_shapes *shapes, struct hpu_buf *queue, struct hpu_buf *out)
{
    const uint32_t *words = (const uint32_t *)queue->data;

    for (size_t at = 0; at < queue->size / sizeof *words;) {
        const uint32_t count = words[at++];
        struct hpu_shape shape =
            hpu_shapes_find(shapes, count == NO_WORDS ? NULL : words + at, count);

        hpu_buf_append(out, (uint64_t[]){shape.fingerprint, shape.family}, 2 * sizeof(uint64_t));
        at += count == NO_WORDS ? 0 : count;
    }
    hpu_buf_fini(queue);
}
