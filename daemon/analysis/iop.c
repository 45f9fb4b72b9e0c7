/* An IOp's life in the machine: it opens in a free slot, may be merged with another, and is
 * reported once it has ended and its start is placed. One whose SYNC is lost is abandoned once
 * later ones show that it cannot still be running. */
#include "daemon/analysis/fold_parts.h"

#define ISSUE_DELAY_CYCLES 256 /* Other events can hold an Issue up for a few queries. */

static void rebind(struct hpu_machine *machine, unsigned from, unsigned to)
{
    uint8_t *ids = machine->slot_by_id;

    for (uint8_t *id; (id = memchr(ids, (int)from, sizeof machine->slot_by_id));)
        *id = (uint8_t)to;
    if (machine->newest == from)
        machine->newest = (uint8_t)to;
    if (machine->filling == from)
        machine->filling = (uint8_t)to;
}

/* No later event will be this IOp's. */
static void cut_off(struct hpu_fold *fold, unsigned slot)
{
    struct hpu_machine *machine = &fold->machine;

    machine->iops[slot].busy = hpu_activity_claim(&fold->activity, machine, fold->params);
    hpu_pairing_drop_iop(fold, slot);
    hpu_iop_forget_waiting(machine, slot);
    rebind(machine, slot, 0);
}

static void free_slot(struct hpu_machine *machine, unsigned slot)
{
    memset(&machine->iops[slot], 0, sizeof machine->iops[slot]);
    machine->used_slots &= ~(UINT64_C(1) << slot);
}

static void release(struct hpu_fold *fold, unsigned slot)
{
    const struct hpu_iop *iop = &fold->machine.iops[slot];

    if (!hpu_iop_complete(iop) && !iop->sync_lost)
        hpu_fold_anomaly(fold, HPU_INCOMPLETE_IOP, slot);
    if (iop->late_start)
        hpu_fold_anomaly(fold, HPU_LATE_START, slot);
    hpu_activity_find_own(&fold->machine, slot);
    hpu_stats_add_iop(&fold->stats, iop);
    if (hpu_iop_complete(iop))
        hpu_labelled_spans_add(&fold->activity.spans, iop->label,
                               hpu_iop_times_of(iop, fold->params));
    if (fold->observer && fold->observer->iop)
        fold->observer->iop(fold->observer->context, iop);
    free_slot(&fold->machine, slot);
}

void hpu_iop_release_ended(struct hpu_fold *fold)
{
    const struct hpu_machine *machine = &fold->machine;

    for (;;) {
        const struct hpu_iop *first = NULL;

        HPU_EACH_SLOT (slot, machine) {
            const struct hpu_iop *iop = &machine->iops[slot];

            if (iop->end < (first ? first->end : HPU_NONE) && machine->batch.slot != slot)
                first = iop;
        }
        if (!first || first->unplaced)
            return;
        release(fold, (unsigned)(first - machine->iops));
    }
}

void hpu_iop_place_all(struct hpu_fold *fold)
{
    HPU_EACH_SLOT (slot, &fold->machine)
        hpu_start_give_up(&fold->machine, &fold->machine.iops[slot]);
    hpu_iop_release_ended(fold);
}

void hpu_iop_abandon(struct hpu_fold *fold, uint64_t slot)
{
    struct hpu_machine *machine = &fold->machine;

    if (!hpu_iop_is_running(machine, slot))
        return;
    if (machine->batch.slot == slot)
        hpu_batch_close(fold);
    cut_off(fold, (unsigned)slot);
    hpu_start_give_up(machine, &machine->iops[slot]);
    hpu_start_pass_on(machine, &machine->iops[slot]);
    release(fold, (unsigned)slot);
    hpu_iop_release_ended(fold);
}

void hpu_iop_abandon_all(struct hpu_fold *fold)
{
    HPU_EACH_SLOT (slot, &fold->machine)
        hpu_iop_abandon(fold, slot);
}

/* Its instructions wait only for its own and for those of older IOps. */
bool hpu_iop_may_be_at_work(const struct hpu_machine *machine, uint64_t slot)
{
    const uint64_t number = machine->iops[slot].number;

    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        for (uint32_t i = 0; i < hpu_queue_length(&machine->queues[unit]); i++)
            if (machine->iops[hpu_queue_at(&machine->queues[unit], i)->slot].number <= number)
                return true;
    HPU_EACH_SLOT (other, machine)
        if (machine->iops[other].number <= number &&
            machine->time - hpu_iop_latest(&machine->iops[other]) < ISSUE_DELAY_CYCLES)
            return true;
    return false;
}

static unsigned take_slot(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;
    uint64_t oldest = 0, running = 0;

    HPU_EACH_SLOT (slot, machine)
        running += hpu_iop_is_running(machine, slot);
    HPU_EACH_SLOT (slot, machine) {
        /* Later ones have ended, and its sync_id is about to come round. */
        if (machine->stale && running < HPU_BOARD_IDS - 1 && hpu_iop_is_running(machine, slot) &&
            machine->iops_begun - machine->iops[slot].number >= HPU_BOARD_IDS - 1 &&
            !hpu_iop_may_be_at_work(machine, slot))
            hpu_iop_abandon(fold, slot);
        if (hpu_iop_is_running(machine, slot) &&
            (!oldest || machine->iops[slot].number < machine->iops[oldest].number))
            oldest = slot;
    }
    if ((machine->used_slots | 1) == UINT64_MAX)
        hpu_iop_place_all(fold);
    if ((machine->used_slots | 1) == UINT64_MAX)
        hpu_iop_abandon(fold, oldest);

    unsigned slot = (unsigned)__builtin_ctzll(~(machine->used_slots | 1));
    machine->used_slots |= UINT64_C(1) << slot;
    return slot;
}

