/* Users' text: making it valid UTF-8, and keeping it from steering a terminal. */
#pragma once

#include "base/buf.h"

/* Borrowed bytes, not terminated. */
struct hpu_text {
    const char *data;
    size_t size;
};

static inline struct hpu_text hpu_text_of(const char *string)
{
    return (struct hpu_text){string, strlen(string)};
}

/* The bytes of a variable or an array with no padding, as a key for a table of texts. */
#define HPU_TEXT_OF_BYTES(object) ((struct hpu_text){(const char *)&(object), sizeof(object)})

/* Valid until the buffer changes. */
static inline struct hpu_text hpu_text_in(const struct hpu_buf *buf)
{
    return (struct hpu_text){buf->data ? (const char *)buf->data : "", buf->size};
}

static inline bool hpu_text_is(struct hpu_text text, const char *string)
{
    return text.size == strlen(string) && (!text.size || !memcmp(text.data, string, text.size));
}

/* The length of the character that starts `text`, or 0 if it is not valid UTF-8. */
size_t hpu_utf8_next(struct hpu_text text, uint32_t *code_point);

/* Copies into a C string of at most `capacity` bytes, cutting between characters. NUL and invalid
 * bytes become U+FFFD. Returns the length. */
size_t hpu_text_copy(char *out, size_t capacity, struct hpu_text text);

/* Appends with control characters and invalid bytes spelt out, as \n or \x1b. */
void hpu_text_escape(struct hpu_buf *out, struct hpu_text text);

/* Like strcmp, but runs of digits compare as numbers: "run2" comes before "run10". */
int hpu_text_compare_natural(struct hpu_text a, struct hpu_text b);

#define HPU_TIMESTAMP_SIZE sizeof "2025-03-01T12:00:00.000000Z"

/* Nanoseconds since the Unix epoch as RFC 3339, which sorts as text. Returns `out`. */
char *hpu_text_of_time(uint64_t wall_ns, char out[HPU_TIMESTAMP_SIZE]);
