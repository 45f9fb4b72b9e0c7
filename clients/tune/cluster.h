/* The commands that take --cluster, and their input. */
#pragma once

#include "clients/tune/input.h"

/* Loads a set for that machine. If it is to be optimised or checked, also fails on what the
 * optimiser would, with the file and line, and warns of what it takes for granted. The caller
 * finishes `program` even on failure. */
int hpu_tune_cluster_load(struct hpu_tune *tune, const char *base,
                          const struct hpu_cluster_config *config, bool optimizes,
                          struct hpu_cluster_program *program, struct hpu_error *err);

/* The program of one board, borrowed. The caller frees its name alone. */
struct hpu_tune_input hpu_tune_cluster_input(const struct hpu_cluster_program *program,
                                             const char *base, unsigned board);

int hpu_tune_optimize_cluster(struct hpu_tune *tune, struct hpu_error *err);
int hpu_tune_whatif_cluster(struct hpu_tune *tune, struct hpu_error *err);
