/* What benchmarks share. A benchmark is one file and one row of the table in main.c.
 *
 * Each runs in a process of its own, inside an empty scratch directory, so it names its files
 * plainly. When it ends, for whatever reason, its children are killed and the directory is removed;
 * it need free nothing. No call here returns an error: each ends the benchmark with its cause. */
#pragma once

#include <stdnoreturn.h>
#include <sys/types.h>

#include "clients/common/result.h"

#define HPU_BENCH_REPEAT_LIMIT 99
#define HPU_BENCH_PRODUCER_LIMIT 256

struct hpu_bench {
    double scale; /* Multiplies the size of every generated input. */
    uint64_t repeats;
    const char *duckdb; /* NULL if there is none. */

    /* For ingest. */
    const char *input; /* NULL for the generated one. */
    const char *rate;
    uint64_t loops, producers;
};

typedef void hpu_benchmark(const struct hpu_bench *bench);

/* report.c */

/* 0 stands for a baseline or a target that the line does not have. */
struct hpu_bench_line {
    const char *name, *unit;
    double figure, baseline;
    double at_most;                       /* Of the figure. */
    double ratio_at_least, ratio_at_most; /* Of figure / baseline. */
};

#define HPU_BENCH_REPORT(name_, unit_, ...) \
    hpu_bench_report(                       \
        (struct hpu_bench_line){.name = (name_), .unit = (unit_), .figure = __VA_ARGS__})
void hpu_bench_report(struct hpu_bench_line line);
void hpu_bench_heading(const char *name, const char *about);
HPU_PRINTF(1, 2) void hpu_bench_note(const char *format, ...);

/* For a wrong result or a step that failed, never for a missed target. */
HPU_PRINTF(1, 2) noreturn void hpu_bench_fail(const char *format, ...);

/* process.c */

#define HPU_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct hpu_bench_cost {
    double seconds;
    double cpu_seconds; /* User and system, with the children that it waited for. */
    double peak_mib;    /* Resident; of the largest among it and those children. */
};

struct hpu_bench_process {
    pid_t pid;
    const char *name;
    uint64_t start_ns;
};

/* Returns in both processes, with a `pid` of 0 in the child, which must end with _exit. */
struct hpu_bench_process hpu_bench_fork(const char *name);

/* Until this is set, a release's programs run without AVX-512, as ours always do. */
extern bool hpu_bench_release_uses_avx512;

/* A name that starts with "hputrace" is the program beside this one. Standard output goes to the
 * file `output`, or nowhere if that is NULL; standard error is shown if the program fails. */
struct hpu_bench_process hpu_bench_start(const char *const *arguments, const char *output);
bool hpu_bench_running(const struct hpu_bench_process *process);
/* The process must exit 0. */
struct hpu_bench_cost hpu_bench_wait(const struct hpu_bench_process *process);
/* The process must exit 0 or die of that signal. */
struct hpu_bench_cost hpu_bench_stop(const struct hpu_bench_process *process, int signal);
struct hpu_bench_cost hpu_bench_run(const char *const *arguments, const char *output);

/* The peaks of a program and of its children, added up. Watching them takes time, so this is a run
 * of its own. */
double hpu_bench_total_peak_mib(const char *const *arguments);

/* Whether there is a DuckDB; notes that the comparison is skipped if not. */
bool hpu_bench_has_duckdb(const struct hpu_bench *bench);
/* Writes the result to `output` as CSV with no header. */
struct hpu_bench_cost hpu_bench_duckdb(const struct hpu_bench *bench, const char *sql,
                                       const char *output);

/* measure.c */

struct hpu_bench_contender {
    struct hpu_bench_cost (*run)(const void *context);
    const void *context;
    struct hpu_bench_cost median; /* Of each field by itself. */
};

/* Runs the contenders in turn, `repeats` times, so that a change in load touches all alike. */
void hpu_bench_alternate(const struct hpu_bench *bench, struct hpu_bench_contender *contenders,
                         size_t count);

/* Nearest-rank. Sorts the values. */
double hpu_bench_percentile(double *values, size_t count, double percent);
double hpu_bench_seconds_since(uint64_t start_ns);

/* inputs.c */

/* `size` times --scale, and at least 1. */
uint64_t hpu_bench_scaled(const struct hpu_bench *bench, uint64_t size);
const char *hpu_bench_decimal(uint64_t number);
uint64_t hpu_bench_file_size(const char *path);
const char *hpu_bench_file_text(const char *path);

/* Writes at least `events` of the varied workload, with 0 to 3 cycles of jitter, in one of the
 * mockup's output formats. Returns the number of IOps. */
uint64_t hpu_bench_write_mix(const char *path, const char *format, uint64_t events);
void hpu_bench_write_iops(const char *path, const char *format, uint64_t iops, bool queued);

/* The directory of a release's programs; or NULL, with a note that the comparison is skipped. */
const char *hpu_bench_release(void);

/* serve.c */

/* Reports how long the live page waits for the IOp of a column of the running daemon's history. */
void hpu_bench_columns(const char *stream);

/* daemon.c */

/* Starts hputraced on $HPUTRACE_SOCKET, which is in the scratch directory, and returns once it
 * answers. It records to `data_dir` with no limit of size, or not at all if that is NULL. */
struct hpu_bench_process hpu_bench_daemon(const char *data_dir);
/* The same for any hputraced, such as a release's. */
struct hpu_bench_process hpu_bench_daemon_from(const char *program, const char *data_dir);

/* `stream` may be NULL. */
struct hpu_request hpu_bench_request(const char *command, const char *stream);
struct hpu_result hpu_bench_ask(const struct hpu_request *request);
/* A column of `streams`, added up over all of them if `stream` is NULL. */
uint64_t hpu_bench_count(const char *stream, const char *column);

/* Asks `latency --batch-size` about the stream every millisecond while `process` runs, and returns
 * the 99th percentile of the waits, in ms. */
double hpu_bench_query_p99(const char *stream, const struct hpu_bench_process *process);
