#include "daemon/recorder/retention.h"

#include "base/clock.h"
#include "base/log.h"

/* A segment is the unit of removal, so it is a small part of what is kept. A query walks the frame
 * headers of one, so it also has few of those. */
#define PARTS 16
#define SMALLEST_SEGMENT (64 * HPU_KIB)
#define LARGEST_SEGMENT (16 * HPU_MIB)
#define FRAME_LIMIT 4096

/* No share is larger, so that the whole of a history can be read at once. */
#define LARGEST_SHARE (64 * HPU_MIB)

static uint64_t share_of(const struct hpu_retention *retention, uint64_t parts)
{
    return HPU_MIN(retention->size_bytes ? retention->size_bytes / parts : UINT64_MAX,
                   LARGEST_SHARE);
}

uint64_t hpu_retention_history_share(const struct hpu_retention *retention)
{
    return share_of(retention, 8);
}

uint64_t hpu_retention_outlier_share(const struct hpu_retention *retention)
{
    return share_of(retention, 16);
}

static uint64_t segment_bytes(const struct hpu_retention *retention)
{
    uint64_t size = retention->size_bytes ? retention->size_bytes / PARTS : LARGEST_SEGMENT;

    return HPU_MIN(HPU_MAX(size, SMALLEST_SEGMENT), LARGEST_SEGMENT);
}

static bool is_full(const struct hpu_retention *retention, const struct hpu_archive *archive,
                    uint64_t wall_ns)
{
    const struct hpu_stored_segment *last = &archive->segments[archive->segment_count - 1];

    if (!last->has_records)
        return false;
    return last->size >=
               last->state_bytes + HPU_MAX(segment_bytes(retention), archive->newest_state_bytes) ||
           archive->frames >= FRAME_LIMIT * (1 + archive->newest_state_bytes / HPU_MIB) ||
           (retention->age_ns && archive->extent.wall_ns + retention->age_ns / PARTS < wall_ns);
}

static uint64_t exempt_bytes(const struct hpu_retention *retention,
                             const struct hpu_archive *archive)
{
    return archive->newest_state_bytes > segment_bytes(retention)
               ? HPU_MIN(archive->newest_state_bytes, archive->stored_bytes)
               : 0;
}

/* Whether old copies of a large state take a quarter of all that may be kept. */
static bool hoards_state(const struct hpu_retention *retention, const struct hpu_archive *archive)
{
    uint64_t exempt = exempt_bytes(retention, archive), bytes = 0;

    for (size_t i = 0; exempt > 0 && i < archive->segment_count; i++)
        bytes += archive->segments[i].state_bytes;
    return bytes > exempt + retention->size_bytes / 4;
}

static bool is_expired(const struct hpu_retention *retention, const struct hpu_archive *archive,
                       uint64_t wall_ns)
{
    return retention->age_ns && archive->segments[0].end_wall_ns + retention->age_ns < wall_ns;
}

/* A last segment goes by a roll, which must free about as much as it writes. */
static bool frees_room(const struct hpu_retention *retention, const struct hpu_archive *archive)
{
    return archive->segment_count > 1 ||
           archive->segments[0].size >=
               archive->newest_state_bytes +
                   HPU_MIN(archive->newest_state_bytes,
                           HPU_MAX(retention->size_bytes / 4, SMALLEST_SEGMENT));
}

static struct hpu_archive *find_next_to_give(const struct hpu_retention *retention,
                                             struct hpu_archive *archives, bool over_size,
                                             uint64_t wall_ns)
{
    struct hpu_archive *oldest = NULL;

    for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
        if (archive->segment_count == 0 || archive->passed_over ||
            (archive->segment_count == 1 && archive->failing))
            continue;
        if (over_size && hoards_state(retention, archive))
            return archive;
        if (archive->segment_count == 1 && !archive->segments[0].has_records)
            continue;
        if (is_expired(retention, archive, wall_ns))
            return archive;
        if (over_size && frees_room(retention, archive) &&
            (!oldest || archive->segments[0].end_wall_ns < oldest->segments[0].end_wall_ns))
            oldest = archive;
    }
    return oldest;
}

static uint64_t counted_bytes(const struct hpu_retention *retention,
                              const struct hpu_archive *archives)
{
    uint64_t total = 0;

    for (const struct hpu_archive *archive = archives; archive; archive = archive->next)
        total += archive->stored_bytes + archive->derived_bytes - exempt_bytes(retention, archive);
    return total;
}

bool hpu_retention_enforce(const struct hpu_retention *retention, struct hpu_derived_files *derived,
                           struct hpu_archive *archives, uint64_t deadline_ns)
{
    const uint64_t wall_ns = hpu_wall_ns();
    const uint64_t limit = retention->size_bytes ? retention->size_bytes : UINT64_MAX;
    uint64_t doomed = 0; /* As good as gone, once the loop has rolled them. */
    struct hpu_error err;

    for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
        archive->passed_over = false;
        if (archive->active && is_full(retention, archive, wall_ns))
            archive->wants_roll = true;
    }
    for (bool remaking = false;;) {
        hpu_derived_files_enforce_shares(derived, archives);

        const uint64_t total = counted_bytes(retention, archives);
        struct hpu_archive *archive =
            find_next_to_give(retention, archives, total - HPU_MIN(doomed, total) > limit, wall_ns);

        if (!archive || (remaking && hpu_now_ns() >= deadline_ns))
            return !archive;

        const size_t count = archive->segment_count;
        if (count == 1) {
            doomed += archive->segments[0].size + archive->segments[0].summary_bytes -
                      exempt_bytes(retention, archive);
            archive->passed_over = true;
            archive->wants_roll = true;
        } else if (hpu_derived_files_prune_step(derived, archive, true, &err) < 0) {
            if (!archive->complained)
                hpu_warn("retention cannot remove %s", err.message);
            archive->passed_over = archive->complained = true;
            continue;
        }
        remaking = !archive->passed_over && archive->segment_count == count;
        archive->complained = false;
    }
}
