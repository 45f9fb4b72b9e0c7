/* `throughput`, against a naive model and against traces whose answer is known by construction. */
#include <signal.h>

#include "base/clock.h"
#include "base/random.h"
#include "tests/support/exported.h"
#include "tests/support/feeding.h"
#include "tests/support/naive.h"
#include "tests/support/peer.h"

SUITE(throughput);

#define MARCH_NS (UINT64_C(1740830400) * HPU_SECOND) /* 2025-03-01T12:00:00Z */
#define CYCLES_A_MS UINT64_C(400000)

static int64_t part(yajl_val answer, const char *name)
{
    return cell_int(answer, find_row(answer, "part", name), "time");
}

static const char *total_text(yajl_val answer, const char *name)
{
    return scalar_text(member(member(answer, "totals"), name));
}

static void assert_adds_up(yajl_val answer)
{
    int64_t sum = 0;

    for (size_t row = 0; row < row_count(answer); row++)
        sum += cell_int(answer, row, "time");
    cr_assert_eq(sum, total_int(answer, "time"));
}

/* The product rounds `useful` down in each piece of a batch. */
static void assert_parts(const int64_t *got, struct naive_parts expected)
{
    cr_assert_eq(got[0], expected.timeout);
    cr_assert_eq(got[1], expected.waiting);
    cr_assert_eq(got[2] + got[3], expected.running);
    cr_assert_leq(got[3] * 12, expected.used_places);
    cr_assert_geq((got[3] + expected.pieces) * 12, expected.used_places);
}

static void assert_as_naive(yajl_val answer, struct naive_parts expected)
{
    cr_assert_eq(part(answer, "idle"), expected.idle);
    assert_parts((int64_t[]){part(answer, "timeout"), part(answer, "waiting"),
                             part(answer, "empty"), part(answer, "useful")},
                 expected);
    assert_adds_up(answer);
}

static void send_labelled(const char *stream, struct trace trace)
{
    struct hputrace *writer = open_writer(stream);
    unsigned next = 0;

    for (const struct hpu_event *event = trace.events; event < trace.events + trace.count;
         event++) {
        if (event->kind == HPU_REFILL && event->sync_id == next)
            hputrace_label(writer, text("%u", next++));
        cr_assert_eq(hputrace_events(writer, (const struct hputrace_event *)event, 1), 0);
    }
    cr_assert_eq(hputrace_close(writer), 0);
}

Test(throughput, random_workloads_give_a_naive_models_parts)
{
    start_daemon(NULL);
    for (uint64_t round = 0, seed = 1; round < 40; round++) {
        const struct trace trace = random_trace(&seed, round % 2, 1000);
        const struct naive_tables naive = naive_analyse(trace, &hpu_default_params);
        const uint64_t first = trace.events->time, last = trace.events[trace.count - 1].time;
        const uint64_t since = first + hpu_random_below(&seed, last - first);
        const uint64_t until = since + hpu_random_below(&seed, last - since);

        send_labelled(text("s%d", (int)round), trace);

        yajl_val whole = QUERY("throughput"), kinds = QUERY("throughput", "--by", "label");
        cr_assert_eq(total_int(whole, "time"), (int64_t)(last - first));
        assert_as_naive(whole, naive_divide(&naive, first, last, NAIVE_ALL));
        assert_as_naive(QUERY("throughput", "--since", text("@%ju", (uintmax_t)since), "--until",
                              text("@%ju", (uintmax_t)until)),
                        naive_divide(&naive, since, until, NAIVE_ALL));
        cr_assert_eq(row_count(kinds), naive.span_count);
        for (unsigned iop = 0; iop < naive.span_count; iop++) {
            const size_t row = find_row(kinds, "label", text("%u", iop));

            assert_parts((int64_t[]){cell_int(kinds, row, "timeout"),
                                     cell_int(kinds, row, "waiting"), cell_int(kinds, row, "empty"),
                                     cell_int(kinds, row, "useful")},
                         naive_divide(&naive, first, last, iop));
        }
    }
}

Test(throughput, stale_refills_give_the_same_parts)
{
    const char *const formats[] = {"b16", "p28"};
    const char *rows[2];

    for (size_t i = 0; i < 2; i++)
        rows[i] = rows_text(QUERY("throughput", "--file",
                                  MOCKUP_TRACE(formats[i], "--iops", "60", "--queued",
                                               "--output-format", formats[i])),
                            NULL);
    assert_same(rows[1], rows[0]);
}

