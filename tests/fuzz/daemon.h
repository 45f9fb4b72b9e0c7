/* The real server, on a thread of the fuzzer, with a private directory. */
#pragma once

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"
#include "clients/common/result.h"
#include "daemon/server/server.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char directory[] = "/tmp/hputrace-fuzz-XXXXXX";
static struct hpu_config config = {.connection_limit = 8, .stream_limit = 8, .is_private = true};
static pthread_t server_thread;
static int lifeline[2];

static void *serve(void *unused)
{
    struct hpu_error err;

    if (hpu_server_run(&config, &err) < 0)
        abort();
    return unused;
}

static void stop_server(void)
{
    close(lifeline[1]);
    pthread_join(server_thread, NULL);
}

static int connect_to_server(void)
{
    struct hpu_error err;
    int fd;

    if (!config.data_dir) {
        if (!(config.data_dir = mkdtemp(directory)) || pipe(lifeline) < 0 ||
            dup2(lifeline[0], STDIN_FILENO) < 0)
            abort();
        config.socket_path = hpu_format("%s/socket", directory);
        pthread_create(&server_thread, NULL, serve, NULL);
        atexit(stop_server);
    }
    while ((fd = hpu_socket_connect(config.socket_path, &err)) < 0)
        hpu_sleep_ns(HPU_MS);
    return fd;
}

/* Sends the bytes, and reads until the server hangs up. */
static void converse(const struct hpu_buf *bytes)
{
    static char reply[64 * HPU_KIB];
    int fd = connect_to_server();

    hpu_socket_send(fd, bytes->data, bytes->size);
    shutdown(fd, SHUT_WR);
    while (read(fd, reply, sizeof reply) > 0)
        ;
    close(fd);
}

/* Also shows that the server still serves. */
static void delete_all_streams(void)
{
    struct hpu_client client;
    struct hpu_request request;
    struct hpu_result streams;
    struct hpu_error err;

    hpu_request_init(&request, "streams");
    if (hpu_client_open(&client, config.socket_path, 0, &err) < 0 ||
        hpu_result_fetch(&streams, &client, &request, &err) < 0)
        abort();
    request.command = "delete";
    request.streams.count = 1;
    for (size_t row = 0; row < streams.tables->row_count; row++) {
        request.streams.items[0] = hpu_table_cell(streams.tables, row, "name").text.data;
        hpu_client_query(&client, &request, &(struct hpu_receiver){0}, NULL, &err);
    }
    hpu_result_fini(&streams);
    hpu_client_close(&client);
}
