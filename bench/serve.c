/* From a column of the live page's history to the timeline of its IOp, by the page's own requests.
 * tests/browser/live.py checks that these are the ones it makes. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"
#include "bench/bench.h"

#define SLOWEST "\"slowest\": "

struct address {
    unsigned port;
    const char *token;
};

static struct address await_address(const struct hpu_bench_process *server, const char *output)
{
    char *text = NULL;

    while (access(output, F_OK) < 0 || !strchr(text = (char *)hpu_bench_file_text(output), '\n')) {
        if (!hpu_bench_running(server))
            hpu_bench_fail("serve printed no address");
        hpu_sleep_ns(HPU_MS);
    }

    const unsigned port = (unsigned)strtoul(strrchr(text, ':') + 1, &text, 10);
    return (struct address){.port = port, .token = strtok(text, "/")};
}

static int send_question(const struct address *address, const char *question)
{
    const struct sockaddr_in to = {.sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)address->port),
                                   .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const char *request =
        hpu_format("GET /%s/ask/%s HTTP/1.0\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n",
                   address->token, question);

    if (connect(fd, (const struct sockaddr *)&to, sizeof to) < 0 ||
        hpu_socket_send(fd, request, strlen(request)) < 0)
        hpu_bench_fail("cannot reach serve");
    return fd;
}

static const char *read_reply(int fd)
{
    struct hpu_buf reply = {0};

    for (ssize_t got; (got = read(fd, hpu_buf_reserve(&reply, HPU_MIB), HPU_MIB)) > 0;)
        reply.size += (size_t)got;
    close(fd);
    if (!strstr(hpu_buf_text(&reply), " 200 OK\r\n"))
        hpu_bench_fail("serve answered %.600s", hpu_buf_text(&reply));
    return hpu_buf_text(&reply);
}

/* A large reply is compressed, and an empty one is not large. */
static double timeline_ms(const struct address *address, const char *stream, uint64_t iop)
{
    static const char *const questions[] = {"iops?", "explain?details=true&", "instructions?"};
    const uint64_t start_ns = hpu_now_ns();
    const char *its_own = hpu_format("\"iop\": %" PRIu64 ",", iop);
    int fds[HPU_COUNT(questions)];

    for (size_t i = 0; i < HPU_COUNT(questions); i++)
        fds[i] = send_question(address,
                               hpu_format("%sstream=%s&iop=%" PRIu64, questions[i], stream, iop));
    for (size_t i = 0; i < HPU_COUNT(questions); i++) {
        const char *reply = read_reply(fds[i]);

        if (!strstr(reply, its_own) && !strstr(reply, "Content-Encoding: gzip"))
            hpu_bench_fail("the answer to %s lacks IOp %" PRIu64, questions[i], iop);
    }
    return hpu_bench_seconds_since(start_ns) * 1e3;
}

void hpu_bench_columns(const char *stream)
{
    const struct hpu_bench_process server =
        hpu_bench_start(HPU_ARGS("hputrace-query", "serve"), "address.txt");
    const struct address address = await_address(&server, "address.txt");
    const char *history =
        read_reply(send_question(&address, hpu_format("history?stream=%s", stream)));
    const char *totals = strstr(history, "\"totals\"");
    unsigned columns = 0;
    double worst_ms = 0;

    for (const char *at = history; (at = strstr(at, SLOWEST)) && at < totals;) {
        at += strlen(SLOWEST);
        if (*at == 'n') /* No IOp began in this step. */
            continue;

        const double ms = timeline_ms(&address, stream, strtoull(at, NULL, 10));
        worst_ms = HPU_MAX(worst_ms, ms);
        columns++;
    }
    if (columns == 0)
        hpu_bench_fail("the history names no IOp");
    HPU_BENCH_REPORT(hpu_format("serve: column to IOp, worst of %u", columns), "ms", worst_ms,
                     .at_most = 1000);
    hpu_bench_stop(&server, SIGTERM);
}
