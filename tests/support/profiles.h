/* The spans that a reader of profiles sent, as text. */
#pragma once

#include "proto/span.h"
#include "tests/support/feeding.h"

static inline const struct hpu_span *spans_of(const struct reading *reading)
{
    return (const struct hpu_span *)reading->records.data;
}

/* Runs `spans` on the file, and gives these columns of each row, in nanoseconds or cycles: for
 * "name self", "child 2; parent 8". The warnings' codes must be `codes`. */
const char *spans_text(const char *path, const char *columns, const char *codes);
/* The same for a file with this content. */
const char *spans_in(const char *content, const char *columns, const char *codes);

/* Writes JSON given with ' for ", and returns its path. */
const char *write_json(const char *name, const char *json);
const char *with_double_quotes(const char *json);
