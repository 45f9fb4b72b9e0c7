#include "clients/common/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/socket.h"
#include "base/version.h"

#define READ_SIZE (128 * HPU_KIB)
#define PATIENCE_NS (60 * HPU_SECOND)
#define CHECK_NS (3 * HPU_SECOND)

struct exchange {
    const struct hpu_receiver *receiver;
    void *context;
    struct hpu_chunk *chunk;
};

static void say_hello(int fd)
{
    struct hpu_buf hello = {0};

    hpu_message_hello(&hello);
    hpu_socket_send(fd, hello.data, hello.size);
    hpu_buf_fini(&hello);
}

/* A long query is silent too, but its daemon still greets a newcomer. */
static bool is_at_work(const struct hpu_client *client)
{
    struct hpu_error err;
    char greeting[1024];
    const int fd = hpu_socket_connect(client->path, &err);

    if (fd < 0)
        return err.fault != HPU_FAULT_BUSY;
    say_hello(fd);

    struct pollfd either[] = {{.fd = fd, .events = POLLIN}, {.fd = client->fd, .events = POLLIN}};
    const bool heard = poll(either, HPU_COUNT(either), (int)(client->check_ns / HPU_MS)) != 0;
    recv(fd, greeting, sizeof greeting, MSG_DONTWAIT);
    close(fd);
    return heard;
}

/* Called after each `check_ns` of silence. Fails when it is time to give up. */
static int bear_silence(struct hpu_client *client, uint64_t *silent_ns, struct hpu_error *err)
{
    const bool first = *silent_ns == 0;

    if (client->patience_ns == 0)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "the daemon does not answer");
    if (client->greeted && is_at_work(client)) {
        *silent_ns = 0;
        return 0;
    }
    *silent_ns += client->check_ns * (client->greeted ? 2 : 1);
    if (*silent_ns >= client->patience_ns)
        return hpu_fail_as(err, HPU_FAULT_BUSY,
                           "the daemon has not answered for %g s; HPUTRACE_TIMEOUT sets how long "
                           "to wait",
                           (double)client->patience_ns / HPU_SECOND);
    if (first)
        hpu_log("waiting for the daemon at %s, which may be stopped or still starting",
                client->path);
    return 0;
}

/* Reads until the next message is all there, and leaves it in `client->message`. */
static int await_message(struct hpu_client *client, struct hpu_error *err)
{
    struct hpu_buf *input = &client->input;
    uint64_t silent_ns = 0;

    for (;;) {
        const int whole = hpu_message_next(&client->message, input->data + client->consumed,
                                           input->size - client->consumed, HPU_MESSAGE_LIMIT, err);

        if (whole != 0) {
            client->consumed += client->message.size;
            return whole < 0 ? -1 : 0;
        }
        hpu_buf_consume(input, client->consumed);
        client->consumed = 0;

        ssize_t got = read(client->fd, hpu_buf_reserve(input, READ_SIZE), READ_SIZE);
        if (got > 0)
            input->size += (size_t)got;
        else if (got == 0 || errno == ECONNRESET)
            return hpu_fail_as(err, HPU_FAULT_NO_DAEMON, "the daemon closed the connection");
        else if (errno != EAGAIN && errno != EINTR)
            return hpu_fail_errno(err, "cannot read from the daemon");
        else if (errno == EAGAIN && bear_silence(client, &silent_ns, err) < 0)
            return -1;
    }
}

static int choose_patience(struct hpu_client *client, struct hpu_error *err)
{
    const char *given = getenv("HPUTRACE_TIMEOUT");
    uint64_t patience_ns = PATIENCE_NS;

    if (given && *given && hpu_parse_duration(given, &patience_ns, err) < 0) {
        hpu_error_prefix(err, "HPUTRACE_TIMEOUT");
        return -1;
    }
    client->patience_ns = patience_ns ? patience_ns : UINT64_MAX;
    client->check_ns = HPU_MAX(HPU_MIN(client->patience_ns / 4, CHECK_NS), HPU_MS);
    return 0;
}