Test(throughput, names_the_host_the_timer_or_empty_batches)
{
    yajl_val host =
        QUERY("throughput", "--file", MOCKUP_TRACE("a", "--iops", "20", "--gap", "9000000"));
    yajl_val empty =
        QUERY("throughput", "--file",
              MOCKUP_TRACE("c", "--iops", "50", "--workload", "cmp", "--width", "8", "--queued"));
    yajl_val timer =
        QUERY("throughput", "--file",
              MOCKUP_TRACE("b", "--iops", "3", "--workload", "div", "--width", "8", "--no-flush"));
    yajl_val long_timer = QUERY("throughput", "--batch-timeout", "400000", "--file",
                                MOCKUP_TRACE("d", "--iops", "3", "--workload", "div", "--width",
                                             "8", "--no-flush", "--batch-timeout", "400000"));

    assert_same(total_text(host, "limit"), "idle");
    assert_contains(total_text(host, "verdict"), "The host is the limit");
    assert_same(warning_codes(host), "");
    assert_same(total_text(empty, "limit"), "empty");
    assert_contains(total_text(empty, "verdict"), "hputrace-tune fuse");
    cr_assert_eq(warning_count(empty, "wrapped-gaps"), 0); /* It has no gap. */
    assert_contains(total_text(timer, "verdict"), "The timer took another");
    assert_same(total_text(long_timer, "limit"), "timeout");
    assert_contains(total_text(long_timer, "verdict"), "The timer is the limit");
    cr_assert_eq(warning_count(timer, "wrapped-gaps"), 1);
}

Test(throughput, advises_no_joining_on_a_board_that_is_nearly_full)
{
    yajl_val full = QUERY("throughput", "--file",
                          MOCKUP_TRACE("a", "--iops", "2", "--workload", "mul", "--width", "64"));

    cr_assert_geq(cell_real(full, find_row(full, "part", "useful"), "share"), 0.9);
    assert_contains(total_text(full, "verdict"), "nearly full");
}

Test(throughput, explain_points_to_it_if_the_board_was_often_idle)
{
    const char *idle = MOCKUP_TRACE("a", "--iops", "9", "--gap", "9000000");

    cr_assert_eq(warning_count(QUERY("explain", "--file", idle), "often-idle"), 1);
    cr_assert_eq(
        warning_count(QUERY("explain", "--file", MOCKUP_TRACE("b", "--iops", "9")), "often-idle"),
        0);
}

Test(throughput, ipip_leaves_the_open_time_unknown)
{
    const char *trace = MOCKUP_TRACE("a", "--iops", "5");
    yajl_val bpip = QUERY("throughput", "--file", trace);
    yajl_val ipip = QUERY("throughput", "--file", trace, "--pbs-mode", "ipip");
    const int64_t idle = part(bpip, "idle"), open = total_int(bpip, "time") - idle;

    assert_column(ipip, "time",
                  text("%jd null null null null %jd", (intmax_t)idle, (intmax_t)open));
    assert_same(total_text(ipip, "limit"), "null");
}

/* A threshold that is one cycle off finds the same batches, but only by a replay. */
Test(throughput, summaries_and_pruned_history_give_a_replays_answer)
{
    struct process *daemon = start_daemon(NULL);

    RUN_MOCKUP("--stream", "s", "--workload", "add", "--width", "64", "--queued", "--iops", "1200");
    RUN_MOCKUP("--stream", "s", "--workload", "mul", "--width", "16", "--iops", "900");

    yajl_val replayed = QUERY("throughput", "--threshold", "5001");
    const char *kinds = rows_text(QUERY("throughput", "--by=label", "--threshold=5001"), NULL);
    cr_assert_eq(total_int(replayed, "iops"), 2100);
    for (int run = 0; run < 2; run++) {
        stop(daemon, SIGTERM);
        daemon = start_daemon(NULL);

        yajl_val answer = QUERY("throughput");
        assert_same(rows_text(answer, NULL), rows_text(replayed, NULL));
        cr_assert_eq(total_int(answer, "iops"), 2100);
        assert_same(rows_text(QUERY("throughput", "--by", "label"), NULL), kinds);
        RUN_OK("hputrace-query", "prune", "s");
    }
}

