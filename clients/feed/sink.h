/* Where readers put what they read: the daemon in hputrace-feed, memory in tests and fuzzers.
 * An implementation embeds this table and finds itself with HPU_OWNER. */
#pragma once

#include "proto/mark.h"
#include "proto/record.h"

/* Which stream the records that follow belong to. */
struct hpu_target {
    enum hpu_record_type type;
    const char *name; /* The name that the input gives itself, or NULL. --stream overrides it. */
    const char *part; /* NULL for the input's main stream; "run1" for the stream NAME.run1. */
    bool clocked;     /* Its events' times compare with those of the files beside it. */
};

/* One that has no use for `begin` or `mark` leaves it NULL. */
struct hpu_sink {
    /* Comes before any record or mark, and again for each further input or stream. What follows
     * does not continue what the stream already holds. */
    int (*begin)(struct hpu_sink *sink, const struct hpu_target *target, struct hpu_error *err);
    int (*records)(struct hpu_sink *sink, const void *records, size_t count, struct hpu_error *err);
    int (*mark)(struct hpu_sink *sink, const struct hpu_mark *mark, struct hpu_error *err);
};
