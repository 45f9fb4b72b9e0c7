/* Memory through which a fast writer passes its messages, which spares the socket's two copies and
 * its fresh pages. The writer fills the slots in turn, and tells of each on the socket.
 *
 * The memory is ours, and sealed at its size, so nothing that the writer does can make us fault.
 * But it can write there at any time, so a slot is copied before any of it is looked at. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* All zeros is a connection that has none. */
struct hpu_writer_slots {
    const uint8_t *memory;
    uint64_t taken, reported; /* Slots so far, and of those how many the writer knows to be free. */
};

/* Offers them to the writer at `fd`, to which nothing is waiting to be sent. If that cannot be
 * done, it goes on with the socket alone. */
void hpu_writer_slots_offer(struct hpu_writer_slots *slots, int fd);
void hpu_writer_slots_fini(struct hpu_writer_slots *slots);

/* Replaces `copy` with the first `size` bytes of the next slot. */
int hpu_writer_slots_take(struct hpu_writer_slots *slots, uint64_t size, struct hpu_buf *copy,
                          struct hpu_error *err);

/* Appends a `freed` message if one is due. */
void hpu_writer_slots_report(struct hpu_writer_slots *slots, struct hpu_buf *out);
