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
};

#define HPU_SPAN_NO_STEP UINT32_MAX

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
