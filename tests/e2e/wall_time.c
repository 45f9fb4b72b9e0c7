#include <signal.h>

#include "base/clock.h"
#include "tests/support/exported.h"
#include "tests/support/peer.h"

SUITE(wall_time);

#define MARCH_NS (UINT64_C(1740830400) * HPU_SECOND) /* 2025-03-01T12:00:00Z */
#define HOUR_NS (3600 * HPU_SECOND)

/* One load from `start`, and a SYNC 400 cycles on whose iid is 7 more than `number`. */
static void send_iop(struct hputrace *writer, uint8_t number, uint64_t start)
{
    const uint32_t load = 0x80002800, sync = 0xbc000000 | (number + 7U) << 18;
    const struct hputrace_event events[] = {
        {.time = start, .word = load, .kind = HPUTRACE_REFILL, .sync_id = number},
        {.time = start + 1, .word = sync, .kind = HPUTRACE_REFILL, .sync_id = number},
        {.time = start + 2, .word = load, .kind = HPUTRACE_ISSUE, .sync_id = number},
        {.time = start + 300, .word = load, .kind = HPUTRACE_RETIRE, .sync_id = number},
        {.time = start + 400, .word = sync, .kind = HPUTRACE_ISSUE, .sync_id = number},
    };

    cr_assert_eq(hputrace_events(writer, events, HPU_COUNT(events)), 0);
}

/* At 400 MHz: two IOps a second apart, one after the clock is set back an hour, one that is not
 * dated after a break, and one whose counter has started again. */
static void send_march(void)
{
    struct hputrace *writer = open_writer("s");

    hputrace_clock(writer, 1000, MARCH_NS, HPU_MS);
    send_iop(writer, 0, 1000);
    send_iop(writer, 1, 400001000);
    hputrace_clock(writer, 800001000, MARCH_NS + 2 * HPU_SECOND - HOUR_NS, HPU_MS);
    send_iop(writer, 2, 800001400);
    hputrace_break(writer);
    send_iop(writer, 3, 900000000);
    hputrace_clock(writer, 5000, MARCH_NS + HOUR_NS, HPU_MS);
    send_iop(writer, 4, 5000);
    cr_assert_eq(hputrace_close(writer), 0);
}

static const char march_times[] = "2025-03-01T12:00:00.000000Z 2025-03-01T12:00:01.000000Z "
                                  "2025-03-01T11:00:02.000001Z null 2025-03-01T13:00:00.000000Z";

Test(wall_time, ties_date_iops_and_ranges_go_by_them)
{
    struct process *daemon = start_daemon(NULL);

    send_march();
    for (int run = 0; run < 2; run++) {
        assert_column(QUERY("iops"), "wall_time", march_times);
        assert_column(QUERY("iops", "--freq-mhz", "100"), "wall_time", march_times);
        assert_column(QUERY("iops"), "gap", "null 399999600 400000000 null null");
        assert_column(QUERY("iops"), "iid", "7 8 9 10 11");
        assert_column(QUERY("iops", "--until", "2025-03-01T12:00:00.5Z"), "iop", "0 2");
        assert_column(QUERY("iops", "--since", "2025-03-01T12:00:01Z", "--until", "2025-03-03"),
                      "iop", "1 4");
        assert_column(QUERY("iops", "--since", "1h"), "iop", "3");
        cr_assert_eq(row_count(QUERY("events", "--until", "2025-03-01T11:30:00Z")), 5);
        stop(daemon, SIGKILL);
        daemon = start_daemon(NULL);
    }
    setenv("TZ", "EST5", 1);
    assert_contains(RUN_OK("hputrace-query", "iops")->out, "2025-03-01 07:00:01.000");
}

