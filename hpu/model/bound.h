/* A time that no program with the same live operations beats, however it is ordered, flushed,
 * renamed or spilt. An operation is live if a result needs it: the last store, before a transfer
 * or the end, to a slot that is outside the heap or that a transfer names. */
#pragma once

#include "hpu/model/hardware.h"
#include "hpu/program/program.h"

#define HPU_BOUND_CAPACITY HPU_POOL_LIMIT

/* The least that each step can take. */
struct hpu_least_costs {
    uint64_t load, store, alu;
    uint64_t capacity;                      /* From 1 to HPU_BOUND_CAPACITY. */
    uint64_t batch[HPU_BOUND_CAPACITY + 1]; /* By size. Never less for a larger one. */
    uint64_t delay; /* What a batch takes beyond that, but may overlap with another. */
};

struct hpu_bound {
    uint64_t live_pbs;
    uint64_t batches; /* No such program has fewer. */
    uint64_t time;
};

struct hpu_dataflow;

struct hpu_bound hpu_bound_of(const struct hpu_dataflow *dataflow, const struct hpu_heap *heap,
                              const struct hpu_least_costs *costs);

/* With the costs of the scheduler's model. */
struct hpu_bound hpu_bound_on(const struct hpu_hardware *machine,
                              const struct hpu_program *program);
