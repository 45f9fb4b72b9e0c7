/* The rule for each kind of event, and what time does between them: closing batches, idling and
 * waking. */
#include "daemon/analysis/fold_parts.h"
#include "hpu/event_sort.h"

#define EVENT sizeof(struct hpu_event)
/* In events. */
#define SHORT_TILE 128 /* A shorter one does not pay for its sorting. */
#define LONGEST_PAUSE 1024

void hpu_fold_init(struct hpu_fold *fold, const struct hpu_params *params)
{
    memset(fold, 0, offsetof(struct hpu_fold, machine));
    fold->params = params;
    hpu_machine_init(&fold->machine, 0);
}

void hpu_fold_fini(struct hpu_fold *fold)
{
    hpu_stats_fini(&fold->stats);
}

static const struct hpu_iop *iop_or_null(const struct hpu_fold *fold, unsigned slot)
{
    return slot ? &fold->machine.iops[slot] : NULL;
}

void hpu_fold_anomaly(struct hpu_fold *fold, enum hpu_anomaly anomaly, unsigned slot)
{
    fold->stats.anomalies[anomaly]++;
    if (fold->on_anomaly)
        fold->on_anomaly(fold->anomaly_context, anomaly, iop_or_null(fold, slot));
    if (anomaly == HPU_NO_ISSUE || anomaly == HPU_NO_RETIRE) {
        fold->machine.unmatched_at = (uint32_t)fold->machine.position;
        fold->machine.batch_in_doubt = true;
        /* The Refills of any IOp may be among the lost. */
        HPU_EACH_SLOT (each, &fold->machine)
            fold->machine.iops[each].miscounted = true;
    }
    if (fold->observer && fold->observer->anomaly)
        fold->observer->anomaly(fold->observer->context, anomaly, iop_or_null(fold, slot));
}

static void observe(struct hpu_fold *fold, const struct hpu_event *event, unsigned slot,
                    const struct hpu_flight *flight)
{
    if (fold->observer && fold->observer->event)
        fold->observer->event(fold->observer->context, event, iop_or_null(fold, slot), flight);
}

static void fall_silent(struct hpu_fold *fold)
{
    hpu_batch_close(fold);
    fold->machine.idle = true;
    fold->machine.quiet_limit = 0;
}

static void go_idle(struct hpu_fold *fold)
{
    fall_silent(fold);
    fold->machine.pool = 0;
    fold->machine.refills.woke = fold->machine.refills.count;
}

static void break_off(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;

    hpu_batch_cut(fold);
    hpu_iop_abandon_all(fold);
    go_idle(fold);
    machine->time = machine->resumed = machine->busy_until = 0;
    machine->tie = (struct hpu_tie){0};
    machine->cold = true;
    machine->stale = machine->ids_step = machine->midway = false;
    machine->syncs = (struct hpu_syncs){0};
    machine->starts.next = 0;
    machine->ipip = machine->after_issue = false;
    machine->entered = HPU_ENTERED_OTHER;
}

static bool is_stale(const struct hpu_event *event)
{
    return event->kind == HPU_REFILL && (event->flags & HPU_EVENT_STALE);
}

static void pass_silence(struct hpu_fold *fold, const struct hpu_event *event)
{
    struct hpu_machine *machine = &fold->machine;
    const bool retires_pbs =
        event->kind == HPU_RETIRE && hpu_insn_unit(event->word) == HPU_UNIT_PBS;

    if (hpu_queue_length(&machine->queues[HPU_UNIT_PBS]) > 0) {
        machine->resumed = retires_pbs ? machine->resumed : event->time;
    } else if (retires_pbs) {
        fall_silent(fold); /* Its Issue is lost, and the pool was not empty. */
    } else {
        go_idle(fold);
    }
}

static void pass_time(struct hpu_fold *fold, const struct hpu_event *event)
{
    struct hpu_machine *machine = &fold->machine;

    if (event->time < machine->time) {
        /* A tie that came just ahead of this event is meant for it. */
        struct hpu_tie tie =
            machine->tied_after == machine->time ? machine->tie : (struct hpu_tie){0};

        hpu_fold_anomaly(fold, HPU_TIME_STEPPED_BACK, 0);
        break_off(fold);
        machine->tie = tie;
        machine->of_board = false;
    }
    if (event->time >= machine->batch_deadline)
        hpu_batch_close(fold);
    if (!machine->idle && event->time - machine->time >= HPU_IDLE_CYCLES)
        pass_silence(fold, event);

    if (machine->idle) {
        if (machine->time == 0) { /* As a break leaves it. */
            machine->cold_at = (uint32_t)machine->position;
            machine->unmatched_at = 0;
            machine->batch_in_doubt = false;
        }
        machine->midway &= event->kind != HPU_REFILL;
        machine->idle = false;
        machine->woke = machine->batch.origin = machine->batch.free = event->time;
        machine->woke_at = machine->position;
        machine->first_named = HPU_NONE;
        machine->batch.after_idle = true;
    }
    if (machine->first_named == HPU_NONE && !is_stale(event)) {
        machine->first_named = machine->position;
        machine->quiet_limit = HPU_IDLE_CYCLES;
    }
}

