/* The canonical span: one timed piece of work from any profiler, and the record that travels on
 * the socket. On each track, spans are sent in the order in which they end, so a child comes
 * before its parent. */
#pragma once

#include "base/util.h"

enum hpu_span_role {
    HPU_SPAN_WORK,
    HPU_SPAN_SUMMARY, /* Derived from other spans, so not counted as work. */
    HPU_SPAN_RUN,     /* A whole training run. */
    HPU_SPAN_EPOCH,
    HPU_SPAN_STEP,  /* A training step, or batch. */
    HPU_SPAN_MODEL, /* One inference of a whole model; nanoseconds even in a stream of cycles. */
};

enum hpu_span_flag {
    HPU_SPAN_HAS_START = 1,
    HPU_SPAN_COMPUTES = 2, /* A device's task; the next is one that communicates. */
    HPU_SPAN_COMMUNICATES = 4,
    HPU_SPAN_IN_CHAIN = 8, /* `items` numbers the asynchronous chain that it nests in. */
};

#define HPU_SPAN_NO_STEP UINT32_MAX

/* Where a track is: on which of a job's processes, and on which of that one's devices. Each is its
 * number plus one, so that all zeros says nothing. */
struct hpu_site {
    uint32_t rank, device;
};

#define HPU_SITE_LIMIT (UINT32_C(1) << 31)

/* A field of a site for this number; 0 if it is past the limit. */
static inline uint32_t hpu_site_field(uint64_t number)
{
    return number < HPU_SITE_LIMIT ? (uint32_t)number + 1 : 0;
}

struct hpu_span {
    int64_t start;
    uint64_t duration;
    uint64_t self;  /* The duration less that of its direct children. */
    uint64_t items; /* Samples in a batch; 0 if not known. */
    /* Numbers that the writer has defined with a name mark. 0 stands for none. */
    uint32_t name;
    uint32_t type;
    uint32_t category;
    uint32_t track;
    uint32_t detail; /* Further fields, as text. */
    uint32_t step;   /* The step that it is or belongs to, or HPU_SPAN_NO_STEP; */
    uint32_t epoch;  /* likewise. */
    uint16_t depth;  /* How many spans of its track contain it. */
    uint8_t role;
    uint8_t flags;
};

_Static_assert(sizeof(struct hpu_span) == 64, "the wire format");
