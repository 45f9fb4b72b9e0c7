#pragma once

#include "clients/query/export/job.h"

/* Batch latency by size and cause together, which the daemon keeps only apart. Adds one table to
 * `result`, which the caller finishes even on failure. */
int hpu_causes_tabulate(struct hpu_export *job, struct hpu_result *result, struct hpu_error *err);
