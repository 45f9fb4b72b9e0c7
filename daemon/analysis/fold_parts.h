/* What the fold's files offer one another. */
#pragma once

#include "daemon/analysis/fold.h"

void hpu_fold_anomaly(struct hpu_fold *fold, enum hpu_anomaly anomaly, unsigned slot);

/* The fast path. It takes events for as long as they are routine, shows them to no observer, and
 * returns how many. `count` is at most HPU_TILE_EVENTS. */
size_t hpu_fold_routine(struct hpu_fold *fold, uint64_t position, const void *events, size_t count);

/* Pairing */

HPU_INLINE uint8_t hpu_queue_hash(uint32_t word)
{
    return (uint8_t)(word ^ word >> 10);
}

/* Each returns the instruction's flight; the last two, NULL if there was no Issue. */
struct hpu_flight *hpu_pairing_issue(struct hpu_fold *fold, struct hpu_queue *queue,
                                     const struct hpu_event *event, unsigned slot);
struct hpu_flight *hpu_pairing_unlock(struct hpu_fold *fold, struct hpu_queue *queue,
                                      const struct hpu_event *event);
struct hpu_flight *hpu_pairing_retire(struct hpu_fold *fold, struct hpu_queue *queue,
                                      const struct hpu_event *event);

/* Gives up on all that an IOp has in flight. */
void hpu_pairing_drop_iop(struct hpu_fold *fold, unsigned slot);

/* IOps */

/* Values of `awaited_id`. */
#define HPU_ANY_ID 0x100
#define HPU_NO_ID 0x200

static inline bool hpu_follows_idle(const struct hpu_machine *machine)
{
    return machine->first_named >= machine->position;
}

/* Returns its slot. `time` is its start, unless it follows idle or its Refills are stale. */
unsigned hpu_iop_open(struct hpu_fold *fold, uint16_t awaited_id, uint8_t id, uint64_t time);
void hpu_iop_merge(struct hpu_fold *fold, unsigned into, unsigned from);
/* Returns whether that leaves the HPU idle. */
bool hpu_iop_end(struct hpu_fold *fold, unsigned slot);
/* Reports the ended IOps and frees their slots, in the order of their ends, up to one that is
 * unplaced. One that the open batch is still to count for comes when that closes. */
void hpu_iop_release_ended(struct hpu_fold *fold);
void hpu_iop_abandon(struct hpu_fold *fold, uint64_t slot); /* Unless it has ended. */
void hpu_iop_abandon_all(struct hpu_fold *fold);
/* Lets every provisional start stand, and reports the IOps that waited only for theirs. */
void hpu_iop_place_all(struct hpu_fold *fold);
/* False if only its SYNC can be left, and that is overdue. */
bool hpu_iop_may_be_at_work(const struct hpu_machine *machine, uint64_t slot);

static inline bool hpu_iop_is_running(const struct hpu_machine *machine, uint64_t slot)
{
    return (machine->used_slots >> slot & 1) && machine->iops[slot].end == HPU_NONE;
}

/* Attribution. Each of the first six returns the slot of the event's IOp. */

unsigned hpu_iop_of_stale_refill(struct hpu_fold *fold); /* 0 if the trace does not tell. */
unsigned hpu_iop_enter(struct hpu_fold *fold, const struct hpu_event *refill);
unsigned hpu_iop_of_new_id(struct hpu_fold *fold, const struct hpu_event *event);
unsigned hpu_iop_of_waiting(struct hpu_fold *fold, const struct hpu_event *issue);
unsigned hpu_iop_of_sync(struct hpu_fold *fold, const struct hpu_event *issue);

HPU_INLINE unsigned hpu_iop_of_id(struct hpu_fold *fold, const struct hpu_event *event)
{
    unsigned slot = fold->machine.slot_by_id[event->sync_id];

    return HPU_LIKELY(slot) ? slot : hpu_iop_of_new_id(fold, event);
}

