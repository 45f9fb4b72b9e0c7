/* What keeps queries from harming the daemon and one another. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "tests/support/peer.h"

SUITE(query_bounds);

#define THREADS 16

/* One IOp of so many loads, of 100 cycles each. */
static void send_long_iop(const char *stream, uint64_t loads)
{
    struct hputrace *writer = open_writer(stream);

    for (uint64_t i = 0; i < loads; i++) {
        const struct hputrace_event load[] = {
            {.time = 100 * i, .word = 0x80000000, .kind = HPUTRACE_ISSUE},
            {.time = 100 * i + 99, .word = 0x80000000, .kind = HPUTRACE_RETIRE}};

        hputrace_events(writer, load, 2);
    }
    hputrace_events(
        writer,
        &(struct hputrace_event){.time = 100 * loads, .word = 0x40000000, .kind = HPUTRACE_ISSUE},
        1);
    cr_assert_eq(hputrace_close(writer), 0);
}

static struct hputrace *open_span_writer(const char *stream)
{
    struct hputrace *writer = hputrace_new_spans(stream);

    hputrace_set(writer, HPUTRACE_NEVER_WAIT, 0);
    cr_assert_eq(hputrace_open(writer), 0);
    return writer;
}

/* Name n lasts n + 1 ns. */
static void send_names(struct hputrace *writer, int count)
{
    static const char *names[60000];

    for (int i = 0; i < count; i++) {
        names[i] = names[i] ? names[i] : text("name%d", i);
        hputrace_begin_at(writer, names[i], NULL, NULL, 0);
        hputrace_end_at(writer, i + 1);
    }
    cr_assert_eq(hputrace_flush(writer), 0);
}

static int ask_and_never_read(const char *json)
{
    int fd = peer_greeted(), unread;

    peer_send(fd, json);
    EVENTUALLY(ioctl(fd, FIONREAD, &unread) == 0 && unread > 100000);
    return fd;
}

/* Every message must be whole. */
static const char *last_message(int fd)
{
    const char *last = "";

    for (const char *next; !strstr(last, "\"done\"") && *(next = peer_receive(fd));)
        last = next;
    return last;
}

Test(query_bounds, the_default_stream_is_the_one_last_written_when_the_query_came)
{
    struct process *daemon = start_daemon(NULL);
    int writer = peer_greeted(), reader = peer_greeted();

    peer_send(writer, "{`type`: `open`, `stream`: `later`}");
    peer_receive(writer);
    RUN_MOCKUP("--stream", "meant", "--iops", "1");

    /* So that both messages are read in one round of the loop. */
    kill(daemon->pid, SIGSTOP);
    waitpid(daemon->pid, NULL, WUNTRACED);
    peer_send(reader, "{`type`: `query`, `command`: `iops`}");
    peer_send(writer, "{`type`: `records`, `data`: [[0, 0, 2]]}");
    kill(daemon->pid, SIGCONT);
    assert_contains(peer_receive(reader), "\"stream\"=>\"meant\"");
}

Test(query_bounds, queries_that_do_not_fit_together_take_turns)
{
    struct process *daemon = DAEMON("--query-memory", "32MiB"), *clients[THREADS + 4];

    send_long_iop("s", 40000);

    const int64_t before_kib = process_status(daemon, "VmHWM");
    for (size_t i = 0; i < HPU_COUNT(clients); i++)
        clients[i] =
            start(ARGS("hputrace-query", "explain", "--format", "json", "--unit", "cycles"));
    for (size_t i = 0; i < HPU_COUNT(clients); i++)
        cr_assert_eq(total_int(parse_json(succeeded(finish(clients[i]))->out), "span"), 4000000);
    EVENTUALLY(total_int(QUERY("status"), "query_memory_used") == 0);

    /* A sanitizer keeps freed memory, and reserves terabytes. */
    if (process_status(daemon, "VmSize") < 1 << 30)
        cr_assert_lt(process_status(daemon, "VmHWM") - before_kib, 40 * 1024);
}

