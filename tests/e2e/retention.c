#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "tests/support/peer.h"

SUITE(retention);

static int64_t bytes_on_disk(void)
{
    int64_t total = 0;
    struct stat status;

    for (char **path = segment_paths(); *path; path++)
        total += stat(*path, &status) == 0 ? status.st_size : 0;
    return total;
}

static const char *statistics(const char *stream)
{
    return text("%s%s", rows_text(QUERY("--stream", stream, "latency"), NULL),
                rows_text(QUERY("--stream", stream, "latency", "--batch-size"), NULL));
}

Test(retention, by_size_removes_the_oldest_and_keeps_lifetime_statistics)
{
    struct process *daemon = DAEMON("--retain-size", "1MiB");

    RUN_MOCKUP("--stream", "old", "--iops", "20");
    const char *old = statistics("old");
    RUN_MOCKUP("--stream", "new", "--workload", "add", "--width", "64", "--jitter", "3", "--iops",
               "2000");
    EVENTUALLY(bytes_on_disk() <= 1 << 20 && row_count(QUERY("--stream", "old", "iops")) == 0);

    yajl_val kept = QUERY("--stream", "new", "iops");
    cr_assert(warning_count(kept, "pruned") > 0 && cell_int(kept, 0, "iop") > 0);
    cr_assert_eq(cell_int(kept, row_count(kept) - 1, "iop"), 1999);
    assert_same(warning_codes(kept), "pruned");
    cr_assert_gt(warning_count(QUERY("--stream", "new", "iops", "--since", "@0"), "pruned"), 0);
    assert_same(warning_codes(QUERY("--stream", "new", "iops", "--iop", "1999")), "");

    const char *new = statistics("new");
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    assert_same(statistics("old"), old);
    assert_same(statistics("new"), new);
    cr_assert_eq(stream_count("new", "iops"), 2000);
}

Test(retention, a_segment_that_cannot_be_removed_does_not_keep_the_others)
{
    DAEMON("--retain-size", "512KiB");
    RUN_MOCKUP("--stream", "stuck", "--iops", "1");

    const char *path = *segment_paths();
    cr_assert(unlink(path) == 0 && mkdir(path, 0700) == 0);
    RUN_MOCKUP("--stream", "new", "--workload", "add", "--width", "64", "--jitter", "3", "--iops",
               "2000");
    EVENTUALLY(bytes_on_disk() <= 600 << 10);
    cr_assert_gt(warning_count(QUERY("--stream", "new", "iops"), "pruned"), 0);
}

Test(retention, by_age_empties_a_stream_that_nobody_writes)
{
    struct process *daemon = start_daemon(NULL);

    RUN_MOCKUP("--stream", "s", "--iops", "5");
    const char *before = statistics("s");
    succeeded(stop(daemon, SIGINT));
    daemon = DAEMON("--retain-time", "1h");
    cr_assert_eq(row_count(QUERY("iops")), 5);
    succeeded(stop(daemon, SIGTERM));
    DAEMON("--retain-time", "200ms");
    EVENTUALLY(row_count(QUERY("iops")) == 0);
    assert_same(statistics("s"), before);
}

Test(retention, prune_keeps_statistics_and_delete_keeps_nothing)
{
    struct process *daemon = start_daemon(NULL);

    RUN_MOCKUP("--stream", "s", "--iops", "30");
    const char *before = statistics("s");
    cr_assert_gt(cell_int(QUERY("prune", "--stream", "s"), 0, "freed_bytes"), 0);
    stop(daemon, SIGKILL);
    daemon = start_daemon(NULL);
    assert_same(statistics("s"), before);
    cr_assert_eq(warning_count(QUERY("events"), "pruned"), stream_count("s", "events"));
    assert_same(warning_codes(QUERY("iops", "--iop", "30")), "");
    assert_same(warning_codes(QUERY("iops", "--since", "1ms")), "");

    struct hputrace *writer = open_writer("s");
    cr_assert(send_small_iop(writer, 0, NULL) == 0 && hputrace_flush(writer) == 0);
    assert_column(QUERY("iops"), "iop", "30");
    assert_contains(RUN("hputrace-query", "delete", "--stream", "s")->err, "has a writer");
    cr_assert_eq(hputrace_close(writer), 0);

    QUERY("delete", "--stream", "s");
    cr_assert_null(*segment_paths());
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    cr_assert_eq(row_count(QUERY("streams")), 0);
}

