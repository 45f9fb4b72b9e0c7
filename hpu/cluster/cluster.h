/* Several boards as one machine: a scheduler's model for each, their microcontrollers, the links
 * between them and the host that starts IOps. It does no I/O and reads no clock.
 *
 * All boards run at one frequency. The common clock counts its cycles from the first IOp's start,
 * and a board's counter is that plus the board's origin. */
#pragma once

#include "hpu/cluster/programs.h"
#include "hpu/model/model.h"

/* Each board has one to every other. */
struct hpu_board_link {
    double gb_per_s;  /* Of 10^9 bytes. */
    uint64_t latency; /* Cycles. */
};

/* Which IOp has written an IOp's sources. The walk stops at the first load of one until it is done.
 */
enum hpu_sources {
    HPU_SOURCES_READY,    /* None that is under way. */
    HPU_SOURCES_LOCAL,    /* This board's part of the IOp before. */
    HPU_SOURCES_PREVIOUS, /* The IOp before, on all its boards. */
};

#define HPU_MOST_THREADS 32

struct hpu_cluster_config {
    /* The seed gives the origins too. `machine`, `first_cycle` and `stall_after_iops` are unused.
     */
    struct hpu_model_config run;
    struct hpu_hardware machines[HPU_BOARD_LIMIT];
    struct hpu_board_link link;
    uint64_t skew;    /* Each board gets each IOp late by 0 to this many cycles. */
    uint64_t threads; /* The host's. So many IOps in a row get their iids in any order. */

    /* How a board's microcontroller differs from the simulator's; see microcontroller.h. */
    uint64_t tick; /* Cycles, or 0 if it never sleeps. */
    bool buffers;
    bool remote_results; /* Destinations are on another board. */
    enum hpu_sources sources[HPU_BOARD_LIMIT];
};

/* As upstream's simulator has it. */
#define HPU_DEFAULT_LINK ((struct hpu_board_link){25, 4})

/* Boards that are all like `run->machine`, with the default link. */
struct hpu_cluster_config hpu_cluster_config_of(const struct hpu_model_config *run);
int hpu_cluster_config_check(const struct hpu_cluster_config *config, struct hpu_error *err);

/* What no trace shows. IOps count from 0, `index` is a word's place in its board's program, and
 * times are on the common clock, without jitter. */
struct hpu_cluster_notice {
    uint64_t iop;
    unsigned from, to, flag;
    size_t index;
    uint64_t issued; /* Its inner SYNC's Issue. */
};

struct hpu_cluster_wait {
    uint64_t iop;
    unsigned board, from, flag;
    bool for_source; /* It is a load and no WAIT, so it has no `from` or `flag`. */
    size_t index;
    uint64_t reached, released; /* Equal if it held nothing up. */
    uint64_t noticed; /* If this is not after `reached`, only the copy can have held it. */
};

struct hpu_cluster_part {
    uint64_t iop;
    unsigned iid, board;
    uint64_t start, end; /* Its first Refill, and its closing SYNC's Issue. */
};

/* All zeros is an empty one. */
struct hpu_cluster_truth {
    uint64_t origins[HPU_BOARD_LIMIT];
    struct hpu_buf notices, waits, parts; /* Of the three structures above. */
};

void hpu_cluster_truth_fini(struct hpu_cluster_truth *truth);

struct hpu_cluster_event {
    struct hpu_event event; /* As its board logs it. */
    uint64_t time;          /* On the common clock. It never steps back. */
    unsigned board;
    const char *label; /* On a board's first Refill of an IOp; else NULL. */
};

struct hpu_cluster;

/* Runs the programs in turn, on as many boards as the largest has. Borrows them, and `truth`,
 * which grows with the run and may be NULL. Returns NULL if a setting is out of range, or a program
 * cannot run or would never finish. */
struct hpu_cluster *hpu_cluster_new(const struct hpu_cluster_config *config,
                                    const struct hpu_cluster_program *programs, size_t count,
                                    struct hpu_cluster_truth *truth, struct hpu_error *err);
void hpu_cluster_free(struct hpu_cluster *cluster);

unsigned hpu_cluster_boards(const struct hpu_cluster *cluster);
uint64_t hpu_cluster_origin(const struct hpu_cluster *cluster, unsigned board);

/* Returns false once every IOp has ended, or at a deadlock. */
bool hpu_cluster_next(struct hpu_cluster *cluster, struct hpu_cluster_event *out);

/* After the last event: how many boards are left at a WAIT, which only `buffers` can bring about.
 */
unsigned hpu_cluster_deadlock(const struct hpu_cluster *cluster,
                              struct hpu_stuck_board stuck[HPU_BOARD_LIMIT]);

/* Starts no further IOp. */
void hpu_cluster_wind_down(struct hpu_cluster *cluster);

/* One IOp on an idle cluster, in cycles from its start. */
struct hpu_cluster_timing {
    uint64_t span;
    unsigned last;    /* The board that ends it. */
    double mean_sync; /* When the SYNCs issue, inner ones included, on average. */
    struct hpu_board_timing {
        uint64_t end;
        uint64_t waiting; /* Held at a WAIT with nothing left in the pool. */
        uint64_t batches, timeouts;
    } boards[HPU_BOARD_LIMIT];
};

int hpu_cluster_time(const struct hpu_cluster_config *config,
                     const struct hpu_cluster_program *program, struct hpu_cluster_timing *timing,
                     struct hpu_error *err);