void hpu_iop_add_waiting(struct hpu_machine *machine, uint32_t word, unsigned slot);
void hpu_iop_forget_waiting(struct hpu_machine *machine, unsigned slot);
void hpu_iop_sync_entered(struct hpu_machine *machine, const struct hpu_event *refill);
void hpu_iop_inner_sync(struct hpu_fold *fold, unsigned slot, const struct hpu_event *issue);
/* The IOp that has this id, or has been kept for it; else 0. */
unsigned hpu_iop_holder(const struct hpu_machine *machine, unsigned id);
/* Opens an IOp that has entered the pool and issued nothing. */
void hpu_iop_reserve(struct hpu_fold *fold, uint8_t id);
/* The same for one whose id is still that of `older`, which gets the events of both until it
 * ends. */
void hpu_iop_share_id(struct hpu_fold *fold, unsigned older, uint8_t id);

/* Traces that begin midway */

#define HPU_EXCUSED_REFILLS 1 /* A board's first record is sometimes missing. */

/* Within a pool's worth of events after the last break. */
bool hpu_is_early(const struct hpu_machine *machine, uint64_t position);
bool hpu_may_predate_trace(const struct hpu_machine *machine, const struct hpu_iop *iop);
void hpu_note_midway(struct hpu_machine *machine);
/* Looks for signs that the IOp's trace began in mid-work. `unissued`: it has a Retire with no
 * Issue. */
void hpu_iop_check_start(struct hpu_fold *fold, unsigned slot, bool unissued);

/* Starts */

static inline bool hpu_woke_at_stale_refill(const struct hpu_machine *machine)
{
    return machine->first_named != machine->woke_at;
}

/* For an IOp that has had no event yet. */
void hpu_start_set(const struct hpu_machine *machine, struct hpu_iop *iop, uint64_t time);
/* For one that has just opened; the second only if Refills are stale. */
void hpu_start_after_idle(struct hpu_machine *machine, struct hpu_iop *iop);
void hpu_start_queued(struct hpu_machine *machine, struct hpu_iop *iop, uint8_t id);
/* Places the IOps that waited for this one, which has ended or been abandoned. */
void hpu_start_pass_on(struct hpu_machine *machine, const struct hpu_iop *iop);
void hpu_start_give_up(struct hpu_machine *machine, struct hpu_iop *iop);

/* SYNCs among stale Refills */

/* `id` is that of the first event since idle that has one. */
void hpu_syncs_after_idle(struct hpu_machine *machine, uint8_t id);
/* Catches up with the Refills. It may open and abandon IOps. */
void hpu_syncs_read(struct hpu_fold *fold);
void hpu_syncs_issue(struct hpu_fold *fold, const struct hpu_event *issue);
/* The first Refill of the IOp that opens with this id, or NULL. `before` is the IOp that
 * entered before it, if that is still in the machine. */
const struct hpu_refill *hpu_syncs_take_entry(struct hpu_machine *machine, uint8_t id,
                                              const struct hpu_iop *before);

/* Batches */

/* `flight` is NULL if the PBS had no Issue. */
void hpu_batch_add(struct hpu_fold *fold, const struct hpu_event *retire,
                   const struct hpu_flight *flight, unsigned slot);
/* Does nothing if none is open. */
void hpu_batch_close(struct hpu_fold *fold);
/* The same where the stream breaks off, with no event to show that the batch was over. */
void hpu_batch_cut(struct hpu_fold *fold);

/* hpu_batch_add, for a batch that is open. */
HPU_INLINE void hpu_batch_extend(struct hpu_fold *fold, const struct hpu_event *retire,
                                 uint64_t unlocked)
{
    struct hpu_batch *batch = &fold->machine.batch;

    batch->size++;
    batch->last_retire = retire->time;
    batch->last_unlock = unlocked;
    batch->flushed |= (retire->word & HPU_FLUSH_BIT) != 0;
    fold->machine.batch_is_ipip |= (retire->flags & HPU_EVENT_IPIP) != 0;
    fold->machine.batch_deadline = retire->time + fold->params->threshold;
}
