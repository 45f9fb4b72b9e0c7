/* What the readers of JSON profiles take from the scanner. */
#pragma once

#include "clients/feed/json/json.h"

/* Takes a number, in quotes or not, times 10^`scale`. */
bool hpu_json_take_scaled(struct hpu_json *json, int scale, int64_t *out);

/* The same for microseconds as nanoseconds, with a short cut for the usual spelling. */
HPU_INLINE bool hpu_json_take_microseconds(struct hpu_json *json, int64_t *out)
{
    static const uint16_t weights[] = {0, 100, 10, 1};

    if (HPU_UNLIKELY(json->end - json->at < 2))
        return hpu_json_take_scaled(json, 3, out);

    const char *at = json->text + *json->at;
    bool quoted = *at == '"';
    uint64_t whole, fraction = 0;
    size_t digits = hpu_json_digits(at += quoted, &whole), decimals = 0;

    at += digits;
    if (*at == '.' && (decimals = hpu_json_digits(at + 1, &fraction)) > 0)
        at += 1 + decimals;
    if (HPU_UNLIKELY(digits == 0 || decimals > 3 || whole >= INT64_MAX / 1000 ||
                     !(quoted ? *at == '"' : hpu_json_ends_word(*at))))
        return hpu_json_take_scaled(json, 3, out);
    json->at++;
    *out = (int64_t)(whole * 1000 + fraction * weights[decimals]);
    return true;
}

/* For detectors: whether the head is an object, with an object or an array under `key` in it
 * (`depth` 1) or in one of its members (`depth` 2). */
bool hpu_json_head_nests(const struct hpu_source *head, unsigned depth, const char *key);

/* After a format's only value: whatever follows is malformed. */
static inline void hpu_json_expect_end(struct hpu_json *json)
{
    if (hpu_json_look(json))
        hpu_json_reject(json, "the end of the file");
}
