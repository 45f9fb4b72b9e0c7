#include "daemon/store/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

struct hpu_archive *hpu_archive_new(char *directory, bool durable)
{
    struct hpu_archive *archive = hpu_alloc(1, sizeof *archive);

    archive->directory = directory;
    archive->durable = durable;
    archive->fd = -1;
    return archive;
}

static void close_file(struct hpu_archive *archive)
{
    if (archive->fd >= 0)
        close(archive->fd);
    archive->fd = -1;
}

void hpu_archive_free(struct hpu_archive *archive)
{
    if (!archive)
        return;
    close_file(archive);
    hpu_watched_fini(&archive->watched);
    hpu_free(archive->directory);
    hpu_free(archive->segments);
    hpu_free(archive->history);
    hpu_free(archive->outliers);
    hpu_buf_fini(&archive->stretch.shapes);
    hpu_free(archive);
}

static struct hpu_stored_segment *last(const struct hpu_archive *archive)
{
    return &archive->segments[archive->segment_count - 1];
}

static void resize_last(struct hpu_archive *archive, uint64_t size)
{
    archive->stored_bytes += size - last(archive)->size;
    last(archive)->size = size;
}

void hpu_archive_add_segment(struct hpu_archive *archive, struct hpu_stored_segment segment)
{
    HPU_APPEND(archive->segments, archive->segment_count, archive->segment_capacity, segment);
    archive->last_number = HPU_MAX(archive->last_number, segment.number);
    archive->synced_size = segment.size;
    archive->stored_bytes += segment.size;
    archive->stored_segments++;
}

struct hpu_place hpu_archive_end(const struct hpu_archive *archive)
{
    return (struct hpu_place){archive->segment_count ? last(archive)->number : 0,
                              archive->synced_size};
}

int hpu_sync_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *parent = slash ? hpu_format("%.*s/", (int)(slash - path), path) : hpu_strdup(".");
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = fd < 0 ? -1 : fsync(fd), cause = errno;

    if (fd >= 0)
        close(fd);
    hpu_free(parent);
    errno = cause;
    return result;
}

static int note_failure(struct hpu_archive *archive, uint64_t number)
{
    char *path = hpu_segment_path(archive->directory, number);

    hpu_error_set_errno(&archive->problem, "%s", path);
    hpu_free(path);
    archive->active = false;
    archive->wants_roll = true;
    archive->failing = true;
    return -1;
}

/* After a failed sync the kernel may have dropped the pages, so nothing unsynced is trusted. */
static int give_up_segment(struct hpu_archive *archive)
{
    note_failure(archive, last(archive)->number);
    if (archive->fd >= 0 && ftruncate(archive->fd, (off_t)archive->synced_size) == 0)
        resize_last(archive, archive->synced_size);
    close_file(archive);
    return -1;
}

/* If `named`, its name is made durable too. */
static int write_new_file(const struct hpu_archive *archive, const char *path,
                          const struct hpu_buf *bytes, bool named)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);

    if (fd < 0)
        return -1;

    bool written =
        hpu_file_write_all(fd, bytes->data, bytes->size) == 0 &&
        (!archive->durable || (fdatasync(fd) == 0 && (!named || hpu_sync_parent(path) == 0)));
    int cause = errno;
    close(fd);
    if (!written)
        unlink(path);
    errno = cause;
    return written ? 0 : -1;
}

static int make_directory(const struct hpu_archive *archive)
{
    if (archive->segment_count > 0 && !archive->failing)
        return 0;
    if (hpu_file_make_directories(archive->directory, 0750) < 0)
        return -1;
    return archive->durable ? hpu_sync_parent(archive->directory) : 0;
}

static void note_state(struct hpu_archive *archive, const struct hpu_frame *state)
{
    archive->newest_state_bytes = sizeof *state + state->packed_size;
    last(archive)->state_bytes += archive->newest_state_bytes;
}

