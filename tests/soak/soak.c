/* What takes minutes. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "tests/support/crowd.h"
#include "tests/support/year.h"

TestSuite(soak, .timeout = 3600, .fini = harness_fini);

static bool is_running(const struct process *process)
{
    siginfo_t ended = {0};

    waitid(P_PID, (id_t)process->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    return ended.si_pid == 0;
}

Test(soak, two_hundred_kills_at_full_rate_leave_the_tables_of_an_undisturbed_run)
{
    struct process *daemon = start_daemon(NULL);
    struct process *mockup = MOCKUP("--stream", "killed", "--queued", "--jitter", "3");
    uint64_t seed = 1;

    EVENTUALLY(stream_count("killed", "events") > 0);
    for (int round = 0; round < 200; round++) {
        hpu_sleep_ns(hpu_random_below(&seed, 120 * HPU_MS));
        cr_assert(is_running(mockup));
        stop(daemon, SIGKILL);
        /* Some die before they have recovered. */
        if (round % 10 == 0) {
            daemon = start(ARGS("hputraced", "--data-dir", scratch("data")));
            hpu_sleep_ns(hpu_random_below(&seed, 15 * HPU_MS));
            stop(daemon, SIGKILL);
        }
        daemon = start_daemon(NULL);
    }
    succeeded(stop(mockup, SIGINT));
    RUN_MOCKUP("--stream", "calm", "--queued", "--jitter", "3", "--iops",
               stream_cell("streams", "killed", "iops"));
    assert_same(stream_tables("killed"), stream_tables("calm"));
    cr_log_info("%s events, alike in both", stream_cell("streams", "killed", "events"));
}

static int64_t cpu_ticks(const struct process *process)
{
    char *field = strrchr(read_file(text("/proc/%d/stat", (int)process->pid), NULL), ')');

    for (int i = 0; i < 12; i++)
        field = strchr(field + 1, ' ');
    int64_t user = strtoll(field, &field, 10);
    return user + strtoll(field, NULL, 10);
}

Test(soak, misbehaving_clients_cause_no_spin_and_no_growth_under_a_cap_on_memory)
{
    struct process *daemon =
        start(ARGS("sh", "-c", "ulimit -n 512 && ulimit -v 393216 && exec \"$@\"", "sh",
                   program("hputraced"), "--data-dir", scratch("data")));
    int64_t early = 0;

    EVENTUALLY(RUN("hputrace-query", "status")->status == 0);
    RUN_MOCKUP("--workload", "add", "--iops", "1000");
    for (uint64_t wave = 0; wave < 12; wave++) {
        int *rabble = gather_rabble(900, wave);

        cr_assert_eq(total_int(QUERY("iops", "--limit", "0"), "count"), 1000);
        hpu_sleep_ns(2 * HPU_SECOND);
        int64_t before = cpu_ticks(daemon);
        hpu_sleep_ns(HPU_SECOND);
        cr_assert_lt(cpu_ticks(daemon) - before, sysconf(_SC_CLK_TCK) / 10);
        disperse(rabble, 900);
        EVENTUALLY(total_int(QUERY("status"), "connections") == 1);
        if (wave < 4)
            early = HPU_MAX(early, process_status(daemon, "VmRSS"));
    }
    cr_log_info("resident: %d KiB early, %d KiB at the end, %d KiB at the peak", (int)early,
                (int)process_status(daemon, "VmRSS"), (int)process_status(daemon, "VmHWM"));
    cr_assert_lt(process_status(daemon, "VmRSS"), early + 8192);
    succeeded(stop(daemon, SIGTERM));
}

Test(soak, memory_and_disk_level_off_over_ten_billion_events)
{
    const int64_t goal = 10000000000, limit = 512 << 20;
    int64_t early_peak = 0, most_on_disk = 0;
    struct process *daemon = DAEMON("--retain-size", "512MiB");

    RUN_OK("hputrace-mockup", "--jitter", "3", "--iops", "1000", "--output", scratch("mix.bin"));
    RUN_OK("hputrace-feed", "--stream", "once", scratch("mix.bin"));
    int64_t loops = goal / stream_count("once", "events") + 1;
    struct process *feed = start(ARGS("hputrace-feed", "--stream", "s", "--loop",
                                      text("%lld", (long long)loops), scratch("mix.bin")));

    while (is_running(feed)) {
        hpu_sleep_ns(HPU_SECOND);
        int64_t on_disk = strtoll(RUN("du", "-sb", scratch("data"))->out, NULL, 10);

        most_on_disk = HPU_MAX(most_on_disk, on_disk);
        if (stream_count("s", "events") < goal / 10)
            early_peak = process_status(daemon, "VmHWM");
    }
    succeeded(finish(feed));
    cr_log_info(
        "%s events; peak memory %d KiB after a tenth, %d KiB at the end; at most %d MiB on disk",
        stream_cell("streams", "s", "events"), (int)early_peak,
        (int)process_status(daemon, "VmHWM"), (int)(most_on_disk >> 20));
    cr_assert_eq(total_int(QUERY("--stream", "s", "latency"), "sum"),
                 loops * total_int(QUERY("--stream", "once", "latency"), "sum"));
    cr_assert_lt(process_status(daemon, "VmHWM"), early_peak + 2048);
    cr_assert(most_on_disk > limit * 9 / 10 && most_on_disk < limit * 11 / 10);
}

/* About four times what is retained. */
Test(soak, a_year_fits_in_256_mib_and_its_spike_can_be_explained)
{
    live_a_year(256, "mix", 240);
}
