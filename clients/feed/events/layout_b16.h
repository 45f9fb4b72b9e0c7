/* The fast path for B16, the layout of today's boards. */
#pragma once

#include "hpu/event.h"

#define HPU_B16_GROUP 4

/* Decodes whole groups of records for as long as each is plain: an event, no SYNC, and no wrap of
 * the counter. Returns how many records that was, and moves `time` on. It may decode none. */
size_t hpu_decode_plain_b16(const uint8_t *records, size_t count, uint64_t *time,
                            struct hpu_event *out);