int hpu_archive_begin(struct hpu_archive *archive, const struct hpu_buf *bytes,
                      const struct hpu_frame *state)
{
    const struct hpu_extent *extent = &state->extent;
    uint64_t number = archive->last_number + 1;
    char *path = hpu_segment_path(archive->directory, number);
    int result = make_directory(archive) < 0 ? -1 : write_new_file(archive, path, bytes, true);

    hpu_free(path);
    if (result < 0)
        return note_failure(archive, number);
    hpu_archive_add_segment(
        archive, (struct hpu_stored_segment){
                     .number = number, .size = bytes->size, .end_wall_ns = extent->end_wall_ns});
    note_state(archive, state);
    archive->extent = *extent;
    archive->frames = archive->stretch.begin = 0;
    archive->active = true;
    archive->wants_roll = false;
    archive->failing = false;
    return 0;
}

static int open_last(struct hpu_archive *archive)
{
    if (archive->fd < 0) {
        char *path = hpu_segment_path(archive->directory, last(archive)->number);

        archive->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        hpu_free(path);
    }
    return archive->fd < 0 ? give_up_segment(archive) : 0;
}

int hpu_archive_reopen(struct hpu_archive *archive, uint64_t size, const struct hpu_extent *extent)
{
    archive->synced_size = size;
    archive->extent = *extent;
    if (open_last(archive) < 0)
        return -1;
    if (ftruncate(archive->fd, (off_t)size) < 0)
        return give_up_segment(archive);
    resize_last(archive, size);
    last(archive)->end_wall_ns = extent->end_wall_ns;
    archive->active = true;
    return hpu_archive_sync(archive);
}

int hpu_archive_append(struct hpu_archive *archive, const struct hpu_buf *bytes,
                       const struct hpu_frame *frame)
{
    if (!archive->active || open_last(archive) < 0)
        return -1;
    if (hpu_file_write_all(archive->fd, bytes->data, bytes->size) < 0)
        return give_up_segment(archive);
    resize_last(archive, last(archive)->size + bytes->size);
    archive->frames++;
    if (frame->type == HPU_FRAME_STATE)
        note_state(archive, frame);
    if (frame->type == HPU_FRAME_RECORDS) {
        if (!last(archive)->has_records)
            archive->extent.wall_ns = frame->extent.wall_ns;
        hpu_extent_append(&archive->extent, &frame->extent);
        last(archive)->end_wall_ns = frame->extent.end_wall_ns;
        last(archive)->has_records = true;
    }
    return 0;
}

void hpu_archive_start_sync(const struct hpu_archive *archive)
{
    if (archive->fd >= 0 && archive->durable)
        sync_file_range(archive->fd, (off_t)archive->synced_size, 0, SYNC_FILE_RANGE_WRITE);
}

int hpu_archive_sync(struct hpu_archive *archive)
{
    if (archive->fd < 0)
        return 0;
    if (archive->durable && fdatasync(archive->fd) < 0)
        return give_up_segment(archive);
    archive->synced_size = last(archive)->size;
    close_file(archive);
    return 0;
}

int hpu_archive_seal(struct hpu_archive *archive)
{
    struct hpu_frame end = {.type = HPU_FRAME_END,
                            .record_type = (uint8_t)archive->record_type,
                            .extent = archive->extent,
                            .sequence = HPU_END_HAS_EARLIEST};
    struct hpu_buf bytes = {0};

    if (!archive->active)
        return 0;
    hpu_frame_write_map(NULL, &end, &(struct hpu_buf){0}, &bytes);
    int result = hpu_archive_append(archive, &bytes, &end) < 0 ? -1 : hpu_archive_sync(archive);
    hpu_buf_fini(&bytes);
    archive->active = false;
    return result;
}

