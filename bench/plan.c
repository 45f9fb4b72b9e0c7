/* hputrace-tune plan, with its default rows, on a file of the mockup's twelve mixed programs. */
#include <string.h>

#include "bench/bench.h"

#define IOPS 10000

static struct hpu_bench_cost plan(const void *path)
{
    return hpu_bench_run(HPU_ARGS("hputrace-tune", "plan", "--file", path), "plan");
}

hpu_benchmark hpu_bench_plan;

void hpu_bench_plan(const struct hpu_bench *bench)
{
    struct hpu_bench_contender contender = {.run = plan, .context = "trace"};

    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--workload", "mix", "--output", "trace", "--iops",
                           hpu_bench_decimal(hpu_bench_scaled(bench, IOPS))),
                  NULL);
    hpu_bench_alternate(bench, &contender, 1);
    if (!strstr(hpu_bench_file_text("plan"), "fuse 12"))
        hpu_bench_fail("the plan lacks a row");
    HPU_BENCH_REPORT("every change, ranked", "s", contender.median.seconds, .at_most = 10);
    HPU_BENCH_REPORT("  in CPU time", "s", contender.median.cpu_seconds);
}