unsigned hpu_iop_open(struct hpu_fold *fold, uint16_t awaited_id, uint8_t id, uint64_t time)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned slot = take_slot(fold);
    struct hpu_iop *iop = &machine->iops[slot];

    iop->number = machine->iops_begun++;
    iop->position = iop->opened_at = machine->position;
    iop->end = iop->first_retire = HPU_NONE;
    iop->awaited_id = awaited_id;
    iop->stale = machine->stale;
    if (hpu_follows_idle(machine)) {
        hpu_start_after_idle(machine, iop);
    } else {
        hpu_start_set(machine, iop, time);
        if (machine->stale)
            hpu_start_queued(machine, iop, id);
    }
    iop->cold = machine->cold;
    /* With valid Refills, only hpu_iop_enter can vouch for it. */
    iop->headless = machine->stale ? hpu_may_predate_trace(machine, iop) : machine->midway;
    stpcpy(iop->label, machine->next_label);
    machine->next_label[0] = '\0';
    machine->newest = (uint8_t)slot;
    return slot;
}

static void move_flights(struct hpu_machine *machine, unsigned from, unsigned to)
{
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        for (size_t i = 0; i < HPU_QUEUE_SIZE; i++)
            if (machine->queues[unit].flights[i].slot == from)
                machine->queues[unit].flights[i].slot = (uint8_t)to;
    rebind(machine, from, to);
}

void hpu_iop_merge(struct hpu_fold *fold, unsigned into, unsigned from)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_iop *iop = &machine->iops[into];
    const struct hpu_iop *part = &machine->iops[from];

    if (fold->observer && fold->observer->merged)
        fold->observer->merged(fold->observer->context, iop, part);
    if (part->start < iop->start) {
        iop->start = part->start;
        iop->wall_ns = part->wall_ns;
    }
    iop->first_retire = HPU_MIN(iop->first_retire, part->first_retire);
    if (part->first_retire != HPU_NONE)
        iop->latest[HPU_RETIRE] = HPU_MAX(iop->latest[HPU_RETIRE], part->latest[HPU_RETIRE]);
    iop->instructions += part->instructions;
    iop->pbs += part->pbs;
    iop->batches += part->batches;
    iop->timeouts += part->timeouts;
    iop->members += part->members;
    iop->places += part->places;
    iop->timeout_lost += part->timeout_lost;
    iop->syncs += part->syncs;
    iop->miscounted |= part->miscounted || part->number != iop->number + 1;
    iop->mixed |= part->mixed;
    if (machine->batch.slot == from)
        machine->batch.slot = (uint8_t)into;
    move_flights(machine, from, into);
    hpu_start_give_up(machine, &machine->iops[from]);

    const struct hpu_iop whole = *iop, gone = *part;
    free_slot(machine, from);
    HPU_EACH_SLOT (slot, machine)
        machine->iops[slot].number = hpu_number_merged(machine->iops[slot].number, &whole, &gone);
    machine->iops_begun--;
}

/* A capture that starts in a busy queue undercounts the pool for good, so the count alone does not
 * prove idle. */
static bool others_are_active(const struct hpu_machine *machine, const struct hpu_iop *ended)
{
    HPU_EACH_SLOT (slot, machine) {
        const struct hpu_iop *iop = &machine->iops[slot];

        if (hpu_iop_is_running(machine, slot) && iop->start != HPU_NONE &&
            (iop->number > ended->number || iop->latest[HPU_ISSUE] > ended->start ||
             iop->latest[HPU_RETIRE] > ended->start))
            return true;
    }
    return false;
}

/* What is left with its sync_id may be the newer IOp's. */
static void hand_id_on(struct hpu_machine *machine, unsigned older)
{
    HPU_EACH_SLOT (slot, machine)
        if (hpu_iop_is_running(machine, slot) && machine->iops[slot].shares_id &&
            machine->iops[slot].shares_id_with == machine->iops[older].number)
            move_flights(machine, older, (unsigned)slot);
}

bool hpu_iop_end(struct hpu_fold *fold, unsigned slot)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_iop *iop = &machine->iops[slot];
    /* The SYNC may be that of an IOp which entered unseen, and this one's work still to come. */
    bool doubtful = machine->midway && machine->waiting_count > 0;

    if (iop->cold)
        hpu_iop_check_start(fold, slot, false);
    iop->end = machine->time;
    machine->cold &= hpu_is_early(machine, machine->position);
    if (iop->mixed)
        hand_id_on(machine, slot);
    cut_off(fold, slot);
    hpu_start_pass_on(machine, iop);

    bool idle = machine->pool <= 0 && !doubtful && !others_are_active(machine, iop);
    if (idle && machine->midway) {
        /* The count is not to be trusted, so what follows is watched as if after a break. */
        machine->midway = false;
        machine->cold = true;
        machine->cold_at = (uint32_t)machine->position;
    }
    hpu_iop_release_ended(fold);
    if (idle)
        hpu_iop_abandon_all(fold);
    return idle;
}
