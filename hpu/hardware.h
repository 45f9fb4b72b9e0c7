/* Upstream's parameter sets, reduced to what they mean for timing. Times are in cycles. */
#pragma once

#include "base/parse.h"
#include "hpu/params.h"

#define HPU_HARDWARE_REGISTERS 64
#define HPU_HARDWARE_PBS_PLACES 32

struct hpu_hardware {
    const char *name;
    uint64_t memory_cost;    /* A load or a store. */
    uint64_t pbs_cost;       /* For each member of a batch. */
    uint64_t efficient_size; /* A smaller batch costs as much as one of this size. */
    struct hpu_params params;
};

/* The first is the V80's. A NULL name ends them. */
extern const struct hpu_hardware hpu_hardware_sets[];

/* Parses a set's name into a struct hpu_hardware. */
hpu_parser hpu_parse_hardware;
