#include <math.h>
#include <signal.h>

#include "tests/support/answer.h"
#include "tests/support/tmux.h"

SUITE(watch);

static void run_mockup(const char *stream)
{
    RUN_OK("hputrace-mockup", "--stream", stream, "--workload", "mul", "--iops", "2", "--rate",
           "max");
}

static const char *last_line(const struct process *process)
{
    const char *all = read_file(process->out_path, NULL), *end = strrchr(all, '\n');
    const char *before = end ? memrchr(all, '\n', (size_t)(end - all)) : NULL;
    const char *line = before ? before + 1 : all;

    return end ? text("%.*s", (int)(end - line), line) : "";
}

static yajl_val first_stream(const char *line)
{
    yajl_val streams = member(parse_json(line), "streams");

    cr_assert_eq(streams->u.array.len, 1, "%s", line);
    return streams->u.array.values[0];
}

Test(watch, a_pipe_gets_a_line_for_each_interval)
{
    start_daemon(NULL);
    run_mockup("a");
    run_mockup("b");

    const char *out = RUN_OK("hputrace-query", "watch", "--interval", ".01", "--count", "3")->out;
    const char *events = scalar_text(cell(QUERY("streams"), 0, "events"));
    int lines = 0;
    for (const char *at = out; (at = strchr(at, '\n')); at++)
        lines++;
    cr_assert_eq(lines, 3);
    assert_contains(out, text(" a closed events=%s ", events));
    assert_contains(out, text(" b closed events=%s ", events));
    assert_contains(out, " events_per_s=0 ");
}

Test(watch, json_agrees_with_the_list_of_batches)
{
    start_daemon(NULL);
    run_mockup("a");
    run_mockup("b");

    yajl_val batches = QUERY("batches", "--stream", "a");
    yajl_val stream = first_stream(
        RUN_OK("hputrace-query", "watch", "--format", "json", "--count", "1", "--stream", "a")
            ->out);
    int64_t pbs = 0, timeouts = 0, full = 0;
    for (size_t row = 0; row < row_count(batches); row++) {
        pbs += cell_int(batches, row, "size");
        full += cell_int(batches, row, "size") == 12;
        timeouts += strcmp(scalar_text(cell(batches, row, "cause")), "timeout") == 0;
    }
    cr_assert_eq(YAJL_GET_INTEGER(member(stream, "timeouts")), timeouts);
    cr_assert_eq(YAJL_GET_INTEGER(member(member(stream, "batch_sizes"), "12")), full);
    cr_assert_float_eq(YAJL_GET_DOUBLE(member(stream, "fill")),
                       (double)pbs / 12 / (double)row_count(batches), 1e-12);
    assert_same(scalar_text(member(stream, "events_per_s")), "null");
}

Test(watch, lines_show_rates_and_go_on_through_a_restart)
{
    struct process *daemon = start_daemon(NULL);
    struct process *mockup = start(ARGS("hputrace-mockup"));
    struct process *watch = start(ARGS("hputrace-query", "watch", "--interval", "50ms"));

    EVENTUALLY(strstr(read_file(watch->out_path, NULL), "us freq_mhz=400"));
    stop(mockup, SIGKILL);
    EVENTUALLY(strstr(last_line(watch), "mockup feed-lost"));
    succeeded(stop(daemon, SIGTERM));
    EVENTUALLY(strstr(last_line(watch), "down: no daemon"));
    start_daemon(NULL);
    run_mockup("later");
    EVENTUALLY(strstr(last_line(watch), "later closed"));
}

Test(watch, it_ends_with_its_reader)
{
    start_daemon(NULL);

    struct process *run =
        RUN_OK("bash", "-c", "set -o pipefail; \"$0\" watch --interval 1h | head -1",
               program("hputrace-query"));
    assert_contains(run->out, "no streams");
}

static int count_of(const char *screen, const char *wanted)
{
    int count = 0;

    for (const char *at = screen; (at = strstr(at, wanted)); at++)
        count++;
    return count;
}

Test(watch, the_screen_follows_keys_and_the_size_of_the_terminal)
{
    start_daemon(NULL);
    tmux_run(80, 24, "hputrace-query watch --interval 100ms");
    tmux_await("No streams yet");
    start(ARGS("hputrace-mockup", "--stream", "a", "--workload", "mul"));
    tmux_await("a       running");
    run_mockup("日本");
    tmux_await("日本    closed");
    tmux_await("\na: ");
    tmux_await("\n  12 ");
    tmux_await("█");
    TMUX("send-keys", "Down");
    tmux_await("\n日本: ");
    TMUX("send-keys", "k");
    tmux_await("\na: ");

    TMUX("resize-window", "-x", "12", "-y", "3");
    EVENTUALLY(!strstr(TMUX("capture-pane", "-p"), "latency"));
    TMUX("resize-window", "-x", "150", "-y", "60");
    EVENTUALLY(count_of(TMUX("capture-pane", "-p"), "avg latency") == 2);
    TMUX("send-keys", "q");
    cr_assert_null(strstr(tmux_await("[exit 0]"), "latency"));
}

Test(watch, the_screen_goes_on_through_a_restart)
{
    struct process *daemon = start_daemon(NULL);

    run_mockup("first");
    tmux_run(80, 24, "trap : INT; LC_ALL=C hputrace-query watch --interval 50ms </dev/null");
    tmux_await("####");
    succeeded(stop(daemon, SIGTERM));
    cr_assert_null(strstr(tmux_await("The daemon is down"), "first"));
    start_daemon(NULL);
    run_mockup("second");
    tmux_await("second  closed");
    TMUX("send-keys", "C-c");
    tmux_await("[exit 0]");
}

/* The workload's own rhythm is far quicker than an interval, so few intervals miss by much. */
Test(watch, busy_is_the_share_of_the_interval_with_an_open_iop)
{
    start_daemon(NULL);
    start(ARGS("hputrace-mockup", "--workload=add", "--gap=8000000", "--rate=realtime"));
    EVENTUALLY(row_count(QUERY("streams")) == 1 && row_count(QUERY("iops")) > 2);

    const double span = cell_real(QUERY("iops"), 1, "span"), expected = span / (span + 8e6);
    struct process *watch =
        start(ARGS("hputrace-query", "watch", "--format=json", "--interval=.5"));
    EVENTUALLY(*last_line(watch) &&
               fabs(strtod(scalar_text(member(first_stream(last_line(watch)), "busy")), NULL) -
                    expected) < expected / 8);

    yajl_val stream = first_stream(last_line(watch));
    double sum = 0;
    for (const char *const *part = ARGS("idle", "timeout", "waiting", "empty", "useful", "unknown");
         *part; part++)
        sum += member(stream, *part)->u.number.d;
    cr_assert_float_eq(sum, 1, 1e-4);
}

Test(watch, a_stalled_board_is_not_idle_and_nor_is_one_without_a_feed)
{
    DAEMON("--stall-after=100ms");

    struct process *mockup = start(ARGS("hputrace-mockup", "--stall-after-iops=0"));
    struct process *watch = start(ARGS("hputrace-query", "watch", "--interval=50ms"));
    EVENTUALLY(strstr(last_line(watch), " stalled ") && strstr(last_line(watch), " idle=0.000 "));
    stop(mockup, SIGKILL);
    EVENTUALLY(strstr(last_line(watch), " feed-lost ") && !strstr(last_line(watch), " idle="));
}
