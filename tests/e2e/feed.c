/* hputrace-feed as users run it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "tests/support/feeding.h"
#include "tests/support/peer.h"
#include "tests/support/tmux.h"

SUITE(feed);

static const char *save(const char *name, struct events events, enum hpu_record_layout encoding)
{
    struct hpu_text file = encode_events(events, encoding);

    return write_file(name, file.data, file.size);
}

static const char *tables_of(const char *stream)
{
    return text("%s%s%s%s", rows_text(QUERY("--stream", stream, "latency"), NULL),
                rows_text(QUERY("--stream", stream, "latency", "--batch-size"), NULL),
                rows_text(QUERY("--stream", stream, "batches"), NULL),
                rows_text(QUERY("--stream", stream, "iops"), "label iid"));
}

static int64_t events_in(const char *stream)
{
    yajl_val streams = QUERY("streams");

    for (size_t row = 0; row < row_count(streams); row++)
        if (strcmp(scalar_text(cell(streams, row, "name")), stream) == 0)
            return cell_int(streams, row, "events");
    return -1;
}

Test(feed, one_workload_gives_the_same_tables_in_every_layout_and_dialect)
{
#define WORKLOAD \
    "hputrace-mockup", "--iops", "18", "--seed", "3", "--gap", "3000000000", "--rate", "max"
    DAEMON(NULL);
    RUN_OK(WORKLOAD, "--stream", "direct");

    const char *expected = tables_of("direct");
    for (const char *const *format = hpu_encoding_names; *format; format++) {
        RUN_OK(WORKLOAD, "--output", scratch("trace"), "--output-format", *format);
        assert_same(RUN_OK("hputrace-feed", "--stream", *format, scratch("trace"))->err, "");
        assert_same(tables_of(*format), expected);
    }
}

/* The figures of each IOp that is complete, a line each. */
static const char *whole_iops(yajl_val iops)
{
    const char *lines = "";

    for (size_t row = 0; row < row_count(iops); row++) {
        if (!YAJL_IS_TRUE(cell(iops, row, "complete")))
            continue;
        for (const char *const *column =
                 ARGS("span", "runtime", "instructions", "pbs", "batches", "timeouts");
             *column; column++)
            lines = text("%s%s ", lines, scalar_text(cell(iops, row, *column)));
        lines = text("%s\n", lines);
    }
    return lines;
}

Test(feed, a_wrapped_dump_gives_the_same_whole_iops_as_the_unwrapped_events)
{
    struct events events = model_events(hpu_model_defaults(), "cmp", 16, 9);
    size_t per_iop = events.count / 9, oldest = 2 * per_iop + per_iop / 2,
           slots = events.count - oldest;
    struct events ring = {keep(hpu_alloc(slots, sizeof *ring.at), free), slots};
    const char *expected = whole_iops(QUERY("--file", save("all", events, HPU_ENCODE_P28), "iops"));

    for (int overwritten = 0; overwritten < 3; overwritten++)
        expected = strchr(expected, '\n') + 1;
    for (size_t i = oldest; i < events.count; i++)
        ring.at[i % slots] = events.at[i];
    for (enum hpu_record_layout encoding = 0; encoding < HPU_ENCODE_M; encoding++) {
        yajl_val iops = QUERY("--file", save("ring", ring, encoding), "iops");

        assert_same(whole_iops(iops), expected);
        cr_assert_eq(warning_count(iops, "rotated"), 1);
    }

    struct process *piped = RUN_OK("sh", "-c", "cat \"$1\" | \"$0\" --file - iops --format json",
                                   program("hputrace-query"), scratch("ring"));
    cr_assert_eq(warning_count(parse_json(piped->out), "discontinuous"), 1);
}

