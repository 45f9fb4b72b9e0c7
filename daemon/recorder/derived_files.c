#include "daemon/recorder/derived_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/recorder/outliers.h"
#include "daemon/recorder/reread.h"
#include "daemon/store/history_files.h"
#include "daemon/store/summaries.h"

#define ALL_PARTS ((1U << HPU_STRETCH_PARTS) - 1)
#define WITH_IOPS (1U << HPU_STRETCH_SUMMARY | 1U << HPU_STRETCH_IOPS)

static void load_summaries(struct hpu_archive *archive)
{
    struct hpu_error ignored;
    uint64_t *numbers;
    size_t count;

    hpu_list_numbered(archive->directory, HPU_SUMMARIES_SUFFIX, &numbers, &count, &ignored);
    for (size_t i = 0, at = 0; i < count; i++) {
        char *path = hpu_numbered_path(archive->directory, numbers[i], HPU_SUMMARIES_SUFFIX);
        struct stat status;

        while (at < archive->segment_count && archive->segments[at].number < numbers[i])
            at++;
        if (at == archive->segment_count || archive->segments[at].number != numbers[i])
            unlink(path);
        else if (stat(path, &status) == 0)
            archive->derived_bytes += archive->segments[at].summary_bytes =
                (uint64_t)status.st_size;
        hpu_free(path);
    }
    hpu_free(numbers);
}

void hpu_derived_files_load(struct hpu_archive *archive)
{
    if (archive->loaded || archive->record_type != HPU_RECORD_EVENT)
        return;
    archive->loaded = true;
    load_summaries(archive);
    hpu_history_files_load(archive);
    hpu_outliers_load(archive);
}

static void drop_summaries(struct hpu_archive *archive, struct hpu_stored_segment *segment)
{
    hpu_archive_remove(archive, segment->number, HPU_SUMMARIES_SUFFIX, segment->summary_bytes);
    segment->summary_bytes = 0;
    segment->summarised = (struct hpu_cursor){0};
}

static struct hpu_cursor end_of(const struct hpu_stretch *stretch)
{
    return (struct hpu_cursor){stretch->end, stretch->extent.end_position, stretch->unsettled};
}

/* Half a frame would spoil all that follows it, so a failure takes the file with it. */
static bool append(struct hpu_derived_files *derived, struct hpu_archive *archive,
                   struct hpu_stored_segment *segment, const struct hpu_stretch *stretch)
{
    char *path = hpu_numbered_path(archive->directory, segment->number, HPU_SUMMARIES_SUFFIX);
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    struct hpu_buf bytes = {0};

    hpu_stretch_write(stretch, derived->codec, &bytes);

    const bool written = fd >= 0 && hpu_file_write_all(fd, bytes.data, bytes.size) == 0;
    if (written) {
        segment->summary_bytes += bytes.size;
        archive->derived_bytes += bytes.size;
        if (segment->summarised.offset == stretch->begin)
            segment->summarised = end_of(stretch);
    } else {
        drop_summaries(archive, segment);
    }
    if (fd >= 0)
        close(fd);
    hpu_buf_fini(&bytes);
    hpu_free(path);
    return written;
}

void hpu_derived_files_take(struct hpu_derived_files *derived, struct hpu_archive *archive,
                            const struct hpu_extent *extent, bool has_frame, struct hpu_buf *words,
                            struct hpu_buf *shapes)
{
    struct hpu_open_stretch *open = &archive->stretch;

    if (!open->begun) {
        open->begun = true;
        open->extent = (struct hpu_extent){.position = extent->position,
                                           .end_position = extent->position,
                                           .iops = extent->iops,
                                           .end_iops = extent->iops,
                                           .wall_ns = HPU_NONE,
                                           .min_time = HPU_NONE,
                                           .max_time = 0};
    }
    open->spoilt |= !archive->active;
    if (has_frame)
        hpu_extent_append(&open->extent, extent);
    derived->shapes.owner = archive->owner;
    hpu_shapes_dequeue(&derived->shapes, words, shapes);
    hpu_buf_append(&open->shapes, shapes->data, shapes->size);
}

void hpu_derived_files_cut(struct hpu_derived_files *derived, struct hpu_archive *archive,
                           struct hpu_stretch *stretch)
{
    struct hpu_open_stretch *open = &archive->stretch;
    struct hpu_stored_segment *segment =
        archive->segment_count > 0 ? &archive->segments[archive->segment_count - 1] : NULL;

    if (stretch && segment && !open->spoilt && !archive->failing) {
        stretch->begin = open->begin;
        stretch->end = segment->size;
        stretch->extent = open->extent;
        stretch->records.shapes = open->shapes;
        open->shapes = (struct hpu_buf){0};
        append(derived, archive, segment, stretch);
    }
    hpu_buf_fini(&open->shapes);
    *open = (struct hpu_open_stretch){.begin = segment && archive->active ? segment->size : 0};
}

/* The stretch at `cursor`: the stored one if there is one, else a new one, and then `*is_new` is
 * set. The caller frees it. NULL on failure. */
