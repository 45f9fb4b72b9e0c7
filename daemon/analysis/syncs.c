/* Which of a board's stale Refills are SYNCs. Its scheduler runs queries back to back, and all take
 * a multiple of 13 cycles but a Retire and the Refill of an instruction. An event is stamped at its
 * query's end, so the gap before a Refill, modulo 13, tells what entered.
 *
 * That gives the start of a queued IOp where counting cannot, after lost events. And only that
 * shows a collision: sync_id has four bits, so an IOp shares its id with the 16th after it. If the
 * newer SYNC enters while the older is in the pool, the older may issue early and the newer never
 * does.
 *
 * The fast path only notes Refills. They are read here when an IOp opens and when a SYNC issues,
 * one of which comes within a pool's worth of Refills after each SYNC. Any gap that breaks the
 * rule, as on another scheduler, ends the following until the place is found again. */
#include "daemon/analysis/fold_parts.h"

#define PROVING_GAPS 16 /* Three in 13 fit by chance. */

static uint16_t bit_of(unsigned id)
{
    return (uint16_t)(1U << id % HPU_BOARD_IDS);
}

static void follow_from(struct hpu_syncs *syncs, uint64_t number, uint8_t id)
{
    syncs->following = id < HPU_BOARD_IDS;
    syncs->confirmed = syncs->after_sync = false;
    syncs->read = number - 1;
    syncs->id = id % HPU_BOARD_IDS;
    syncs->in_pool = syncs->entered = 0;
}

void hpu_syncs_after_idle(struct hpu_machine *machine, uint8_t id)
{
    follow_from(&machine->syncs, machine->refills.woke + 1, id);
    machine->syncs.following &= hpu_woke_at_stale_refill(machine) && !machine->midway;
}

/* The next id has come round to an IOp whose SYNC has not been seen to issue. */
static void enter_twice(struct hpu_fold *fold, struct hpu_refill refill)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_syncs *syncs = &machine->syncs;

    /* Those between the two take their numbers first. */
    while (syncs->following && (syncs->entered & bit_of(machine->newest_id + 1U))) {
        machine->newest_id = (uint8_t)((machine->newest_id + 1) % HPU_BOARD_IDS);
        hpu_iop_reserve(fold, machine->newest_id);
    }

    const unsigned older = hpu_iop_holder(machine, syncs->id);
    syncs->firsts[syncs->id] = refill;
    syncs->entered |= bit_of(syncs->id);
    if (older && hpu_iop_may_be_at_work(machine, older)) {
        hpu_iop_share_id(fold, older, syncs->id);
    } else {
        syncs->in_pool &= (uint16_t)~bit_of(syncs->id);
        hpu_iop_abandon(fold, older);
    }
}

static void enter(struct hpu_fold *fold, struct hpu_refill refill)
{
    struct hpu_syncs *syncs = &fold->machine.syncs;

    if (syncs->in_pool & bit_of(syncs->id)) {
        enter_twice(fold, refill);
    } else if (!hpu_iop_holder(&fold->machine, syncs->id)) { /* Else an inner SYNC came before. */
        syncs->firsts[syncs->id] = refill;
        syncs->entered |= bit_of(syncs->id);
    }
}

static void add_sync(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_syncs *syncs = &machine->syncs;
    struct hpu_iop *newest = &machine->iops[machine->newest];

    if ((syncs->in_pool & bit_of(syncs->id)) && newest->shares_id && !newest->sync_lost) {
        newest->sync_lost = true;
        hpu_fold_anomaly(fold, HPU_SYNC_COLLISION, machine->newest);
    }
    syncs->in_pool |= bit_of(syncs->id);
    syncs->id = (uint8_t)((syncs->id + 1) % HPU_BOARD_IDS);
}

