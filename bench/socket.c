#include "bench/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/socket.h"

#define WRITE_SIZE (64 * HPU_KIB)

static noreturn void discard(int fd, uint64_t expected)
{
    static uint8_t sink[WRITE_SIZE];
    uint64_t total = 0;

    for (ssize_t got; (got = read(fd, sink, sizeof sink)) > 0;)
        total += (uint64_t)got;
    _exit(total != expected);
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void send_repeatedly(int fd, const uint8_t *block, uint64_t size)
{
    for (size_t step; size > 0; size -= step) {
        step = HPU_MIN(WRITE_SIZE, size);
        if (hpu_socket_send(fd, block, step) < 0)
            hpu_bench_fail("the bare socket: %s", strerror(errno));
    }
}

struct hpu_bench_cost hpu_bench_bare_socket(const char *path, uint64_t size, int buffer_bytes)
{
    static uint8_t block[WRITE_SIZE];
    int file = open(path, O_RDONLY | O_CLOEXEC), ends[2];

    if (file < 0 || read(file, block, sizeof block) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        hpu_bench_fail("%s: %s", path, strerror(errno));
    close(file);
    if (buffer_bytes > 0)
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);

    const struct hpu_bench_process reader = hpu_bench_fork("the bare socket's reader");
    close(ends[reader.pid == 0 ? 0 : 1]);
    if (reader.pid == 0)
        discard(ends[1], size);

    const double cpu_before = cpu_seconds();
    send_repeatedly(ends[0], block, size);
    close(ends[0]);

    struct hpu_bench_cost cost = hpu_bench_wait(&reader);
    cost.cpu_seconds += cpu_seconds() - cpu_before;
    return cost;
}
