/* A program is recognised by a key that is much cheaper than its fingerprint. The locks keep each
 * register's writes in order, so "the nth write of register r" names an instruction whatever the
 * order of issue. The key is a sum, over the instructions, of a hash of the word without its
 * address and of the names of its result and its sources. That spells out the whole graph, so equal
 * keys mean equal fingerprints, short of a collision in 64 bits.
 *
 * A fingerprint does not settle the operation: with two digits' addresses swapped, an addition
 * keeps the first and loses the second. So the operation also goes by a layout, which says which
 * loads and stores outside the heap share a slot or have neighbouring ones. */
#include "daemon/history/shapes.h"

#include "base/random.h"
#include "hpu/model/hardware.h"

#define KNOWN 1024
#define WAYS 8           /* Shapes whose keys may share a place, newest first. */
#define KEPT_NODES 65536 /* A larger graph is not kept for the next IOp. */
#define NO_WORDS UINT32_MAX
#define LABELLED (UINT32_C(1) << 31)

struct hpu_known_shape {
    uint64_t key, owner;
    struct hpu_shape shape;
    struct hpu_trial trial; /* For the layout that it last had. */
};

struct hpu_slot_use {
    uint32_t stored;   /* Which store wrote it last, or 0. */
    uint32_t accesses; /* A sum of the terms of its loads and stores. */
};

struct keys {
    uint64_t graph, layout;
};

HPU_INLINE uint64_t term(uint32_t word, uint32_t result, uint32_t first, uint32_t second)
{
    return hpu_mix64((word | (uint64_t)result << 32) +
                     (first | (uint64_t)second << 32) * UINT64_C(0x9e3779b97f4a7c15));
}

/* Of the slots that the IOp has used, which it leaves unused again. */
static uint64_t layout_of(struct hpu_slot_use *slots, const uint32_t *addresses, size_t count)
{
    const struct hpu_heap *heap = &HPU_DEFAULT_HARDWARE->heap;
    const uint64_t heap_last = heap->last, heap_size = heap->size;
    uint64_t layout = 0;

    for (size_t i = 0; i < count; i++) {
        const uint32_t address = addresses[i];
        const uint32_t word = hpu_insn_set(0, HPU_FIELD_ADDRESS, address);
        const uint32_t slot = hpu_insn_get(word, HPU_FIELD_SLOT);
        uint32_t neighbour = address; /* A template's slots mean what they say. */

        if (hpu_insn_get(word, HPU_FIELD_MODE) == HPU_MEMORY_ABSOLUTE) {
            if (heap_last - slot < heap_size)
                continue;
            neighbour = slot == 0 ? 0
                                  : slots[hpu_insn_get(hpu_insn_set(word, HPU_FIELD_SLOT, slot - 1),
                                                       HPU_FIELD_ADDRESS)]
                                        .accesses;
        }
        layout += hpu_mix64((uint64_t)neighbour << 32 |
                            (slots[address].accesses + slots[address].stored));
    }
    for (size_t i = 0; i < count; i++)
        slots[addresses[i]] = (struct hpu_slot_use){0};
    return layout;
}

static struct keys keys_of(struct hpu_shapes *shapes, const uint32_t *words, size_t count)
{
    uint32_t writes[HPU_REGISTERS] = {0}, stores[HPU_REGISTERS] = {0};
    uint32_t *addresses = (uint32_t *)hpu_buf_reserve(&shapes->scratch, count * sizeof *words);
    struct hpu_slot_use *slots = shapes->slots;
    size_t used = 0;
    uint64_t key = count;

    for (const uint32_t *at = words; at < words + count; at++) {
        const uint32_t word = *at, reg = hpu_insn_get(word, HPU_FIELD_REG);
        const uint32_t first = writes[hpu_insn_get(word, HPU_FIELD_A)];
        const enum hpu_unit unit = hpu_insn_unit(word);

        if (unit == HPU_UNIT_ALU) {
            uint32_t second =
                hpu_insn_is_scalar(word) ? 0 : writes[hpu_insn_get(word, HPU_FIELD_B)];

            key += term(word, ++writes[reg], first, second);
        } else if (unit == HPU_UNIT_LD || unit == HPU_UNIT_ST) {
            const uint32_t address = hpu_insn_get(word, HPU_FIELD_ADDRESS);
            const uint32_t bare = hpu_insn_set(word, HPU_FIELD_ADDRESS, 0);
            struct hpu_slot_use *slot = &slots[address];
            uint64_t own;

            if (unit == HPU_UNIT_LD) {
                own = term(bare, ++writes[reg], slot->stored, 0);
            } else {
                own = term(bare, ++stores[reg], writes[reg], 0);
                slot->stored = stores[reg] * HPU_REGISTERS + reg;
            }
            key += own;
            addresses[used] = address;
            used += slot->accesses == 0;
            slot->accesses += (uint32_t)own;
        } else {
            const struct hpu_operands operands = hpu_insn_operands(word);
            uint64_t results = 0;

            for (uint32_t i = 0; i < operands.target_count; i++)
                results = results * UINT64_C(0xd6e8feb86659fd93) + ++writes[operands.target + i];
            key += term(word, (uint32_t)results, first, (uint32_t)(results >> 32));
        }
    }
    /* 0 marks a free entry. */
    return (struct keys){.graph = key | 1, .layout = layout_of(slots, addresses, used)};
}

