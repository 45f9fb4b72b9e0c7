/* What the fold keeps of stale Refills, to find the one at which a queued IOp entered. They are
 * numbered from 1, so that 0 is none. */
#pragma once

#include "base/util.h"

#define HPU_POOL_SIZE 64 /* A board's. */
#define HPU_BOARD_IDS 16
#define HPU_KEPT_REFILLS (HPU_BOARD_IDS * HPU_POOL_SIZE)

/* The latest ones, each at its number modulo the size. */
struct hpu_refills {
    uint64_t count;
    uint64_t woke; /* The count when the HPU was last idle. */
    uint64_t times[HPU_POOL_SIZE];
    uint32_t positions[HPU_POOL_SIZE]; /* The low bits. */
    uint32_t gaps[HPU_POOL_SIZE];      /* From the event before. */
};

/* Checkpoints hold these numbers. */
enum hpu_refill_gap { HPU_GAP_UNKNOWN, HPU_GAP_IRREGULAR, HPU_GAP_INSTRUCTION, HPU_GAP_SYNC };

struct hpu_refill {
    uint64_t number, time, position;
    uint8_t before; /* The gap of the Refill before it. */
};

/* See starts.c. */
struct hpu_starts {
    uint64_t next;     /* The first Refill of the IOp that has yet to open, or 0. */
    uint64_t earliest; /* No IOp that is still to be placed starts before this one. */
    uint32_t kept_count;
    struct hpu_refill kept[HPU_KEPT_REFILLS]; /* Ascending. */
};

/* See syncs.c. The sets have a bit for each sync_id. */
struct hpu_syncs {
    bool following;
    bool proven; /* Since the last break, the gaps have shown that this is a board's scheduler. */
    bool confirmed;  /* A gap has shown an instruction, so they are not all SYNCs by chance. */
    bool after_sync; /* The latest Refill that was read is one. */
    bool inner_issued, closing_issued; /* Such a SYNC, since the last break. */
    uint8_t id;                        /* Of the next. */
    uint16_t in_pool;                  /* Its SYNC has entered and not issued. */
    uint16_t entered; /* Its IOp has entered, at the Refill in `firsts`, and not opened. */
    uint64_t read;
    struct hpu_refill firsts[HPU_BOARD_IDS];
};

HPU_INLINE void hpu_refills_note(struct hpu_refills *refills, uint64_t number, uint64_t time,
                                 uint64_t time_before, uint64_t position)
{
    refills->times[number % HPU_POOL_SIZE] = time;
    refills->positions[number % HPU_POOL_SIZE] = (uint32_t)position;
    refills->gaps[number % HPU_POOL_SIZE] = (uint32_t)(time - time_before);
}

/* Of those that are noted since idle. */
static inline uint64_t hpu_refills_oldest(const struct hpu_refills *refills)
{
    return refills->count + 1 - HPU_MIN(refills->count - refills->woke, HPU_POOL_SIZE);
}

/* What entered, if this is a board's scheduler: there the Refill of a SYNC takes 13 cycles, that of
 * a PBS 25 and any other 19, and a poll 13. */
static inline enum hpu_refill_gap hpu_refills_gap(const struct hpu_refills *refills,
                                                  uint64_t number)
{
    enum { POLL = 13, PBS = 25, OTHER = 19 };
    const uint32_t gap = refills->gaps[number % HPU_POOL_SIZE], phase = gap % POLL;

    if (number < hpu_refills_oldest(refills) || number == refills->woke + 1)
        return HPU_GAP_UNKNOWN;
    if (gap < POLL)
        return HPU_GAP_IRREGULAR;
    return phase == 0                                     ? HPU_GAP_SYNC
           : phase == PBS % POLL || phase == OTHER % POLL ? HPU_GAP_INSTRUCTION
                                                          : HPU_GAP_IRREGULAR;
}
