/* The binary records that a board writes, and their way to canonical events. No I/O. */
#pragma once

#include <string.h>

#include "hpu/event.h"

/* The largest ring that a board is known to have: 32 MiB of 16-byte records. */
#define HPU_RING_RECORDS (UINT64_C(1) << 21)

enum hpu_layout { HPU_LAYOUT_P21, HPU_LAYOUT_P28, HPU_LAYOUT_B16, HPU_LAYOUT_W32, HPU_LAYOUTS };

/* SYNC has one opcode and two formats from tfhe-rs 1.7 on. */
enum hpu_sync_format { HPU_SYNC_UNKNOWN, HPU_SYNC_17, HPU_SYNC_V2 };

struct hpu_decoder {
    enum hpu_layout layout;
    uint64_t time;                    /* Of the latest event; 0 at first. */
    enum hpu_sync_format sync_format; /* Set by the first word that fits only one. */
    uint32_t last_sync;
    uint64_t doubtful_syncs; /* Issued before that, and inner in one format but not the other. */
};

/* The first time from `previous` on at which a 32-bit counter reads `counter`. */
static inline uint64_t hpu_unwrap_time(uint64_t previous, uint32_t counter)
{
    return previous + (uint32_t)(counter - (uint32_t)previous);
}

static inline size_t hpu_layout_stride(enum hpu_layout layout)
{
    return layout == HPU_LAYOUT_W32 ? 32 : 16;
}

const char *hpu_layout_name(enum hpu_layout layout);

/* All zeros or all ones. */
static inline bool hpu_layout_is_unwritten(const uint8_t *record, size_t stride)
{
    return (record[0] == 0 || record[0] == 0xff) && record[stride - 1] == record[0] &&
           memcmp(record, record + 1, stride - 1) == 0;
}

/* The layout that most of the first written records fit, or HPU_LAYOUTS if there is none. */
enum hpu_layout hpu_layout_detect(const uint8_t *bytes, size_t size);

/* Decodes up to `count` records and returns how many. It stops at one that is unwritten or
 * invalid, which the caller steps over. */
size_t hpu_decode(struct hpu_decoder *decoder, const uint8_t *records, size_t count,
                  struct hpu_event *out);

/* Flags a 1.7-style SYNC by the format that the words so far suggest. */
void hpu_sync_guess(struct hpu_decoder *decoder, struct hpu_event *sync);
/* HPU_EVENT_INNER and HPU_EVENT_SYNC_V2 for such a word. An unknown format is taken for 1.7's. */
uint8_t hpu_sync_flags(uint32_t word, enum hpu_sync_format format);
/* Sets those flags on every such SYNC among the events. */
void hpu_sync_apply(struct hpu_event *events, size_t count, enum hpu_sync_format format);

/* The last of the events had a pe_reserved other than 0, which a PBS Retire has only in IPIP. The
 * first results of a pipeline have 0 there too, so this flags those since the last SYNC as well. */
void hpu_flag_ipip(struct hpu_event *events, size_t count);
