#include "daemon/server/connection.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/server/close_reason.h"
#include "daemon/server/ingest.h"
#include "daemon/server/pending_query.h"

/* A writer's turn is one read of at most this size, which is that of the library's messages. It is
 * under a tenth of a millisecond of analysis, and stays in the second-level cache. */
#define WRITER_READ (128 * HPU_KIB)
#define CLIENT_READ (4 * HPU_KIB)
#define LOG_EVERY_NS HPU_SECOND

struct write {
    uv_write_t request;
    struct hpu_buf bytes;
};

static void serve(struct hpu_connection *connection);

static uv_stream_t *stream_of(struct hpu_connection *connection)
{
    return (uv_stream_t *)&connection->pipe;
}

static void on_closed(uv_handle_t *handle)
{
    struct hpu_connection *connection = handle->data;

    hpu_buf_fini(&connection->input);
    hpu_message_fini(&connection->message);
    hpu_free(connection);
}

/* A client that misbehaves in a loop must not fill the journal. */
static void log_refusal(const struct hpu_connection *connection, const struct hpu_error *reason)
{
    static uint64_t logged_ns;
    uint64_t now_ns = hpu_now_ns();

    if (connection->server->config->is_private || (logged_ns && now_ns - logged_ns < LOG_EVERY_NS))
        return;
    logged_ns = now_ns;
    hpu_log("closed the connection of process %d: %s", (int)connection->process, reason->message);
}

static void tell(struct hpu_connection *connection, const struct hpu_error *reason)
{
    const struct hpu_buf *messages =
        connection->queued_bytes ? connection->last_queued : &(struct hpu_buf){0};
    size_t unsent = uv_stream_get_write_queue_size(stream_of(connection));
    uv_os_fd_t fd;

    if (unsent <= messages->size && uv_fileno((uv_handle_t *)&connection->pipe, &fd) == 0)
        hpu_send_close_reason(fd, messages, messages->size - unsent, reason);
}

void hpu_connection_close(struct hpu_connection *connection, const struct hpu_error *reason)
{
    struct hpu_server *server = connection->server;

    if (connection->closed)
        return;
    connection->closed = true;
    if (reason)
        log_refusal(connection, reason);

    bool thread_tells =
        connection->pending && hpu_pending_query_cancel(connection->pending, reason);
    if (reason && !thread_tells)
        tell(connection, reason);
    if (connection->stream)
        hpu_ingest_detach(connection);
    TAILQ_REMOVE(&server->connections, connection, link);
    server->connection_count--;
    server->queued_bytes -= connection->queued_bytes;
    uv_close((uv_handle_t *)&connection->pipe, on_closed);
}

static void touch(struct hpu_connection *connection)
{
    TAILQ_REMOVE(&connection->server->connections, connection, link);
    TAILQ_INSERT_TAIL(&connection->server->connections, connection, link);
}

/* A failed write closes nothing: a writer that has gone may have left records to read. */
static void on_written(uv_write_t *request, int status)
{
    struct write *write = HPU_OWNER(request, struct write, request);
    struct hpu_connection *connection = request->handle->data;

    (void)status;
    if (!connection->closed) {
        connection->queued_bytes -= write->bytes.size;
        connection->server->queued_bytes -= write->bytes.size;
        hpu_connection_yield(connection);
    }
    hpu_buf_fini(&write->bytes);
    hpu_free(write);
}

static void shed_output(struct hpu_server *server, const struct hpu_connection *spared)
{
    struct hpu_error reason;

    hpu_error_set(
        &reason, HPU_FAULT_LIMIT,
        "the answer was cut short: it was not being read, and the daemon holds its limit of "
        "%zu MiB of unread answers",
        HPU_OUTPUT_LIMIT / HPU_MIB);
    for (struct hpu_connection *next, *connection = TAILQ_FIRST(&server->connections);
         connection && server->queued_bytes > HPU_OUTPUT_LIMIT; connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection != spared && connection->queued_bytes > 0 && !connection->stream)
            hpu_connection_close(connection, &reason);
    }
}

