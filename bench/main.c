/* hputrace-bench: measures the programs beside it, each against a baseline in the same run. */
#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "base/log.h"
#include "base/version.h"
#include "bench/bench.h"
#include "clients/common/pace.h"

/* Each is defined as hpu_bench_NAME, in the file of that name. */
#define BENCHMARKS(X)                                                       \
    X(ingest, "a file through hputrace-feed, against a bare Unix socket")   \
    X(device, "the feed's CPU while it follows a fast board's ring")        \
    X(json, "batch sizes from an indented JSON dump, against DuckDB")       \
    X(ranks, "steps of a folder of 64 ranks, against one of 8")             \
    X(chrome, "summary of a PyTorch-like Chrome trace, against DuckDB")     \
    X(history, "a billion stored events, against a thousandth as many")     \
    X(year, "history over a pruned year, against a release")                \
    X(explain, "one long IOp, and what goes on meanwhile")                  \
    X(cluster, "9,000 IOps on eight boards, against 900 and a release")     \
    X(names, "status while others query a stream of 60,000 span names")     \
    X(operations, "naming IOps by what they compute, against not doing so") \
    X(pair, "a span timed by libhputrace, against its two clock reads")     \
    X(export, "ten million events in each format, and ingest meanwhile")    \
    X(sql, "statements on a million instructions, against a release")       \
    X(page, "the report's page for 3,000 mixed IOps, against a release")    \
    X(python, "a million instructions into pandas, against read_csv")       \
    X(optimize, "a long division, a tenfold one, and the firmware")         \
    X(plan, "hputrace-tune plan on 10,000 IOps of 12 kinds")                \
    /* The end of the list. */

#define DECLARE(name, about) hpu_benchmark hpu_bench_##name;
#define ROW(name, about) {#name, about, hpu_bench_##name},
#define NAME(name, about) #name,
#define HELP(name, about) "\n  " #name ": " about

BENCHMARKS(DECLARE)

static const struct benchmark {
    const char *name, *about;
    hpu_benchmark *run;
} benchmarks[] = {BENCHMARKS(ROW)};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t runner, interruption;

static void on_signal(int number)
{
    interruption = number;
    if (runner > 0)
        kill(runner, SIGKILL);
}

static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < HPU_COUNT(stop_signals); i++)
        if (signal(stop_signals[i], handler) == SIG_IGN)
            signal(stop_signals[i], SIG_IGN);
}

static noreturn void run_inside(const struct benchmark *benchmark, const struct hpu_bench *bench,
                                const char *scratch)
{
    handle_signals(SIG_DFL);
    if (chdir(scratch) < 0)
        hpu_bench_fail("%s: %s", scratch, strerror(errno));
    /* Relative, so that no directory is too deep for a socket's address. */
    setenv("HPUTRACE_SOCKET", "socket", 1);
    setenv("TMPDIR", ".", 1);
    hpu_bench_heading(benchmark->name, benchmark->about);
    benchmark->run(bench);
    _exit(HPU_EXIT_OK);
}

static bool run(const struct benchmark *benchmark, const struct hpu_bench *bench,
                const char *parent)
{
    char *scratch = hpu_format("%s/hputrace-bench-XXXXXX", parent);
    int status = -1;

    if (!mkdtemp(scratch))
        hpu_bench_fail("cannot make a directory in %s: %s", parent, strerror(errno));
    runner = hpu_bench_fork(benchmark->name).pid;
    if (runner == 0)
        run_inside(benchmark, bench, scratch);
    if (interruption)
        kill(runner, SIGKILL);
    waitpid(runner, &status, 0);
    runner = 0;
    /* Its orphans are ours, and may write until they are gone. */
    while (wait(NULL) > 0)
        continue;
    hpu_file_remove_tree(scratch);
    hpu_free(scratch);
    if (status != 0 && !interruption)
        hpu_log("%s failed", benchmark->name);
    return status == 0;
}

/* Benchmarks change directory, so the path is absolute. The caller frees it. */
static char *find_duckdb(void)
{
    const char *given = getenv("DUCKDB"), *path = getenv("PATH");
    char *found = NULL;

    if (given && *given) {
        found = realpath(given, NULL);
        if (!found)
            hpu_cli_refuse("$DUCKDB: %s: %s", given, strerror(errno));
    }
    while (!found && path && *path) {
        const size_t length = strcspn(path, ":");
        char *candidate = hpu_format("%.*s/duckdb", (int)length, path);

        found = access(candidate, X_OK) == 0 ? realpath(candidate, NULL) : NULL;
        hpu_free(candidate);
        path += length + (path[length] == ':');
    }
    return found;
}

