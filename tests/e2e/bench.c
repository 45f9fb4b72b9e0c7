/* The benchmarks at a small scale: that they run and check their results, not how fast. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/harness.h"

SUITE(bench);

static const char *work(void)
{
    mkdir(scratch("work"), 0700);
    return scratch("work");
}

#define BENCH(...) \
    RUN("hputrace-bench", "--dir", work(), "--scale", "0.0002", "--repeats", "1", __VA_ARGS__)

static void assert_left_nothing(void)
{
    cr_assert_eq(rmdir(scratch("work")), 0, "%s", RUN("ls", "-R", scratch("work"))->out);
}

static void pretend_duckdb(const char *script)
{
    const char *path = write_file("duckdb", script, strlen(script));

    chmod(path, 0700);
    setenv("DUCKDB", path, 1);
}

Test(bench, those_named_report_their_figures_and_leave_nothing)
{
    const char *out =
        succeeded(BENCH("ingest", "history", "explain", "cluster", "names", "sql", "optimize"))
            ->out;

    assert_contains(out, "ratio >= 0.45: ");
    assert_contains(out, "recording: stored");
    assert_contains(out, "ready after SIGKILL");
    assert_contains(out, "ingest meanwhile");
    assert_contains(out, "against a tenth as many");
    assert_contains(out, "status amid five queries");
    assert_contains(out, "count(*) of the events");
    assert_contains(out, "the larger, span left");
    cr_assert_null(strstr(out, "json:"));
    assert_left_nothing();
}

Test(bench, pandas_gets_the_same_frame_from_us_as_from_csv)
{
    setenv("PYTHON", python_with("pandas"), 1);
    setenv("PYTHONPATH", keep(realpath("clients/python", NULL), free), 1);
    assert_contains(succeeded(BENCH("python"))->out, "ten times the rows");
    assert_left_nothing();
}

Test(bench, replays_a_given_file_looped_from_several_producers)
{
    size_t size;

    RUN_OK("hputrace-mockup", "--iops", "3", "--output", scratch("trace"));
    read_file(scratch("trace"), &size);

    const char *out = succeeded(BENCH("--file", scratch("trace"), "--loop", "2", "--producers", "3",
                                      "--rate", "1000000"))
                          ->out;
    assert_contains(out, text("(%zu events a run)", size / 16 * 2 * 3));
    cr_assert_null(strstr(out, "ratio >="), "a paced run has no target of rate: %s", out);
    cr_assert_null(strstr(out, "history:"));
}

Test(bench, a_missing_peer_is_skipped_in_sight)
{
    work();
    unsetenv("DUCKDB");
    setenv("PATH", scratch("nowhere"), 1);

    const char *out = succeeded(BENCH("json"))->out;
    assert_contains(out, "skipped the comparison");
    cr_assert_null(strstr(out, "ratio >="), "%s", out);
}

Test(bench, a_peer_that_disagrees_fails_the_run)
{
    pretend_duckdb("#!/bin/sh\necho 12,1\n");

    const struct process *bench = BENCH("json");
    cr_assert_eq(bench->status, 1);
    assert_contains(bench->err, "DuckDB gives 12,1");
    assert_left_nothing();
}

Test(bench, a_file_that_is_no_trace_fails_with_the_feeds_reason)
{
    const struct process *bench = BENCH("--file", write_file("notes.txt", "hello\n", 6));

    cr_assert_eq(bench->status, 1);
    assert_contains(bench->err, text("hputrace-feed: %s", scratch("notes.txt")));
    assert_left_nothing();
}

Test(bench, an_interrupted_run_leaves_nothing)
{
    struct process *bench =
        start(ARGS("hputrace-bench", "--dir", work(), "--scale", "0.001", "--rate", "100"));

    EVENTUALLY(strstr(read_file(bench->out_path, NULL), "events a run"));
    cr_assert_eq(stop(bench, SIGTERM)->status, 128 + SIGTERM);
    assert_left_nothing();
}
