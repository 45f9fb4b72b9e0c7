/* Optimises the programs of a cluster, for the time that all boards together take. */
#pragma once

#include "hpu/cluster/cluster.h"
#include "hpu/optimize/optimize.h"

struct hpu_optimized_cluster {
    struct hpu_cluster_program program; /* Owned. */
    struct hpu_cluster_timing before, after;
    bool changed[HPU_BOARD_LIMIT]; /* Otherwise that board's program is the input's. */
    uint64_t dead;                 /* As in struct hpu_optimized, over all boards. */
};

/* Of the options, the model, the judge and the crossing are unused. On success each board's program
 * has passed hpu_check, and the cluster is no slower and no more apt to deadlock. On failure there
 * is nothing to free. */
int hpu_optimize_cluster(const struct hpu_cluster_program *input,
                         const struct hpu_cluster_config *config,
                         const struct hpu_optimize_options *options,
                         struct hpu_optimized_cluster *result, struct hpu_error *err);
