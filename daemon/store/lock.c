#include "daemon/store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "daemon/store/archive.h"

static int lock_directory(const struct hpu_lock *lock, struct hpu_error *err)
{
    int fd;

    if (hpu_file_make_directories(lock->directory, 0750) < 0 ||
        (fd = open(lock->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return hpu_fail_errno(err, "cannot use the data directory %s", lock->data_dir);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno == EWOULDBLOCK)
            hpu_error_set(err, HPU_FAULT_FAILED, "another daemon is using the data directory %s",
                          lock->data_dir);
        else
            hpu_error_set_errno(err, "cannot lock the data directory %s", lock->data_dir);
        close(fd);
        return -1;
    }
    if (lock->durable) {
        hpu_sync_parent(lock->directory);
        hpu_sync_parent(lock->data_dir);
    }
    return fd;
}

int hpu_lock_take(struct hpu_lock *lock, const char *data_dir, bool durable, struct hpu_error *err)
{
    lock->data_dir = data_dir;
    lock->directory = hpu_format("%s/streams", data_dir);
    lock->durable = durable;
    lock->fd = lock_directory(lock, err);
    return HPU_MIN(lock->fd, 0);
}

void hpu_lock_release(struct hpu_lock *lock)
{
    if (lock->directory && lock->fd >= 0)
        close(lock->fd);
    hpu_free(lock->directory);
}

bool hpu_lock_holds(const struct hpu_lock *lock)
{
    struct stat locked, present;

    if (fstat(lock->fd, &locked) < 0 || stat(lock->directory, &present) < 0)
        return errno != ENOENT && errno != ENOTDIR; /* Other faults show when it is written. */
    return locked.st_dev == present.st_dev && locked.st_ino == present.st_ino;
}

static int check_empty(const struct hpu_lock *lock, struct hpu_error *err)
{
    uint64_t *numbers;
    size_t count;

    if (hpu_list_numbered(lock->directory, "", &numbers, &count, err) < 0)
        return -1;
    hpu_free(numbers);
    return count == 0 ? 0
                      : hpu_fail(err,
                                 "the data directory %s was replaced, and holds streams of "
                                 "another daemon; restart this one to read them",
                                 lock->data_dir);
}

int hpu_lock_renew(struct hpu_lock *lock, struct hpu_error *err)
{
    /* First without the lock too, which would turn away a daemon that is just starting there. */
    int fd = check_empty(lock, err) < 0 ? -1 : lock_directory(lock, err);

    if (fd < 0)
        return -1;
    if (check_empty(lock, err) < 0) {
        close(fd);
        return -1;
    }
    close(lock->fd);
    lock->fd = fd;
    return 0;
}
