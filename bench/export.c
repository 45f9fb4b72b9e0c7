/* Exports of ten million events: the client's memory, and what becomes of ingest meanwhile. Ingest
 * is timed alone, beside an export, and beside a process that only spins, which shows what any
 * other work on the machine would cost it. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "bench/bench.h"

#define EVENTS 10000000
#define FEED_LOOPS "5"
#define LIMIT_MIB 64

static const char *const formats[] = {"chrome", "sqlite", "csv", "folded", "mantis", "capture"};

static struct hpu_bench_process start_export(const char *format, const char *path)
{
    return hpu_bench_start(
        HPU_ARGS("hputrace-query", "export", "--stream", "stored", "--to", format, "-o", path),
        NULL);
}

static struct hpu_bench_cost feed_alone(const void *context)
{
    (void)context;
    return hpu_bench_run(
        HPU_ARGS("hputrace-feed", "--stream", "live", "--loop", FEED_LOOPS, "mix.b16"), NULL);
}

static struct hpu_bench_cost feed_beside_export(const void *format)
{
    const struct hpu_bench_process export = start_export(format, "/dev/null");
    const struct hpu_bench_cost cost = feed_alone(NULL);

    if (!hpu_bench_running(&export))
        hpu_bench_note("the export ended before the feed did");
    hpu_bench_stop(&export, SIGTERM);
    return cost;
}

static struct hpu_bench_cost feed_beside_spinner(const void *context)
{
    const struct hpu_bench_process spinner = hpu_bench_fork("a spinner");

    while (spinner.pid == 0)
        getppid();

    const struct hpu_bench_cost cost = feed_alone(context);
    hpu_bench_stop(&spinner, SIGKILL);
    return cost;
}

static void measure_format(const char *format, uint64_t events)
{
    const struct hpu_bench_process export = start_export(format, "export");
    const struct hpu_bench_cost cost = hpu_bench_wait(&export);

    HPU_BENCH_REPORT(hpu_format("%s, peak memory", format), "MiB", cost.peak_mib,
                     .at_most = LIMIT_MIB);
    HPU_BENCH_REPORT(hpu_format("%s, rate", format), "M events/s",
                     (double)events / cost.seconds / 1e6);
    unlink("export");
}

hpu_benchmark hpu_bench_export;

void hpu_bench_export(const struct hpu_bench *bench)
{
    struct hpu_bench_contender feeds[] = {
        {feed_beside_export, "chrome"}, {feed_alone}, {feed_beside_spinner}};

    hpu_bench_write_mix("mix.b16", "b16", hpu_bench_scaled(bench, EVENTS));

    const struct hpu_bench_process daemon = hpu_bench_daemon("data");
    hpu_bench_run(HPU_ARGS("hputrace-feed", "--stream", "stored", "mix.b16"), NULL);

    const uint64_t events = hpu_bench_count("stored", "events");
    hpu_bench_note("%" PRIu64 " events; ingest is of " FEED_LOOPS " times as many", events);
    for (size_t i = 0; i < HPU_COUNT(formats); i++)
        measure_format(formats[i], events);

    const struct hpu_bench_process export = start_export("chrome", "/dev/null");
    HPU_BENCH_REPORT("live query during an export, p99", "ms",
                     hpu_bench_query_p99("stored", &export));
    hpu_bench_wait(&export);

    hpu_bench_alternate(bench, feeds, HPU_COUNT(feeds));
    HPU_BENCH_REPORT("ingest beside an export, against alone", "s", feeds[0].median.seconds,
                     feeds[1].median.seconds);
    HPU_BENCH_REPORT("the same, against beside a busy process", "s", feeds[0].median.seconds,
                     feeds[2].median.seconds);
    HPU_BENCH_REPORT("the daemon's peak memory", "MiB", hpu_bench_stop(&daemon, SIGTERM).peak_mib);
}
