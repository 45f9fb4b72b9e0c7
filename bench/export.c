/* Exports of ten million events: the client's memory, and what becomes of ingest meanwhile. Ingest
 * is timed alone, beside an export, and beside a process that only spins, which shows what any
 * other work on the machine would cost it. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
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

/* Asks the sqlite3 program, and returns what it prints. */
static const char *ask_sqlite(const char *database, const char *sql)
{
    hpu_bench_run(HPU_ARGS("sqlite3", "-init", "/dev/null", "-bail", database, sql), "answer");
    return hpu_bench_file_text("answer");
}

/* Saves the export's rows as CSV, and times the sqlite3 program as it makes the same database of
 * them, with the settings of `sql`. It is spared the work of finding the rows, and the sync. */
static double import_seconds(void)
{
    static const char counts[] =
        "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM spans),"
        " count(*) FROM sqlite_master";
    const char *tables =
        ask_sqlite("export", "SELECT name FROM sqlite_master WHERE type = 'table'");
    FILE *script = fopen("import.sql", "w");
    char *rest;

    if (!script)
        hpu_bench_fail("cannot create import.sql");
    fprintf(script,
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
            "PRAGMA cache_size = -8192;\n%s",
            ask_sqlite("export", "SELECT sql || ';' FROM sqlite_master WHERE type = 'table'"));
    for (const char *table = strtok_r(hpu_strdup(tables), "\n", &rest); table;
         table = strtok_r(NULL, "\n", &rest)) {
        const char *csv = hpu_format("%s.csv", table);

        hpu_bench_run(HPU_ARGS("sqlite3", "-init", "/dev/null", "-csv", "export",
                               hpu_format("SELECT * FROM %s", table)),
                      csv);
        hpu_bench_run(HPU_ARGS("sync", csv), NULL); /* Or it would be written back meanwhile. */
        fprintf(script, ".import --csv %s %s\n", csv, table);
    }
    fputs(ask_sqlite("export", "SELECT sql || ';' FROM sqlite_master WHERE type = 'index'"),
          script);
    if (ferror(script) | fclose(script))
        hpu_bench_fail("cannot write import.sql");

    const struct hpu_bench_cost cost = hpu_bench_run(
        HPU_ARGS("sqlite3", "-init", "/dev/null", "-bail", "imported", ".read import.sql"), NULL);
    if (strcmp(ask_sqlite("export", counts), ask_sqlite("imported", counts)) != 0)
        hpu_bench_fail("sqlite3 imported other rows or indexes than the export has");
    unlink("imported");
    return cost.seconds;
}

static bool has_sqlite(void)
{
    hpu_bench_run(HPU_ARGS("sh", "-c", "command -v sqlite3 || true"), "answer");
    if (hpu_bench_file_size("answer") == 0)
        hpu_bench_note("skipped the comparison: no sqlite3 on PATH");
    return hpu_bench_file_size("answer") > 0;
}

static void measure_format(const char *format, uint64_t events)
{
    const struct hpu_bench_process export = start_export(format, "export");
    const struct hpu_bench_cost cost = hpu_bench_wait(&export);
    const bool compared = strcmp(format, "sqlite") == 0 && has_sqlite();
    const double millions = (double)events / 1e6;

    HPU_BENCH_REPORT(hpu_format("%s, peak memory", format), "MiB", cost.peak_mib,
                     .at_most = LIMIT_MIB);
    HPU_BENCH_REPORT(hpu_format("%s, rate%s", format, compared ? ", against sqlite3 .import" : ""),
                     "M events/s", millions / cost.seconds,
                     .baseline = compared ? millions / import_seconds() : 0,
                     .ratio_at_least = compared ? 2 : 0);
    unlink("export");
}

hpu_benchmark hpu_bench_export;

void hpu_bench_export(const struct hpu_bench *bench)
{
    struct hpu_bench_contender feeds[] = {{.run = feed_beside_export, .context = "chrome"},
                                          {.run = feed_alone},
                                          {.run = feed_beside_spinner}};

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
