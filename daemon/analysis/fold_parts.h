/* What the fold's files offer one another. Each has a fast path, which is inline here, for the
 * event that a healthy scheduler logs next; the rest is in pairing.c, iop.c and batch.c. */
#pragma once

#include "daemon/analysis/fold.h"

void hpu_fold_anomaly(struct hpu_fold *fold, enum hpu_anomaly anomaly, unsigned slot);

/* Pairing */

/* Gives up on the first `count` flights of a queue, on one of them, or on all of an IOp. */
void hpu_pairing_drop_front(struct hpu_fold *fold, struct hpu_queue *queue, uint32_t count);
void hpu_pairing_drop(struct hpu_fold *fold, struct hpu_queue *queue, uint32_t index);
void hpu_pairing_drop_iop(struct hpu_fold *fold, unsigned slot);

struct hpu_flight *hpu_pairing_seek_unlock(struct hpu_fold *fold, struct hpu_queue *queue,
                                           const struct hpu_event *event);
bool hpu_pairing_seek_retire(struct hpu_fold *fold, struct hpu_queue *queue,
                             const struct hpu_event *event);

HPU_INLINE bool hpu_flight_is(const struct hpu_flight *flight, const struct hpu_event *event)
{
    return flight->word == event->word && flight->sync_id == event->sync_id;
}

HPU_INLINE struct hpu_flight *hpu_pairing_issue(struct hpu_fold *fold, struct hpu_queue *queue,
                                                const struct hpu_event *event, unsigned slot)
{
    uint8_t *latest = &queue->latest[(uint8_t)(event->word ^ event->word >> 10)];
    uint32_t index = (uint8_t)(*latest - queue->head);
    bool queued = index < hpu_queue_length(queue);
    bool alike = hpu_queue_at(queue, index)->word == event->word;

    /* Identical words share a destination, so one still in flight has lost its Retire. */
    if (HPU_UNLIKELY(queued & alike))
        hpu_pairing_drop(fold, queue, index);
    if (HPU_UNLIKELY(hpu_queue_length(queue) == HPU_QUEUE_SIZE))
        hpu_pairing_drop_front(fold, queue, 1);

    *latest = (uint8_t)queue->tail;
    struct hpu_flight *flight = &queue->flights[queue->tail++ % HPU_QUEUE_SIZE];
    flight->issued = event->time;
    flight->unlocked = HPU_NONE;
    flight->word = event->word;
    flight->sync_id = event->sync_id;
    flight->slot = (uint8_t)slot;
    return flight;
}

/* These two return NULL if there was no Issue. */
HPU_INLINE struct hpu_flight *hpu_pairing_unlock(struct hpu_fold *fold, struct hpu_queue *queue,
                                                 const struct hpu_event *event)
{
    struct hpu_flight *flight = &queue->flights[queue->next_unlock % HPU_QUEUE_SIZE];

    if (HPU_UNLIKELY(queue->next_unlock - queue->head >= hpu_queue_length(queue) ||
                     !hpu_flight_is(flight, event)) &&
        !(flight = hpu_pairing_seek_unlock(fold, queue, event)))
        return NULL;
    queue->next_unlock++;
    flight->unlocked = event->time;
    return flight;
}

HPU_INLINE struct hpu_flight *hpu_pairing_retire(struct hpu_fold *fold, struct hpu_queue *queue,
                                                 const struct hpu_event *event)
{
    if (HPU_UNLIKELY(queue->head == queue->tail || !hpu_flight_is(hpu_queue_at(queue, 0), event)) &&
        !hpu_pairing_seek_retire(fold, queue, event))
        return NULL;
    return &queue->flights[queue->head++ % HPU_QUEUE_SIZE];
}

/* IOps. Each of the first five returns the slot of the event's IOp. */

unsigned hpu_iop_of_stale_refill(struct hpu_fold *fold); /* 0 if the trace does not tell. */
unsigned hpu_iop_enter(struct hpu_fold *fold, const struct hpu_event *refill);
unsigned hpu_iop_of_new_id(struct hpu_fold *fold, const struct hpu_event *event);
unsigned hpu_iop_of_waiting(struct hpu_fold *fold, const struct hpu_event *issue);
unsigned hpu_iop_of_sync(struct hpu_fold *fold, const struct hpu_event *issue);

void hpu_iop_add_waiting(struct hpu_machine *machine, uint32_t word, unsigned slot);
void hpu_iop_sync_entered(struct hpu_machine *machine, const struct hpu_event *refill);
void hpu_iop_inner_sync(struct hpu_fold *fold, unsigned slot, const struct hpu_event *issue);
/* Returns whether that leaves the HPU idle. */
bool hpu_iop_end(struct hpu_fold *fold, unsigned slot);
/* Reports an ended IOp and frees its slot, unless the open batch is still to count for it. */
void hpu_iop_release_if_done(struct hpu_fold *fold, unsigned slot);
void hpu_iop_abandon_all(struct hpu_fold *fold);

HPU_INLINE unsigned hpu_iop_of_id(struct hpu_fold *fold, const struct hpu_event *event)
{
    unsigned slot = fold->machine.slot_by_id[event->sync_id];

    return HPU_LIKELY(slot) ? slot : hpu_iop_of_new_id(fold, event);
}

/* Batches */

void hpu_batch_open(struct hpu_machine *machine, const struct hpu_flight *flight, unsigned slot);
/* Does nothing if none is open. */
void hpu_batch_close(struct hpu_fold *fold);

HPU_INLINE void hpu_batch_add(struct hpu_fold *fold, const struct hpu_event *retire,
                              const struct hpu_flight *flight, unsigned slot)
{
    struct hpu_machine *machine = &fold->machine;
    struct hpu_batch *batch = &machine->batch;

    if (batch->size++ == 0)
        hpu_batch_open(machine, flight, slot);
    batch->last_retire = retire->time;
    batch->last_unlock = flight ? flight->unlocked : HPU_NONE;
    batch->flushed |= (retire->word & HPU_FLUSH_BIT) != 0;
    machine->batch_deadline = retire->time + fold->params->threshold;
}