Test(wall_time, an_exported_capture_keeps_its_times)
{
    const char *whole = scratch("whole.hpuc"), *part = scratch("part.hpuc");

    start_daemon(NULL);
    send_march();
    RUN_OK("hputrace-query", "export", "--to", "capture", "--output", whole);
    RUN_OK("hputrace-query", "export", "--to", "capture", "--output", part, "--iop", "1");
    assert_column(QUERY("iops", "--file", whole), "wall_time", march_times);
    assert_column(QUERY("iops", "--file", part), "wall_time", "2025-03-01T12:00:01.000000Z");

    yajl_val later = QUERY("iops", "--file", whole, "--since", "2025-03-01T12:00:01Z");
    assert_column(later, "iop", "1 4");
    cr_assert_eq(warning_count(later, "undated"), 5);
    assert_column(QUERY("iops", "--file", whole, "--since", "1h"), "iop", "");
}

Test(wall_time, a_file_with_no_time_of_day_goes_by_its_own_clock)
{
    const char *trace = MOCKUP_TRACE("t.json", "--iops", "3");
    yajl_val all = QUERY("iops", "--file", trace);
    const char *age = text("%jdns", (intmax_t)(cell_int(all, 2, "span") + 2) * 5 / 2);

    assert_column(all, "wall_time", "null null null");
    assert_column(QUERY("iops", "--file", trace, "--since", age), "iop", "2");
    assert_column(QUERY("iops", "--file", trace, "--until", age), "iop", "0 1");
    assert_column(QUERY("iops", "--file", trace, "--since", "1h"), "iop", "0 1 2");

    struct process *refused = RUN("hputrace-query", "iops", "--file", trace, "--since", "today");
    cr_assert_eq(refused->status, 2);
    assert_contains(refused->err, "has no time of day");
}

Test(wall_time, spans_since_the_epoch_go_by_their_start)
{
    static const char json[] =
        "[{\"ph\":\"X\",\"name\":\"a\",\"ts\":1740830400000000,\"dur\":5,\"pid\":1,\"tid\":1},"
        "{\"ph\":\"X\",\"name\":\"b\",\"ts\":1740830460000000,\"dur\":5,\"pid\":1,\"tid\":1}]";
    const char *path = write_file("p.json", json, strlen(json));

    assert_column(QUERY("spans", "--file", path, "--until", "2025-03-01T12:00:30Z"), "name", "a");
    assert_column(QUERY("spans", "--file", path, "--since", "2025-03-01T12:00:30Z"), "name", "b");
}

Test(wall_time, the_mockup_is_dated_only_in_real_time)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "fast", "--iops", "2");
    assert_column(QUERY("iops"), "wall_time", "null null");

    const uint64_t before_ns = hpu_wall_ns();
    RUN_OK("hputrace-mockup", "--stream", "real", "--iops", "5", "--rate", "realtime");

    yajl_val iops = QUERY("iops", "--stream", "real");
    for (size_t row = 0; row < 5; row++) {
        cr_assert_geq(wall_ns_of(iops, row),
                      row ? wall_ns_of(iops, row - 1) : before_ns - 20 * HPU_MS);
        cr_assert_leq(wall_ns_of(iops, row), hpu_wall_ns());
    }
}

Test(wall_time, a_printed_time_selects_its_iop)
{
    start_daemon(NULL);

    struct hputrace *writer = open_writer("s");
    hputrace_clock(writer, 0, MARCH_NS + 999, 0);
    for (uint8_t number = 0; number < 3; number++)
        send_iop(writer, number, number * UINT64_C(400777));
    cr_assert_eq(hputrace_close(writer), 0);

    const char *printed = scalar_text(cell(QUERY("iops"), 1, "wall_time"));
    assert_column(QUERY("iops", "--since", printed, "--until", printed), "iop", "1");
    setenv("TZ", "UTC", 1);
    printed = "2025-03-01 12:00:00.001";
    assert_contains(RUN_OK("hputrace-query", "iops")->out, printed);
    assert_column(QUERY("iops", "--since", printed, "--until", printed), "iop", "1");
}

Test(wall_time, a_unix_time_after_the_at_sign_is_said_to_be_cycles)
{
    start_daemon(NULL);
    send_march();
    assert_contains(RUN_OK("hputrace-query", "iops", "--since",
                           text("@%ju", (uintmax_t)(hpu_wall_ns() / HPU_SECOND)))
                        ->err,
                    "means cycles");
    cr_assert_eq(warning_count(QUERY("iops", "--since=@400001000"), "not-unix-time"), 0);
}
