#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "bench/bench.h"
#include "hpu/event.h"

/* The varied workload deals this many different programs, in a new order each time. */
#define MIX_ROUND 160

uint64_t hpu_bench_scaled(const struct hpu_bench *bench, uint64_t size)
{
    return (uint64_t)ceil((double)size * bench->scale);
}

const char *hpu_bench_decimal(uint64_t number)
{
    return hpu_format("%" PRIu64, number);
}

uint64_t hpu_bench_file_size(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        hpu_bench_fail("%s: %s", path, strerror(errno));
    return (uint64_t)status.st_size;
}

const char *hpu_bench_file_text(const char *path)
{
    struct hpu_buf text = {0};
    struct hpu_error err;

    if (hpu_file_read(path, SIZE_MAX, &text, &err) < 0)
        hpu_bench_fail("%s", err.message);
    return hpu_buf_text(&text);
}

void hpu_bench_write_iops(const char *path, const char *format, uint64_t iops, bool queued)
{
    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--workload", "varied", "--jitter", "3", "--iops",
                           hpu_bench_decimal(iops), "--output", path, "--output-format", format,
                           queued ? "--queued" : NULL),
                  NULL);

    /* Or the kernel would write it back in the middle of a measurement. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) < 0)
        hpu_bench_fail("%s: %s", path, strerror(errno));
    close(fd);
}

uint64_t hpu_bench_write_mix(const char *path, const char *format, uint64_t events)
{
    hpu_bench_write_iops(path, "b16", MIX_ROUND, false);

    const uint64_t per_round = hpu_bench_file_size(path) / sizeof(struct hpu_event);
    const uint64_t iops = (events + per_round - 1) / per_round * MIX_ROUND;
    hpu_bench_write_iops(path, format, iops, false);
    return iops;
}

const char *hpu_bench_release(void)
{
    const char *release = getenv("HPUTRACE_RELEASE");

    if (release && *release == '/')
        return release;
    hpu_bench_note("skipped the comparison: $HPUTRACE_RELEASE is not the absolute path of a "
                   "release's programs");
    return NULL;
}
