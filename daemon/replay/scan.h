/* Runs a stream's fold again over its capture, reading only the frames that a range needs.
 *
 * Frame headers, and the END frame of each segment, say what lies inside. Where the scan has passed
 * frames over, it starts again from the latest checkpoint before the next one that it wants, so the
 * fold is exactly where a run from the beginning would be. */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/replay/range.h"
#include "daemon/store/segment.h"

enum hpu_scan_step {
    HPU_SCAN_JUMPED, /* The fold has been set to a checkpoint. */
    HPU_SCAN_FRAME_BEGINS,
    HPU_SCAN_FRAME_ENDS,
};

/* What a walk met on its way. */
struct hpu_scan_findings {
    bool frames;                 /* There was one at least. */
    bool outlier;                /* It read an outlier's file in place of the segments. */
    uint64_t pruned;             /* Records before the oldest, if the range may reach there. */
    uint64_t missing;            /* Records between the frames that could be read. */
    uint64_t postdated, undated; /* Records that the range leaves out for that reason. */
    uint64_t damaged;            /* Frames, */
    struct hpu_error damage;     /* and what was wrong with the first. */
    uint64_t shared, redone;     /* Helpers' stretches that were taken over, and that were not. */
};

struct hpu_scan {
    const char *directory;         /* Borrowed. */
    struct hpu_place end;          /* Of what may be read there. */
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
     * It returns false, having done nothing, to get it again with its records. */
    bool (*stretch)(void *context, const struct hpu_stretch *stretch);
    bool with_batches;          /* Their statistics, in the summaries. */
    bool with_latencies;        /* Those of instructions, in the summaries. */
    bool with_pruned;           /* What began in pruned time is in range if the oldest frame is. */
    bool pruned_batchless;      /* Some of that, in range, has PBS but no batches. */
    bool first_checkpoint_only; /* Later ones were made under another threshold. */
    /* If set, and there are several threads, helpers.h has them fold long runs of frames. The
     * hooks above do not see those. */
    const struct hpu_twin_type *twin_type;
    unsigned threads;
    /* Called after each frame and summary. Its failure ends the scan. */
    int (*check)(const struct hpu_scan *scan, struct hpu_error *err);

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
    bool reached_end;         /* The fold is at the end of the stream. */
    struct hpu_scan_findings found;

    /* For query_scan.h. The walk does not look at these. */
    struct hpu_query *query;
    const struct hpu_view *view;
    bool quiet;          /* No warnings: for the first of two passes. */
    uint64_t remembered; /* Pruned records that the answer covers all the same. */
    uint64_t forgotten;  /* Those that the range may reach, less `remembered`. */
};

/* Its range is the whole stream. */
void hpu_scan_open(struct hpu_scan *scan, const char *directory, struct hpu_place end,
                   enum hpu_record_type type);
void hpu_scan_fini(struct hpu_scan *scan);

int hpu_scan_walk(struct hpu_scan *scan, struct hpu_error *err);

/* Raises `*time` to that of the latest record, from the frames' headers. */
int hpu_scan_find_last_time(struct hpu_scan *scan, uint64_t *time, struct hpu_error *err);

/* For helpers.c */

/* The frames that a scan is about to fold: in `segments`, from `here` up to `until`. If `wanted`,
 * they stop at the first that is outside the range. Places hold an index into `segments`. */
struct hpu_course {
    const uint64_t *segments;
    size_t count;
    struct hpu_place here, until;
    bool wanted;
};

struct hpu_stretch_watcher {
    void *context;
    void (*after_piece)(void *context, const struct hpu_piece *piece);
    bool (*after_frame)(void *context, struct hpu_place next); /* Returns whether to go on. */
};

/* Folds a course that starts at a checkpoint. Returns false if it stopped short. */
bool hpu_scan_fold_stretch(struct hpu_scan *scan, const struct hpu_course *stretch,
                           const struct hpu_stretch_watcher *watcher);

/* As far as the scan may read it. */
int hpu_scan_open_segment(const struct hpu_scan *scan, uint64_t number, struct hpu_segment *segment,
                          struct hpu_error *err);
