/* explain, waits and fingerprints, through the real programs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/answer.h"

SUITE(explain);

#define CMP "hardware/cmp-three-iops.json"
#define DIV "mockup/v80-tuniform/mockup_rpt/DIV     .json.zst"

static yajl_val section(yajl_val answer, const char *name)
{
    return member(member(answer, "sections"), name);
}

static int64_t column_sum(yajl_val table, const char *column)
{
    int64_t sum = 0;

    for (size_t row = 0; row < row_count(table); row++)
        sum += cell_int(table, row, column);
    return sum;
}

static int64_t timeout_of(yajl_val answer)
{
    return cell_int(answer, find_row(answer, "part", "timeout"), "time");
}

static const char *total_text(yajl_val table, const char *name)
{
    return scalar_text(member(member(table, "totals"), name));
}

Test(explain, a_board_trace_gives_its_timeouts_and_the_advice_that_its_dependencies_prove)
{
    const char *trace = sample(CMP);
    yajl_val slowest = QUERY("--file", trace, "explain");

    cr_assert_eq(timeout_of(QUERY("--file", trace, "explain", "--iop", "0")), 0);
    cr_assert_eq(timeout_of(QUERY("--file", trace, "explain", "--iop", "2")), 291693);
    cr_assert_eq(total_int(slowest, "iop"), 1);
    cr_assert_eq(timeout_of(slowest), 593768);
    assert_column(section(slowest, "timeouts"), "size", "4 1 1 1 1 1");
    cr_assert_eq(column_sum(section(slowest, "timeouts"), "timeout_lost"), 593768);
    assert_column(section(slowest, "advice"), "verified", "true true false false false false");
    assert_column(section(slowest, "advice"), "index", "null null null null null null");
    assert_column(section(slowest, "advice"), "occurrence", "1 1 1 1 1 1");
    /* On that board a lone PBS takes 387,671 cycles, and a lone PBS_F 287,956. */
    cr_assert_leq(llabs(total_int(section(slowest, "advice"), "saving") - 2 * 99715), 200);
    assert_same(warning_codes(slowest), "unverified-advice often-idle");
}

Test(explain, order_and_limit_apply_to_the_section_that_is_asked_for)
{
    yajl_val least = QUERY("--file", sample(CMP), "explain", "--section", "timeouts", "--sort",
                           "timeout_lost", "--reverse", "--limit", "2");

    assert_column(least, "timeout_lost", "93768 100000");
    cr_assert_eq(total_int(least, "timeout_lost"), 593768);
    assert_column(QUERY("--file", sample(CMP), "explain", "--section", "timeouts", "--limit", "1"),
                  "size", "4");
}

Test(explain, the_simulators_division_times_out_44_times)
{
    yajl_val answer = QUERY("--file", sample(DIV), "explain");

    cr_assert_eq(timeout_of(answer), 4064396);
    cr_assert_eq(row_count(section(answer, "timeouts")), 44);
    cr_assert_leq(row_count(section(answer, "critical_path")), 23);
}

static void assert_all_add_up(const char *stream, bool misread)
{
    yajl_val iops = QUERY("--stream", stream, "iops");

    cr_assert_gt(row_count(iops), 0);
    for (size_t row = 0; row < row_count(iops); row++) {
        yajl_val answer =
            QUERY("--stream", stream, "explain", "--details", "--iop", text("%zu", row));
        int64_t span = cell_int(iops, row, "span");

        cr_assert_eq(column_sum(answer, "time"), span, "%s", stream);
        cr_assert_eq(column_sum(section(answer, "critical_path"), "time"), span);
        cr_assert_eq(column_sum(section(answer, "critical_segments"), "duration"), span);
        cr_assert_eq(column_sum(section(answer, "timeouts"), "timeout_lost"), timeout_of(answer));
        if (!misread)
            cr_assert_leq(total_int(answer, "lower_bound"), span);
        cr_assert_eq(warning_count(answer, "wrong-parameters"), misread, "%s", stream);
        cr_assert_eq(warning_count(answer, "early-issue"), 0);
        cr_assert_null(strstr(column_text(section(answer, "critical_path"), "kind"), "unknown"));
        assert_same(total_text(answer, "fingerprint"), scalar_text(cell(iops, row, "fingerprint")));
    }
}

