/* The span commands on a real daemon. Expected figures are worked out in the comments. */
#include <signal.h>
#include <stdio.h>

#include "clients/lib/writer.h"
#include "proto/span.h"
#include "tests/support/peer.h"

SUITE(spans);

#define ASK(...) QUERY(__VA_ARGS__, "--unit", "ns")
#define NO_STEP HPU_SPAN_NO_STEP

enum { MAIN = 1, MATMUL, COPY, REDUCE, TOTAL, STEP, CUBE, NET, HOST, DEVICE, LINK, SUMS, SHAPE };
enum {
    TIMED = HPU_SPAN_HAS_START,
    COMPUTES = TIMED | HPU_SPAN_COMPUTES,
    COMMUNICATES = TIMED | HPU_SPAN_COMMUNICATES,
};

static void define(struct hputrace *writer, uint64_t id, const char *name)
{
    if (hpu_writer_mark(writer, &(struct hpu_mark){HPU_MARK_NAME, hpu_text_of(name), .id = id}) < 0)
        cr_assert_fail("%s", hputrace_error(writer));
}

static struct hputrace *open_spans(const char *stream, enum hpu_record_type type)
{
    static const char *const names[] = {"main", "mul<a,b>", "copy", "reduce", "Total main",
                                        "Step", "CUBE",     "NET",  "host",   "device",
                                        "link", "sums",     "k=3"};
    struct hputrace *writer = hpu_writer_new(stream, type);

    cr_assert(hputrace_set_socket(writer, scratch("socket")) == 0 && hputrace_open(writer) == 0);
    for (size_t i = 0; i < HPU_COUNT(names); i++)
        define(writer, i + 1, names[i]);
    return writer;
}

static void send_and_close(struct hputrace *writer, const struct hpu_span *spans, size_t count)
{
    cr_assert(hpu_writer_records(writer, spans, count) == 0 && hputrace_close(writer) == 0);
    hputrace_free(writer);
}

/* In step 7, computing covers 100-400 and 600-700, and communication 350-500. */
static void send_profile(const char *stream)
{
    const struct hpu_span spans[] = {
        {600, 100, 100, 0, MATMUL, 0, CUBE, DEVICE, 0, 7, NO_STEP, 0, HPU_SPAN_WORK, COMPUTES},
        {20, 50, 50, 0, COPY, 0, 0, HOST, 0, 7, NO_STEP, 2, HPU_SPAN_WORK, TIMED},
        {10, 80, 30, 0, MAIN, 0, 0, HOST, 0, 7, NO_STEP, 1, HPU_SPAN_WORK, TIMED},
        {0, 900, 820, 0, STEP, 0, 0, HOST, 0, 7, NO_STEP, 0, HPU_SPAN_STEP, TIMED},
        {350, 150, 150, 0, REDUCE, 0, NET, LINK, 0, 7, NO_STEP, 0, HPU_SPAN_WORK, COMMUNICATES},
        {100, 300, 300, 0, MATMUL, 0, CUBE, LINK, 0, 7, NO_STEP, 0, HPU_SPAN_WORK, COMPUTES},
        {0, 80, 80, 0, TOTAL, 0, 0, SUMS, 0, NO_STEP, NO_STEP, 0, HPU_SPAN_SUMMARY, TIMED},
    };

    send_and_close(open_spans(stream, HPU_RECORD_SPAN), spans, HPU_COUNT(spans));
}

static void send_model(const char *stream, uint64_t latency_ns, uint64_t cycles)
{
    struct hpu_span spans[6];

    for (size_t i = 0; i < 6; i += 3) {
        spans[i] = (struct hpu_span){0, cycles, cycles, .name = COPY};
        spans[i + 1] = (struct hpu_span){0, 3 * cycles, 3 * cycles, .name = MAIN, .detail = SHAPE};
        spans[i + 2] =
            (struct hpu_span){0, i ? latency_ns - 10 : latency_ns + 10, .role = HPU_SPAN_MODEL};
    }
    send_and_close(open_spans(stream, HPU_RECORD_CYCLE_SPAN), spans, HPU_COUNT(spans));
}

static const char *lifetime_tables(void)
{
    return text("%s%s%s", rows_text(ASK("summary", "--by", "name,category,track"), NULL),
                rows_text(ASK("top"), NULL), rows_text(ASK("steps"), NULL));
}

