/* The log of incidents, and the watched time that `history` takes from it. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "tests/support/peer.h"

SUITE(incidents);

#define MARCH_NS (UINT64_C(1740830400) * HPU_SECOND) /* 2025-03-01T12:00:00Z */
#define HZ 400000000

static const char *date(uint64_t wall_ns)
{
    return text("%s", hpu_text_of_time(wall_ns, (char[HPU_TIMESTAMP_SIZE]){0}));
}

/* An IOp of one load. Without an end, it hangs. */
static void send_iop(struct hputrace *writer, uint8_t number, uint64_t start, uint64_t end)
{
    const uint32_t load = 0x80002800, sync = 0xbc000000;
    const struct hputrace_event events[] = {
        {.time = start, .word = load, .kind = HPUTRACE_REFILL, .sync_id = number},
        {.time = start + 1, .word = sync, .kind = HPUTRACE_REFILL, .sync_id = number},
        {.time = start + 2, .word = load, .kind = HPUTRACE_ISSUE, .sync_id = number},
        {.time = end - 1, .word = load, .kind = HPUTRACE_RETIRE, .sync_id = number},
        {.time = end, .word = sync, .kind = HPUTRACE_ISSUE, .sync_id = number},
    };

    cr_assert_eq(hputrace_events(writer, events, end ? HPU_COUNT(events) : 3), 0);
}

/* IOps of a quarter of a second, at 0, 1, 4, 5 and 6 s. A loss precedes the third, a reset the
 * fourth, and new parameters the last. */
static void send_morning(void)
{
    struct hputrace *writer = open_writer("s");
    uint8_t number = 0;

    for (uint64_t second = 0; second < 7; second += second == 1 ? 3 : 1) {
        if (second == 4)
            hputrace_loss(writer, 9);
        if (second == 5) {
            hputrace_break(writer);
            hputrace_note(writer, "board-reset", 1, "as after a reset");
        }
        if (second == 6)
            hputrace_params(writer, 400, 0, 8, 0);
        hputrace_clock(writer, 0, MARCH_NS, 0);
        send_iop(writer, number++, second * HZ, second * HZ + HZ / 4);
    }
    cr_assert_eq(hputrace_close(writer), 0);
}

static void assert_knows_the_morning(const char *source)
{
    yajl_val rows = QUERY("incidents", source, "--unit=ms", "--until=2025-03-02");

    assert_column(rows, "kind", "loss reset parameters");
    assert_column(rows, "time",
                  "2025-03-01T12:00:01.250000Z 2025-03-01T12:00:04.250000Z "
                  "2025-03-01T12:00:05.250000Z");
    assert_column(rows, "duration", "2750 0 0");
    assert_column(rows, "detail",
                  "at least 9 records were lost as after a reset batch_capacity from 12 to 8");
    assert_column(
        QUERY("incidents", source, "--since=2025-03-01T12:00:03Z", "--until=2025-03-01T12:00:05Z"),
        "kind", "loss reset");

    rows = QUERY("history", source, "--step=1s");
    assert_column(rows, "watched", "1 0.25 0 0 1 1 0.25");
    assert_column(rows, "busy", "0.25 1 null null 0.25 0.25 1");
    cr_assert_float_eq(total_real(rows, "watched"), 3.5 / 7, 1e-9);
    cr_assert_float_eq(total_real(rows, "busy"), 1.25 / 3.5, 1e-9);
    cr_assert_float_eq(total_real(QUERY("history", source, "--step=1h"), "busy"), 1.25 / 3.5, 1e-9);

    cr_assert_eq(warning_count(rows, "board-reset"), 1);
    cr_assert_eq(
        warning_count(QUERY("iops", source, "--since=2025-03-01T12:00:04Z"), "board-reset"), 1);
    cr_assert_eq(
        warning_count(QUERY("iops", source, "--since=2025-03-01T12:00:05Z"), "board-reset"), 0);
}

Test(incidents, and_watched_time_are_the_same_live_exported_after_a_kill_and_pruned)
{
    struct process *daemon = start_daemon(NULL);

    send_morning();
    assert_knows_the_morning("--stream=s");
    RUN_OK("hputrace-query", "export", "--to=capture", "-o", scratch("s.hpuc"));
    assert_knows_the_morning(text("--file=%s", scratch("s.hpuc")));
    stop(daemon, SIGKILL);
    daemon = start_daemon(NULL);
    assert_knows_the_morning("--stream=s");
    RUN_OK("hputrace-query", "prune", "--stream=s");
    succeeded(stop(daemon, SIGTERM));
    start_daemon(NULL);
    assert_knows_the_morning("--stream=s");
}

