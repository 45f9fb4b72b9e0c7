/* Events as lists, which is how they are written. docs/development/capture.md has the layout.
 *
 * An event's class is its unit and its kind, and each class has a list of its words. A unit's
 * instructions pass every stage in much the same order, so each of its lists is told as jumps
 * through the one before, and only a word that is not found there is spelt out.
 *
 * A time step takes one byte, two more if it is long, and eight more if it is far. The last four
 * bytes of an event, its rest, are kept only where they differ from those of its class's last. */
#pragma once

#include "hpu/event_sort.h"
#include "proto/columns.h"

#define HPU_LIST_STAGES 4   /* Classes of one unit. The first of them has no jumps. */
#define HPU_LIST_LONG 0xff  /* In the column of short steps, */
#define HPU_LIST_FAR 0xffff /* in that of long ones, */
#define HPU_LIST_SPELT 0x80 /* and in that of jumps, which are otherwise signed. */

/* How many items these columns have. It comes first. */
struct hpu_list_counts {
    uint32_t longs, fars, changes, spelt;
};

struct __attribute__((packed)) hpu_list_change {
    uint16_t gap; /* Events since the last change. */
    uint32_t rest;
};

_Static_assert(HPU_FRAME_RECORD_BYTES / sizeof(struct hpu_event) <= UINT16_MAX + 1, "gaps fit");

/* The events of one frame, sorted as they come. All zeros is an empty one. */
struct hpu_lists {
    struct hpu_buf fars, changes, longs, shorts; /* As they are stored. */
    struct hpu_buf classes;                      /* A byte for each event. */
    struct hpu_buf words[HPU_CLASSES];
    uint32_t rests[HPU_CLASSES];
    size_t changed_at;
    uint64_t time, min_time, max_time;
};

void hpu_lists_add(struct hpu_lists *lists, const void *events, size_t count);
/* Empties them, and keeps their memory if asked to. */
void hpu_lists_clear(struct hpu_lists *lists, bool keep_memory);

/* As hpu_columns_from_spans and hpu_columns_to_spans. `out` borrows from `lists` too. */
void hpu_lists_to_columns(struct hpu_lists *lists, struct hpu_buf *scratch, struct hpu_columns *out,
                          struct hpu_extent *extent);
bool hpu_lists_to_events(const uint8_t *plain, size_t size, void *events, size_t count,
                         struct hpu_buf *scratch);
