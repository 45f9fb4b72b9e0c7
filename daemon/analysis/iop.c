/* Whose an event is. IOps may overlap, and sources differ in what tells them apart:
 *
 *   the mockup   Refills name their instruction, and sync_id steps after each SYNC. An IOp opens at
 *                its first Refill.
 *   hpu_sim      Refills name their instruction, but sync_id is constant. An Issue belongs to the
 *                oldest waiting Refill of the same word.
 *   a board      Refills are stale. An IOp opens at the first event after idle, or else at the
 *                first Issue with a new sync_id. An inner SYNC steps sync_id too, so what follows
 * one passes for an IOp of its own until that SYNC issues, and is then merged.
 *
 * An IOp whose SYNC is lost is abandoned once later ones show that it cannot still be running.
 *
 * A trace that begins in mid-work cuts the head off every IOp that is then in the pool. Which those
 * are is not logged, so all that show up while one pool's worth passes are taken as headless. */
#include "daemon/analysis/fold_parts.h"

#define BOARD_IDS 16
#define ANY_ID 0x100
#define NO_ID 0x200
#define POOL_EVENTS (4 * 64)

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

    hpu_activity_claim(&fold->activity, machine, fold->params);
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

    if (!hpu_iop_complete(iop))
        hpu_fold_anomaly(fold, HPU_INCOMPLETE_IOP, slot);
    if (iop->late_start)
        hpu_fold_anomaly(fold, HPU_LATE_START, slot);
    hpu_stats_add_iop(&fold->stats, iop);
    if (hpu_iop_complete(iop))
        hpu_labelled_spans_add(&fold->activity.spans, iop->label,
                               hpu_cycles_ns(hpu_iop_span(iop), fold->params));
    if (fold->observer && fold->observer->iop)
        fold->observer->iop(fold->observer->context, iop);
    free_slot(&fold->machine, slot);
}

static bool is_running(const struct hpu_machine *machine, uint64_t slot)
{
    return (machine->used_slots >> slot & 1) && machine->iops[slot].end == HPU_NONE;
}

void hpu_iop_release_if_done(struct hpu_fold *fold, unsigned slot)
{
    if (!is_running(&fold->machine, slot) && fold->machine.batch.slot != slot)
        release(fold, slot);
}

static void abandon(struct hpu_fold *fold, uint64_t slot)
{
    if (!is_running(&fold->machine, slot))
        return;
    if (fold->machine.batch.slot == slot)
        hpu_batch_close(fold);
    cut_off(fold, (unsigned)slot);
    release(fold, (unsigned)slot);
}

void hpu_iop_abandon_all(struct hpu_fold *fold)
{
    HPU_EACH_SLOT (slot, &fold->machine)
        abandon(fold, slot);
}

static unsigned take_slot(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;
    bool crowded = __builtin_popcountll(machine->used_slots) >= BOARD_IDS - 1;
    uint64_t oldest = 0;

    HPU_EACH_SLOT (slot, machine) {
        /* Later ones have ended, and its sync_id is about to come round. */
        if (machine->stale && !crowded &&
            machine->iops_begun - machine->iops[slot].number >= BOARD_IDS - 1)
            abandon(fold, slot);
        if (is_running(machine, slot) &&
            (!oldest || machine->iops[slot].number < machine->iops[oldest].number))
            oldest = slot;
    }
    if ((machine->used_slots | 1) == UINT64_MAX)
        abandon(fold, oldest);

    unsigned slot = (unsigned)__builtin_ctzll(~(machine->used_slots | 1));
    machine->used_slots |= UINT64_C(1) << slot;
    return slot;
}

static bool follows_idle(const struct hpu_machine *machine)
{
    return machine->first_named >= machine->position;
}

static bool another_is_open(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    HPU_EACH_SLOT (slot, machine)
        if (&machine->iops[slot] != iop && is_running(machine, slot) &&
            machine->iops[slot].start != HPU_NONE)
            return true;
    return false;
}

static void set_start(const struct hpu_machine *machine, struct hpu_iop *iop, uint64_t time)
{
    bool queued = another_is_open(machine, iop);

    iop->start = time;
    iop->wall_ns = hpu_tie_wall_ns(&machine->tie, time);
    iop->wall_error_ns = machine->tie.error_ns;
    iop->has_gap = time != HPU_NONE && (queued || machine->busy_until > 0);
    iop->gap = iop->has_gap && !queued ? time - HPU_MIN(time, machine->busy_until) : 0;
    for (unsigned kind = HPU_REFILL; kind <= HPU_RETIRE; kind++)
        iop->latest[kind] = time;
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
    HPU_EACH_SLOT (slot, machine)
        if (is_running(machine, slot) && may_predate_trace(machine, &machine->iops[slot]))
            machine->iops[slot].headless = true;
}

static unsigned open_iop(struct hpu_fold *fold, uint16_t awaited_id)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned slot = take_slot(fold);
    struct hpu_iop *iop = &machine->iops[slot];
    bool first = follows_idle(machine);

    iop->number = machine->iops_begun++;
    iop->position = first ? machine->woke_at : machine->position;
    set_start(machine, iop, first ? machine->woke : machine->time);
    iop->end = iop->first_retire = HPU_NONE;
    iop->awaited_id = awaited_id;
    iop->stale = machine->stale;
    iop->late_start = machine->stale && !first;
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
        return open_iop(fold, ANY_ID);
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
            abandon(fold, slot);
        slot = open_iop(fold, NO_ID);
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

