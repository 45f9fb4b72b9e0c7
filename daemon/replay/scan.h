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
    uint64_t until_record; /* The first position past it. */
};

struct hpu_stretch;

enum hpu_scan_step {
    HPU_SCAN_JUMPED, /* The fold has been set to a checkpoint. */
    HPU_SCAN_FRAME_BEGINS,
    HPU_SCAN_FRAME_ENDS,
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
    void (*step)(void *context, enum hpu_scan_step step);
    /* If set, it gets the summary of a stretch that lies wholly in range, in place of its frames.
     */
    /* It returns false, having done nothing, to get it again with its records. */
    bool (*stretch)(void *context, const struct hpu_stretch *stretch);
    bool with_latencies; /* Those of instructions, in the summaries. */
    bool with_pruned;    /* What began in pruned time is in range if the oldest frame is. */
    uint64_t remembered; /* Pruned records that the answer covers all the same. */
    bool quiet;          /* No warnings: for the first of two passes. */

    /* What lies before `done` is accounted for. Its frames are passed over, but those from the
     * position `unsettled` on are folded, `muted`, for the sake of IOps that end later. */
    struct hpu_place done;
    uint64_t unsettled;
    bool muted;

    bool stop;      /* The caller sets it to end the run after the frame in hand. */
    uint64_t pause; /* The caller may set a position at which a piece must end. */

    struct hpu_extent extent; /* Of the frame in hand. */
    uint64_t next_offset;     /* Of the frame after it. */
    uint64_t flaws;           /* Not 0 if frames or records were missing. */
    uint64_t forgotten;       /* Pruned records that the range may reach, less `remembered`. */
    uint64_t from, to;        /* The positions of the frames in range, so far. */
    uint64_t future_ns;       /* What is dated after this counts as now, if the range ends now. */
    bool reached_end;         /* The fold is at the end of the stream. */
};

/* Takes the range and the parameters from the query's request. */
void hpu_scan_init(struct hpu_scan *scan, struct hpu_query *query, const struct hpu_view *view);
void hpu_scan_fini(struct hpu_scan *scan);

/* Whether what was found at ingest is what the request's parameters would find. */
bool hpu_scan_can_use_summaries(const struct hpu_scan *scan);

/* Warns of whatever in the range is pruned, damaged or unrecorded. */
int hpu_scan_run(struct hpu_scan *scan, struct hpu_error *err);

static inline bool hpu_range_limits_wall(const struct hpu_range *range)
{
    return range->since_wall_ns > 0 || range->until_wall_ns < UINT64_MAX;
}

/* Whether a record at this position, time and time of day is in range, IOps aside. One that is
 * HPU_UNDATED goes by when its frame arrived. */
static inline bool hpu_scan_selects(const struct hpu_scan *scan, uint64_t position, uint64_t time,
                                    uint64_t wall_ns)
{
    const struct hpu_range *range = &scan->range;

    if (time < range->since_time || time > range->until_time || position >= range->until_record)
        return false;
    if (wall_ns == HPU_UNDATED || !hpu_range_limits_wall(range))
        return position >= scan->from && position < scan->to;
    return wall_ns >= range->since_wall_ns &&
           (wall_ns <= range->until_wall_ns || wall_ns > scan->future_ns);
}

/* A span's start is a time of day if, read as one, it lies after 2001. */
static inline uint64_t hpu_span_wall_ns(enum hpu_record_type type, uint64_t start)
{
    return type == HPU_RECORD_SPAN && start >= UINT64_C(1000000000000000000) && start <= INT64_MAX
               ? start
               : HPU_UNDATED;
}

static inline bool hpu_range_limits_iops(const struct hpu_range *range)
{
    return range->first_iop > 0 || range->last_iop < UINT64_MAX;
}