Test(feed, events_removed_at_random_inflate_no_figure_and_draw_a_warning)
{
    struct hpu_model_config config = hpu_model_defaults();
    uint64_t random = 1;

    for (config.gap = 1000000000; config.gap > 1000000; config.gap /= 100, config.seed++) {
        struct events events = model_events(config, "mix", 0, 60);
        const char *whole = save("whole", events, HPU_ENCODE_P28);
        size_t kept = 0;

        for (size_t i = 0; i < events.count; i++)
            if (hpu_random_below(&random, 100) > 0)
                events.at[kept++] = events.at[i];

        const char *thinned = save("thinned", (struct events){events.at, kept}, HPU_ENCODE_P28);
        yajl_val truth = QUERY("--file", whole, "latency"),
                 found = QUERY("--file", thinned, "latency");

        for (size_t row = 0; row < row_count(found); row++) {
            const char *opcode = scalar_text(cell(found, row, "opcode"));

            cr_assert_leq(cell_int(found, row, "max"),
                          cell_int(truth, find_row(truth, "opcode", opcode), "max"), "%s", opcode);
        }
        cr_assert_gt(warning_count(found, "unmatched"), 0);
        cr_assert_lt(total_int(QUERY("--file", thinned, "latency", "--batch-size"), "max"),
                     (int64_t)config.gap);
    }
}

Test(feed, a_warning_is_printed_unless_quiet_and_reaches_every_answer)
{
    const char *path =
        write_file("cut.json", encode_events(few_events(), HPU_ENCODE_H1).data, 5000);
    const char *warning = text("%s: byte 5000: the file is cut", path);

    DAEMON(NULL);
    assert_contains(RUN_OK("hputrace-feed", path)->err, warning);
    assert_same(RUN_OK("hputrace-feed", "--quiet", path)->err, "");
    cr_assert_eq(warning_count(QUERY("iops"), "truncated"), 2);
    assert_contains(RUN_OK("hputrace-query", "--file", path, "latency")->err, warning);
}

Test(feed, an_input_that_is_no_trace_fails_and_costs_only_itself)
{
    struct events events = few_events();
    const char *notes = write_file("notes.txt", "hello\n", 6);

    DAEMON(NULL);

    struct process *feed = RUN("hputrace-feed", "-q", "--stream", "s", notes, scratch("absent"),
                               save("good", events, HPU_ENCODE_B16));
    cr_assert_eq(feed->status, 1);
    assert_contains(feed->err, "notes.txt: not a trace: it looks like plain text");
    assert_contains(feed->err, "absent: No such file");
    cr_assert_eq(events_in("s"), (int64_t)events.count);
    cr_assert_eq(RUN("hputrace-query", "--file", notes, "iops")->status, 1);
    assert_contains(RUN("hputrace-feed", "--input-format", "w32", scratch("good"))->err,
                    "none of its records is of layout W32");
}

Test(feed, an_empty_trace_is_an_empty_stream)
{
    yajl_val iops = QUERY("--file", write_file("SUB     .json", "[]", 2), "iops");

    cr_assert_eq(row_count(iops), 0);
    assert_same(warning_codes(iops), "");
}

Test(feed, fails_at_once_with_no_daemon_even_on_a_silent_pipe)
{
    cr_assert_eq(mkfifo(scratch("pipe"), 0600), 0);

    struct process *feed = RUN("hputrace-feed", scratch("pipe"));
    cr_assert_eq(feed->status, 1);
    assert_contains(feed->err, text("no daemon at %s", scratch("socket")));
}

Test(feed, refuses_wrong_usage)
{
    cr_assert_eq(RUN("hputrace-feed")->status, 2);
    cr_assert_eq(RUN("hputrace-feed", "--seam", "middle", "x")->status, 2);
    cr_assert_eq(RUN("hputrace-feed", "--loop", "2", "-")->status, 2);
    cr_assert_eq(RUN("hputrace-feed", "--follow", "a", "b")->status, 2);
    assert_contains(RUN("hputrace-feed", "--input-format", "p99", "x")->err, "p28");
}

Test(feed, files_and_loops_follow_one_another_after_a_break)
{
    struct events events = few_events();
    const char *whole = save("run.bin", events, HPU_ENCODE_P28);
    const char *part = save("part.bin", (struct events){events.at, 10}, HPU_ENCODE_P28);
    const char *spans = column_text(QUERY("--file", whole, "iops"), "span");

    DAEMON(NULL);
    RUN_OK("hputrace-feed", "--loop", "2", "--freq-mhz", "300", whole, part);

    yajl_val iops = QUERY("--stream", "run", "iops");
    assert_column(iops, "span", text("%s null %s null", spans, spans));
    assert_same(scalar_text(member(iops, "freq_mhz")), "300");
}