static void advance(struct hpu_fold *fold, const struct hpu_event *event)
{
    struct hpu_machine *machine = &fold->machine;

    if (event->time - machine->time >= machine->quiet_limit ||
        event->time >= machine->batch_deadline)
        pass_time(fold, event);
    if (is_stale(event))
        hpu_refills_note(&machine->refills, ++machine->refills.count, event->time, machine->time,
                         machine->position);
    machine->time = event->time;
    machine->of_board |= machine->after_issue && event->kind == HPU_REFILL;
    machine->after_issue = event->kind == HPU_ISSUE && hpu_insn_unit(event->word) != HPU_UNIT_SYNC;
}

static void record(struct hpu_fold *fold, const struct hpu_event *event, unsigned kind,
                   unsigned slot, const struct hpu_flight *flight)
{
    observe(fold, event, slot, flight);
    fold->machine.iops[slot].latest[kind] = event->time;
}

static void refill(struct hpu_fold *fold, const struct hpu_event *event)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned slot = machine->filling;

    machine->pool++;
    if (event->flags & HPU_EVENT_STALE) {
        slot = hpu_iop_of_stale_refill(fold);
    } else {
        if (!slot || event->sync_id != machine->filling_id)
            slot = hpu_iop_enter(fold, event);
        if (!machine->ids_step)
            hpu_iop_add_waiting(machine, event->word, slot);
    }
    record(fold, event, HPU_REFILL, slot, NULL);
}

static void issue(struct hpu_fold *fold, const struct hpu_event *event, enum hpu_unit unit)
{
    struct hpu_machine *machine = &fold->machine;
    unsigned slot =
        machine->waiting_count ? hpu_iop_of_waiting(fold, event) : hpu_iop_of_id(fold, event);
    const struct hpu_flight *flight = hpu_pairing_issue(fold, &machine->queues[unit], event, slot);

    machine->iops[slot].instructions++;
    machine->iops[slot].pbs += unit == HPU_UNIT_PBS;
    if (unit == HPU_UNIT_UNKNOWN)
        hpu_fold_anomaly(fold, HPU_UNKNOWN_OPCODE, slot);
    record(fold, event, HPU_ISSUE, slot, flight);
}

static void unlock(struct hpu_fold *fold, const struct hpu_event *event, enum hpu_unit unit)
{
    const struct hpu_flight *flight = hpu_pairing_unlock(fold, &fold->machine.queues[unit], event);

    record(fold, event, HPU_RD_UNLOCK, flight ? flight->slot : hpu_iop_of_id(fold, event), flight);
}

static void retire(struct hpu_fold *fold, const struct hpu_event *event, enum hpu_unit unit)
{
    struct hpu_machine *machine = &fold->machine;
    const struct hpu_flight *flight = hpu_pairing_retire(fold, &machine->queues[unit], event);
    unsigned slot = flight ? flight->slot : hpu_iop_of_id(fold, event);
    struct hpu_iop *iop = &machine->iops[slot];

    machine->pool--;
    if (iop->cold && (!flight || iop->first_retire == HPU_NONE ||
                      (unit == HPU_UNIT_PBS && machine->batch.size == 0)))
        hpu_iop_check_start(fold, slot, !flight);
    if (flight)
        hpu_stats_add_instruction(&fold->stats, event->word, event->time - flight->issued);
    else
        hpu_fold_anomaly(fold, HPU_NO_ISSUE, slot);
    if (unit == HPU_UNIT_PBS)
        hpu_batch_add(fold, event, flight, slot);
    iop->first_retire = HPU_MIN(iop->first_retire, event->time);
    record(fold, event, HPU_RETIRE, slot, flight);
}

static void take_iid(struct hpu_iop *iop, const struct hpu_event *sync)
{
    iop->has_iid = hpu_insn_opcode(sync->word) == HPU_OP_SYNC_17;
    iop->iid = (uint8_t)hpu_insn_get(
        sync->word, sync->flags & HPU_EVENT_SYNC_V2 ? HPU_FIELD_SYNC2_IID : HPU_FIELD_SYNC_IID);
}

