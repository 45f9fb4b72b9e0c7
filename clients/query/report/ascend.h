/* The two summary tables of the Ascend profiler, with its columns, worked out from the stream. */
#pragma once

#include "clients/query/export/job.h"

/* Returns 1 if the stream holds the tasks of a kernel_details.csv, 0 if not, or -1. */
int hpu_ascend_recognise(struct hpu_export *job, struct hpu_error *err);

hpu_export_writer hpu_ascend_write_operators, hpu_ascend_write_steps;