Test(incidents, a_stall_lasts_through_a_kill_of_the_daemon_and_counts_as_busy)
{
    struct process *daemon = DAEMON("--stall-after=100ms");
    struct hputrace *writer = open_writer("s");

    hputrace_clock(writer, 0, hpu_wall_ns(), 0);
    send_iop(writer, 0, 0, 500);
    send_iop(writer, 1, 1000, 0);
    EVENTUALLY(row_count(QUERY("incidents")) == 1);
    cr_assert_float_eq(total_real(QUERY("history", "--since=50ms"), "busy"), 1, 1e-3);
    stop(daemon, SIGKILL);
    DAEMON("--stall-after=1h");
    EVENTUALLY(stream_is("s", "stalled"));

    yajl_val rows = QUERY("incidents");
    assert_same(rows_text(rows, "time detail"), "duration=null kind=stall iop=1 \n");
    assert_contains(column_text(rows, "detail"), "oldest in LD: LD R0 @0xa");

    hputrace_break(writer);
    cr_assert_eq(hputrace_flush(writer), 0);
    cr_assert_gt(cell_real(QUERY("incidents", "--unit=ms"), 0, "duration"), 100);
}

Test(incidents, the_time_between_two_producers_is_unwatched_and_not_idle)
{
    start_daemon(NULL);

    struct process *mockup = start(ARGS("hputrace-mockup", "--stream=s", "--queued"));
    EVENTUALLY(stream_count("s", "iops") > 5);
    stop(mockup, SIGKILL);
    EVENTUALLY(stream_is("s", "feed-lost"));

    const uint64_t gone_ns = hpu_wall_ns();
    assert_same(rows_text(QUERY("incidents"), "time iop"),
                "duration=null kind=unwatched detail=the producer went away \n");
    hpu_sleep_ns(200 * HPU_MS);

    const uint64_t back_ns = hpu_wall_ns();
    RUN_OK("hputrace-mockup", "--stream=s", "--queued", "--iops=5");

    yajl_val rows = QUERY("incidents", "--unit=ns");
    const uint64_t from_ns = timestamp_ns(cell(rows, 0, "time"));
    cr_assert(row_count(rows) == 1 && from_ns <= gone_ns &&
              from_ns + (uint64_t)cell_int(rows, 0, "duration") + HPU_US >= back_ns);

    rows = QUERY("history", "--since", date(gone_ns), "--until", date(back_ns));
    assert_same(scalar_text(member(member(rows, "totals"), "busy")), "null");
    cr_assert_eq(total_real(rows, "watched"), 0);
}

Test(incidents, an_export_has_the_stalls_and_the_unwatched_time_of_its_range)
{
    DAEMON("--stall-after=100ms");
    for (int run = 0; run < 2; run++) {
        struct hputrace *writer = open_writer("s");

        hputrace_params(writer, 400, 0, run ? 8 : 12, 0);
        cr_assert_eq(hputrace_flush(writer), 0);
        hputrace_clock(writer, 0, hpu_wall_ns(), 0);
        send_iop(writer, 0, 0, 500);
        send_iop(writer, 1, 1000, 0);
        EVENTUALLY(stream_is("s", "stalled"));
        cr_assert_eq(hputrace_close(writer), 0);
        hpu_sleep_ns(200 * HPU_MS);
    }

    yajl_val live = QUERY("incidents");
    assert_column(live, "kind", "stall unwatched parameters stall");
    RUN_OK("hputrace-query", "export", "--to=capture", "-o", scratch("s.hpuc"));
    RUN_OK("hputrace-query", "export", "--to=capture", "--file", scratch("s.hpuc"), "-o",
           scratch("again.hpuc"));
    for (const char *const *name = ARGS("s.hpuc", "again.hpuc"); *name; name++) {
        assert_same(rows_text(QUERY("incidents", "--file", scratch(*name)), ""),
                    rows_text(live, ""));
        assert_same(rows_text(QUERY("history", "--step=50ms", "--file", scratch(*name)), ""),
                    rows_text(QUERY("history", "--step=50ms"), ""));
    }

    const uint64_t gap_ns = timestamp_ns(cell(live, 1, "time"));
    RUN_OK("hputrace-query", "export", "--to=capture", "--since", date(gap_ns + 50 * HPU_MS), "-o",
           scratch("late.hpuc"));
    yajl_val late = QUERY("incidents", "--file", scratch("late.hpuc"));
    assert_column(late, "kind", "unwatched parameters stall");
    cr_assert_eq(cell_int(late, 2, "iop"), 1);

    RUN_OK("hputrace-query", "export", "--to=capture", "--since", date(gap_ns + 50 * HPU_MS),
           "--until", date(gap_ns + 60 * HPU_MS), "-o", scratch("none.hpuc"));
    assert_column(QUERY("incidents", "--file", scratch("none.hpuc")), "time",
                  scalar_text(cell(live, 1, "time")));
}

