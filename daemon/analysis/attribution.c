/* Whose an event is. IOps may overlap, and sources differ in what tells them apart:
 *
 *   the mockup   Refills name their instruction, and sync_id steps after each SYNC. An IOp opens at
 *                its first Refill.
 *   hpu_sim      Refills name their instruction, but sync_id is constant. An Issue belongs to the
 *                oldest waiting Refill of the same word.
 *   a board      Refills are stale. An IOp opens at the first event after idle, or else at the
 *                first Issue with a new sync_id, and starts.c finds where it entered. An inner SYNC
 *                steps sync_id too, so what follows one passes for an IOp of its own until that
 *                SYNC issues, and is then merged. */
#include "daemon/analysis/fold_parts.h"

static void remove_waiting(struct hpu_machine *machine, uint32_t index)
{
    size_t after = --machine->waiting_count - index;

    memmove(machine->waiting_words + index, machine->waiting_words + index + 1,
            after * sizeof *machine->waiting_words);
    memmove(machine->waiting_slots + index, machine->waiting_slots + index + 1, after);
}

void hpu_iop_add_waiting(struct hpu_machine *machine, uint32_t word, unsigned slot)
{
    if (machine->waiting_count == HPU_QUEUE_SIZE)
        remove_waiting(machine, 0);
    machine->waiting_words[machine->waiting_count] = word;
    machine->waiting_slots[machine->waiting_count++] = (uint8_t)slot;
}

void hpu_iop_forget_waiting(struct hpu_machine *machine, unsigned slot)
{
    for (uint32_t index = machine->waiting_count; index-- > 0;)
        if (machine->waiting_slots[index] == slot)
            remove_waiting(machine, index);
}

static unsigned bind_id(struct hpu_machine *machine, unsigned slot, uint8_t id)
{
    machine->slot_by_id[id] = (uint8_t)slot;
    machine->iops[slot].awaited_id = HPU_NO_ID;
    if (slot == machine->newest)
        machine->newest_id = id;
    return slot;
}

unsigned hpu_iop_of_stale_refill(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;

    machine->stale = true;
    if (machine->used_slots == 0 && hpu_follows_idle(machine))
        return hpu_iop_open(fold, HPU_ANY_ID, 0, machine->time);
    machine->iops[machine->newest].stale = true;
    return machine->newest;
}

unsigned hpu_iop_enter(struct hpu_fold *fold, const struct hpu_event *refill)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned slot = machine->slot_by_id[refill->sync_id];

    if (machine->entered == HPU_ENTERED_SYNC)
        machine->ids_step = refill->sync_id != machine->filling_id;
    if (machine->ids_step)
        machine->waiting_count = 0;
    if (machine->filling)
        machine->iops[machine->filling].sealed = true; /* Its SYNC's Refill is lost. */

    if (machine->entered == HPU_ENTERED_INNER_SYNC && machine->newest) {
        slot = machine->newest;
    } else if (!slot || machine->iops[slot].sealed) {
        if (slot && machine->ids_step)
            hpu_iop_abandon(fold, slot);
        slot = hpu_iop_open(fold, HPU_NO_ID, refill->sync_id, machine->time);
        /* It was seen to enter, and an id of its own keeps out the instructions that were not. */
        if (machine->entered == HPU_ENTERED_SYNC && machine->ids_step)
            machine->iops[slot].cold = machine->iops[slot].headless = false;
    }
    machine->entered = HPU_ENTERED_OTHER;
    machine->filling = (uint8_t)slot;
    machine->filling_id = refill->sync_id;
    return bind_id(machine, slot, refill->sync_id);
}

void hpu_iop_sync_entered(struct hpu_machine *machine, const struct hpu_event *refill)
{
    bool inner = refill->flags & HPU_EVENT_INNER;

    machine->iops[machine->filling].sealed = !inner;
    machine->entered = inner ? HPU_ENTERED_INNER_SYNC : HPU_ENTERED_SYNC;
    machine->filling = 0;
}

