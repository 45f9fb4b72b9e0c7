/* From a file or a live mockup, through the real programs, against the naive model. */
#include <signal.h>

#include "base/buf.h"
#include "base/random.h"
#include "tests/support/naive.h"
#include "tests/support/peer.h"

SUITE(figures);

static const char *lines_of(yajl_val answer, const char *const *columns)
{
    struct hpu_buf lines = {0};

    for (size_t row = 0; row < row_count(answer); row++)
        for (size_t i = 0; columns[i]; i++)
            hpu_buf_printf(&lines, "%s%c", scalar_text(cell(answer, row, columns[i])),
                           columns[i + 1] ? ' ' : '\n');
    return keep((char *)hpu_buf_text(&lines), free);
}

static const char *as_b16(struct trace trace)
{
    uint32_t *records = keep(hpu_alloc(trace.count, 16), free);

    for (size_t i = 0; i < trace.count; i++) {
        static const uint32_t commands[] = {[HPU_REFILL] = 3, 4, 1, 2};
        const struct hpu_event *event = &trace.events[i];

        records[4 * i] = commands[event->kind] << 24 | 1 << 18;
        records[4 * i + 1] = (uint32_t)event->sync_id << 24;
        records[4 * i + 2] = event->word;
        records[4 * i + 3] = (uint32_t)event->time;
    }
    return write_file("trace.bin", records, trace.count * 16);
}

Test(figures, agree_with_the_naive_model_wherever_the_counter_wraps)
{
    start_daemon(NULL);
    for (uint64_t round = 0, seed = 1; round < 25; round++) {
        struct trace trace = random_trace(&seed, round % 2, 0);
        uint64_t wrap = trace.events[hpu_random_below(&seed, trace.count)].time;
        struct naive_tables expected = naive_analyse(trace, &hpu_default_params);

        for (size_t i = 0; i < trace.count; i++)
            trace.events[i].time += (UINT64_C(1) << 32) - wrap;
        RUN_OK("hputrace-feed", "--stream", text("s%d", (int)round), as_b16(trace));
        assert_same(lines_of(QUERY("latency"), ARGS("opcode", "count", "min", "max", "sum")),
                    expected.latency);
        assert_same(lines_of(QUERY("batches"), ARGS("iop", "size", "cause", "reltime", "latency",
                                                    "service", "timeout_lost")),
                    expected.batches);
        assert_same(lines_of(QUERY("iops"), ARGS("iop", "span", "runtime", "instructions", "pbs",
                                                 "batches", "timeouts")),
                    expected.iops);
    }
}

static int64_t assert_consistent(yajl_val answer)
{
    int64_t count = 0, sum = 0, pbs = 0;

    for (size_t row = 0; row < row_count(answer); row++) {
        int64_t batches = cell_int(answer, row, "count");

        cr_assert_eq(cell_int(answer, row, "full") + cell_int(answer, row, "flush") +
                         cell_int(answer, row, "timeout"),
                     batches);
        cr_assert(cell_int(answer, row, "min") * batches <= cell_int(answer, row, "sum") &&
                  cell_int(answer, row, "max") * batches >= cell_int(answer, row, "sum"));
        count += batches;
        sum += cell_int(answer, row, "sum");
        pbs += batches * cell_int(answer, row, "batch_size");
    }
    cr_assert(total_int(answer, "count") == count && total_int(answer, "sum") == sum &&
              total_int(answer, "pbs") == pbs);
    assert_same(warning_codes(answer), "");
    return count;
}

