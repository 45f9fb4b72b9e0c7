/* Summaries against a replay of the same capture: they must give the same answers, whatever has
 * become of their files. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "daemon/store/summaries.h"
#include "tests/support/peer.h"

SUITE(summaries);

#define DIRECTORY "data/streams/0000000001"

/* About four million events, in runs that differ, over several segments and stretches. */
static struct process *record_runs(void)
{
    struct process *daemon = DAEMON("--retain-size", "32MiB");

    RUN_MOCKUP("--stream", "s", "--workload", "mix", "--queued", "--jitter", "3", "--iops", "2500");
    RUN_MOCKUP("--stream", "s", "--workload", "add", "--width", "64", "--iops", "1000");
    cr_assert_gt(strtol(stream_cell("status", "s", "segments"), NULL, 10), 1);
    return daemon;
}

/* A threshold that is one cycle off finds the same batches, but only by a replay. */
static const char *answer(const char *command, const char *since, const char *until, bool replayed)
{
    const char *arguments[24] = {"hputrace-query", "--format", "json", "--unit", "cycles"};
    size_t count = 5;

    for (char *rest = (char *)text("%s", command); rest;)
        arguments[count++] = strsep(&rest, " ");
    if (since)
        arguments[count++] = text("--since=%s", since);
    if (until)
        arguments[count++] = text("--until=%s", until);
    arguments[count] = replayed ? "--threshold=5001" : NULL;
    return succeeded(finish(start(arguments)))->out;
}

static const char *const commands[] = {
    "iops",    "iops --by fingerprint", "iops --sort span --limit 5", "latency --batch-size",
    "latency", "latency --by lut",      "history --step 100ms",       "compare s s",
};

static void assert_as_replayed(const char *command, const char *since, const char *until)
{
    const char *quick = answer(command, since, until, false);

    cr_assert(strcmp(quick, answer(command, since, until, true)) == 0, "%s from %s to %s differs",
              command, since ? since : "the start", until ? until : "the end");
}

static uint64_t summarised_events(void)
{
    struct hpu_summaries summaries = {0};
    uint64_t events = 0;

    for (uint64_t number = 1; number < 64; number++) {
        hpu_summaries_open(&summaries, scratch(DIRECTORY), number);
        for (size_t i = 0; i < summaries.count; i++) {
            struct hpu_stretch stretch = {0};
            struct hpu_codec codec = {0};
            struct hpu_error err;

            if (hpu_summaries_load(&summaries, &summaries.stretches[i], 7, &codec, &stretch,
                                   &err) == 0)
                events += stretch.extent.end_position - stretch.extent.position;
            hpu_stretch_fini(&stretch);
            hpu_codec_fini(&codec);
        }
    }
    hpu_summaries_close(&summaries);
    return events;
}

Test(summaries, give_what_a_replay_gives_over_any_range)
{
    record_runs();
    yajl_val iops = QUERY("iops");
    uint64_t seed = 1;

    for (size_t i = 0; i < HPU_COUNT(commands); i++) {
        const int64_t since = cell_int(iops, hpu_random_below(&seed, 300), "start");
        const int64_t until = cell_int(iops, 2200 + hpu_random_below(&seed, 300), "start");

        assert_as_replayed(commands[i], NULL, NULL);
        assert_as_replayed(commands[i], text("@%" PRId64, since), text("@%" PRId64, until));
    }
    assert_as_replayed("latency --batch-size", "1h", NULL);
    assert_as_replayed("iops --by label", "1h", NULL);
}

/* With stale Refills an IOp's start is found late, and may lie in an earlier stretch or frame than
 * its first Issue. The same run with valid ones is the reference. */
