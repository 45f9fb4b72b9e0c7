/* Whose an event is. IOps may overlap, and sources differ in what tells them apart:
 *
 *   the mockup   Refills name their instruction, and sync_id steps after each SYNC. An IOp opens at
 *                its first Refill.
 *   hpu_sim      Refills name their instruction, but sync_id is constant. An Issue belongs to the
 *                oldest waiting Refill of the same word.
 *   a board      Refills are stale. An IOp opens at the first event after idle, or else at the
 *                first Issue with a new sync_id, and starts.c finds where it entered. An inner SYNC
 *                steps sync_id too, so what follows one passes for an IOp of its own until that
 *                SYNC issues, and is then merged.
 *
 * An IOp whose SYNC is lost is abandoned once later ones show that it cannot still be running.
 *
 * A trace that begins in mid-work cuts the head off every IOp that is then in the pool. Which those
 * are is not logged, so all that show up while one pool's worth passes are taken as headless. */
#include "daemon/analysis/fold_parts.h"

#define ANY_ID 0x100
#define NO_ID 0x200
#define POOL_EVENTS (4 * HPU_POOL_SIZE)
#define ISSUE_DELAY_CYCLES 256 /* Other events can hold an Issue up for a few queries. */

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
    for (uint32_t index = machine->waiting_count; index-- > 0;)
        if (machine->waiting_slots[index] == slot)
            remove_waiting(machine, index);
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

static bool follows_idle(const struct hpu_machine *machine)
{
    return machine->first_named >= machine->position;
}

static bool is_early(const struct hpu_machine *machine, uint64_t position)
{
    return (uint32_t)position - machine->cold_at < POOL_EVENTS;
}

static bool may_predate_trace(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    return machine->midway && iop->cold && is_early(machine, iop->position);
}

static void note_midway(struct hpu_machine *machine)
{
    machine->midway = true;
    machine->syncs.following = false;
    HPU_EACH_SLOT (slot, machine)
        if (hpu_iop_is_running(machine, slot) && may_predate_trace(machine, &machine->iops[slot]))
            machine->iops[slot].headless = true;
}

/* `time` is its start, unless it follows idle or its Refills are stale. */
static unsigned open_iop(struct hpu_fold *fold, uint16_t awaited_id, uint8_t id, uint64_t time)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned slot = take_slot(fold);
    struct hpu_iop *iop = &machine->iops[slot];

    iop->number = machine->iops_begun++;
    iop->position = iop->opened_at = machine->position;
    iop->end = iop->first_retire = HPU_NONE;
    iop->awaited_id = awaited_id;
    iop->stale = machine->stale;
    if (follows_idle(machine)) {
        hpu_start_after_idle(machine, iop);
    } else {
        hpu_start_set(machine, iop, time);
        if (machine->stale)
            hpu_start_queued(machine, iop, id);
    }
    iop->cold = machine->cold;
    /* With valid Refills, only hpu_iop_enter can vouch for it. */
    iop->headless = machine->stale ? may_predate_trace(machine, iop) : machine->midway;
    stpcpy(iop->label, machine->next_label);
    machine->next_label[0] = '\0';
    machine->newest = (uint8_t)slot;
    return slot;
}

static unsigned bind_id(struct hpu_machine *machine, unsigned slot, uint8_t id)
{
    machine->slot_by_id[id] = (uint8_t)slot;
    machine->iops[slot].awaited_id = NO_ID;
    if (slot == machine->newest)
        machine->newest_id = id;
    return slot;
}

unsigned hpu_iop_of_stale_refill(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;

    machine->stale = true;
    if (machine->used_slots == 0 && follows_idle(machine))
        return open_iop(fold, ANY_ID, 0, machine->time);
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
        slot = open_iop(fold, NO_ID, refill->sync_id, machine->time);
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
    open_iop(fold, id, id, HPU_NONE);
}

void hpu_iop_share_id(struct hpu_fold *fold, unsigned older, uint8_t id)
{
    struct hpu_machine *machine = &fold->machine;
    const uint64_t number = machine->iops[older].number;

    machine->iops[older].mixed = machine->iops[older].miscounted = true;

    struct hpu_iop *newer = &machine->iops[open_iop(fold, NO_ID, id, HPU_NONE)];
    newer->mixed = newer->miscounted = newer->shares_id = true;
    newer->shares_id_with = number;
    machine->newest_id = id;
}

/* A later IOp may issue first. Those that it passed take their numbers now, in order of entry. */
static void reserve_passed_iops(struct hpu_fold *fold, uint8_t id)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned previous = machine->newest_id, steps = (id - previous) % HPU_BOARD_IDS;

    if (!machine->stale || follows_idle(machine) || !lies_ahead(machine, steps))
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

    if (follows_idle(machine))
        hpu_syncs_after_idle(machine, event->sync_id);
    else if (machine->syncs.following)
        hpu_syncs_read(fold);
    HPU_EACH_SLOT (slot, machine) {
        struct hpu_iop *iop = &machine->iops[slot];

        if (iop->awaited_id != event->sync_id % HPU_BOARD_IDS && iop->awaited_id != ANY_ID)
            continue;
        /* One that was passed before idle has been lost, and this is another. */
        if (iop->awaited_id != ANY_ID && follows_idle(machine))
            hpu_start_after_idle(machine, iop);
        else if (iop->start == HPU_NONE)
            hpu_start_set(machine, iop, event->time);
        return bind_id(machine, (unsigned)slot, event->sync_id);
    }
    reserve_passed_iops(fold, event->sync_id);
    return bind_id(machine, open_iop(fold, NO_ID, event->sync_id, event->time), event->sync_id);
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
        note_midway(machine);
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

static void move_flights(struct hpu_machine *machine, unsigned from, unsigned to)
{
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        for (size_t i = 0; i < HPU_QUEUE_SIZE; i++)
            if (machine->queues[unit].flights[i].slot == from)
                machine->queues[unit].flights[i].slot = (uint8_t)to;
    rebind(machine, from, to);
}

static void merge(struct hpu_fold *fold, unsigned into, unsigned from)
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
        merge(fold, slot, next);
    } else if (next && next != slot) {
        machine->iops[slot].headless |= machine->iops[next].start != HPU_NONE;
        hpu_iop_abandon(fold, next);
    }
    machine->slot_by_id[next_id] = (uint8_t)slot;
    if (slot == machine->newest && machine->newest_id == issue->sync_id)
        machine->newest_id = next_id;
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
    if (unissued ? is_early(machine, machine->position) : lacks_refills(machine, iop))
        note_midway(machine);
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
    machine->cold &= is_early(machine, machine->position);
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