Test(feed, holds_to_a_rate_or_to_the_traces_clock)
{
    struct events events = few_events();
    const char *path = save("run.bin", events, HPU_ENCODE_B16);
    uint64_t cycles = events.at[events.count - 1].time - events.at[0].time;

    DAEMON(NULL);

    uint64_t start_ns = hpu_now_ns();
    RUN_OK("hputrace-feed", "--rate", text("%zu", 5 * (events.count - 1)), path);
    cr_assert_geq(hpu_now_ns() - start_ns, 199 * HPU_MS);
    start_ns = hpu_now_ns();
    RUN_OK("hputrace-feed", "--rate", "realtime", "--freq-mhz", text("%f", 5e-6 * (double)cycles),
           path);
    cr_assert_geq(hpu_now_ns() - start_ns, 199 * HPU_MS);
    cr_assert_eq(events_in("run"), 2 * (int64_t)events.count);
}

Test(feed, a_pipes_events_arrive_while_it_is_open_and_outlast_an_interrupt)
{
    struct events events = few_events();

    DAEMON(NULL);
    for (enum hpu_record_layout encoding = HPU_ENCODE_HEX; encoding <= HPU_ENCODE_H0; encoding++) {
        const char *name = hpu_encoding_names[encoding];
        struct hpu_text file = encode_events(events, encoding);

        cr_assert_eq(mkfifo(scratch(name), 0600), 0);

        struct process *feed = start(ARGS("hputrace-feed", scratch(name)));
        int fd = open(scratch(name), O_WRONLY | O_CLOEXEC);

        cr_assert_eq(hpu_file_write_all(fd, file.data, file.size), 0);
        EVENTUALLY(events_in(name) == (int64_t)events.count);
        cr_assert_eq(stop(feed, SIGINT)->status, 1);
        cr_assert_eq(warning_count(QUERY("--stream", name, "iops"), "unfinished"), 1);
        close(fd);
    }
}

Test(feed, replays_the_daemons_own_capture_under_its_name)
{
    struct process *daemon = DAEMON(NULL);

    RUN_OK("hputrace-mockup", "--stream", "fpga0", "--iops", "5", "--rate", "max", "--freq-mhz",
           "250");

    const char *expected = tables_of("fpga0"), *labels = column_text(QUERY("iops"), "label");
    succeeded(stop(daemon, SIGTERM));
    RUN_OK("sh", "-c", "find \"$0\" -name '*.hpuc' | sort | xargs cat >\"$1\" && rm -r \"$0\"",
           scratch("data"), scratch("saved"));
    DAEMON(NULL);
    assert_same(RUN_OK("hputrace-feed", scratch("saved"))->err, "");
    assert_same(tables_of("fpga0"), expected);
    assert_column(QUERY("iops"), "label", labels);
    assert_same(scalar_text(member(QUERY("iops"), "freq_mhz")), "250");
}

/* The mockup's file for the nth of several equal IOps. */
static struct hpu_text iop_trace(size_t n)
{
    struct events events = model_events(hpu_model_defaults(), "add", 2, 6);

    return encode_events((struct events){events.at + n * events.count / 6, events.count / 6},
                         HPU_ENCODE_M);
}

static void write_iop(const char *name, size_t n)
{
    struct hpu_text file = iop_trace(n);

    write_file(text("rpt/%-8s.json", name), file.data, file.size);
    write_file(text("rpt/%-8s.rpt", name), "Report for IOp\n", 15);
}

static bool labels_are(const char *expected)
{
    return events_in("rpt") > 0 && strcmp(column_text(QUERY("iops"), "label"), expected) == 0;
}