Test(explain, the_budget_and_the_path_of_every_sample_sum_to_the_span)
{
    static const char *const names[] = {
        CMP,
        DIV,
        "hardware/p21-three-subs.bin",
        "hardware/p21-v80-one-iop.bin",
        "hardware/prerelease-one-iop.json",
        "mockup/default-fast/mockup_rpt/SUBS    .json.zst",
        "mockup/demo-timeouts/mockup_rpt/CMP_GTE .json.zst",
        "mockup/v80-queued/mockup_rpt/IF_THEN_ELSE.json",
        "mockup/v80-tuniform/mockup_rpt/ADD     .json",
        "mockup/v80-tuniform/mockup_rpt/BW_AND  .json",
        "mockup/v80-tuniform/mockup_rpt/CMP_GT  .json.zst",
        "mockup/v80-tuniform/mockup_rpt/ERC_7984.json.zst",
        "mockup/v80-tuniform/mockup_rpt/MUL     .json.zst",
    };

    DAEMON(NULL);
    for (size_t i = 0; i < HPU_COUNT(names); i++) {
        RUN_OK("hputrace-feed", "--stream", text("s%zu", i), sample(names[i]));
        assert_all_add_up(text("s%zu", i), strstr(names[i], "prerelease"));
    }
}

Test(explain, queued_iops_add_up_too)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--queued", "--iops", "12", "--rate", "max");
    assert_all_add_up("mockup", false);
}

/* Only the first filling of the pool shows whose scheduler it is. The last IOp here lies past a
 * checkpoint. */
Test(explain, equal_iops_of_a_long_queue_have_equal_bounds)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--queued", "--iops=6000", "--workload=cmp", "--width=4",
           "--rate=max");

    const int64_t early = total_int(QUERY("explain", "--iop=16"), "lower_bound");
    cr_assert_eq(total_int(QUERY("explain", "--iop=300"), "lower_bound"), early);
    cr_assert_eq(total_int(QUERY("explain", "--iop=5900"), "lower_bound"), early);
}

Test(explain, a_queue_that_is_joined_late_keeps_its_bounds)
{
    const char *whole = scratch("whole.p28"), *late = scratch("late.p28");

    RUN_OK("hputrace-mockup", "--queued", "--iops=600", "--workload=cmp", "--width=4",
           "--output-format=p28", "--output", whole);
    RUN_OK("dd", text("if=%s", whole), text("of=%s", late), "bs=16", "skip=5000");
    cr_assert_eq(total_int(QUERY("--file", late, "explain", "--iop=200"), "lower_bound"),
                 total_int(QUERY("--file", whole, "explain", "--iop=200"), "lower_bound"));
}

Test(explain, a_queued_iop_lists_the_work_of_others_in_its_span)
{
    const char *trace = scratch("queued.bin");
    int64_t theirs = 0, listed = 0;

    RUN_OK("hputrace-mockup", "--output", trace, "--iops", "6", "--queued");

    yajl_val answer = QUERY("--file", trace, "explain", "--iop", "4", "--details");
    yajl_val legs = section(answer, "critical_segments"), batches = section(answer, "batches");
    yajl_val waits = section(answer, "timeouts"), all = QUERY("--file", trace, "batches");
    const int64_t start = total_int(answer, "start"), end = start + total_int(answer, "span");

    for (size_t i = 0; i < row_count(legs); i++)
        theirs += cell_int(legs, i, "iop") != 4 ? cell_int(legs, i, "duration") : 0;
    cr_assert_gt(theirs, 0);
    cr_assert_eq(total_int(section(answer, "critical_path"), "queued"), theirs);
    cr_assert_eq(column_sum(section(answer, "critical_path"), "queued"), theirs);

    for (size_t i = 0; i < row_count(all); i++)
        listed += cell_int(all, i, "start") + cell_int(all, i, "service") > start &&
                  cell_int(all, i, "start") - cell_int(all, i, "timeout_lost") < end;
    cr_assert_eq((int64_t)row_count(batches), listed);
    cr_assert_eq(column_sum(batches, "own"), total_int(answer, "pbs"));
    for (size_t i = 0; i < row_count(waits); i++)
        cr_assert_eq(start + cell_int(waits, i, "wait_start") + cell_int(waits, i, "timeout_lost"),
                     cell_int(batches, (size_t)cell_int(waits, i, "batch"), "start"));
}

