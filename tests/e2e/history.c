/* Ranges, sorting and exports, against the whole listing. */
#include <fcntl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "daemon/store/segment.h"
#include "tests/support/peer.h"

SUITE(history);

#define IOPS 1500

/* About two million events, in a few segments with checkpoints inside them. */
static struct process *record_a_long_run(void)
{
    struct process *daemon = DAEMON("--retain-size", "12MiB");

    RUN_MOCKUP("--stream", "long", "--workload", "add", "--width", "64", "--queued", "--jitter",
               "3", "--iops", text("%d", IOPS));
    cr_assert_gt(strtol(stream_cell("status", "long", "segments"), NULL, 10), 1);
    return daemon;
}

/* The rows whose `column` lies in a range. */
static const char *rows_between(yajl_val answer, const char *column, int64_t low, int64_t high)
{
    const char *line = rows_text(answer, NULL);
    struct hpu_buf chosen = {0};

    for (size_t row = 0; row < row_count(answer); row++) {
        size_t length = strcspn(line, "\n") + 1;

        if (cell_int(answer, row, column) >= low && cell_int(answer, row, column) <= high)
            hpu_buf_append(&chosen, line, length);
        line += length;
    }
    return keep((char *)hpu_buf_text(&chosen), free);
}

Test(history, a_range_gives_just_those_rows_of_the_whole_listing)
{
    record_a_long_run();
    yajl_val iops = QUERY("iops"), batches = QUERY("batches");

    for (uint64_t round = 0, seed = 1; round < 8; round++) {
        size_t first = round == 0 ? 0 : hpu_random_below(&seed, IOPS),
               last = HPU_MIN(first + 99, IOPS - 1);
        const char *number = text("%zu", last);
        int64_t since = cell_int(iops, first, "start"), until = cell_int(iops, last, "start");
        yajl_val events = QUERY("events", "--iop", number);

        assert_same(rows_text(QUERY("batches", "--iop", number), NULL),
                    rows_between(batches, "iop", (int64_t)last, (int64_t)last));
        assert_same(rows_text(QUERY("iops", "--since", text("@%lld", (long long)since), "--until",
                                    text("@%lld", (long long)until)),
                              NULL),
                    rows_between(iops, "start", since, until));
        cr_assert_eq((int64_t)row_count(events), 4 * cell_int(iops, last, "instructions") + 2);
        cr_assert_eq(cell_int(events, row_count(events) - 1, "reltime"),
                     cell_int(iops, last, "span"));
        cr_assert_eq(total_int(QUERY("latency", "--iop", number), "count"),
                     cell_int(iops, last, "instructions"));
        assert_same(warning_codes(events), "");
    }
    cr_assert_eq(row_count(QUERY("iops", "--iop", text("%d", IOPS))), 0);
}

Test(history, another_threshold_gives_what_recording_with_it_would_have)
{
    record_a_long_run();
    RUN_MOCKUP("--stream", "other", "--workload", "add", "--width", "64", "--queued", "--jitter",
               "3", "--iops", text("%d", IOPS), "--threshold", "330000");
    assert_same(
        rows_text(QUERY("--stream", "long", "latency", "--batch-size", "--threshold", "330000"),
                  NULL),
        rows_text(QUERY("--stream", "other", "latency", "--batch-size"), NULL));
    assert_same(
        rows_text(QUERY("--stream", "long", "batches", "--iop", "1400", "--threshold", "330000"),
                  NULL),
        rows_text(QUERY("--stream", "other", "batches", "--iop", "1400"), NULL));
}

/* Spoils the payload of each frame of these types, in the first `count` segments. */
static void spoil(size_t count, enum hpu_frame_type first, enum hpu_frame_type last)
{
    struct hpu_segment segment;
    struct hpu_error err;

    for (uint64_t number = 1;
         number <= count && hpu_segment_open(&segment, scratch("data/streams/0000000001"), number,
                                             UINT64_MAX, &err) == 0;
         number++) {
        int fd = open(segment.path, O_WRONLY | O_CLOEXEC);

        while (hpu_segment_next(&segment, &err) == HPU_SEGMENT_FRAME)
            if (segment.frame.type >= first && segment.frame.type <= last)
                cr_assert_eq(
                    pwrite(fd, "spoilt", 6, (off_t)(segment.offset + sizeof segment.frame)), 6);
        close(fd);
        hpu_segment_close(&segment);
    }
}

Test(history, a_range_reads_no_frame_that_it_does_not_need)
{
    record_a_long_run();
    const char *before = rows_text(QUERY("instructions", "--iop", "1499"), NULL);

    spoil(1, HPU_FRAME_RECORDS, HPU_FRAME_RECORDS);
    yajl_val late = QUERY("instructions", "--iop", "1499"), all = QUERY("batches", "--limit", "0");
    assert_same(rows_text(late, NULL), before);
    assert_same(warning_codes(late), "");
    cr_assert(warning_count(all, "damaged") > 0 && warning_count(all, "missing") > 0);
}