int hpu_archive_drop_oldest(struct hpu_archive *archive, struct hpu_error *err)
{
    char *path = hpu_segment_path(archive->directory, archive->segments[0].number);
    char *set_aside = hpu_format("%s.corrupt", path);
    int result = unlink(path) < 0 && errno != ENOENT ? hpu_fail_errno(err, "%s", path) : 0;

    if (result == 0) {
        unlink(set_aside);
        archive->stored_bytes -= archive->segments[0].size;
        archive->stored_segments--;
        memmove(archive->segments, archive->segments + 1,
                --archive->segment_count * sizeof *archive->segments);
    }
    hpu_free(set_aside);
    hpu_free(path);
    return result;
}

/* For a disk so full that it refuses even a new name. */
static int delete_in_place(struct hpu_archive *archive, struct hpu_error *err)
{
    char *bookmark = hpu_format(HPU_BOOKMARK_PATH, archive->directory);

    unlink(bookmark);
    hpu_free(bookmark);
    while (archive->segment_count > 0)
        if (hpu_archive_drop_oldest(archive, err) < 0)
            return -1;
    if (hpu_file_remove_tree(archive->directory) == 0)
        return 0;
    hpu_error_set_errno(err, "cannot remove %s", archive->directory);
    return 1;
}

int hpu_archive_delete(struct hpu_archive *archive, struct hpu_error *err)
{
    char *doomed = hpu_format("%s" HPU_DELETED_SUFFIX, archive->directory);
    int result = 0;

    if (rename(archive->directory, doomed) == 0) {
        if ((archive->durable && hpu_sync_parent(doomed) < 0) || hpu_file_remove_tree(doomed) < 0) {
            hpu_error_set_errno(err, "cannot remove %s", doomed);
            result = 1;
        }
    } else if (errno == ENOSPC || errno == EDQUOT) {
        result = delete_in_place(archive, err);
    } else if (errno != ENOENT) {
        result = hpu_fail_errno(err, "cannot remove %s", archive->directory);
    }
    hpu_free(doomed);
    return result;
}

int hpu_archive_put(struct hpu_archive *archive, uint64_t number, const char *suffix,
                    const struct hpu_buf *bytes, uint64_t old_size, struct hpu_error *err)
{
    char *draft = hpu_format("%s/draft", archive->directory);
    char *path = hpu_numbered_path(archive->directory, number, suffix);
    int result = 0;

    if (write_new_file(archive, draft, bytes, false) < 0 || rename(draft, path) < 0) {
        result = hpu_fail_errno(err, "%s", path);
        unlink(draft);
    } else {
        /* It is in place now, so a failure here is one for the next sync to report. */
        if (archive->durable)
            hpu_sync_parent(path);
        archive->derived_bytes += bytes->size - old_size;
    }
    hpu_free(path);
    hpu_free(draft);
    return result;
}

void hpu_archive_remove(struct hpu_archive *archive, uint64_t number, const char *suffix,
                        uint64_t size)
{
    char *path = hpu_numbered_path(archive->directory, number, suffix);

    unlink(path);
    archive->derived_bytes -= size;
    hpu_free(path);
}

void hpu_archive_bookmark(const struct hpu_archive *archive, struct hpu_codec *codec,
                          struct hpu_frame begin, const struct hpu_buf *payload)
{
    if (!archive->durable || archive->failing)
        return;

    char *path = hpu_format(HPU_BOOKMARK_PATH, archive->directory);
    struct hpu_buf bytes = {0};
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0640);

    if (fd >= 0) {
        hpu_frame_write_map(codec, &begin, payload, &bytes);
        hpu_file_write_all(fd, bytes.data, bytes.size);
        close(fd);
    }
    hpu_buf_fini(&bytes);
    hpu_free(path);
}

void hpu_archive_forget_files(struct hpu_archive *archive, const struct hpu_error *why)
{
    close_file(archive);
    archive->segment_count = archive->history_count = archive->outlier_count = 0;
    archive->derived_bytes = 0;
    archive->synced_size = archive->newest_state_bytes = 0;
    archive->stored_bytes = archive->stored_segments = 0;
    archive->problem = *why;
    archive->active = false;
    archive->failing = true;
    archive->wants_roll = true;
}
