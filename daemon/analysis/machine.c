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

struct hpu_refill hpu_machine_refill(const struct hpu_machine *machine, uint64_t number)
{
    const struct hpu_refills *refills = &machine->refills;
    const uint32_t since = (uint32_t)machine->position - refills->positions[number % HPU_POOL_SIZE];

    return (struct hpu_refill){.number = number,
                               .time = refills->times[number % HPU_POOL_SIZE],
                               .position = machine->position - since,
                               .before = (uint8_t)hpu_refills_gap(refills, number - 1)};
}

struct hpu_refill hpu_machine_earliest_start(const struct hpu_machine *machine)
{
    const uint64_t number =
        HPU_MAX(hpu_refills_oldest(&machine->refills), machine->starts.earliest);

    if (machine->starts.kept_count > 0)
        return machine->starts.kept[0];
    if (machine->idle || number > machine->refills.count)
        return (struct hpu_refill){.time = HPU_NONE, .position = HPU_NONE};
    return hpu_machine_refill(machine, number);
}

void hpu_machine_init(struct hpu_machine *machine, uint64_t iops_begun)
{
    memset(machine, 0, sizeof *machine);
    machine->iops_begun = iops_begun;
    machine->batch_deadline = HPU_NONE;
    machine->idle = machine->cold = true;
}
