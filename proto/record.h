/* What a stream holds. The numbers are stored in captures, and the names travel on the socket. */
#pragma once

#include "base/text.h"
#include "hpu/event.h"
#include "proto/span.h"

enum hpu_record_type {
    HPU_RECORD_NONE,
    HPU_RECORD_EVENT,      /* "hpu": struct hpu_event */
    HPU_RECORD_SPAN,       /* "span": struct hpu_span, in nanoseconds */
    HPU_RECORD_CYCLE_SPAN, /* "cycle-span": struct hpu_span, in cycles */
    HPU_RECORD_TYPES,
};

#define HPU_STREAM_NAME_SIZE 256

static inline size_t hpu_record_size(enum hpu_record_type type)
{
    return type == HPU_RECORD_EVENT ? sizeof(struct hpu_event) : sizeof(struct hpu_span);
}

const char *hpu_record_name(enum hpu_record_type type);
enum hpu_record_type hpu_record_named(struct hpu_text name);
