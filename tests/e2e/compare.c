/* compare, on HPU streams. */
#include <stdlib.h>

#include "tests/support/answer.h"

SUITE(compare);

#define MOCKUP(...) RUN_OK("hputrace-mockup", "--rate", "max", "--stream", __VA_ARGS__)
#define CMP "--workload", "cmp", "--iops", "3"
#define STATUS(...) RUN("hputrace-query", "compare", __VA_ARGS__)->status

static const char *const parts[] = {"compute", "timeout", "filling", "starved"};

static yajl_val iops_of(yajl_val answer)
{
    return member(member(answer, "sections"), "iops");
}

static void record_fast_and_slow(void)
{
    DAEMON(NULL);
    MOCKUP("fast", CMP);
    MOCKUP("slow", CMP, "--no-flush");
}

Test(compare, lost_flushes_show_under_timeout_and_fail_only_in_the_slower_direction)
{
    record_fast_and_slow();

    yajl_val answer = QUERY("compare", "fast", "slow");
    int64_t fast = cell_int(QUERY("--stream", "fast", "iops", "--sort", "span"), 1, "span");
    int64_t slow = cell_int(QUERY("--stream", "slow", "iops", "--sort", "span"), 1, "span");
    assert_column(answer, "stream", "fast slow");
    cr_assert_eq(cell_int(answer, 0, "total"), fast);
    cr_assert_eq(cell_int(answer, 1, "delta"), slow - fast);
    cr_assert_float_eq(cell_real(answer, 1, "ratio"), (double)slow / (double)fast, 1e-6);
    cr_assert_lt(llabs(cell_int(answer, 1, "timeout") - (slow - fast)), (slow - fast) / 100);
    assert_column(iops_of(answer), "status", "baseline slower");

    cr_assert_eq(STATUS("fast", "slow", "--fail-above", "2%"), 3);
    cr_assert_eq(STATUS("fast", "slow", "--fail-above", "2%", "--limit", "1"), 3);
    cr_assert_eq(STATUS("fast", "slow", "--fail-above", "50%"), 0);
    cr_assert_eq(STATUS("slow", "fast", "--fail-above", "0%"), 0);
    cr_assert_eq(STATUS("fast", "fast", "--fail-above", "0%"), 0);
    cr_assert_eq(STATUS("fast"), 2);
}

Test(compare, a_labelled_stream_matches_a_file_by_fingerprint_and_the_rest_is_listed)
{
    DAEMON(NULL);
    MOCKUP("labelled", CMP);
    MOCKUP("other", "--workload", "add", "--iops", "1");
    RUN_OK("hputrace-mockup", "--iops", "12", "--output", scratch("mix.bin"));
    RUN_OK("hputrace-feed", "--stream", "mix", scratch("mix.bin"));

    yajl_val answer = QUERY("compare", "labelled", "mix");
    cr_assert_eq(total_int(answer, "matched"), 1);
    cr_assert_eq(total_int(answer, "one_sided"), 11);
    cr_assert_eq(row_count(iops_of(answer)), 24);
    assert_column(answer, "runs", "3 1");

    answer = QUERY("compare", "labelled", "other", "labelled");
    assert_column(answer, "total", "null null null");
    assert_column(iops_of(answer), "status", "baseline absent same absent new absent");
    assert_same(warning_codes(answer), "nothing-matched");
}

Test(compare, the_budgets_of_queued_iops_are_those_that_explain_gives)
{
    DAEMON(NULL);
    MOCKUP("single", "--iops", "12");
    MOCKUP("queued", "--iops", "12", "--queued");

    yajl_val rows = iops_of(QUERY("compare", "single", "queued"));
    for (size_t iop = 0; iop < 12; iop++) {
        yajl_val single = QUERY("explain", "--stream", "single", "--iop", text("%zu", iop));
        yajl_val queued = QUERY("explain", "--stream", "queued", "--iop", text("%zu", iop));
        size_t row =
            1 + find_row(rows, "label", scalar_text(member(member(single, "totals"), "label")));

        for (size_t part = 0; part < HPU_COUNT(parts); part++)
            cr_assert_eq(cell_int(rows, row, parts[part]),
                         cell_int(queued, part, "time") - cell_int(single, part, "time"));
    }
}

Test(compare, equal_cycles_on_a_slower_clock_are_a_regression)
{
    DAEMON(NULL);
    MOCKUP("400", CMP);
    MOCKUP("200", CMP, "--freq-mhz", "200");

    yajl_val answer = QUERY("compare", "400", "200", "--unit", "us");
    cr_assert_float_eq(cell_real(answer, 1, "ratio"), 2, 1e-9);
    cr_assert_float_eq(cell_real(answer, 1, "delta"), cell_real(answer, 0, "total"), 1e-3);
    assert_same(warning_codes(answer), "clocks-differ");
    cr_assert_eq(STATUS("400", "200", "--fail-above", "2%"), 3);
    cr_assert_eq(STATUS("400", "200", "--fail-above", "2%", "--by", "unit"), 3);
    assert_column(QUERY("compare", "400", "200", "--freq-mhz", "400"), "delta", "0 0");
}

