/* Follows each instruction from its Refill to its Retire, and notes what it waited for at each
 * step. It is driven from a fold's observer, in bounded memory and constant time an event. */
#pragma once

#include "daemon/analysis/machine.h"

/* One event of one instruction. All zeros is none. */
struct hpu_moment {
    uint64_t time;
    union {
        struct {
            uint64_t id : 56, kind : 8;
        };
        uint64_t which; /* Written whole: to read a word that was written in parts stalls. */
    };
};

/* An instruction's passage. Numbers and times are HPU_NONE where the trace does not tell. */
struct hpu_life {
    uint64_t id; /* Counts up from 1: in program order, or in Issue order if Refills are stale. */
    uint64_t iop;
    uint64_t index; /* In its IOp's program. */
    uint64_t entered, issued, unlocked, retired;
    uint64_t begun; /* When its unit took it up: for a PBS, the start of its batch. */

    struct hpu_moment room;      /* The departure that let it into the pool. */
    struct hpu_moment release;   /* The last of its locks to open. */
    struct hpu_moment read_gate; /* What its read waited for last, */
    struct hpu_moment gate;      /* and its service. Either may be its own Issue. */

    uint64_t tag; /* The caller's; starts as 0. */
    struct hpu_operands operands;
    uint32_t word;
    uint8_t flags;
    bool early; /* It was issued with a lock still shut, so events must be missing. */
};

static inline struct hpu_moment hpu_life_moment(const struct hpu_life *life, uint8_t kind,
                                                uint64_t time)
{
    return (struct hpu_moment){.time = time, .which = life->id | (uint64_t)kind << 56};
}

/* These four add up to the time from Refill to Retire. */
struct hpu_waits {
    uint64_t dependencies, dispatch, queue, service;
};

static inline uint64_t hpu_elapsed(uint64_t since, uint64_t time)
{
    return time == HPU_NONE || since > time ? HPU_NONE : time - since;
}

HPU_INLINE struct hpu_waits hpu_life_waits(const struct hpu_life *life)
{
    bool known = life->entered != HPU_NONE && life->issued != HPU_NONE && !life->early;
    uint64_t ready = known ? HPU_MAX(life->entered, life->release.time) : HPU_NONE;

    return (struct hpu_waits){hpu_elapsed(life->entered, ready), hpu_elapsed(ready, life->issued),
                              hpu_elapsed(life->issued, life->begun),
                              hpu_elapsed(life->begun, life->retired)};
}

/* Gets each life once, when no more will be learnt of it. */
typedef void hpu_life_sink(void *context, const struct hpu_life *life);

struct hpu_tracker;

struct hpu_tracker *hpu_tracker_new(hpu_life_sink *sink, void *context);
void hpu_tracker_free(struct hpu_tracker *tracker);

/* As in struct hpu_observer. The first returns the event's life, or NULL; it is valid, and has not
 * been to the sink, until the next call. */
struct hpu_life *hpu_tracker_event(struct hpu_tracker *tracker, const struct hpu_event *event,
                                   const struct hpu_iop *iop, const struct hpu_flight *flight);
void hpu_tracker_batch(struct hpu_tracker *tracker, const struct hpu_batch *batch);
void hpu_tracker_iop(struct hpu_tracker *tracker, const struct hpu_iop *iop);
void hpu_tracker_dropped(struct hpu_tracker *tracker, const struct hpu_flight *flight);
void hpu_tracker_merged(struct hpu_tracker *tracker, const struct hpu_iop *into,
                        const struct hpu_iop *from);

/* Sends all unfinished lives to the sink. */
void hpu_tracker_flush(struct hpu_tracker *tracker);

/* No life that is yet to reach the sink has a smaller id. */
uint64_t hpu_tracker_oldest(const struct hpu_tracker *tracker);
