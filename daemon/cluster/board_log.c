/* A stall is seen at the Refill that ends it, and on a board that Refill does not say whose it is.
 * But IOps enter the pool one after another, so once an IOp has ended, its count of instructions
 * and SYNCs tells which Refills were its own. A stall before its first was the host's. */
#include "daemon/cluster/board_log.h"

#include <math.h>

/* Other events can hold a Refill up for a few queries. */
#define LEAST_STALL_CYCLES 200
#define NOTICE_LIMIT 1024
#define STALL_LIMIT 4096
/* How many stalls back an Issue is looked for; each has an instruction in the pool. */
#define ISSUE_REACH 64

static void entry_fini(struct hpu_log_entry *entry)
{
    hpu_free(entry->share.notices);
    hpu_free(entry->share.stalls);
}

static size_t size_of(const struct hpu_log_entry *entry)
{
    return sizeof *entry + entry->share.notice_count * sizeof *entry->share.notices +
           entry->share.stall_count * sizeof *entry->share.stalls;
}

void hpu_board_log_fini(struct hpu_board_log *log)
{
    for (size_t i = 0; i < log->count; i++)
        entry_fini(&log->entries[i]);
    for (size_t slot = 0; slot < HPU_IOP_SLOTS; slot++)
        entry_fini(&log->open[slot]);
    hpu_free(log->entries);
    hpu_free(log->stalls);
    memset(log, 0, sizeof *log);
}

void hpu_board_log_trim(struct hpu_board_log *log)
{
    if (log->head == 0)
        return;
    for (size_t i = 0; i < log->head; i++) {
        log->bytes -= size_of(&log->entries[i]);
        entry_fini(&log->entries[i]);
    }
    log->ready -= log->head;
    log->count -= log->head;
    memmove(log->entries, log->entries + log->head, log->count * sizeof *log->entries);
    log->head = 0;
}

static struct hpu_log_entry *entry_of(struct hpu_board_log *log, const struct hpu_machine *machine,
                                      const struct hpu_iop *iop)
{
    struct hpu_log_entry *entry = &log->open[iop - machine->iops];

    if (!entry->wanted || entry->opened_at != iop->opened_at) {
        const double since_tie = fabs((double)iop->start - (double)machine->tie.time);

        entry_fini(entry);
        *entry = (struct hpu_log_entry){
            .share = {.last_source_load = HPU_NONE, .first_heap_load = HPU_NONE},
            .opened_at = iop->opened_at,
            .first_refill = HPU_NONE,
            .wanted = true};
        if (machine->tie.hz > 0 && iop->start != HPU_NONE)
            entry->share.wall_error_ns =
                (uint64_t)fmin(HPU_DRIFT * since_tie * 1e9 / (double)machine->tie.hz, 0x1p62);
    }
    return entry;
}

static void add_stall(struct hpu_board_log *log, const struct hpu_machine *machine,
                      const struct hpu_event *refill, uint64_t waiting)
{
    const bool stale = refill->flags & HPU_EVENT_STALE;
    const bool alone = machine->pool == (int64_t)hpu_machine_in_flight(machine) + 1;

    if (log->stall_count == STALL_LIMIT) {
        log->dropped_at = log->refills;
        return;
    }
    log->stalls =
        hpu_grow(log->stalls, &log->stall_capacity, log->stall_count + 1, sizeof *log->stalls);
    log->stalls[log->stall_count++] = (struct hpu_log_stall){.stall = {.since = log->room_since,
                                                                       .resumed = refill->time,
                                                                       .waiting = waiting,
                                                                       .issued = HPU_NONE,
                                                                       .refill = log->refills,
                                                                       .from = HPU_UNTOLD,
                                                                       .notice = HPU_UNTOLD},
                                                             .word = refill->word,
                                                             .stale = stale,
                                                             .awaits_issue = !stale || alone};
}

