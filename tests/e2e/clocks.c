/* A stream whose clock changes. What it must answer is taken from two streams with one clock each.
 */
#include <math.h>
#include <signal.h>

#include "tests/support/peer.h"

SUITE(clocks);

/* Half a cycle at 400 MHz, in the microseconds of the answers. */
#define ROUNDING 0.00126

#define IN_US(stream, ...) QUERY("--stream", stream, "--unit", "us", __VA_ARGS__)

static void run_at(const char *stream, const char *mhz)
{
    RUN_MOCKUP("--stream", stream, "--workload", "add", "--iops", "3", "--freq-mhz", mhz);
}

static struct process *record(void)
{
    struct process *daemon = start_daemon(NULL);

    run_at("slow", "300");
    run_at("fast", "400");
    run_at("both", "300");
    run_at("both", "400");
    return daemon;
}

static void assert_near(double actual, double expected, double roundings, const char *what)
{
    cr_assert(fabs(actual - expected) <= roundings * ROUNDING, "%s is %f, not %f", what, actual,
              expected);
}

Test(clocks, each_row_is_timed_by_the_clock_under_which_it_ran)
{
    static const char *const listings[][3] = {
        {"iops", "span"},
        {"iops", "runtime"},
        {"iops", "start"},
        {"batches", "latency"},
        {"batches", "service"},
        {"batches", "latency", "--by=flush"},
        {"instructions", "latency"},
        {"events", "timestamp"},
        {"spans", "duration"},
    };

    record();
    for (size_t i = 0; i < HPU_COUNT(listings); i++) {
        const char *command = listings[i][0], *column = listings[i][1], *by = listings[i][2];
        const char *option = by ? by : "--limit=100000";
        yajl_val slow = IN_US("slow", command, option), fast = IN_US("fast", command, option);
        yajl_val both = IN_US("both", command, option);
        const size_t half = row_count(slow);

        cr_assert(half > 0 && row_count(both) == 2 * half, "%s", command);
        for (size_t row = 0; row < half; row++) {
            assert_near(cell_real(both, row, column), cell_real(slow, row, column), 1, command);
            assert_near(cell_real(both, half + row, column), cell_real(fast, row, column), 0,
                        command);
        }
    }

    const char *cycles = column_text(QUERY("--stream", "slow", "iops"), "span");
    assert_column(QUERY("--stream", "both", "iops"), "span", text("%s %s", cycles, cycles));
    assert_column(IN_US("both", "iops", "--freq-mhz", "1"), "span", text("%s %s", cycles, cycles));
}

Test(clocks, an_answer_about_one_iop_is_on_its_clock)
{
    record();
    assert_same(rows_text(IN_US("both", "iops", "--iop", "1"), "wall_time"),
                rows_text(IN_US("slow", "iops", "--iop", "1"), "wall_time"));
    assert_same(rows_text(IN_US("both", "explain"), NULL),
                rows_text(IN_US("slow", "explain"), NULL));
    assert_contains(RUN_OK("hputrace-query", "sql", "--stream=both", "--iop=1", "--format=csv",
                           "SELECT freq_mhz FROM streams")
                        ->out,
                    "300");
}

Test(clocks, explain_and_whatif_take_an_iops_own_parameters_from_an_export_too)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream=s", "--workload=add", "--iops=3", "--freq-mhz=300");

    const char *explained = rows_text(IN_US("s", "explain", "--iop=1"), NULL);
    const char *modelled = RUN_OK("hputrace-tune", "whatif", "--stream=s", "--iop=1")->out;
    RUN_MOCKUP("--stream=s", "--workload=add", "--iops=3", "--batch-timeout=50000");
    RUN_OK("hputrace-query", "export", "--to=capture", "-o", scratch("s.hpuc"));
    assert_same(
        rows_text(QUERY("explain", "--unit=us", "--iop=1", "--file", scratch("s.hpuc")), NULL),
        explained);
    assert_same(RUN_OK("hputrace-tune", "whatif", "--stream=s", "--iop=1")->out, modelled);
    assert_same(RUN_OK("hputrace-tune", "whatif", "--file", scratch("s.hpuc"), "--iop=1")->out,
                modelled);
}

Test(clocks, a_batch_is_as_full_as_the_capacity_of_its_time_makes_it)
{
    struct process *daemon = start_daemon(NULL);

    RUN_MOCKUP("--stream=s", "--workload=mul", "--iops=2");
    RUN_MOCKUP("--stream=s", "--workload=mul", "--iops=1", "--batch-capacity=6");

    const double fill = total_real(QUERY("history"), "fill");
    cr_assert_float_eq(total_real(QUERY("latency", "--batch-size", "--since=1h"), "fill"), fill,
                       1e-9);
    RUN_OK("hputrace-query", "prune", "--stream=s");
    succeeded(stop(daemon, SIGTERM));
    start_daemon(NULL);
    cr_assert_float_eq(total_real(QUERY("latency", "--batch-size"), "fill"), fill, 1e-9);
}

static void assert_sums(const char *command, const char *option, const char *sum, const char *most)
{
    yajl_val slow = IN_US("slow", command, option), fast = IN_US("fast", command, option);
    yajl_val both = IN_US("both", command, option);

    assert_near(total_real(both, sum), total_real(slow, sum) + total_real(fast, sum), 30, command);
    assert_near(total_real(both, most), total_real(slow, most), 1, command);
    cr_assert_eq(total_int(QUERY("--stream", "both", command, option), sum),
                 2 * total_int(QUERY("--stream", "slow", command, option), sum), "%s", command);
}