Test(spans, summary_counts_work_alone_and_nested_time_once)
{
    start_daemon(NULL);
    send_profile("s");

    yajl_val all = ASK("summary");
    assert_column(all, "name", "mul<a,b> reduce main copy");
    assert_column(all, "sum", "400 150 80 50");
    assert_column(all, "self", "400 150 30 50");
    cr_assert_float_eq(cell_real(all, 2, "share"), 30.0 / 630, 1e-9);
    cr_assert(total_int(all, "sum") == 680 && total_int(all, "self") == 630);
    assert_column(ASK("top"), "name", "mul<a,b> reduce copy main");
    assert_column(ASK("summary", "--track", "sums"), "name", "Total main");
    assert_column(ASK("summary", "--track", "host"), "name", "main copy");
    assert_column(ASK("summary", "--name", "Step"), "sum", "900");
    assert_column(ASK("spans"), "role", "work work work step work work summary");
    assert_column(ASK("spans", "--track", "host", "--limit", "2"), "depth", "2 1");
}

Test(spans, filters_change_totals_but_hidden_rows_stay_in_them)
{
    start_daemon(NULL);
    send_profile("s");
    /* The second time round, a range makes the same questions read the capture. */
    for (int ranged = 0; ranged < 2; ranged++) {
        const char *range = ranged ? "--since=@0" : "--limit=99";
        yajl_val some =
            ASK("summary", "--by", "track,category", "--exclude-category", "X,NET", range);
        yajl_val hidden = ASK("summary", "--min-avg", "100ns", "--sort", "min", range);

        assert_column(some, "track", "link host device");
        assert_column(some, "category", "CUBE null CUBE");
        cr_assert_eq(total_int(some, "sum"), 530);
        assert_column(hidden, "name", "reduce mul<a,b>");
        cr_assert(total_int(hidden, "count") == 5 && total_int(hidden, "min") == 50);
        assert_column(ASK("summary", "--name", "copy,mul<a,b>", range), "count", "2 1");
        cr_assert_eq(row_count(ASK("summary", "--name", "mul", range)), 0);
    }
    assert_column(ASK("summary", "--since", "@100", "--until", "@350"), "sum", "300 150");
    cr_assert_eq(RUN("hputrace-query", "summary", "--by", "name,colour")->status, 2);
    cr_assert_eq(RUN("hputrace-query", "summary", "--iop", "1")->status, 2);
}

Test(spans, steps_takes_unions_and_keeps_a_second_writer_apart)
{
    start_daemon(NULL);
    send_profile("s");
    send_profile("s");

    yajl_val steps = ASK("steps");
    static const char *const expected[][2] = {
        {"step", "7 7"},         {"duration", "900 900"},       {"computing", "400 400"},
        {"overlapped", "50 50"}, {"communication", "150 150"},  {"free", "100 100"},
        {"stage", "600 600"},    {"not_overlapped", "100 100"}, {"preparing", "100 100"}};
    for (size_t i = 0; i < HPU_COUNT(expected); i++)
        assert_column(steps, expected[i][0], expected[i][1]);
    cr_assert(total_int(steps, "total_time") == 1800 && total_int(steps, "computing") == 800);
    assert_column(ASK("steps", "--exclude-category", "NET"), "free", "200 200");
}

Test(spans, a_step_that_has_yet_to_end_is_in_the_columns_totals_but_is_no_batch)
{
    const struct hpu_span spans[] = {
        {10, 50, 50, 0, MATMUL, 0, CUBE, DEVICE, 0, 1, NO_STEP, 0, HPU_SPAN_WORK, COMPUTES},
        {0, 100, 100, 0, STEP, 0, 0, HOST, 0, 1, NO_STEP, 0, HPU_SPAN_STEP, TIMED},
        {110, 70, 70, 0, MATMUL, 0, CUBE, DEVICE, 0, 2, NO_STEP, 0, HPU_SPAN_WORK, COMPUTES},
    };

    start_daemon(NULL);
    send_and_close(open_spans("s", HPU_RECORD_SPAN), spans, HPU_COUNT(spans));

    yajl_val steps = ASK("steps");
    assert_column(steps, "duration", "100 70");
    cr_assert(total_int(steps, "duration") == 170 && total_int(steps, "computing") == 120);
    cr_assert(total_int(steps, "batches") == 1 && total_int(steps, "batch_avg") == 100);
}