Test(explain, an_iop_that_is_incomplete_or_has_no_retires_gives_null)
{
    const char *const traces[] = {sample("hardware/p28-v80-partial.bin"),
                                  sample("hardware/w32-simulated.bin")};

    for (size_t i = 0; i < HPU_COUNT(traces); i++) {
        yajl_val answer = QUERY("--file", traces[i], "explain");

        assert_column(answer, "time", "null null null null");
        assert_same(total_text(section(answer, "critical_path"), "time"), "null");
        assert_same(total_text(answer, "fingerprint"), "null");
        cr_assert_eq(warning_count(answer, "no-budget"), 1);
    }
}

static void assert_advice_holds(const char *hex, const char *params, int64_t flushes,
                                int64_t saving, int64_t timeouts_left)
{
#define MOCKUP \
    "hputrace-mockup", "--program", hex, "--params", params, "--iops", "1", "--rate", "max"
    RUN_OK(MOCKUP, "--stream", "before");

    yajl_val before = QUERY("--stream", "before", "explain"), advice = section(before, "advice");
    RUN_OK(MOCKUP, "--stream", "after", "--add-flush", total_text(advice, "add_flush"));

    yajl_val after = QUERY("--stream", "after", "explain");
    int64_t saved = total_int(before, "span") - total_int(after, "span");
    cr_assert_eq(total_int(advice, "flushes"), flushes);
    cr_assert_lt(llabs(saved - saving), 100);
    cr_assert_lt(llabs(saved - total_int(advice, "saving")), saved / 100);
    cr_assert_eq(total_int(after, "timeouts"), timeouts_left);
}

Test(explain, five_flushes_save_the_demo_comparison_what_was_predicted)
{
    DAEMON(NULL);
    assert_advice_holds(sample("programs/demo-timeouts/mockup_out/dop/dop_patched_c1.hex"),
                        "gaussian_64b_pfail64_psi64", 5, 473300, 2);
}

Test(explain, flushes_save_the_division_what_was_predicted)
{
    DAEMON(NULL);
    assert_advice_holds(sample("programs/v80-tuniform/mockup_out/dop/dop_patched_e5.hex"),
                        "tuniform_64b_pfail128_psi64", 7, 653800, 37);
}

static const char *doubts_of(yajl_val answer)
{
    yajl_val warnings = member(answer, "warnings");

    for (size_t i = 0; i < warnings->u.array.len; i++)
        if (!strcmp(scalar_text(member(warnings->u.array.values[i], "code")), "wrong-parameters"))
            return scalar_text(member(warnings->u.array.values[i], "message"));
    return "";
}

#define CONTRADICT "the events contradict the parameters: "

Test(explain, a_wrong_timeout_is_named_with_its_value_and_stops_the_advice)
{
    const char *trace = scratch("short.bin");

    RUN_OK("hputrace-mockup", SIMULATOR, "--iops", "12", "--batch-timeout", "20000", "--output",
           trace);

    yajl_val wrong = QUERY("--file", trace, "explain");
    assert_same(doubts_of(wrong),
                CONTRADICT "--batch-timeout is 100000 where they suggest about 20000");
    assert_same(doubts_of(QUERY("--file", trace, "summary")), doubts_of(wrong));
    cr_assert_eq(warning_count(wrong, "under-capacity"), 0);
    assert_same(total_text(wrong, "lower_bound"), "null");
    for (int iop = 0; iop < 12; iop++) {
        yajl_val answer = QUERY("--file", trace, "explain", "--iop", text("%d", iop));

        cr_assert_eq(row_count(section(answer, "advice")), 0);
        cr_assert_eq(warning_count(answer, "no-advice"), 1);
    }

    yajl_val right = QUERY("--file", trace, "explain", "--iop", "4", "--batch-timeout", "20000");
    assert_same(warning_codes(right), "");
    cr_assert_gt(row_count(section(right, "advice")), 0);
}