static void take_refill(struct hpu_board_log *log, const struct hpu_machine *machine,
                        const struct hpu_event *refill, const struct hpu_iop *iop)
{
    const bool was_empty = machine->pool == 1 && hpu_machine_in_flight(machine) == 0;

    log->miscounted |= machine->midway;
    if (was_empty && refill->time - log->time >= HPU_IDLE_CYCLES)
        log->miscounted = false;
    /* Without a true count, whatever has just left may have been what made room. */
    if (log->miscounted && refill->time - log->departed < LEAST_STALL_CYCLES)
        log->room_since = refill->time;
    /* The pool's size is not logged. If nothing has left it, it had room for this one all along. */
    if (log->room_since == HPU_NONE)
        log->room_since = log->refilled;
    if (iop && iop->position == machine->position) {
        entry_of(log, machine, iop)->first_refill = log->refills;
        entry_of(log, machine, iop)->share.from_idle = was_empty && !log->miscounted;
    } else if (was_empty ? refill->time > log->time
                         : refill->time - log->room_since >= LEAST_STALL_CYCLES) {
        add_stall(log, machine, refill, was_empty ? refill->time - log->time : 0);
    }
    log->refills++;
    log->refilled = refill->time;
    log->deepest = was_empty ? 1 : HPU_MAX(log->deepest, machine->pool);
    log->room_since = machine->pool < log->deepest ? refill->time : HPU_NONE;
}

static void note_released(struct hpu_board_log *log, const struct hpu_event *issue)
{
    for (size_t i = log->stall_count - HPU_MIN(log->stall_count, ISSUE_REACH); i < log->stall_count;
         i++) {
        struct hpu_log_stall *entry = &log->stalls[i];

        if (entry->awaits_issue && (entry->stale || entry->word == issue->word)) {
            entry->awaits_issue = false;
            if (hpu_insn_unit(issue->word) != HPU_UNIT_SYNC)
                entry->stall.issued = issue->time;
            return;
        }
    }
}

static void note_load(struct hpu_share *share, const struct hpu_event *issue)
{
    static const struct hpu_heap heap = HPU_V80_HEAP;

    if (hpu_word_loads_source(&heap, issue->word))
        share->last_source_load = issue->time;
    else if (hpu_insn_unit(issue->word) == HPU_UNIT_LD)
        share->first_heap_load = HPU_MIN(share->first_heap_load, issue->time);
}

/* One with flag 0 follows a store to another board, and is no NOTIFY. */
static void add_inner_sync(struct hpu_board_log *log, struct hpu_log_entry *entry,
                           const struct hpu_event *issue)
{
    struct hpu_share *share = &entry->share;
    const enum hpu_field flag =
        issue->flags & HPU_EVENT_SYNC_V2 ? HPU_FIELD_SYNC2_FLAG : HPU_FIELD_SYNC_FLAG;

    entry->refills++;
    if (hpu_insn_get(issue->word, flag) == 0)
        return;
    log->sends = true;
    if ((share->doubtful = share->notice_count == NOTICE_LIMIT))
        return;
    share->notices = hpu_realloc(share->notices, share->notice_count + 1, sizeof *share->notices);
    share->notices[share->notice_count++] =
        (struct hpu_notice){issue->time, hpu_insn_get(issue->word, flag)};
}

void hpu_board_log_event(struct hpu_board_log *log, const struct hpu_machine *machine,
                         const struct hpu_event *event, const struct hpu_iop *iop)
{
    const bool sync = hpu_insn_unit(event->word) == HPU_UNIT_SYNC;

    if (machine->position < log->position)
        return;
    if (machine->position > log->position || machine->cold_at == (uint32_t)machine->position) {
        log->miscounted = log->epoch++ > 0;
        log->time = log->refilled = event->time;
        log->room_since = log->next_first_refill = log->ready_end = HPU_NONE;
        log->deepest = 0;
        log->stall_count = 0;
    }
    log->position = machine->position + 1;
    if (event->kind < HPU_REFILL || event->kind > (sync ? HPU_ISSUE : HPU_RETIRE))
        return;

    if (event->kind == HPU_REFILL) {
        take_refill(log, machine, event, iop);
    } else if (event->kind == HPU_ISSUE) {
        note_released(log, event);
        note_load(&entry_of(log, machine, iop)->share, event);
    }
    if (sync && event->kind == HPU_ISSUE && (event->flags & HPU_EVENT_INNER))
        add_inner_sync(log, entry_of(log, machine, iop), event);
    if (event->kind == (sync ? HPU_ISSUE : HPU_RETIRE))
        log->departed = event->time;
    if (log->room_since == HPU_NONE && machine->pool < log->deepest)
        log->room_since = event->time;
    log->time = event->time;
}

