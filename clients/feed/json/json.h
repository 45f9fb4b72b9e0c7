/* A streaming JSON scanner, from which a reader pulls what it wants:
 *
 *     if (hpu_json_enter(json, HPU_JSON_ARRAY))
 *         for (unsigned list = json->depth; hpu_json_element(json, list);) {
 *             if (hpu_json_enter(json, HPU_JSON_OBJECT))
 *                 while (hpu_json_member(json, &key))
 *                     if (hpu_json_is(key, "ts"))
 *                         has_time = hpu_json_uint(json, &time);
 *                     else
 *                         hpu_json_skip(json);
 *             if (hpu_json_ok(json))
 *                 ...the element is whole; use it...
 *         }
 *     return hpu_json_finish(json, input, err);
 *
 * Each value is taken by exactly one call: enter, value, uint, bool or skip. One of another type
 * than the call wants is skipped. A fault is sticky: every call then returns false, so loops end
 * and nothing in between needs a check. A text is valid only until the next call.
 *
 * The top level is a list of any number of values, which covers JSON Lines. Beyond the standard, a
 * comma may trail, and a string may hold any byte. A skipped number or literal is checked only by
 * its first byte. */
#pragma once

#include "clients/common/bytes/source.h"

#define HPU_JSON_DEPTH_LIMIT 256
#define HPU_JSON_TOKEN_LIMIT (8 * HPU_MIB) /* A string or number, with the space after it. */

struct hpu_input;

enum hpu_json_type {
    HPU_JSON_NOTHING, /* No value starts here. */
    HPU_JSON_NULL,
    HPU_JSON_BOOL,
    HPU_JSON_NUMBER,
    HPU_JSON_STRING,
    HPU_JSON_ARRAY,
    HPU_JSON_OBJECT,
};

enum hpu_json_status {
    HPU_JSON_OK,
    HPU_JSON_MALFORMED, /* hpu_json_element goes on after this. */
    HPU_JSON_SPENT,     /* Malformed, with no element after it. */
    HPU_JSON_CUT,       /* The source ends inside a value. */
    HPU_JSON_FAILED,    /* A limit, or the source failed: see `error`. */
};

struct hpu_json {
    const uint32_t *at, *end; /* Tokens not yet taken, as positions in `text`. at[-1] is valid. */
    const char *text;
    unsigned depth;
    bool fresh; /* Nothing has been taken from the innermost array or object. */
    enum hpu_json_status status;

    uint64_t element_offset; /* Of the latest element; HPU_NONE once it is known to be whole. */
    uint64_t malformed;      /* Elements passed over. */
    struct hpu_json_fault {
        uint64_t offset;
        const char *expected;
    } fault, first_fault;
    struct hpu_error error;

    struct hpu_source *source;     /* Borrowed. */
    struct hpu_stencils *stencils; /* Optional: see stencil.h. */
    struct hpu_index_state {
        bool in_string, escaped, in_word;
    } index_state; /* What the bytes indexed so far mean for the next one. */
    uint32_t *tokens;
    uint32_t indexed;    /* Bytes of `text` that have been searched for tokens. */
    uint32_t slice;      /* How many are searched next. */
    uint32_t rescan;     /* After a fault: where in `text` to look for the next element. */
    uint64_t resumed_at; /* The offset past the latest element found that way. */
};

void hpu_json_init(struct hpu_json *json, struct hpu_source *source);
void hpu_json_fini(struct hpu_json *json);

/* Like hpu_json_item, for a list of objects at `depth` that stand alone, such as events. If the
 * previous one was malformed, it counts that and goes on at the next object that is no member's
 * value. */
bool hpu_json_element(struct hpu_json *json, unsigned depth);

/* For a caller that has read whole elements by other means: goes on after the closing brace at
 * `offset`, which is in the window. */
void hpu_json_resume_after(struct hpu_json *json, uint64_t offset);

/* Notes malformed elements and a cut on `input`, and fails if the scanner did. */
int hpu_json_finish(struct hpu_json *json, struct hpu_input *input, struct hpu_error *err);

/* For detectors: whether the head opens with [ or {, and has `key` as a key at any depth. */
bool hpu_json_head_has(const struct hpu_source *head, const char *key);

/* Takes a value. A string gives what is between its quotes, still escaped; a number or a literal,
 * its text; an array or an object is skipped and gives no text. */
enum hpu_json_type hpu_json_value(struct hpu_json *json, struct hpu_text *text);

