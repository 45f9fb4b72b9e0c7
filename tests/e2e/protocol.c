#include <sys/socket.h>

#include "base/socket.h"
#include "tests/support/peer.h"

SUITE(protocol);

#define OPEN "{`type`: `open`, `stream`: `s`, `writer`: 7}"

static void assert_closed_with(int fd, const char *reason)
{
    const char *reply;

    while (strstr(reply = peer_receive(fd), "\"opened\"") || strstr(reply, "\"ack\""))
        ;
    assert_contains(reply, reason);
    assert_same(peer_receive(fd), "");
}

Test(protocol, malformed_bytes_close_that_connection_with_a_reason)
{
    static const struct {
        const char *bytes, *reason;
        size_t size;
    } cases[] = {
        {"\x05\0\0\0\xdd\xff\xff\xff\xff", "declares more", 9},
        {"\xff\xff\xff\x7f", "over the limit", 4},
        {"\0\0\0\0", "empty", 4},
        {"\x01\0\0\0\xc1", "not valid", 5},
        {"\x02\0\0\0\x80\x80", "stray", 6},
        {"\x01\0\0\0\x07", "must be a map", 5},
        {"\x12\0\0\0\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x01",
         "nested", 22},
    };

    start_daemon(NULL);
    struct hputrace *bystander = open_writer("bystander");
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        int fd = peer_greeted();

        hpu_socket_send(fd, cases[i].bytes, cases[i].size);
        assert_closed_with(fd, cases[i].reason);
        cr_assert_eq(send_small_iop(bystander, i, NULL), 0);
    }
    cr_assert_eq(hputrace_close(bystander), 0);
    cr_assert_eq(stream_count("bystander", "iops"), HPU_COUNT(cases));
}

Test(protocol, a_misplaced_or_mistyped_message_does_too)
{
    static const char *const cases[][3] = {
        {"{`type`: `records`, `data`: []}", NULL, "expected 'query' or 'open'"},
        {"{`type`: `open`, `stream`: ``}", NULL, "name has 1 to 255"},
        {"{`type`: `open`, `stream`: `t`, `record`: `film`}", NULL, "no records of that type"},
        {OPEN, OPEN, "one stream"},
        {OPEN, "{`type`: `dance`}", "no message of type 'dance'"},
        {OPEN, "{`type`: `records`, `data`: `text`}", "whole records"},
        {OPEN, "{`type`: `records`, `size`: 24, `data`: []}", "of 16 bytes"},
        {OPEN, "{`type`: `records`, `data`: [[1, 2, 3], [1, 2, 256]]}", "record 1 is not"},
        {OPEN, "{`type`: `loss`, `count`: -1}", "'count' must be"},
        {OPEN, "{`type`: `params`, `freq_mhz`: 1e30}", "clock must be"},
    };

    start_daemon(NULL);
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        int fd = peer_greeted();

        for (size_t k = 0; k < 2 && cases[i][k]; k++)
            peer_send(fd, cases[i][k]);
        assert_closed_with(fd, cases[i][2]);
    }
    assert_column(QUERY("streams"), "events", "0");

    int future = peer_connect();
    peer_send(future, "{`type`: `hello`, `protocol`: 2}");
    assert_closed_with(future, "speaks protocol 1");
}

Test(protocol, unknown_keys_are_ignored_and_a_refused_query_leaves_the_connection_open)
{
    start_daemon(NULL);
    int fd = peer_greeted();

    peer_send(fd, "{`type`: `query`, `command`: `dance`}");
    peer_send(fd, "{`type`: `query`, `command`: `iops`, `streams`: [`none`]}");
    peer_send(fd, "{`type`: `query`, `command`: `streams`, `later`: {`a`: [1]}}");
    shutdown(fd, SHUT_WR);
    assert_contains(peer_receive(fd), "\"usage\"");
    assert_contains(peer_receive(fd), "\"not-found\"");
    assert_contains(peer_receive(fd), "\"table\"");
    assert_closed_with(fd, "\"done\"");
}

Test(protocol, a_writer_resumes_with_no_repeat_and_keeps_others_out)
{
    start_daemon(NULL);
    int first = peer_greeted(), rival = peer_greeted(), again = peer_greeted();

    peer_send(first, OPEN);
    assert_contains(peer_receive(first), "\"seq\"=>0");
    peer_send(first, "{`type`: `records`, `seq`: 1, `data`: [[100, 2147483648, 2]]}");
    assert_contains(peer_receive(first), "\"ack\", \"seq\"=>1");
    peer_send(rival, "{`type`: `open`, `stream`: `s`, `writer`: 8}");
    assert_closed_with(rival, "\"busy\"");

    peer_send(again, OPEN);
    assert_contains(peer_receive(again), "\"seq\"=>1");
    peer_send(again, "{`type`: `records`, `seq`: 1, `data`: [[100, 2147483648, 2]]}");
    peer_send(again, "{`type`: `records`, `seq`: 2, `data`: [[522, 2147483648, 4]]}");
    peer_send(again, "{`type`: `flush`}");
    assert_contains(peer_receive(again), "\"ack\", \"seq\"=>2");
    assert_column(QUERY("events"), "timestamp", "100 522");
    assert_column(QUERY("latency"), "sum", "422");
}

Test(protocol, the_number_of_streams_is_limited)
{
    DAEMON("--max-streams", "1");
    RUN_MOCKUP("--stream", "a", "--iops", "1");
    assert_contains(finish(MOCKUP("--stream", "b", "--iops", "1"))->err, "--max-streams");
}

Test(protocol, the_manuals_client_works)
{
    const char *script = strstr(read_file("docs/development/protocol.md", NULL), "```python\n") +
                         strlen("```python\n");

    if (RUN("/usr/bin/python3", "-c", "import msgpack")->status != 0)
        skip_test("python3-msgpack is not installed");
    start_daemon(NULL);
    assert_contains(
        RUN_OK("/usr/bin/python3", "-c", text("%.*s", (int)strcspn(script, "`"), script))->out,
        "[522, 422, 'Retire', ");
    cr_assert(stream_is("script", "closed"));
    assert_column(QUERY("instructions"), "latency", "422");
}