Test(spans, lifetime_figures_outlast_a_crash_a_prune_and_need_no_capture)
{
    struct process *daemon = DAEMON("--no-record");

    send_profile("s");
    const char *expected = lifetime_tables();
    assert_contains(expected, "reduce");
    assert_contains(RUN("hputrace-query", "spans")->err, "--no-record");
    stop(daemon, SIGTERM);

    daemon = start_daemon(NULL);
    send_profile("s");
    stop(daemon, SIGKILL);
    daemon = start_daemon(NULL);
    assert_same(lifetime_tables(), expected);
    RUN_OK("hputrace-query", "prune", "--stream", "s");
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    assert_same(lifetime_tables(), expected);
    cr_assert_eq(warning_count(ASK("spans"), "pruned"), 7);
}

Test(spans, names_outlive_the_segments_that_defined_them_and_go_into_an_export)
{
    const char *path = scratch("part.hpuc");

    DAEMON("--retain-size", "1MiB");
    struct hputrace *writer = open_spans("s", HPU_RECORD_SPAN);
    for (uint64_t i = 0; i < 400000; i++) {
        uint64_t noise = (i * i * UINT64_C(0x9e3779b97f4a7c15)) >> 24;
        struct hpu_span span = {(int64_t)i,   noise,         noise,
                                .name = MAIN, .track = HOST, .flags = TIMED};

        if (i == 399999)
            define(writer, MAIN, "renamed");
        if (hpu_writer_records(writer, &span, 1) < 0)
            cr_assert_fail("%s", hputrace_error(writer));
    }
    cr_assert_eq(hputrace_flush(writer), 0);
    EVENTUALLY(warning_count(ASK("spans", "--limit", "1"), "pruned") > 0);
    for (int64_t start = 400000; start < 400002; start++)
        hpu_writer_records(writer, &(struct hpu_span){start, .name = start % 2 ? COPY : MAIN}, 1);
    send_and_close(writer, NULL, 0);

    assert_column(ASK("summary"), "count", "399999 2 1");
    assert_column(ASK("spans", "--since", "@400000"), "name", "renamed copy");
    RUN_OK("hputrace-query", "export", "--to", "capture", "--since", "@400000", "-o", path);
    assert_column(ASK("spans", "--file", path), "name", "renamed copy");
}

Test(spans, an_export_keeps_each_meaning_of_a_redefined_id)
{
    start_daemon(NULL);
    struct hputrace *writer = open_spans("s", HPU_RECORD_SPAN);

    for (int64_t i = 0; i < 3; i++) {
        define(writer, MAIN, text("v%d", (int)i));
        hpu_writer_records(writer, &(struct hpu_span){i, .name = MAIN, .detail = SHAPE}, 1);
    }
    send_and_close(writer, NULL, 0);
    RUN_OK("hputrace-query", "export", "--to", "capture", "--since", "@1", "-o", scratch("x"));

    yajl_val exported = ASK("spans", "--file", scratch("x"));
    assert_column(exported, "name", "v1 v2");
    assert_column(exported, "detail", "k=3 k=3");
}

/* More names and tasks than the live state holds, with the second track's tasks all last. */
Test(spans, past_the_bounds_answers_warn_or_go_to_the_capture)
{
    char name[16];

    start_daemon(NULL);
    struct hputrace *writer = open_spans("s", HPU_RECORD_SPAN);
    for (uint32_t i = 0; i < 70000; i++) {
        struct hpu_span span = {i % 35000 * 10,
                                i < 35000 ? 4 : 6,
                                4,
                                .name = 100 + i,
                                .category = i < 35000 ? CUBE : NET,
                                .step = NO_STEP,
                                .epoch = NO_STEP,
                                .flags = i < 35000 ? COMPUTES : COMMUNICATES};

        snprintf(name, sizeof name, "k%u", i);
        define(writer, span.name, name);
        hpu_writer_records(writer, &span, 1);
    }
    send_and_close(writer, NULL, 0);

    yajl_val top = ASK("top", "-k", "1"), steps = ASK("steps");
    assert_column(top, "name", "(other)");
    cr_assert_eq(warning_count(top, "pooled"), 70000 - 65536);
    assert_column(ASK("summary", "--name", "k69999"), "count", "1");
    assert_same(warning_codes(ASK("summary", "--by", "category")), "");
    assert_column(steps, "step", "null");
    assert_column(steps, "communication", "210000");
    assert_same(warning_codes(steps), "");

    RUN_OK("hputrace-query", "prune", "--stream", "s");
    cr_assert_gt(warning_count(ASK("steps"), "inexact"), 0);
    cr_assert_eq(total_int(ASK("top", "-k", "1"), "count"), 70000);
}

