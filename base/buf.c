#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

void hpu_buf_printf(struct hpu_buf *buf, const char *format, ...)
{
    for (size_t needed = 64;;) {
        char *end = (char *)hpu_buf_reserve(buf, needed);
        size_t room = buf->capacity - buf->size;
        va_list arguments;

        va_start(arguments, format);
        int length = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buf->size += (size_t)length;
            return;
        }
        needed = (size_t)length + 1;
    }
}

const char *hpu_buf_text(struct hpu_buf *buf)
{
    *hpu_buf_reserve(buf, 1) = '\0';
    return (const char *)buf->data;
}

void hpu_buf_consume(struct hpu_buf *buf, size_t size)
{
    buf->size -= size;
    if (size > 0 && buf->size > 0)
        memmove(buf->data, buf->data + size, buf->size);
}

void hpu_buf_fini(struct hpu_buf *buf)
{
    hpu_free(buf->data);
    *buf = (struct hpu_buf){0};
}
