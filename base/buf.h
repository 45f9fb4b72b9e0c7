/* A growing byte buffer. All zeros is an empty one. */
#pragma once

#include <string.h>

#include "base/alloc.h"

struct hpu_buf {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Returns the end of the content, with room for `extra` bytes there. */
static inline uint8_t *hpu_buf_reserve(struct hpu_buf *buf, size_t extra)
{
    if (HPU_UNLIKELY(!buf->data || buf->capacity - buf->size < extra))
        buf->data = hpu_grow(buf->data, &buf->capacity, HPU_MAX(buf->size + extra, 64), 1);
    return buf->data + buf->size;
}

static inline void hpu_buf_append(struct hpu_buf *buf, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(hpu_buf_reserve(buf, size), bytes, size);
    buf->size += size;
}

static inline void hpu_buf_puts(struct hpu_buf *buf, const char *text)
{
    hpu_buf_append(buf, text, strlen(text));
}

HPU_PRINTF(2, 3) void hpu_buf_printf(struct hpu_buf *buf, const char *format, ...);

/* The content as a C string, valid until the buffer changes. */
const char *hpu_buf_text(struct hpu_buf *buf);

/* Removes the first `size` bytes. */
void hpu_buf_consume(struct hpu_buf *buf, size_t size);
void hpu_buf_fini(struct hpu_buf *buf);
