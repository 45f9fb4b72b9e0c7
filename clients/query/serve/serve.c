/* Serves the report's page at /TOKEN/, and the answers to its questions under /TOKEN/ask/.
 *
 * Each connection has a thread. An answer is read whole from the daemon before any of it is sent,
 * so a slow browser holds only memory here, and nothing in the daemon. The main thread cuts short
 * the questions whose browsers have left. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "clients/query/cli/commands.h"
#include "clients/query/report/page.h"
#include "clients/query/serve/access.h"
#include "clients/query/serve/asking.h"

#define DEFAULT_ADDRESS "127.0.0.1:0"
#define CONNECTION_LIMIT 256U
#define IDLE_LIMIT_S 20U
#define UNSENT_LIMIT (256 * HPU_MIB) /* Past this, only small answers are sent. */
#define SMALL_BYTES (256 * HPU_KIB)
#define GZIP_LEVEL 1
#define TENDING_NS (100 * HPU_MS)

#define AS_TEXT "text/plain; charset=utf-8"

static struct {
    const char *address;
    struct hpu_gain_options gain;
} given = {.address = DEFAULT_ADDRESS, .gain.optimize_ns = 10 * HPU_SECOND};

const struct hpu_option hpu_serve_options[] = {
    HPU_OPTION("listen", "HOST:PORT", hpu_parse_text, &given.address,
               "a loopback address (default: 127.0.0.1, on any free port)"),
    HPU_OPTION("optimize-for", "TIME", hpu_parse_duration, &given.gain.optimize_ns,
               "how long to look for a faster program, when asked to (default 10s)"),
    HPU_OPTION("params", "NAME|FILE", hpu_gain_parse_params, &given.gain,
               "the machine to model in that search (default: the V80)"),
    {.name = NULL},
};

struct server {
    struct hpu_secret token;
    char *policy;
    struct hpu_buf page;
    struct hpu_asking asking;
    atomic_size_t unsent; /* Bytes of all replies. */
};

struct reply {
    struct server *server;
    unsigned status;
    const char *type;
    struct hpu_buf body;
    bool compressed;
};

static void say(struct reply *reply, unsigned status, const char *sentence)
{
    reply->status = status;
    reply->type = AS_TEXT;
    hpu_buf_printf(&reply->body, "%s\n", sentence);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);

    return value ? value : "";
}

