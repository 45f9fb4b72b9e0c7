#include "daemon/analysis/machine.h"

uint64_t hpu_iop_latest(const struct hpu_iop *iop)
{
    uint64_t latest = iop->start;

    for (unsigned kind = HPU_REFILL; kind <= HPU_RETIRE; kind++)
        latest = HPU_MAX(latest, iop->latest[kind]);
    return latest;
}

const char *hpu_cause_name(enum hpu_cause cause)
{
    return (const char *[]){"full", "flush", "timeout"}[cause];
}

uint64_t hpu_machine_in_flight(const struct hpu_machine *machine)
{
    uint64_t count = 0;

    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        count += hpu_queue_length(&machine->queues[unit]);
    return count;
}

void hpu_machine_init(struct hpu_machine *machine, uint64_t iops_begun)
{
    memset(machine, 0, sizeof *machine);
    machine->iops_begun = iops_begun;
    machine->batch_deadline = HPU_NONE;
    machine->idle = machine->cold = true;
}
