/* hputrace-feed --device on a ring that hputrace-mockup writes. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/answer.h"
#include "tests/support/restarts.h"

SUITE(device);

#define RING scratch("ring")
#define RING_RECORDS 131072
#define MOCKUP(...) RUN_OK("hputrace-mockup", __VA_ARGS__)

static const char *stream_cell(const char *name, const char *column)
{
    yajl_val streams = QUERY("streams");

    for (size_t row = 0; row < row_count(streams); row++)
        if (strcmp(scalar_text(cell(streams, row, "name")), name) == 0)
            return scalar_text(cell(streams, row, column));
    return "";
}

static long board_count(const char *column)
{
    return strtol(stream_cell("board", column), NULL, 10);
}

/* Returns once the feed is watching a blank ring. */
static struct process *start_feed(const char *ring_size)
{
    MOCKUP("--ring", RING, "--ring-size", ring_size, "--iops=0");

    struct process *feed = start(ARGS("hputrace-feed", "--stream=board", "--device", RING));
    EVENTUALLY(*stream_cell("board", "state"));
    return feed;
}

static const char *table(const char *stream, const char *command, const char *option)
{
    return rows_text(QUERY("--stream", stream, command, option), "label iid wall_time");
}

Test(device, a_ring_written_in_real_time_gives_the_tables_of_the_same_run_streamed)
{
    const char *const *tables[] = {ARGS("latency"), ARGS("latency", "--batch-size"),
                                   ARGS("batches"), ARGS("iops")};

#define WORKLOAD "--seed=5", "--iops=348", "--first-cycle=4000000000"
    DAEMON(NULL);

    struct process *feed = start_feed("2MiB");
    MOCKUP(WORKLOAD, "--ring", RING, "--rate=realtime");
    succeeded(stop(feed, SIGTERM));
    MOCKUP(WORKLOAD, "--stream=direct", "--rate=max");

    cr_assert(board_count("events") > 3 * RING_RECORDS && board_count("lost") == 0);
    assert_same(feed->err, "");
    for (size_t i = 0; i < HPU_COUNT(tables); i++)
        assert_same(table("board", tables[i][0], tables[i][1]),
                    table("direct", tables[i][0], tables[i][1]));
}

static int64_t longest_batch(const char *stream)
{
    yajl_val sizes = QUERY("--stream", stream, "latency", "--batch-size");
    int64_t longest = 0;

    for (size_t row = 0; row < row_count(sizes); row++)
        longest = HPU_MAX(longest, cell_int(sizes, row, "max"));
    return longest;
}

static void assert_no_latency_is_invented(void)
{
    yajl_val seen = QUERY("--stream=board", "latency"), truth = QUERY("--stream=direct", "latency");

    cr_assert_gt(row_count(seen), 0);
    for (size_t row = 0; row < row_count(seen); row++) {
        size_t true_row = find_row(truth, "opcode", scalar_text(cell(seen, row, "opcode")));

        cr_assert_leq(cell_int(seen, row, "max"), cell_int(truth, true_row, "max"));
        cr_assert_geq(cell_int(seen, row, "min"), cell_int(truth, true_row, "min"));
    }
    cr_assert_leq(longest_batch("board"), longest_batch("direct"));
}

Test(device, a_feed_paused_for_more_than_a_lap_reports_loss_and_invents_no_latency)
{
    DAEMON(NULL);

    struct process *feed = start_feed("256KiB");
    struct process *mockup = start(ARGS("hputrace-mockup", "--ring", RING, "--ring-size=256KiB"));

    EVENTUALLY(board_count("iops") > 3);
    kill(feed->pid, SIGSTOP);
    for (int i = 0; i < 3; i++) { /* Slot 0 changes once a lap. */
        const char *before = read_file(RING, NULL);

        EVENTUALLY(memcmp(before, read_file(RING, NULL), 16) != 0);
    }
    kill(feed->pid, SIGCONT);
    EVENTUALLY(board_count("lost") > 0);
    succeeded(stop(mockup, SIGTERM));
    succeeded(stop(feed, SIGTERM));

    MOCKUP("--stream=direct", "--rate=max", "--iops=240");
    cr_assert_gt(warning_count(QUERY("--stream=board", "latency"), "ring-lapped"), 0);
    assert_no_latency_is_invented();
}

static void write_iops(const char *count, const char *first_cycle)
{
    MOCKUP("--ring", RING, "--workload=add", "--iops", count, "--first-cycle", first_cycle);
}

