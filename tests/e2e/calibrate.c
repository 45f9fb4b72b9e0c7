/* hputrace-query calibrate, and the file that it hands to the model. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/rtl.h"

SUITE(calibrate);

#define MOCKUP(name, ...) RUN_OK("hputrace-mockup", "--output", scratch(name), __VA_ARGS__)
#define CALIBRATE(trace, ...) QUERY("calibrate", "--file", trace, __VA_ARGS__)
#define TO_FILE "-o", scratch("board.params")
#define OTHER_BOARD                                                                            \
    "--set", "batch_capacity=7", "--set", "batch_timeout=61000", "--set", "batch_floor=90000", \
        "--set", "batch_slope=21000", "--set", "alu_cycles=3000", "--set", "ld_cycles=900"

static const char *told(yajl_val answer, const char *parameter, const char *column)
{
    return scalar_text(cell(answer, find_row(answer, "parameter", parameter), column));
}

static const char *scheduler_of(yajl_val answer)
{
    return scalar_text(
        yajl_tree_get(answer, (const char *[]){"totals", "scheduler", NULL}, yajl_t_any));
}

static void assert_value(yajl_val answer, const char *parameter, double truth)
{
    const size_t row = find_row(answer, "parameter", parameter);

    cr_assert_float_eq(cell_real(answer, row, "value"), truth, truth / 50, "%s", parameter);
    cr_assert(cell_real(answer, row, "low") <= truth && truth <= cell_real(answer, row, "high"));
}

static void assert_other_board(yajl_val answer)
{
    assert_value(answer, "batch_capacity", 7);
    assert_value(answer, "batch_timeout", 61000);
    assert_value(answer, "batch_floor", 90000);
    assert_value(answer, "batch_slope", 21000);
    assert_value(answer, "alu_cycles", 3000);
    assert_value(answer, "ld_cycles", 900);
}

static double predicted(const char *trace, int iop)
{
    const struct process *run =
        RUN_OK("hputrace-tune", "whatif", "--file", trace, "--iop", text("%d", iop), "--params",
               scratch("board.params"), "--format=json", "--unit=cycles");

    return cell_real(parse_json(run->out), 0, "span");
}

Test(calibrate, any_one_iop_of_a_board_predicts_the_other_two_within_1_percent)
{
    static const double spans[] = {888551, 2346755, 1469490};
    const char *trace = sample("hardware/cmp-three-iops.json");

    for (int from = 0; from < 3; from++) {
        CALIBRATE(trace, "--iop", text("%d", from), TO_FILE);
        for (int iop = 0; iop < 3; iop++)
            cr_assert_float_eq(predicted(trace, iop), spans[iop], spans[iop] / 100, "%d from %d",
                               iop, from);
    }
}

Test(calibrate, a_boards_small_batches_tell_the_floor_and_the_timeout_but_no_more)
{
    yajl_val answer = CALIBRATE(sample("hardware/cmp-three-iops.json"), "--unit=ms");

    assert_value(answer, "batch_floor", 878 * 327);
    assert_value(answer, "batch_timeout", 100000);
    assert_value(answer, "alu_cycles", 2080);
    assert_same(told(answer, "batch_slope", "value"), "null");
    assert_same(told(answer, "batch_capacity", "value"), "null");
    assert_contains(told(answer, "batch_capacity", "note"), "full");
}

Test(calibrate, other_bitstreams_are_reproduced_too)
{
    const char *old = sample("hardware/prerelease-one-iop.json");
    const char *v80 = sample("hardware/p21-v80-one-iop.bin");
    yajl_val answer = CALIBRATE(old, TO_FILE);

    assert_value(answer, "batch_capacity", 8);
    assert_value(answer, "pool_size", 64);
    cr_assert_float_eq(predicted(old, 0), 12578986, 125789);
    CALIBRATE(v80, TO_FILE);
    cr_assert_float_eq(predicted(v80, 0), 1806921, 18069);
}

Test(calibrate, upstreams_simulator_gives_its_published_parameters)
{
    yajl_val answer =
        CALIBRATE(sample("mockup/demo-timeouts/mockup_rpt/CMP_GTE .json.zst"), "--unit=cycles");

    assert_value(answer, "batch_timeout", 100000);
    assert_value(answer, "batch_floor", 11 * 25857);
    assert_value(answer, "batch_slope", 25857);
    assert_value(answer, "batch_capacity", 12);
    assert_value(answer, "alu_cycles", 2050);
    assert_value(answer, "query_cycles", 12);
    assert_value(answer, "pool_size", 64);

    answer = CALIBRATE(sample("mockup/v80-tuniform/mockup_rpt/MUL     .json.zst"), "--unit=us");
    assert_value(answer, "batch_floor", 11 * 28257);
    assert_value(answer, "batch_slope", 28257);
    assert_value(answer, "ld_cycles", 515);
    assert_value(answer, "st_cycles", 515);
    assert_value(answer, "queue_size", 8);
    assert_same(scheduler_of(answer), "simulator");
}

static void assert_allows(const struct rtl_run *run, yajl_val answer, const char *parameter,
                          double truth)
{
    const char *low = told(answer, parameter, "low"), *high = told(answer, parameter, "high");

    cr_expect(strtod(low, NULL) <= truth &&
                  (strcmp(high, "null") == 0 || truth <= strtod(high, NULL)),
              "%s: %s is not from %s to %s", run->name, parameter, low, high);
}

static void assert_reproduced(const struct rtl_run *run)
{
    yajl_val iops = yajl_tree_get(run->truth, (const char *[]){"iops", NULL}, yajl_t_array);
    const bool queued = strcmp(rtl_fact(run, "queued"), "true") == 0;

    MOCKUP("model", "--params", scratch("board.params"), "--program", run->program, "--iops",
           text("%zu", iops->u.array.len), "--flush", rtl_fact(run, "flush"),
           queued ? "--queued" : "--gap=20000");

    yajl_val modelled = QUERY("iops", "--file", scratch("model"), "--unit=cycles");
    for (size_t i = 0; i < iops->u.array.len; i++) {
        const double span = YAJL_GET_DOUBLE(
            yajl_tree_get(iops->u.array.values[i], (const char *[]){"span", NULL}, yajl_t_number));

        cr_expect_float_eq(cell_real(modelled, i, "span"), span, span / 200, "%s", run->name);
    }
}

/* The harness's settings are the truth. Its real loads and stores have no single time. The
 * model has no IPIP, and stops at a SYNC collision. */
