/* What one board's trace tells of an IOp that several boards ran. Times are on its own counter.
 * Like the fold, everything in this directory has no I/O and no clock. docs/cluster.md has the
 * method and what it assumes. */
#pragma once

#include "hpu/cluster/microcontroller.h"
#include "hpu/cluster/programs.h"

#define HPU_UNTOLD (-1)

/* The most that a counter runs fast or slow: a crystal's tolerance. */
#define HPU_DRIFT 100e-6

/* A generous time for a transfer: 75 times the simulator's. */
#define HPU_TRANSFER_CYCLES 20000

/* Unless a query says otherwise, the most cycles from a NOTIFY to the Refill that it allows. */
#define HPU_LINK_DELAY (HPU_TICK_CYCLES + HPU_TRANSFER_CYCLES)

/* A NOTIFY, which a trace shows as the Issue of an inner SYNC. */
struct hpu_notice {
    uint64_t time;
    unsigned flag;
};

/* A time in which an IOp's Refills had stopped although the pool had room. */
struct hpu_stall {
    uint64_t since, resumed;
    uint64_t waiting; /* How much of its end the pool was empty for. */
    uint64_t issued;  /* The Issue of the instruction that entered then, or HPU_NONE. */
    uint64_t refill;  /* How many Refills came before that one. */
    /* What ended it: a board, and an index into that board's notices. Either may be HPU_UNTOLD. */
    int from, notice;
};

struct hpu_share {
    uint64_t number;
    uint64_t start, end;  /* `end` is HPU_NONE unless it is complete. */
    uint64_t earlier_end; /* The board's earlier IOps had ended by then; HPU_NONE if it had none. */
    uint64_t last_source_load, first_heap_load; /* Their Issues, or HPU_NONE. */
    uint64_t pbs;
    uint64_t waiting;                /* HPU_NONE if it cannot be told. */
    uint64_t wall_ns, wall_error_ns; /* Of `start`. */
    uint64_t epoch;                  /* Grows wherever the counter may have jumped. */
    int iid;                         /* Or HPU_UNTOLD. */
    bool from_idle;                  /* It entered an empty pool. */
    bool doubtful;                   /* Notices may be missing, or stalls false. */

    struct hpu_notice *notices; /* Owned, as the stalls are. Both are in order of time. */
    struct hpu_stall *stalls;
    size_t notice_count, stall_count;
};

/* Where a share lies on the common clock. */
struct hpu_placing {
    int64_t offset;       /* To add to its board's counter. */
    uint64_t uncertainty; /* HPU_NONE if nothing ties it to that clock. */
    int last;             /* Whether it finished last: 1, 0 or HPU_UNTOLD. */
};

/* One IOp, by board. */
struct hpu_joint_iop {
    struct hpu_share *shares[HPU_BOARD_LIMIT]; /* Borrowed; NULL where a board has none. */
    bool whole;                                /* No notice of it can be missing. */
    struct hpu_placing placings[HPU_BOARD_LIMIT];
};

/* Declares `board` and runs it over those that have a share. */
/* NOLINTBEGIN(*-parentheses) */
#define HPU_EACH_SHARE(board, iop)                            \
    for (int board = 0; (board) < HPU_BOARD_LIMIT; (board)++) \
        if ((iop)->shares[board])
/* NOLINTEND(*-parentheses) */

/* One that outlasts a transfer was waiting for a NOTIFY or a source, and not only for the link. */
static inline bool hpu_stall_is_long(const struct hpu_stall *stall, uint64_t link_delay)
{
    return stall->resumed - stall->since > link_delay;
}

/* Whether it may have been for a source, which an earlier IOp was still writing. */
static inline bool hpu_stall_may_be_for_source(const struct hpu_stall *stall,
                                               const struct hpu_share *share)
{
    return share->last_source_load != HPU_NONE && stall->resumed < share->last_source_load;
}

/* Whether it is known to have been for another board, or to have cost time. */
static inline bool hpu_stall_is_a_wait(const struct hpu_stall *stall, uint64_t link_delay)
{
    return stall->waiting > 0 || stall->from != HPU_UNTOLD || hpu_stall_is_long(stall, link_delay);
}