Test(throughput, a_changed_clock_keeps_the_real_time)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "one", "--iops", "10");
    RUN_MOCKUP("--stream", "s", "--iops", "10", "--freq-mhz", "200");
    RUN_MOCKUP("--stream", "s", "--iops", "10", "--freq-mhz", "400");

    const int64_t cycles = total_int(QUERY("throughput", "--stream=one"), "time");
    for (int run = 0; run < 2; run++) {
        cr_assert_float_eq(total_real(QUERY("throughput", "--stream=s", "--unit", "us"), "time"),
                           (double)cycles / 200 + (double)cycles / 400, 0.01);
        RUN_OK("hputrace-query", "prune", "s");
    }
}

/* One load, from this millisecond to the next. */
static void send_iop(struct hputrace *writer, uint8_t number, uint64_t ms)
{
    const uint32_t load = 0x80002800, sync = 0x4000ffff;
    const uint64_t start = ms * CYCLES_A_MS, end = start + CYCLES_A_MS;
    const struct hputrace_event events[] = {
        {.time = start, .word = load, .kind = HPUTRACE_REFILL, .sync_id = number},
        {.time = start + 1, .word = sync, .kind = HPUTRACE_REFILL, .sync_id = number},
        {.time = start + 2, .word = load, .kind = HPUTRACE_ISSUE, .sync_id = number},
        {.time = end - 1, .word = load, .kind = HPUTRACE_RETIRE, .sync_id = number},
        {.time = end, .word = sync, .kind = HPUTRACE_ISSUE, .sync_id = number},
    };

    cr_assert_eq(hputrace_events(writer, events, HPU_COUNT(events)), 0);
}

/* In March: IOps at 0, 10 and 20 ms, and after a loss at 100 and 110 ms. */
static void send_march(void)
{
    struct hputrace *writer = open_writer("board");

    hputrace_clock(writer, 0, MARCH_NS, HPU_MS / 4);
    for (uint8_t i = 0; i < 5; i++) {
        if (i == 3) {
            hputrace_loss(writer, 7);
            hputrace_clock(writer, 0, MARCH_NS, HPU_MS / 2);
        }
        send_iop(writer, i, i < 3 ? 10 * i : 70 + 10 * i);
    }
    cr_assert_eq(hputrace_close(writer), 0);
}

#define IN_MARCH "--unit", "ms", "--until", "2025-03-02"

static void assert_times(yajl_val answer, double idle_ms, double waiting_ms)
{
    cr_assert_float_eq(cell_real(answer, 0, "time"), idle_ms, 1e-3);
    cr_assert_float_eq(cell_real(answer, 2, "time"), waiting_ms, 1e-3);
    cr_assert_float_eq(total_real(answer, "time"), idle_ms + waiting_ms, 1e-3);
}

Test(throughput, the_time_of_a_loss_is_not_idle_and_a_range_cuts_iops)
{
    start_daemon(NULL);
    send_march();
    assert_times(QUERY("throughput", IN_MARCH), 27, 5);
    assert_times(QUERY("throughput", "--unit", "ms", "--since", "@0"), 27, 5);
    assert_times(QUERY("throughput", "--unit", "ms", "--since", "2025-03-01T12:00:00.00025Z",
                       "--until", "2025-03-01T12:00:00.010500000Z"),
                 9, 1.25);
    RUN_OK("hputrace-query", "prune", "board");
    assert_times(QUERY("throughput", IN_MARCH), 27, 5);
}

/* Those after the loss have no time of day, and are placed beside the first by their arrival. */
Test(throughput, iops_that_are_left_out_stay_so_once_pruned)
{
    start_daemon(NULL);

    const uint64_t before_ns = hpu_wall_ns() - 2 * HPU_MS;
    struct hputrace *writer = open_writer("board");
    hputrace_clock(writer, 0, before_ns, HPU_MS / 4);
    send_iop(writer, 0, 0);
    hputrace_loss(writer, 7);
    for (uint8_t i = 1; i < 4; i++)
        send_iop(writer, i, 2 * i);
    cr_assert_eq(hputrace_close(writer), 0);
    for (int run = 0; run < 2; run++) {
        cr_assert_eq(total_int(QUERY("throughput"), "iops"), 1);
        cr_assert_eq(total_int(QUERY("throughput", "--since=@0"), "iops"), 4);
        RUN_OK("hputrace-query", "prune", "board");
    }
}

