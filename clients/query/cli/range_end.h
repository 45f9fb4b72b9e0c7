/* One end of a range of history, as --since and --until give it. */
#pragma once

#include "base/parse.h"

/* At most one of these is not HPU_NONE. */
struct hpu_range_end {
    uint64_t wall_ns;
    uint64_t time; /* On the stream's own clock. */
};

/* struct hpu_range_end: RFC 3339 (local time if it has no offset), an age such as 10m, or @CYCLES.
 */
hpu_parser hpu_parse_moment;