/* A file's time starts at 0 each time that it is fed. */
static void assert_every_answer_tells_of(int64_t pruned)
{
    static const char *const commands[] = {"iops", "batches", "instructions", "events"};
    const char *warning = text("the first %d records are no longer stored", (int)pruned);

    for (size_t i = 0; i < HPU_COUNT(commands); i++) {
        cr_assert_eq(warning_count(QUERY(commands[i], "--limit", "1"), "pruned"), pruned);
        cr_assert_eq(
            warning_count(QUERY(commands[i], "--limit", "1", "--since", "@5000"), "pruned"),
            pruned);
    }
    assert_contains(RUN_OK("hputrace-query", "sql", "SELECT count(*) FROM iops")->err, warning);
    for (const char *const *format = ARGS("chrome", "sqlite", "capture"); *format; format++)
        assert_contains(
            RUN_OK("hputrace-query", "export", "--to", *format, "--output", scratch(*format))->err,
            warning);
}

Test(retention, what_is_gone_is_told_by_position_and_not_by_time)
{
    struct process *daemon = start_daemon(NULL);

    RUN_OK("hputrace-mockup", "--workload", "add", "--iops", "4", "--output", scratch("trace"));
    RUN_OK("hputrace-feed", "--stream", "s", scratch("trace"));
    int64_t events = stream_count("s", "events");
    QUERY("prune", "--stream", "s");
    RUN_OK("hputrace-feed", "--stream", "s", scratch("trace"));
    assert_column(QUERY("iops"), "iop", "4 5 6 7");
    assert_every_answer_tells_of(events);
    assert_same(warning_codes(QUERY("iops", "--iop", "4")), "");

    succeeded(stop(daemon, SIGTERM));
    daemon = DAEMON("--retain-time", "1ms");
    EVENTUALLY(row_count(QUERY("iops")) == 0);
    succeeded(stop(daemon, SIGTERM));
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream", "s", scratch("trace"));
    assert_every_answer_tells_of(2 * events);
}

static void write_spans(uint64_t count, uint64_t *seed)
{
    struct hputrace *writer = hputrace_new_spans("names");

    cr_assert_eq(hputrace_open(writer), 0);
    for (uint64_t i = 0; i < count; i++) {
        hputrace_begin(writer, text("%llx%llx", (unsigned long long)hpu_random(seed),
                                    (unsigned long long)hpu_random(seed)));
        hputrace_end(writer);
    }
    cr_assert_eq(hputrace_close(writer), 0, "%s", hputrace_error(writer));
    hputrace_free(writer);
}

static const char *newest_segment(void)
{
    char **path = segment_paths();

    while (path[1])
        path++;
    return *path;
}

Test(retention, a_large_state_is_not_copied_for_a_few_spans_and_evicts_nothing)
{
    struct process *daemon = start_daemon(NULL);
    uint64_t seed = 1;

    RUN_MOCKUP("--stream", "board", "--iops", "3");
    write_spans(20000, &seed);
    QUERY("prune", "--stream", "names");
    int64_t state = size_of(newest_segment());
    succeeded(stop(daemon, SIGTERM));

    /* Room for less than one copy, and for less than two. */
    for (int64_t halves = 1; halves <= 3; halves += 2) {
        daemon = DAEMON("--retain-size", text("%d", (int)(state * halves / 2)));
        EVENTUALLY(bytes_on_disk() < state + state * halves / 2);
        write_spans(1, &seed);
        EVENTUALLY(bytes_on_disk() < state + state * halves / 2);

        const char *segment = newest_segment();
        for (int i = 0; i < 20; i++)
            write_spans(1, &seed);
        cr_assert_eq(row_count(QUERY("--stream", "board", "iops")), 3);
        assert_same(newest_segment(), segment);
        cr_assert_lt(size_of(segment), state * 11 / 10);
        succeeded(stop(daemon, SIGTERM));
    }
}

Test(retention, a_streams_name_never_becomes_a_path)
{
    const char *name = "../../escaped\n/x";

    start_daemon(NULL);
    RUN_MOCKUP("--stream", name, "--iops", "1");
    cr_assert(stream_is(name, "closed"));
    assert_same(RUN_OK("find", scratch(""), "-name", "*escaped*")->out, "");
    assert_same(*segment_paths(), scratch("data/streams/0000000001/0000000001.hpuc"));
}

