#include "clients/common/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

#define MEMORY_BYTES HPU_MIB

static int open_nameless(void)
{
    char *path = hpu_format("%s/hputrace-XXXXXX", hpu_file_temporary_directory());
    const int fd = mkostemp(path, O_CLOEXEC);

    if (fd >= 0)
        unlink(path);
    hpu_free(path);
    return fd;
}

int hpu_spool_append(struct hpu_spool *spool, const void *bytes, size_t size, struct hpu_error *err)
{
    if (!spool->has_file && spool->size + size <= MEMORY_BYTES) {
        hpu_buf_append(&spool->head, bytes, size);
    } else {
        if (!spool->has_file)
            spool->has_file = (spool->fd = open_nameless()) >= 0;
        if (!spool->has_file ||
            lseek(spool->fd, (off_t)(spool->size - spool->head.size), SEEK_SET) < 0 ||
            hpu_file_write_all(spool->fd, bytes, size) < 0)
            return hpu_fail_errno(err, "cannot write a temporary file (see $TMPDIR)");
    }
    spool->size += size;
    return 0;
}

int hpu_spool_read(const struct hpu_spool *spool, uint64_t offset, void *out, size_t size,
                   struct hpu_error *err)
{
    size_t done = offset < spool->head.size ? HPU_MIN(size, spool->head.size - offset) : 0;

    if (done > 0)
        memcpy(out, spool->head.data + offset, done);
    for (ssize_t got; done < size; done += (size_t)got) {
        got = pread(spool->fd, (char *)out + done, size - done,
                    (off_t)(offset + done - spool->head.size));
        if (got <= 0)
            return hpu_fail_errno(err, "cannot read a temporary file back");
    }
    return 0;
}

void hpu_spool_fini(struct hpu_spool *spool)
{
    if (spool->has_file)
        close(spool->fd);
    hpu_buf_fini(&spool->head);
    *spool = (struct hpu_spool){0};
}
