/* Rearranges records so that zstd packs them well and fast. These layouts are stored. */
#pragma once

#include "proto/frame.h"

enum hpu_encoding {
    HPU_ENCODING_NONE,
    HPU_ENCODING_EVENT_COLUMNS,
    HPU_ENCODING_SPAN_PLANES,
    HPU_ENCODING_EVENT_LISTS, /* From version 2. */
};

/* What zstd can find in a column. */
enum hpu_texture {
    HPU_UNKNOWN_TEXTURE,
    HPU_NOISY,     /* Some bytes are more common than others, but no run comes again. */
    HPU_PATTERNED, /* Runs come again, */
    HPU_DENSE,     /* or they do, but only if the same programs run again and again. */
};

/* Runs of bytes that are stored one after another, each with statistics of its own. */
struct hpu_columns {
    struct hpu_column_bytes {
        const void *data;
        size_t size;
        enum hpu_texture texture;
    } at[12];
    size_t count;
};

/* `out` borrows from `scratch`. Sets the times of `extent`. */
void hpu_columns_from_spans(const void *spans, size_t count, struct hpu_buf *scratch,
                            struct hpu_columns *out, struct hpu_extent *extent);

/* This many bytes after `plain` must be readable. */
#define HPU_COLUMNS_SLACK 16

/* Both return false unless `plain` holds exactly `count` records. */
bool hpu_columns_to_events(const uint8_t *plain, size_t size, void *events, size_t count);
bool hpu_columns_to_spans(const uint8_t *plain, size_t size, void *spans, size_t count);