Test(retention, only_a_streams_creator_and_root_may_change_it)
{
    if (geteuid() != 0)
        skip_test("acting as other users takes root");
    require_program("setpriv");
    RUN_OK("cp", program("hputrace-mockup"), program("hputrace-query"), scratch(""));
    RUN_OK("chmod", "-R", "a+rX", scratch(""));

    struct process *daemon = start_daemon(NULL);
    const char *const *write =
        ARGS("hputrace-mockup", "--stream", "s", "--iops", "1", "--rate", "max");
    succeeded(as_user("61001", write));
    succeeded(stop(daemon, SIGTERM));
    start_daemon(NULL);

    assert_contains(as_user("61002", write)->err, "belongs to user 61001");
    assert_contains(as_user("61002", ARGS("hputrace-query", "prune", "--stream", "s"))->err,
                    "belongs to");
    assert_contains(as_user("61002", ARGS("hputrace-query", "delete", "--stream", "s"))->err,
                    "belongs to");
    succeeded(as_user("61002", ARGS("hputrace-query", "iops")));
    cr_assert_eq(row_count(QUERY("iops")), 1);
    RUN_MOCKUP("--stream", "s", "--iops", "1");
    succeeded(as_user("61001", ARGS("hputrace-query", "delete", "--stream", "s")));
}

static void record_twice(void)
{
    struct process *daemon = start_daemon(NULL);

    RUN_MOCKUP("--stream", "s", "--iops", "24");
    stop(daemon, SIGTERM);
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "24");
}

/* A link to itself stops root too. */
static void make_unreadable(const char *path)
{
    cr_assert(rename(path, scratch("saved")) == 0 && symlink(path, path) == 0);
}

Test(retention, the_summaries_of_a_segment_that_cannot_be_read_give_its_history)
{
    record_twice();
    make_unreadable(*segment_paths());
    RUN_OK("hputrace-query", "prune", "--stream", "s");
    cr_assert_eq(total_int(QUERY("history"), "iops"), 48);
    assert_same(warning_codes(QUERY("history")), "");
}

Test(retention, without_summaries_such_a_segment_stays_until_it_can_be_read)
{
    record_twice();

    const char *path = *segment_paths();
    make_unreadable(path);
    cr_assert_eq(unlink(text("%.*ss", (int)strlen(path) - 1, path)), 0);

    const struct process *refused = RUN("hputrace-query", "prune", "--stream", "s");
    cr_assert_eq(refused->status, 1);
    assert_contains(refused->err, path);
    cr_assert_eq(rename(scratch("saved"), path), 0);
    RUN_OK("hputrace-query", "prune", "--stream", "s");
    cr_assert_eq(total_int(QUERY("history"), "iops"), 48);
}

Test(retention, a_long_prune_lets_another_stream_be_recorded)
{
    for (int segment = 0; segment < 30; segment++) {
        struct process *daemon = start_daemon(NULL);
        struct hputrace *writer = open_writer("old");

        send_small_iop(writer, (uint64_t)segment, NULL);
        cr_assert_eq(hputrace_close(writer), 0);
        stop(daemon, SIGTERM);
    }
    RUN_OK("sh", "-c", "rm \"$0\"/*/*.hpus", scratch("data/streams"));
    use_faulty_disk();
    setenv("FAULT_SLOW", scratch("slow"), 1);
    start_daemon(NULL);
    cr_assert_eq(truncate(write_file("slow", "", 0), 40), 0);

    char **old = segment_paths();
    struct process *prune = start(ARGS("hputrace-query", "prune", "--stream", "old"));
    EVENTUALLY(access(old[0], F_OK) < 0);

    struct hputrace *writer = open_writer("new");
    send_small_iop(writer, 0, NULL);
    cr_assert_eq(hputrace_close(writer), 0);
    cr_assert_eq(access(old[29], F_OK), 0, "the writer has waited for the whole prune");

    unlink(scratch("slow"));
    succeeded(finish(prune));
    cr_assert_eq(row_count(QUERY("--stream", "old", "iops")), 0);
    cr_assert_eq(total_int(QUERY("--stream", "old", "history"), "iops"), 30);
}

Test(retention, a_streams_directory_reads_as_its_segments_in_order)
{
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = open_writer("s");

    send_small_iop(writer, 9, "first"); /* The counter is higher here than in the next segment. */
    cr_assert_eq(hputrace_close(writer), 0);
    stop(daemon, SIGTERM);
    daemon = start_daemon(NULL);
    writer = open_writer("s");
    send_small_iop(writer, 0, "second");
    cr_assert_eq(hputrace_close(writer), 0);
    stop(daemon, SIGTERM);
    RUN_OK("sh", "-c", "cp tests/fixtures/history-1/streams/*/*.hpu[oh] \"$0\"",
           scratch("data/streams/0000000001"));

    yajl_val iops = QUERY("--file", scratch("data/streams/0000000001"), "iops");
    assert_column(iops, "label", "first second");
    assert_same(warning_codes(iops), "");
}
