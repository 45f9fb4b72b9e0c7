#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"

/* Keeps two daemons that start together from each taking the other's socket for stale. Anyone can
 * lock a shared directory, so this does not wait long. Returns a descriptor, or -1. */
static int lock_directory(const char *path)
{
    char *copy = hpu_strdup(path);
    const char *directory = dirname(copy);

    hpu_file_make_directories(directory, 0755);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int attempt = 0; fd >= 0 && attempt < 100 && flock(fd, LOCK_EX | LOCK_NB) < 0; attempt++)
        hpu_sleep_ns(5 * HPU_MS);
    hpu_free(copy);
    return fd;
}

static int clear_path(const char *path, struct hpu_error *err)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return hpu_fail(err, "%s exists and is not a socket", path);

    int peer = hpu_socket_connect(path, err);
    if (peer >= 0) {
        close(peer);
        return hpu_fail(err, "another daemon is listening at %s", path);
    }
    if (err->fault != HPU_FAULT_NO_DAEMON)
        return -1;
    return unlink(path) < 0 ? hpu_fail_errno(err, "cannot replace the stale socket %s", path) : 0;
}

static int bind_and_listen(struct hpu_listener *listener, const struct sockaddr_un *address,
                           struct hpu_error *err)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    mode_t mask = umask(0117);
    struct stat status;
    bool ready = fd >= 0 && bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
                 listen(fd, SOMAXCONN) == 0 && lstat(listener->path, &status) == 0;

    umask(mask);
    if (!ready) {
        hpu_error_set_errno(err, "cannot listen at %s (--socket chooses another path)",
                            listener->path);
        if (fd >= 0)
            close(fd);
        return -1;
    }
    listener->fd = fd;
    listener->inode = status.st_ino;
    return 0;
}

int hpu_listener_open(struct hpu_listener *listener, const char *path, struct hpu_error *err)
{
    int activated = sd_listen_fds(1);
    struct sockaddr_un address;

    if (activated > 0) {
        *listener = (struct hpu_listener){.fd = SD_LISTEN_FDS_START};
        if (activated > 1 || sd_is_socket_unix(listener->fd, SOCK_STREAM, 1, NULL, 0) <= 0)
            return hpu_fail(err, "systemd must pass one listening Unix stream socket");
        return 0;
    }
    *listener = (struct hpu_listener){.fd = -1, .path = path};
    if (hpu_socket_address(path, &address, err) < 0)
        return -1;

    int lock = lock_directory(path);
    int result = clear_path(path, err) < 0 ? -1 : bind_and_listen(listener, &address, err);
    if (lock >= 0)
        close(lock);
    return result;
}

void hpu_listener_unlink(const struct hpu_listener *listener)
{
    struct stat status;

    if (listener->path && lstat(listener->path, &status) == 0 && status.st_ino == listener->inode)
        unlink(listener->path);
}
