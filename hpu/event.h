/* The canonical HPU event. Readers turn every layout and dialect into it; it is also the record
 * that travels on the socket. */
#pragma once

#include <string.h>

#include "base/util.h"

enum hpu_event_kind {
    HPU_REFILL = 1,
    HPU_ISSUE,
    HPU_RD_UNLOCK,
    HPU_RETIRE,
    /* Only a simulator logs these. They are listed, and enter no figure. */
    HPU_BATCH_START, /* word: the processing element << 16 | the batch's size */
    HPU_REQ_TIMEOUT, /* word: cycles until the timer fires */
    HPU_DEL_TIMEOUT,
    HPU_TIMEOUT,
};

enum hpu_event_flag {
    HPU_EVENT_STALE = 1,   /* A board's Refill: word and sync_id say nothing. Readers zero them. */
    HPU_EVENT_INNER = 2,   /* A SYNC that does not end its IOp. */
    HPU_EVENT_SYNC_V2 = 4, /* A SYNC word in the format that follows tfhe-rs 1.7. */
    HPU_EVENT_IPIP = 8,    /* The Retire of a PBS that is known to have run in IPIP. */
};

struct hpu_event {
    uint64_t time; /* Cycles, unwrapped. */
    uint32_t word;
    uint8_t kind;
    uint8_t flags;
    uint8_t sync_id; /* The low bits of the source's counter. */
    uint8_t reserved;
};

_Static_assert(sizeof(struct hpu_event) == 16, "the wire format");

/* Of events that need not be aligned. */
static inline struct hpu_event hpu_event_at(const void *events, size_t index)
{
    struct hpu_event event;

    memcpy(&event, (const char *)events + index * sizeof event, sizeof event);
    return event;
}

/* Its last four bytes. */
static inline uint32_t hpu_event_rest(const struct hpu_event *event)
{
    uint32_t rest;

    memcpy(&rest, (const char *)event + offsetof(struct hpu_event, kind), sizeof rest);
    return rest;
}

/* Of the text that names an IOp, with its terminator. */
#define HPU_LABEL_SIZE 128

/* "Refill", "BatchStart" and so on; "Unknown" for any other kind. */
const char *hpu_event_name(unsigned kind);