static void assert_stale_refills_change_nothing(const char *params)
{
    static const char *const asked[] = {"iops", "iops --by fingerprint", "latency --batch-size"};
    static const char *const layouts[] = {"b16", "p28"};
    uint64_t seed = 1;

    DAEMON(NULL);
    for (size_t i = 0; i < HPU_COUNT(layouts); i++) {
        RUN_OK("hputrace-mockup", params, "--workload=mix", "--queued", "--iops=900",
               "--output-format", layouts[i], "--output", scratch(layouts[i]));
        RUN_OK("hputrace-feed", "-q", "--stream", layouts[i], scratch(layouts[i]));
    }
    cr_assert_gt(stream_count("p28", "events"), (int64_t)HPU_STRETCH_EVENTS);

    yajl_val iops = QUERY("--stream=b16", "iops");
    for (size_t i = 0; i < 4 * HPU_COUNT(asked); i++) {
        const char *command = asked[i % HPU_COUNT(asked)];
        const size_t first = hpu_random_below(&seed, 100),
                     last = 899 - hpu_random_below(&seed, 100);
        const char *since =
            i < HPU_COUNT(asked) ? NULL : text("@%" PRId64, cell_int(iops, first, "start"));
        const char *until = since ? text("@%" PRId64, cell_int(iops, last, "start")) : NULL;
        const char *valid = rows_text(
            parse_json(answer(text("%s --stream b16", command), since, until, false)), "iid");

        for (int replayed = 0; replayed < 2; replayed++)
            cr_assert_str_eq(rows_text(parse_json(answer(text("%s --stream p28", command), since,
                                                         until, replayed)),
                                       "iid"),
                             valid, "%s, IOps %zu to %zu, replayed: %d", command, first, last,
                             replayed);
    }
    for (size_t i = 0; i < 8; i++) {
        const char *iop = text("--iop=%" PRIu64, hpu_random_below(&seed, 900));

        assert_same(rows_text(QUERY("--stream=p28", "explain", iop), NULL),
                    rows_text(QUERY("--stream=b16", "explain", iop), NULL));
    }
    assert_same(rows_text(QUERY("compare", "b16", "p28"), "stream"),
                rows_text(QUERY("compare", "p28", "b16"), "stream"));
}

Test(summaries, of_a_queue_are_the_same_with_stale_refills_on_the_boards_scheduler)
{
    assert_stale_refills_change_nothing("--params=v80");
}

Test(summaries, and_on_the_simulators)
{
    assert_stale_refills_change_nothing("--params=tuniform_64b_pfail128_psi64");
}

/* With that many programs, a stretch's sums do not tell them apart, as a name must. */
Test(summaries, of_many_programs_give_what_a_replay_gives_with_and_without_names)
{
    static const char *const by_kind[] = {"iops --by label", "iops --by fingerprint",
                                          "iops --sort span --limit 5",
                                          "history --step 1h --by label"};
    const char *path = scratch("varied.b16");

    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--workload", "varied", "--iops", "2000", "--output", path,
           "--output-format", "b16");
    RUN_OK("hputrace-feed", "--stream", "s", path);
    yajl_val programs = QUERY("iops", "--by", "fingerprint");
    cr_assert_gt(row_count(programs), 128);
    cr_assert_gt(stream_count("s", "events"), (int64_t)(2 * HPU_STRETCH_EVENTS));

    for (size_t i = 0; i < HPU_COUNT(by_kind); i++)
        assert_as_replayed(by_kind[i], NULL, NULL);
    RUN_OK("hputrace-query", "name", scalar_text(cell(programs, 0, "fingerprint")), "first");
    for (size_t i = 0; i < HPU_COUNT(by_kind); i++)
        assert_as_replayed(by_kind[i], NULL, NULL);
    assert_contains(answer(by_kind[0], NULL, NULL, false), "first");
}

static void spoil_file(const char *path, off_t offset)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);

    cr_assert_eq(pwrite(fd, "spoilt", 6, offset), 6, "%s", path);
    close(fd);
}

Test(summaries, spare_the_reading_of_the_events)
{
    record_runs();
    const char *before = answer("iops --by fingerprint", NULL, NULL, false);
    const char *path = scratch(DIRECTORY "/0000000001.hpuc");

    spoil_file(path, size_of(path) / 2);
    assert_same(answer("iops --by fingerprint", NULL, NULL, false), before);
    assert_contains(answer("iops --by fingerprint", NULL, NULL, true), "\"damaged\"");
}

