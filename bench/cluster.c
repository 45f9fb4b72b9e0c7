/* cluster on the files of eight boards: how its time grows, and how it compares with a release's.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "bench/bench.h"

#define BOARDS 8
#define IOPS 9000

/* As in upstream's multiplication on eight boards, each adds up what two earlier ones send. All
 * batches take equally long, so that many offsets fit the waits: the hard case for the alignment.
 */
static void write_program(FILE *file, unsigned board)
{
    static const unsigned distances[] = {1, 3};

    fputs("LD R0 TS[0].0\nLD R1 TS[1].0\nMAC R0 R0 R1 4\nPBS_F R0 R0 PbsMsgOnly\n", file);
    for (size_t i = HPU_COUNT(distances); i-- > 0;)
        if (board >= distances[i])
            fprintf(file, "LD_B2B F%zu TH.%zu\nWAIT F%zu TH.%zu\nLD R1 TH.%zu\nADD R0 R0 R1\n",
                    i + 1, i + 1, i + 1, i + 1, i + 1);
    for (size_t i = 0; i < HPU_COUNT(distances); i++)
        if (board + distances[i] < BOARDS)
            fprintf(file, "PBS_F R0 R0 PbsMsgOnly\nST TH.%zu R0\nNOTIFY N%u F%zu TH.%zu\n", i + 3,
                    board + distances[i], i + 1, i + 3);
    fputs("ST TD[0].0 R0\n", file);
}

static void write_set(void)
{
    for (unsigned board = 0; board < BOARDS; board++) {
        const char *path = hpu_format("set_v%u.asm", board);
        FILE *file = fopen(path, "we");

        if (file)
            write_program(file, board);
        if (!file || ferror(file) || fclose(file) != 0)
            hpu_bench_fail("%s: %s", path, strerror(errno));
    }
}

struct trial {
    const char *program;
    uint64_t iops;
};

static struct hpu_bench_cost run(const void *context)
{
    const struct trial *trial = context;
    const struct hpu_bench_cost cost = hpu_bench_run(
        HPU_ARGS(trial->program, "cluster", hpu_format("run%" PRIu64, trial->iops)), "answer");

    if (!strstr(hpu_bench_file_text("answer"),
                hpu_format("\niops: %" PRIu64 "\nunmatched: 0\n", trial->iops)))
        hpu_bench_fail("%s does not match all %" PRIu64 " IOps", trial->program, trial->iops);
    return cost;
}

hpu_benchmark hpu_bench_cluster;

void hpu_bench_cluster(const struct hpu_bench *bench)
{
    const char *release = hpu_bench_release();
    const bool compares = release != NULL;
    const uint64_t tenth = hpu_bench_scaled(bench, IOPS / 10);
    struct hpu_bench_contender runs[] = {
        {.run = run, .context = &(struct trial){.program = "hputrace-query", .iops = tenth}},
        {.run = run, .context = &(struct trial){.program = "hputrace-query", .iops = 10 * tenth}},
        {.run = run,
         .context =
             &(struct trial){.program = hpu_format("%s/hputrace-query", compares ? release : ""),
                             .iops = 10 * tenth}},
    };

    write_set();
    for (uint64_t iops = tenth; iops <= 10 * tenth; iops *= 10)
        hpu_bench_run(HPU_ARGS("hputrace-mockup", "--cluster", "set", "--iops",
                               hpu_bench_decimal(iops), "--output",
                               hpu_format("run%" PRIu64, iops)),
                      NULL);
    hpu_bench_alternate(bench, runs, HPU_COUNT(runs) - !compares);
    HPU_BENCH_REPORT("time, against a tenth as many IOps", "s", runs[1].median.seconds,
                     runs[0].median.seconds, .ratio_at_most = 12);
    if (compares)
        HPU_BENCH_REPORT("rate, against the release", "IOps/s",
                         10 * (double)tenth / runs[1].median.seconds,
                         10 * (double)tenth / runs[2].median.seconds, .ratio_at_least = 6);
}