/* The IOp that has this id, or has been kept for it; else 0. */
static unsigned holder_of(const struct hpu_machine *machine, unsigned id)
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
        if (holder_of(machine, (machine->newest_id + step) % BOARD_IDS))
            return false;
    /* Each id that it passed has a SYNC in the pool, which a trace that began in mid-work has not
     * seen enter. */
    return steps <= BOARD_IDS / 2 || (!machine->midway && machine->pool > steps);
}

/* A later IOp may issue first. Those that it passed take their numbers now, in order of entry. */
static void reserve_passed_iops(struct hpu_fold *fold, uint8_t id)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned previous = machine->newest_id, steps = (id - previous) % BOARD_IDS;

    if (!machine->stale || follows_idle(machine) || !lies_ahead(machine, steps))
        return;
    for (unsigned step = 1; step < steps; step++) {
        unsigned passed = (previous + step) % BOARD_IDS;

        if (!machine->slot_by_id[passed])
            set_start(machine, &machine->iops[open_iop(fold, (uint16_t)passed)], HPU_NONE);
    }
}

unsigned hpu_iop_of_new_id(struct hpu_fold *fold, const struct hpu_event *event)
{
    struct hpu_machine *machine = &fold->machine;

    HPU_EACH_SLOT (slot, machine) {
        struct hpu_iop *iop = &machine->iops[slot];

        if (iop->awaited_id == event->sync_id % BOARD_IDS)
            set_start(machine, iop, event->time);
        else if (iop->awaited_id != ANY_ID)
            continue;
        return bind_id(machine, (unsigned)slot, event->sync_id);
    }
    reserve_passed_iops(fold, event->sync_id);
    return bind_id(machine, open_iop(fold, NO_ID), event->sync_id);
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
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        for (size_t i = 0; i < HPU_QUEUE_SIZE; i++)
            if (machine->queues[unit].flights[i].slot == from)
                machine->queues[unit].flights[i].slot = (uint8_t)into;
    if (machine->batch.slot == from)
        machine->batch.slot = (uint8_t)into;
    rebind(machine, from, into);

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
        unseen -=
            is_running(machine, slot) && machine->iops[slot].number >= machine->iops[from].number;
    return unseen == 0 && (machine->iops[from].number > machine->iops[into].number ||
                           hpu_iop_latest(&machine->iops[from]) >= machine->iops[into].start);
}

/* On a board, only an inner SYNC's Issue shows that the next id is the same IOp's. */
void hpu_iop_inner_sync(struct hpu_fold *fold, unsigned slot, const struct hpu_event *issue)
{
    struct hpu_machine *machine = &fold->machine;
    uint8_t next_id = (uint8_t)((issue->sync_id + 1) % BOARD_IDS);
    uint8_t *spent = &machine->slot_by_id[(issue->sync_id + BOARD_IDS - 1) % BOARD_IDS];

    if (!machine->stale)
        return;
    /* Another IOp may get that one when it comes round. This SYNC's own stays, in case a board's
     * inner SYNCs do not step sync_id after all. */
    if (*spent == slot)
        *spent = 0;

    unsigned next = holder_of(machine, next_id);
    if (next && next != slot && may_merge(machine, slot, next)) {
        merge(fold, slot, next);
    } else if (next && next != slot) {
        machine->iops[slot].headless |= machine->iops[next].start != HPU_NONE;
        abandon(fold, next);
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

        if (is_running(machine, slot) && iop->start != HPU_NONE &&
            (iop->number > ended->number || iop->latest[HPU_ISSUE] > ended->start ||
             iop->latest[HPU_RETIRE] > ended->start))
            return true;
    }
    return false;
}

/* A board's first record is sometimes missing, so one Refill short is no evidence. Nor is the lack
 * of Refills from a source that logs only Issue and Retire. */
static bool lacks_refills(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    int64_t waiting = machine->pool - (int64_t)hpu_machine_in_flight(machine);

    if (iop->instructions == 0)
        return waiting < 0 || machine->stale;
    return waiting < -1 && iop->latest[HPU_RD_UNLOCK] > iop->start;
}

void hpu_iop_check_start(struct hpu_fold *fold, unsigned slot, bool unissued)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_iop *iop = &machine->iops[slot];

    iop->headless |= unissued;
    if (unissued ? is_early(machine, machine->position) : lacks_refills(machine, iop))
        note_midway(machine);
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
    cut_off(fold, slot);

    bool idle = machine->pool <= 0 && !doubtful && !others_are_active(machine, iop);
    if (idle && machine->midway) {
        /* The count is not to be trusted, so what follows is watched as if after a break. */
        machine->midway = false;
        machine->cold = true;
        machine->cold_at = (uint32_t)machine->position;
    }
    hpu_iop_release_if_done(fold, slot);
    if (idle)
        hpu_iop_abandon_all(fold);
    return idle;
}
