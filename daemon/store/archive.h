/* One stream's files, from the writing side. After start-up only the recorder's thread calls these.
 *
 * Every segment opens with the stream's whole state, and is synced before anything older goes, so
 * the newest one is all that a restart needs. After any failure the active segment is cut back to
 * what was synced and is never written again; a roll starts afresh.
 *
 * A segment that has lost its end looks like one that a crash left, so a small file beside the
 * segments, the bookmark, says how far they once reached. */
#pragma once

#include <stdatomic.h>

#include "daemon/history/watched.h"
#include "daemon/store/segment.h"

/* The end of a stretch: an offset and a position, and the stretch's `unsettled`. */
struct hpu_cursor {
    uint64_t offset, position, unsettled;
};

struct hpu_stored_segment {
    uint64_t number, size;
    uint64_t end_wall_ns;
    bool has_records;
    uint64_t state_bytes; /* The part of `size` that is STATE frames. */

    /* The derived's. */
    uint64_t summary_bytes;
    struct hpu_cursor summarised; /* As far as its summaries are known to be sound. */
    bool remade, given_up;
};

struct hpu_archive {
    struct hpu_archive *next; /* In the recorder's list. */
    bool listed;
    bool awaits_commit;     /* The recorder has written jobs of it since its last commit, */
    uint64_t written_bytes; /* with this many bytes of records. */
    char *directory;
    uint64_t owner; /* Of its stream. */
    enum hpu_record_type record_type;
    bool durable; /* False for a private daemon, which syncs nothing. */

    struct hpu_stored_segment *segments; /* Oldest first. */
    size_t segment_count, segment_capacity;
    uint64_t last_number; /* Of any segment that there has been. */

    uint64_t newest_state_bytes;

    bool active; /* The last segment takes more frames. */
    int fd;      /* Open only from a write to its sync, so idle streams hold none. */
    uint64_t synced_size, frames;
    struct hpu_extent extent;
    struct hpu_error problem; /* The latest failure. */
    bool failing;
    bool passed_over, complained; /* Retention's own. */

    /* The derived's. Its lists are oldest first. */
    bool loaded;
    struct hpu_open_stretch {
        uint64_t begin;
        bool begun, spoilt;
        struct hpu_extent extent;
        struct hpu_buf shapes;
    } stretch;
    struct hpu_watched_set watched; /* With the latest writer there for good. */
    struct hpu_history_file *history;
    struct hpu_outlier *outliers;
    size_t history_count, history_capacity, outlier_count, outlier_capacity;

    /* For the loop to read. */
    atomic_bool wants_roll;
    _Atomic uint64_t stored_bytes, stored_segments;
    _Atomic uint64_t derived_bytes; /* Of the derived's files, which `stored_bytes` leaves out. */
};

/* Takes over `directory`, which need not exist yet. */
struct hpu_archive *hpu_archive_new(char *directory, bool durable);
void hpu_archive_free(struct hpu_archive *archive);

void hpu_archive_add_segment(struct hpu_archive *archive, struct hpu_stored_segment segment);
/* The end of what has been synced. */
struct hpu_place hpu_archive_end(const struct hpu_archive *archive);

/* These return -1 with the reason in `problem`. `bytes` are whole frames that cover `extent`. */

/* Starts a segment with `bytes`, which end in the frame `state`, and syncs it. */
int hpu_archive_begin(struct hpu_archive *archive, const struct hpu_buf *bytes,
                      const struct hpu_frame *state);
/* Goes on with the last segment, after a crash, dropping what lies past `size`. */
int hpu_archive_reopen(struct hpu_archive *archive, uint64_t size, const struct hpu_extent *extent);
int hpu_archive_append(struct hpu_archive *archive, const struct hpu_buf *bytes,
                       const struct hpu_frame *frame);
int hpu_archive_sync(struct hpu_archive *archive);
/* Lets the disk work for several archives at once. A failure shows in hpu_archive_sync. */
void hpu_archive_start_sync(const struct hpu_archive *archive);
/* Ends the active segment, and syncs it. */
int hpu_archive_seal(struct hpu_archive *archive);

int hpu_archive_drop_oldest(struct hpu_archive *archive, struct hpu_error *err);
/* All at once, even if there is a crash meanwhile. Returns 1 if the stream is gone but some of its
 * files are not, and -1 if it is still there. */
int hpu_archive_delete(struct hpu_archive *archive, struct hpu_error *err);

/* Puts a whole derived file in place of one of `old_size` bytes, or of none, and syncs it. */
int hpu_archive_put(struct hpu_archive *archive, uint64_t number, const char *suffix,
                    const struct hpu_buf *bytes, uint64_t old_size, struct hpu_error *err);
/* One that cannot be removed is found again at the next start. */
void hpu_archive_remove(struct hpu_archive *archive, uint64_t number, const char *suffix,
                        uint64_t size);

/* Notes that all before `begin`, a BEGIN frame with this payload, is synced. The bookmark is only a
 * lower bound, so it is not synced itself, and failing to write it is no failure. */
void hpu_archive_bookmark(const struct hpu_archive *archive, struct hpu_codec *codec,
                          struct hpu_frame begin, const struct hpu_buf *payload);

/* Its files are gone, or are no longer this daemon's to touch. It fails until a roll succeeds. */
void hpu_archive_forget_files(struct hpu_archive *archive, const struct hpu_error *why);

#define HPU_BOOKMARK_PATH "%s/bookmark"
#define HPU_DELETED_SUFFIX ".deleted"

/* Makes the entry for `path` in its directory durable. */
int hpu_sync_parent(const char *path);