Test(throughput, what_an_earlier_release_pruned_is_unknown)
{
    RUN_OK("cp", "-r", "tests/fixtures/history-1", scratch("data"));
    start_daemon(NULL);

    yajl_val answer = QUERY("throughput");
    cr_assert_eq(total_int(answer, "iops") + warning_count(answer, "undated"),
                 total_int(QUERY("history"), "iops"));
    cr_assert_gt(part(answer, "unknown"), 0);
    assert_same(scalar_text(cell(answer, find_row(answer, "part", "useful"), "time")), "null");
}

static const char *spans_from(const char *name, uint64_t base_ns)
{
    const char *json = text(
        "{\"baseTimeNanoseconds\": %ju, \"traceEvents\": ["
        "{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": \"block\", \"ts\": 0, \"dur\": 15000},"
        "{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": \"decrypt\", \"ts\": 500, \"dur\": "
        "7500},"
        "{\"ph\": \"X\", \"pid\": 1, \"tid\": 2, \"name\": \"<b>\", \"ts\": 14000, \"dur\": "
        "2000}]}",
        (uintmax_t)base_ns);

    return write_file(name, json, strlen(json));
}

static yajl_val phases_of(yajl_val answer)
{
    return member(member(answer, "sections"), "phases");
}

Test(throughput, idle_time_goes_to_the_innermost_span)
{
    const char *app = spans_from("app.json", MARCH_NS), *capture = scratch("board.hpuc");

    start_daemon(NULL);
    send_march();
    RUN_OK("hputrace-feed", "--stream", "app", app);
    RUN_OK("hputrace-query", "export", "board", "--to", "capture", "-o", capture);

    yajl_val answers[] = {QUERY("throughput", "--app", "app", IN_MARCH),
                          QUERY("throughput", "--file", capture, "--app", app, IN_MARCH)};
    for (size_t i = 0; i < HPU_COUNT(answers); i++) {
        yajl_val phases = phases_of(answers[i]);

        assert_column(phases, "name", "null decrypt block <b>");
        assert_column(phases, "iops", "3 0 2 0");
        for (size_t row = 0; row < 4; row++) {
            cr_assert_float_eq(cell_real(phases, row, "time"), ((double[]){16, 7.5, 6.5, 2})[row],
                               1e-3);
            cr_assert_float_eq(cell_real(phases, row, "idle"), ((double[]){13, 7, 5, 2})[row],
                               1e-3);
        }
        cr_assert_float_eq(total_real(answers[i], "uncertainty"), 0.5, 1e-6);
    }
}

Test(throughput, time_that_either_stream_has_pruned_is_in_no_phase)
{
    const char *app = spans_from("app.json", MARCH_NS);

    start_daemon(NULL);
    send_march();
    RUN_OK("hputrace-feed", "--stream", "app", spans_from("old.json", MARCH_NS - HPU_SECOND));
    RUN_OK("hputrace-query", "prune", "app");
    RUN_OK("hputrace-feed", "--stream", "app", app);

    /* The first stored span ends at 8 ms. Until then a pruned one may have been the innermost. */
    yajl_val answer = QUERY("throughput", "--app", "app", IN_MARCH);
    assert_column(phases_of(answer), "name", "null block <b>");
    cr_assert_float_eq(total_real(phases_of(answer), "idle"), 13 + 5 + 2, 1e-3);
    assert_contains(scalar_text(member(member(answer, "totals"), "verdict")),
                    "Only 74% of that is still stored in both streams, and for 65% of that");
}

static void assert_refused(const char *board, const char *app, const char *cause)
{
    const struct process *process =
        RUN("hputrace-query", "throughput", "--stream", board, "--app", app);

    cr_assert_neq(process->status, 0);
    assert_same(process->out, "");
    assert_contains(process->err, cause);
}

Test(throughput, a_bad_app_is_refused_with_its_cause)
{
    start_daemon(NULL);
    send_march();
    RUN_MOCKUP("--stream", "dump", "--iops", "2");
    RUN_OK("hputrace-feed", "--stream", "app", spans_from("a.json", MARCH_NS));
    RUN_OK("hputrace-feed", "--stream", "undated", spans_from("b.json", 0));
    RUN_OK("hputrace-feed", "--stream", "later", spans_from("c.json", MARCH_NS + HPU_SECOND));
    assert_refused("board", "absent", "--app: there is no stream named 'absent'");
    assert_refused("board", "undated", "undated has no time of day");
    assert_refused("board", "later", "no time in common");
    assert_refused("board", "dump", "dump holds HPU events");
    assert_refused("dump", "app", "dump has no time of day");
}
