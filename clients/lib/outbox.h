/* Numbered messages, kept from when they are written until the daemon settles them. No I/O. */
#pragma once

#include "proto/mark.h"
#include "proto/record.h"

#define HPU_OUTBOX_BLOCK (128 * HPU_KIB)

struct hpu_outbox_block;

struct hpu_outbox {
    enum hpu_record_type type;
    size_t limit_bytes;
    uint64_t sequence; /* Of the newest message. */
    uint64_t settled;  /* Messages up to this one need not be sent again. */

    struct hpu_outbox_block *head, *tail;
    struct hpu_outbox_block *spare; /* A stack, so that the warmest block is used next. */
    size_t block_count;             /* From head to tail. */

    struct hpu_outbox_block *sending; /* NULL only if there is no block. */
    size_t sent;                      /* Bytes of it. */

    /* The tail's last message, while records may still join it; otherwise `buf` is NULL. */
    struct hpu_map growing;
    size_t growing_data; /* Where its records start. */
};

/* Takes one block, so that whatever else is refused, there is room once all is settled. Returns
 * false if there is no memory. */
bool hpu_outbox_init(struct hpu_outbox *outbox, enum hpu_record_type type);
void hpu_outbox_fini(struct hpu_outbox *outbox);

/* Returns how many fitted. */
size_t hpu_outbox_add_records(struct hpu_outbox *outbox, const void *records, size_t count);
/* Returns whether it fitted. A `vital` mark may go past the limit. */
bool hpu_outbox_add_mark(struct hpu_outbox *outbox, const struct hpu_mark *mark, bool vital);

/* Ends the growing message, so that it can be sent. */
void hpu_outbox_cut(struct hpu_outbox *outbox);

/* The next bytes to send; their size is 0 if there are none. The caller adds to `sent`. */
struct hpu_text hpu_outbox_unsent(struct hpu_outbox *outbox);

void hpu_outbox_settle(struct hpu_outbox *outbox, uint64_t sequence);
/* For a new connection: everything not settled is unsent again. */
void hpu_outbox_rewind(struct hpu_outbox *outbox);
