/* A cluster's programs on disk: BASE_v0.asm, BASE_v1.asm and so on, as upstream's loader has it. */
#pragma once

#include "hpu/cluster/cluster.h"

/* The caller frees it. */
char *hpu_cluster_file_path(const char *base, unsigned board);

/* Reads the files, and checks that the cluster can run them to their end. Logs a line for each
 * board that would wait for ever. `program` is empty before, and after a failure. */
int hpu_cluster_files_load(struct hpu_cluster_program *program, const char *base,
                           const struct hpu_cluster_config *config, struct hpu_error *err);
