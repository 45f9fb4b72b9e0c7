/* hputrace-exporter: serves one daemon's figures to Prometheus. libmicrohttpd's one thread takes
 * the scrapes in turn, so however many arrive, the daemon has a single client from here. */
#include <systemd/sd-daemon.h>

#include "base/cli.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/socket.h"
#include "clients/common/http.h"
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

static int serve(struct exporter *exporter, const char *address, struct hpu_error *err)
{
    const int fd = hpu_http_listen(address, HPU_HTTP_ANYWHERE, err);

    if (fd < 0)
        return -1;

    const sigset_t endings = hpu_http_block_endings();
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
                         exporter, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                         CONNECTION_LIMIT, MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_PEER,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S, MHD_OPTION_END);
    if (!server)
        return hpu_fail(err, "cannot start the HTTP server on %s", address);

    char *origin = hpu_http_origin(fd);
    hpu_log("serving %s/metrics", origin);
    hpu_free(origin);
    sd_notify(0, "READY=1");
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
