/* A trace that begins in mid-work cuts the head off every IOp that is then in the pool. Which those
 * are is not logged, so all that show up while one pool's worth passes are taken as headless. */
#include "daemon/analysis/fold_parts.h"

#define POOL_EVENTS (4 * HPU_POOL_SIZE)

bool hpu_is_early(const struct hpu_machine *machine, uint64_t position)
{
    return (uint32_t)position - machine->cold_at < POOL_EVENTS;
}

bool hpu_may_predate_trace(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    return machine->midway && iop->cold && hpu_is_early(machine, iop->position);
}

void hpu_note_midway(struct hpu_machine *machine)
{
    machine->midway = true;
    machine->syncs.following = false;
    HPU_EACH_SLOT (slot, machine)
        if (hpu_iop_is_running(machine, slot) &&
            hpu_may_predate_trace(machine, &machine->iops[slot]))
            machine->iops[slot].headless = true;
}

/* The lack of Refills from a source that logs only Issue and Retire is no evidence. */
static bool lacks_refills(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    int64_t waiting = machine->pool - (int64_t)hpu_machine_in_flight(machine);

    if (iop->instructions == 0)
        return waiting < 0 || machine->stale;
    return waiting < -HPU_EXCUSED_REFILLS && iop->latest[HPU_RD_UNLOCK] > iop->start;
}

void hpu_iop_check_start(struct hpu_fold *fold, unsigned slot, bool unissued)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_iop *iop = &machine->iops[slot];

    iop->headless |= unissued;
    if (unissued ? hpu_is_early(machine, machine->position) : lacks_refills(machine, iop))
        hpu_note_midway(machine);
}