/* Appends a string's content. A bad escape shows that its writer escaped nothing, so the whole
 * string stays as it is written. A lone surrogate becomes U+FFFD. Either makes the result false.
 * Other bytes are copied, valid UTF-8 or not. */
bool hpu_json_unescape(struct hpu_text raw, struct hpu_buf *out);

/* Without the white space around it. */
struct hpu_text hpu_json_trim(struct hpu_text text);

/* A decimal number times 10^`scale`, exactly, rounded half away from zero: "1.5e-2" at scale 3 is
 * 15. False if it is no number or does not fit. */
bool hpu_json_scaled(struct hpu_text number, int scale, int64_t *out);
/* A whole number from 0 to 2^64 - 1, in any spelling: 12, 12.0, 1.2e1, 0xc. */
bool hpu_json_whole(struct hpu_text number, uint64_t *out);

/* The slow paths of what follows. */
extern const uint8_t hpu_json_types[256];
char hpu_json_refill(struct hpu_json *json);
bool hpu_json_reject(struct hpu_json *json, const char *expected);
bool hpu_json_too_deep(struct hpu_json *json);
struct hpu_text hpu_json_member_slowly(struct hpu_json *json);
void hpu_json_skip_nested(struct hpu_json *json);
bool hpu_json_uint_slowly(struct hpu_json *json, uint64_t *out);
bool hpu_json_bool_slowly(struct hpu_json *json, bool *out);

HPU_INLINE bool hpu_json_ok(const struct hpu_json *json)
{
    return json->status == HPU_JSON_OK;
}

HPU_INLINE bool hpu_json_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/* The first byte of the next token; 0 if there is none. */
HPU_INLINE char hpu_json_look(struct hpu_json *json)
{
    if (HPU_UNLIKELY(json->at == json->end))
        return hpu_json_refill(json);
    return json->text[*json->at];
}

/* The type of the next value, which is not taken. */
HPU_INLINE enum hpu_json_type hpu_json_peek(struct hpu_json *json)
{
    return hpu_json_types[(uint8_t)hpu_json_look(json)];
}

/* Of the next token, in the source. */
HPU_INLINE uint64_t hpu_json_offset(struct hpu_json *json)
{
    hpu_json_look(json);
    return json->source->offset + *json->at;
}

HPU_INLINE void hpu_json_skip(struct hpu_json *json)
{
    enum hpu_json_type type = hpu_json_peek(json);

    if (HPU_LIKELY(type != HPU_JSON_NOTHING && type < HPU_JSON_ARRAY))
        json->at++;
    else
        hpu_json_skip_nested(json);
}

/* Enters an array or an object. The caller must then go through all its items or members. */
HPU_INLINE bool hpu_json_enter(struct hpu_json *json, enum hpu_json_type type)
{
    if (HPU_UNLIKELY(hpu_json_look(json) != (type == HPU_JSON_ARRAY ? '[' : '{'))) {
        hpu_json_skip(json);
        return false;
    }
    if (HPU_UNLIKELY(json->depth == HPU_JSON_DEPTH_LIMIT))
        return hpu_json_too_deep(json);
    json->at++;
    json->depth++;
    json->fresh = true;
    return true;
}

/* Passes the comma before an item or a member, and returns false at the closing bracket. */
HPU_INLINE bool hpu_json_advance(struct hpu_json *json, char closer)
{
    char c = hpu_json_look(json);

    if (json->fresh) {
        json->fresh = false;
    } else if (c == ',') {
        json->at++;
        c = hpu_json_look(json);
    } else if (HPU_UNLIKELY(c != closer)) {
        return hpu_json_reject(json, closer == ']' ? "',' or ']'" : "',' or '}'");
    }
    if (c != closer)
        return true;
    json->at++;
    json->depth--;
    return false;
}

/* Whether the array, or the top level, has another item. */
HPU_INLINE bool hpu_json_item(struct hpu_json *json)
{
    if (json->depth > 0) {
        if (!hpu_json_advance(json, ']'))
            return false;
        return hpu_json_peek(json) != HPU_JSON_NOTHING || hpu_json_reject(json, "a value");
    }
    if (hpu_json_look(json) == ',')
        json->at++;
    return hpu_json_peek(json) != HPU_JSON_NOTHING ||
           (json->at != json->end && hpu_json_reject(json, "a value"));
}

