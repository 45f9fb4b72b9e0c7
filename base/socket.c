#include "base/socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* As when `hputraced &` and a client are pasted together. */
#define START_UP_NS (500 * HPU_MS)

const char *hpu_socket_choose(const char *given, enum hpu_socket_side side, char room[PATH_MAX])
{
    const char *chosen = given ? given : getenv("HPUTRACE_SOCKET");
    const char *runtime = getenv("XDG_RUNTIME_DIR");

    if (chosen && *chosen)
        return chosen;
    if (!runtime || !*runtime)
        return HPU_SYSTEM_SOCKET;
    snprintf(room, PATH_MAX, "%s/hputrace.sock", runtime);
    return side == HPU_SOCKET_SERVER || access(room, F_OK) == 0 ||
                   access(HPU_SYSTEM_SOCKET, F_OK) != 0
               ? room
               : HPU_SYSTEM_SOCKET;
}

char *hpu_socket_path(const char *given, enum hpu_socket_side side)
{
    char room[PATH_MAX];

    return hpu_strdup(hpu_socket_choose(given, side, room));
}

int hpu_socket_address(const char *path, struct sockaddr_un *address, struct hpu_error *err)
{
    size_t length = strlen(path);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length >= sizeof address->sun_path)
        return hpu_fail(err, "the socket path is too long (%zu bytes; the limit is %zu): %s",
                        length, sizeof address->sun_path - 1, path);
    memcpy(address->sun_path, path, length);
    return 0;
}

static int explain_refusal(const char *path, struct hpu_error *err)
{
    if (errno == ENOENT || errno == ECONNREFUSED)
        return hpu_fail_as(err, HPU_FAULT_NO_DAEMON,
                           "no daemon at %s: start one with 'hputraced --socket %s', or read a "
                           "trace without one with 'hputrace-query --file TRACE'",
                           path, path);
    if (errno == EACCES)
        return hpu_fail_as(err, HPU_FAULT_DENIED,
                           "%s: permission denied; join the group that owns the socket", path);
    if (errno == EAGAIN)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "the daemon at %s accepts no connections", path);
    return hpu_fail_errno(err, "cannot connect to %s", path);
}

int hpu_socket_connect(const char *path, struct hpu_error *err)
{
    /* The send timeout also bounds connect(), which waits while the backlog is full. */
    const struct timeval patience = {.tv_sec = 2}, forever = {0};
    struct sockaddr_un address;
    int result;

    if (hpu_socket_address(path, &address, err) < 0)
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return hpu_fail_errno(err, "cannot make a socket");
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    do
        result = connect(fd, (const struct sockaddr *)&address, sizeof address);
    while (result < 0 && errno == EINTR);
    if (result < 0) {
        explain_refusal(path, err);
        close(fd);
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &forever, sizeof forever);
    return fd;
}

int hpu_socket_connect_patiently(const char *path, struct hpu_error *err)
{
    const uint64_t deadline_ns = hpu_now_ns() + START_UP_NS;
    int fd;

    while ((fd = hpu_socket_connect(path, err)) < 0 && err->fault == HPU_FAULT_NO_DAEMON &&
           hpu_now_ns() < deadline_ns)
        hpu_sleep_ns(10 * HPU_MS);
    return fd;
}

int hpu_socket_await(const char *given, struct hpu_error *err)
{
    char room[PATH_MAX];
    const char *path = hpu_socket_choose(given, HPU_SOCKET_CLIENT, room);
    const int fd = hpu_socket_connect_patiently(path, err);

    return fd < 0 ? -1 : close(fd);
}

int hpu_socket_send(int fd, const void *bytes, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        ssize_t result = send(fd, (const char *)bytes + sent, size - sent, MSG_NOSIGNAL);

        if (result < 0 && errno != EINTR)
            return -1;
        sent += (size_t)HPU_MAX(result, 0);
    }
    return 0;
}
