#include "clients/common/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

#define READ_SIZE (128 * HPU_KIB)

struct exchange {
    const struct hpu_receiver *receiver;
    void *context;
    size_t column_count;
};

static int receive(struct hpu_client *client, struct hpu_error *err)
{
    struct hpu_buf *input = &client->input;

    for (;;) {
        int found = hpu_message_next(&client->message, input->data + client->consumed,
                                     input->size - client->consumed, HPU_MESSAGE_LIMIT, err);
        if (found != 0) {
            client->consumed += client->message.size;
            return found;
        }
        hpu_buf_consume(input, client->consumed);
        client->consumed = 0;

        ssize_t got = read(client->fd, hpu_buf_reserve(input, READ_SIZE), READ_SIZE);
        if (got > 0)
            input->size += (size_t)got;
        else if (got == 0 || errno == ECONNRESET)
            return hpu_fail_as(err, HPU_FAULT_NO_DAEMON, "the daemon closed the connection");
        else if (errno == EAGAIN)
            return hpu_fail_as(err, HPU_FAULT_BUSY, "the daemon does not answer");
        else if (errno != EINTR)
            return hpu_fail_errno(err, "cannot read from the daemon");
    }
}

/* A daemon that has hung up may have said why, so a failure to send is left to `receive`. */
static void send_and_release(struct hpu_client *client, struct hpu_buf *message)
{
    hpu_socket_send(client->fd, message->data, message->size);
    hpu_buf_fini(message);
}

int hpu_client_open(struct hpu_client *client, const char *socket_path, uint64_t timeout_ns,
                    struct hpu_error *err)
{
    const struct timeval timeout = {(time_t)(timeout_ns / HPU_SECOND),
                                    (suseconds_t)(timeout_ns % HPU_SECOND / HPU_US)};
    char *path = hpu_socket_path(socket_path, HPU_SOCKET_CLIENT);
    struct hpu_buf hello = {0};

    *client = (struct hpu_client){.fd = hpu_socket_connect(path, err)};
    if (client->fd >= 0) {
        setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
        hpu_buf_reserve(&client->input, READ_SIZE);
        hpu_message_hello(&hello);
        send_and_release(client, &hello);
        if (receive(client, err) < 0 || hpu_message_check(&client->message, err) < 0) {
            hpu_error_prefix(err, "%s", path);
            hpu_client_close(client);
        }
    }
    free(path);
    return client->fd < 0 ? -1 : 0;
}

void hpu_client_close(struct hpu_client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    hpu_buf_fini(&client->input);
    hpu_message_fini(&client->message);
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
    heading.column_count = exchange->column_count = HPU_MIN(columns.size, HPU_COLUMN_LIMIT);
    for (size_t i = 0; i < heading.column_count; i++)
        if (hpu_column_unpack(&columns.ptr[i], &heading.columns[i], err) < 0)
            return -1;
    if (!exchange->receiver->heading)
        return 0;
    return exchange->receiver->heading(exchange->context, &heading, err);
}

static int take_row(struct exchange *exchange, const msgpack_object *row, struct hpu_error *err)
{
    struct hpu_value cells[HPU_COLUMN_LIMIT];

    if (row->type != MSGPACK_OBJECT_ARRAY || row->via.array.size < exchange->column_count)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "a row does not match its columns");
    for (size_t i = 0; i < exchange->column_count; i++)
        cells[i] = hpu_value_unpack(&row->via.array.ptr[i]);
    return exchange->receiver->row ? exchange->receiver->row(exchange->context, cells, err) : 0;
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

    if (hpu_text_is(message->type, "rows"))
        return take_each(exchange, message->body, "rows", take_row, err);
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

int hpu_client_query(struct hpu_client *client, const struct hpu_request *request,
                     const struct hpu_receiver *receiver, void *context, struct hpu_error *err)
{
    struct exchange exchange = {receiver, context, 0};
    struct hpu_buf query = {0};

    if (client->fd < 0)
        return hpu_fail_as(err, HPU_FAULT_NO_DAEMON, "not connected to a daemon");
    hpu_request_pack(&query, request);
    send_and_release(client, &query);
    do {
        if (receive(client, err) < 0 || take_message(&exchange, &client->message, err) < 0) {
            hpu_client_close(client);
            return -1;
        }
        if (hpu_message_check(&client->message, err) < 0)
            return -1;
    } while (!hpu_text_is(client->message.type, "done"));
    return 0;
}