unsigned hpu_iop_holder(const struct hpu_machine *machine, unsigned id)
{
    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].awaited_id == id)
            return (unsigned)slot;
    return machine->slot_by_id[id];
}

/* Whether an id that is `steps` past the newest has not, instead, come before the oldest. */
static bool lies_ahead(const struct hpu_machine *machine, unsigned steps)
{
    for (unsigned step = 1; step < steps; step++)
        if (hpu_iop_holder(machine, (machine->newest_id + step) % HPU_BOARD_IDS))
            return false;
    /* Each id that it passed has a SYNC in the pool, which a trace that began in mid-work has not
     * seen enter. */
    return steps <= HPU_BOARD_IDS / 2 || (!machine->midway && machine->pool > steps);
}

void hpu_iop_reserve(struct hpu_fold *fold, uint8_t id)
{
    hpu_iop_open(fold, id, id, HPU_NONE);
}

void hpu_iop_share_id(struct hpu_fold *fold, unsigned older, uint8_t id)
{
    struct hpu_machine *machine = &fold->machine;
    const uint64_t number = machine->iops[older].number;

    machine->iops[older].mixed = machine->iops[older].miscounted = true;

    struct hpu_iop *newer = &machine->iops[hpu_iop_open(fold, HPU_NO_ID, id, HPU_NONE)];
    newer->mixed = newer->miscounted = newer->shares_id = true;
    newer->shares_id_with = number;
    machine->newest_id = id;
}

/* A later IOp may issue first. Those that it passed take their numbers now, in order of entry. */
static void reserve_passed_iops(struct hpu_fold *fold, uint8_t id)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned previous = machine->newest_id, steps = (id - previous) % HPU_BOARD_IDS;

    if (!machine->stale || hpu_follows_idle(machine) || !lies_ahead(machine, steps))
        return;
    for (unsigned step = 1; step < steps; step++) {
        unsigned passed = (previous + step) % HPU_BOARD_IDS;

        if (!machine->slot_by_id[passed])
            hpu_iop_reserve(fold, (uint8_t)passed);
    }
}

unsigned hpu_iop_of_new_id(struct hpu_fold *fold, const struct hpu_event *event)
{
    struct hpu_machine *machine = &fold->machine;

    if (hpu_follows_idle(machine))
        hpu_syncs_after_idle(machine, event->sync_id);
    else if (machine->syncs.following)
        hpu_syncs_read(fold);
    HPU_EACH_SLOT (slot, machine) {
        struct hpu_iop *iop = &machine->iops[slot];

        if (iop->awaited_id != event->sync_id % HPU_BOARD_IDS && iop->awaited_id != HPU_ANY_ID)
            continue;
        /* One that was passed before idle has been lost, and this is another. */
        if (iop->awaited_id != HPU_ANY_ID && hpu_follows_idle(machine))
            hpu_start_after_idle(machine, iop);
        else if (iop->start == HPU_NONE)
            hpu_start_set(machine, iop, event->time);
        return bind_id(machine, (unsigned)slot, event->sync_id);
    }
    reserve_passed_iops(fold, event->sync_id);
    return bind_id(machine, hpu_iop_open(fold, HPU_NO_ID, event->sync_id, event->time),
                   event->sync_id);
}

static unsigned take_waiting(struct hpu_fold *fold, uint32_t index, const struct hpu_event *issue)
{
    struct hpu_machine *machine = &fold->machine;

    if (index < machine->waiting_count) {
        unsigned slot = machine->waiting_slots[index];

        remove_waiting(machine, index);
        return slot;
    }

    /* It may have entered before the last break, and then be any IOp's. */
    unsigned slot = hpu_iop_of_id(fold, issue);
    if (machine->waiting_count > 0 && (machine->cold || machine->midway)) {
        machine->iops[slot].headless = true;
        hpu_note_midway(machine);
    }
    return slot;
}