static void claim_stalls(struct hpu_board_log *log, struct hpu_log_entry *entry)
{
    struct hpu_share *share = &entry->share;
    const uint64_t first =
        entry->first_refill != HPU_NONE ? entry->first_refill : log->next_first_refill;
    const bool placed = first != HPU_NONE && share->end != HPU_NONE && !share->doubtful;
    size_t count = 0;

    log->next_first_refill = placed ? first + entry->refills : HPU_NONE;
    while (count < log->stall_count &&
           (placed ? log->stalls[count].stall.refill < log->next_first_refill
                   : log->stalls[count].stall.resumed < entry->latest))
        count++;
    share->stalls = count ? hpu_alloc(count, sizeof *share->stalls) : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct hpu_stall *stall = &log->stalls[i].stall;

        /* With the pool empty, it was the only IOp that had begun and not ended. */
        if (stall->waiting > 0 ? stall->resumed > share->start && stall->resumed < entry->latest
                               : placed && stall->refill > first) {
            share->stalls[share->stall_count++] = *stall;
            share->waiting += stall->waiting;
        }
    }
    if (share->end == HPU_NONE || log->dropped_at > (placed ? first : 0))
        share->waiting = HPU_NONE;
    log->stall_count -= count;
    if (count > 0)
        memmove(log->stalls, log->stalls + count, log->stall_count * sizeof *log->stalls);
}

/* A trace that opens with an IOp's entry into an empty pool is taken to have nothing before it. */
static void note_earlier_end(struct hpu_board_log *log, struct hpu_log_entry *entry)
{
    struct hpu_share *share = &entry->share;

    if (log->ready_end != HPU_NONE && share->epoch == log->epoch)
        share->earlier_end = log->ready_end;
    else if (!share->from_idle)
        share->earlier_end = entry->latest;
    else
        share->earlier_end = share->number == 0 ? HPU_NONE : share->start;
    if (share->epoch == log->epoch)
        log->ready_end =
            log->ready_end == HPU_NONE ? entry->latest : HPU_MAX(log->ready_end, entry->latest);
}

static void make_ready(struct hpu_board_log *log, uint64_t below)
{
    while (log->ready < log->count && log->entries[log->ready].share.number < below) {
        struct hpu_log_entry *entry = &log->entries[log->ready];

        /* After a loss the fold may cut an IOp into pieces, of which the last looks complete. */
        entry->share.doubtful |=
            log->after_piece && entry->share.epoch > 1 && !entry->share.from_idle;
        log->after_piece = entry->share.end == HPU_NONE;
        log->sends |= log->after_piece || entry->share.epoch > 1;
        claim_stalls(log, entry);
        note_earlier_end(log, entry);
        log->bytes += entry->wanted ? size_of(entry) : 0;
        log->next_number = entry->share.number + 1;
        if (entry->wanted) {
            log->ready++;
        } else {
            entry_fini(entry);
            memmove(entry, entry + 1, (--log->count - log->ready) * sizeof *entry);
        }
    }
}

void hpu_board_log_iop(struct hpu_board_log *log, const struct hpu_machine *machine,
                       const struct hpu_iop *iop, bool wanted)
{
    uint64_t oldest_open = HPU_NONE;
    size_t at = log->count;

    while (at > log->ready && log->entries[at - 1].share.number > iop->number)
        at--;
    if (iop->number < log->next_number ||
        (at > log->ready && log->entries[at - 1].share.number == iop->number))
        return;

    struct hpu_log_entry *open = entry_of(log, machine, iop), entry = *open;
    *open = (struct hpu_log_entry){0};
    entry.wanted = wanted && iop->start != HPU_NONE;
    entry.refills += iop->instructions + 1;
    entry.latest = hpu_iop_latest(iop);
    entry.share.number = iop->number;
    entry.share.start = iop->start;
    entry.share.end = hpu_iop_complete(iop) ? iop->end : HPU_NONE;
    entry.share.pbs = iop->pbs;
    entry.share.wall_ns = iop->wall_ns;
    entry.share.wall_error_ns += HPU_MIN(iop->wall_error_ns, UINT64_C(1) << 62);
    entry.share.epoch = log->epoch;
    entry.share.iid = iop->has_iid ? iop->iid : HPU_UNTOLD;
    entry.share.from_idle &= !iop->headless;
    /* After a loss, an IOp that has lost its start can pass for complete. */
    entry.share.doubtful |= iop->cold && log->epoch > 1;

    log->entries = hpu_grow(log->entries, &log->capacity, log->count + 1, sizeof entry);
    memmove(log->entries + at + 1, log->entries + at, (log->count++ - at) * sizeof entry);
    log->entries[at] = entry;
    HPU_EACH_SLOT (slot, machine)
        if (&machine->iops[slot] != iop)
            oldest_open = HPU_MIN(oldest_open, machine->iops[slot].number);
    make_ready(log, oldest_open);
}

void hpu_board_log_end(struct hpu_board_log *log)
{
    make_ready(log, HPU_NONE);
}
