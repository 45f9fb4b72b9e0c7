/* Events as lists, which is how they are written. docs/development/capture.md has the layout.
 *
 * An event's class is its unit and its kind, and each class has a list of its words. A unit's
 * instructions pass every stage in much the same order, so each of its lists is told as jumps
 * through the one before, and only a word that is not found there is spelt out.
 *
 * A time step takes one byte, two more if it is long, and eight more if it is far. The last four
 * bytes of an event, its rest, are kept only where they differ from those of its class's last. */
#pragma once

#include "proto/columns.h"

#define HPU_LIST_CLASSES 16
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

struct hpu_list_record {
    uint64_t time;
    uint32_t word, rest;
};

_Static_assert(HPU_FRAME_RECORD_BYTES / sizeof(struct hpu_list_record) <= UINT16_MAX + 1,
               "gaps fit");

/* As hpu_columns_from_spans and hpu_columns_to_spans. */
void hpu_lists_from_events(const void *events, size_t count, struct hpu_buf *scratch,
                           struct hpu_columns *out, struct hpu_extent *extent);
bool hpu_lists_to_events(const uint8_t *plain, size_t size, void *events, size_t count,
                         struct hpu_buf *scratch);
