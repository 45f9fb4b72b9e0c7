/* A writer's messages through shared memory, and what a writer that lies can do. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/socket.h"
#include "tests/support/peer.h"
#include "tests/support/scripted.h"

SUITE(transport);

static void feed(const char *stream, const char *setting)
{
    RUN_OK("env", setting, program("hputrace-feed"), "--stream", stream, scratch("trace.bin"));
}

static bool shares_memory(const struct process *daemon)
{
    return strstr(read_file(text("/proc/%d/maps", daemon->pid), NULL), "memfd:hputrace");
}

Test(transport, gives_the_same_answers_with_or_without_shared_memory_and_vectors)
{
    RUN_OK("hputrace-mockup", "--workload=varied", "--jitter=3", "--iops=160", "--output",
           scratch("trace.bin"));

    struct process *daemon = start_daemon(NULL);
    feed("shared", "HPUTRACE_SHARED_MEMORY=yes");
    feed("socket", "HPUTRACE_SHARED_MEMORY=no");
    const char *answers = stream_tables("shared");
    assert_same(stream_tables("socket"), answers);
    cr_assert_eq(stream_count("shared", "events"), size_of(scratch("trace.bin")) / 16);

    succeeded(stop(daemon, SIGTERM));
    setenv("HPUTRACE_VECTORS", "no", 1);
    start_daemon(NULL);
    feed("plain", "HPUTRACE_VECTORS=no");
    assert_same(stream_tables("plain"), answers);
    assert_same(stream_tables("shared"), answers);
}

Test(transport, the_library_shares_memory_unless_told_not_to_and_gives_it_back)
{
    const struct process *daemon = DAEMON("--no-record");
    struct hputrace *writer = open_writer("a");

    cr_assert(shares_memory(daemon));
    cr_assert_eq(hputrace_close(writer), 0);
    EVENTUALLY(!shares_memory(daemon));
    setenv("HPUTRACE_SHARED_MEMORY", "no", 1);
    open_writer("b");
    cr_assert(!shares_memory(daemon));
}

struct writer {
    int fd, memory_fd;
};

static struct writer open_with_slots(const char *stream)
{
    struct writer writer = {peer_greeted(), -1};
    uint32_t length = 0;
    char offer[128];

    peer_send(writer.fd, text("{`type`: `open`, `stream`: `%s`, `slots`: true}", stream));
    poll(&(struct pollfd){.fd = writer.fd, .events = POLLIN}, 1, -1);
    hpu_socket_receive_descriptor(writer.fd, &length, sizeof length, &writer.memory_fd);
    cr_assert(writer.memory_fd >= 0 && length < sizeof offer &&
              read(writer.fd, offer, length) == length);
    assert_contains(peer_receive(writer.fd), "opened");
    return writer;
}

/* Puts the message in the first slot, and claims `extra` bytes more. Returns the reply. */
static const char *send_by_slot(const char *stream, const char *json, int extra)
{
    const struct writer writer = open_with_slots(stream);
    struct hpu_buf bytes = {0};

    script_pack(&bytes, json);
    cr_assert_eq(pwrite(writer.memory_fd, bytes.data, bytes.size, 0), (ssize_t)bytes.size);
    cr_assert_lt(ftruncate(writer.memory_fd, 0), 0);
    close(writer.memory_fd);
    peer_send(writer.fd, text("{`type`: `slot`, `size`: %d}", (int)bytes.size + extra));
    hpu_buf_fini(&bytes);
    return peer_receive(writer.fd);
}

Test(transport, a_writer_that_lies_harms_only_itself)
{
    const char *const records = "{`type`: `records`, `seq`: 1, `data`: [[5, 2147483648, 2]]}";

    DAEMON("--no-record");
    struct hputrace *honest = open_writer("honest");

    assert_contains(send_by_slot("good", records, 0), "ack");
    cr_assert_eq(stream_count("good", "events"), 1);
    assert_contains(send_by_slot("cut", records, -1), "whole messages");
    assert_contains(send_by_slot("huge", records, 1 << 20), "at most");
    assert_contains(send_by_slot("nested", "{`type`: `slot`, `size`: 20}", 0),
                    "no message of type");

    const int plain = peer_greeted();
    peer_send(plain, "{`type`: `open`, `stream`: `plain`}");
    assert_contains(peer_receive(plain), "opened");
    peer_send(plain, "{`type`: `slot`, `size`: 20}");
    assert_contains(peer_receive(plain), "no slots");

    cr_assert(send_small_iop(honest, 0, "x") == 0 && hputrace_close(honest) == 0);
    cr_assert_eq(stream_count("honest", "iops"), 1);
}
