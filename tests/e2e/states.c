#include <signal.h>

#include "clients/lib/writer.h"
#include "tests/support/peer.h"

SUITE(states);

static const struct hputrace_event ONE_INSTRUCTION[] = {
    {.word = 0x80000000, .kind = HPUTRACE_ISSUE},
    {.time = 9, .word = 0x80000000, .kind = HPUTRACE_RETIRE}};

Test(states, a_hung_mockup_is_stalled_a_killed_one_lost_and_a_finished_one_closed)
{
    struct process *daemon = DAEMON("--stall-after", "300ms");
    struct process *hung = MOCKUP("--stream", "s", "--stall-after-iops", "2");

    EVENTUALLY(stream_is("s", "stalled"));
    yajl_val stuck = QUERY("inflight");
    cr_assert_eq(cell_int(stuck, 0, "iop"), 2);
    EVENTUALLY(strstr(read_file(daemon->err_path, NULL), "stream s is stalled"));
    assert_contains(read_file(daemon->err_path, NULL),
                    text("oldest in %s: %s", scalar_text(cell(stuck, 0, "unit")),
                         scalar_text(cell(stuck, 0, "insn"))));

    stop(hung, SIGKILL);
    EVENTUALLY(stream_is("s", "feed-lost"));
    RUN_MOCKUP("--stream", "s", "--iops", "1");
    cr_assert(stream_is("s", "closed"));
}

Test(states, a_stall_clears_by_itself_and_no_work_is_idle)
{
    struct process *daemon = DAEMON("--stall-after", "100ms");
    struct hputrace *writer = open_writer("s");

    cr_assert(stream_is("s", "idle"));
    cr_assert_eq(hputrace_events(writer, ONE_INSTRUCTION, 1), 0);
    EVENTUALLY(strstr(read_file(daemon->err_path, NULL), "is stalled"));
    cr_assert_eq(hputrace_events(writer, ONE_INSTRUCTION + 1, 1), 0);
    EVENTUALLY(stream_is("s", "idle"));
    assert_contains(read_file(daemon->err_path, NULL), "no longer stalled");
}

Test(states, a_silent_feed_is_lost_and_not_stalled_even_if_its_heartbeat_returns_first)
{
    struct process *daemon = DAEMON("--stall-after", "2900ms");
    struct hputrace *writer = open_writer("s");

    cr_assert_eq(hputrace_events(writer, ONE_INSTRUCTION, 1), 0);
    hpu_writer_pause_heartbeat(writer, true);
    EVENTUALLY(stream_is("s", "feed-lost"));
    EVENTUALLY(strstr(column_text(QUERY("incidents"), "detail"), "no heartbeat"));
    hpu_writer_pause_heartbeat(writer, false);
    EVENTUALLY(!stream_is("s", "feed-lost"));
    cr_assert_eq(hputrace_events(writer, ONE_INSTRUCTION + 1, 1), 0);
    EVENTUALLY(stream_count("s", "events") == 2);
    cr_assert_null(strstr(read_file(daemon->err_path, NULL), "stalled"));
    assert_column(QUERY("incidents"), "kind", "unwatched");
    cr_assert_gt(cell_real(QUERY("incidents", "--unit=s"), 0, "duration"), 3);
}

Test(states, a_partial_capture_shows_what_was_in_flight)
{
    yajl_val answer = QUERY("--file", sample("hardware/p28-v80-partial.bin"), "inflight");

    cr_assert_eq(row_count(answer), 17);
    cr_assert_eq(total_int(answer, "waiting"), 75 - 29);
}