Test(compare, groups_are_those_of_latency_and_one_sided_ones_stay)
{
    record_fast_and_slow();

    yajl_val answer = QUERY("compare", "fast", "slow", "--by", "opcode");
    yajl_val fast = QUERY("latency", "--stream", "fast");
    size_t row = find_row(answer, "opcode", "PBS_F");
    cr_assert_eq(cell_int(answer, row, "total"),
                 cell_int(fast, find_row(fast, "opcode", "PBS_F"), "sum"));
    cr_assert_eq(cell_int(answer, row + 1, "count"), 0);
    assert_same(scalar_text(cell(answer, row + 1, "delta")), "null");

    answer = QUERY("compare", "fast", "slow", "--by", "batch-size");
    assert_column(answer, "batch_size", "1 1 2 2 4 4 8 8");
    cr_assert_eq(cell_int(answer, 1, "delta"),
                 total_int(QUERY("latency", "--stream", "slow", "--batch-size", "1"), "sum") -
                     total_int(QUERY("latency", "--stream", "fast", "--batch-size", "1"), "sum"));
    cr_assert_eq(STATUS("fast", "slow", "--by", "batch-size", "--fail-above", "2%"), 3);
    cr_assert_eq(STATUS("slow", "fast", "--by", "batch-size", "--fail-above", "2%"), 0);
}

Test(compare, a_table_heads_differences_as_such)
{
    record_fast_and_slow();

    const char *table = RUN_OK("hputrace-query", "compare", "fast", "slow")->out;
    yajl_val answer = QUERY("compare", "fast", "slow");
    for (size_t part = 0; part < HPU_COUNT(parts); part++) {
        assert_contains(table, text(" %s_delta", parts[part]));
        cr_assert_null(strstr(table, text(" %s ", parts[part])));
        assert_same(column_text(answer, text("%s_delta", parts[part])),
                    column_text(answer, parts[part]));
    }
}

/* Each moment goes to the IOp that ends first, among those that are open then. */
static int64_t naive_own(yajl_val iops, size_t row)
{
    const int64_t end = cell_int(iops, row, "start") + cell_int(iops, row, "span");
    int64_t own = 0;

    for (int64_t time = cell_int(iops, row, "start"), next; time < end; time = next) {
        bool taken = false;

        next = end;
        for (size_t other = 0; other < row_count(iops); other++) {
            const int64_t from = cell_int(iops, other, "start");
            const int64_t to = from + cell_int(iops, other, "span");

            taken |= from <= time && time < to && to < end;
            next = HPU_MIN(next, from > time ? from : to > time ? to : end);
        }
        own += taken ? 0 : next - time;
    }
    return own;
}

Test(compare, own_time_goes_to_the_iop_that_ends_first_in_any_range)
{
    static const char quick[] = "LD R60 TS[0].0\nADD R61 R60 R60\nST TD[0].0 R61\n";
    static const char slow[] = "LD R1 TS[0].1\nPBS_F R2 R1 PbsMsgOnly\nST TD[0].1 R2\n";
    const char *first = write_file("slow.asm", slow, strlen(slow));
    const char *second = write_file("quick.asm", quick, strlen(quick));
    size_t overtaken = 0;

    DAEMON(NULL);
    MOCKUP("alone", "--iops", "12");
    MOCKUP("queued", "--iops", "24", "--queued");
    MOCKUP("overtaking", SIMULATOR, "--iops", "24", "--queued", "--program", first, "--program",
           second);
    assert_same(column_text(QUERY("iops", "--stream", "alone"), "own"),
                column_text(QUERY("iops", "--stream", "alone"), "span"));
    for (const char *const *stream = ARGS("queued", "overtaking"); *stream; stream++) {
        yajl_val iops = QUERY("iops", "--stream", *stream);

        for (size_t row = 0; row < 24; row++) {
            yajl_val one = QUERY("iops", "--stream", *stream, "--iop", text("%zu", row));

            cr_assert_eq(cell_int(iops, row, "own"), naive_own(iops, row), "%s %zu", *stream, row);
            cr_assert_eq(cell_int(one, 0, "own"), naive_own(iops, row), "%s %zu", *stream, row);
            overtaken +=
                row < 23 && cell_int(iops, row, "start") + cell_int(iops, row, "span") >
                                cell_int(iops, row + 1, "start") + cell_int(iops, row + 1, "span");
        }
    }
    cr_assert_gt(overtaken, 0);
}
