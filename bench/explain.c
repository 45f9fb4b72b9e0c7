/* explain on one long IOp: its time, how that grows, and what it costs the daemon's other work. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "bench/bench.h"

/* A division of this width has 540,000 events, and they go with its width to this power. */
#define WIDTH 128
#define GROWTH 2.3
/* So many of those, as one IOp, are just within what explain takes. */
#define COPIES 6
#define INGEST_EVENTS 20000000

/* Sends one IOp that runs a division `copies` times, and returns its number of events. */
static double send_iop(const char *stream, double share_of_full, unsigned copies)
{
    const double half_width = ceil(WIDTH * pow(HPU_MIN(share_of_full, 1), 1 / GROWTH) / 2);

    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--workload", "div", "--width",
                           hpu_bench_decimal(2 * (uint64_t)half_width), "--save-program",
                           "div.hex"),
                  NULL);

    const char *program = hpu_bench_file_text("div.hex");
    const size_t before_sync = strlen(program) - strlen("40000000\n");
    FILE *file = fopen("iop.hex", "we");
    for (unsigned i = 0; file && i < copies; i++)
        fwrite(program, 1, before_sync, file);
    if (!file || ferror(file) || fclose(file) != 0)
        hpu_bench_fail("iop.hex: %s", strerror(errno));

    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--program", "iop.hex", "--iops", "1", "--jitter",
                           "3", "--rate", "max", "--stream", stream),
                  NULL);
    return (double)hpu_bench_count(stream, "events");
}

static void check_budget(const char *stream)
{
    const struct hpu_request explain = hpu_bench_request("explain", stream);
    const struct hpu_request iops = hpu_bench_request("iops", stream);
    struct hpu_result budget = hpu_bench_ask(&explain), listing = hpu_bench_ask(&iops);
    const uint64_t span = hpu_table_count(listing.tables, 0, "span");
    uint64_t sum = 0;

    for (size_t row = 0; row < budget.tables->row_count; row++)
        sum += hpu_table_count(budget.tables, row, "time");
    if (listing.tables->row_count != 1 || span == 0 || sum != span)
        hpu_bench_fail("%s: the budget sums to %" PRIu64 ", the span is %" PRIu64, stream, sum,
                       span);
    hpu_result_fini(&budget);
    hpu_result_fini(&listing);
}

static struct hpu_bench_cost explain(const void *stream)
{
    return hpu_bench_run(HPU_ARGS("hputrace-query", "explain", "--stream", stream), NULL);
}

static void measure_growth(const struct hpu_bench *bench)
{
    struct hpu_bench_contender runs[] = {{.run = explain, .context = "tenth"},
                                         {.run = explain, .context = "full"},
                                         {.run = explain, .context = "most"}};
    const double events[] = {send_iop("tenth", bench->scale / 10, 1),
                             send_iop("full", bench->scale, 1),
                             send_iop("most", bench->scale, COPIES)};
    double ns_an_event[HPU_COUNT(runs)];

    hpu_bench_note("IOps of %.0f, %.0f and %.0f events", events[0], events[1], events[2]);
    hpu_bench_alternate(bench, runs, HPU_COUNT(runs));
    for (size_t i = 0; i < HPU_COUNT(runs); i++) {
        check_budget(runs[i].context);
        ns_an_event[i] = runs[i].median.seconds * 1e9 / events[i];
    }
    HPU_BENCH_REPORT("the middle IOp", "ms", runs[1].median.seconds * 1e3, .at_most = 1000);
    HPU_BENCH_REPORT("the middle IOp, against the smallest", "ns/event", ns_an_event[1],
                     ns_an_event[0], .ratio_at_most = 1.5);
    HPU_BENCH_REPORT("the largest, against the middle one", "ns/event", ns_an_event[2],
                     ns_an_event[1], .ratio_at_most = 1.5);
}

struct ingest {
    bool explaining;
    double *query_p99_ms; /* Measured if not NULL. */
};

static struct hpu_bench_process keep_explaining(void)
{
    const struct hpu_request request = hpu_bench_request("explain", "full");
    const struct hpu_bench_process asker = hpu_bench_fork("the client that asks for explain");

    while (asker.pid == 0) {
        struct hpu_result result = hpu_bench_ask(&request);

        hpu_result_fini(&result);
    }
    return asker;
}

static struct hpu_bench_cost ingest(const void *context)
{
    const struct ingest *trial = context;
    const struct hpu_bench_process asker =
        trial->explaining ? keep_explaining() : (struct hpu_bench_process){0};
    const struct hpu_bench_process feed = hpu_bench_start(
        HPU_ARGS("hputrace-feed", "--loop", trial->query_p99_ms ? "4" : "1", "mix.b16"), NULL);

    if (trial->query_p99_ms)
        *trial->query_p99_ms = hpu_bench_query_p99("mix", &feed);

    const struct hpu_bench_cost cost = hpu_bench_wait(&feed);
    if (trial->explaining)
        hpu_bench_stop(&asker, SIGKILL);
    return cost;
}

static void measure_interference(const struct hpu_bench *bench)
{
    struct hpu_bench_contender runs[] = {
        {.run = ingest, .context = &(struct ingest){.explaining = true}},
        {.run = ingest, .context = &(struct ingest){.explaining = false}}};
    double busy_ms = 0, calm_ms = 0;

    hpu_bench_write_mix("mix.b16", "b16", hpu_bench_scaled(bench, INGEST_EVENTS));
    ingest(runs[1].context);

    const double millions = (double)hpu_bench_count("mix", "events") / 1e6;
    hpu_bench_alternate(bench, runs, HPU_COUNT(runs));
    HPU_BENCH_REPORT("ingest meanwhile, against alone", "M events/s",
                     millions / runs[0].median.seconds, millions / runs[1].median.seconds);
    ingest(&(struct ingest){true, &busy_ms});
    ingest(&(struct ingest){false, &calm_ms});
    HPU_BENCH_REPORT("query during both, p99", "ms", busy_ms, calm_ms, .at_most = 10);
}

hpu_benchmark hpu_bench_explain;

void hpu_bench_explain(const struct hpu_bench *bench)
{
    const struct hpu_bench_process daemon = hpu_bench_daemon("data");

    measure_growth(bench);
    measure_interference(bench);
    hpu_bench_stop(&daemon, SIGTERM);
}