/* An older daemon would ignore the options that it does not know, and answer another question. */
static int check_version(const struct hpu_message *hello, struct hpu_error *err)
{
    char version[32] = "";

    if (hpu_message_check(hello, err) < 0 ||
        hpu_get_string(hello->body, "version", version, sizeof version, err) < 0)
        return -1;
    if (strverscmp(version, HPU_VERSION) < 0)
        return hpu_fail(err, "the daemon is release %s, older than this program (%s); restart it",
                        version, HPU_VERSION);
    return 0;
}

/* A daemon that has hung up may have said why, so a failure to send is left to the reading. */
static int greet(struct hpu_client *client, struct hpu_error *err)
{
    const struct timeval timeout = {(time_t)(client->check_ns / HPU_SECOND),
                                    (suseconds_t)(client->check_ns % HPU_SECOND / HPU_US)};

    setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    hpu_buf_reserve(&client->input, READ_SIZE);
    say_hello(client->fd);
    client->greeted = await_message(client, err) >= 0 && check_version(&client->message, err) >= 0;
    if (!client->greeted)
        hpu_error_prefix(err, "%s", client->path);
    return client->greeted ? 0 : -1;
}

int hpu_client_open(struct hpu_client *client, const char *socket_path, uint64_t timeout_ns,
                    struct hpu_error *err)
{
    *client = (struct hpu_client){.fd = -1, .check_ns = timeout_ns};
    if (timeout_ns == 0 && choose_patience(client, err) < 0)
        return -1;
    client->path = hpu_socket_path(socket_path, HPU_SOCKET_CLIENT);
    client->fd =
        (timeout_ns ? hpu_socket_connect : hpu_socket_connect_patiently)(client->path, err);
    if (client->fd < 0 || greet(client, err) < 0)
        hpu_client_close(client);
    return client->fd < 0 ? -1 : 0;
}

void hpu_client_close(struct hpu_client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    hpu_free(client->path);
    hpu_buf_fini(&client->input);
    hpu_message_fini(&client->message);
    hpu_chunk_fini(&client->chunk);
    *client = (struct hpu_client){.fd = -1};
}

static int take_heading(struct exchange *exchange, const msgpack_object *body,
                        struct hpu_error *err)
{
    struct hpu_heading heading = {0};
    msgpack_object_array columns = {0};

    if (hpu_get_string(body, "name", heading.name, sizeof heading.name, err) < 0 ||
        hpu_get_string(body, "title", heading.title, sizeof heading.title, err) < 0 ||
        hpu_get_string(body, "stream", heading.stream, sizeof heading.stream, err) < 0 ||
        hpu_get_string(body, "record", heading.record, sizeof heading.record, err) < 0 ||
        hpu_get_double(body, "freq_mhz", &heading.freq_mhz, err) < 0 ||
        hpu_get_array(body, "columns", &columns, err) < 0)
        return -1;
    heading.column_count = HPU_MIN(columns.size, HPU_COLUMN_LIMIT);
    hpu_chunk_fini(exchange->chunk);
    hpu_chunk_init(exchange->chunk, heading.column_count);
    for (size_t i = 0; i < heading.column_count; i++)
        if (hpu_column_unpack(&columns.ptr[i], &heading.columns[i], err) < 0)
            return -1;
    if (!exchange->receiver->heading)
        return 0;
    return exchange->receiver->heading(exchange->context, &heading, err);
}

int hpu_receive_chunk(const struct hpu_receiver *receiver, void *context,
                      const struct hpu_chunk *chunk, struct hpu_error *err)
{
    struct hpu_value cells[HPU_COLUMN_LIMIT];

    if (receiver->chunk)
        return receiver->chunk(context, chunk, err);
    for (size_t row = 0; receiver->row && row < chunk->row_count; row++) {
        hpu_chunk_row(chunk, row, cells);
        if (receiver->row(context, cells, err) < 0)
            return -1;
    }
    return 0;
}

