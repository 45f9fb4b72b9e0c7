/* One stream's files, from the writing side. After start-up only the recorder's thread calls these.
 *
 * Every segment opens with the stream's whole state, and is synced before anything older goes, so
 * the newest one is all that a restart needs. After any failure the active segment is cut back to
 * what was synced and is never written again; a roll starts afresh. */
#pragma once

#include <stdatomic.h>

#include "daemon/store/segment.h"

struct hpu_stored_segment {
    uint64_t number, size;
    uint64_t end_wall_ns;
    bool has_records;
};

struct hpu_archive {
    struct hpu_archive *next; /* In the recorder's list. */
    bool listed;
    char *directory;
    enum hpu_record_type record_type;
    bool durable; /* False for a private daemon, which syncs nothing. */

    struct hpu_stored_segment *segments; /* Oldest first. */
    size_t segment_count, segment_capacity;
    uint64_t last_number; /* Of any segment that there has been. */

    bool active; /* The last segment takes more frames. */
    int fd;      /* Open only from a write to its sync, so idle streams hold none. */
    uint64_t synced_size, frames;
    struct hpu_extent extent;
    struct hpu_error problem; /* The latest failure. */
    bool failing;
    bool passed_over, complained; /* Retention's own. */

    /* For the loop to read. */
    atomic_bool wants_roll;
    _Atomic uint64_t stored_bytes, stored_segments;
};

/* Takes over `directory`, which need not exist yet. */
struct hpu_archive *hpu_archive_new(char *directory, bool durable);
void hpu_archive_free(struct hpu_archive *archive);

void hpu_archive_add_segment(struct hpu_archive *archive, struct hpu_stored_segment segment);
/* The end of what has been synced. */
struct hpu_place hpu_archive_end(const struct hpu_archive *archive);

/* These return -1 with the reason in `problem`. `bytes` are whole frames that cover `extent`. */

/* Starts a segment, and syncs it. */
int hpu_archive_begin(struct hpu_archive *archive, const struct hpu_buf *bytes,
                      const struct hpu_extent *extent);
/* Goes on with the last segment, after a crash, dropping what lies past `size`. */
int hpu_archive_reopen(struct hpu_archive *archive, uint64_t size, const struct hpu_extent *extent);
int hpu_archive_append(struct hpu_archive *archive, const struct hpu_buf *bytes,
                       const struct hpu_frame *frame);
int hpu_archive_sync(struct hpu_archive *archive);
/* Ends the active segment, and syncs it. */
int hpu_archive_seal(struct hpu_archive *archive);

int hpu_archive_drop_oldest(struct hpu_archive *archive, struct hpu_error *err);
/* All at once, even if there is a crash meanwhile. */
int hpu_archive_delete(struct hpu_archive *archive, struct hpu_error *err);

#define HPU_DELETED_SUFFIX ".deleted"

/* Makes the entry for `path` in its directory durable. */
int hpu_sync_parent(const char *path);
