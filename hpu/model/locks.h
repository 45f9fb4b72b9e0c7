/* The scheduler's lock rules. An instruction holds some locks from its Refill until one of its
 * later events, and may issue once no older instruction holds any of those that it awaits.
 *
 * The functions call `visit` for each lock. They are inline so that it costs no call. */
#pragma once

#include "hpu/event.h"
#include "hpu/program/insn.h"

/* A lock is one of these kinds and a key. Its holder: */
enum hpu_lock_kind {
    HPU_LOCK_READ,  /* has yet to read the place `key`; */
    HPU_LOCK_WRITE, /* has yet to write it; */
    HPU_LOCK_ISSUE, /* is an unissued PBS whose flush bit is `key`; */
    HPU_LOCK_SYNC,  /* has yet to retire. Each IOp has its own, and the key is 0. */
};

typedef void hpu_lock_visit(void *context, enum hpu_lock_kind lock, uint32_t key);

/* Those that an instruction holds until its event of this kind. */
HPU_INLINE void hpu_locks_held_until(enum hpu_event_kind kind, uint32_t word,
                                     const struct hpu_operands *operands, hpu_lock_visit *visit,
                                     void *context)
{
    if (kind == HPU_ISSUE && hpu_insn_unit(word) == HPU_UNIT_PBS)
        visit(context, HPU_LOCK_ISSUE, hpu_insn_flushes(word));
    for (uint32_t i = 0; kind == HPU_RD_UNLOCK && i < operands->source_count; i++)
        visit(context, HPU_LOCK_READ, operands->sources[i]);
    for (uint32_t i = 0; kind == HPU_RETIRE && i < operands->target_count; i++)
        visit(context, HPU_LOCK_WRITE, operands->target + i);
    if (kind == HPU_RETIRE && hpu_insn_unit(word) != HPU_UNIT_SYNC)
        visit(context, HPU_LOCK_SYNC, 0);
}

HPU_INLINE void hpu_locks_held(uint32_t word, const struct hpu_operands *operands,
                               hpu_lock_visit *visit, void *context)
{
    hpu_locks_held_until(HPU_ISSUE, word, operands, visit, context);
    hpu_locks_held_until(HPU_RD_UNLOCK, word, operands, visit, context);
    hpu_locks_held_until(HPU_RETIRE, word, operands, visit, context);
}

HPU_INLINE void hpu_locks_awaited(uint32_t word, const struct hpu_operands *operands,
                                  hpu_lock_visit *visit, void *context)
{
    for (uint32_t i = 0; i < operands->source_count; i++)
        visit(context, HPU_LOCK_WRITE, operands->sources[i]);
    for (uint32_t i = 0; i < operands->target_count; i++) {
        visit(context, HPU_LOCK_READ, operands->target + i);
        visit(context, HPU_LOCK_WRITE, operands->target + i);
    }
    /* This makes a flush a barrier both ways. */
    if (hpu_insn_unit(word) == HPU_UNIT_PBS)
        visit(context, HPU_LOCK_ISSUE, !hpu_insn_flushes(word));
    if (hpu_insn_unit(word) == HPU_UNIT_SYNC)
        visit(context, HPU_LOCK_SYNC, 0);
}

/* Numbers the locks, for a table of them. */
#define HPU_LOCKS (2 * HPU_PLACES + 4)

static inline uint32_t hpu_lock_number(enum hpu_lock_kind lock, uint32_t key)
{
    return lock <= HPU_LOCK_WRITE ? 4 + 2 * key + lock : 2 * (lock - HPU_LOCK_ISSUE) + key;
}
