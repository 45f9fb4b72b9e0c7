/* Proves that two programs give the same results, by running both on symbols.
 *
 * A result is what a program leaves in a slot outside the heap, or in one that a transfer names.
 * The results must agree at every transfer and at the end, and after a transfer any of those slots
 * may hold something new. All that is assumed of the operations is that ADD commutes and x - x is
 * zero, so programs that are equal only by other algebra are found to differ. */
#pragma once

#include "hpu/program/heap_slots.h"
#include "hpu/program/program.h"

struct hpu_verdict {
    enum hpu_finding {
        HPU_SAME,
        HPU_SLOT_DIFFERS,
        HPU_TRANSFER_DIFFERS,
        /* The same for distinct operands. But the first program may be called with one operand as
         * both TS[source] and TD[destination], and the second may not. */
        HPU_IN_PLACE_DIFFERS,
    } finding;
    uint64_t results; /* Of the first program. With none, "the same" says nothing. */

    /* The first difference. */
    uint32_t transfers; /* How many come before it. */
    uint32_t place;     /* Of the slot, as from hpu_heap_place. */
    uint32_t source, destination;

    /* For HPU_SLOT_DIFFERS: each program's first instruction that a result needs and that the other
     * program has no equal of, or SIZE_MAX. */
    size_t parting[2];
};

/* A SYNC is passed over. Fails only where in-place calls would take too long to try. */
int hpu_check(const struct hpu_program *first, const struct hpu_program *second,
              const struct hpu_heap *heap, struct hpu_verdict *verdict, struct hpu_error *err);