unsigned hpu_iop_of_waiting(struct hpu_fold *fold, const struct hpu_event *issue)
{
    const struct hpu_machine *machine = &fold->machine;
    uint32_t index = 0;

    while (index < machine->waiting_count && machine->waiting_words[index] != issue->word)
        index++;
    return take_waiting(fold, index, issue);
}

/* Whether the IOp of the waiting SYNC at `index` has just run out of other work. */
static bool has_just_finished(const struct hpu_machine *machine, uint32_t index)
{
    unsigned slot = machine->waiting_slots[index];

    if (memchr(machine->waiting_slots, (int)slot, index))
        return false;
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        for (uint32_t i = 0; i < hpu_queue_length(&machine->queues[unit]); i++)
            if (hpu_queue_at(&machine->queues[unit], i)->slot == slot)
                return false;
    return machine->time - hpu_iop_latest(&machine->iops[slot]) < HPU_IDLE_CYCLES;
}

/* SYNCs may be alike and still issue out of order. If none is seen to be due, events were lost,
 * and the likeliest is that of the IOp which was active last. */
unsigned hpu_iop_of_sync(struct hpu_fold *fold, const struct hpu_event *issue)
{
    const struct hpu_machine *machine = &fold->machine;
    uint32_t likeliest = UINT32_MAX;
    uint64_t likeliest_time = 0;

    for (uint32_t index = 0; index < machine->waiting_count; index++) {
        uint64_t time = machine->iops[machine->waiting_slots[index]].latest[HPU_RETIRE];

        if (machine->waiting_words[index] != issue->word)
            continue;
        if (has_just_finished(machine, index))
            return take_waiting(fold, index, issue);
        if (time >= likeliest_time) {
            likeliest = index;
            likeliest_time = time;
        }
    }
    return take_waiting(fold, likeliest, issue);
}

/* Not if an IOp after `from` has ended: the id has then been held since its last round,
 * through lost events, and the numbers that have been given out must stand. */
static bool may_merge(const struct hpu_machine *machine, unsigned into, unsigned from)
{
    uint64_t unseen = machine->iops_begun - machine->iops[from].number;

    HPU_EACH_SLOT (slot, machine)
        unseen -= hpu_iop_is_running(machine, slot) &&
                  machine->iops[slot].number >= machine->iops[from].number;
    return unseen == 0 && (machine->iops[from].number > machine->iops[into].number ||
                           hpu_iop_latest(&machine->iops[from]) >= machine->iops[into].start);
}

/* On a board, only an inner SYNC's Issue shows that the next id is the same IOp's. */
void hpu_iop_inner_sync(struct hpu_fold *fold, unsigned slot, const struct hpu_event *issue)
{
    struct hpu_machine *machine = &fold->machine;
    uint8_t next_id = (uint8_t)((issue->sync_id + 1) % HPU_BOARD_IDS);
    uint8_t *spent = &machine->slot_by_id[(issue->sync_id + HPU_BOARD_IDS - 1) % HPU_BOARD_IDS];

    if (!machine->stale)
        return;
    /* Another IOp may get that one when it comes round. This SYNC's own stays, in case a board's
     * inner SYNCs do not step sync_id after all. */
    if (*spent == slot)
        *spent = 0;

    unsigned next = hpu_iop_holder(machine, next_id);
    if (next && next != slot && may_merge(machine, slot, next)) {
        if (machine->iops[next].number != machine->iops[slot].number + 1)
            hpu_iop_place_all(fold);
        hpu_iop_merge(fold, slot, next);
    } else if (next && next != slot) {
        machine->iops[slot].headless |= machine->iops[next].start != HPU_NONE;
        hpu_iop_abandon(fold, next);
    }
    machine->slot_by_id[next_id] = (uint8_t)slot;
    if (slot == machine->newest && machine->newest_id == issue->sync_id)
        machine->newest_id = next_id;
}
