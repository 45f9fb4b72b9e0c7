#include "base/clock.h"
#include "bench/bench.h"

#define PATIENCE_NS (120 * HPU_SECOND)

struct hpu_bench_process hpu_bench_daemon(const char *data_dir)
{
    return hpu_bench_daemon_from("hputraced", data_dir);
}

struct hpu_bench_process hpu_bench_daemon_from(const char *program, const char *data_dir)
{
    const struct hpu_bench_process daemon =
        hpu_bench_start(data_dir ? HPU_ARGS(program, "--data-dir", data_dir, "--retain-size", "0")
                                 : HPU_ARGS(program, "--no-record"),
                        NULL);
    struct hpu_client client;
    struct hpu_error err;

    while (hpu_client_open(&client, NULL, PATIENCE_NS, &err) < 0) {
        if (err.fault != HPU_FAULT_NO_DAEMON && strcmp(program, "hputraced") != 0)
            return daemon; /* It has answered, and is too old for this client. */
        if (!hpu_bench_running(&daemon))
            hpu_bench_wait(&daemon);
        if (hpu_now_ns() - daemon.start_ns > PATIENCE_NS)
            hpu_bench_fail("%s", err.message);
        hpu_sleep_ns(200 * HPU_US);
    }
    hpu_client_close(&client);
    return daemon;
}

struct hpu_request hpu_bench_request(const char *command, const char *stream)
{
    struct hpu_request request;

    hpu_request_init(&request, command);
    if (stream)
        request.streams.items[request.streams.count++] = stream;
    return request;
}

/* On a new connection, as hputrace-query does it. */
static int fetch(const struct hpu_request *request, struct hpu_result *result,
                 struct hpu_error *err)
{
    struct hpu_client client;

    if (hpu_client_open(&client, NULL, PATIENCE_NS, err) < 0)
        return -1;

    int status = hpu_result_fetch(result, &client, request, err);
    hpu_client_close(&client);
    return status;
}

struct hpu_result hpu_bench_ask(const struct hpu_request *request)
{
    struct hpu_result result;
    struct hpu_error err;

    if (fetch(request, &result, &err) < 0)
        hpu_bench_fail("%s: %s", request->command, err.message);
    return result;
}

uint64_t hpu_bench_count(const char *stream, const char *column)
{
    const struct hpu_request request = hpu_bench_request("streams", NULL);
    struct hpu_result result = hpu_bench_ask(&request);
    uint64_t sum = 0;

    for (size_t row = 0; row < result.tables->row_count; row++)
        if (!stream || strcmp(hpu_table_text(result.tables, row, "name"), stream) == 0)
            sum += hpu_table_count(result.tables, row, column);
    hpu_result_fini(&result);
    return sum;
}

double hpu_bench_query_p99(const char *stream, const struct hpu_bench_process *process)
{
    struct hpu_request request = hpu_bench_request("latency", stream);
    double *waits = NULL;
    size_t count = 0, capacity = 0;

    request.by = "batch-size";
    while (hpu_bench_count(stream, "events") == 0 && hpu_bench_running(process))
        hpu_sleep_ns(HPU_MS);
    do {
        const uint64_t start_ns = hpu_now_ns();
        struct hpu_result result = hpu_bench_ask(&request);
        const double seconds = hpu_bench_seconds_since(start_ns);

        waits = hpu_grow(waits, &capacity, count + 1, sizeof *waits);
        waits[count++] = seconds * 1e3;
        hpu_result_fini(&result);
        hpu_sleep_ns(HPU_MS);
    } while (hpu_bench_running(process));

    const double p99 = hpu_bench_percentile(waits, count, 99);
    hpu_free(waits);
    return p99;
}