static int take_chunk(struct exchange *exchange, const msgpack_object *body, struct hpu_error *err)
{
    if (hpu_chunk_unpack(exchange->chunk, body, err) < 0)
        return -1;
    return hpu_receive_chunk(exchange->receiver, exchange->context, exchange->chunk, err);
}

static int take_total(struct exchange *exchange, const msgpack_object *map, struct hpu_error *err)
{
    struct hpu_total total = {.value = hpu_value_unpack(hpu_get(map, "value"))};

    if (hpu_column_unpack(map, &total.column, err) < 0)
        return -1;
    if (!exchange->receiver->total)
        return 0;
    return exchange->receiver->total(exchange->context, &total, err);
}

static int take_warning(struct exchange *exchange, const msgpack_object *map, struct hpu_error *err)
{
    struct hpu_warning warning = {0};

    if (hpu_get_string(map, "code", warning.code, sizeof warning.code, err) < 0 ||
        hpu_get_uint(map, "count", &warning.count, err) < 0 ||
        hpu_get_string(map, "message", warning.message, sizeof warning.message, err) < 0)
        return -1;
    if (!exchange->receiver->warning)
        return 0;
    return exchange->receiver->warning(exchange->context, &warning, err);
}

static int take_each(struct exchange *exchange, const msgpack_object *body, const char *key,
                     int (*take)(struct exchange *, const msgpack_object *, struct hpu_error *),
                     struct hpu_error *err)
{
    msgpack_object_array items = {0};

    if (hpu_get_array(body, key, &items, err) < 0)
        return -1;
    for (size_t i = 0; i < items.size; i++)
        if (take(exchange, &items.ptr[i], err) < 0)
            return -1;
    return 0;
}

static int take_message(struct exchange *exchange, const struct hpu_message *message,
                        struct hpu_error *err)
{
    const msgpack_object *data = hpu_get(message->body, "data");

    if (hpu_text_is(message->type, "chunk"))
        return take_chunk(exchange, message->body, err);
    if (hpu_text_is(message->type, "table"))
        return take_heading(exchange, message->body, err);
    if (hpu_text_is(message->type, "totals"))
        return take_each(exchange, message->body, "totals", take_total, err);
    if (hpu_text_is(message->type, "done"))
        return take_each(exchange, message->body, "warnings", take_warning, err);
    if (data && data->type == MSGPACK_OBJECT_BIN && exchange->receiver->data)
        return exchange->receiver->data(exchange->context, data->via.bin.ptr, data->via.bin.size,
                                        err);
    return 0;
}

int hpu_client_ask(struct hpu_client *client, const struct hpu_request *request,
                   struct hpu_error *err)
{
    struct hpu_request in_chunks = *request;
    struct hpu_buf query = {0};

    if (client->fd < 0)
        return hpu_fail_as(err, HPU_FAULT_NO_DAEMON, "not connected to a daemon");
    in_chunks.chunks = true;
    hpu_request_pack(&query, &in_chunks);
    hpu_socket_send(client->fd, query.data, query.size);
    hpu_buf_fini(&query);
    hpu_chunk_fini(&client->chunk);
    return 0;
}

int hpu_client_step(struct hpu_client *client, const struct hpu_receiver *receiver, void *context,
                    struct hpu_error *err)
{
    struct exchange exchange = {.receiver = receiver, .context = context, .chunk = &client->chunk};

    if (await_message(client, err) < 0 || take_message(&exchange, &client->message, err) < 0) {
        hpu_client_close(client);
        return -1;
    }
    return hpu_message_check(&client->message, err) < 0
               ? -1
               : !hpu_text_is(client->message.type, "done");
}

int hpu_client_query(struct hpu_client *client, const struct hpu_request *request,
                     const struct hpu_receiver *receiver, void *context, struct hpu_error *err)
{
    int more = hpu_client_ask(client, request, err) < 0 ? -1 : 1;

    while (more > 0)
        more = hpu_client_step(client, receiver, context, err);
    return more;
}
