/* The cluster model's state, which the host (cluster.c) and the boards (microcontroller.c) share.
 */
#pragma once

#include "hpu/cluster/cluster.h"
#include "hpu/cluster/microcontroller.h"

#define NEVER HPU_NONE
#define MOST_QUEUED 8 /* IOps under way. Without a limit, a board that only sends runs away. */

/* What a board knows of one flag. Times are NEVER until they are known. */
struct transfer {
    unsigned from;
    uint64_t wished, noticed, copied;
};

/* One board's share of an IOp. */
struct part {
    uint64_t given, start;
    bool ended;
    size_t next_inner; /* No word before this index has an inner SYNC still to issue. */
    struct transfer transfers[HPU_FLAGS];
};

struct iop {
    uint64_t number;
    unsigned iid;
    const struct hpu_cluster_program *program;
    const uint64_t *flags_sent; /* To each board. */
    unsigned unfinished;
    struct part parts[HPU_BOARD_LIMIT];
};

struct board {
    struct hpu_model *model;
    unsigned id;
    uint64_t origin;
    uint64_t due; /* The model's. */

    uint64_t iop; /* The walk's place. */
    size_t index;
    bool has_sources; /* It has passed this IOp's first load of one. */
    bool owes_sync;   /* The word before was a store to another board. */
    bool handing_over;
    uint64_t wake;                       /* When the walk goes on, or NEVER. */
    uint64_t reached;                    /* When it came to the word that holds it, or NEVER. */
    uint64_t link_free[HPU_BOARD_LIMIT]; /* By sender. */

    size_t held;
    uint32_t buffer[HPU_BUFFER_WORDS]; /* The model borrows it while `handing_over`. */
};

struct hpu_cluster {
    struct hpu_cluster_config config;
    const struct hpu_cluster_program *programs;
    uint64_t (*flags_sent)[HPU_BOARD_LIMIT]; /* For each program. */
    size_t program_count;
    struct hpu_cluster_truth *truth;
    uint64_t copy_cycles, random;

    struct board boards[HPU_BOARD_LIMIT];
    unsigned board_count;
    struct iop iops[MOST_QUEUED]; /* A ring, of those from `ended` up to `started`. */
    uint64_t started, ended;
    uint8_t drawn_iids[HPU_MOST_THREADS]; /* In the order of sending. */
    uint64_t now;

    struct board *stepped; /* The latest step, and its events that are yet to be given out. */
    struct hpu_model_block block;
};

static inline struct iop *iop_at(struct hpu_cluster *cluster, uint64_t number)
{
    return &cluster->iops[number % MOST_QUEUED];
}

/* Goes on until the scheduler has been handed something, or the board is held or has no work. */
void hpu_microcontroller_walk(struct hpu_cluster *cluster, struct board *board);
/* A board that is held looks again, at its next tick. */
void hpu_microcontroller_rouse(const struct hpu_cluster *cluster, struct board *board);
/* The board's next inner SYNC of that IOp has issued. */
void hpu_microcontroller_take_inner_sync(struct hpu_cluster *cluster, const struct board *board,
                                         struct iop *iop);
