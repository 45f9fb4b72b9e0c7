#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int hpu_file_read(const char *path, size_t limit, struct hpu_buf *out, struct hpu_error *err)
{
    const size_t step = 64 * HPU_KIB, start = out->size;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int result = 0;

    if (fd < 0)
        return hpu_fail_errno(err, "%s", path);
    for (ssize_t got; result == 0 && (got = read(fd, hpu_buf_reserve(out, step), step)) != 0;) {
        if (got < 0 && errno != EINTR)
            result = hpu_fail_errno(err, "%s", path);
        out->size += (size_t)HPU_MAX(got, 0);
        if (out->size - start > limit)
            result = hpu_fail_as(err, HPU_FAULT_LIMIT, "%s: larger than the limit of %zu bytes",
                                 path, limit);
    }
    close(fd);
    return result;
}

int hpu_file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t written = 0; written < size;) {
        ssize_t result = write(fd, (const char *)bytes + written, size - written);

        if (result < 0 && errno != EINTR)
            return -1;
        written += (size_t)HPU_MAX(result, 0);
    }
    return 0;
}

int hpu_file_make_directories(const char *path, unsigned mode)
{
    char *partial = hpu_format("%s/", path);
    int result = 0;

    for (char *slash = partial; result == 0 && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            result = -1;
        *slash = '/';
    }
    hpu_free(partial);
    return result;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int hpu_file_remove_tree(const char *path)
{
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *hpu_file_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");

    return directory && *directory ? directory : "/tmp";
}

char *hpu_file_sibling(const char *name)
{
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;

    if (slash) {
        char *path = hpu_format("%.*s/%s", (int)(slash - self), self, name);

        if (access(path, X_OK) == 0)
            return path;
        hpu_free(path);
    }
    return hpu_strdup(name);
}
