/* Writes chunks a row to a line, for CSV and JSON. Each text of a dictionary is quoted once. */
#pragma once

#include "clients/common/render/scale.h"
#include "proto/chunk.h"

struct hpu_lines {
    /* The format sets these. */
    struct hpu_buf before[HPU_COLUMN_LIMIT]; /* What precedes each cell. */
    struct hpu_text end, null;
    void (*quote)(const struct hpu_lines *lines, struct hpu_buf *out, struct hpu_text text);
    bool raw_text;

    struct hpu_quoted {
        struct hpu_buf texts; /* Back to back, in the order of their ids. */
        uint32_t *ends;
        size_t capacity;
    } quoted[HPU_COLUMN_LIMIT];
};

/* It must be given all of a table's chunks, in order. */
void hpu_lines_put(struct hpu_lines *lines, struct hpu_buf *out, const struct hpu_scale *scales,
                   const struct hpu_chunk *chunk);

/* For one from hpu_alloc. */
void hpu_lines_free(void *state);
