/* A stream of 60,000 span names has megabytes of statistics. Queries about it must hold up neither
 * other clients nor its own writer for long. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/random.h"
#include "bench/bench.h"
#include "clients/lib/hputrace.h"

#define NAMES 60000
#define SPANS_A_NAME 8
#define SPANS_A_MS 100
#define STATUS_QUERIES 2000

static const char *const commands[] = {"summary", "top", "steps", "spans", "compare"};

/* Sends `count` spans, which go through `names` names in turn, from number `first` on. */
static void send_spans(const char *stream, uint64_t first, uint64_t names, uint64_t count,
                       bool paced)
{
    struct hputrace *trace = hputrace_new_spans(stream);
    char **texts = hpu_alloc(names, sizeof *texts);
    uint64_t random = 0;
    int64_t time = 0;

    for (uint64_t i = 0; i < names; i++)
        texts[i] = hpu_format("model/layer_%" PRIu64 "/matmul", first + i);
    hputrace_set(trace, HPUTRACE_NEVER_WAIT, 0);
    if (hputrace_open(trace) < 0)
        hpu_bench_fail("%s", hputrace_error(trace));
    for (uint64_t i = 0; i < count; i++) {
        hputrace_begin_at(trace, texts[i % names], "matmul", "compute", time);
        time += 1000 + (int64_t)hpu_random_below(&random, 100000);
        hputrace_end_at(trace, time);
        if (paced && i % SPANS_A_MS == 0)
            hpu_sleep_ns(HPU_MS);
    }
    if (hputrace_close(trace) < 0)
        hpu_bench_fail("%s", hputrace_error(trace));
    hputrace_free(trace);
    for (uint64_t i = 0; i < names; i++)
        hpu_free(texts[i]);
    hpu_free(texts);
}

/* With its types and tracks, one writer could not tell so many texts apart. */
static void fill(const char *stream, uint64_t half)
{
    send_spans(stream, 0, half, half * SPANS_A_NAME, false);
    send_spans(stream, half, half, half * SPANS_A_NAME, false);
}

static struct hpu_bench_process keep_asking(const char *command, uint64_t names)
{
    const struct hpu_bench_process asker = hpu_bench_fork(command);
    struct hpu_request request = hpu_bench_request(command, "live");

    request.limit = 20;
    if (strcmp(command, "compare") == 0)
        request.streams.items[request.streams.count++] = "closed";
    while (asker.pid == 0) {
        struct hpu_result result = hpu_bench_ask(&request);
        const struct hpu_value operators = hpu_table_total(result.tables, "operators");

        if (strcmp(command, "top") == 0 && operators.uint != names)
            hpu_bench_fail("top finds %" PRIu64 " of %" PRIu64 " names", operators.uint, names);
        hpu_result_fini(&result);
    }
    return asker;
}

static double status_p99_ms(const struct hpu_bench *bench)
{
    const struct hpu_request request = hpu_bench_request("status", NULL);
    const size_t count = hpu_bench_scaled(bench, STATUS_QUERIES);
    double *waits = hpu_alloc(count, sizeof *waits);

    for (size_t i = 0; i < count; i++) {
        const uint64_t start_ns = hpu_now_ns();
        struct hpu_result result = hpu_bench_ask(&request);

        waits[i] = hpu_bench_seconds_since(start_ns) * 1e3;
        hpu_result_fini(&result);
        hpu_sleep_ns(HPU_MS);
    }

    const double p99 = hpu_bench_percentile(waits, count, 99);
    hpu_free(waits);
    return p99;
}

hpu_benchmark hpu_bench_names;

void hpu_bench_names(const struct hpu_bench *bench)
{
    const uint64_t half = HPU_MIN(hpu_bench_scaled(bench, NAMES / 2), NAMES / 2), names = 2 * half;
    const struct hpu_bench_process daemon = hpu_bench_daemon("data");
    struct hpu_bench_process askers[HPU_COUNT(commands)];

    fill("closed", half);
    fill("live", half);

    const struct hpu_bench_process writer = hpu_bench_fork("the writer");
    if (writer.pid == 0)
        send_spans("live", 0, half, UINT64_MAX, true);

    const double calm_ms = status_p99_ms(bench);
    const uint64_t before = hpu_bench_count("live", "events"), start_ns = hpu_now_ns();
    for (size_t i = 0; i < HPU_COUNT(commands); i++)
        askers[i] = keep_asking(commands[i], names);

    const double busy_ms = status_p99_ms(bench);
    hpu_bench_note("%" PRIu64 " names; %.0f spans a second came in during the queries", names,
                   (double)(hpu_bench_count("live", "events") - before) /
                       hpu_bench_seconds_since(start_ns));
    for (size_t i = 0; i < HPU_COUNT(commands); i++)
        hpu_bench_stop(&askers[i], SIGKILL);
    hpu_bench_stop(&writer, SIGKILL);
    HPU_BENCH_REPORT("status amid five queries, p99", "ms", busy_ms, calm_ms, .at_most = 10);
    hpu_bench_stop(&daemon, SIGTERM);
}
