/* The memory slots that a program may use as scratch. Before the scheduler sees a word, TH.n
 * becomes the address `last` - n, so each of them has two names. */
#pragma once

#include "hpu/program/insn.h"

struct hpu_heap {
    uint64_t last, size; /* The size is at most last + 1. */
};

#define HPU_V80_LAST_SLOT 32767
#define HPU_V80_HEAP             \
    {                            \
        HPU_V80_LAST_SLOT, 16384 \
    }

/* The place that an LD, an ST or a transfer names. A slot of the heap is always given as TH.n. */
static inline uint32_t hpu_heap_place(const struct hpu_heap *heap, uint32_t word)
{
    const bool transfer = hpu_insn_is_transfer(word);
    const uint32_t mode = hpu_insn_get(word, transfer ? HPU_FIELD_TRANSFER_MODE : HPU_FIELD_MODE);
    const uint32_t slot = hpu_insn_get(word, transfer ? HPU_FIELD_TRANSFER_SLOT : HPU_FIELD_SLOT);

    if (mode == HPU_MEMORY_ABSOLUTE && heap->last - slot < heap->size)
        return hpu_memory_place(HPU_MEMORY_HEAP, (uint32_t)heap->last - slot);
    return hpu_memory_place(mode, slot);
}

/* An LD into R0 from a place in memory, whose fields give the mode and the slot. */
static inline uint32_t hpu_place_load(uint32_t place)
{
    return hpu_insn_set(HPU_WORD(HPU_OP_LD), HPU_FIELD_ADDRESS, place - HPU_REGISTERS);
}

static inline enum hpu_memory_mode hpu_place_mode(uint32_t place)
{
    return hpu_insn_get(hpu_place_load(place), HPU_FIELD_MODE);
}

static inline uint32_t hpu_place_slot(uint32_t place)
{
    return hpu_insn_get(hpu_place_load(place), HPU_FIELD_SLOT);
}

/* TS or TD: a digit of one of the caller's operands. */
static inline bool hpu_place_is_operand(uint32_t place)
{
    return place >= HPU_REGISTERS && hpu_place_mode(place) >= HPU_MEMORY_SOURCE;
}

/* As hpu_insn_operands, with one name for each slot. */
static inline struct hpu_operands hpu_heap_operands(const struct hpu_heap *heap, uint32_t word)
{
    struct hpu_operands operands = hpu_insn_operands(word);

    if (hpu_insn_unit(word) == HPU_UNIT_LD)
        operands.sources[0] = hpu_heap_place(heap, word);
    else if (hpu_insn_unit(word) == HPU_UNIT_ST)
        operands.target = hpu_heap_place(heap, word);
    return operands;
}