void hpu_connection_send(struct hpu_connection *connection, struct hpu_buf *bytes)
{
    uv_buf_t rest = {(char *)bytes->data, bytes->size};
    int sent = connection->closed ? UV_EPIPE : uv_try_write(stream_of(connection), &rest, 1);

    if ((size_t)sent == bytes->size || (sent < 0 && sent != UV_EAGAIN)) {
        hpu_buf_fini(bytes);
        return;
    }
    rest.base += HPU_MAX(sent, 0);
    rest.len -= (size_t)HPU_MAX(sent, 0);

    struct write *write = hpu_alloc(1, sizeof *write);
    write->bytes = *bytes;
    *bytes = (struct hpu_buf){0};
    if (uv_write(&write->request, stream_of(connection), &rest, 1, on_written) < 0) {
        hpu_buf_fini(&write->bytes);
        hpu_free(write);
        return;
    }
    connection->last_queued = &write->bytes;
    connection->queued_bytes += write->bytes.size;
    connection->server->queued_bytes += write->bytes.size;
    if (connection->server->queued_bytes > HPU_OUTPUT_LIMIT && !connection->stream)
        shed_output(connection->server, connection);
}

static int greet(struct hpu_connection *connection, struct hpu_error *err)
{
    struct hpu_buf hello = {0};
    uint64_t version = 0;

    if (!hpu_text_is(connection->message.type, "hello"))
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "the first message must be a hello");
    if (hpu_get_uint(connection->message.body, "protocol", &version, err) < 0)
        return -1;
    if (version != HPU_PROTOCOL_VERSION)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "this daemon speaks protocol %d, not %llu",
                           HPU_PROTOCOL_VERSION, (unsigned long long)version);
    connection->greeted = true;
    hpu_message_hello(&hello);
    hpu_connection_send(connection, &hello);
    return 0;
}

static int dispatch(struct hpu_connection *connection, struct hpu_error *err)
{
    if (!connection->greeted)
        return greet(connection, err);
    if (!hpu_text_is(connection->message.type, "query"))
        return hpu_ingest_message(connection, err);
    if (connection->stream)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "a writer must ask on another connection");
    hpu_pending_query_begin(connection);
    hpu_connection_yield(connection);
    return 0;
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    struct hpu_connection *connection = handle->data;
    struct hpu_buf *input = &connection->input;
    const size_t begun = input->size - connection->consumed;
    size_t size = connection->stream ? WRITER_READ : CLIENT_READ;

    (void)suggested;
    if (connection->has_read) { /* Otherwise libuv would read this one again, up to 32 times. */
        *buffer = (uv_buf_t){0};
        return;
    }
    /* What is left of the input moves to its front. So that this is little, the read of a long
     * message ends with the next one's length. */
    if (begun > 0 && connection->message.size > begun + CLIENT_READ)
        size = HPU_MIN(size, connection->message.size - begun + HPU_MESSAGE_PREFIX);
    hpu_buf_consume(input, connection->consumed);
    connection->consumed = 0;
    *buffer = (uv_buf_t){(char *)hpu_buf_reserve(input, size), size};
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct hpu_connection *connection = stream->data;

    connection->has_read = size > 0 && (size_t)size == buffer->len;
    if (size == UV_ENOBUFS)
        return;
    if (size < 0)
        connection->input_ended = true;
    else
        connection->input.size += (size_t)size;
    if (connection->stream)
        hpu_stream_hear(connection->stream);
    touch(connection);
    serve(connection);
}

static void set_reading(struct hpu_connection *connection, bool reading)
{
    if (reading && !connection->reading)
        uv_read_start(stream_of(connection), lend_buffer, on_read);
    else if (!reading && connection->reading)
        uv_read_stop(stream_of(connection));
    connection->reading = reading;
    connection->has_read &= reading;
}

static bool may_go_on(const struct hpu_connection *connection)
{
    return !connection->closed && !connection->yielded && !connection->pending &&
           (connection->stream || connection->queued_bytes == 0);
}

static void end_input(struct hpu_connection *connection)
{
    bool whole = connection->consumed == connection->input.size;

    if (connection->stream && whole && hpu_ingest_input_ended(connection))
        set_reading(connection, false);
    else
        hpu_connection_close(connection, NULL);
}

