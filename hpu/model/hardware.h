/* Every cost and size of the scheduler's model. Times are in cycles. */
#pragma once

#include "base/parse.h"
#include "hpu/params.h"
#include "hpu/program/heap_slots.h"

#define HPU_V80_REGISTERS 64
#define HPU_BATCH_LIMIT 64
#define HPU_POOL_LIMIT 128

struct hpu_hardware {
    const char *name;
    struct hpu_params params;
    uint64_t batch_floor, batch_slope; /* See hpu_batch_cycles. */
    uint64_t ld_cycles, st_cycles, alu_cycles;
    uint64_t pbs_read_cycles;
    uint64_t query_cycles; /* The scheduler does one thing in this time. */
    uint64_t pool_size, registers;
    uint64_t queue_size; /* In front of each processing element. */
    uint64_t pbs_places; /* Inside that for PBS. It always has room for one full batch. */
    struct hpu_heap heap;
};

static inline uint64_t hpu_batch_cycles(const struct hpu_hardware *machine, uint64_t size)
{
    return machine->pbs_read_cycles + HPU_MAX(machine->batch_floor, machine->batch_slope * size);
}

/* The first is the V80's, as upstream's simulator has it. A NULL name ends them. */
extern const struct hpu_hardware hpu_hardware_sets[];

/* Parses a set's name into a struct hpu_hardware. */
hpu_parser hpu_parse_hardware;

/* The whole numbers among the parameters, which is all but freq_mhz. A NULL name ends them. */
extern const struct hpu_hardware_key {
    const char *name;
    size_t offset;
    uint64_t least, most;
} hpu_hardware_keys[];

static inline uint64_t *hpu_hardware_field(struct hpu_hardware *machine,
                                           const struct hpu_hardware_key *key)
{
    return (uint64_t *)((char *)machine + key->offset);
}

/* A parameter that makes no sense is a usage error. */
int hpu_hardware_check(const struct hpu_hardware *machine, struct hpu_error *err);
