/* The scheduler's pool: which instructions wait for which. It knows nothing of time. A set of its
 * slots is one integer. */
#pragma once

#include "hpu/model/hardware.h"
#include "hpu/program/insn.h"

/* A board tells IOps apart by a count of 4 bits. If one is still in the pool when the 16th after it
 * enters, they collide: the older SYNC counts the newer IOp's Retires as its own and may issue
 * early, and the newer SYNC waits for the older to retire, which no SYNC does. */
#define HPU_SYNC_IDS 16

typedef unsigned __int128 hpu_slot_set;

struct hpu_pool_slot {
    uint32_t word;
    uint8_t sync_id;
    uint8_t iop;    /* Modulo HPU_SYNC_IDS. */
    unsigned locks; /* Releases still to come before it may issue. */
    uint64_t rank;  /* Its place in pool order. */
    struct hpu_operands operands;
    hpu_slot_set await_issue, await_read, await_retire; /* The younger ones that it locks. */
};

/* All zeros is an empty one. */
struct hpu_pool {
    struct hpu_pool_slot slots[HPU_POOL_LIMIT];
    hpu_slot_set used;
    hpu_slot_set unlocked;             /* And not yet issued. */
    hpu_slot_set unissued_pbs[2];      /* Without and with the flush bit. */
    hpu_slot_set since_sync;           /* What the next SYNC will wait for. */
    hpu_slot_set unread_loads, stores; /* Memory is too large for a table, so these are searched. */
    hpu_slot_set readers[HPU_REGISTERS], writers[HPU_REGISTERS];
    uint64_t next_rank;
    uint8_t sync_id;

    /* How a board differs. The owner sets these before the first Refill. */
    bool groups_by_opcode; /* The opcode says how many registers a PBS locks, not its table. */
    bool syncs_collide;

    hpu_slot_set closing[HPU_SYNC_IDS]; /* The SYNCs that end an IOp, by `iop`. */
    uint8_t iop;
    bool collided, lost_sync; /* Ever. */
};

static inline hpu_slot_set hpu_slot_bit(unsigned slot)
{
    return (hpu_slot_set)1 << slot;
}

/* Removes a member from a set that has one. */
static inline unsigned hpu_slot_set_take(hpu_slot_set *set)
{
    const uint64_t low = (uint64_t)*set, high = (uint64_t)(*set >> 64);
    const unsigned slot = (unsigned)(low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high));

    *set &= *set - 1;
    return slot;
}

/* The pool must have room, and the word must pass hpu_program_check_word. Returns the slot. */
unsigned hpu_pool_refill(struct hpu_pool *pool, uint32_t word);

/* A SYNC leaves at its Issue, and anything else at its Retire. The slot's content outlasts that. */
void hpu_pool_issue(struct hpu_pool *pool, unsigned slot);
void hpu_pool_rd_unlock(struct hpu_pool *pool, unsigned slot);
void hpu_pool_retire(struct hpu_pool *pool, unsigned slot);
