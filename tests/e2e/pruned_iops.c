/* What a grouped answer says must not change when its events are pruned. */
#include <signal.h>

#include "tests/support/naive.h"
#include "tests/support/peer.h"
#include "tests/support/rtl.h"

SUITE(pruned_iops);

static void assert_iops(int64_t count)
{
    cr_assert_eq(total_int(QUERY("history"), "iops"), count);
    cr_assert_eq(total_int(QUERY("history", "--since=1h"), "iops"), count);
    cr_assert_eq(total_int(QUERY("history", "--until=1h"), "iops"), 0);
}

Test(pruned_iops, an_open_iop_counts_once_before_and_after_it_is_cut_off)
{
    struct process *daemon = start_daemon(NULL);
    struct process *mockup =
        start(ARGS("hputrace-mockup", "--stream=s", "--rate=max", "--stall-after-iops=3"));

    EVENTUALLY(RUN("hputrace-query", "history", "--stream=s")->status == 0 &&
               total_int(QUERY("history"), "iops") == 4);
    stop(mockup, SIGTERM);

    const int64_t pbs = total_int(QUERY("history"), "pbs");
    RUN_OK("hputrace-query", "prune", "--stream=s");
    assert_iops(4);
    cr_assert_eq(total_int(QUERY("history"), "pbs"), pbs);
    cr_assert_eq(total_int(QUERY("throughput"), "iops"), 4);
    succeeded(stop(daemon, SIGTERM));
    start_daemon(NULL);
    assert_iops(4);
    RUN_MOCKUP("--stream=s", "--iops=2");
    assert_iops(6);
    RUN_OK("hputrace-query", "prune", "--stream=s");
    assert_iops(6);
}

static void assert_warning_outlives_a_prune(const char *code)
{
    for (int pruned = 0; pruned < 2; pruned++) {
        assert_contains(warning_codes(QUERY("iops", "--by=label")), code);
        assert_contains(warning_codes(QUERY("history", "--since=1h")), code);
        assert_same(warning_codes(QUERY("history", "--until=1h")), "");
        RUN_OK("hputrace-query", "prune", "--stream=s");
    }
}

Test(pruned_iops, ipip_is_still_warned_of)
{
    start_daemon(NULL);
    RUN_MOCKUP("--iops=3", "--output", scratch("trace"));
    RUN_OK("hputrace-feed", "--stream=s", "--pbs-mode=ipip", scratch("trace"));
    assert_warning_outlives_a_prune("ipip");
}

Test(pruned_iops, a_collision_is_still_warned_of)
{
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream=s", rtl_run(sample("rtl"), "add-then-17-copies").trace);
    assert_warning_outlives_a_prune("sync-collision");
}

Test(pruned_iops, an_iop_that_ends_after_a_prune_counts_once)
{
    uint64_t seed = 1;
    const struct trace trace = random_trace(&seed, false, 0);

    start_daemon(NULL);

    struct hputrace *whole = open_writer("whole"), *cut = open_writer("cut");
    hputrace_events(whole, (const void *)trace.events, trace.count);
    hputrace_events(cut, (const void *)trace.events, trace.count - 1);
    hputrace_flush(whole);
    hputrace_flush(cut);

    yajl_val expected = QUERY("history", "--stream=whole");
    RUN_OK("hputrace-query", "prune", "--stream=cut");
    cr_assert_eq(total_int(QUERY("history", "--stream=cut"), "iops"), total_int(expected, "iops"));
    hputrace_events(cut, (const void *)(trace.events + trace.count - 1), 1);
    hputrace_flush(cut);
    for (int pruned = 0; pruned < 2; pruned++) {
        for (const char *const *total = ARGS("iops", "pbs", "span_max"); *total; total++)
            cr_assert_eq(total_int(QUERY("history", "--stream=cut"), *total),
                         total_int(expected, *total), "%s", *total);
        RUN_OK("hputrace-query", "prune", "--stream=cut");
    }
}
