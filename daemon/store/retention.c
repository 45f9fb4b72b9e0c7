#include "daemon/store/retention.h"

#include "base/log.h"

/* A segment is the unit of removal, so it is a small part of what is kept. A query walks the frame
 * headers of one, so it also has few of those. */
#define PARTS 16
#define SMALLEST_SEGMENT (64 * HPU_KIB)
#define LARGEST_SEGMENT (16 * HPU_MIB)
#define FRAME_LIMIT 4096

static bool is_full(const struct hpu_retention *retention, const struct hpu_archive *archive,
                    uint64_t wall_ns)
{
    const struct hpu_stored_segment *last = &archive->segments[archive->segment_count - 1];
    uint64_t size = retention->size_bytes ? retention->size_bytes / PARTS : LARGEST_SEGMENT;

    if (!last->has_records)
        return false;
    return last->size >= HPU_MIN(HPU_MAX(size, SMALLEST_SEGMENT), LARGEST_SEGMENT) ||
           archive->frames >= FRAME_LIMIT ||
           (retention->age_ns && archive->extent.wall_ns + retention->age_ns / PARTS < wall_ns);
}

static struct hpu_archive *find_oldest(struct hpu_archive *archives)
{
    struct hpu_archive *oldest = NULL;

    for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
        bool can_give =
            archive->segment_count > 1 ||
            (archive->segment_count == 1 && archive->segments[0].has_records && !archive->failing);

        if (can_give && !archive->passed_over &&
            (!oldest || archive->segments[0].end_wall_ns < oldest->segments[0].end_wall_ns))
            oldest = archive;
    }
    return oldest;
}

void hpu_retention_enforce(const struct hpu_retention *retention, struct hpu_archive *archives,
                           uint64_t wall_ns)
{
    uint64_t total = 0;
    struct hpu_error err;

    for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
        total += archive->stored_bytes;
        archive->passed_over = false;
        if (archive->active && is_full(retention, archive, wall_ns))
            archive->wants_roll = true;
    }
    for (struct hpu_archive *archive; (archive = find_oldest(archives));) {
        struct hpu_stored_segment oldest = archive->segments[0];

        if (!(retention->size_bytes && total > retention->size_bytes) &&
            !(retention->age_ns && oldest.end_wall_ns + retention->age_ns < wall_ns))
            return;
        if (archive->segment_count == 1) { /* As good as gone, once the loop has rolled it. */
            archive->passed_over = true;
            archive->wants_roll = true;
        } else if (hpu_archive_drop_oldest(archive, &err) < 0) {
            if (!archive->complained)
                hpu_warn("retention cannot remove %s", err.message);
            archive->passed_over = archive->complained = true;
            continue;
        }
        archive->complained = false;
        total -= oldest.size;
    }
}
