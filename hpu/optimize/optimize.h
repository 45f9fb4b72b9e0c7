/* Finds a program that gives the same results in less time on the scheduler's model. The same input
 * and options give the same program on every machine.
 *
 *     values.c or hazards.c   the program as a graph, with or without new registers
 *     pack.c, anneal.c        a plan: which PBS go in which batch
 *     order.c, registers.c    the plan as a program
 *     search.c                runs many such programs, and keeps the fastest
 *     optimize.c              refuses what cannot be done, and checks what was
 *     cluster.c               all that for each of several boards, in turn */
#pragma once

#include "hpu/model/timing.h"

#define HPU_OPTIMIZE_LIMIT ((size_t)1 << 20) /* Instructions. */
#define HPU_EFFORT_LIMIT 1000

/* Loads, stores and transfers always keep their places among the transfers. With new registers,
 * ALU operations and PBS need not. */
enum hpu_crossing {
    HPU_CROSS_NEVER,
    HPU_CROSS_FREELY, /* Either way, but what stood before a WAIT stays before it. */
    HPU_CROSS_EARLY,  /* Likewise, and all that does not need a WAIT goes before it. */
    HPU_CROSSINGS,
};

struct hpu_optimize_options {
    const struct hpu_model_config *model; /* Its machine and its flush mode. */
    bool keep_registers;                  /* Only reorder, and place flushes. */
    double effort; /* The search's time is about in proportion. 1 is usual, and 0 the least. */
    uint64_t seed;
    /* May be NULL. `done` runs from 0 to 1, and `span` is the best so far. Returning false ends the
     * search there. */
    bool (*progress)(void *context, double done, uint64_t span);
    void *context;
    /* If set, gives what stands for a candidate's span, or HPU_NONE. It adds the instructions that
     * it has run to `work`. */
    uint64_t (*judge)(void *context, const struct hpu_program *candidate, uint64_t *work);
    enum hpu_crossing crossing;
};

struct hpu_optimized {
    struct hpu_program program; /* Owned. */
    /* As from hpu_model_span. `before` is HPU_NONE if the input has more registers than the
     * machine. */
    uint64_t before, after;
    bool changed;  /* Otherwise nothing was faster, and this is the input. */
    uint64_t dead; /* ALU operations and PBS that were left out, since no result needs them. */
};

/* Fails on a word whose effect is not known, or that cannot be renamed to fit in `registers`. */
int hpu_optimize_check_word(uint32_t word, uint64_t registers, struct hpu_error *err);

/* The input has no SYNC. On success the result has passed hpu_check, for in-place calls too, and is
 * no slower. On failure there is nothing to free. */
int hpu_optimize(const struct hpu_program *input, const struct hpu_optimize_options *options,
                 struct hpu_optimized *result, struct hpu_error *err);
