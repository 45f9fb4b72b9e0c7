/* The express lane. Nearly every event is the one that its unit's queue expects, in an IOp that is
 * already open. This loop takes just those, with its state in registers and no call in it, and
 * stops before any other event, having changed nothing for it. The rules are in fold.c, and a test
 * holds the two to the same result. */
#include "daemon/analysis/fold_parts.h"

HPU_INLINE bool has_bucket(const struct hpu_histogram *histogram, uint32_t bucket)
{
    return bucket - histogram->first < histogram->length;
}

HPU_INLINE bool issue(struct hpu_machine *machine, const struct hpu_event *event, unsigned unit,
                      struct hpu_issued *issued)
{
    struct hpu_queue *queue = &machine->queues[unit];
    uint32_t word = event->word, tail = queue->tail;
    uint8_t id = event->sync_id, slot = machine->slot_by_id[id];
    uint8_t *latest = hpu_queue_latest(queue, word);

    if (HPU_UNLIKELY(!slot || tail - queue->head == HPU_QUEUE_SIZE))
        return false;
    if (HPU_UNLIKELY(hpu_queue_holds(queue, *latest, word)))
        return false;
    if (issued) {
        if (HPU_UNLIKELY(issued[slot].next == issued[slot].end))
            return false;
        *issued[slot].next++ = word;
    }

    struct hpu_flight *flight = &queue->flights[tail % HPU_QUEUE_SIZE];
    struct hpu_iop *iop = &machine->iops[slot];
    flight->issued = iop->latest[HPU_ISSUE] = event->time;
    flight->unlocked = HPU_NONE;
    flight->word = word;
    flight->sync_id = id;
    iop->instructions++;
    queue->tail = tail + 1;
    *latest = (uint8_t)tail;
    flight->slot = slot;
    if (unit == HPU_UNIT_PBS)
        iop->pbs++;
    return true;
}

HPU_INLINE bool unlock(struct hpu_machine *machine, const struct hpu_event *event, unsigned unit)
{
    struct hpu_queue *queue = &machine->queues[unit];
    uint32_t next = queue->next_unlock;
    struct hpu_flight *flight = &queue->flights[next % HPU_QUEUE_SIZE];

    if (HPU_UNLIKELY(next - queue->head >= hpu_queue_length(queue) ||
                     !hpu_flight_is(flight, event)))
        return false;
    queue->next_unlock = next + 1;
    flight->unlocked = machine->iops[flight->slot].latest[HPU_RD_UNLOCK] = event->time;
    return true;
}

HPU_INLINE bool retire(struct hpu_fold *fold, const struct hpu_event *event, unsigned unit)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_queue *queue = &machine->queues[unit];
    const struct hpu_flight *flight = hpu_queue_at(queue, 0);
    struct hpu_iop *iop = &machine->iops[flight->slot];
    struct hpu_histogram *by_opcode = &fold->stats.opcodes[hpu_insn_opcode(event->word)];
    uint64_t time = event->time, latency = time - flight->issued;
    uint32_t bucket = hpu_bucket_of(latency);

    if (HPU_UNLIKELY(queue->head == queue->tail || !hpu_flight_is(flight, event) ||
                     !has_bucket(by_opcode, bucket) || iop->first_retire == HPU_NONE))
        return false;
    if (unit == HPU_UNIT_PBS) {
        unsigned lut = hpu_insn_lut(event->word);

        if (machine->batch.size == 0 || lut >= fold->stats.lut_count ||
            !has_bucket(&fold->stats.luts[lut], bucket))
            return false;
        hpu_histogram_add_within(&fold->stats.luts[lut], bucket, latency);
        hpu_batch_extend(fold, event, flight);
    }
    hpu_histogram_add_within(by_opcode, bucket, latency);
    iop->latest[HPU_RETIRE] = time;
    queue->head++;
    machine->pool--;
    return true;
}

HPU_INLINE bool pair(struct hpu_fold *fold, const struct hpu_event *event, unsigned unit,
                     struct hpu_issued *issued)
{
    if (event->kind == HPU_RETIRE)
        return retire(fold, event, unit);
    if (event->kind == HPU_RD_UNLOCK)
        return unlock(&fold->machine, event, unit);
    return event->kind == HPU_ISSUE && issue(&fold->machine, event, unit, issued);
}

const struct hpu_event *hpu_fold_express(struct hpu_fold *fold, uint64_t position,
                                         const struct hpu_event *event, const struct hpu_event *end)
{
    struct hpu_machine *machine = &fold->machine;
    uint32_t expected_refill = hpu_routine_refill(machine);
    struct hpu_iop *filling = hpu_routine_filling(machine);
    struct hpu_issued *issued = fold->observer ? fold->observer->issued : NULL;
    const struct hpu_event *const first = event;
    uint64_t time = machine->time, refills = machine->refills.count;

    if (!hpu_is_routine_time(machine))
        return event;
    for (; event < end; time = event++->time) {
        unsigned unit = hpu_insn_unit(event->word);

        if (HPU_UNLIKELY(event->time - time >= HPU_IDLE_CYCLES ||
                         event->time >= machine->batch_deadline))
            break;
        if (event->kind == HPU_REFILL) {
            if (HPU_UNLIKELY(unit == HPU_UNIT_SYNC ||
                             (event->flags | (uint32_t)event->sync_id << 8) != expected_refill))
                break;
            filling->latest[HPU_REFILL] = event->time;
            machine->pool++;
            if (expected_refill == HPU_EVENT_STALE)
                hpu_refills_note(&machine->refills, ++refills, event->time, time,
                                 position + (size_t)(event - first));
        } else if (HPU_UNLIKELY(unit >= HPU_UNIT_UNKNOWN || !pair(fold, event, unit, issued))) {
            break;
        }
    }
    machine->time = time;
    machine->refills.count = refills;
    return event;
}