static struct hpu_stretch *stretch_at(struct hpu_derived_files *derived,
                                      struct hpu_archive *archive, struct hpu_summaries *summaries,
                                      struct hpu_cursor cursor, unsigned parts, bool *is_new,
                                      struct hpu_error *err)
{
    const struct hpu_listed_stretch *listed = hpu_summaries_find(summaries, cursor.offset);
    uint64_t end = summaries->segment_size;

    *is_new = true;
    if (listed && listed->begin == cursor.offset) {
        struct hpu_stretch *stretch = hpu_alloc(1, sizeof *stretch);

        if (hpu_summaries_load(summaries, listed, parts, derived->codec, stretch, err) == 0) {
            *is_new = false;
            return stretch;
        }
        hpu_stretch_free(stretch);
        summaries->damaged = true;
    }
    if (listed)
        end = listed->begin > cursor.offset ? listed->begin : listed->end;
    if (cursor.offset == 0)
        cursor.position = summaries->first_position;
    derived->shapes.owner = archive->owner;
    return hpu_reread_stretch(archive, summaries->number, cursor, end, &derived->shapes, err);
}

static bool lacks_summaries(const struct hpu_stored_segment *segment)
{
    return segment->summarised.offset < segment->size && !segment->given_up;
}

static void summarise_further(struct hpu_derived_files *derived, struct hpu_archive *archive,
                              size_t index)
{
    struct hpu_stored_segment *segment = &archive->segments[index];
    struct hpu_cursor cursor = segment->summarised;
    struct hpu_summaries summaries = {0};
    struct hpu_stretch *stretch = NULL;
    struct hpu_error err;
    bool is_new;

    if (cursor.offset == 0 && index > 0)
        cursor.unsettled = segment[-1].summarised.unsettled;
    hpu_summaries_open(&summaries, archive->directory, segment->number);
    if (!summaries.damaged && cursor.offset < summaries.segment_size)
        stretch = stretch_at(derived, archive, &summaries, cursor, ALL_PARTS, &is_new, &err);

    if (summaries.damaged) {
        hpu_log("%s is damaged or from another release, and is made again", summaries.file.path);
        drop_summaries(archive, segment);
        segment->given_up = segment->remade;
        segment->remade = true;
    } else if (stretch && !is_new) {
        segment->summarised = end_of(stretch);
    } else {
        segment->given_up = !stretch || !append(derived, archive, segment, stretch);
    }
    hpu_stretch_free(stretch);
    hpu_summaries_close(&summaries);
}

bool hpu_derived_files_catch_up(struct hpu_derived_files *derived, struct hpu_archive *archives)
{
    for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
        for (size_t i = 0; archive->loaded && i + archive->active < archive->segment_count; i++) {
            if (lacks_summaries(&archive->segments[i])) {
                summarise_further(derived, archive, i);
                return true;
            }
        }
    }
    return false;
}

/* All that outlives one segment. */
struct kept {
    struct hpu_digest digest;
    struct hpu_outlier_candidates candidates;
    struct hpu_cursor cursor;
};

static void keep_record(void *context, const struct hpu_iop_record *record)
{
    struct kept *kept = context;

    hpu_digest_add(&kept->digest, record);
    hpu_outlier_candidates_add(&kept->candidates, record);
}

static void keep_later_record(void *context, const struct hpu_iop_record *record)
{
    struct kept *kept = context;

    hpu_digest_add_overtaken(&kept->digest, record);
    hpu_outlier_candidates_add(&kept->candidates, record);
}

static int check_readable(const struct hpu_archive *archive, struct hpu_error *err)
{
    struct hpu_segment segment;
    const int result =
        hpu_segment_open(&segment, archive->directory, archive->segments[0].number, 0, err);

    hpu_segment_close(&segment);
    return result;
}

/* Fails if a part of it can be had neither from its summaries nor from its events. */
static int read_oldest(struct hpu_derived_files *derived, struct hpu_archive *archive,
                       struct kept *kept, struct hpu_error *err)
{
    struct hpu_summaries summaries = {0};
    const struct hpu_stored_segment *oldest = &archive->segments[0];
    struct hpu_cursor *cursor = &kept->cursor;
    int result = 0;

    kept->digest.watched = &archive->watched;
    hpu_summaries_open(&summaries, archive->directory, oldest->number);
    kept->candidates.position = cursor->position = summaries.first_position;
    while (result == 0 && cursor->offset < summaries.segment_size) {
        struct hpu_stretch *stretch =
            stretch_at(derived, archive, &summaries, *cursor, WITH_IOPS, &(bool){0}, err);

        if (!stretch) {
            result = -1;
            break;
        }
        kept->digest.flaws +=
            stretch->flaws + !hpu_record_list_visit(&stretch->records, keep_record, kept);
        *cursor = end_of(stretch);
        hpu_stretch_free(stretch);
    }
    if (result == 0 && summaries.segment_size > 0 && cursor->offset < oldest->size)
        result = check_readable(archive, err);
    hpu_summaries_close(&summaries);
    return result;
}

