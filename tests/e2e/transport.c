/* What a writer sends arrives the same, however it is sent and folded. */
#include <signal.h>

#include "tests/support/peer.h"
#include "tests/support/scripted.h"

SUITE(transport);

static void feed(const char *stream, const char *setting)
{
    RUN_OK("env", setting, program("hputrace-feed"), "--stream", stream, scratch("trace.bin"));
}

Test(transport, gives_the_same_answers_with_or_without_vectors)
{
    require_vectors();
    RUN_OK("hputrace-mockup", "--workload=varied", "--jitter=3", "--iops=160", "--output",
           scratch("trace.bin"));

    struct process *daemon = start_daemon(NULL);
    feed("vectors", "HPUTRACE_VECTORS=yes");
    const char *answers = stream_tables("vectors");
    cr_assert_eq(stream_count("vectors", "events"), size_of(scratch("trace.bin")) / 16);

    succeeded(stop(daemon, SIGTERM));
    setenv("HPUTRACE_VECTORS", "no", 1);
    start_daemon(NULL);
    feed("plain", "HPUTRACE_VECTORS=no");
    assert_same(stream_tables("plain"), answers);
    assert_same(stream_tables("vectors"), answers);
}

Test(transport, a_writer_that_asks_for_slots_goes_on_with_the_socket)
{
    DAEMON("--no-record");

    const int writer = peer_greeted();
    peer_send(writer, "{`type`: `open`, `stream`: `old`, `slots`: true}");
    assert_contains(peer_receive(writer), "opened");
    peer_send(writer, "{`type`: `records`, `seq`: 1, `data`: [[5, 2147483648, 2]]}");
    assert_contains(peer_receive(writer), "ack");
    cr_assert_eq(stream_count("old", "events"), 1);
}
