/* Parsers for the values of options and settings. They share one shape, so that tables can name
 * them; each comment gives the type behind `target`. */
#pragma once

#include "base/error.h"

typedef int hpu_parser(const char *text, void *target, struct hpu_error *err);

hpu_parser hpu_parse_flag;     /* bool: NULL, as for a bare option, or yes, no, true, false... */
hpu_parser hpu_parse_text;     /* const char *: borrows the text */
hpu_parser hpu_parse_count;    /* uint64_t: decimal, or hexadecimal after 0x */
hpu_parser hpu_parse_positive; /* uint64_t: the same, above 0 */
hpu_parser hpu_parse_number;   /* double: finite and above 0 */
hpu_parser hpu_parse_size;     /* uint64_t, bytes: 4096, 2MiB, 1.5GB */
hpu_parser hpu_parse_duration; /* uint64_t, nanoseconds: 500ms, 10m, 30d */

/* Returns the index of `text` in `names`, which ends with NULL; the error lists them. */
int hpu_parse_choice(const char *text, const char *const *names, struct hpu_error *err);
