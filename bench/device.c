/* hputrace-feed --device on the ring of a real-time mockup, with the fastest parameter set. The
 * baseline is the same feed on a V80's. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/bench.h"

#define SETTLING_NS (500 * HPU_MS)
#define WATCHED_NS (2 * HPU_SECOND)

struct board {
    const struct hpu_bench *bench;
    const char *params, *workload;
};

static double cpu_seconds_of(const struct hpu_bench_process *process)
{
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid(process->pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        hpu_bench_fail("%s has ended", process->name);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* Its `cpu_seconds` are those of one second. */
static struct hpu_bench_cost follow(const void *context)
{
    const struct board *board = context;
    unlink(board->params);
    const struct hpu_bench_process daemon = hpu_bench_daemon(NULL);
    const struct hpu_bench_process mockup =
        hpu_bench_start(HPU_ARGS("hputrace-mockup", "--ring", board->params, "--params",
                                 board->params, "--workload", board->workload),
                        NULL);

    const struct hpu_bench_process feed =
        hpu_bench_start(HPU_ARGS("hputrace-feed", "--wait", "--device", board->params), NULL);
    while (hpu_bench_count(NULL, "iops") == 0 && hpu_bench_running(&feed))
        hpu_sleep_ns(SETTLING_NS / 10);
    hpu_sleep_ns(hpu_bench_scaled(board->bench, SETTLING_NS));

    const uint64_t start_ns = hpu_now_ns();
    const double before = cpu_seconds_of(&feed);
    hpu_sleep_ns(HPU_MIN(hpu_bench_scaled(board->bench, WATCHED_NS), WATCHED_NS));
    const double share = (cpu_seconds_of(&feed) - before) / hpu_bench_seconds_since(start_ns);

    if (hpu_bench_count(NULL, "lost") > 0)
        hpu_bench_note("the feed lost events on %s", board->params);
    hpu_bench_stop(&feed, SIGTERM);
    hpu_bench_stop(&mockup, SIGTERM);
    hpu_bench_stop(&daemon, SIGTERM);
    return (struct hpu_bench_cost){.cpu_seconds = share};
}

hpu_benchmark hpu_bench_device;

void hpu_bench_device(const struct hpu_bench *bench)
{
    struct hpu_bench_contender boards[] = {
        {.run = follow, .context = &(struct board){bench, "gaussian_64b_fast", "mix"}},
        {.run = follow, .context = &(struct board){bench, "gaussian_64b_fast", "varied"}},
        {.run = follow, .context = &(struct board){bench, "tuniform_64b_pfail128_psi64", "mix"}}};

    hpu_bench_alternate(bench, boards, HPU_COUNT(boards));
    HPU_BENCH_REPORT("gaussian_64b_fast, against a V80", "% of a core",
                     100 * boards[0].median.cpu_seconds, 100 * boards[2].median.cpu_seconds,
                     .at_most = 1);
    HPU_BENCH_REPORT("the same, varied: twice the events", "% of a core",
                     100 * boards[1].median.cpu_seconds, 100 * boards[2].median.cpu_seconds,
                     .at_most = 1);
}
