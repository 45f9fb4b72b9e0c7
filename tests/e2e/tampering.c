/* What happens to a store from outside: files cut, copied and removed, and a clock set back. */
#include <signal.h>
#include <unistd.h>

#include "base/random.h"
#include "daemon/store/ledger.h"
#include "tests/support/peer.h"

SUITE(tampering);

/* Each IOp is four events, in a frame of its own. */
static void write_iops(const char *stream, uint64_t count, const char *label)
{
    struct hputrace *writer = open_writer(stream);

    for (uint64_t i = 0; i < count; i++)
        cr_assert(send_small_iop(writer, i, label) == 0 && hputrace_flush(writer) == 0);
    cr_assert_eq(hputrace_close(writer), 0, "%s", hputrace_error(writer));
}

static const char *stop_cleanly(struct process *daemon)
{
    return succeeded(stop(daemon, SIGTERM))->err;
}

/* Cuts one of `count` sealed segments of 20 IOps to `halves` halves, or removes it if that is -1.
 */
static void assert_loss_is_counted_once(size_t count, size_t victim, int halves)
{
    RUN_OK("rm", "-rf", scratch("data"));
    for (size_t i = 0; i < count; i++) {
        struct process *daemon = start_daemon(NULL);

        write_iops("s", 20, NULL);
        stop_cleanly(daemon);
    }

    const char *path = segment_paths()[victim];
    cr_assert_eq(halves < 0 ? unlink(path) : truncate(path, size_of(path) * halves / 2), 0);
    for (int start = 0; start < 2; start++) {
        struct process *daemon = start_daemon(NULL);
        int64_t left = (int64_t)row_count(QUERY("events")),
                written = 80 * (int64_t)count + 4 * start;

        cr_assert_lt(left, written);
        cr_assert_eq(stream_count("s", "events"), written);
        cr_assert_eq(stream_count("s", "lost"), written - left, "segment %zu of %zu", victim,
                     count);
        cr_assert_gt(warning_count(QUERY("iops", "--iop", "0"), "corrupt"), 0);

        yajl_val incidents = QUERY("incidents");
        assert_same(scalar_text(cell(incidents, find_row(incidents, "kind", "loss"), "detail")),
                    text("at least %d records were lost", (int)(written - left)));
        cr_assert_null(strstr(strstr(column_text(incidents, "kind"), "loss") + 1, "loss"));
        write_iops("s", 1, NULL);
        cr_assert_eq(strstr(stop_cleanly(daemon), "records are lost") != NULL, start == 0);
    }
}

Test(tampering, a_sealed_segment_cut_in_half_is_counted_as_lost)
{
    for (size_t victim = 0; victim < 3; victim++)
        assert_loss_is_counted_once(3, victim, 1);
    assert_loss_is_counted_once(1, 0, 1);
}

Test(tampering, so_is_one_cut_to_nothing)
{
    for (size_t victim = 0; victim < 3; victim++)
        assert_loss_is_counted_once(3, victim, 0);
    assert_loss_is_counted_once(1, 0, 0);
}

Test(tampering, and_one_that_is_removed)
{
    assert_loss_is_counted_once(3, 1, -1);
    assert_loss_is_counted_once(3, 2, -1);
}

Test(tampering, an_emptied_stream_of_the_first_release_is_logged)
{
    RUN_OK("cp", "-r", "tests/fixtures/store-1", scratch("data"));

    const char *path = *segment_paths();
    cr_assert_eq(truncate(path, 0), 0);
    assert_contains(stop_cleanly(start_daemon(NULL)), text("%s holds nothing", path));
}

Test(tampering, no_position_is_counted_as_lost_twice)
{
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct hpu_ledger ledger = {0};
        bool lost[2000] = {false}, forgetful = false;

        for (int i = 0; i < 80; i++) {
            uint64_t from = hpu_random_below(&seed, 1900), fresh = 0;
            struct hpu_hole hole = {from, from + 1 + hpu_random_below(&seed, 1 + round / 2)};

            for (uint64_t at = hole.from; at < hole.to; at++) {
                fresh += !lost[at];
                lost[at] = true;
            }

            uint64_t counted = hpu_ledger_add_hole(&ledger, hole);
            cr_assert(forgetful ? counted <= fresh : counted == fresh);
            forgetful |= ledger.hole_count == HPU_HOLES_REMEMBERED;
        }
    }
}

static void set_clock_back(off_t hours)
{
    cr_assert_eq(truncate(scratch("clock"), hours * 3600), 0);
}

static struct process *start_with_a_clock(void)
{
    use_faulty_disk();
    setenv("FAULT_CLOCK", write_file("clock", "", 0), 1);
    return start_daemon(NULL);
}

Test(tampering, ranges_find_their_rows_after_the_clock_is_set_back)
{
    struct process *daemon = start_with_a_clock();

    write_iops("s", 1, "a");
    stop_cleanly(daemon);
    daemon = start_daemon(NULL);

    /* These two would share a frame. */
    struct hputrace *writer = open_writer("s");
    cr_assert_eq(send_small_iop(writer, 0, "b"), 0);
    EVENTUALLY(stream_count("s", "iops") == 2);
    set_clock_back(2);
    cr_assert(send_small_iop(writer, 1, "c") == 0 && hputrace_close(writer) == 0);
    for (int start = 0; start < 3; start++) {
        yajl_val early = QUERY("iops", "--until", "1h");

        assert_column(early, "label", "c");
        cr_assert_eq(warning_count(early, "clock-set-back"), 8);
        assert_column(QUERY("iops", "--since", "1h"), "label", "a b");
        stop(daemon, start ? SIGTERM : SIGKILL);
        daemon = start_daemon(NULL);
    }

    /* What is gone is dated later than what was written last. */
    QUERY("prune", "--stream", "s");
    cr_assert_eq(warning_count(QUERY("iops", "--since", "1h"), "pruned"), 12);
}

