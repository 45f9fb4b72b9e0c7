/* hputrace-query serve, over bare HTTP. report_page.c has it in a browser. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/socket.h"
#include "proto/commands.h"
#include "tests/support/http.h"
#include "tests/support/peer.h"

SUITE(serve);

#define ORIGIN "http://127.0.0.1:"

struct server {
    struct process *process;
    unsigned port;
    const char *token;
};

#define SERVE(...) served_by(start(ARGS("hputrace-query", "serve", __VA_ARGS__)))

static struct server served_by(struct process *process)
{
    const char *line;
    char *rest;

    EVENTUALLY(strchr(line = read_file(process->out_path, NULL), '\n'));
    cr_assert(strncmp(line, ORIGIN, strlen(ORIGIN)) == 0, "%s", line);

    const unsigned port = (unsigned)strtoul(line + strlen(ORIGIN), &rest, 10);
    cr_assert_eq(strspn(rest + 1, "0123456789abcdef"), 32);
    assert_same(rest + 33, "/\n");
    return (struct server){.process = process, .port = port, .token = text("%.32s", rest + 1)};
}

static const char *fetch(const struct server *server, const char *start, const char *host)
{
    return http_read(
        http_send(server->port, text("%s HTTP/1.0\r\n%s%s%s\r\n", start, host ? "Host: " : "",
                                     host ? host : "", host ? "\r\n" : "")));
}

static int send_question(const struct server *server, const char *question)
{
    return http_send(server->port, text("GET /%s/ask/%s HTTP/1.0\r\nHost: localhost\r\n\r\n",
                                        server->token, question));
}

static const char *ask(const struct server *server, const char *question)
{
    return http_read(send_question(server, question));
}

static long status_of(const char *reply)
{
    return strtol(reply + strlen("HTTP/1.1 "), NULL, 10);
}

static const char *body_of(const char *reply, long status)
{
    cr_assert_eq(status_of(reply), status, "%.600s", reply);
    return strstr(reply, "\r\n\r\n") + 4;
}

static void assert_nothing_served(const char *reply)
{
    cr_assert_lt(strlen(body_of(reply, 403)), 100);
    cr_assert_null(strstr(reply, "secret"));
}

Test(serve, serves_nothing_without_the_token_or_to_another_host)
{
    DAEMON(NULL);
    RUN_MOCKUP("--stream", "secret", "--iops", "1");

    const struct server server = SERVE(NULL), other = SERVE(NULL);
    const char *token = server.token, *own = text("127.0.0.1:%u", server.port);
    const char *const starts[] = {"",
                                  "/",
                                  text("/%s", other.token),
                                  text("/%.31s", token),
                                  text("/%.31sx", token),
                                  text("/x%s", token + 1),
                                  text("/%s0", token),
                                  text("//%s", token),
                                  text("/x/../%s", token)};

    cr_assert_str_neq(token, other.token);
    for (size_t i = 0; i < HPU_COUNT(starts); i++)
        for (const char *const *path = ARGS("/", "/ask/streams"); *path; path++)
            assert_nothing_served(fetch(&server, text("GET %s%s", starts[i], *path), own));
    assert_nothing_served(fetch(&server, text("GET /ask/streams?token=%s", token), own));

    const char *right = text("GET /%s/ask/streams", token);
    for (const char *const *host =
             ARGS("example.test", "localhost.example.test", "127.0.0.1.example.test:80", "0.0.0.0",
                  "localhost:80@example.test", "192.0.2.1", "[::]", "[::1", "[::1]x", "[", "");
         *host; host++)
        assert_nothing_served(fetch(&server, right, *host));
    assert_nothing_served(fetch(&server, right, NULL));

    /* Through ssh -L, the browser names the tunnel's port. */
    for (const char *const *host = ARGS(own, "localhost:8080", "LOCALHOST", "[::1]:9"); *host;
         host++)
        assert_contains(body_of(fetch(&server, right, *host), 200), "secret");
    body_of(fetch(&server, text("POST /%s/ask/streams", token), own), 405);
    body_of(fetch(&server, text("GET /%s/../../etc/passwd", token), own), 404);

    const char *page = fetch(&server, text("GET /%s/", token), own);
    assert_contains(body_of(page, 200),
                    text("<script nonce=\"%.32s\">", strstr(page, "'nonce-") + 7));
    for (const char *const *line = ARGS("Referrer-Policy: no-referrer", "Cache-Control: no-store",
                                        "default-src 'none'", "frame-ancestors 'none'");
         *line; line++)
        assert_contains(page, *line);
    cr_assert_null(strstr(page, token));
    succeeded(stop(server.process, SIGTERM));
    cr_assert_null(strstr(server.process->err, token));
}

/* Each is refused before anything is bound. */
Test(serve, listens_only_on_loopback)
{
    DAEMON(NULL);
    for (const char *const *address = ARGS(":0", "0.0.0.0:0", "[::]:0"); *address; address++) {
        const struct process *refused = RUN("hputrace-query", "serve", "--listen", *address);

        cr_assert_eq(refused->status, 2);
        assert_contains(refused->err, "ssh -L");
        assert_same(refused->out, "");
    }
    assert_contains(RUN("hputrace-query", "serve", "--stream", "none")->err, "none");
}

