/* Turns what one board's fold sees into a queue of shares, in order of entry. It may be shown the
 * same part of the stream again, by another fold, and takes nothing twice. */
#pragma once

#include "daemon/analysis/machine.h"
#include "daemon/cluster/share.h"

struct hpu_log_entry {
    struct hpu_share share;
    uint64_t opened_at;    /* As in its IOp. */
    uint64_t first_refill; /* How many Refills came before its own, or HPU_NONE. */
    uint64_t refills;
    uint64_t latest; /* The time of its last event. */
    bool wanted;
};

/* All zeros is an empty one. */
struct hpu_board_log {
    /* From `head` to `ready` they can be taken; the rest wait for an earlier IOp to end. */
    struct hpu_log_entry *entries;
    size_t head, ready, count, capacity;
    size_t bytes;         /* Of those before `ready`. */
    uint64_t next_number; /* Of the first IOp that is not ready. */
    uint64_t ready_end;   /* The latest event of those that are ready, or HPU_NONE. */
    bool after_piece;     /* The last of them is incomplete. */
    bool sends;           /* It has shown a notice, or may have lost one. */

    uint64_t position, epoch; /* Of the next event. */
    uint64_t time, refilled;  /* Of the latest, and of the latest Refill. */
    uint64_t departed;        /* When an instruction last left the pool. */
    bool miscounted;          /* The pool may hold more than the fold has seen enter. */
    uint64_t room_since;      /* With no Refill; HPU_NONE while the pool may be full. */
    int64_t deepest;          /* The pool since it was last empty. */
    uint64_t refills;
    uint64_t next_first_refill; /* After the latest ready IOp's, or HPU_NONE. */
    struct hpu_log_entry open[HPU_IOP_SLOTS];

    struct hpu_log_stall {
        struct hpu_stall stall;
        uint32_t word;
        bool stale, awaits_issue;
    } * stalls; /* Those that no IOp has claimed yet. */
    size_t stall_count, stall_capacity;
    uint64_t dropped_at; /* The `refill` of the latest that found no room there. */
};

void hpu_board_log_fini(struct hpu_board_log *log);

/* As the fold's observer gets them. An IOp that is not `wanted` is left out of the queue. */
void hpu_board_log_event(struct hpu_board_log *log, const struct hpu_machine *machine,
                         const struct hpu_event *event, const struct hpu_iop *iop);
void hpu_board_log_iop(struct hpu_board_log *log, const struct hpu_machine *machine,
                       const struct hpu_iop *iop, bool wanted);
/* No more will come, so all are ready. */
void hpu_board_log_end(struct hpu_board_log *log);

/* Frees those before `head`. */
void hpu_board_log_trim(struct hpu_board_log *log);

/* The ready share `index` places after the head, or NULL. */
static inline struct hpu_share *hpu_board_log_at(const struct hpu_board_log *log, size_t index)
{
    return log->head + index < log->ready ? &log->entries[log->head + index].share : NULL;
}
