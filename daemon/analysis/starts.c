/* Where a queued IOp starts when Refills are stale. It shows itself only at its first Issue, which
 * may come long after it entered the pool. But instructions enter in program order, so its first
 * Refill is that of the IOp before it, plus that one's instructions and SYNCs.
 *
 * That count is known once the earlier IOp has ended. Until then the later one is `unplaced`: its
 * start is provisional, the Refills that could be its first are kept, and it is not reported even
 * if it has ended. The provisional start comes from syncs.c if that can tell, and is otherwise the
 * first Issue. It stands if lost events have spoilt the count. */
#include "daemon/analysis/fold_parts.h"

static bool another_is_open(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    HPU_EACH_SLOT (slot, machine)
        if (&machine->iops[slot] != iop && hpu_iop_is_running(machine, slot) &&
            machine->iops[slot].start != HPU_NONE)
            return true;
    return false;
}

void hpu_start_set(const struct hpu_machine *machine, struct hpu_iop *iop, uint64_t time)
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

static void start_at(const struct hpu_machine *machine, struct hpu_iop *iop,
                     const struct hpu_refill *refill)
{
    if (iop->start == HPU_NONE || iop->opened_at == machine->position)
        hpu_start_set(machine, iop, refill->time);
    iop->start = refill->time;
    iop->wall_ns = hpu_tie_wall_ns(&machine->tie, refill->time);
    iop->position = refill->position;
    iop->first_refill = refill->number;
    iop->late_start = false;
}

/* The instruction whose Issue shows a new IOp is in the pool, and so are all that entered after
 * that IOp's first. */
static void keep_recent(struct hpu_machine *machine, uint64_t first, uint64_t last)
{
    struct hpu_starts *starts = &machine->starts;
    uint64_t number = HPU_MAX(first, starts->earliest);

    if (starts->kept_count > 0)
        number = HPU_MAX(number, starts->kept[starts->kept_count - 1].number + 1);
    for (; number <= last && starts->kept_count < HPU_KEPT_REFILLS; number++)
        starts->kept[starts->kept_count++] = hpu_machine_refill(machine, number);
}

static void forget_kept(struct hpu_machine *machine, uint32_t count)
{
    struct hpu_starts *starts = &machine->starts;
    bool wanted = false;

    HPU_EACH_SLOT (slot, machine)
        wanted |= machine->iops[slot].unplaced;
    starts->kept_count = wanted ? starts->kept_count - count : 0;
    memmove(starts->kept, starts->kept + count, starts->kept_count * sizeof *starts->kept);
}

/* Only the gaps can show that a lost Refill has misled the count. */
static bool gaps_allow(const struct hpu_machine *machine, const struct hpu_iop *iop,
                       const struct hpu_refill *counted)
{
    if (iop->first_refill)
        return counted->before == HPU_GAP_SYNC;
    return !machine->syncs.proven || counted->before != HPU_GAP_INSTRUCTION;
}

/* `counted` is the number of its first Refill, or 0. */
static void place(struct hpu_machine *machine, struct hpu_iop *iop, uint64_t counted)
{
    struct hpu_starts *starts = &machine->starts;
    uint32_t at = 0;

    while (at < starts->kept_count && starts->kept[at].number < counted)
        at++;
    if (at < starts->kept_count && starts->kept[at].number == counted &&
        counted != iop->first_refill && gaps_allow(machine, iop, &starts->kept[at])) {
        machine->syncs.following &= !iop->first_refill;
        start_at(machine, iop, &starts->kept[at]);
    }
    iop->unplaced = false;
    starts->earliest = HPU_MAX(starts->earliest, iop->first_refill + 1);
    for (at = 0; at < starts->kept_count && starts->kept[at].number < starts->earliest;)
        at++;
    forget_kept(machine, at);
}

static struct hpu_iop *numbered(struct hpu_machine *machine, uint64_t number)
{
    HPU_EACH_SLOT (slot, machine)
        if (machine->iops[slot].number == number)
            return &machine->iops[slot];
    return NULL;
}

void hpu_start_after_idle(struct hpu_machine *machine, struct hpu_iop *iop)
{
    iop->position = machine->woke_at;
    hpu_start_set(machine, iop, machine->woke);
    iop->first_refill = hpu_woke_at_stale_refill(machine) ? machine->refills.woke + 1 : 0;
    /* A capture may lack its very first record. */
    iop->late_start = machine->stale && !iop->first_refill && !machine->cold;
    machine->starts.earliest = HPU_MAX(machine->starts.earliest, iop->first_refill + 1);
    machine->starts.next = 0;
}

void hpu_start_queued(struct hpu_machine *machine, struct hpu_iop *iop, uint8_t id)
{
    const uint64_t oldest = hpu_refills_oldest(&machine->refills), latest = machine->refills.count;
    const struct hpu_iop *before = numbered(machine, iop->number - 1);
    const struct hpu_refill *entry = hpu_syncs_take_entry(machine, id, before);

    iop->late_start = iop->unplaced = true;
    if (entry)
        start_at(machine, iop, entry);
    /* With no later SYNC among them, the count can only bear that one out. */
    if (entry && entry->number >= oldest && !machine->syncs.entered &&
        machine->syncs.read == latest)
        keep_recent(machine, entry->number, entry->number);
    else
        keep_recent(machine, oldest, latest);
    if (!before || (before->end != HPU_NONE && !before->unplaced))
        place(machine, iop, machine->starts.next);
    machine->starts.next = 0;
}

void hpu_start_pass_on(struct hpu_machine *machine, const struct hpu_iop *iop)
{
    while (!iop->unplaced) {
        const bool countable = iop->first_refill && hpu_iop_complete(iop) && !iop->miscounted;
        const uint64_t counted = countable ? iop->first_refill + iop->instructions + iop->syncs : 0;
        struct hpu_iop *next = numbered(machine, iop->number + 1);

        if (iop->number + 1 == machine->iops_begun)
            machine->starts.next = counted;
        if (!next || !next->unplaced)
            return;
        place(machine, next, counted);
        if (next->end == HPU_NONE)
            return;
        iop = next;
    }
}

void hpu_start_give_up(struct hpu_machine *machine, struct hpu_iop *iop)
{
    iop->unplaced = false;
    forget_kept(machine, 0);
}
