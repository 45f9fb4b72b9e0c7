/* hputrace-query --file, and the private daemon behind it. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/answer.h"
#include "tests/support/tmux.h"

SUITE(query_file);

static const char *make_trace(const char *name, const char *iops)
{
    RUN_OK("hputrace-mockup", "--workload", "cmp", "--iops", iops, "--output", scratch(name));
    return scratch(name);
}

static void use_own_tmpdir(const char *name)
{
    cr_assert_eq(mkdir(scratch(name), 0700), 0);
    setenv("TMPDIR", scratch(name), 1);
}

static bool exists(const char *pattern)
{
    glob_t found;
    const bool any = glob(scratch(pattern), 0, NULL, &found) == 0;

    globfree(&found);
    return any;
}

Test(query_file, a_file_gives_the_answer_of_a_daemon_and_leaves_nothing)
{
    const char *trace = make_trace("a.bin", "3");

    use_own_tmpdir("tmp");
    yajl_val answer = QUERY("--file", trace, "latency", "--batch-size");
    cr_assert_not(exists("tmp/*"));
    cr_assert_gt(row_count(answer), 0);
    assert_same(scalar_text(member(answer, "stream")), "a.bin");

    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream", "live", trace);
    assert_same(rows_text(answer, NULL), rows_text(QUERY("latency", "--batch-size"), NULL));
}

Test(query_file, standard_input_is_read_even_under_a_long_tmpdir)
{
    const char *trace = make_trace("a.bin", "2");

    use_own_tmpdir(text("%0120d", 0));
    yajl_val answer =
        parse_json(RUN_OK("sh", "-c", "cat \"$1\" | \"$0\" iops --file - --format json",
                          program("hputrace-query"), trace)
                       ->out);
    assert_column(answer, "iop", "0 1");
    assert_same(scalar_text(member(answer, "stream")), "stdin");
}

Test(query_file, closed_standard_descriptors_are_not_reused)
{
    const char *command =
        text("%s iops --file %s", program("hputrace-query"), make_trace("a", "1"));

    assert_contains(RUN_OK("sh", "-c", text("%s <&-", command))->out, "complete");
    assert_contains(RUN("sh", "-c", text("%s >&-", command))->err, "cannot write the output");
}

Test(query_file, several_files_become_streams_that_can_be_picked)
{
    const char *a = make_trace("run_a.bin", "1"), *b = make_trace("run_b.bin", "2");
    yajl_val streams = QUERY("streams", "--file", a, "--file", b, "--sort", "name");

    assert_column(streams, "name", "a b");
    assert_column(streams, "iops", "1 2");
    assert_column(QUERY("iops", "--file", a, "--file", b, "--stream", "a"), "iop", "0");
}

Test(query_file, a_file_that_cannot_be_read_fails_by_name_and_leaves_nothing)
{
    use_own_tmpdir("tmp");

    struct process *run = RUN("hputrace-query", "latency", "--file", scratch("absent.json"));
    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "absent.json");
    assert_same(run->out, "");

    run = RUN("hputrace-query", "latency", "--file", make_trace("a", "1"), "--input-format", "?");
    cr_assert_eq(run->status, 2);
    cr_assert_not(exists("tmp/*"));
}

/* The feed is in mid-stream, on a pipe that stays open. A negative `whom` is the process group. */
static void assert_leaves_nothing(const char *trace, int whom, int number)
{
    size_t size;
    const char *bytes = read_file(trace, &size);
    struct process *client =
        start(ARGS("env", "--default-signal", "setsid", program("hputrace-query"), "latency",
                   "--file", scratch("endless")));
    struct pollfd pipe = {.fd = open(scratch("endless"), O_WRONLY | O_CLOEXEC)};

    cr_assert_eq(hpu_file_write_all(pipe.fd, bytes, size), 0);
    EVENTUALLY(exists("tmp/*/streams/*"));
    cr_assert_eq(kill(whom * client->pid, number), 0);
    cr_assert_eq(finish(client)->status, 128 + number);
    /* Well short of the half minute for which a feed waits for a daemon. */
    cr_assert_eq(poll(&pipe, 1, 15000), 1, "signal %d left the feed reading", number);
    close(pipe.fd);
    EVENTUALLY(!exists("tmp/*"));
}

Test(query_file, a_signal_to_the_client_or_its_group_leaves_no_feed_and_no_directory)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGKILL};
    const char *trace = scratch("trace.json");

    RUN_OK("hputrace-mockup", "--iops=60", "--output", trace);
    cr_assert_eq(mkfifo(scratch("endless"), 0600), 0);
    use_own_tmpdir("tmp");
    for (size_t i = 0; i < HPU_COUNT(signals); i++) {
        assert_leaves_nothing(trace, -1, signals[i]);
        assert_leaves_nothing(trace, 1, signals[i]);
    }
}

Test(query_file, the_batch_size_table_fits_80_columns)
{
    tmux_run(80, 60,
             text("hputrace-query latency --batch-size --file %s", make_trace("a.bin", "3")));

    const char *screen = tmux_await("[exit 0]");
    assert_contains(screen, "distribution");
    assert_contains(screen, "█");
    assert_same(TMUX("capture-pane", "-p", "-J", "-E", "5"), TMUX("capture-pane", "-p", "-E", "5"));
}