/* The content of the string just taken, once the token after it is in sight. */
HPU_INLINE struct hpu_text hpu_json_last_string(const struct hpu_json *json)
{
    const char *start = json->text + json->at[-1] + 1, *end = json->text + json->at[0] - 1;

    while (HPU_UNLIKELY(*end != '"'))
        end--;
    return (struct hpu_text){start, (size_t)(end - start)};
}

/* Whether the object has another member. Its key is still escaped. */
HPU_INLINE bool hpu_json_member(struct hpu_json *json, struct hpu_text *key)
{
    const uint32_t *at = json->at;
    const char *text = json->text;

    if (HPU_LIKELY(json->end - at >= 3)) {
        char c = text[*at];

        if (c == '}') {
            json->at = at + 1;
            json->depth--;
            json->fresh = false;
            return false;
        }
        at += c == ',';

        const char *start = text + at[0], *colon = text + at[1];
        if (HPU_LIKELY((c == ',') != json->fresh && *start == '"' &&
                       !memcmp(colon - 1, "\":", 2))) {
            *key = (struct hpu_text){start + 1, (size_t)(colon - start - 2)};
            json->at = at + 2;
            json->fresh = false;
            return true;
        }
    }
    *key = hpu_json_member_slowly(json);
    return key->data;
}

HPU_INLINE uint64_t hpu_json_load(const char *bytes, size_t size)
{
    uint64_t word = 0;

    memcpy(&word, bytes, HPU_MIN(size, sizeof word));
    return word;
}

/* Compares with a literal of up to 24 letters, digits and underscores, in any letter case. */
HPU_INLINE bool hpu_json_is(struct hpu_text text, const char *literal)
{
    size_t size = strlen(literal);
    uint64_t difference = 0;

    if (text.size != size)
        return false;
#pragma GCC unroll 3
    for (size_t at = 0; at < size; at += 8)
        difference |=
            hpu_json_load(text.data + at, size - at) ^ hpu_json_load(literal + at, size - at);
    return (difference & ~UINT64_C(0x2020202020202020)) == 0;
}

/* Takes a string, still escaped. */
HPU_INLINE bool hpu_json_string(struct hpu_json *json, struct hpu_text *text)
{
    if (HPU_UNLIKELY(json->end - json->at < 2 || json->text[*json->at] != '"'))
        return hpu_json_value(json, text) == HPU_JSON_STRING;
    json->at++;
    *text = hpu_json_last_string(json);
    return true;
}

HPU_INLINE bool hpu_json_ends_word(char c)
{
    return c == ',' || c == '\n' || c == '}';
}

/* Reads up to 19 digits of the source's text, and returns how many. */
HPU_INLINE size_t hpu_json_digits(const char *start, uint64_t *out)
{
    /* Eight at once, since a loop's end would be mispredicted. */
    uint64_t digits = hpu_json_load(start, 8) ^ UINT64_C(0x3030303030303030);
    uint64_t others = (digits | (digits + UINT64_C(0x7676767676767676))) & 0x8080808080808080;
    size_t count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    uint64_t value = digits << ((64 - 8 * count) & 63);

    value = (value * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    value = (value * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    value = value * (1 + (UINT64_C(10000) << 32)) >> 32;
    for (; !others && count < 19 && (uint8_t)(start[count] - '0') < 10; count++)
        value = value * 10 + (uint8_t)(start[count] - '0');
    *out = value;
    return count;
}

/* Takes a whole number, in quotes or not. */
HPU_INLINE bool hpu_json_uint(struct hpu_json *json, uint64_t *out)
{
    if (HPU_UNLIKELY(json->end - json->at < 2))
        return hpu_json_uint_slowly(json, out);

    const char *start = json->text + *json->at;
    uint64_t value;
    size_t count = hpu_json_digits(start, &value);

    if (HPU_UNLIKELY(count == 0 || !hpu_json_ends_word(start[count])))
        return hpu_json_uint_slowly(json, out);
    json->at++;
    *out = value;
    return true;
}

/* Takes true or false, or 1 or 0, in quotes or not. */
HPU_INLINE bool hpu_json_bool(struct hpu_json *json, bool *out)
{
    if (HPU_UNLIKELY(json->end - json->at < 2))
        return hpu_json_bool_slowly(json, out);

    const char *start = json->text + *json->at;
    bool yes = memcmp(start, "true", 4) == 0, no = memcmp(start, "false", 5) == 0;

    if (HPU_UNLIKELY(yes == no || !hpu_json_ends_word(start[4 + no])))
        return hpu_json_bool_slowly(json, out);
    json->at++;
    *out = yes;
    return true;
}
