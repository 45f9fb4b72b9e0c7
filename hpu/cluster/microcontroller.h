/* When a board's microcontroller, from tfhe-rs 1.7, hands words to its scheduler. This was read in
 * its source, and has not been seen on a board.
 *
 * It gathers words in a buffer, which it sends whole: when that is full, at the program's end, and
 * at a WAIT that must block, unless the buffer is short. So a NOTIFY just before a WAIT may stay
 * unsent for as long as the WAIT lasts. */
#pragma once

#include "hpu/program/heap_slots.h"

/* It sleeps this long between looks at its queue, and between polls of a WAIT: 100 us. */
#define HPU_TICK_CYCLES 40000

#define HPU_BUFFER_WORDS 256
#define HPU_SHORT_BUFFER_WORDS 10

/* A NOTIFY goes in as an inner SYNC. The other transfers never reach the scheduler. */
static inline bool hpu_buffer_takes(uint32_t word)
{
    return !hpu_insn_is_transfer(word) || hpu_insn_opcode(word) == HPU_OP_NOTIFY;
}

/* The first such load of an IOp stops the walk until the IOp that writes the source is done. A
 * trace has addresses in place of templates, so whatever is not in the heap may be a source. */
static inline bool hpu_word_loads_source(const struct hpu_heap *heap, uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_LD &&
           hpu_place_mode(hpu_heap_place(heap, word)) != HPU_MEMORY_HEAP;
}

/* Whether a WAIT that must block first sends a buffer of this many words. */
static inline bool hpu_buffer_is_sent_at_wait(size_t words)
{
    return words > HPU_SHORT_BUFFER_WORDS;
}
