#include <signal.h>

#include "tests/support/peer.h"

SUITE(library);

static struct hputrace *writer_with(enum hputrace_option option, uint64_t value)
{
    struct hputrace *writer = hputrace_new("s");

    cr_assert(hputrace_set(writer, option, value) == 0 &&
              hputrace_set(writer, HPUTRACE_BUFFER_BYTES, 1 << 18) == 0 &&
              hputrace_set_socket(writer, scratch("socket")) == 0);
    return writer;
}

static void send_many(struct hputrace *writer, uint64_t first, uint64_t count)
{
    for (uint64_t i = first; i < first + count; i++)
        if (send_small_iop(writer, i, i % 100 ? NULL : "a label") < 0)
            cr_assert_fail("%s", hputrace_error(writer));
}

Test(library, with_no_daemon_says_where_it_looked_and_what_to_do)
{
    struct hputrace *writer = writer_with(HPUTRACE_PATIENCE_MS, 60000);

    cr_assert_eq(hputrace_open(writer), -1);
    assert_contains(hputrace_error(writer), scratch("socket"));
    assert_contains(hputrace_error(writer), "hputraced");
    cr_assert_eq(hputrace_label(writer, "x"), -1);
    hputrace_free(writer);
    cr_assert_eq(hputrace_events(NULL, NULL, 0), -1);
}

Test(library, a_small_buffer_slows_the_writer_and_drops_nothing)
{
    start_daemon(NULL);
    struct hputrace *writer = writer_with(HPUTRACE_NEVER_WAIT, 0);

    cr_assert_eq(hputrace_open(writer), 0);
    send_many(writer, 0, 100000);
    cr_assert_eq(hputrace_close(writer), 0);
    hputrace_free(writer);
    cr_assert(stream_count("s", "instructions") == 100000 && stream_count("s", "lost") == 0);
}

Test(library, one_that_never_waits_reports_exactly_what_it_dropped)
{
    struct hputrace *writer = writer_with(HPUTRACE_NEVER_WAIT, 1);

    cr_assert(hputrace_set(writer, HPUTRACE_PATIENCE_MS, 60000) == 0 && hputrace_open(writer) == 0);
    send_many(writer, 0, 100000);
    start_daemon(NULL);
    EVENTUALLY(stream_count("s", "lost") > 0);
    cr_assert_eq(hputrace_close(writer), 0, "%s", hputrace_error(writer));
    hputrace_free(writer);
    cr_assert_eq(stream_count("s", "events") + stream_count("s", "lost"), 400000);
    cr_assert_leq(stream_count("s", "events"), (1 << 18) / 16);
}

Test(library, gives_up_on_a_daemon_that_stays_away)
{
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = writer_with(HPUTRACE_PATIENCE_MS, 500);

    EVENTUALLY(hputrace_open(writer) == 0);
    stop(daemon, SIGKILL);
    send_many(writer, 0, 1);
    cr_assert_eq(hputrace_close(writer), -1);
    assert_contains(hputrace_error(writer), "gave up on stream s");
    hputrace_free(writer);
}

Test(library, repeats_its_parameters_to_a_daemon_that_has_forgotten_them)
{
    struct process *daemon = DAEMON("--no-record");
    struct hputrace *writer = open_writer("s");

    cr_assert_eq(hputrace_params(writer, 250, 0, 16, 0), 0);
    send_many(writer, 0, 3);
    cr_assert_eq(hputrace_flush(writer), 0);
    stop(daemon, SIGKILL);
    send_many(writer, 3, 2);
    DAEMON("--no-record");
    cr_assert_eq(hputrace_close(writer), 0);
    cr_assert(stream_count("s", "iops") == 2 && stream_count("s", "batch_capacity") == 16 &&
              stream_count("s", "freq_mhz") == 250);
}
