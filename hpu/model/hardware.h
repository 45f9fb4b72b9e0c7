/* Every cost and size of the scheduler's model. Times are in cycles. */
#pragma once

#include "base/parse.h"
#include "hpu/params.h"
#include "hpu/program/insn.h"
#include "hpu/program/limits.h"

#define HPU_V80_REGISTERS 64
#define HPU_BATCH_LIMIT 64
#define HPU_POOL_LIMIT 128

enum hpu_scheduler_kind { HPU_SCHEDULER_SIMULATOR, HPU_SCHEDULER_BOARD, HPU_SCHEDULERS };

/* "simulator" and "board", ending with NULL. */
extern const char *const hpu_scheduler_names[HPU_SCHEDULERS + 1];

struct hpu_hardware {
    const char *name;
    enum hpu_scheduler_kind scheduler;
    struct hpu_params params;
    uint64_t batch_floor, batch_slope;         /* See hpu_rotation_cycles. */
    uint64_t ld_cycles, st_cycles, alu_cycles; /* Each, when they run back to back. */
    uint64_t pbs_read_cycles;
    uint64_t query_cycles; /* The scheduler does one thing in this time; a board's, some in more. */
    uint64_t pool_size, registers;
    uint64_t queue_size; /* In front of each processing element. */
    uint64_t pbs_places; /* Inside that for PBS. It always has room for one full batch. */
    struct hpu_heap heap;
    uint64_t max_operands;
};

static inline struct hpu_limits hpu_hardware_limits(const struct hpu_hardware *machine)
{
    return (struct hpu_limits){
        .registers = machine->registers, .operands = machine->max_operands, .heap = machine->heap};
}

/* On a board, a Retire and most Refills take this much more than query_cycles; a PBS's, twice. */
#define HPU_PASS_CYCLES 6

/* Beyond its period and its queue, each small unit of a board has a delay and stages of its own. */
struct hpu_small_unit {
    unsigned delay, stages;
};

static inline struct hpu_small_unit hpu_small_unit(enum hpu_unit unit)
{
    static const struct hpu_small_unit units[] = {[HPU_UNIT_LD] = {.delay = 40, .stages = 5},
                                                  [HPU_UNIT_ST] = {.delay = 0, .stages = 2},
                                                  [HPU_UNIT_ALU] = {.delay = 30, .stages = 4}};

    return units[unit];
}

/* On a board, a batch's blind rotation starts this long for each member after the last one's end.
 */
#define HPU_SLOT_CYCLES 32

/* The blind rotation, which is nearly all of a batch's time. */
static inline uint64_t hpu_rotation_cycles(const struct hpu_hardware *machine, uint64_t size)
{
    return HPU_MAX(machine->batch_floor, machine->batch_slope * size);
}

/* From the start of a batch to that of the next, if the PBS unit never waits. */
static inline uint64_t hpu_batch_cycles(const struct hpu_hardware *machine, uint64_t size)
{
    return hpu_rotation_cycles(machine, size) + (machine->scheduler == HPU_SCHEDULER_BOARD
                                                     ? HPU_SLOT_CYCLES * size
                                                     : machine->pbs_read_cycles);
}

/* A NULL name ends them. */
extern const struct hpu_hardware hpu_hardware_sets[];

/* The V80, as its RTL behaves or as upstream's simulator has it. */
const struct hpu_hardware *hpu_hardware_v80(enum hpu_scheduler_kind scheduler);

/* What every program models unless it is told otherwise. */
#define HPU_DEFAULT_HARDWARE hpu_hardware_v80(HPU_SCHEDULER_BOARD)

/* Parses a set's name into a struct hpu_hardware. */
hpu_parser hpu_parse_hardware;

/* The whole numbers among the parameters, all but freq_mhz and scheduler. NULL ends them. */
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
