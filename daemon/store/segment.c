#include "daemon/store/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sort.h"

#define HEADER sizeof(struct hpu_frame)
#define SEARCH_SIZE (64 * HPU_KIB)
#define DIGITS 10
#define MOST_DIGITS 19

char *hpu_numbered_path(const char *directory, uint64_t number, const char *suffix)
{
    return hpu_format("%s/%0*" PRIu64 "%s", directory, DIGITS, number, suffix);
}

char *hpu_segment_path(const char *directory, uint64_t number)
{
    return hpu_numbered_path(directory, number, HPU_SEGMENT_SUFFIX);
}

int hpu_list_numbered(const char *directory, const char *suffix, uint64_t **numbers, size_t *count,
                      struct hpu_error *err)
{
    DIR *listing = opendir(directory);
    size_t capacity = 0;

    *numbers = NULL;
    *count = 0;
    if (!listing)
        return errno == ENOENT ? 0 : hpu_fail_errno(err, "%s", directory);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const size_t digits = strspn(entry->d_name, "0123456789");

        if (digits < DIGITS || digits > MOST_DIGITS || (digits > DIGITS && *entry->d_name == '0') ||
            strcmp(entry->d_name + digits, suffix) != 0)
            continue;
        HPU_APPEND(*numbers, *count, capacity, strtoull(entry->d_name, NULL, 10));
    }
    closedir(listing);
    hpu_sort_numbers(*numbers, *count);
    return 0;
}

int hpu_segment_open(struct hpu_segment *segment, const char *directory, uint64_t number,
                     uint64_t limit, struct hpu_error *err)
{
    return hpu_segment_open_path(segment, hpu_segment_path(directory, number), limit, err);
}

int hpu_segment_open_path(struct hpu_segment *segment, char *path, uint64_t limit,
                          struct hpu_error *err)
{
    struct stat status;

    *segment = (struct hpu_segment){.fd = open(path, O_RDONLY | O_CLOEXEC)};
    segment->path = path;
    if (segment->fd >= 0 && fstat(segment->fd, &status) == 0) {
        segment->size = HPU_MIN((uint64_t)status.st_size, limit);
        return 0;
    }
    hpu_error_set_errno(err, "%s", segment->path);
    if (errno == ENOENT)
        err->fault = HPU_FAULT_NOT_FOUND;
    hpu_segment_close(segment);
    return -1;
}

void hpu_segment_close(struct hpu_segment *segment)
{
    if (segment->fd >= 0)
        close(segment->fd);
    hpu_free(segment->path);
    hpu_buf_fini(&segment->payload);
    *segment = (struct hpu_segment){.fd = -1};
}

int hpu_segment_read(struct hpu_segment *segment, uint64_t offset, size_t size,
                     struct hpu_error *err)
{
    struct hpu_buf *payload = &segment->payload;

    payload->size = 0;
    hpu_buf_reserve(payload, size);
    while (payload->size < size) {
        ssize_t got = pread(segment->fd, payload->data + payload->size, size - payload->size,
                            (off_t)(offset + payload->size));
        if (got == 0)
            return hpu_fail(err, "%s, offset %" PRIu64 ": the file has shrunk", segment->path,
                            offset);
        if (got < 0 && errno != EINTR)
            return hpu_fail_errno(err, "%s, offset %" PRIu64, segment->path, offset);
        payload->size += (size_t)HPU_MAX(got, 0);
    }
    return 0;
}

static int locate(const struct hpu_segment *segment, struct hpu_error *err)
{
    if (err->fault != HPU_FAULT_LIMIT)
        err->fault = HPU_FAULT_PROTOCOL;
    return hpu_error_wrap(err, "%s, offset %" PRIu64, segment->path, segment->offset);
}

/* Moves `next` to whatever looks like a header after `offset`. */
static int search(struct hpu_segment *segment, struct hpu_error *err)
{
    for (segment->next = segment->offset + 1; segment->size - segment->next >= HEADER;) {
        size_t size = HPU_MIN(SEARCH_SIZE, segment->size - segment->next);

        if (hpu_segment_read(segment, segment->next, size, err) < 0)
            return -1;

        size_t found = hpu_frame_find(segment->payload.data, size);
        if (found < size) {
            segment->next += found;
            return 0;
        }
        segment->next += size - HEADER + 1;
    }
    segment->next = segment->size;
    return 0;
}

enum hpu_segment_step hpu_segment_next(struct hpu_segment *segment, struct hpu_error *err)
{
    if (segment->next >= segment->size)
        return HPU_SEGMENT_END;
    segment->offset = segment->next;
    if (segment->size - segment->offset >= HEADER) {
        if (hpu_segment_read(segment, segment->offset, HEADER, err) < 0)
            return HPU_SEGMENT_FAILED;
        if (hpu_frame_read_header(segment->payload.data, &segment->frame, err) < 0) {
            locate(segment, err);
            if (err->fault == HPU_FAULT_LIMIT || search(segment, err) < 0)
                return HPU_SEGMENT_FAILED;
            return HPU_SEGMENT_DAMAGE;
        }
        segment->next += HEADER + segment->frame.packed_size;
        if (segment->next <= segment->size)
            return HPU_SEGMENT_FRAME;
    }
    segment->next = segment->size;
    hpu_error_set(err, HPU_FAULT_PROTOCOL, "the last frame is cut short");
    locate(segment, err);
    return HPU_SEGMENT_TORN;
}

int hpu_segment_records(struct hpu_segment *segment, struct hpu_codec *codec,
                        struct hpu_content *content, struct hpu_error *err)
{
    if (hpu_segment_read(segment, segment->offset + HEADER, segment->frame.packed_size, err) < 0)
        return -1;
    if (hpu_frame_read_records(codec, &segment->frame, segment->payload.data, content, err) < 0)
        return locate(segment, err);
    return 0;
}

int hpu_segment_map(struct hpu_segment *segment, struct hpu_codec *codec,
                    const msgpack_object **map, struct hpu_error *err)
{
    if (hpu_segment_read(segment, segment->offset + HEADER, segment->frame.packed_size, err) < 0)
        return -1;
    if (hpu_frame_read_map(codec, &segment->frame, segment->payload.data, map, err) < 0)
        return locate(segment, err);
    return 0;
}

bool hpu_segment_summary(struct hpu_segment *segment)
{
    struct hpu_error ignored;

    return segment->size >= HEADER &&
           hpu_segment_read(segment, segment->size - HEADER, HEADER, &ignored) == 0 &&
           hpu_frame_read_header(segment->payload.data, &segment->frame, &ignored) == 0 &&
           segment->frame.type == HPU_FRAME_END;
}
