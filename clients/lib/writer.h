/* The calls under the public API, which take any record type and any mark. They are not exported:
 * our own programs use them to pass on what a capture or a profile holds. */
#pragma once

#include "clients/lib/hputrace.h"
#include "proto/mark.h"
#include "proto/record.h"

struct hputrace *hpu_writer_new(const char *stream, enum hpu_record_type type);

int hpu_writer_records(struct hputrace *writer, const void *records, size_t count);
/* Fails with -1, or with this if a later try may succeed. */
#define HPU_WRITER_NO_MEMORY (-2)
int hpu_writer_mark(struct hputrace *writer, const struct hpu_mark *mark);

/* Before it is opened: there is to be no break between the stream's events and this writer's. */
void hpu_writer_resume(struct hputrace *writer);
/* Likewise: there is to be none if the stream's latest cursor has this id, and a text. */
void hpu_writer_set_source(struct hputrace *writer, uint64_t source);
/* Likewise, for the next call to work. */
void hpu_writer_keep_opened(struct hputrace *writer);
/* Appends the daemon's `opened` message, which says where the stream ends. Returns 1, or 0 if
 * the daemon has yet to answer, or -1 if it has refused. */
int hpu_writer_opened(struct hputrace *writer, struct hpu_buf *message);

/* How many records and marks have been dropped so far, for want of room under NEVER_WAIT. */
struct hpu_drops {
    uint64_t records, marks;
};

struct hpu_drops hpu_writer_drops(struct hputrace *writer);

/* While paused there are no heartbeats, so the stream reads as feed-lost: for a feed whose
 * source has gone away. */
void hpu_writer_pause_heartbeat(struct hputrace *writer, bool paused);

/* NULL unless the handle is from hputrace_new_spans, and from this process. */
struct hpu_timing *hpu_writer_timing(const struct hputrace *writer);
/* Once it has been opened: makes the sender thread look for work now. Takes no lock. */
void hpu_writer_wake(struct hputrace *writer);

/* Makes `reason` the handle's error, and returns -1. */
int hpu_writer_refuse(struct hputrace *writer, const char *reason);

/* hputrace_error, with its fault. */
const struct hpu_error *hpu_writer_error(const struct hputrace *writer);
