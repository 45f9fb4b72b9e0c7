/* Runs a stream's fold again over its capture, reading only the frames that a range needs.
 *
 * Frame headers, and the END frame of each segment, say what lies inside. Where the scan has passed
 * frames over, it starts again from the latest checkpoint before the next one that it wants, so the
 * fold is exactly where a run from the beginning would be. */
#pragma once

#include "daemon/answer/query.h"

/* Both ends are included. */
struct hpu_range {
    uint64_t first_iop, last_iop;
    uint64_t since_wall_ns, until_wall_ns;
    uint64_t since_time, until_time;
};

struct hpu_scan {
    struct hpu_query *query;
    const struct hpu_view *view;
    struct hpu_analysis *analysis; /* The scan's own. */

    /* The caller may change these before the run. */
    struct hpu_range range;
    void *context;
    /* Whether selected work is unfinished, so that the scan must read on past its range. */
    bool (*is_busy)(void *context);
    /* Sees each piece after the fold has. Records that cannot be read come as a loss mark. */
    void (*piece)(void *context, const struct hpu_piece *piece);
    bool quiet; /* No warnings: for the first of two passes. */

    bool stop; /* The caller sets it to end the run after the frame in hand. */

    struct hpu_extent extent; /* Of the frame in hand. */
    uint64_t from, to;        /* The positions of the frames in range, so far. */
    bool reached_end;         /* The fold is at the end of the stream. */
};

/* Takes the range and the parameters from the query's request. */
void hpu_scan_init(struct hpu_scan *scan, struct hpu_query *query, const struct hpu_view *view);
void hpu_scan_fini(struct hpu_scan *scan);

/* Warns of whatever in the range is pruned, damaged or unrecorded. */
int hpu_scan_run(struct hpu_scan *scan, struct hpu_error *err);

/* Whether a record at this position and time is in range, IOps aside. */
static inline bool hpu_scan_selects(const struct hpu_scan *scan, uint64_t position, uint64_t time)
{
    return position >= scan->from && position < scan->to && time >= scan->range.since_time &&
           time <= scan->range.until_time;
}

static inline bool hpu_range_limits_iops(const struct hpu_range *range)
{
    return range->first_iop > 0 || range->last_iop < UINT64_MAX;
}