Test(explain, a_lost_retire_casts_doubt_on_no_other_iop)
{
    enum { RECORD = 16, IOPS = 3 };
    const char *good = scratch("good.bin");
    unsigned tried = 0;

    RUN_OK("hputrace-mockup", "--iops=3", "--workload=cmp", "--width=8", "--output", good);
    DAEMON(NULL);
    RUN_OK("hputrace-feed", "-q", "--stream=good", good);

    size_t size;
    const char *whole = read_file(good, &size);
    const int64_t bound = total_int(QUERY("--stream=good", "explain", "--iop=1"), "lower_bound");
    for (size_t at = 0; at < size; at += RECORD) {
        const uint8_t *record = (const uint8_t *)whole + at;
        const char *stream = text("--stream=%zu", at);

        if (record[3] != 2 || record[11] >> 6 != 3) /* A PBS Retire. */
            continue;

        char *cut = memcpy(keep(malloc(size), free), whole, size);
        memmove(cut + at, cut + at + RECORD, size - at - RECORD);
        RUN_OK("hputrace-feed", "-q", stream, write_file("bad.bin", cut, size - RECORD));
        for (int iop = 0; iop < IOPS; iop++) {
            if (iop == record[7])
                continue;

            yajl_val answer = QUERY(stream, "explain", text("--iop=%d", iop));
            assert_same(doubts_of(answer), "");
            cr_assert_float_eq(total_real(answer, "lower_bound"), (double)bound, 1000);
        }
        tried++;
    }
    cr_assert_gt(tried, 2 * IOPS);
}

Test(explain, the_prerelease_board_shows_its_capacity_of_8)
{
    const char *trace = sample("hardware/prerelease-one-iop.json");
    yajl_val wrong = QUERY("--file", trace, "explain");

    assert_same(doubts_of(wrong), CONTRADICT "--batch-capacity is 12 where they suggest 8");
    cr_assert_eq(row_count(section(wrong, "advice")), 0);
    assert_same(doubts_of(QUERY("--file", trace, "explain", "--batch-capacity", "8")), "");
}

Test(explain, runs_on_different_hardware_in_one_stream_contradict_nothing)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--iops", "3", "--rate", "max", "--params", "gaussian_64b_fast");
    RUN_OK("hputrace-mockup", "--iops", "12", "--rate", "max");
    RUN_OK("hputrace-mockup", "--iops", "12", "--rate", "max", "--batch-timeout", "20000");
    assert_same(doubts_of(QUERY("summary")), "");
    for (int iop = 0; iop < 27; iop += 2)
        assert_same(doubts_of(QUERY("explain", "--iop", text("%d", iop))), "");
}

Test(explain, the_default_is_the_slowest_iop_that_is_selected_and_stored)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--iops", "24", "--rate", "max");

    const char *since = text("@%" PRId64, cell_int(QUERY("iops"), 19, "start"));
    cr_assert_eq(total_int(QUERY("explain"), "iop"),
                 cell_int(QUERY("iops", "--sort", "span"), 0, "iop"));
    cr_assert_eq(total_int(QUERY("explain", "--since", since), "iop"),
                 cell_int(QUERY("iops", "--sort", "span", "--since", since), 0, "iop"));

    yajl_val none = QUERY("explain", "--iop", "24");
    cr_assert_eq(row_count(none), 0);
    assert_same(warning_codes(none), "no-iop");

    RUN_OK("hputrace-query", "prune", "mockup");
    RUN_OK("hputrace-mockup", "--workload", "cmp", "--iops", "1", "--rate", "max");

    yajl_val stored = QUERY("explain");
    cr_assert_eq(total_int(stored, "iop"), 24);
    cr_assert_eq(warning_count(stored, "slowest-pruned"), 1);
}

static const char *queued_trace(const char *format)
{
    RUN_OK("hputrace-mockup", "--queued", "--iops", "5", "--output", scratch(format),
           "--output-format", format);
    return scratch(format);
}

Test(explain, waits_add_up_to_the_time_from_refill_to_retire)
{
    const char *trace = queued_trace("b16");
    yajl_val rows = QUERY("--file", trace, "instructions", "--stage", "refill");
    int64_t latency = 0;

    for (size_t row = 0; row < row_count(rows); row++) {
        cr_assert_eq(cell_int(rows, row, "timestamp") + cell_int(rows, row, "dependency_wait") +
                         cell_int(rows, row, "dispatch_wait"),
                     cell_int(rows, row, "issued"));
        if (strcmp(scalar_text(cell(rows, row, "unit")), "SYNC") == 0)
            continue;
        cr_assert_eq(cell_int(rows, row, "queue_wait") + cell_int(rows, row, "service"),
                     cell_int(rows, row, "latency"));
        latency += cell_int(rows, row, "latency");
    }
    cr_assert_eq(latency, total_int(QUERY("--file", trace, "latency"), "sum"));
}