Test(history, checkpoints_are_only_a_cache)
{
    record_a_long_run();
    const char *before = rows_text(QUERY("instructions", "--iop", "1400"), NULL);

    spoil(SIZE_MAX, HPU_FRAME_STATE, HPU_FRAME_CHECKPOINT);
    assert_same(rows_text(QUERY("instructions", "--iop", "1400"), NULL), before);
}

Test(history, wall_time_selects_by_arrival)
{
    char between[32];

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "3");
    hpu_sleep_ns(1100 * HPU_MS);
    strftime(between, sizeof between, "%FT%TZ",
             gmtime(&(time_t){(time_t)(hpu_wall_ns() / HPU_SECOND)}));
    RUN_MOCKUP("--stream", "s", "--iops", "2");
    assert_column(QUERY("iops", "--until", between), "iop", "0 1 2");
    assert_column(QUERY("iops", "--since", between), "iop", "3 4");
    assert_column(QUERY("iops", "--since", "1h"), "iop", "0 1 2 3 4");
    assert_column(QUERY("iops", "--until", "1h"), "iop", "");
}

Test(history, sorting_and_limits_hide_rows_and_leave_totals)
{
    record_a_long_run();
    yajl_val all = QUERY("batches", "--sort", "latency");
    yajl_val top = QUERY("batches", "--sort", "latency", "--limit", "50");

    cr_assert(row_count(all) > 10000 && row_count(top) == 50);
    cr_assert_eq(total_int(top, "latency"), total_int(all, "latency"));
    cr_assert(strncmp(rows_text(all, NULL), rows_text(top, NULL), strlen(rows_text(top, NULL))) ==
              0);
    for (size_t row = 1; row < row_count(all); row++) {
        int64_t fall = cell_int(all, row - 1, "latency") - cell_int(all, row, "latency");

        if (fall < 0 ||
            (fall == 0 && cell_int(all, row - 1, "timestamp") > cell_int(all, row, "timestamp")))
            cr_assert_fail("row %zu is out of order", row);
    }
    assert_column(QUERY("iops", "--reverse", "--limit", "2"), "iop", "1499 1498");

    const struct process *wrong = RUN("hputrace-query", "iops", "--sort", "speed");
    cr_assert_eq(wrong->status, 2);
    assert_contains(wrong->err, "span");
}

Test(history, a_long_answer_stops_when_its_client_leaves)
{
    record_a_long_run();
    int fd = peer_greeted();

    peer_send(fd, "{`type`: `query`, `command`: `events`}");
    assert_contains(peer_receive(fd), "table");
    cr_assert_eq(total_int(QUERY("status"), "queries"), 1);
    shutdown(fd, SHUT_RDWR);
    EVENTUALLY(total_int(QUERY("status"), "queries") == 0);
}

Test(history, an_exported_capture_gives_the_same_tables_anywhere)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "a", "--iops", "40", "--queued", "--params", "gaussian_44b");
    RUN_MOCKUP("--stream", "a", "--iops", "5", "--params", "gaussian_64b_fast");
    RUN_OK("hputrace-query", "export", "--to", "capture", "-o", scratch("a.hpuc"));
    RUN_OK("hputrace-feed", "--stream", "b", scratch("a.hpuc"));
    assert_same(stream_tables("b"), stream_tables("a"));

    RUN_OK("hputrace-query", "export", "--to", "capture", "--iop", "42", "-o", scratch("one.hpuc"));
    assert_same(rows_text(QUERY("--file", scratch("one.hpuc"), "iops"), "iop gap"),
                rows_text(QUERY("iops", "--iop", "42"), "iop gap"));
    require_program("zstd");
    RUN_OK("zstd", "-t", scratch("a.hpuc"));
}

Test(history, a_capture_of_one_queued_iop_has_it_whole)
{
    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--queued", "--iops=50", "--output-format=p21", "--output",
           scratch("q.bin"));
    RUN_OK("hputrace-feed", scratch("q.bin"));

    yajl_val all = QUERY("iops");
    for (size_t iop = 1; iop < 50; iop += 4) {
        RUN_OK("hputrace-query", "export", "--to=capture", text("--iop=%zu", iop), "-o",
               scratch("one.hpuc"));

        yajl_val one = QUERY("iops", "--file", scratch("one.hpuc"));
        const size_t row = find_row(one, "start", scalar_text(cell(all, iop, "start")));
        for (const char *const *column = ARGS("span", "own", "fingerprint", "batches"); *column;
             column++)
            assert_same(scalar_text(cell(one, row, *column)), scalar_text(cell(all, iop, *column)));
    }
}

Test(history, another_threshold_leaves_the_latencies_of_instructions_as_they_were)
{
    start_daemon(NULL);
    RUN_MOCKUP("--workload=varied", "--jitter=3", "--iops=200");
    for (const char *const *by = ARGS("--by=opcode", "--by=lut"); *by; by++)
        assert_same(rows_text(QUERY("latency", *by, "--threshold=6000"), NULL),
                    rows_text(QUERY("latency", *by), NULL));
}