/* The IOps that start in the oldest segment and end after it are summarised with the next. */
static int enter_unsettled(struct hpu_derived_files *derived, struct hpu_archive *archive,
                           struct kept *kept, struct hpu_error *err)
{
    const struct hpu_cursor cursor = kept->cursor;
    struct hpu_summaries next = {0};
    struct hpu_stretch stretch = {0};

    kept->candidates.end_position = cursor.position;
    if (cursor.unsettled >= cursor.position)
        return 0;
    hpu_summaries_open(&next, archive->directory, archive->segments[1].number);

    const struct hpu_listed_stretch *first = hpu_summaries_find(&next, 0);
    const bool found =
        first && first->begin == 0 &&
        hpu_summaries_load(&next, first, WITH_IOPS, derived->codec, &stretch, err) == 0 &&
        stretch.unsettled >= cursor.position;
    if (found)
        hpu_record_list_visit(&stretch.records, keep_later_record, kept);
    hpu_stretch_fini(&stretch);
    hpu_summaries_close(&next);
    return found ? 0
                 : hpu_reread_unsettled(archive, archive->segments[0].number, cursor,
                                        keep_later_record, kept, err);
}

/* Once the oldest segment has gone, no replay can fingerprint the IOps that it leaves open. */
static void summarise_unsettled(struct hpu_derived_files *derived, struct hpu_archive *archive,
                                struct hpu_cursor end)
{
    const struct hpu_stored_segment *next = &archive->segments[1];

    if (end.unsettled >= end.position || (archive->active && archive->segment_count == 2))
        return;
    archive->segments[0].summarised = end;
    while (lacks_summaries(next) &&
           (next->summarised.offset == 0 || next->summarised.unsettled < end.position))
        summarise_further(derived, archive, 1);
}

/* Keeps the outliers, and leaves the history in `kept`. */
static int gather_kept(struct hpu_derived_files *derived, struct hpu_archive *archive,
                       struct kept *kept, bool with_outliers, struct hpu_error *err)
{
    struct hpu_error why;

    kept->candidates = (struct hpu_outlier_candidates){
        .end_position = HPU_NONE, .share = with_outliers ? derived->outlier_share : 0};
    if (read_oldest(derived, archive, kept, err) < 0) {
        hpu_free(kept->candidates.entries);
        hpu_digest_close(&kept->digest);
        hpu_periods_fini(&kept->digest.periods);
        return hpu_error_wrap(err, "a segment whose history would be lost");
    }
    summarise_unsettled(derived, archive, kept->cursor);
    if ((with_outliers || kept->digest.own_time.count > 0) &&
        enter_unsettled(derived, archive, kept, &why) < 0)
        hpu_warn("an outlier may be missed: %s", why.message);
    hpu_digest_close(&kept->digest);
    if (hpu_outliers_add(archive, derived->codec, &kept->candidates, &why) < 0)
        hpu_warn("the events of an outlier cannot be kept: %s", why.message);
    return 0;
}

static int keep_history(struct hpu_derived_files *derived, struct hpu_archive *archive,
                        uint64_t segment, struct kept *kept, struct hpu_error *err)
{
    return hpu_history_files_add(archive, derived->codec, derived->history_share, segment,
                                 (struct hpu_extent){.position = kept->candidates.position,
                                                     .end_position = kept->cursor.position},
                                 &kept->digest, err);
}

int hpu_derived_files_prune_step(struct hpu_derived_files *derived, struct hpu_archive *archive,
                                 bool with_outliers, struct hpu_error *err)
{
    struct hpu_stored_segment oldest = archive->segments[0];
    struct kept kept = {0};
    struct hpu_error why;
    bool refused = false;

    /* The history comes last, since it is what says that all this has been done. */
    if (archive->loaded && !hpu_history_files_has(archive, oldest.number)) {
        if (lacks_summaries(&oldest)) {
            summarise_further(derived, archive, 0);
            return 0;
        }
        if (gather_kept(derived, archive, &kept, with_outliers, err) < 0)
            return -1;
        refused = keep_history(derived, archive, oldest.number, &kept, &why) < 0;
    }
    derived->within_shares = false;

    const int result = hpu_archive_drop_oldest(archive, err);
    if (result == 0 && archive->loaded)
        drop_summaries(archive, &oldest);
    /* A disk that was full has room now. */
    if (result == 0 && refused && keep_history(derived, archive, oldest.number, &kept, &why) < 0)
        hpu_warn("the history of a segment cannot be kept: %s", why.message);
    hpu_periods_fini(&kept.digest.periods);
    return result;
}

void hpu_derived_files_enforce_shares(struct hpu_derived_files *derived,
                                      struct hpu_archive *archives)
{
    if (derived->within_shares)
        return;
    derived->within_shares = true;
    hpu_history_files_enforce(archives, derived->codec, derived->history_share);
    hpu_outliers_enforce(archives, derived->outlier_share);
}
