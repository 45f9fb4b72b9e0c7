/* The fast path for the layouts of 16 bytes, which decodes four records at a step. */
#pragma once

#include "clients/feed/events/layout.h"

#define HPU_RECORD_GROUP 4

/* Decodes whole groups for as long as each record is plain: an event, no SYNC, and no wrap of the
 * counter. Returns how many records that was, and moves the time on. It may decode none. */
size_t hpu_decode_plain_groups(struct hpu_decoder *decoder, const uint8_t *records, size_t count,
                               struct hpu_event *out);