Test(spans, a_sum_that_does_not_fit_is_unknown_even_after_a_restart)
{
    const uint64_t since_1970 = UINT64_C(1750000000000000000);
    struct hpu_span spans[12] = {{0, 5, 5, .name = COPY}};
    struct process *daemon = start_daemon(NULL);

    for (size_t i = 1; i < HPU_COUNT(spans); i++)
        spans[i] = (struct hpu_span){0, since_1970, since_1970, .name = MAIN};
    send_and_close(open_spans("s", HPU_RECORD_SPAN), spans, HPU_COUNT(spans));
    for (int restarted = 0; restarted < 2; restarted++) {
        yajl_val all = ASK("summary");

        assert_column(all, "count", "11 1");
        assert_column(all, "max", "1750000000000000000 5");
        assert_column(all, "sum", "null 5");
        assert_column(all, "avg", "null 5");
        assert_column(ASK("top"), "share", "null null");
        assert_same(warning_codes(all), "overflow");
        stop(daemon, SIGTERM);
        daemon = start_daemon(NULL);
    }
}

Test(spans, an_answer_about_no_step_or_several_streams_claims_neither)
{
    start_daemon(NULL);
    send_model("a", 1000, 10);
    send_model("b", 1000, 20);
    assert_same(scalar_text(member(member(ASK("steps"), "totals"), "duration")), "null");
    assert_same(scalar_text(member(ASK("compare", "a", "b", "--by", "name"), "stream")), "null");
}

Test(spans, top_says_which_of_a_models_figures_is_unreliable)
{
    start_daemon(NULL);
    send_model("basic", 2000, 0);
    send_model("detailed", 5000, 100);

    yajl_val top = QUERY("top", "-k", "1", "--details");
    assert_column(top, "share", "0.75");
    assert_column(top, "detail", "k=3");
    cr_assert(total_int(top, "operators") == 2 && total_int(top, "sum") == 800);
    cr_assert(total_real(top, "per_inference") == 400 && total_real(top, "latency") == 5000);
    assert_same(warning_codes(top), "unreliable-latency");
    assert_same(warning_codes(QUERY("top", "--stream", "basic")), "unreliable-cycles");
    assert_column(QUERY("spans"), "latency", "null null 5010 null null 4990");
}

Test(spans, compare_goes_by_a_models_latency_in_natural_order)
{
    start_daemon(NULL);
    send_model("run10", 2000, 0);
    send_model("run9", 1000, 100);
    send_model("run11", 2100, 150);

    yajl_val models = ASK("compare", "run10", "run11", "run9");
    assert_column(models, "stream", "run9 run10 run11");
    assert_column(models, "total", "1000 2000 2100");
    assert_column(models, "delta", "-1000 0 100");
    assert_column(models, "ratio", "0.5 1 1.05");
    cr_assert_eq(RUN("hputrace-query", "compare", "run10", "run11", "--fail-above", "4%")->status,
                 3);
    RUN_OK("hputrace-query", "compare", "run10", "run11", "run9", "--fail-above", "6%");
    assert_column(QUERY("compare", "run9", "run11", "--by", "name"), "total", "300 450 100 150");
}