static void serve(struct hpu_connection *connection)
{
    struct hpu_buf *input = &connection->input;
    struct hpu_error err;
    int found = 1;

    /* A writer that we keep waiting is neither lost nor stalled. */
    if (connection->stream && connection->held) {
        hpu_stream_hear(connection->stream);
        connection->stream->records_ns = connection->stream->heard_ns;
    }
    if (connection->stream &&
        hpu_state_copies_hold(&connection->server->copies, connection->stream->ledger.analysis)) {
        connection->held = true;
        set_reading(connection, false);
        return;
    }

    while (found > 0 && may_go_on(connection)) {
        found = hpu_message_next(&connection->message, input->data + connection->consumed,
                                 input->size - connection->consumed,
                                 connection->stream ? HPU_MESSAGE_LIMIT : HPU_REQUEST_LIMIT, &err);
        if (found > 0) {
            connection->consumed += connection->message.size;
            found = dispatch(connection, &err) < 0 ? -1 : 1;
        }
    }
    if (found < 0)
        hpu_connection_close(connection, &err);
    if (connection->stream)
        hpu_ingest_report(connection);
    if (connection->closed)
        return;
    if (found == 0 && connection->input_ended) {
        end_input(connection);
        return;
    }
    connection->held = connection->stream && hpu_ingest_must_wait(connection);
    set_reading(connection, may_go_on(connection) && !connection->held && !connection->input_ended);
}

static void on_turn(uv_idle_t *turns)
{
    struct hpu_server *server = turns->loop->data;
    struct hpu_connection *connection, **due = hpu_alloc(server->connection_count, sizeof(void *));
    size_t count = 0;

    /* Serving one may close another, which stays in memory until this round ends. */
    uv_idle_stop(turns);
    TAILQ_FOREACH (connection, &server->connections, link)
        if (connection->yielded)
            due[count++] = connection;
    for (size_t i = 0; i < count; i++) {
        due[i]->yielded = false;
        serve(due[i]);
    }
    hpu_free(due);
}

void hpu_connection_yield(struct hpu_connection *connection)
{
    if (connection->closed)
        return;
    connection->yielded = true;
    set_reading(connection, false);
    uv_idle_start(&connection->server->turns, on_turn);
}

void hpu_connections_tend(struct hpu_server *server)
{
    struct hpu_connection *connection;

    TAILQ_FOREACH (connection, &server->connections, link)
        if (connection->held || connection->input_ended)
            hpu_connection_yield(connection);
}

/* Clients that only hold a connection must not lock out those that would use one. */
static bool make_room(struct hpu_server *server, const struct hpu_connection *newcomer)
{
    struct hpu_connection *connection;
    struct hpu_error reason;

    hpu_error_set(&reason, HPU_FAULT_BUSY,
                  "the daemon has its limit of %zu connections (--max-connections)",
                  server->connection_limit);
    TAILQ_FOREACH (connection, &server->connections, link) {
        if (connection == newcomer ||
            (!connection->stream &&
             (!connection->pending || hpu_pending_query_is_stuck(connection->pending)))) {
            hpu_connection_close(connection, &reason);
            break;
        }
    }
    return connection != newcomer;
}

void hpu_connection_accept(struct hpu_server *server)
{
    struct hpu_connection *connection = hpu_alloc(1, sizeof *connection);
    struct ucred peer;
    uv_os_fd_t fd;

    uv_pipe_init(&server->loop, &connection->pipe, 0);
    connection->pipe.data = connection;
    connection->server = server;
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->connection_count++;
    if (uv_accept((uv_stream_t *)&server->socket, stream_of(connection)) < 0 ||
        uv_fileno((uv_handle_t *)&connection->pipe, &fd) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0) {
        hpu_connection_close(connection, NULL);
        return;
    }
    connection->user = peer.uid;
    connection->process = peer.pid;
    hpu_buf_reserve(&connection->input, CLIENT_READ);
    if (server->connection_count <= server->connection_limit || make_room(server, connection))
        set_reading(connection, true);
}
