/* What the readers of JSON profiles take from the scanner. */
#pragma once

#include "clients/feed/json/json.h"

/* Takes a number, in quotes or not, times 10^`scale`. */
bool hpu_json_take_scaled(struct hpu_json *json, int scale, int64_t *out);

/* Takes any value, and appends it as Python would print it: [[2, 3], []]. Strings stay escaped.
 */
void hpu_json_take_printed(struct hpu_json *json, struct hpu_buf *out);

/* For detectors: whether the head is an object, with an object or an array under `key` in it
 * (`depth` 1) or in one of its members (`depth` 2). */
bool hpu_json_head_nests(const struct hpu_source *head, unsigned depth, const char *key);

/* After a format's only value: whatever follows is malformed. */
static inline void hpu_json_expect_end(struct hpu_json *json)
{
    if (hpu_json_look(json))
        hpu_json_reject(json, "the end of the file");
}