static void calibrate_rtl_runs(const char *folder)
{
    for (const struct rtl_run *run = rtl_runs(folder); run->name; run++) {
        yajl_val answer = CALIBRATE(run->trace, TO_FILE);

        assert_same(scheduler_of(answer), "board");
        assert_allows(run, answer, "batch_capacity", 12);
        assert_allows(run, answer, "batch_timeout", strtod(rtl_fact(run, "batch_timeout"), NULL));
        assert_allows(run, answer, "batch_floor",
                      878 * strtod(rtl_fact(run, "min_iteration_cycles"), NULL));
        assert_allows(run, answer, "batch_slope", 878 * 32);
        assert_allows(run, answer, "pool_size", 64);
        assert_allows(run, answer, "pbs_places", 32);
        assert_allows(run, answer, "queue_size", 8);
        assert_allows(run, answer, "query_cycles", 13);
        assert_allows(run, answer, "pbs_read_cycles", 66);
        assert_allows(run, answer, "alu_cycles", 2080);
        if (strcmp(rtl_fact(run, "small_units"), "stand-in") == 0) {
            assert_allows(run, answer, "ld_cycles", 340);
            assert_allows(run, answer, "st_cycles", 400);
        }
        if (strcmp(rtl_fact(run, "mode"), "bpip") == 0 &&
            strcmp(run->name, "add-then-17-copies") != 0)
            assert_reproduced(run);
    }
}

Test(calibrate, ranges_hold_the_truth_of_the_made_up_rtl_runs)
{
    calibrate_rtl_runs(RTL_FOLDER);
}

Test(calibrate, ranges_hold_the_truth_of_every_rtl_run)
{
    calibrate_rtl_runs(sample("rtl"));
}

/* The batch of 8 takes longer than the others, but only since it waits for its tables. */
Test(calibrate, batches_that_all_cost_the_floor_tell_no_slope)
{
    yajl_val answer = CALIBRATE(rtl_run(RTL_FOLDER, "burst8").trace, "--unit=cycles");

    assert_value(answer, "batch_floor", 878 * 277);
    assert_same(told(answer, "batch_slope", "value"), "null");
}

Test(calibrate, ipip_tells_nothing_of_batches)
{
    yajl_val answer = CALIBRATE(rtl_run(RTL_FOLDER, "chain-ipip").trace, "--pbs-mode=ipip");

    assert_same(told(answer, "batch_floor", "high"), "null");
    assert_contains(told(answer, "batch_floor", "note"), "IPIP");
}