Test(serve, takes_no_question_that_changes_anything_or_names_a_file)
{
    static const char readers[] =
        " streams status latency histogram batches iops history throughput incidents instructions"
        " events explain cluster calibrate inflight compare summary top steps spans ";

    DAEMON(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "2");

    const struct server server = SERVE(NULL);
    const char *before = stream_tables("s"), *path = scratch("written");

    for (const struct hpu_command_spec *command = hpu_commands; command->name; command++) {
        const long status = status_of(ask(&server, text("%s?stream=s", command->name)));

        cr_assert_eq(status != 403, strstr(readers, text(" %s ", command->name)) != NULL, "%s: %ld",
                     command->name, status);
    }
    for (const char *const *command = ARGS("prune", "delete", "name", "names", "export", "sql",
                                           "report", "capture", "PRUNE", "iops/../prune", "");
         *command; command++)
        assert_contains(body_of(ask(&server, text("%s?stream=s", *command)), 403), "denied");
    for (const char *const *option = ARGS("file", "params", "o", "output", "socket", "programs",
                                          "command", "remove", "label", "--file", "streams");
         *option; option++)
        for (const char *const *command = ARGS("iops", "calibrate", "optimize"); *command;
             command++)
            assert_contains(body_of(ask(&server, text("%s?%s=%s", *command, *option, path)), 403),
                            "denied");
    body_of(ask(&server, text("throughput?app=%s", path)), 404); /* It is taken for a stream. */
    body_of(ask(&server, "iops?limit=many"), 400);
    body_of(ask(&server, "iops?since"), 400);
    body_of(ask(&server, "optimize?iop=7"), 404);
    assert_same(stream_tables("s"), before);
    cr_assert_neq(access(path, F_OK), 0);
}

Test(serve, answers_what_the_command_line_prints_about_the_streams_that_it_serves)
{
    DAEMON(NULL);
    RUN_MOCKUP("--stream", "a&b é", "--iops", "3");
    RUN_MOCKUP("--stream", "other", "--iops", "1");

    const struct server server = SERVE("--stream", "a&b é", "--batch-timeout", "90000");
#define PRINTED(...)                                                                       \
    RUN_OK("hputrace-query", __VA_ARGS__, "--stream", "a&b é", "--batch-timeout", "90000", \
           "--format", "json", "--unit", "cycles")                                         \
        ->out
    assert_same(body_of(ask(&server, "explain?stream=a%26b+%C3%A9&iop=1&details=true"), 200),
                PRINTED("explain", "--iop", "1", "--details"));
    assert_same(body_of(ask(&server, "iops?since=@4000000&sort=span"), 200),
                PRINTED("iops", "--since", "@4000000", "--sort", "span"));
    cr_assert_null(strstr(body_of(ask(&server, "streams"), 200), "other"));
    cr_assert_null(strstr(body_of(ask(&server, "status"), 200), "\"other\""));
    body_of(ask(&server, "iops?stream=other"), 403);
    body_of(ask(&server, "throughput?app=other"), 403);
}

Test(serve, says_that_the_daemon_is_down_and_finds_it_again)
{
    struct process *daemon = DAEMON(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "1");

    const struct server server = SERVE(NULL);
    const char *before = body_of(ask(&server, "iops"), 200);

    succeeded(stop(daemon, SIGTERM));
    assert_contains(body_of(ask(&server, "iops"), 502), "\"fault\":\"no-daemon\"");
    assert_contains(RUN("hputrace-query", "serve")->err, "daemon");
    DAEMON(NULL);
    assert_same(body_of(ask(&server, "iops"), 200), before);
}

Test(serve, a_slow_browser_holds_nothing_up)
{
    struct process *daemon = DAEMON(NULL);
    RUN_MOCKUP("--stream", "s", "--workload", "div", "--iops", "70");

    const struct server server = SERVE(NULL);
    const int silent = http_send(server.port, "GET /"), slow = send_question(&server, "events");
    char first;

    /* Once any of the answer has come, the daemon is done with it. */
    cr_assert_eq(recv(slow, &first, 1, MSG_PEEK), 1);
    body_of(ask(&server, "streams"), 200);
    succeeded(stop(daemon, SIGTERM));

    const char *whole = body_of(http_read(slow), 200);
    cr_assert_lt(strlen(whole), 33 * HPU_MIB);
    cr_assert_not_null(strstr(whole, "\"rows_left_out\": "));
    succeeded(stop(server.process, SIGINT));
    close(silent);
}

/* As a daemon at work on a long query does, it greets whoever comes. Returns -1 if nobody has. */
static int greet_newcomer(int listener)
{
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct hpu_buf hello = {0};

    hpu_message_hello(&hello);
    hpu_socket_send(fd, hello.data, hello.size);
    hpu_buf_fini(&hello);
    return fd;
}

static bool has_hung_up(int fd, int listener)
{
    close(greet_newcomer(listener));
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
}

Test(serve, ends_the_question_of_a_browser_that_has_left_and_takes_only_so_many)
{
    struct process *daemon = DAEMON(NULL);
    const struct server server = SERVE(NULL);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int browsers[16], calls[16];

    succeeded(stop(daemon, SIGTERM));
    stpcpy(address.sun_path, keep(hpu_socket_path(NULL, HPU_SOCKET_CLIENT), free));
    cr_assert(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 64) == 0);
    for (size_t i = 0; i < HPU_COUNT(calls); i++) {
        browsers[i] = send_question(&server, "iops");
        EVENTUALLY((calls[i] = greet_newcomer(listener)) >= 0);
    }
    assert_contains(body_of(ask(&server, "iops"), 503), "\"fault\":\"busy\"");
    close(browsers[0]);
    EVENTUALLY(has_hung_up(calls[0], listener));
    cr_assert_not(has_hung_up(calls[1], listener));
    succeeded(stop(server.process, SIGTERM));
    for (size_t i = 1; i < HPU_COUNT(calls); i++)
        cr_assert(has_hung_up(calls[i], listener) && close(browsers[i]) == 0);
}
