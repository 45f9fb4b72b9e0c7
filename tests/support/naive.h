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

    struct naive_span {
        uint64_t start, end;
    } * spans; /* Of the IOps. */
    struct naive_run {
        uint64_t ready, start, end, size;
    } * runs; /* Of the batches. */
    size_t span_count, run_count;
};

struct naive_tables naive_analyse(struct trace trace, const struct hpu_params *params);

/* In cycles. `used_places` is each cycle of `running` times its batch's size. */
struct naive_parts {
    int64_t idle, timeout, waiting, running, used_places;
    int64_t pieces; /* Into which `running` was cut. */
};

#define NAIVE_ALL 256

/* The parts of docs/throughput.md from `from` to before `to`: of one IOp's own time, or of all. */
struct naive_parts naive_divide(const struct naive_tables *tables, uint64_t from, uint64_t to,
                                unsigned iop);

/* Up to a dozen random programs through the model of either scheduler. Advances `*seed`. */
struct trace random_trace(uint64_t *seed, bool queued, uint64_t first_cycle);