static int parse_input(const char *text, void *target, struct hpu_error *err)
{
    static char path[PATH_MAX];

    *(const char **)target = realpath(text, path);
    return *(const char **)target ? 0 : hpu_fail_errno(err, "%s", text);
}

static int parse_rate(const char *text, void *target, struct hpu_error *err)
{
    *(const char **)target = text;
    return hpu_parse_rate(text, &(struct hpu_pace){0}, err);
}

/* Returns a bit for each benchmark to run. */
static unsigned parse_arguments(struct hpu_bench *bench, const char **directory, int argc,
                                char **argv)
{
    struct hpu_option options[] = {
        HPU_OPTION("scale", "FACTOR", hpu_parse_number, &bench->scale,
                   "multiply the size of generated inputs (default 1)"),
        HPU_OPTION("repeats", "N", hpu_parse_positive, &bench->repeats,
                   "runs behind a median (default 5)"),
        HPU_OPTION("dir", "DIR", hpu_parse_text, directory,
                   "for scratch files, on the disk to measure (default /var/tmp)"),
        HPU_OPTION("file", "PATH", parse_input, &bench->input,
                   "ingest: replay this trace or capture"),
        HPU_OPTION("rate", "RATE", parse_rate, &bench->rate,
                   "ingest: max (default), realtime or events a second, for each producer"),
        HPU_OPTION("loop", "N", hpu_parse_positive, &bench->loops,
                   "ingest: send the input N times a run"),
        HPU_OPTION("producers", "N", hpu_parse_positive, &bench->producers,
                   "ingest: feeds at once, each to a stream of its own (default 1)"),
        {.name = NULL},
    };
    const struct hpu_cli cli = {
        "[OPTION]... [BENCHMARK]...",
        "Measures hputrace on daemons of its own. With no name it runs every benchmark, or ingest\n"
        "alone if given one of its options. A missed target does not change the exit status.\n\n"
        "Benchmarks:" BENCHMARKS(HELP),
        options};
    const size_t count = hpu_cli_parse(&cli, argc, argv);
    const bool replays = bench->input || hpu_cli_given(&cli, "rate") ||
                         hpu_cli_given(&cli, "loop") || hpu_cli_given(&cli, "producers");
    unsigned chosen = count > 0 ? 0 : replays ? 1 : ~0U;
    struct hpu_error err;

    if (bench->repeats > HPU_BENCH_REPEAT_LIMIT)
        hpu_cli_refuse("--repeats: at most %d", HPU_BENCH_REPEAT_LIMIT);
    if (bench->producers > HPU_BENCH_PRODUCER_LIMIT)
        hpu_cli_refuse("--producers: at most %d", HPU_BENCH_PRODUCER_LIMIT);
    if (bench->scale > 1000)
        hpu_cli_refuse("--scale: at most 1000");
    for (size_t i = 0; i < count; i++) {
        int index = hpu_parse_choice(argv[i], (const char *const[]){BENCHMARKS(NAME) NULL}, &err);

        if (index < 0)
            hpu_cli_refuse("%s", err.message);
        chosen |= 1U << index;
    }
    return chosen;
}

int main(int argc, char **argv)
{
    struct hpu_bench bench = {.scale = 1, .repeats = 5, .rate = "max", .loops = 1, .producers = 1};
    const char *directory = "/var/tmp";
    const unsigned chosen = parse_arguments(&bench, &directory, argc, argv);
    char *duckdb = find_duckdb();
    int status = HPU_EXIT_OK;
    struct statfs disk;

    bench.duckdb = duckdb;
    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    handle_signals(on_signal);
    if (statfs(directory, &disk) == 0 && disk.f_type == TMPFS_MAGIC)
        hpu_warn("%s is in memory, where fsync costs nothing; --dir chooses a disk", directory);
    printf("hputrace %s on %ld cores, at scale %g, medians of %u\n", HPU_VERSION,
           sysconf(_SC_NPROCESSORS_ONLN), bench.scale, (unsigned)bench.repeats);
    for (size_t i = 0; i < HPU_COUNT(benchmarks) && !interruption; i++)
        if (chosen >> i & 1 && !run(&benchmarks[i], &bench, directory))
            status = HPU_EXIT_FAILED;
    hpu_free(duckdb);
    handle_signals(SIG_DFL);
    if (interruption)
        raise(interruption);
    return status;
}