Test(summaries, are_made_again_when_damaged_cut_short_or_gone)
{
    struct process *daemon = record_runs();
    const char *iops = answer("iops", NULL, NULL, true),
               *latency = answer("latency", "1h", NULL, true);
    const uint64_t events = (uint64_t)stream_count("s", "events");
    const char *first = scratch(DIRECTORY "/0000000001.hpus");

    for (int harm = 0; harm < 4; harm++) {
        stop(daemon, SIGTERM);
        cr_assert_eq(summarised_events(), events);
        if (harm < 2)
            spoil_file(first, harm == 0 ? 40 : size_of(first) - 20);
        else
            cr_assert_eq(harm == 2 ? truncate(first, size_of(first) - 20) : unlink(first), 0);
        cr_assert_lt(summarised_events(), events);

        daemon = DAEMON("--retain-size", "32MiB");
        assert_same(answer("iops", NULL, NULL, false), iops);
        EVENTUALLY(summarised_events() == events);
        assert_same(answer("iops", NULL, NULL, false), iops);
        assert_same(answer("latency", "1h", NULL, false), latency);
    }
}

Test(summaries, are_neither_lost_nor_doubled_by_kills_at_full_rate)
{
    struct process *daemon = DAEMON("--retain-size", "1MiB");
    struct process *feed =
        MOCKUP("--stream", "s", "--workload", "mix", "--queued", "--iops", "1200");

    for (int64_t kills = 1; kills <= 6; kills++) {
        EVENTUALLY(stream_count("s", "iops") >= 170 * kills);
        stop(daemon, SIGKILL);
        daemon = DAEMON("--retain-size", "1MiB");
    }
    succeeded(finish(feed));
    cr_assert_neq(access(scratch(DIRECTORY "/0000000001.hpuc"), F_OK), 0, "nothing was pruned");

    const char *path = scratch("whole.b16");
    RUN_OK("hputrace-mockup", "--workload", "mix", "--queued", "--iops", "1200", "--output", path,
           "--output-format", "b16");
    yajl_val kept = QUERY("history"), whole = QUERY("--file", path, "iops", "--limit", "0");
    assert_same(scalar_text(member(member(kept, "totals"), "iops")), "1200");
    cr_assert_eq(total_int(kept, "pbs"), total_int(whole, "pbs"));
    cr_assert_eq(total_int(kept, "batches"), total_int(whole, "batches"));
    cr_assert_eq(total_int(QUERY("iops", "--by", "label"), "sum"), total_int(whole, "span"));
    cr_assert_eq(warning_count(kept, "pruned"), 0);
}

static void send_load(struct hputrace *writer, uint64_t time)
{
    hputrace_events(
        writer, &(struct hputrace_event){.time = time, .word = 0x80000000, .kind = HPUTRACE_ISSUE},
        1);
}

static void remove_summaries(void)
{
    RUN_OK("sh", "-c", "rm \"$0\"/*.hpus", scratch(DIRECTORY));
}

Test(summaries, that_are_made_again_count_only_their_own_losses)
{
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = open_writer("s");

    send_small_iop(writer, 0, NULL);
    hputrace_loss(writer, 7);
    send_load(writer, 1000); /* Its IOp is open when the segment ends. */
    cr_assert_eq(hputrace_flush(writer), 0);
    stop(daemon, SIGTERM);
    daemon = start_daemon(NULL);
    send_small_iop(writer, 2, NULL);
    cr_assert_eq(hputrace_close(writer), 0);
    stop(daemon, SIGTERM);
    start_daemon(NULL);
    EVENTUALLY(summarised_events() == 9);
    cr_assert_eq(warning_count(QUERY("iops"), "lost"), 7);
    remove_summaries();
    cr_assert_eq(warning_count(QUERY("iops"), "lost"), 7);
}

/* The IOp began before the tie, and so has no time of day of its own; nor has the loss. */
Test(summaries, place_what_is_undated_on_the_day_that_a_replay_does)
{
    const uint64_t day_ns = 86400 * HPU_SECOND;
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = open_writer("s");

    send_load(writer, 0);
    hputrace_clock(writer, 0, hpu_wall_ns() - 3 * day_ns, 1);
    send_small_iop(writer, 1, NULL);
    hputrace_break(writer);
    hputrace_loss(writer, 7);
    cr_assert_eq(hputrace_close(writer), 0);
    stop(daemon, SIGTERM);
    start_daemon(NULL);
    for (int replayed = 0; replayed < 2; replayed++) {
        yajl_val days = QUERY("history", "--step", "1d");

        assert_column(days, "iops", "1 0 0 0");
        assert_column(days, "lost", "0 0 0 7");
        if (!replayed)
            remove_summaries();
    }
}
