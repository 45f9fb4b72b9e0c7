#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/peer.h"

SUITE(startup);

static void assert_refused(const struct process *daemon, const char *reason)
{
    cr_assert_eq(daemon->status, 1);
    assert_contains(daemon->err, reason);
}

Test(startup, a_stale_socket_is_replaced_and_a_clean_stop_leaves_none)
{
    struct stat status;

    stop(start_daemon(NULL), SIGKILL);
    cr_assert(stat(scratch("socket"), &status) == 0 && (status.st_mode & 0777) == 0660);
    succeeded(stop(start_daemon(NULL), SIGINT));
    cr_assert_neq(access(scratch("socket"), F_OK), 0);
}

Test(startup, a_second_daemon_refuses_a_live_socket_or_data_directory)
{
    start_daemon(NULL);
    assert_refused(RUN("hputraced", "--data-dir", scratch("other")), "another daemon is listening");
    assert_refused(RUN("hputraced", "--data-dir", scratch("data"), "--socket", scratch("second")),
                   "another daemon is using the data directory");
    cr_assert_neq(access(scratch("second"), F_OK), 0);
    RUN_MOCKUP("--iops", "1");
}

Test(startup, a_path_that_is_too_long_or_is_a_file_is_refused)
{
    assert_refused(RUN("hputraced", "--no-record", "--socket", scratch(text("%0108d", 0))),
                   "too long");
    assert_refused(RUN("hputraced", "--no-record", "--socket", write_file("file", "mine", 4)),
                   "not a socket");
    assert_same(read_file(scratch("file"), NULL), "mine");
}

Test(startup, a_private_daemon_leaves_a_real_store_alone)
{
    struct process *daemon = start_daemon(NULL);

    RUN_MOCKUP("--iops", "1");
    succeeded(stop(daemon, SIGTERM));
    assert_refused(RUN("sh", "-c", ": | \"$0\" --private --data-dir \"$1\"", program("hputraced"),
                       scratch("data")),
                   "no streams in it");
    cr_assert_not_null(*segment_paths());
}

Test(startup, a_clean_stop_saves_what_was_not_yet_acknowledged)
{
    struct process *daemon = start_daemon(NULL);
    int fd = peer_greeted();

    peer_send(fd, "{`type`: `open`, `stream`: `s`, `writer`: 5}");
    assert_contains(peer_receive(fd), "opened");
    peer_send(fd, "{`type`: `records`, `seq`: 1, `data`: [[1, 2147483648, 2]]}");
    EVENTUALLY(stream_count("s", "events") == 1);
    succeeded(stop(daemon, SIGTERM));
    assert_contains(peer_receive(fd), "\"ack\", \"seq\"=>1");
    start_daemon(NULL);
    assert_column(QUERY("inflight"), "insn", "LD R0 @0x0");
}

/* The fixtures hold `hputrace-mockup --workload cmp --width 8 --iops 3`, the store's first two IOps
 * pruned. They are never made again: every release must read them as they are. */
Test(startup, reads_a_store_and_a_capture_of_format_1)
{
    RUN_OK("cp", "-r", "tests/fixtures/store-1", scratch("data"));
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream", "capture", "tests/fixtures/capture-1.hpuc");
    RUN_OK("hputrace-feed", "--stream", "truth", "tests/fixtures/format-1.p28");

    for (const char *const *stream = ARGS("stored", "capture"); *stream; stream++) {
        assert_same(rows_text(QUERY("--stream", *stream, "latency", "--batch-size"), NULL),
                    rows_text(QUERY("--stream", "truth", "latency", "--batch-size"), NULL));
        assert_same(rows_text(QUERY("--stream", *stream, "latency"), NULL),
                    rows_text(QUERY("--stream", "truth", "latency"), NULL));
        assert_same(rows_text(QUERY("--stream", *stream, "batches", "--iop", "2"), "start"),
                    rows_text(QUERY("--stream", "truth", "batches", "--iop", "2"), "start"));
        assert_column(QUERY("--stream", *stream, "iops", "--iop", "2"), "label", "CMP 8");
    }
}

/* These hold format-1.json; in the store, only its statistics are left. */
Test(startup, reads_spans_of_format_1_too)
{
    RUN_OK("cp", "-r", "tests/fixtures/span-store-1", scratch("data"));
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream", "capture", "tests/fixtures/span-capture-1.hpuc");

    for (const char *const *stream = ARGS("stored", "capture"); *stream; stream++) {
        yajl_val summary = QUERY("--stream", *stream, "summary", "--by", "name", "--unit", "ns");
        yajl_val steps = QUERY("--stream", *stream, "steps", "--unit", "ns");

        assert_column(summary, "name", "matmul forward gemm");
        assert_column(summary, "sum", "70000 50000 25000");
        assert_column(summary, "self", "70000 20000 25000");
        assert_column(steps, "duration", "100000 80000");
    }
}

/* It holds the events of format-2.b16.zst as event lists, and is never made again either. */
Test(startup, reads_a_store_of_format_2)
{
    RUN_OK("cp", "-r", "tests/fixtures/store-2", scratch("data"));
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream", "truth", "tests/fixtures/format-2.b16.zst");
    cr_assert_gt(stream_count("stored", "events"), 3000);
    assert_same(rows_text(QUERY("--stream", "stored", "events"), NULL),
                rows_text(QUERY("--stream", "truth", "events"), NULL));
}

/* Release 1.2.0 wrote these. `stored` got format-3.p28.zst at 200 MHz, was pruned, and got it again
 * at 400. `board` followed format-3.ring.zst, which has the same three IOps, and its feed was
 * restarted; the capture is its export. `ranks` has only the statistics of a job with a straggler.
 */
Test(startup, reads_a_store_and_a_capture_of_format_3)
{
    RUN_OK("cp", "-r", "tests/fixtures/store-3", scratch("data"));
    start_daemon(NULL);
    assert_column(QUERY("name"), "label", "CMP_GT/LT 8");
    RUN_OK("hputrace-feed", "--stream", "truth", "tests/fixtures/format-3.p28.zst");
    RUN_OK("hputrace-feed", "--stream", "capture", "tests/fixtures/capture-3.hpuc");

    yajl_val truth = QUERY("--stream", "truth", "iops", "--unit", "ns");
    yajl_val kinds = QUERY("--stream", "stored", "iops", "--by", "label", "--unit", "ns");
    assert_column(kinds, "label", "CMP_GT/LT 8");
    assert_column(kinds, "count", "6");
    cr_assert_float_eq(cell_real(kinds, 0, "sum"), (2 + 1) * total_real(truth, "span"), 1);
    assert_column(QUERY("--stream", "stored", "incidents"), "kind", "unwatched parameters");
    assert_column(QUERY("--stream", "board", "incidents"), "kind", "unwatched unwatched");
    cr_assert_eq(total_int(QUERY("--stream", "ranks", "steps"), "straggler"), 2);

    /* The stream still knows that it has all of this ring. */
    RUN_OK("zstd", "-d", "tests/fixtures/format-3.ring.zst", "-o", scratch("ring"));
    struct process *feed =
        start(ARGS("hputrace-feed", "--stream", "board", "--device", scratch("ring"), "--backlog"));
    EVENTUALLY(cell(QUERY("--stream", "board", "incidents"), 1, "duration")->type != yajl_t_null);
    succeeded(stop(feed, SIGTERM));
    for (const char *const *stream = ARGS("board", "capture"); *stream; stream++)
        assert_same(rows_text(QUERY("--stream", *stream, "iops", "--unit", "ns"), NULL),
                    rows_text(truth, NULL));
}