Test(clocks, statistics_and_history_keep_their_times_through_a_prune_and_restarts)
{
    struct process *daemon = record();

    assert_sums("latency", "--since=1h", "sum", "max");
    assert_sums("latency", "--threshold=5001", "sum", "max");
    for (int round = 0; round < 4; round++) {
        assert_sums("latency", "--by=opcode", "sum", "max");
        assert_sums("latency", "--by=batch-size", "sum", "max");
        assert_sums("iops", "--by=fingerprint", "sum", "max");
        assert_sums("history", "--step=1h", "timeout_lost", "span_max");
        cr_assert_eq(stream_count("both", "instructions"),
                     2 * stream_count("slow", "instructions"));

        yajl_val both = IN_US("both", "summary", "--by=type", "--sort=type");
        yajl_val slow = IN_US("slow", "summary", "--by=type", "--sort=type");
        assert_near(cell_real(both, 0, "max"), cell_real(slow, 0, "max"), 1, "summary");
        if (round == 1) {
            RUN_OK("hputrace-query", "prune", "--stream", "both");
        } else if (round < 3) {
            stop(daemon, round == 0 ? SIGKILL : SIGTERM);
            daemon = start_daemon(NULL);
        }
    }
}

/* The fixture's pruned IOps took 500 cycles each at 400 MHz, and its history does not say so. */
Test(clocks, history_of_version_1_keeps_its_times)
{
    RUN_OK("cp", "-r", "tests/fixtures/history-1", scratch("data"));
    start_daemon(NULL);

    const char *stream = scalar_text(member(QUERY("iops"), "stream"));
    run_at(stream, "800");
    cr_assert_eq(
        total_real(IN_US(stream, "history", "--until", "2025-01-01T00:00:01Z"), "span_max"), 1.25);
}

/* Each run starts at cycle 0, so the second passes through the times of the first again. */
Test(clocks, history_on_the_own_clock_times_each_run_by_its_clock)
{
    static const char *const runs[][3] = {{"200", "--workload=add", "--gap=100000"},
                                          {"400", "--workload=mul", "--gap=9000000"}};
    const char *file = scratch("both.hpuc");
    double busy_us = 0, all_us = 0, longest_us = 0;

    start_daemon(NULL);
    for (size_t i = 0; i < HPU_COUNT(runs); i++) {
        RUN_MOCKUP("--stream=both", "--iops=3", "--freq-mhz", runs[i][0], runs[i][1], runs[i][2]);

        yajl_val iops = QUERY("iops");
        const double mhz = strtod(runs[i][0], NULL);
        const double us =
            (cell_real(iops, 3 * i + 2, "start") + cell_real(iops, 3 * i + 2, "span")) / mhz;
        for (size_t row = 3 * i; row < 3 * i + 3; row++)
            busy_us += cell_real(iops, row, "span") / mhz;
        all_us += us;
        longest_us = fmax(longest_us, us);
    }
    RUN_OK("hputrace-query", "export", "--to=capture", "-o", file);

    yajl_val history = QUERY("history", "--file", file, "--unit=us", "--step=10s");
    cr_assert_float_eq(total_real(history, "busy"), busy_us / all_us, 1e-4);
    cr_assert_float_eq(total_real(history, "watched"), longest_us / 10e6, 1e-5);
    cr_assert_float_eq(total_real(QUERY("history", "--file", file, "--unit=us"), "busy"),
                       busy_us / all_us, 1e-4);
    cr_assert_float_eq(total_real(IN_US("both", "history", "--since=@0"), "busy"), busy_us / all_us,
                       1e-4);
    assert_near(total_real(QUERY("throughput", "--file", file, "--unit=us"), "time"), all_us, 30,
                "throughput");
}

/* Ten IOps at 100 MHz and ten at 400, each a millisecond after the one before. */
static const char *export_two_clocks(const char *stream, bool restarts)
{
    struct hputrace *writer = open_writer(stream);

    hputrace_params(writer, 100, 0, 0, 0);
    for (uint64_t number = 0; number < 10; number++)
        send_small_iop(writer, 100 * number, NULL);
    hputrace_params(writer, 400, 0, 0, 0);
    for (uint64_t number = 0; number < 10; number++)
        send_small_iop(writer, (restarts ? 0 : 1300) + 400 * number, NULL);
    cr_assert_eq(hputrace_close(writer), 0);
    RUN_OK("hputrace-query", "export", "--stream", stream, "--to", "capture", "--output",
           scratch(stream));
    return scratch(stream);
}

Test(clocks, an_age_in_a_file_counts_each_cycle_for_as_long_as_it_took)
{
    start_daemon(NULL);

    const char *path = export_two_clocks("on", false);
    assert_column(QUERY("--file", path, "iops", "--since=2500us"), "iop", "17 18 19");
    assert_column(QUERY("--file", path, "iops", "--since=12500us", "--until=8500us"), "iop",
                  "7 8 9 10");
    cr_assert_eq(row_count(QUERY("--file", path, "iops", "--since=1s")), 20);

    /* No time passes between the two runs. */
    path = export_two_clocks("again", true);
    assert_column(QUERY("--file", path, "iops", "--since=2500us"), "iop", "17 18 19");
    assert_column(QUERY("--file", path, "iops", "--since=11500us", "--until=8500us"), "iop",
                  "7 8 9 10");
    cr_assert_eq(total_int(QUERY("--file", path, "history", "--since=11500us"), "iops"), 13);
    cr_assert_eq(total_int(QUERY("--file", path, "latency", "--since=11500us"), "count"), 13);
}
