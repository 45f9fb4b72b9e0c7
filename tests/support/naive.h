/* The definitions of docs/figures.md, applied to a whole trace by searching it. It shares nothing
 * with the fold. The trace is whole, has valid Refills, and has fewer than 256 IOps whose sync_id
 * counts from 0. */
#pragma once

#include "hpu/event.h"
#include "proto/params.h"

struct trace {
    struct hpu_event *events;
    size_t count;
};

/* A line for each row, with its cells joined by spaces. */
struct naive_tables {
    const char *latency; /* opcode count min max sum */
    const char *batches; /* iop size cause reltime latency service timeout_lost */
    const char *iops;    /* iop span runtime instructions pbs batches timeouts */
};

struct naive_tables naive_analyse(struct trace trace, const struct hpu_params *params);

/* Up to a dozen random programs through the model of either scheduler. Advances `*seed`. */
struct trace random_trace(uint64_t *seed, bool queued, uint64_t first_cycle);