Test(figures, grow_and_stay_consistent_during_a_live_run)
{
    int64_t before = 0, now;

    start_daemon(NULL);
    struct process *mockup = start(ARGS("hputrace-mockup", "--stream", "live", "--queued"));
    EVENTUALLY(stream_is("live", "running"));
    for (int growths = 0; growths < 5; growths++, before = now) {
        EVENTUALLY((now = assert_consistent(QUERY("latency", "--batch-size"))) != before);
        cr_assert_gt(now, before);
        cr_assert_geq(total_int(QUERY("batches", "--limit", "0"), "count"), now);
    }
    succeeded(stop(mockup, SIGINT));
    cr_assert_eq(total_int(QUERY("batches", "--limit", "0"), "latency"),
                 total_int(QUERY("latency", "--batch-size"), "sum"));
}

Test(figures, groupings_and_runs_up_to_a_flush_add_up_alike)
{
    start_daemon(NULL);
    RUN_MOCKUP("--iops", "12");

    yajl_val by_opcode = QUERY("latency"), by_unit = QUERY("latency", "--by", "unit");
    yajl_val batches = QUERY("batches"), runs = QUERY("batches", "--by", "flush");
    int64_t flushes = 0, flushed_runs = 0;

    cr_assert_eq(total_int(by_unit, "sum"), total_int(by_opcode, "sum"));
    cr_assert_eq(total_int(QUERY("latency", "--by", "lut"), "sum"),
                 cell_int(by_unit, find_row(by_unit, "unit", "PBS"), "sum"));
    for (size_t row = 0; row < row_count(by_opcode); row++)
        if (strstr(scalar_text(cell(by_opcode, row, "opcode")), "_F"))
            flushes += cell_int(by_opcode, row, "count");
    for (size_t row = 0; row < row_count(runs); row++)
        flushed_runs += strcmp(scalar_text(cell(runs, row, "cause")), "flush") == 0;
    cr_assert(flushes > 0 && flushed_runs == flushes);
    for (const char *const *name = ARGS("size", "latency", "service", "timeout_lost"); *name;
         name++)
        cr_assert_eq(total_int(runs, *name), total_int(batches, *name), "%s", *name);
}

Test(figures, an_unknown_opcode_is_counted_and_shown_as_such)
{
    struct hpu_event events[] = {{.time = 10, .word = 0xfc000001, .kind = HPU_ISSUE},
                                 {.time = 52, .word = 0xfc000001, .kind = HPU_RETIRE}};

    start_daemon(NULL);
    struct hputrace *writer = open_writer("odd");
    cr_assert(hputrace_events(writer, (const void *)events, 2) == 0 && hputrace_close(writer) == 0);

    yajl_val answer = QUERY("latency");
    assert_same(lines_of(answer, ARGS("opcode", "count", "sum")), "UNKNOWN_0x3f 1 42\n");
    cr_assert_eq(warning_count(answer, "unknown-opcode"), 1);
}

Test(figures, a_total_of_unknowns_is_null_and_not_zero)
{
    struct hpu_event events[] = {{.time = 10, .word = 0xc0000001, .kind = HPU_ISSUE},
                                 {.time = 52, .word = 0xc0000001, .kind = HPU_RETIRE}};

    start_daemon(NULL);
    struct hputrace *writer = open_writer("cut");
    cr_assert(hputrace_events(writer, (const void *)events, 2) == 0 && hputrace_close(writer) == 0);

    cr_assert_eq(total_int(QUERY("batches"), "latency"), 42);
    assert_same(scalar_text(member(member(QUERY("batches"), "totals"), "service")), "null");
    assert_same(scalar_text(member(member(QUERY("iops"), "totals"), "span")), "null");
}

Test(figures, without_a_recording_only_statistics_answer)
{
    DAEMON("--no-record");
    RUN_MOCKUP("--workload", "add", "--iops", "3");
    cr_assert_gt(total_int(QUERY("latency", "--batch-size"), "count"), 0);
    cr_assert_null(*segment_paths());

    const struct process *listing = RUN("hputrace-query", "batches");
    cr_assert_eq(listing->status, 1);
    assert_contains(listing->err, "--no-record");
    cr_assert_eq(RUN("hputrace-query", "latency", "--threshold", "77")->status, 1);
}
