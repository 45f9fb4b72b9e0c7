/* The JSON half of the encoder. */
#pragma once

#include "clients/mockup/encode.h"

/* An event as upstream logs it, with the state of its pool slot. */
struct hpu_logged {
    uint64_t time;
    uint64_t sync_id;
    uint32_t word;
    uint8_t kind, flags;
    unsigned cmd;
    bool pdg, rd_pdg, vld;
};

/* Appends one element of the top-level array, without the comma before it. */
void hpu_dialect_write(enum hpu_record_layout dialect, const struct hpu_logged *event,
                       struct hpu_buf *out);