Test(feed, follows_a_directory_and_feeds_each_trace_once_it_is_finished)
{
    DAEMON(NULL);
    mkdir(scratch("rpt"), 0700);
    write_iop("MUL", 1);
    write_iop("SUB", 0);

    struct process *feed = start(ARGS("hputrace-feed", "--follow", scratch("rpt")));
    EVENTUALLY(labels_are("SUB MUL"));
    write_file("rpt/DIV     .json", iop_trace(3).data, 3000);
    write_file("rpt/BW_OR   .json", "[]", 2);
    write_iop("SUB", 2);
    EVENTUALLY(labels_are("SUB MUL SUB"));
    write_iop("DIV", 3);
    EVENTUALLY(labels_are("SUB MUL SUB DIV"));
    assert_same(warning_codes(QUERY("iops")), "");
    write_iop("MUL", 5);
    succeeded(stop(feed, SIGTERM));
    cr_assert(labels_are("SUB MUL SUB DIV MUL"));
    cr_assert_eq(warning_count(QUERY("iops"), "overwritten"), 1);

    /* The next feed sends only what has changed since. */
    hpu_sleep_ns(20 * HPU_MS);
    write_iop("DIV", 4);
    feed = start(ARGS("hputrace-feed", "--follow", scratch("rpt")));
    EVENTUALLY(labels_are("SUB MUL SUB DIV MUL DIV"));
    succeeded(stop(feed, SIGTERM));
    cr_assert(labels_are("SUB MUL SUB DIV MUL DIV"));
}

Test(feed, a_follower_that_is_killed_or_stopped_in_a_file_counts_each_iop_once)
{
    start_daemon(NULL);
    cr_assert_eq(mkdir(scratch("rpt"), 0700), 0);
    RUN_OK("hputrace-mockup", "--iops=6", "--queued", "--output", scratch("rpt/a.bin"));
    RUN_OK("hputrace-mockup", "--iops=9", "--queued", "--output-format=h1", "--output",
           scratch("rpt/b.json"));
    RUN_OK("touch", "-r", scratch("rpt/a.bin"), scratch("rpt/b.json"));
    RUN_OK("hputrace-feed", "--stream=whole", scratch("rpt/a.bin"), scratch("rpt/b.json"));

    const int64_t events = stream_count("whole", "events");
    for (int64_t part = 1; part <= 4; part++) {
        struct process *feed = start(
            ARGS("hputrace-feed", "--follow", scratch("rpt"), text("--rate=%d", (int)events)));

        EVENTUALLY(stream_count("rpt", "events") > events * part / 6);
        stop(feed, part < 4 ? SIGKILL : SIGTERM);
    }
    cr_assert_eq(stream_count("rpt", "events"), events);
    assert_same(rows_text(QUERY("iops", "--stream=rpt"), "wall_time"),
                rows_text(QUERY("iops", "--stream=whole"), "wall_time"));
}

Test(feed, and_so_does_one_that_is_killed_between_two_files_of_one_age)
{
    start_daemon(NULL);
    cr_assert_eq(mkdir(scratch("rpt"), 0700), 0);
    RUN_OK("hputrace-mockup", "--iops=2", "--output-format=h1", "--output", scratch("rpt/a.json"));
    RUN_OK("hputrace-mockup", "--iops=3", "--output", scratch("rpt/b.bin"));
    RUN_OK("touch", "-r", scratch("rpt/a.json"), scratch("rpt/b.bin"));
    for (int64_t iops = 2; iops <= 5; iops += 3) {
        struct process *feed = start(ARGS("hputrace-feed", "--follow", scratch("rpt")));

        EVENTUALLY(stream_count("rpt", "iops") >= iops);
        stop(feed, iops < 5 ? SIGKILL : SIGTERM);
    }
    cr_assert_eq(stream_count("rpt", "iops"), 5);
}

Test(feed, a_directorys_other_files_are_passed_over_with_a_warning)
{
    mkdir(scratch("rpt"), 0700);
    write_file("rpt/README", "hello\n", 6);
    assert_contains(RUN("hputrace-query", "--file", scratch("rpt"), "iops")->err,
                    "no trace in this directory");
    write_iop("ADD", 1);
    write_iop("MUL", 0);

    yajl_val iops = QUERY("--file", scratch("rpt"), "iops");
    assert_column(iops, "label", "MUL ADD");
    assert_same(warning_codes(iops), "skipped-file");
}

Test(feed, shows_a_progress_bar_on_a_terminal_during_a_long_read)
{
    const char *path =
        save("long.bin", model_events(hpu_model_defaults(), "mix", 0, 200), HPU_ENCODE_B16);

    DAEMON(NULL);
    tmux_run(80, 5,
             text("hputrace-feed --socket %s --quiet --seam none --rate 20000 %s",
                  scratch("socket"), path));
    assert_contains(tmux_await("long.bin"), "---] ");
    TMUX("send-keys", "C-c");
}