Test(incidents, a_board_that_never_rests_is_busy_whatever_the_step)
{
    RUN_OK("hputrace-mockup", "--queued", "--iops=20", "--output", scratch("queued.bin"));

    yajl_val rows = QUERY("history", "--file", scratch("queued.bin"), "--step=1m");
    yajl_val iops = QUERY("iops", "--file", scratch("queued.bin"));
    const int64_t cycles =
        cell_int(iops, 19, "start") + cell_int(iops, 19, "span") - cell_int(iops, 0, "start");
    cr_assert_float_eq(cell_real(rows, 0, "busy"), 1, 1e-3);
    cr_assert_float_eq(cell_real(rows, 0, "watched"), (double)cycles / HZ / 60, 1e-9);

    start_daemon(NULL);
    start(ARGS("hputrace-mockup", "--stream=s", "--queued"));
    EVENTUALLY(stream_count("s", "iops") > 20);
    cr_assert_gt(total_real(QUERY("history", "--since=100ms", "--step=1h"), "busy"), 0.9);
}

Test(incidents, the_time_of_loading_a_file_is_not_watched)
{
    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--iops=20", "--freq-mhz=1", "--output", scratch("t.bin"));
    RUN_OK("hputrace-feed", "--freq-mhz=1", scratch("t.bin"));
    assert_column(QUERY("history", "--step=1000h"), "watched", "0");
    cr_assert_eq(total_int(QUERY("history"), "iops"), 20);
}

Test(incidents, a_loss_is_not_idle_time_on_the_streams_own_clock)
{
    start_daemon(NULL);
    send_morning();

    yajl_val rows = QUERY("history", "--since=@0", "--step=1s");
    cr_assert_eq(cell_real(rows, 2, "watched") + cell_real(rows, 3, "watched"), 0);
    cr_assert_eq(cell_real(rows, 0, "busy"), 0.25);
}

Test(incidents, a_files_undated_iops_count_beside_its_dated_ones_and_not_at_loading)
{
    start_daemon(NULL);

    struct hputrace *writer = open_writer("s");
    send_iop(writer, 0, 0, HZ / 4);
    hputrace_clock(writer, 0, MARCH_NS, 0);
    send_iop(writer, 1, HZ, HZ + HZ / 4);
    cr_assert_eq(hputrace_close(writer), 0);
    RUN_OK("hputrace-query", "export", "--to=capture", "-o", scratch("s.hpuc"));

    yajl_val rows = QUERY("history", "--step=1s", "--file", scratch("s.hpuc"));
    assert_column(rows, "time", "2025-03-01T12:00:01.000000Z");
    assert_column(rows, "iops", "2");
}

Test(incidents, a_flood_of_one_kind_leaves_the_others)
{
    DAEMON("--retain-size=1MiB");

    struct hputrace *writer = open_writer("s");
    send_iop(writer, 0, 0, 500);
    hputrace_params(writer, 300, 0, 0, 0);
    for (uint64_t i = 1; i < 1000; i++) {
        hputrace_loss(writer, i);
        send_iop(writer, (uint8_t)i, 1000 * i, 1000 * i + 500);
    }
    cr_assert_eq(hputrace_close(writer), 0);

    yajl_val rows = QUERY("incidents");
    cr_assert_leq(row_count(rows), 128);
    assert_same(scalar_text(cell(rows, find_row(rows, "kind", "parameters"), "detail")),
                "freq_mhz from 400 to 300");
    find_row(rows, "detail", "at least 999 records were lost");
    assert_same(warning_codes(rows), "forgotten-incidents");
}

Test(incidents, an_earlier_releases_store_is_watched_where_its_iops_show_that)
{
    RUN_OK("cp", "-r", "tests/fixtures/history-1", scratch("data"));
    start_daemon(NULL);

    yajl_val rows = QUERY("history");
    for (size_t row = 0; row < row_count(rows); row++)
        cr_assert_eq(cell_real(rows, row, "watched") > 0, cell_int(rows, row, "iops") > 0);
    cr_assert_gt(total_real(rows, "busy"), 0);
    assert_same(warning_codes(QUERY("incidents")), "forgotten-incidents");
}
