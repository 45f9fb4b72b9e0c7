/* Writes JSON into a buffer, and sees to the punctuation.
 *
 *     struct hpu_json_writer json = {&out};
 *     hpu_json_open_object(&json, NULL);
 *     hpu_json_put_uint(&json, "iop", 7);
 *     hpu_json_close(&json);
 *
 * A `key` is one of our own and is not escaped. It is NULL in an array, at the top, and after
 * hpu_json_put_key. The buffer is never read back, so it may be drained at any time. */
#pragma once

#include "base/text.h"

enum hpu_json_layout {
    HPU_JSON_COMPACT,
    HPU_JSON_SPACED,   /* A space after each comma and colon. */
    HPU_JSON_INDENTED, /* And a line for each member, with two spaces a level. */
};

struct hpu_json_writer {
    struct hpu_buf *out;
    enum hpu_json_layout layout;
    /* Set these two to carry on inside objects that another writer has opened. */
    unsigned depth; /* At most 64. */
    bool comma_due;

    bool same_line;  /* An indented key is waiting for its value. */
    unsigned gap;    /* The size of the line break that comes next, with its indent; or 0. */
    uint64_t arrays; /* A bit for each level, the innermost lowest. */
};

/* Puts the next member, or the next closing bracket, on a new line. */
static inline void hpu_json_break(struct hpu_json_writer *json, unsigned indent)
{
    json->gap = 1 + indent;
}

/* Bare values. A quoted text is also safe inside an HTML script element and on a terminal. */
void hpu_json_quote(struct hpu_buf *out, struct hpu_text text);
void hpu_json_spell(struct hpu_buf *out, uint64_t value);

/* Private: writes the comma and the line break that are due. */
void hpu_json_new_line(struct hpu_json_writer *json);

/* Starts a member. The caller appends one value to the buffer that this returns. This and what
 * follows are inline so that a literal key is copied as a constant. */
HPU_INLINE struct hpu_buf *hpu_json_put(struct hpu_json_writer *json, const char *key)
{
    struct hpu_buf *out = json->out;
    const size_t size = key ? strlen(key) : 0;
    const size_t spaced = json->layout != HPU_JSON_COMPACT;

    if (json->gap || json->layout == HPU_JSON_INDENTED)
        hpu_json_new_line(json);

    uint8_t *const start = hpu_buf_reserve(out, size + 6), *at = start;
    if (json->comma_due) {
        at[0] = ',', at[1] = ' ';
        at += 1 + spaced;
    }
    if (key) {
        *at = '"';
        at = mempcpy(at + 1, key, size);
        at[0] = '"', at[1] = ':', at[2] = ' ';
        at += 2 + spaced;
    }
    out->size += (size_t)(at - start);
    json->comma_due = true;
    return out;
}

HPU_INLINE void hpu_json_put_text(struct hpu_json_writer *json, const char *key,
                                  struct hpu_text text)
{
    hpu_json_quote(hpu_json_put(json, key), text);
}

HPU_INLINE void hpu_json_put_uint(struct hpu_json_writer *json, const char *key, uint64_t value)
{
    hpu_json_spell(hpu_json_put(json, key), value);
}

/* NULL gives null. */
void hpu_json_put_string(struct hpu_json_writer *json, const char *key, const char *string);
void hpu_json_put_bool(struct hpu_json_writer *json, const char *key, bool value);
/* For a key that may hold any text. */
void hpu_json_put_key(struct hpu_json_writer *json, struct hpu_text key);

void hpu_json_open_object(struct hpu_json_writer *json, const char *key);
void hpu_json_open_array(struct hpu_json_writer *json, const char *key);
void hpu_json_close(struct hpu_json_writer *json);
/* Closes all but the outermost `depth`. */
void hpu_json_close_to(struct hpu_json_writer *json, unsigned depth);
