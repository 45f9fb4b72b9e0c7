/* One end of a range of history, as --since and --until give it. */
#pragma once

#include "base/parse.h"

/* At most one of these is not HPU_NONE. */
struct hpu_moment {
    uint64_t wall_ns;
    uint64_t time; /* On the stream's own clock. */
};

/* struct hpu_moment: RFC 3339 (local time if it has no offset), an age such as 10m, or @CYCLES. */
hpu_parser hpu_parse_moment;