Test(tampering, an_export_of_a_growing_stream_keeps_what_is_dated_in_the_future)
{
    struct process *daemon = start_with_a_clock();
    struct hputrace *writer = open_writer("s");

    cr_assert(send_small_iop(writer, 0, NULL) == 0 && hputrace_flush(writer) == 0);
    set_clock_back(2);
    cr_assert(send_small_iop(writer, 1, NULL) == 0 && hputrace_flush(writer) == 0);
    /* An export asks for all until the present, which for this daemon is two hours ago. */
    assert_column(QUERY("iops", "--until", "2h"), "iop", "0 1");
    cr_assert_eq(hputrace_close(writer), 0);
    stop_cleanly(daemon);
}

Test(tampering, the_default_stream_is_the_last_written_whatever_the_clock_says)
{
    struct process *daemon = start_with_a_clock();

    write_iops("second", 1, "x");
    write_iops("first", 1, "first");
    set_clock_back(2);
    write_iops("second", 1, "second");
    assert_column(QUERY("iops"), "label", "x second");
    stop_cleanly(daemon);
    start_daemon(NULL);
    assert_column(QUERY("iops"), "label", "x second");
}

Test(tampering, a_delete_that_fails_leaves_the_stream_whole)
{
    use_faulty_disk();
    setenv("FAULT_READ_ONLY", scratch("read-only"), 1);

    struct process *daemon = start_daemon(NULL);
    write_iops("s", 1, "old");
    write_file("read-only", "", 0);

    const struct process *refused = RUN("hputrace-query", "delete", "--stream", "s");
    cr_assert_eq(refused->status, 1);
    assert_contains(refused->err, "is not deleted");
    assert_column(QUERY("iops"), "label", "old");
    unlink(scratch("read-only"));
    write_iops("s", 1, "new");
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    assert_column(QUERY("streams"), "name", "s");
    assert_column(QUERY("iops"), "label", "old new");
    QUERY("delete", "--stream", "s");
    cr_assert_null(*segment_paths());
}

Test(tampering, a_copied_stream_gets_a_name_of_its_own_and_keeps_it)
{
    struct process *daemon = start_daemon(NULL);

    write_iops("s", 1, "a");
    RUN_OK("cp", "-r", scratch("data/streams/0000000001"), scratch("data/streams/0000000002"));
    write_iops("s", 1, "b");
    write_iops("other", 1, "c");
    stop_cleanly(daemon);

    daemon = start_daemon(NULL);
    write_iops("s~2", 1, "d");
    assert_contains(stop(daemon, SIGKILL)->err, "two streams are named s");
    start_daemon(NULL);
    assert_column(QUERY("streams"), "name", "s s~2 other");
    assert_column(QUERY("iops", "--stream", "s"), "label", "a b");
    assert_column(QUERY("iops", "--stream", "s~2"), "label", "a d");
    assert_column(QUERY("iops", "--stream", "other"), "label", "c");
}

static void pause_daemon(const struct process *daemon)
{
    kill(daemon->pid, SIGSTOP);
    EVENTUALLY(strstr(read_file(text("/proc/%d/status", (int)daemon->pid), NULL), "(stopped)"));
}

Test(tampering, a_daemon_claims_its_directory_again_when_it_is_removed)
{
    struct process *daemon = start_daemon(NULL);

    write_iops("s", 2, "old");
    pause_daemon(daemon);
    RUN_OK("rm", "-r", scratch("data"));
    kill(daemon->pid, SIGCONT);
    EVENTUALLY(*segment_paths());
    assert_contains(
        RUN("hputraced", "--socket", scratch("second"), "--data-dir", scratch("data"))->err,
        "another daemon is using");
    write_iops("s", 1, "new");
    assert_contains(stop(daemon, SIGKILL)->err, "was removed");
    start_daemon(NULL);
    assert_column(QUERY("iops"), "label", "new");
    cr_assert_eq(warning_count(QUERY("iops"), "pruned"), 8);
    cr_assert_eq(stream_count("s", "iops"), 3);
}

Test(tampering, and_touches_nothing_if_another_daemon_was_quicker)
{
    struct process *first = start_daemon(NULL);

    write_iops("mine", 2, NULL);
    pause_daemon(first);
    RUN_OK("rm", "-r", scratch("data"));

    struct process *second =
        start(ARGS("hputraced", "--socket", scratch("second"), "--data-dir", scratch("data")));
    EVENTUALLY(strstr(read_file(second->err_path, NULL), "is listening"));
    RUN_MOCKUP("--socket", scratch("second"), "--stream", "theirs", "--iops", "3");
    stop_cleanly(second);
    RUN_OK("cp", "-r", scratch("data"), scratch("before"));

    kill(first->pid, SIGCONT);
    assert_contains(finish(MOCKUP("--stream", "mine", "--iops", "1"))->err, "another daemon");
    cr_assert_eq(finish(MOCKUP("--stream", "fresh", "--iops", "1"))->status, 1);
    cr_assert_eq(row_count(QUERY("iops", "--stream", "mine")), 0);
    cr_assert_eq(RUN("hputrace-query", "prune", "--stream", "mine")->status, 1);
    QUERY("delete", "--stream", "mine");
    stop_cleanly(first);
    RUN_OK("diff", "-r", scratch("data"), scratch("before"));
}
