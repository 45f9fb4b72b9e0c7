/* A scan on its way through the files. scan.c chooses the frames, and walk.c folds them. */
#pragma once

#include "daemon/replay/helpers.h"
#include "daemon/replay/summary_walk.h"

struct hpu_walk {
    struct hpu_scan *scan;
    uint64_t *numbers; /* Of the segments; places here hold an index into it. */
    size_t count;
    struct hpu_codec codec;
    struct hpu_summary_walk summary_walk;
    struct hpu_helpers helpers;
    const struct hpu_stretch_watcher *watcher; /* If this is a helper's walk. */
    char *outlier; /* The path of the one file to read, as segment 0; or NULL. */

    bool started; /* The fold has been given a place in the stream. */
    bool behind;  /* Frames have been passed over since `resume`. */
    struct hpu_place resume;
    bool has_checkpoint; /* There is one among them. */
    struct hpu_place checkpoint;

    uint64_t oldest_position;
    bool has_records;        /* Some frame of records is still stored. */
    struct hpu_extent state; /* Of the latest checkpoint. */
};

int hpu_scan_check(const struct hpu_scan *scan, struct hpu_error *err);
void hpu_scan_tell(const struct hpu_scan *scan, enum hpu_scan_step step);
bool hpu_walk_is_done(const struct hpu_walk *walk, struct hpu_place place);
void hpu_walk_note_damage(struct hpu_walk *walk, const struct hpu_error *err);
/* Returns 0 if retention has just removed it. */
int hpu_walk_open_segment(struct hpu_walk *walk, size_t index, struct hpu_segment *segment,
                          struct hpu_error *err);
void hpu_walk_admit(struct hpu_walk *walk, const struct hpu_extent *extent);
/* The frame is the first of `course`. */
int hpu_walk_fold_frame(struct hpu_walk *walk, const struct hpu_course *course,
                        struct hpu_segment *segment, struct hpu_error *err);
struct hpu_course hpu_walk_course_from(const struct hpu_walk *walk, struct hpu_place here);
int hpu_walk_fold_course(struct hpu_walk *walk, struct hpu_course course, struct hpu_error *err);
bool hpu_walk_restore_checkpoint(struct hpu_walk *walk, struct hpu_place *after);
