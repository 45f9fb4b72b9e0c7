/* Adds up the uses of a stream's time, for `throughput`.
 *
 * By the time of day, the whole is the watched time in range, and `idle` is what the IOps leave of
 * it. On the stream's own clock, which may start again at any break, the whole is the sum of the
 * IOps' own time and the gaps between them. */
#pragma once

#include "daemon/history/watched.h"
#include "daemon/replay/iops.h"

#define HPU_BREAKDOWN_LABELS 4096

struct hpu_breakdown_row {
    struct hpu_uses uses;
    uint64_t iops, pbs;
};

struct hpu_breakdown {
    /* The caller may set these two, and leaves the rest zero. */
    bool by_label;
    struct hpu_phases *phases;

    bool dated; /* Times are nanoseconds of the day, and not cycles. */
    struct hpu_breakdown_row all;
    struct hpu_text_table labels; /* Of rows. */
    struct hpu_breakdown_row unlabelled;
    uint64_t pooled;     /* IOps whose label found no room. */
    uint64_t undated;    /* IOps that are left out for having no time of day. */
    uint64_t unmeasured; /* IOps whose gaps an earlier release did not keep. */

    struct hpu_watched_set watched;
    struct hpu_watched_part bounds; /* The range, as far back as IOps are known. */

    struct hpu_query *query;
    struct hpu_iops_replay source;
    uint64_t now_ns, earliest_ns, running_ns;
    uint64_t latest; /* The cycle at which the last IOp so far ended; HPU_NONE if there is none. */
};

/* Whether the query goes by the time of day. */
bool hpu_breakdown_is_dated(const struct hpu_query *query);

/* The caller finishes it in any case. */
int hpu_breakdown_run(struct hpu_breakdown *breakdown, struct hpu_query *query,
                      struct hpu_error *err);
void hpu_breakdown_fini(struct hpu_breakdown *breakdown);