Test(explain, stale_refills_hide_only_the_waits_before_the_issue)
{
    yajl_val board = QUERY("--file", queued_trace("p28"), "instructions");
    yajl_val full = QUERY("--file", queued_trace("b16"), "instructions");

    assert_column(board, "queue_wait", column_text(full, "queue_wait"));
    assert_column(board, "service", column_text(full, "service"));
    cr_assert_null(strpbrk(column_text(board, "dependency_wait"), "0123456789"));
    cr_assert_null(strpbrk(column_text(board, "dispatch_wait"), "0123456789"));
}

Test(explain, fingerprints_are_the_same_in_every_layout)
{
    static const char *const formats[] = {"p21", "p28", "w32", "hex", "h0", "h1", "h2", "m"};

    RUN_OK("hputrace-mockup", "--iops", "5", "--output", scratch("single"));

    const char *expected = column_text(QUERY("--file", scratch("single"), "iops"), "fingerprint");
    cr_assert_null(strstr(expected, "null"));
    for (size_t i = 0; i < HPU_COUNT(formats); i++)
        assert_column(QUERY("--file", queued_trace(formats[i]), "iops"), "fingerprint", expected);
}

Test(explain, groups_of_iops_name_their_slowest_run)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--queued", "--iops", "36", "--rate", "max");

    yajl_val sorted = QUERY("iops", "--sort", "span"), groups = QUERY("iops", "--by", "label");
    cr_assert_eq(row_count(groups), 12);
    for (size_t row = 0; row < row_count(groups); row++) {
        size_t worst = find_row(sorted, "label", scalar_text(cell(groups, row, "label")));

        cr_assert_eq(cell_int(groups, row, "count"), 3);
        cr_assert_eq(cell_int(groups, row, "max"), cell_int(sorted, worst, "span"));
        cr_assert_eq(cell_int(groups, row, "slowest"), cell_int(sorted, worst, "iop"));
    }
    assert_column(QUERY("iops", "--by", "fingerprint"), "label", column_text(groups, "label"));
    cr_assert_eq(RUN("hputrace-query", "iops", "--by", "colour")->status, 2);
}

/* The lines of the guide's code blocks in this language. */
static const char *guide_blocks(const char *language)
{
    return RUN_OK("sed", "-n", text("/^```%s$/,/^```$/{/^```/!p}", language),
                  "docs/guides/faster-program.md")
        ->out;
}

Test(explain, the_tuning_guide_runs_and_prints_what_it_shows)
{
    const char *script =
        text("PATH=$(cd \"${0%%/*}\" && pwd):$PATH; cd \"$1\"\n%s", guide_blocks("sh"));
    const char *out = RUN_OK("sh", "-ec", script, program("hputrace-query"), scratch(""))->out;
    char *shown = keep(strdup(guide_blocks("text")), free);

    cr_assert_gt(strlen(shown), 0);
    for (const char *line; (line = strtok_r(shown, "\n", &shown));)
        assert_contains(out, line);

    yajl_val change = QUERY("compare", "--file", scratch("before.bin"), "--file",
                            scratch("after.bin"), "--unit", "ms");
    cr_assert_float_eq(cell_real(change, 1, "delta"), -1.19, 0.005);
    cr_assert_float_eq(cell_real(change, 1, "timeout"), -1.19, 0.005);
}

Test(explain, says_when_no_batch_confirms_the_timeout)
{
    const char *late = scratch("late.bin"), *prompt = scratch("prompt.bin");

    RUN_OK("hputrace-mockup", "--workload=cmp", "--width=16", "--iops=1", "--no-flush",
           "--batch-timeout=20000", "--output", late);
    RUN_OK("hputrace-mockup", "--workload=cmp", "--width=16", "--iops=1", "--output", prompt);
    assert_contains(warning_codes(QUERY("--file", late, "explain")), "unconfirmed-timeout");
    cr_assert(!strstr(warning_codes(QUERY("--file", late, "explain", "--batch-timeout=20000")),
                      "unconfirmed"));
    cr_assert(!strstr(warning_codes(QUERY("--file", prompt, "explain")), "unconfirmed"));
}