Test(calibrate, the_file_names_the_scheduler_that_it_was_fitted_to)
{
    for (const char *const *name = ARGS("board", "simulator"); *name; name++) {
        MOCKUP("trace", OTHER_BOARD, "--iops=40", "--set", text("scheduler=%s", *name));
        assert_other_board(CALIBRATE(scratch("trace"), TO_FILE));
        assert_contains(read_file(scratch("board.params"), NULL), text("scheduler = %s", *name));
    }
}

Test(calibrate, the_streams_own_parameters_and_stale_refills_change_nothing)
{
    MOCKUP("trace", OTHER_BOARD, "--iops=40", "--queued", "--jitter=9", "--output-format=p28");

    yajl_val answer = CALIBRATE(scratch("trace"), "--unit=us");
    assert_other_board(answer);
    assert_same(
        rows_text(CALIBRATE(scratch("trace"), "--batch-capacity=3", "--batch-timeout=9"), NULL),
        rows_text(answer, NULL));
    cr_assert_null(strstr(warning_codes(answer), "batch"));
}

Test(calibrate, a_range_of_a_recorded_stream_is_fitted_alone)
{
    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--rate=max", "--iops=30", "--set", "alu_cycles=700");
    RUN_OK("hputrace-mockup", "--rate=max", "--iops=30", "--first-cycle=90000000000", OTHER_BOARD);

    assert_value(QUERY("calibrate", "--iop=3"), "alu_cycles", 700);
    assert_other_board(QUERY("calibrate", "--since=@90000000000"));

    yajl_val both = QUERY("calibrate");
    assert_same(told(both, "batch_floor", "value"), "null");
    assert_contains(told(both, "alu_cycles", "note"), "varies");
}

Test(calibrate, the_file_fits_though_only_floor_plus_timeout_is_known)
{
    MOCKUP("trace", "--workload=cmp", "--width=8", "--no-flush", "--iops=1", "--set",
           "batch_floor=40000", "--set", "batch_slope=1000", "--set", "batch_timeout=30000");

    yajl_val answer = CALIBRATE(scratch("trace"), TO_FILE);
    const double span = cell_real(QUERY("iops", "--file", scratch("trace")), 0, "span");
    const char *file = read_file(scratch("board.params"), NULL);

    assert_same(told(answer, "batch_floor", "value"), "null");
    assert_same(told(answer, "batch_timeout", "value"), "null");
    cr_assert_float_eq(predicted(scratch("trace"), 0), span, span / 100);
    assert_contains(file, "in place of the default 243206");
    assert_contains(file, "only the timeout and a batch's cost together");
    assert_contains(RUN_OK("grep", "^batch_capacity = 12 ", scratch("board.params"))->out,
                    "# not known, so the default");
    assert_same(RUN_OK("hputrace-query", "calibrate", "--file", scratch("trace"), "-o", "-")->out,
                file);
}

Test(calibrate, an_iop_that_lacks_an_event_is_left_out)
{
    size_t size;

    MOCKUP("whole", OTHER_BOARD, "--iops=40", "--output-format=b16");

    char *bytes = (char *)read_file(scratch("whole"), &size);
    const size_t at = size / 32 * 16, lost = 5 * 16;
    memmove(bytes + at, bytes + at + lost, size - at - lost);

    yajl_val answer = CALIBRATE(write_file("trace", bytes, size - lost), "--unit=cycles");
    assert_other_board(answer);
    cr_assert_eq(warning_count(answer, "left-out"), 1);
}

Test(calibrate, no_file_is_written_from_nothing_or_over_the_input)
{
    MOCKUP("trace", "--iops=1");

    const struct process *empty =
        RUN("hputrace-query", "calibrate", "--file", scratch("trace"), "--iop=7", TO_FILE);
    cr_assert_eq(empty->status, 1, "%s", empty->err);
    assert_contains(empty->err, "nothing to calibrate");
    cr_assert_neq(
        RUN("hputrace-query", "calibrate", "--file", scratch("trace"), "--limit=2", TO_FILE)
            ->status,
        0);
    cr_assert_neq(access(scratch("board.params"), F_OK), 0);
    cr_assert_neq(
        RUN("hputrace-query", "calibrate", "--file", scratch("trace"), "-o", scratch("trace"))
            ->status,
        0);
    cr_assert_eq(row_count(QUERY("iops", "--file", scratch("trace"))), 1);
}
