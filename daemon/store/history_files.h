/* What is kept of an HPU stream once its segments have gone: its IOps, added up by period and kind.
 *
 * Each file stands for a run of segments and is named after the last. It is replaced whole, never
 * changed, and is synced before any segment or file that it stands for goes. So after a crash
 * something may be there twice, but the names and headers show which copy to ignore. */
#pragma once

#include "daemon/history/own_time.h"
#include "daemon/store/archive.h"

#define HPU_HISTORY_SUFFIX ".hpuh"

/* The writing side, for the recorder's thread. */

struct hpu_history_file {
    uint64_t first, last; /* Segments. */
    uint64_t size;
    unsigned grade; /* How coarse it is. */
    struct hpu_extent extent;
    bool damaged;
};

/* A segment's IOps on their way into a file. All zeros is an empty one. */
struct hpu_digest {
    const struct hpu_watched_set *watched; /* Borrowed, for hpu_digest_add. */
    struct hpu_periods periods;
    struct hpu_own_time own_time;
    unsigned grade;
    uint64_t flaws;
    bool batchless; /* Of days that repeat shorter periods: one of those has PBS but no batches. */
};

hpu_record_visitor hpu_digest_add;
/* For the records of later segments, which may have been overtaken in this one. */
hpu_record_visitor hpu_digest_add_overtaken;
/* Call it after the last of either. */
void hpu_digest_close(struct hpu_digest *digest);

/* Lists the archive's files, and removes those that a crash left twice. */
void hpu_history_files_load(struct hpu_archive *archive);
bool hpu_history_files_has(const struct hpu_archive *archive, uint64_t segment);

/* Stores the digest of the next segment, whose positions `extent` gives. */
int hpu_history_files_add(struct hpu_archive *archive, struct hpu_codec *codec, uint64_t share,
                          uint64_t segment, struct hpu_extent extent, struct hpu_digest *digest,
                          struct hpu_error *err);

/* Makes the oldest coarser, and at last drops it, until a list of archives is within `share`. */
void hpu_history_files_enforce(struct hpu_archive *archives, struct hpu_codec *codec,
                               uint64_t share);

/* For both sides. */

/* Reads the header of a file into `file`, and leaves `segment` open on it. The fault is NOT_FOUND
 * if it is gone. */
int hpu_history_file_open(struct hpu_segment *segment, const char *directory, uint64_t number,
                          struct hpu_history_file *file, struct hpu_error *err);
/* The caller finishes the periods of the zeroed `digest` in any case. */
int hpu_history_file_read(struct hpu_segment *segment, struct hpu_codec *codec,
                          struct hpu_digest *digest, struct hpu_error *err);
/* The same for its periods added up by day, and before that. Returns false if it has no such sums,
 * or none that can be read. */
bool hpu_history_file_read_days(struct hpu_segment *segment, struct hpu_codec *codec,
                                struct hpu_digest *digest);
uint64_t hpu_history_file_period_ns(const struct hpu_history_file *file);
