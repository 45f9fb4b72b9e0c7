#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "clients/mockup/output.h"

struct file_output {
    struct hpu_event_output output;
    const char *path;
    int fd;
    struct hpu_encoder encoder;
    struct hpu_buf bytes;
    uint64_t ring_size, position; /* In bytes. A plain file is a ring that never fills. */
};

static int drain(struct file_output *file, struct hpu_error *err)
{
    for (size_t done = 0, size; done < file->bytes.size; done += size) {
        size = HPU_MIN(file->bytes.size - done, file->ring_size - file->position);
        file->position = (file->position + size) % file->ring_size;
        if (hpu_file_write_all(file->fd, file->bytes.data + done, size) < 0 ||
            (file->position == 0 && lseek(file->fd, 0, SEEK_SET) < 0))
            return hpu_fail_errno(err, "cannot write %s", file->path);
    }
    file->bytes.size = 0;
    return 0;
}

static int write_file(struct hpu_event_output *output, const char *label,
                      const struct hpu_event *events, size_t count, struct hpu_error *err)
{
    struct file_output *file = HPU_OWNER(output, struct file_output, output);

    (void)label; /* No format has a place for it. */
    hpu_encode(&file->encoder, events, count, &file->bytes);
    return drain(file, err);
}

static int close_file(struct hpu_event_output *output, bool abandoned, struct hpu_error *err)
{
    struct file_output *file = HPU_OWNER(output, struct file_output, output);
    int status = 0;

    if (!abandoned) {
        hpu_encode_end(&file->encoder, &file->bytes);
        status = drain(file, err);
    }
    if (close(file->fd) < 0 && status == 0 && !abandoned)
        status = hpu_fail_errno(err, "cannot write %s", file->path);
    hpu_buf_fini(&file->bytes);
    hpu_free(file);
    return status;
}

static struct hpu_event_output *new_output(const char *path, int fd, struct hpu_encoder encoder,
                                           uint64_t ring_size)
{
    struct file_output *file = hpu_alloc(1, sizeof *file);

    *file = (struct file_output){.output = {write_file, close_file},
                                 .path = path,
                                 .fd = fd,
                                 .encoder = encoder,
                                 .ring_size = ring_size};
    return &file->output;
}

struct hpu_event_output *hpu_output_file(const char *path, enum hpu_record_layout encoding,
                                         struct hpu_error *err)
{
    bool standard = strcmp(path, "-") == 0;

    if (standard && hpu_encoding_stride(encoding) > 0 && isatty(STDOUT_FILENO)) {
        hpu_error_set(err, HPU_FAULT_USAGE, "binary records will not be written to a terminal");
        return NULL;
    }

    int fd = standard ? STDOUT_FILENO : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0) {
        hpu_error_set_errno(err, "cannot create %s", path);
        return NULL;
    }
    return new_output(standard ? "standard output" : path, fd, hpu_encoder_for(encoding),
                      UINT64_MAX);
}

/* A file of another size is somebody's data, or a ring that a reader knows by that size. */
static int size_ring(int fd, const char *path, uint64_t size, struct hpu_error *err)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return hpu_fail_errno(err, "%s", path);
    if (!S_ISREG(status.st_mode))
        return hpu_fail(err, "%s is not a regular file", path);
    if (status.st_size != 0 && (uint64_t)status.st_size != size)
        return hpu_fail(err,
                        "%s holds %jd bytes and the ring %" PRIu64
                        "; remove the file or change --ring-size",
                        path, (intmax_t)status.st_size, size);
    if (ftruncate(fd, (off_t)size) < 0)
        return hpu_fail_errno(err, "cannot extend %s", path);
    return 0;
}

static int open_ring(const char *path, size_t stride, uint64_t size, struct hpu_error *err)
{
    if (stride != 16)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "a ring holds b16, p21 or p28 records");
    if (size == 0 || size % stride)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "the ring's size must be a positive multiple of %zu bytes", stride);

    int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd < 0)
        return hpu_fail_errno(err, "cannot create %s", path);
    if (size_ring(fd, path, size, err) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

struct hpu_event_output *hpu_output_ring(const char *path, enum hpu_record_layout layout,
                                         uint64_t size, struct hpu_error *err)
{
    struct hpu_encoder encoder = hpu_encoder_for(layout);
    int fd = open_ring(path, hpu_encoding_stride(layout), size, err);

    encoder.board = true;
    return fd < 0 ? NULL : new_output(path, fd, encoder, size);
}
