/* The report's page alone, on a file of mixed programs, against a release's. */
#include "base/file.h"
#include "bench/bench.h"

#define IOPS 3000
#define FOLDER "report"

static struct hpu_bench_cost run(const void *program)
{
    const struct hpu_bench_cost cost = hpu_bench_run(
        HPU_ARGS(program, "report", "--to", "none", "-o", FOLDER, "mix.bin"), "answer");

    if (!strstr(hpu_bench_file_text(FOLDER "/index.html"), "\"cut_short\":false"))
        hpu_bench_fail("the page of %s has no optimised program", (const char *)program);
    hpu_file_remove_tree(FOLDER);
    return cost;
}

hpu_benchmark hpu_bench_page;

void hpu_bench_page(const struct hpu_bench *bench)
{
    const char *release = hpu_bench_release();
    const bool compares = release != NULL;
    struct hpu_bench_contender runs[] = {
        {.run = run, .context = "hputrace-query"},
        {.run = run, .context = hpu_format("%s/hputrace-query", compares ? release : "")},
    };

    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--jitter", "3", "--iops",
                           hpu_bench_decimal(hpu_bench_scaled(bench, IOPS)), "--output-format",
                           "p28", "--output", "mix.bin"),
                  NULL);
    hpu_bench_alternate(bench, runs, 1 + compares);
    HPU_BENCH_REPORT("report --to none", "s", runs[0].median.seconds, runs[1].median.seconds,
                     .ratio_at_most = compares ? 1.0 / 3 : 0);
    HPU_BENCH_REPORT("  in CPU time", "s", runs[0].median.cpu_seconds, runs[1].median.cpu_seconds);
}
