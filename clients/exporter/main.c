/* hputrace-exporter: serves one daemon's figures to Prometheus. libmicrohttpd's one thread takes
 * the scrapes in turn, so however many arrive, the daemon has a single client from here. */
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/socket.h"
#include "clients/exporter/metrics.h"

#define DEFAULT_ADDRESS "127.0.0.1:9747"
#define CONNECTION_LIMIT 256U
#define CONNECTIONS_PER_PEER 32U
#define IDLE_LIMIT_S 30U

struct exporter {
    struct hpu_scrape_settings settings;
    bool down; /* At the last scrape. Only a change is logged. */
};

static void put_metrics(struct exporter *exporter, struct hpu_buf *page)
{
    struct hpu_scrape scrape;
    struct hpu_error err;
    const bool down = hpu_scrape_take(&scrape, &exporter->settings, &err) < 0;

    if (down != exporter->down)
        hpu_log("%s", down ? err.message : "the daemon answers again");
    exporter->down = down;
    hpu_metrics_put(page, down ? NULL : &scrape);
    hpu_scrape_fini(&scrape);
}

static unsigned put_page(struct exporter *exporter, const char *method, const char *path,
                         struct hpu_buf *page)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        hpu_buf_puts(page, "Only GET and HEAD are served.\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/metrics") != 0) {
        hpu_buf_puts(page, "This is hputrace-exporter. The metrics are at /metrics.\n");
        return strcmp(path, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND;
    }
    put_metrics(exporter, page);
    return MHD_HTTP_OK;
}

static enum MHD_Result answer(void *exporter, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    struct hpu_buf page = {0};
    const unsigned status = put_page(exporter, method, path, &page);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_COPY);

    (void)version, (void)upload, (void)upload_size, (void)state;
    hpu_buf_fini(&page);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, "Allow", "GET, HEAD");

    const enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* HOST:PORT, [IPv6]:PORT, or :PORT for every interface. */
static int resolve(const char *address, struct addrinfo **found, struct hpu_error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    const char *colon = strrchr(address, ':');
    uint64_t port;

    if (!colon || hpu_parse_count(colon + 1, &port, err) < 0 || port > UINT16_MAX)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--listen: '%s' is not HOST:PORT", address);

    const int brackets = *address == '[' && colon[-1] == ']';
    char *host = hpu_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    const int code = getaddrinfo(*host ? host : NULL, colon + 1, &hints, found);
    hpu_free(host);
    return code ? hpu_fail(err, "cannot listen on %s: %s", address, gai_strerror(code)) : 0;
}

static int listen_on(const char *address, struct hpu_error *err)
{
    struct addrinfo *found;
    int fd = -1;

    if (resolve(address, &found, err) < 0)
        return -1;
    for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next) {
        fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
            break;
        hpu_error_set_errno(err, "cannot listen on %s", address);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

/* With port 0, this is how one learns the port. */
static void announce(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    hpu_log(strchr(host, ':') ? "serving http://[%s]:%s/metrics" : "serving http://%s:%s/metrics",
            host, port);
    sd_notify(0, "READY=1");
}

static int serve(struct exporter *exporter, const char *address, struct hpu_error *err)
{
    const int fd = listen_on(address, err);
    sigset_t endings;

    if (fd < 0)
        return -1;
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);

    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
                         exporter, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                         CONNECTION_LIMIT, MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_PEER,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S, MHD_OPTION_END);
    if (!server)
        return hpu_fail(err, "cannot start the HTTP server on %s", address);
    announce(fd);
    sigwait(&endings, &(int){0});
    MHD_stop_daemon(server);
    return 0;
}

int main(int argc, char **argv)
{
    struct exporter exporter = {.settings = {.timeout_ns = 3 * HPU_SECOND, .stream_limit = 100}};
    const char *address = DEFAULT_ADDRESS;
    struct hpu_option options[] = {
        HPU_OPTION("listen", "HOST:PORT", hpu_parse_text, &address,
                   "where to serve (default " DEFAULT_ADDRESS "); :PORT for all interfaces"),
        HPU_OPTION("socket", "PATH", hpu_parse_text, &exporter.settings.socket, HPU_SOCKET_HELP),
        HPU_OPTION("timeout", "TIME", hpu_parse_duration, &exporter.settings.timeout_ns,
                   "a daemon that is silent for this long is down (default 3s)"),
        HPU_OPTION("max-streams", "N", hpu_parse_count, &exporter.settings.stream_limit,
                   "export at most this many streams (default 100)"),
        {.name = NULL},
    };
    const struct hpu_cli cli = {"[OPTION]...", "Serves hputraced's figures to Prometheus.",
                                options};
    struct hpu_error err;

    if (hpu_cli_parse(&cli, argc, argv) > 0)
        hpu_cli_refuse("unexpected '%s'", argv[0]);
    return serve(&exporter, address, &err) < 0 ? hpu_cli_report(&err) : HPU_EXIT_OK;
}
