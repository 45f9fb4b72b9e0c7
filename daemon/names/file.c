#include "daemon/names/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/store/archive.h"

#define SIZE_LIMIT (8 * HPU_MIB)

int hpu_names_read(const char *path, struct hpu_catalogue *catalogue, struct hpu_error *err)
{
    struct hpu_buf bytes = {0};

    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;

    const int result = hpu_file_read(path, SIZE_LIMIT, &bytes, err) < 0
                           ? -1
                           : hpu_catalogue_unpack(&bytes, catalogue, err);
    hpu_buf_fini(&bytes);
    return result;
}

void hpu_names_file_open(struct hpu_names_file *file, const char *data_dir)
{
    struct hpu_error err;

    *file = (struct hpu_names_file){.catalogue = hpu_catalogue_copy(NULL)};
    if (!data_dir)
        return;
    file->path = hpu_format("%s/names", data_dir);
    if (hpu_names_read(file->path, file->catalogue, &err) == 0)
        return;
    file->problem = hpu_format("the names in %s cannot be read: %s; restore it and restart, "
                               "or remove it to start afresh",
                               file->path, err.message);
    hpu_warn("%s", file->problem);
}

void hpu_names_file_close(struct hpu_names_file *file)
{
    hpu_catalogue_release(file->catalogue);
    hpu_free(file->path);
    hpu_free(file->problem);
}

int hpu_names_write(const char *path, const struct hpu_catalogue *catalogue, struct hpu_error *err)
{
    char *fresh = hpu_format("%s.new", path);
    const int fd = open(fresh, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
    struct hpu_buf bytes = {0};
    int result = 0;

    hpu_catalogue_pack(&bytes, catalogue);
    if (fd < 0 || hpu_file_write_all(fd, bytes.data, bytes.size) < 0 || fsync(fd) < 0 ||
        rename(fresh, path) < 0 || hpu_sync_parent(path) < 0) {
        result = hpu_fail_errno(err, "cannot save the names in %s", path);
        unlink(fresh);
    }
    if (fd >= 0)
        close(fd);
    hpu_buf_fini(&bytes);
    hpu_free(fresh);
    return result;
}

int hpu_names_file_save(const struct hpu_names_file *file, const struct hpu_catalogue *catalogue,
                        struct hpu_error *err)
{
    if (file->problem && access(file->path, F_OK) == 0)
        return hpu_fail(err, "%s", file->problem);
    return file->path ? hpu_names_write(file->path, catalogue, err) : 0;
}

void hpu_names_file_replace(struct hpu_names_file *file, struct hpu_catalogue *catalogue)
{
    hpu_free(file->problem);
    file->problem = NULL;
    hpu_catalogue_release(file->catalogue);
    file->catalogue = hpu_catalogue_hold(catalogue);
}