static struct hpu_known_shape *find_known(struct hpu_shapes *shapes, uint64_t key,
                                          const uint32_t *words, size_t count)
{
    struct hpu_known_shape *place = &shapes->known[(key >> 32) % (KNOWN / WAYS) * WAYS];

    for (size_t i = 0; i < WAYS; i++)
        if (place[i].key == key && place[i].owner == shapes->owner)
            return &place[i];
    hpu_dataflow_build(&shapes->graph, words, count);
    memmove(place + 1, place, (WAYS - 1) * sizeof *place);
    *place = (struct hpu_known_shape){
        .key = key, .owner = shapes->owner, .shape = hpu_dataflow_shape(&shapes->graph)};
    return place;
}

struct hpu_shape hpu_shapes_find(struct hpu_shapes *shapes, const uint32_t *words, size_t count,
                                 const char **operation)
{
    if (operation)
        *operation = "";
    if (!words)
        return (struct hpu_shape){HPU_NONE, HPU_NONE, HPU_NONE};
    if (!shapes->known) {
        shapes->known = hpu_alloc(KNOWN, sizeof *shapes->known);
        shapes->slots = hpu_alloc(HPU_PLACES - HPU_REGISTERS, sizeof *shapes->slots);
    }

    const struct keys keys = keys_of(shapes, words, count);
    struct hpu_known_shape *known = find_known(shapes, keys.graph, words, count);
    const uint64_t trial_key = (keys.graph + keys.layout) | 1;

    /* With no layout it has no operands. */
    if (operation && keys.layout != 0 && !(shapes->trials && shapes->trials->disabled)) {
        if (known->trial.key != trial_key) {
            known->trial = (struct hpu_trial){.owner = shapes->owner, .key = trial_key};
            hpu_scalar_calls_name(&shapes->calls, shapes->trials, &known->trial, words, count,
                                  &known->shape, keys.layout);
        }
        *operation = known->trial.operation;
    }
    if (count > KEPT_NODES) {
        hpu_dataflow_fini(&shapes->graph);
        hpu_buf_fini(&shapes->scratch);
    }
    return known->shape;
}

void hpu_shapes_fini(struct hpu_shapes *shapes)
{
    hpu_free(shapes->known);
    hpu_free(shapes->slots);
    hpu_buf_fini(&shapes->scratch);
    hpu_dataflow_fini(&shapes->graph);
    hpu_scalar_calls_fini(&shapes->calls);
    *shapes = (struct hpu_shapes){0};
}

void hpu_shapes_enqueue(struct hpu_buf *queue, const uint32_t *words, size_t count, bool labelled)
{
    const uint32_t head = !words ? NO_WORDS : (uint32_t)count | (labelled ? LABELLED : 0);

    hpu_buf_append(queue, &head, sizeof head);
    if (words)
        hpu_buf_append(queue, words, count * sizeof *words);
}

void hpu_shapes_dequeue(struct hpu_shapes *shapes, struct hpu_buf *queue, struct hpu_buf *out)
{
    const uint32_t *words = (const uint32_t *)queue->data;

    for (size_t at = 0; at < queue->size / sizeof *words;) {
        const uint32_t head = words[at++], count = head == NO_WORDS ? 0 : head & ~LABELLED;
        const char *operation = "";
        const struct hpu_shape shape = hpu_shapes_find(shapes, head == NO_WORDS ? NULL : words + at,
                                                       count, head & LABELLED ? NULL : &operation);

        hpu_record_put_shape(out, shape.fingerprint, shape.family, operation);
        at += count;
    }
    hpu_buf_fini(queue);
}
