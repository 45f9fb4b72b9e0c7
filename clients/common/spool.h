/* Bytes that are written once and read back later: in memory while they are few, and beyond that
 * in a nameless file in $TMPDIR. All zeros is an empty spool. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct hpu_spool {
    struct hpu_buf head;
    uint64_t size;
    bool has_file; /* It holds what follows `head`. */
    int fd;
};

/* A failure leaves the spool as it was. */
int hpu_spool_append(struct hpu_spool *spool, const void *bytes, size_t size,
                     struct hpu_error *err);
int hpu_spool_read(const struct hpu_spool *spool, uint64_t offset, void *out, size_t size,
                   struct hpu_error *err);
void hpu_spool_fini(struct hpu_spool *spool);
