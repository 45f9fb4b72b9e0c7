/* Looks after what is derived from the segments of HPU streams, on the recorder's thread.
 *
 *   summaries   come with the jobs, and are appended beside the segment. They are never synced:
 *               what a crash or damage takes, or what release 1.0 never wrote, is made again from
 *               the segment while the recorder is idle, and until then queries replay that part.
 *   history     and outliers are made of a segment's summaries, and synced, before it goes. If the
 *               disk refuses them the segment goes all the same, and the history is tried again in
 *               the room that this makes. Answers warn of any hole. A segment that cannot be read,
 * and whose summaries do not stand in for it, stays. */
#pragma once

#include "daemon/history/shapes.h"
#include "daemon/history/stretch.h"
#include "daemon/store/archive.h"

/* The caller sets the shares, in bytes for all streams together, and leaves the rest zero. */
struct hpu_derived_files {
    uint64_t history_share, outlier_share;
    struct hpu_codec *codec; /* Borrowed. */
    struct hpu_shapes shapes;
    bool within_shares;
};

/* Finds an archive's files. It must precede all else, and does nothing the second time. */
void hpu_derived_files_load(struct hpu_archive *archive);

/* Notes a job whose frame, if any, has just been appended or failed to be. Empties `words`, and
 * leaves their shapes in `shapes` too. */
void hpu_derived_files_take(struct hpu_derived_files *derived, struct hpu_archive *archive,
                            const struct hpu_extent *extent, bool has_frame, struct hpu_buf *words,
                            struct hpu_buf *shapes);
/* Stores the stretch that ends where the newest segment now does. With NULL, passes over it. */
void hpu_derived_files_cut(struct hpu_derived_files *derived, struct hpu_archive *archive,
                           struct hpu_stretch *stretch);

/* Checks or remakes one stretch in a list of archives. Returns false once there is none to do. */
bool hpu_derived_files_catch_up(struct hpu_derived_files *derived, struct hpu_archive *archives);

/* A short step toward hpu_archive_drop_oldest: it checks or remakes one of that segment's stretches
 * or, once all are there, keeps its history and perhaps its outliers, and drops it. */
int hpu_derived_files_prune_step(struct hpu_derived_files *derived, struct hpu_archive *archive,
                                 bool with_outliers, struct hpu_error *err);
void hpu_derived_files_enforce_shares(struct hpu_derived_files *derived,
                                      struct hpu_archive *archives);