/* Until their last event, since an IOp counts from its first. Each has 72 instructions. */
static void await_iops(long count)
{
    EVENTUALLY(board_count("events") == count * (4 * 72 + 2));
    cr_assert_eq(board_count("iops"), count);
}

Test(device, what_the_ring_held_is_skipped_unless_the_backlog_is_asked_for)
{
    DAEMON(NULL);
    write_iops("3", "0");

    struct process *feed = start_feed("2MiB");
    succeeded(stop(feed, SIGINT));
    cr_assert_eq(board_count("events"), 0);

    RUN_OK("hputrace-query", "delete", "--stream=board");
    feed = start(ARGS("hputrace-feed", "--stream=board", "--device", RING, "--backlog"));
    await_iops(3);
    succeeded(stop(feed, SIGINT));
}

static struct process *follow(const char *option)
{
    struct process *feed = start(ARGS("hputrace-feed", "--stream=board", "--device", RING, option));

    EVENTUALLY(strcmp(stream_cell("board", "state"), "closed") != 0);
    return feed;
}

/* The same run each time, so a longer one adds to the ring what a board would have. */
Test(device, a_restarted_feed_sends_what_ran_meanwhile_and_nothing_twice)
{
    DAEMON(NULL);

    struct process *feed = start_feed("2MiB");
    write_iops("12", "4294000000");
    await_iops(12);
    succeeded(stop(feed, SIGTERM));

    write_iops("24", "4294000000");
    feed = follow(NULL);
    await_iops(24);
    succeeded(stop(feed, SIGTERM));

    /* A planned reload: the node goes, and comes back with all that it held. */
    cr_assert_eq(rename(RING, scratch("away")), 0);
    feed = start(ARGS("hputrace-feed", "--stream=board", "--device", RING, "--wait"));
    EVENTUALLY(strstr(read_file(feed->err_path, NULL), "waiting for it"));
    cr_assert_eq(rename(scratch("away"), RING), 0);
    EVENTUALLY(strcmp(stream_cell("board", "state"), "closed") != 0);
    write_iops("36", "4294000000");
    await_iops(36);
    succeeded(stop(feed, SIGTERM));

    MOCKUP("--stream=direct", "--rate=max", "--workload=add", "--iops=36",
           "--first-cycle=4294000000");
    assert_same(table("board", "iops", NULL), table("direct", "iops", NULL));
    assert_same(warning_codes(QUERY("--stream=board", "history")), "");
}

Test(device, a_job_that_ends_in_the_remains_of_its_last_run_is_counted_once)
{
    DAEMON(NULL);

    struct process *feed = start_feed("2MiB");
    write_iops("9", "0");
    await_iops(9);
    for (long total = 9, job = 7; job > 0; job -= 3) {
        succeeded(stop(feed, SIGTERM));
        write_iops(text("%ld", job), text("%ld00000000", job));
        feed = follow("--backlog");
        await_iops(total += job);
    }
    succeeded(stop(feed, SIGTERM));
    await_iops(9 + 7 + 4 + 1);
    cr_assert_eq(warning_count(QUERY("latency"), "board-reset"), 3);
}

Test(device, what_the_ring_no_longer_holds_at_a_restart_is_lost)
{
    DAEMON(NULL);

    struct process *feed = start_feed("64KiB");
    MOCKUP("--ring", RING, "--ring-size=64KiB", "--workload=add", "--iops=2");
    await_iops(2);
    succeeded(stop(feed, SIGTERM));
    MOCKUP("--ring", RING, "--ring-size=64KiB", "--workload=add", "--iops=20");
    succeeded(stop(follow(NULL), SIGTERM));
    cr_assert_gt(board_count("lost"), 0);
    cr_assert_eq(board_count("events") + board_count("lost"), 20 * (4 * 72 + 2));
}

Test(device, a_hung_board_is_still_stalled_after_a_restart_of_its_feed)
{
    DAEMON("--stall-after=300ms");

    struct process *feed = start_feed("2MiB");
    start(ARGS("hputrace-mockup", "--ring", RING, "--stall-after-iops=2"));
    EVENTUALLY(strcmp(stream_cell("board", "state"), "stalled") == 0);

    const char *stuck = table("board", "inflight", NULL);
    succeeded(stop(feed, SIGTERM));
    feed = follow(NULL);
    assert_same(stream_cell("board", "state"), "stalled");
    succeeded(stop(feed, SIGTERM));
    assert_same(table("board", "inflight", NULL), stuck);
}

