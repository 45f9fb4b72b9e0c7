/* Goes through the IOps of several boards together, matched and on one clock. Captures that fit
 * its memory are read and aligned once. Longer ones are read in parts, and again for each run. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/cluster/matching.h"

#define HPU_WALK_BATCH_SIZES 65

struct hpu_cluster_walk {
    struct hpu_query *query;
    int count;
    struct hpu_board_log logs[HPU_BOARD_LIMIT];
    struct hpu_walk_board {
        bool read, read_all, trimmed;
        struct {
            double count, service;
        } batches[HPU_WALK_BATCH_SIZES]; /* By size. */
    } boards[HPU_BOARD_LIMIT];
    struct hpu_alignment surveyed, alignment;
    struct hpu_buf placed; /* Of struct hpu_joint_iop, which point into the logs. */
    bool all_placed;
    bool quiet; /* Adds no warnings about the streams. */
};

/* Returns false to end the walk. */
typedef bool hpu_cluster_visit(void *context, const struct hpu_joint_iop *iop);

/* The query's streams are the boards, and its range applies to each. NULL on failure. */
struct hpu_cluster_walk *hpu_cluster_walk_new(struct hpu_query *query, bool quiet,
                                              struct hpu_error *err);
void hpu_cluster_walk_free(struct hpu_cluster_walk *walk);

/* Every run gives the same. */
int hpu_cluster_walk_run(struct hpu_cluster_walk *walk, hpu_cluster_visit *visit, void *context,
                         struct hpu_error *err);

/* The cells of a stall's cause. */
struct hpu_value hpu_cluster_from_cell(const struct hpu_query *query,
                                       const struct hpu_stall *stall);
struct hpu_value hpu_cluster_flag_cell(const struct hpu_joint_iop *iop,
                                       const struct hpu_stall *stall);