Test(query_bounds, any_query_that_cannot_fit_fails_and_says_what_to_do)
{
    const char *const *const queries[] = {
        ARGS("hputrace-query", "--stream", "long", "explain"),
        ARGS("hputrace-query", "--stream", "long", "events", "--sort", "timestamp"),
        ARGS("hputrace-query", "--stream", "names", "summary", "--sort", "name"),
        ARGS("hputrace-query", "--stream", "names", "spans", "--sort", "name"),
        ARGS("hputrace-query", "--stream", "names", "--stream", "names", "compare"),
    };

    DAEMON("--config", write_file("conf", "query-memory = 16MiB\n", 21));
    send_long_iop("long", 300000);

    struct hputrace *writer = open_span_writer("names");
    send_names(writer, 60000);
    hputrace_free(writer);
    for (size_t i = 0; i < HPU_COUNT(queries); i++) {
        const struct process *asked = finish(start(queries[i]));

        cr_assert_eq(asked->status, 1, "query %zu", i);
        assert_contains(asked->err, "of the daemon's 16 MiB");
        assert_contains(asked->err, "--query-memory");
    }
    assert_column(QUERY("--stream", "long", "events", "--sort", "timestamp", "--limit", "1"),
                  "timestamp", "30000000");
    cr_assert_eq(RUN("hputraced", "--query-memory", "1MiB")->status, 2);
}

Test(query_bounds, a_report_has_its_page_though_an_iop_is_too_large_to_explain)
{
    DAEMON("--query-memory", "24MiB");
    send_long_iop("s", 150000);

    assert_contains(RUN_OK("hputrace-query", "report", "--to", "none", "-o", scratch("out"))->err,
                    "IOp 0 is not explained");
    assert_contains(read_file(scratch("out/index.html"), NULL), "\"message\":\"the query needs");
}

Test(query_bounds, a_reader_that_gives_up_its_memory_is_told_why)
{
    DAEMON("--query-memory", "32MiB");
    send_long_iop("s", 40000);

    int reader = ask_and_never_read("{`type`: `query`, `command`: `events`, `sort`: `timestamp`}");
    cr_assert_eq(total_int(QUERY("explain"), "span"), 4000000);
    assert_contains(last_message(reader), "another query needed its memory");
}

Test(query_bounds, a_reader_that_gives_up_its_thread_is_told_why)
{
    int readers[THREADS], told = 0;

    start_daemon(NULL);
    send_long_iop("s", 10000);
    for (size_t i = 0; i < THREADS; i++)
        readers[i] = ask_and_never_read("{`type`: `query`, `command`: `events`}");
    assert_column(QUERY("iops"), "span", "1000000");
    for (size_t i = 0; i < THREADS; i++) {
        const char *last = last_message(readers[i]);

        told += strstr(last, "another query needed its thread") != NULL;
        cr_assert(strstr(last, "its thread") || strstr(last, "\"done\""), "%.200s", last);
    }
    cr_assert_eq(told, 1);
}

Test(query_bounds, a_reader_that_gives_up_its_connection_is_told_why)
{
    DAEMON("--max-connections", "1");
    EVENTUALLY(RUN("hputrace-mockup", "--rate", "max", "--iops", "40")->status == 0);

    int reader = ask_and_never_read("{`type`: `query`, `command`: `events`}");
    EVENTUALLY(RUN("hputrace-query", "status")->status == 0);
    assert_contains(last_message(reader), "--max-connections");
}

Test(query_bounds, the_daemon_stops_while_queries_wait_for_memory)
{
    struct process *daemon = DAEMON("--query-memory", "32MiB");

    send_long_iop("s", 40000);
    for (size_t i = 0; i < THREADS; i++)
        peer_send(peer_greeted(), "{`type`: `query`, `command`: `events`, `sort`: `timestamp`}");
    EVENTUALLY(total_int(QUERY("status"), "queries") > 2);
    succeeded(stop(daemon, SIGTERM));
}

Test(query_bounds, large_statistics_are_copied_whole_while_their_writer_goes_on)
{
    enum { NAMES = 20000, ROUNDS = 6 };
    struct process *clients[ROUNDS];

    start_daemon(NULL);

    struct hputrace *writer = open_span_writer("s");
    for (int i = 0; i < ROUNDS; i++) {
        send_names(writer, NAMES);
        clients[i] = start(
            ARGS("hputrace-query", "summary", "--limit", "1", "--format", "json", "--unit", "ns"));
    }
    cr_assert_eq(hputrace_close(writer), 0);
    hputrace_free(writer);
    for (int i = 0; i < ROUNDS; i++) {
        yajl_val answer = parse_json(succeeded(finish(clients[i]))->out);
        const int64_t rounds = total_int(answer, "count") / NAMES;
        const int64_t rest = total_int(answer, "count") % NAMES;

        cr_assert_gt(rounds, i);
        cr_assert_eq(total_int(answer, "sum"),
                     rounds * NAMES * (NAMES + 1) / 2 + rest * (rest + 1) / 2);
    }
    cr_assert_eq(total_int(QUERY("summary", "--limit", "1"), "count"), (int64_t)NAMES * ROUNDS);
}