static void step_sync(struct hpu_fold *fold, const struct hpu_event *event)
{
    /* hpu_sim goes on to unlock and retire a SYNC, which must not start another IOp. */
    if (event->kind > HPU_ISSUE) {
        observe(fold, event, 0, NULL);
        return;
    }
    advance(fold, event);
    if (event->kind == HPU_REFILL) {
        refill(fold, event);
        if (!is_stale(event))
            hpu_iop_sync_entered(&fold->machine, event);
        return;
    }

    hpu_syncs_issue(fold, event);

    unsigned slot = hpu_iop_of_sync(fold, event);
    fold->machine.pool--;
    fold->machine.iops[slot].syncs++;
    record(fold, event, HPU_ISSUE, slot, NULL);
    take_iid(&fold->machine.iops[slot], event);
    if (event->flags & HPU_EVENT_INNER)
        hpu_iop_inner_sync(fold, slot, event);
    else if (hpu_iop_end(fold, slot))
        go_idle(fold);
}

static void step(struct hpu_fold *fold, const struct hpu_event *event)
{
    enum hpu_unit unit = hpu_insn_unit(event->word);

    if (event->kind < HPU_REFILL || event->kind > HPU_RETIRE) {
        observe(fold, event, fold->machine.newest, NULL);
        return;
    }
    if (unit == HPU_UNIT_SYNC) {
        step_sync(fold, event);
        return;
    }
    advance(fold, event);
    if (event->kind == HPU_RETIRE)
        retire(fold, event, unit);
    else if (event->kind == HPU_RD_UNLOCK)
        unlock(fold, event, unit);
    else if (event->kind == HPU_ISSUE)
        issue(fold, event, unit);
    else
        refill(fold, event);
}

static bool is_watched(const struct hpu_fold *fold)
{
    return fold->observer && fold->observer->event && !fold->observer->hurried;
}

/* The rules take each event that stops the fast path. While it keeps stopping soon, as among lost
 * events, it is tried less often and on shorter tiles. */
void hpu_fold_events(struct hpu_fold *fold, uint64_t position, const void *events, size_t count)
{
    const uint8_t *const bytes = events;

    for (size_t done = 0, pause = 1, tile = HPU_TILE_EVENTS; done < count;) {
        const size_t offered = HPU_MIN(tile, count - done);
        const size_t taken = is_watched(fold) ? 0
                                              : hpu_fold_routine(fold, position + done,
                                                                 bytes + done * EVENT, offered);

        done += taken;
        if (taken > 0)
            tile = HPU_MIN(tile / 2 + 2 * taken + SHORT_TILE, HPU_TILE_EVENTS);
        if (taken >= SHORT_TILE)
            pause = (pause + 7) / 8;
        else
            pause = HPU_MIN((taken ? 4 : 2) * pause, LONGEST_PAUSE);

        const size_t end = taken == offered ? done : HPU_MIN(done + pause, count);
        for (; done < end; done++) {
            const struct hpu_event event = hpu_event_at(events, done);

            fold->machine.position = position + done;
            step(fold, &event);
        }
    }
}

void hpu_fold_mark(struct hpu_fold *fold, const struct hpu_mark *mark)
{
    struct hpu_machine *machine = &fold->machine;

    if (fold->observer && fold->observer->mark)
        fold->observer->mark(fold->observer->context, mark);
    switch (mark->kind) {
    case HPU_MARK_LABEL:
        hpu_text_copy(machine->next_label, sizeof machine->next_label, mark->text);
        break;
    case HPU_MARK_LOSS:
        /* More of its members may be among the lost. */
        machine->batch.partial = machine->batch.size > 0;
        break_off(fold);
        break;
    case HPU_MARK_BREAK:
        break_off(fold);
        machine->of_board = false;
        break;
    case HPU_MARK_CLOCK:
        machine->tie = mark->tie;
        if (machine->tie.hz == 0)
            machine->tie.hz = (uint64_t)(fold->params->freq_mhz * 1e6);
        machine->tied_after = machine->time;
        machine->ever_dated |= mark->tie.wall_ns != HPU_UNDATED;
        break;
    case HPU_MARK_END:
        /* What is in flight stays, for `inflight` to show. */
        hpu_batch_cut(fold);
        hpu_iop_place_all(fold);
        machine->next_label[0] = '\0';
        break;
    default:
        break;
    }
}
