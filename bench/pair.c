/* What timing a span costs the program that does it: hputrace_begin and hputrace_end with plain
 * string names, against the two clock reads alone. A recording daemon takes the spans. */
#include <signal.h>
#include <time.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "clients/lib/hputrace.h"

/* Between flushes, which are not timed: few enough that the default buffer drops none. */
#define BURST 100000
#define BURSTS 20

static const char *const names[] = {
    "load", "forward", "loss", "backward", "optimizer.step", "encoder.layer.0.attention",
    "copy", "log"};

static double thread_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void read_clock_twice(void)
{
    struct timespec now;

    for (size_t i = 0; i < BURST; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

static void time_spans(struct hputrace *trace)
{
    for (size_t i = 0; i < BURST; i++) {
        hputrace_begin(trace, names[i % HPU_COUNT(names)]);
        hputrace_end(trace);
    }
}

struct loop {
    struct hputrace *trace; /* NULL for the clock alone. */
    uint64_t bursts;
};

static struct hpu_bench_cost run_loop(const void *context)
{
    const struct loop *loop = context;
    struct hpu_bench_cost cost = {0};

    for (uint64_t i = 0; i < loop->bursts; i++) {
        const double cpu_before = thread_seconds();
        const uint64_t start_ns = hpu_now_ns();

        if (loop->trace)
            time_spans(loop->trace);
        else
            read_clock_twice();
        cost.seconds += hpu_bench_seconds_since(start_ns);
        cost.cpu_seconds += thread_seconds() - cpu_before;
        if (loop->trace && hputrace_flush(loop->trace) < 0)
            hpu_bench_fail("%s", hputrace_error(loop->trace));
    }
    return cost;
}

hpu_benchmark hpu_bench_pair;

void hpu_bench_pair(const struct hpu_bench *bench)
{
    const struct hpu_bench_process daemon = hpu_bench_daemon("data");
    const uint64_t bursts = hpu_bench_scaled(bench, BURSTS);
    const double to_ns = 1e9 / (double)(bursts * BURST);
    struct hputrace *trace = hputrace_new_spans("pair");
    struct hpu_bench_contender loops[] = {
        {.run = run_loop, .context = &(struct loop){trace, bursts}},
        {.run = run_loop, .context = &(struct loop){NULL, bursts}}};

    hputrace_set(trace, HPUTRACE_PATIENCE_MS, 30000);
    if (hputrace_open(trace) < 0)
        hpu_bench_fail("%s", hputrace_error(trace));
    hpu_bench_alternate(bench, loops, HPU_COUNT(loops));
    if (hputrace_close(trace) < 0 ||
        hpu_bench_count("pair", "events") != bursts * BURST * bench->repeats)
        hpu_bench_fail("the daemon did not get every span");
    hputrace_free(trace);
    hpu_bench_stop(&daemon, SIGTERM);

    const struct hpu_bench_cost pair = loops[0].median, reads = loops[1].median;
    HPU_BENCH_REPORT("a pair, in the caller's CPU time", "ns", pair.cpu_seconds * to_ns,
                     reads.cpu_seconds * to_ns);
    HPU_BENCH_REPORT("  beyond the clock reads", "ns",
                     (pair.cpu_seconds - reads.cpu_seconds) * to_ns, .at_most = 30);
    HPU_BENCH_REPORT("a pair, elapsed", "ns", pair.seconds * to_ns, reads.seconds * to_ns);
    hpu_bench_note("elapsed time includes waiting for a core, which the library's thread and the "
                   "daemon also want");
}
