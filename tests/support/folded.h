/* Runs the fold on a trace in memory, and lays out its figures as the naive model does. */
#pragma once

#include "daemon/analysis/fold.h"
#include "tests/support/answer.h"
#include "tests/support/naive.h"

struct folded {
    struct naive_tables tables;
    struct hpu_iop iops[256]; /* By number; only those that the fold has finished with. */
    uint64_t iop_count;
    uint64_t longest_instruction, longest_batch;
    uint64_t anomalies[HPU_ANOMALIES];
};

/* Cuts the trace into blocks at random, and at some of the cuts goes on from a saved state. */
const struct folded *fold_trace(struct trace trace, const struct hpu_params *params, uint64_t seed);

struct trace copy_trace(struct trace trace);
/* As a board logs it: stale Refills and 4-bit ids. */
struct trace as_on_a_board(struct trace trace);