Test(device, outlives_a_reset_a_device_that_goes_away_and_a_restart_of_the_daemon)
{
    struct process *daemon = DAEMON("--stall-after=300ms"), *feed = start_feed("2MiB");

    write_iops("5", "0");
    await_iops(5);
    write_iops("2", "100000000");
    await_iops(7);

    cr_assert_eq(unlink(RING), 0);
    EVENTUALLY(strcmp(stream_cell("board", "state"), "feed-lost") == 0);
    write_iops("3", "200000000");
    await_iops(10);

    succeeded(stop(daemon, SIGTERM));
    write_iops("4", "300000000");
    DAEMON(NULL);
    await_iops(14);
    succeeded(stop(feed, SIGTERM));
    assert_same(warning_codes(QUERY("latency")), "board-reset");
    cr_assert_eq(warning_count(QUERY("latency"), "board-reset"), 3);
    assert_contains(feed->err, "is back");
}

Test(device, finds_the_ring_at_the_v80s_address_or_at_a_given_one)
{
    const char *card = scratch("card");

    DAEMON(NULL);
    write_iops("2", "0");
    RUN_OK("dd", text("if=%s", RING), text("of=%s", card), "bs=1M", "seek=280064");
    for (int given = 0; given < 2; given++) {
        struct process *feed =
            start(ARGS("hputrace-feed", "--stream=board", "--device", card, "--backlog",
                       given ? "--offset=0x4460000000" : NULL, "--ring-size=64KiB"));

        await_iops(2);
        succeeded(stop(feed, SIGTERM));
        RUN_OK("hputrace-query", "delete", "--stream=board");
    }
}

/* The kernel grants a write lease only on a file that nobody else has open. */
static bool is_left_alone(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);

    signal(SIGIO, SIG_IGN);

    const bool alone = fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
    close(fd);
    return alone;
}

Test(device, is_open_only_within_a_poll)
{
    DAEMON(NULL);
    if (!is_left_alone(write_file("unopened", "", 0)))
        skip_test("this file system grants no leases");

    struct process *feed = start_feed("2MiB");
    EVENTUALLY(is_left_alone(RING));
    write_iops("2", "0");
    await_iops(2);
    EVENTUALLY(is_left_alone(RING));
    succeeded(stop(feed, SIGTERM));
}

static struct process *start_waiting(void)
{
    struct process *feed =
        start(ARGS("hputrace-feed", "--stream=board", "--device", RING, "--wait"));

    EVENTUALLY(strstr(read_file(feed->err_path, NULL), "waiting for it"));
    return feed;
}

Test(device, with_wait_takes_a_whole_job_that_ran_as_the_device_appeared)
{
    DAEMON(NULL);
    succeeded(stop(start_waiting(), SIGTERM));

    struct process *feed = start_waiting();
    assert_contains(RUN("hputrace-feed", "--device", RING)->err, "No such file"); /* Gave up. */
    MOCKUP("--ring", scratch("node"), "--workload=add", "--iops=7");
    cr_assert_eq(rename(scratch("node"), RING), 0);
    await_iops(7);
    succeeded(stop(feed, SIGTERM));

    /* Started again with the device there, it repeats nothing. */
    feed = start(ARGS("hputrace-feed", "--stream=board", "--device", RING, "--wait"));
    EVENTUALLY(strcmp(stream_cell("board", "state"), "closed") != 0);
    succeeded(stop(feed, SIGTERM));
    await_iops(7);
}

static void assert_fails(int status, const char *reason, const char *device, const char *option)
{
    const struct process *feed = RUN("hputrace-feed", "--stream=board", "--device", device, option);

    assert_contains(feed->err, reason);
    cr_assert_eq(feed->status, status, "%s", reason);
}

Test(device, says_why_it_cannot_follow_one)
{
    DAEMON(NULL);
    start_feed("2MiB");
    assert_fails(1, "board", RING, NULL); /* It has a writer. */
    assert_fails(1, "Is a directory", scratch("data"), NULL);
    assert_fails(1, "Is a directory", scratch("data"), "--wait");
    assert_fails(2, "multiple of 16", RING, "--ring-size=1000");
    assert_fails(2, "p21, p28 or b16", RING, "--input-format=h1");
    assert_fails(2, "no other input", RING, RING);
}

Test(device, every_iop_is_counted_once_or_lies_in_a_gap_whatever_is_restarted)
{
    live_through_restarts(1, 6);
}