static unsigned status_of(enum hpu_fault fault)
{
    static const unsigned statuses[HPU_FAULT_COUNT] = {
        [HPU_FAULT_USAGE] = MHD_HTTP_BAD_REQUEST,
        [HPU_FAULT_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
        [HPU_FAULT_DENIED] = MHD_HTTP_FORBIDDEN,
        [HPU_FAULT_BUSY] = MHD_HTTP_SERVICE_UNAVAILABLE,
        [HPU_FAULT_LIMIT] = MHD_HTTP_INSUFFICIENT_STORAGE,
        [HPU_FAULT_NO_CAPTURE] = MHD_HTTP_GONE,
        [HPU_FAULT_NO_DAEMON] = MHD_HTTP_BAD_GATEWAY,
    };

    return statuses[fault] ? statuses[fault] : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

/* It pays through a tunnel, and leaves less to hold for a slow browser. */
static void compress_body(struct reply *reply)
{
    struct hpu_buf plain = reply->body;

    reply->body = (struct hpu_buf){0};
    reply->compressed = true;
    hpu_page_answer_compress(&reply->body, &plain, GZIP_LEVEL);
    hpu_buf_fini(&plain);
}

static void put_answer(struct reply *reply, struct MHD_Connection *connection, const char *command)
{
    struct hpu_error err;
    int status = hpu_asking_answer(&reply->server->asking, connection, command, &reply->body, &err);

    if (status == 0 && reply->body.size > SMALL_BYTES &&
        strstr(header(connection, "Accept-Encoding"), "gzip"))
        compress_body(reply);
    if (status == 0 && reply->body.size > SMALL_BYTES && reply->server->unsent > UNSENT_LIMIT)
        status = hpu_fail_as(&err, HPU_FAULT_BUSY, "other browsers have yet to read their answers");
    reply->type = "application/json";
    if (status == 0)
        return;
    hpu_buf_fini(&reply->body);
    reply->status = status_of(err.fault);
    reply->compressed = false;
    hpu_page_answer_put_error(&reply->body, &err);
}

static void put_reply(struct reply *reply, struct MHD_Connection *connection, const char *method,
                      const char *whole_path)
{
    static const char questions[] = "/ask/";
    const struct server *server = reply->server;
    const char *path = hpu_access_path(&server->token, whole_path);

    if (!hpu_access_host(header(connection, "Host")))
        say(reply, MHD_HTTP_FORBIDDEN, "This is served only as localhost, 127.0.0.1 or [::1].");
    else if (!path)
        say(reply, MHD_HTTP_FORBIDDEN, "Use the whole address that hputrace-query serve printed.");
    else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        say(reply, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.");
    else if (strncmp(path, questions, strlen(questions)) == 0)
        put_answer(reply, connection, path + strlen(questions));
    else if (!*path || strcmp(path, "/") == 0)
        hpu_buf_append(&reply->body, server->page.data, server->page.size);
    else
        say(reply, MHD_HTTP_NOT_FOUND, "There is no such page.");
}

static void free_reply(void *context)
{
    struct reply *reply = context;

    reply->server->unsent -= reply->body.size;
    hpu_buf_fini(&reply->body);
    hpu_free(reply);
}

static void add_headers(struct MHD_Response *response, const struct reply *reply)
{
    const bool is_page = strncmp(reply->type, "text/html", strlen("text/html")) == 0;

    MHD_add_response_header(response, "Content-Type", reply->type);
    MHD_add_response_header(response, "Content-Security-Policy",
                            is_page ? reply->server->policy : "default-src 'none'");
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    if (reply->compressed)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
}

static enum MHD_Result respond(void *server, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **state)
{
    (void)version, (void)upload;
    /* A reply to the first call would close the connection. To a request with a body, it should. */
    if (!*state && strcmp(method, "GET") == 0) {
        *state = server;
        return MHD_YES;
    }
    if (*upload_size > 0)
        return MHD_NO;

    struct reply *reply = hpu_alloc(1, sizeof *reply);
    *reply =
        (struct reply){.server = server, .status = MHD_HTTP_OK, .type = "text/html; charset=utf-8"};
    put_reply(reply, connection, method, path);
    reply->server->unsent += reply->body.size;

    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        reply->body.size, reply->body.data, free_reply, reply);
    if (!response) {
        free_reply(reply);
        return MHD_NO;
    }
    add_headers(response, reply);

    const enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

/* Only the page's own script may run, and it may talk only to us. */
static int make_page(struct server *server, const struct hpu_session *session,
                     struct hpu_error *err)
{
    struct hpu_secret nonce;

    if (hpu_secret_make(&nonce, err) < 0)
        return -1;
    server->policy =
        hpu_format("default-src 'none'; script-src 'nonce-%s'; style-src 'unsafe-inline'; "
                   "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
                   "frame-ancestors 'none'",
                   nonce.text);
    hpu_page_put_live(&server->page, session, &given.gain, nonce.text);
    return 0;
}

static void init_asking(struct hpu_asking *asking, const struct hpu_session *session)
{
    const struct hpu_list *named = &session->request.streams;
    /* A file may hold streams beside the one of its name. */
    const bool all = session->files.count > 0 && named->items[0] == session->file_streams[0];

    *asking =
        (struct hpu_asking){.base = session->request,
                            .gain = &given.gain,
                            .calls = {.socket = session->socket, .lock = PTHREAD_MUTEX_INITIALIZER},
                            .optimizer = PTHREAD_MUTEX_INITIALIZER};
    if (!all)
        asking->served = *named;
    asking->base.streams.count = 0;
    asking->base.loaded = session->files.count > 0;
}

/* A wrong socket or stream is better told on the terminal than on the page. */
static int check_streams(struct hpu_session *session, const struct hpu_asking *asking,
                         struct hpu_error *err)
{
    struct hpu_request request;

    hpu_request_init(&request, "streams");
    request.streams = asking->served;

    const int status = hpu_session_query(session, &request, &(struct hpu_receiver){0}, NULL, err);
    hpu_client_close(&session->client);
    return status;
}

static int serve(struct server *server, struct hpu_error *err)
{
    const int fd = hpu_http_listen(given.address, HPU_HTTP_LOOPBACK, err);

    if (fd < 0)
        return -1;

    const sigset_t endings = hpu_http_block_endings();
    struct MHD_Daemon *http = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        respond, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S, MHD_OPTION_END);
    if (!http)
        return hpu_fail(err, "cannot start the HTTP server on %s", given.address);

    char *origin = hpu_http_origin(fd);
    printf("%s/%s/\n", origin, server->token.text);
    fflush(stdout);
    hpu_free(origin);
    hpu_log("open that address in a browser; anyone who has it can read the streams. Ctrl-C stops");
    while (sigtimedwait(&endings, NULL, &(struct timespec){.tv_nsec = TENDING_NS}) < 0)
        hpu_daemon_calls_tend(&server->asking.calls, false);
    hpu_daemon_calls_tend(&server->asking.calls, true);
    MHD_stop_daemon(http);
    return 0;
}

int hpu_serve_run(struct hpu_session *session, struct hpu_error *err)
{
    struct server *server = hpu_alloc(1, sizeof *server);

    init_asking(&server->asking, session);

    const bool ready = check_streams(session, &server->asking, err) == 0 &&
                       hpu_secret_make(&server->token, err) == 0 &&
                       make_page(server, session, err) == 0;
    const int status = ready ? serve(server, err) : -1;
    hpu_buf_fini(&server->page);
    hpu_free(server->policy);
    hpu_free(server);
    return status;
}