Test(spans, compare_lists_what_one_side_lacks_and_never_mixes_units)
{
    start_daemon(NULL);
    send_profile("a");
    send_and_close(open_spans("b", HPU_RECORD_SPAN),
                   (struct hpu_span[]){{0, 75, 75, .name = COPY}, {0, 5, 5, .name = CUBE}}, 2);
    send_and_close(open_spans("c", HPU_RECORD_CYCLE_SPAN),
                   &(struct hpu_span){.duration = 9, .self = 9}, 1);

    yajl_val names = ASK("compare", "a", "b", "--by", "name", "--name", "copy,CUBE,main");
    assert_column(names, "name", "main main copy copy CUBE CUBE");
    assert_column(names, "total", "80 null 50 75 null 5");
    assert_column(names, "ratio", "1 null 1 1.5 null null");

    yajl_val whole = ASK("compare", "a", "b", "c");
    assert_column(whole, "total", "630 80 null");
    assert_same(warning_codes(whole), "no-clock");
    assert_column(ASK("compare", "a", "c", "--freq-mhz", "100"), "total", "630 90");
}

static int send_at(double mhz)
{
    struct hputrace *writer = open_spans("s", HPU_RECORD_CYCLE_SPAN);

    hputrace_params(writer, mhz, 0, 0, 0);
    hpu_writer_records(writer, &(struct hpu_span){0, 800, 800, .name = COPY}, 1);

    const int status = hputrace_close(writer);
    if (status < 0)
        assert_contains(hputrace_error(writer), "stream s counts cycles of 100 MHz, not of 200");
    hputrace_free(writer);
    return status;
}

Test(spans, another_clock_cannot_change_the_times_of_those_that_are_there)
{
    start_daemon(NULL);
    cr_assert(send_at(100) == 0 && send_at(200) < 0 && send_at(100) == 0 && send_at(0) == 0);
    assert_column(QUERY("summary", "--unit=us"), "sum", "24");
}

Test(spans, a_bare_min_avg_is_in_the_unit_that_the_table_comes_in)
{
    static const struct hpu_span spans[] = {{0, 9, 9, .name = COPY}, {0, 5, 5, .name = CUBE}};

    start_daemon(NULL);
    send_and_close(open_spans("ns", HPU_RECORD_SPAN), spans, 2);
    assert_column(QUERY("summary", "--unit=us", "--min-avg=0.007"), "name", "copy");
    assert_column(QUERY("summary", "--unit=cycles", "--min-avg=7"), "name", "copy");
    send_and_close(open_spans("cycles", HPU_RECORD_CYCLE_SPAN), spans, 2);
    assert_column(QUERY("summary", "--unit=us", "--min-avg=7"), "name", "copy");
    assert_column(QUERY("summary", "--unit=us", "--min-avg=0"), "name", "copy CUBE");
    assert_column(QUERY("summary", "--unit=us", "--min-avg=0.07", "--freq-mhz=100"), "name",
                  "copy");
    cr_assert_eq(RUN("hputrace-query", "summary", "--min-avg=7us")->status, 2);
}

Test(spans, on_an_hpu_stream_they_agree_with_latency)
{
    static const char *const columns[] = {"count", "min", "avg", "p50", "p90", "p99", "max", "sum"};
    static const char *const pairs[][2] = {{"opcode", "type"}, {"unit", "track"}};

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "hpu", "--iops", "30");
    for (size_t i = 0; i < 4; i++) {
        const char *range = i < 2 ? "--limit=999" : "--iop=3", *const *by = pairs[i % 2];
        yajl_val latency = QUERY("latency", "--by", by[0], "--sort", by[0], range);
        yajl_val summary = QUERY("summary", "--by", by[1], "--sort", by[1], range);
        yajl_val top = QUERY("top", range);

        cr_assert_gt(row_count(latency), 2);
        assert_column(summary, by[1], column_text(latency, by[0]));
        for (size_t column = 0; column < HPU_COUNT(columns); column++)
            assert_column(summary, columns[column], column_text(latency, columns[column]));
        cr_assert_eq(total_int(top, "sum"), total_int(latency, "sum"));
        cr_assert_eq(total_int(top, "count"), total_int(latency, "count"));
    }
    assert_column(QUERY("spans", "--iop", "3"), "duration",
                  column_text(QUERY("instructions", "--iop", "3"), "latency"));
    assert_column(QUERY("steps"), "duration", column_text(QUERY("iops"), "span"));

    yajl_val first = QUERY("top", "-k", "1");
    const char *name = column_text(first, "name");
    cr_assert_eq(strncmp(name, "PBS", 3), 0);
    cr_assert_eq((int64_t)row_count(QUERY("spans", "--name", name)), cell_int(first, 0, "count"));
}
