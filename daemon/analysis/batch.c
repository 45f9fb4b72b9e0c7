/* A board logs no batch, so each is inferred from its members' Retires, and its start from their
 * RdUnlocks. IPIP has no batches: there a run of Retires is listed as one, and enters no figure. */
#include "daemon/analysis/fold_parts.h"

/* An inferred start is up to a few queries later than the real one. */
#define START_MARGIN_CYCLES 256

static void open_batch(struct hpu_machine *machine, const struct hpu_flight *flight, unsigned slot)
{
    struct hpu_batch *batch = &machine->batch;

    /* The PBS that excused a silence never retired, so that silence was idle after all. */
    if (flight && machine->resumed > batch->origin && flight->issued >= machine->resumed) {
        batch->origin = batch->free = machine->resumed;
        batch->after_idle = true;
    }
    batch->position = machine->position;
    batch->slot = (uint8_t)slot;
    batch->first_retire = machine->time;
    batch->first_issue = flight ? flight->issued : HPU_NONE;
    batch->first_unlock = flight ? flight->unlocked : HPU_NONE;
    /* Without this Issue, what passed for idle may have been the batch at work. */
    batch->partial = batch->after_idle && !flight;
}

void hpu_batch_add(struct hpu_fold *fold, const struct hpu_event *retire,
                   const struct hpu_flight *flight, unsigned slot)
{
    if (fold->machine.batch.size == 0) {
        open_batch(&fold->machine, flight, slot);
        fold->machine.batch.wall_ns = hpu_tie_wall_ns(&fold->machine.tie, retire->time);
    }
    hpu_batch_extend(fold, retire, flight ? flight->unlocked : HPU_NONE);
}

/* A timeout takes all that wait, unless the batch was in fact full. */
static bool left_a_pbs_waiting(const struct hpu_machine *machine, uint64_t timeout)
{
    const struct hpu_queue *queue = &machine->queues[HPU_UNIT_PBS];
    const struct hpu_batch *batch = &machine->batch;

    if (batch->cause != HPU_CAUSE_TIMEOUT || batch->start == HPU_NONE ||
        hpu_queue_length(queue) == 0 || hpu_batch_may_be_cut(machine))
        return false;

    uint64_t unlocked = hpu_queue_at(queue, 0)->unlocked;
    uint64_t start = HPU_MAX(batch->ready, hpu_batch_earliest_timer(batch) + timeout);
    return unlocked < start && start - unlocked > START_MARGIN_CYCLES;
}

static void check(struct hpu_fold *fold, const struct hpu_batch *batch)
{
    if (batch->partial) {
        const bool ipip = hpu_machine_is_ipip(&fold->machine, fold->params);

        hpu_fold_anomaly(fold, ipip ? HPU_IPIP_RUN : HPU_PARTIAL_BATCH, batch->slot);
        return;
    }
    if (batch->size > fold->params->batch_capacity)
        hpu_fold_anomaly(fold, HPU_OVERSIZE_BATCH, batch->slot);
    if (batch->start == HPU_NONE)
        hpu_fold_anomaly(fold, HPU_UNKNOWN_START, batch->slot);
    if (left_a_pbs_waiting(&fold->machine, fold->params->batch_timeout))
        hpu_fold_anomaly(fold, HPU_LEFT_WAITING, batch->slot);
}

static void count_for(struct hpu_iop *iop, const struct hpu_batch *batch, uint64_t capacity)
{
    iop->batches++;
    iop->timeouts += batch->cause == HPU_CAUSE_TIMEOUT;
    iop->members += batch->size;
    iop->places += capacity;
    iop->timeout_lost += batch->start == HPU_NONE ? 0 : hpu_batch_timeout_lost(batch);
}

void hpu_batch_close(struct hpu_fold *fold)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_batch *batch = &machine->batch;
    unsigned slot = batch->slot;

    if (batch->size == 0)
        return;
    machine->ipip = machine->batch_is_ipip || (machine->ipip && !hpu_batch_was_held(batch));
    batch->partial |= hpu_machine_is_ipip(machine, fold->params);
    hpu_batch_settle(batch, fold->params);
    check(fold, batch);

    hpu_stats_add_batch(&fold->stats, batch, fold->params->batch_capacity);
    hpu_activity_add_batch(&fold->activity, batch, fold->params);
    hpu_evidence_add(&fold->stats.evidence, machine, fold->params);
    if (!batch->partial)
        count_for(&machine->iops[slot], batch, fold->params->batch_capacity);
    if (fold->observer && fold->observer->batch)
        fold->observer->batch(fold->observer->context, batch, &machine->iops[slot]);

    *batch = (struct hpu_batch){.origin = batch->last_retire, .free = batch->first_retire};
    hpu_activity_settle(&fold->activity, machine, fold->params);
    machine->batch_deadline = HPU_NONE;
    machine->batch_in_doubt = machine->batch_is_ipip = false;
    if (!hpu_iop_is_running(machine, slot))
        hpu_iop_release_ended(fold);
}

void hpu_batch_cut(struct hpu_fold *fold)
{
    fold->machine.batch_deadline = HPU_NONE;
    hpu_batch_close(fold);
}
