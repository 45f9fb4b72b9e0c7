/* Batch sizes from an indented JSON dump, as upstream's hputil writes it. */
#include "bench/bench.h"

/* About 350 MB. */
#define EVENTS 700000

static const char sql[] =
    "WITH retires AS ("
    "  SELECT timestamp, lag(timestamp) OVER () AS previous"
    "  FROM read_json('dump.json', format = 'array',"
    "                 columns = {cmd: 'VARCHAR', insn_asm: 'VARCHAR', timestamp: 'BIGINT'})"
    "  WHERE cmd = 'RETIRE' AND starts_with(insn_asm, 'PBS')),"
    "numbered AS ("
    "  SELECT sum(coalesce((timestamp - previous) & 4294967295 >= 5000, true)::INTEGER)"
    "         OVER (ROWS UNBOUNDED PRECEDING) AS batch FROM retires),"
    "batches AS (SELECT count(*) AS size FROM numbered GROUP BY batch) "
    "SELECT size, count(*) FROM batches GROUP BY size ORDER BY size";

#define QUERY(path) \
    HPU_ARGS("hputrace-query", "--file", path, "latency", "--batch-size", "--format", "csv")

static struct hpu_bench_cost run_ours(const void *path)
{
    return hpu_bench_run(QUERY(path), "ours.csv");
}

static struct hpu_bench_cost run_duckdb(const void *bench)
{
    return hpu_bench_duckdb(bench, sql, "duckdb.csv");
}

/* "size,count size,count ...", from the first two columns of the rows that start with a number. */
static const char *batch_sizes(const char *path)
{
    struct hpu_buf sizes = {0};
    char *rest;

    for (char *line = strtok_r(hpu_strdup(hpu_bench_file_text(path)), "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        const unsigned long size = strtoul(line, &line, 10);

        if (size > 0 && *line == ',')
            hpu_buf_printf(&sizes, "%lu,%lu ", size, strtoul(line + 1, NULL, 10));
    }
    if (sizes.size == 0)
        hpu_bench_fail("%s lists no batch", path);
    return hpu_buf_text(&sizes);
}

static void check_sizes(const char *ours, const char *other, const char *whose)
{
    if (strcmp(ours, other) != 0)
        hpu_bench_fail("the dump gives batches of %sbut %s gives %s", ours, whose, other);
}

hpu_benchmark hpu_bench_json;

void hpu_bench_json(const struct hpu_bench *bench)
{
    struct hpu_bench_contender runs[] = {{.run = run_ours, .context = "dump.json"},
                                         {.run = run_duckdb, .context = bench}};
    const struct hpu_bench_cost *ours = &runs[0].median, *peer = &runs[1].median;

    hpu_bench_write_mix("dump.json", "h1", hpu_bench_scaled(bench, EVENTS));
    hpu_bench_write_mix("dump.b16", "b16", hpu_bench_scaled(bench, EVENTS));
    run_ours("dump.b16");

    const char *expected = batch_sizes("ours.csv");
    const double megabytes = (double)hpu_bench_file_size("dump.json") / 1e6;
    hpu_bench_note("%.0f MB", megabytes);

    const bool compared = hpu_bench_has_duckdb(bench);
    hpu_bench_alternate(bench, runs, compared ? 2 : 1);
    check_sizes(batch_sizes("ours.csv"), expected, "its binary twin");
    if (compared)
        check_sizes(expected, batch_sizes("duckdb.csv"), "DuckDB");

    HPU_BENCH_REPORT("latency --batch-size", "MB/s", megabytes / ours->seconds,
                     compared ? megabytes / peer->seconds : 0, .ratio_at_least = 5);
    HPU_BENCH_REPORT("CPU, all processes", "ms", ours->cpu_seconds * 1e3, peer->cpu_seconds * 1e3);
    HPU_BENCH_REPORT("peak, all processes", "MiB", hpu_bench_total_peak_mib(QUERY("dump.json")),
                     peer->peak_mib, .at_most = 64);
}
