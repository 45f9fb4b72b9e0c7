/* What the fold knows of the HPU at one point of a stream: the instructions in flight, the open
 * IOps and the open batch. It is bounded and holds no pointer, and checkpoint.c stores every field.
 * Times are cycles, and HPU_NONE where they are not known. */
#pragma once

#include "daemon/analysis/refills.h"
#include "hpu/event.h"
#include "hpu/model/batch.h"
#include "hpu/program/insn.h"
#include "proto/mark.h"

#define HPU_QUEUE_SIZE 128 /* Twice the scheduler's pool. */
#define HPU_IOP_SLOTS 64   /* Slot 0 stands for none. */

/* An instruction between its Issue and its Retire. */
struct hpu_flight {
    uint64_t issued, unlocked;
    uint32_t word;
    uint8_t sync_id;
    uint8_t slot; /* Its IOp's. */
};

/* One unit's flights in issue order. The counters run on, and wrap. */
struct hpu_queue {
    uint32_t head, tail;
    uint32_t next_unlock;
    uint8_t latest[256]; /* By a hash of the word: where such a word was last put. */
    struct hpu_flight flights[HPU_QUEUE_SIZE];
};

struct hpu_iop {
    uint64_t number;
    uint64_t position; /* Of its first event in the stream. */
    uint64_t start;    /* HPU_NONE while only a later IOp's sync_id shows that it exists. */
    uint64_t end;      /* The Issue of its SYNC. */
    uint64_t first_retire;
    uint64_t latest[HPU_RETIRE + 1]; /* By kind, the time of its latest event; else `start`. */
    uint64_t instructions, pbs;      /* Issued. */
    uint64_t batches, timeouts;
    uint16_t awaited_id; /* The sync_id of its first event, if that is yet to come. */
    bool sealed;         /* All of its instructions have entered the pool. */
    bool stale;          /* Its Refills do not name their instructions. */
    bool late_start;     /* Lost events hide its first, so it starts at its first Issue. */
    bool cold;           /* It is among the first after a break, */
    bool headless;       /* and it began before that break. */
    char label[HPU_LABEL_SIZE];
    uint64_t wall_ns, wall_error_ns; /* The time of day of its start, or HPU_UNDATED. */
    uint64_t gap;                    /* See hpu_iop_gap, */
    uint8_t iid;                     /* and hpu_iop_iid. */
    bool has_gap, has_iid;
    uint64_t members, places, timeout_lost; /* Of its batches: PBS, room for them, and cycles. */

    uint64_t busy;      /* At its end: for how long IOps had been open since the last one left. */
    uint64_t own;       /* Of its span: what is in that of no IOp that ended earlier, */
    bool has_own;       /* so far or in all. */
    uint64_t opened_at; /* The position at which it took its slot. */
    uint64_t first_refill; /* Its number among the stale ones, or 0. */
    uint64_t syncs;        /* Issued. */
    bool unplaced;         /* `start` and `position` may yet move back; see starts.c. */
    bool miscounted;       /* Its Refills may not be as many as its instructions and SYNCs. */
    bool mixed;     /* Some of its events may have counted for another IOp, or the reverse. */
    bool shares_id; /* It entered while an older IOp with its sync_id was in the pool, */
    bool sync_lost; /* and so did its SYNC, which will never issue. */
    uint64_t shares_id_with; /* That one's number. */
};

enum hpu_entered { HPU_ENTERED_OTHER, HPU_ENTERED_INNER_SYNC, HPU_ENTERED_SYNC };

struct hpu_machine {
    uint64_t position; /* Of the event in hand. */
    uint64_t time;     /* Of the latest event. */
    int64_t pool;      /* Refills less departures since idle. */

    /* An event this long after the last, or at this time or later, takes the slow path. */
    uint64_t quiet_limit, batch_deadline;

    bool idle;
    bool cold;            /* No IOp has ended since the last break, except just after it. */
    bool stale;           /* The Refills since that break do not name their instructions. */
    bool midway;          /* The pool was not empty at that break, and no SYNC has emptied it. */
    uint32_t cold_at;     /* The position of the first event after that break: its low bits. */
    uint64_t woke;        /* The first event after idle: its time, */
    uint64_t woke_at;     /* its position, */
    uint64_t first_named; /* and the position of the first since that named its IOp. */
    uint64_t resumed;     /* The end of the latest silence that only a PBS in flight excused. */
    struct hpu_batch batch;

    uint64_t iops_begun;
    uint64_t used_slots; /* A bit for each. */
    uint8_t slot_by_id[256];
    uint8_t newest, newest_id;
    uint8_t filling, filling_id; /* The IOp that Refills go to, and the latest Refill's sync_id. */
    uint8_t entered;             /* What that Refill was. */
    bool ids_step;               /* sync_id was seen to step after a SYNC. */
    char next_label[HPU_LABEL_SIZE];

