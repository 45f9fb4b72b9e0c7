/* The bytes of an input, seen through a window of bounded size.
 *
 * A source is a stack of layers. The bottom one reads a file, a pipe or memory; each of the others
 * decodes the one below it. A reader looks at `data`, consumes what it has used and asks for more.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

#define HPU_SOURCE_PADDING 64 /* Zero bytes after `data`, so that wide loads need no check. */
#define HPU_ZSTD_WINDOW_LOG 27

/* Called from within a read, which fails if the hook does. */
struct hpu_hook {
    int (*call)(void *context, struct hpu_error *err);
    void *context;
};

/* What is at the bottom of a stack. */
struct hpu_origin {
    int fd;                /* -1 for memory. */
    const uint8_t *memory; /* Borrowed. */
    size_t step;           /* The most that one read returns. */
    bool seekable;
    uint64_t size; /* HPU_NONE for a pipe. */
    uint64_t position;
    struct hpu_hook on_read;  /* Before each read, and now and then while a pipe is silent. */
    struct hpu_hook on_pause; /* Before waiting for a pipe. */
};

struct hpu_source;

struct hpu_layer {
    const char *name;
    /* Decodes from source->below into `out`, which has room for 4 KiB at least. Returns the number
     * of bytes, which is 0 only at the end, or -1. */
    ssize_t (*produce)(struct hpu_source *source, uint8_t *out, size_t room, struct hpu_error *err);
    void (*release)(void *state);
    /* In place of `produce`, for a layer that keeps the window in its own memory: adds to `data`
     * and `size`, with the padding, or sets `ended`. */
    int (*extend)(struct hpu_source *source, struct hpu_error *err);
};

struct hpu_source {
    const uint8_t *data; /* Not yet consumed. It moves when the source is filled. */
    size_t size;
    uint64_t offset; /* Of data[0], among this layer's bytes. */
    bool ended;      /* Nothing follows `data`. */

    struct hpu_origin *origin; /* The bottom layer owns it. */
    struct hpu_source *below;  /* Owned. */
    const struct hpu_layer *layer;
    void *state;
    const char *damage_code; /* Set if the layer ended early, with the reason in `damage`. */
    char damage[160];
    uint8_t *buffer;
    size_t capacity;
};

/* "-" is standard input. Returns NULL on failure. */
struct hpu_source *hpu_source_open(const char *path, struct hpu_error *err);
/* Behaves as a file that is read at most `step` bytes at a time. */
struct hpu_source *hpu_source_of_memory(const void *bytes, size_t size, size_t step);
void hpu_source_close(struct hpu_source *source);

/* Adds the layers that the content calls for (zstd, gzip, UTF-16) and drops a byte order mark. */
int hpu_source_decompress(struct hpu_source **source, struct hpu_error *err);
void hpu_source_push(struct hpu_source **source, const struct hpu_layer *layer, void *state);

/* Reads until `size` is at least `wanted` or the source has ended. The window grows to `wanted`,
 * so the caller must bound it. */
int hpu_source_fill(struct hpu_source *source, size_t wanted, struct hpu_error *err);
/* The same, but settles for less if a pipe falls silent. */
int hpu_source_peek(struct hpu_source *source, size_t wanted, struct hpu_error *err);
/* Takes some bytes, as `produce` gives them: they pass through no window if it is empty. */
ssize_t hpu_source_read(struct hpu_source *source, uint8_t *out, size_t room,
                        struct hpu_error *err);
/* Consumes `count` bytes, or all that remain, without holding them. */
int hpu_source_skip(struct hpu_source *source, uint64_t count, struct hpu_error *err);

static inline void hpu_source_consume(struct hpu_source *source, size_t count)
{
    source->data += count;
    source->size -= count;
    source->offset += count;
}

static inline struct hpu_text hpu_source_text(const struct hpu_source *source)
{
    return (struct hpu_text){(const char *)source->data, source->size};
}

/* For a layer whose input is cut or corrupt: what it has produced stands, with a warning. */
HPU_PRINTF(3, 4)
void hpu_source_damaged(struct hpu_source *source, const char *code, const char *format, ...);
