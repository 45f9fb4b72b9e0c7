/* Pairing. A unit retires in issue order, so a Retire from further back in its queue
 * proves that those in front of it have lost theirs. */
#include "daemon/analysis/fold_parts.h"

static struct hpu_flight *flight_at(struct hpu_queue *queue, uint32_t index)
{
    return &queue->flights[(queue->head + index) % HPU_QUEUE_SIZE];
}

static void move_to_front(struct hpu_queue *queue, uint32_t index)
{
    struct hpu_flight moved = *flight_at(queue, index);

    for (; index > 0; index--)
        *flight_at(queue, index) = *flight_at(queue, index - 1);
    *flight_at(queue, 0) = moved;
    queue->next_unlock = queue->tail; /* The next RdUnlock finds its place again. */
}

static void drop_front(struct hpu_fold *fold, struct hpu_queue *queue, uint32_t count)
{
    const struct hpu_observer *observer = fold->observer;

    for (; count > 0; count--, queue->head++) {
        const struct hpu_flight *flight = flight_at(queue, 0);

        hpu_fold_anomaly(fold, HPU_NO_RETIRE, flight->slot);
        if (observer && observer->dropped)
            observer->dropped(observer->context, flight, &fold->machine.iops[flight->slot]);
        fold->machine.pool--;
    }
}

static void drop(struct hpu_fold *fold, struct hpu_queue *queue, uint32_t index)
{
    move_to_front(queue, index);
    drop_front(fold, queue, 1);
}

void hpu_pairing_drop_iop(struct hpu_fold *fold, unsigned slot)
{
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++) {
        struct hpu_queue *queue = &fold->machine.queues[unit];

        for (uint32_t index = 0; index < hpu_queue_length(queue);) {
            if (flight_at(queue, index)->slot == slot)
                drop(fold, queue, index);
            else
                index++;
        }
    }
}

struct hpu_flight *hpu_pairing_issue(struct hpu_fold *fold, struct hpu_queue *queue,
                                     const struct hpu_event *event, unsigned slot)
{
    uint8_t *latest = &queue->latest[hpu_queue_hash(event->word)];
    const uint8_t index = (uint8_t)(*latest - queue->head);

    /* Identical words share a destination, so one still in flight has lost its Retire. */
    if (index < hpu_queue_length(queue) && flight_at(queue, index)->word == event->word)
        drop(fold, queue, index);
    if (hpu_queue_length(queue) == HPU_QUEUE_SIZE)
        drop_front(fold, queue, 1);

    *latest = (uint8_t)queue->tail;
    struct hpu_flight *flight = &queue->flights[queue->tail++ % HPU_QUEUE_SIZE];
    flight->issued = event->time;
    flight->unlocked = HPU_NONE;
    flight->word = event->word;
    flight->sync_id = event->sync_id;
    flight->slot = (uint8_t)slot;
    return flight;
}

static bool is_of(const struct hpu_flight *flight, const struct hpu_event *event)
{
    return flight->word == event->word && flight->sync_id == event->sync_id;
}

/* Tries `*index` first. Then from the back: of two alike, the older has lost its Retire. */
static bool find(struct hpu_queue *queue, const struct hpu_event *event, uint32_t *index)
{
    if (*index < hpu_queue_length(queue) && is_of(flight_at(queue, *index), event))
        return true;
    for (*index = hpu_queue_length(queue); (*index)-- > 0;)
        if (is_of(flight_at(queue, *index), event))
            return true;
    return false;
}

struct hpu_flight *hpu_pairing_unlock(struct hpu_fold *fold, struct hpu_queue *queue,
                                      const struct hpu_event *event)
{
    uint32_t expected = queue->next_unlock - queue->head, index = expected;

    if (!find(queue, event, &index))
        return NULL;

    struct hpu_flight *flight = flight_at(queue, index);
    if (index != expected && flight->unlocked != HPU_NONE) {
        /* A second RdUnlock is another run of the word: a Retire and an Issue are both lost. */
        drop(fold, queue, index);
        return NULL;
    }
    queue->next_unlock = queue->head + index + 1;
    flight->unlocked = event->time;
    return flight;
}

struct hpu_flight *hpu_pairing_retire(struct hpu_fold *fold, struct hpu_queue *queue,
                                      const struct hpu_event *event)
{
    uint32_t index = 0;

    if (!find(queue, event, &index))
        return NULL;
    if (hpu_insn_unit(event->word) == HPU_UNIT_UNKNOWN)
        move_to_front(queue, index); /* These may belong to several units. */
    else
        drop_front(fold, queue, index);
    return &queue->flights[queue->head++ % HPU_QUEUE_SIZE];
}