void hpu_syncs_read(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;
    const struct hpu_refills *refills = &machine->refills;
    struct hpu_syncs *syncs = &machine->syncs;

    if (syncs->read + 1 < hpu_refills_oldest(refills)) {
        syncs->read = hpu_refills_oldest(refills) - 1;
        syncs->following &= !syncs->after_sync;
    }
    while (syncs->following && syncs->read < refills->count) {
        const enum hpu_refill_gap gap = hpu_refills_gap(refills, syncs->read + 1);

        /* One IOp with many inner SYNCs also takes the ids round. An Issue tells which it is. */
        if (syncs->after_sync && (syncs->in_pool & bit_of(syncs->id)) &&
            (syncs->inner_issued || !syncs->closing_issued)) {
            syncs->following = !syncs->inner_issued;
            return;
        }
        syncs->read++;
        if (syncs->after_sync)
            enter(fold, hpu_machine_refill(machine, syncs->read));
        syncs->confirmed |= gap == HPU_GAP_INSTRUCTION;
        if (gap == HPU_GAP_IRREGULAR || (syncs->after_sync && !syncs->confirmed))
            syncs->following = false;
        else if (gap == HPU_GAP_SYNC)
            add_sync(fold);
        syncs->after_sync = gap == HPU_GAP_SYNC;
    }
}

void hpu_syncs_issue(struct hpu_fold *fold, const struct hpu_event *issue)
{
    struct hpu_syncs *syncs = &fold->machine.syncs;

    syncs->inner_issued |= (issue->flags & HPU_EVENT_INNER) != 0;
    syncs->closing_issued |= !(issue->flags & HPU_EVENT_INNER);
    /* The last in the pool has no IOp behind it. */
    syncs->following &= fold->machine.pool > 1 || (issue->flags & HPU_EVENT_INNER);
    if (!syncs->following)
        return;
    hpu_syncs_read(fold);
    syncs->following &= issue->sync_id < HPU_BOARD_IDS && (syncs->in_pool & bit_of(issue->sync_id));
    syncs->proven |= syncs->following && syncs->read - fold->machine.refills.woke >= PROVING_GAPS;
    syncs->in_pool &= (uint16_t)~bit_of(issue->sync_id);
    if (issue->flags & HPU_EVENT_INNER)
        syncs->entered &= (uint16_t)~bit_of(issue->sync_id + 1U);
}

/* The SYNC of `before`, which has not issued, is among the last pool's worth of Refills. If those
 * hold only one, that is the place. */
static void find_place(struct hpu_machine *machine, uint8_t id, const struct hpu_iop *before)
{
    const struct hpu_refills *refills = &machine->refills;
    struct hpu_syncs *syncs = &machine->syncs;
    uint64_t found = 0;

    if (refills->count - refills->woke <= HPU_POOL_SIZE || id >= HPU_BOARD_IDS)
        return;
    for (uint64_t number = hpu_refills_oldest(refills); number <= refills->count; number++) {
        const enum hpu_refill_gap gap = hpu_refills_gap(refills, number);

        if (gap == HPU_GAP_IRREGULAR || (gap == HPU_GAP_SYNC && found))
            return;
        found = gap == HPU_GAP_SYNC ? number : found;
    }
    if (found <= before->first_refill || found == refills->count)
        return;
    follow_from(syncs, refills->count + 1, id);
    syncs->confirmed = true;
    syncs->firsts[id] = hpu_machine_refill(machine, found + 1);
    syncs->entered = bit_of(id);
    for (unsigned other = 0; other < HPU_BOARD_IDS; other++)
        if (other != id && hpu_iop_holder(machine, other))
            syncs->in_pool |= bit_of(other);
}

const struct hpu_refill *hpu_syncs_take_entry(struct hpu_machine *machine, uint8_t id,
                                              const struct hpu_iop *before)
{
    struct hpu_syncs *syncs = &machine->syncs;

    syncs->following &= id < HPU_BOARD_IDS && (syncs->entered & bit_of(id));
    if (!syncs->following && before && before->end == HPU_NONE)
        find_place(machine, id, before);
    if (!syncs->following)
        return NULL;
    syncs->entered &= (uint16_t)~bit_of(id);
    return &syncs->firsts[id];
}
