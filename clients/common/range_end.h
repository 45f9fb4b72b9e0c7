/* One end of a range of history, as --since and --until give it. */
#pragma once

#include "base/parse.h"

/* What does not apply is HPU_NONE. */
struct hpu_range_end {
    uint64_t wall_ns;
    uint64_t time;    /* On the stream's own clock. */
    uint64_t age_ns;  /* If that is how `wall_ns` was given. */
    uint64_t next_ns; /* For a time alone: when it comes next. */
    uint64_t rest_ns; /* What a time that we printed may have been cut by; 0 for any other. */
};

#define HPU_OPEN_END         \
    ((struct hpu_range_end){ \
        .wall_ns = HPU_NONE, .time = HPU_NONE, .age_ns = HPU_NONE, .next_ns = HPU_NONE})

/* RFC 3339, local if it has no offset; `today` or `yesterday`, with or without a time; a time
 * alone, which is the latest such; an age such as 10m; or @CYCLES. */
int hpu_range_end_parse(const char *text, uint64_t now_ns, struct hpu_range_end *end,
                        struct hpu_error *err);

/* The same as of now, into a struct hpu_range_end. */
hpu_parser hpu_parse_moment;

/* At 03:30, the range from 03:00 until 04:00 ends today, though the latest 04:00 was yesterday's.
 * And a range until a printed time includes all that is printed so.
 */
void hpu_range_settle(const struct hpu_range_end *since, struct hpu_range_end *until);
