/* Writes events in the layouts and dialects of upstream's tools. It shares no code with the feed's
 * readers, so that each checks the other. No I/O: the bytes go to a buffer.
 *
 *     struct hpu_encoder encoder = hpu_encoder_for(HPU_ENCODE_H1);
 *
 *     hpu_encode(&encoder, events, count, &out);    as often as needed
 *     hpu_encode_end(&encoder, &out);
 *
 * A SYNC gets the opcode of the release that the format belongs to. Lock counts are written as 0.
 * Only dialect M can hold BatchStart and the timer's events; the others leave them out. */
#pragma once

#include "base/buf.h"
#include "base/parse.h"
#include "hpu/event.h"

enum hpu_record_layout {
    HPU_ENCODE_B16,
    HPU_ENCODE_P21,
    HPU_ENCODE_P28,
    HPU_ENCODE_W32,
    HPU_ENCODE_HEX, /* B16 records, as `hputil memory dump` prints them. */
    HPU_ENCODE_H0,
    HPU_ENCODE_H1,
    HPU_ENCODE_H2,
    HPU_ENCODE_M,
    HPU_ENCODINGS,
};

/* "b16" and so on, ending with NULL. */
extern const char *const hpu_encoding_names[HPU_ENCODINGS + 1];
hpu_parser hpu_parse_encoding; /* enum hpu_record_layout */

/* Bytes in a record; 0 for text. */
size_t hpu_encoding_stride(enum hpu_record_layout encoding);

/* Those of tfhe-rs 1.6 and earlier have none. */
bool hpu_encoding_has_inner_sync(enum hpu_record_layout encoding);

struct hpu_encoder {
    enum hpu_record_layout encoding;
    /* Logs as a board does: stale Refills and a 4-bit sync_id. Preset for the formats that only
     * boards write; may be set for any other but M before the first event. */
    bool board;

    uint64_t written;
    uint64_t syncs; /* Those that have entered the pool. */
    /* What the pool's slots held last, in the order that they fell free. */
    struct {
        uint32_t word;
        uint8_t sync_id;
        bool sync;
    } freed[64];
    unsigned freed_in, freed_out;
};

struct hpu_encoder hpu_encoder_for(enum hpu_record_layout encoding);
void hpu_encode(struct hpu_encoder *encoder, const struct hpu_event *events, size_t count,
                struct hpu_buf *out);
void hpu_encode_end(struct hpu_encoder *encoder, struct hpu_buf *out);
