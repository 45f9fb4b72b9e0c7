/* The commands that take --cluster, and their input. */
#pragma once

#include "clients/tune/tune.h"

/* Loads --cluster for that machine. If it is to be optimised, also fails on what the optimiser
 * would, with the file and line, and warns of what it takes for granted. The caller finishes
 * `program` even on failure. */
int hpu_tune_cluster_load(struct hpu_tune *tune, const struct hpu_cluster_config *config,
                          bool optimizes, struct hpu_cluster_program *program,
                          struct hpu_error *err);

int hpu_tune_optimize_cluster(struct hpu_tune *tune, struct hpu_error *err);
int hpu_tune_whatif_cluster(struct hpu_tune *tune, struct hpu_error *err);