    /* Until ids are known to step: the instructions that wait in the pool, in Refill order. */
    uint32_t waiting_count;
    uint32_t waiting_words[HPU_QUEUE_SIZE];
    uint8_t waiting_slots[HPU_QUEUE_SIZE];

    struct hpu_queue queues[HPU_UNITS];
    struct hpu_iop iops[HPU_IOP_SLOTS];

    uint64_t busy_until; /* The latest event of any IOp when the last one left; 0 after a break. */
    struct hpu_tie tie;  /* In force. */
    uint64_t tied_after; /* The time of the event before its mark. */
    bool ever_dated;
    uint32_t unmatched_at; /* As `cold_at`, of the latest unmatched event since then; or 0. */
    bool batch_in_doubt;   /* That came after the last batch closed. */
    bool batch_is_ipip;    /* A member of the open batch has HPU_EVENT_IPIP. */
    bool ipip;             /* A Retire has shown that, and no batch since has shown BPIP. */
    /* The simulator issues only when it cannot refill, so a Refill straight after an Issue shows a
     * board, or its model. With queued IOps that may happen only while the pool first fills. */
    bool of_board;    /* It outlasts a loss, but not a break, which may be another source. */
    bool after_issue; /* The latest event was the Issue of other than a SYNC. */

    struct hpu_refills refills;
    struct hpu_starts starts;
    struct hpu_syncs syncs;
};

/* Declares `slot` and runs it over the slots in use when the loop starts. */
#define HPU_EACH_SLOT(slot, machine)                   \
    for (uint64_t rest_ = (machine)->used_slots, slot; \
         rest_ && ((slot) = (uint64_t)__builtin_ctzll(rest_), true); rest_ &= rest_ - 1)

static inline uint32_t hpu_queue_length(const struct hpu_queue *queue)
{
    return queue->tail - queue->head;
}

/* The flight `index` places from the front. */
static inline const struct hpu_flight *hpu_queue_at(const struct hpu_queue *queue, uint32_t index)
{
    return &queue->flights[(queue->head + index) % HPU_QUEUE_SIZE];
}

static inline bool hpu_iop_complete(const struct hpu_iop *iop)
{
    return iop->end != HPU_NONE && !iop->headless && !iop->unplaced;
}

static inline uint64_t hpu_iop_span(const struct hpu_iop *iop)
{
    return hpu_iop_complete(iop) ? iop->end - iop->start : HPU_NONE;
}

/* For how long before its start no IOp was open. HPU_NONE for the first after a break. */
static inline uint64_t hpu_iop_gap(const struct hpu_iop *iop)
{
    return iop->has_gap ? iop->gap : HPU_NONE;
}

/* The id in its SYNC. HPU_NONE before that has issued, and up to tfhe-rs 1.6. */
static inline uint64_t hpu_iop_iid(const struct hpu_iop *iop)
{
    return iop->has_iid ? iop->iid : HPU_NONE;
}

/* The time of its latest event. */
uint64_t hpu_iop_latest(const struct hpu_iop *iop);

static inline uint64_t hpu_batch_latency(const struct hpu_batch *batch)
{
    return batch->partial ? HPU_NONE : batch->last_retire - batch->origin;
}

static inline uint64_t hpu_batch_service(const struct hpu_batch *batch)
{
    return batch->start == HPU_NONE ? HPU_NONE : batch->first_retire - batch->start;
}

static inline uint64_t hpu_batch_timeout_lost(const struct hpu_batch *batch)
{
    return batch->start == HPU_NONE ? HPU_NONE : batch->start - batch->ready;
}

/* Whether its first member waited for its last, as happens only in BPIP. In IPIP each joins the
 * pipeline within a few hundred cycles, so they retire as far apart as they came. */
static inline bool hpu_batch_was_held(const struct hpu_batch *batch)
{
    enum { JOINING_CYCLES = 2000 };
    const uint64_t opened = HPU_MAX(batch->first_unlock, batch->free);

    return opened < batch->last_unlock && batch->last_unlock < batch->first_retire &&
           batch->last_unlock - opened > batch->last_retire - batch->first_retire + JOINING_CYCLES;
}

static inline bool hpu_machine_is_ipip(const struct hpu_machine *machine,
                                       const struct hpu_params *params)
{
    return params->pbs_mode == HPU_PBS_IPIP || (machine->ipip && params->pbs_mode != HPU_PBS_BPIP);
}

const char *hpu_cause_name(enum hpu_cause cause);

uint64_t hpu_machine_in_flight(const struct hpu_machine *machine);

/* One of the latest stale Refills. */
struct hpu_refill hpu_machine_refill(const struct hpu_machine *machine, uint64_t number);
/* The earliest Refill that may yet turn out to start an IOp. If there is none, its time and
 * position are HPU_NONE. */
struct hpu_refill hpu_machine_earliest_start(const struct hpu_machine *machine);

/* As at the start of a stream in which `iops_begun` IOps have gone before. */
void hpu_machine_init(struct hpu_machine *machine, uint64_t iops_begun);
