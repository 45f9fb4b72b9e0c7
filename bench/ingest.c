/* From a file, through hputrace-feed, to acknowledged and analysed. Every run has a new daemon. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "bench/socket.h"
#include "hpu/event.h"

#define EVENTS 40000000
#define DATA "data"
#define ANSWER "answer.json"
#define OTHER_THRESHOLD "6000"
#define CROWD 8

struct load {
    const struct hpu_bench *bench;
    const char *path;
    uint64_t events, batches; /* In one pass over the file. */
    const char *programs;     /* A release's directory with its slash, or "" for ours. */
};

struct trial {
    const struct load *load;
    bool record;
    uint64_t length; /* In multiples of the load. */

    /* Measured if not NULL. */
    double *query_p99_ms;
    uint64_t *stored_bytes;
};

struct baseline {
    const struct load *load;
    int buffer_bytes;
};

static uint64_t passes(const struct load *load)
{
    return load->bench->loops * load->bench->producers;
}

static struct hpu_bench_process start_daemon(const struct load *load, const char *data_dir)
{
    return hpu_bench_daemon_from(hpu_format("%shputraced", load->programs), data_dir);
}

/* A release's daemon answers only its own clients, so both sides are asked through theirs. */
static const char *query_of(const struct load *load)
{
    return hpu_format("%shputrace-query", load->programs);
}

static uint64_t sum_of_rows(const char *column)
{
    const char *key = hpu_format("\"%s\": ", column);
    const char *at = hpu_bench_file_text(ANSWER), *end = strstr(at, "\n \"totals\"");
    uint64_t sum = 0;

    while ((at = strstr(at + 1, key)) && at < end)
        sum += strtoull(at + strlen(key), NULL, 10);
    return sum;
}

static void check_count(const struct load *load, const char *column, uint64_t expected)
{
    hpu_bench_run(HPU_ARGS(query_of(load), "streams", "--format", "json"), ANSWER);

    const uint64_t found = sum_of_rows(column);

    if (found != expected)
        hpu_bench_fail("the daemon counts %" PRIu64 " %s, not %" PRIu64, found, column, expected);
}

/* Also brings the file into the page cache. */
static void survey(struct load *load, uint64_t generated_iops)
{
    const struct hpu_bench_process daemon = hpu_bench_daemon(NULL);

    hpu_bench_run(HPU_ARGS("hputrace-feed", load->path), NULL);
    load->events = hpu_bench_count(NULL, "events");
    load->batches = hpu_bench_count(NULL, "batches");
    if (load->events == 0 || hpu_bench_count(NULL, "batch_capacity") == 0)
        hpu_bench_fail("%s holds no HPU events", load->path);
    if (generated_iops > 0) {
        check_count(load, "events", hpu_bench_file_size(load->path) / sizeof(struct hpu_event));
        check_count(load, "iops", generated_iops);
        check_count(load, "unmatched", 0);
    }
    hpu_bench_stop(&daemon, SIGTERM);
}

static struct hpu_bench_cost run_feeds(const struct trial *trial)
{
    const struct hpu_bench *bench = trial->load->bench;
    const char *loops = hpu_bench_decimal(bench->loops * trial->length);
    struct hpu_bench_process feeds[HPU_BENCH_PRODUCER_LIMIT];
    struct hpu_bench_cost cost = {0};
    const uint64_t start_ns = hpu_now_ns();

    for (size_t i = 0; i < bench->producers; i++)
        feeds[i] = hpu_bench_start(HPU_ARGS(hpu_format("%shputrace-feed", trial->load->programs),
                                            "--stream", hpu_bench_decimal(i), "--rate", bench->rate,
                                            "--loop", loops, trial->load->path),
                                   NULL);
    if (trial->query_p99_ms)
        *trial->query_p99_ms = hpu_bench_query_p99("0", feeds);
    for (size_t i = 0; i < bench->producers; i++)
        cost.cpu_seconds += hpu_bench_wait(&feeds[i]).cpu_seconds;
    cost.seconds = hpu_bench_seconds_since(start_ns);
    return cost;
}

/* The feeds' time, everyone's CPU, and the daemon's memory. */
static struct hpu_bench_cost run_trial(const void *context)
{
    const struct trial *trial = context;
    const struct load *load = trial->load;
    const struct hpu_bench_process daemon = start_daemon(load, trial->record ? DATA : NULL);
    const struct hpu_bench_cost feeds = run_feeds(trial);

    check_count(load, "events", load->events * passes(load) * trial->length);
    /* A user's file may end in the middle of a batch, which its next pass would go on with. */
    if (!load->bench->input || load->bench->loops * trial->length == 1)
        check_count(load, "batches", load->batches * passes(load) * trial->length);
    if (trial->record)
        check_count(load, "unrecorded", 0);
    if (trial->stored_bytes)
        *trial->stored_bytes = hpu_bench_count(NULL, "stored_bytes");

    const struct hpu_bench_cost served = hpu_bench_stop(&daemon, SIGTERM);
    hpu_file_remove_tree(DATA);
    return (struct hpu_bench_cost){feeds.seconds, feeds.cpu_seconds + served.cpu_seconds,
                                   served.peak_mib};
}

static struct hpu_bench_cost run_baseline(const void *context)
{
    const struct baseline *baseline = context;
    const struct load *load = baseline->load;

    return hpu_bench_bare_socket(load->path, load->events * passes(load) * sizeof(struct hpu_event),
                                 baseline->buffer_bytes);
}

static void report(const struct load *load, bool record, struct hpu_bench_cost cost,
                   struct hpu_bench_cost bare)
{
    const char *mode = record ? "recording" : "--no-record";
    const double events = (double)(load->events * passes(load));
    const bool flat_out = strcmp(load->bench->rate, "max") == 0;
    const double memory_target = load->bench->producers == 1 ? 16 : 0;
    double p99_ms = 0;

    HPU_BENCH_REPORT(hpu_format("%s: rate", mode), "M events/s", events / cost.seconds / 1e6,
                     events / bare.seconds / 1e6,
                     .ratio_at_least = flat_out ? (record ? 0.22 : 0.45) : 0);
    HPU_BENCH_REPORT(hpu_format("%s: CPU, feed and daemon", mode), "ns/event",
                     cost.cpu_seconds * 1e9 / events, bare.cpu_seconds * 1e9 / events);
    HPU_BENCH_REPORT(hpu_format("%s: daemon's peak", mode), "MiB", cost.peak_mib,
                     .at_most = memory_target);
    if (flat_out)
        HPU_BENCH_REPORT(
            hpu_format("%s: same, at 10x the events", mode), "MiB",
            run_trial(&(struct trial){.load = load, .record = record, .length = 10}).peak_mib,
            cost.peak_mib, .at_most = memory_target);
    run_trial(&(struct trial){
        .load = load, .record = record, .length = flat_out ? 4 : 1, .query_p99_ms = &p99_ms});
    HPU_BENCH_REPORT(hpu_format("%s: query meanwhile, p99", mode), "ms", p99_ms, .at_most = 2);
}

static const char *store_of(const struct load *load)
{
    return *load->programs ? "released-" DATA : DATA;
}

static void make_store(const struct load *load)
{
    const struct hpu_bench_process daemon = start_daemon(load, store_of(load));

    run_feeds(&(struct trial){.load = load, .record = true, .length = 1});
    hpu_bench_stop(&daemon, SIGTERM);
}

/* Reads and folds every stored event again. */
static struct hpu_bench_cost run_replay(const void *context)
{
    const struct load *load = context;
    const struct hpu_bench_process daemon = start_daemon(load, store_of(load));
    const struct hpu_bench_cost cost =
        hpu_bench_run(HPU_ARGS(query_of(load), "latency", "--batch-size", "--stream", "0",
                               "--threshold", OTHER_THRESHOLD, "--format", "json"),
                      ANSWER);
    const uint64_t batches = sum_of_rows("count");

    if (!load->bench->input && batches != load->batches * load->bench->loops)
        hpu_bench_fail("the replay finds %" PRIu64 " batches", batches);
    hpu_bench_stop(&daemon, SIGTERM);
    return cost;
}

static void measure_replay(const struct load *load, int buffer_bytes)
{
    const double millions = (double)(load->events * load->bench->loops) / 1e6;
    struct hpu_bench_contender runs[] = {
        {.run = run_replay, .context = load},
        {.run = run_baseline, .context = &(struct baseline){load, buffer_bytes}}};

    make_store(load);
    hpu_bench_alternate(load->bench, runs, HPU_COUNT(runs));
    HPU_BENCH_REPORT("replay with another --threshold", "M events/s",
                     millions / runs[0].median.seconds, millions / runs[1].median.seconds,
                     .ratio_at_least = 0.3);
    hpu_file_remove_tree(DATA);
}

static void compare(const struct load *load, const char *name, struct hpu_bench_contender *both,
                    double target)
{
    const double millions = (double)(load->events * passes(load)) / 1e6;

    hpu_bench_alternate(load->bench, both, 2);
    HPU_BENCH_REPORT(name, "M events/s", millions / both[0].median.seconds,
                     millions / both[1].median.seconds, .ratio_at_least = target);
}

static struct load released(struct load load, const char *release)
{
    load.programs = hpu_format("%s/", release);
    return load;
}

/* Each side has its own feed, daemon and store. The targets are without and with recording. */
static void compare_ingest(const struct load *ours, const char *kind, const char *release,
                           const double targets[2])
{
    const struct load theirs = released(*ours, release);

    for (int record = 0; record <= 1; record++) {
        struct hpu_bench_contender runs[] = {
            {.run = run_trial,
             .context = &(struct trial){.load = ours, .record = record, .length = 1}},
            {.run = run_trial,
             .context = &(struct trial){.load = &theirs, .record = record, .length = 1}}};

        compare(ours,
                hpu_format("%s%s, against release", kind, record ? "recording" : "--no-record"),
                runs, targets[record]);
    }
}

static bool has_avx512(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512bw");
#else
    return false;
#endif
}

static void compare_with_avx512(const struct load *load, const char *release)
{
    if (!has_avx512()) {
        hpu_bench_note("this processor lacks AVX-512, so the release's use of it is not compared");
        return;
    }
    hpu_bench_release_uses_avx512 = true;
    compare_ingest(load, "AVX-512: ", release, (double[]){1 / 1.15, 1 / 1.15});
    hpu_bench_release_uses_avx512 = false;
}

static void compare_with_release(const struct load *ours, const char *kind, const char *release)
{
    const struct load theirs = released(*ours, release);

    compare_ingest(ours, kind, release, (double[]){1.4, 1.3});
    make_store(ours);
    make_store(&theirs);
    compare(ours, hpu_format("%sreplay, against release", kind),
            (struct hpu_bench_contender[]){{.run = run_replay, .context = ours},
                                           {.run = run_replay, .context = &theirs}},
            2.5);
    hpu_file_remove_tree(store_of(ours));
    hpu_file_remove_tree(store_of(&theirs));
}

/* The same IOps as an older board logs them when they are queued: P28, with stale Refills. */
static void compare_on_queued_p28(const struct hpu_bench *bench, uint64_t iops, const char *release)
{
    struct load load = {.bench = bench, .path = "mix.p28", .programs = ""};

    hpu_bench_write_iops(load.path, "p28", iops, true);
    survey(&load, iops);
    compare_with_release(&load, "queued P28: ", release);
}

static void measure_crowd(const struct load *alone, bool record)
{
    struct hpu_bench settings = *alone->bench;
    struct load crowd = *alone;
    struct hpu_bench_contender runs[] = {
        {.run = run_trial,
         .context = &(struct trial){.load = &crowd, .record = record, .length = 1}},
        {.run = run_trial,
         .context = &(struct trial){.load = alone, .record = record, .length = CROWD}}};
    const double millions = (double)(alone->events * passes(alone) * CROWD) / 1e6;

    settings.producers = CROWD;
    crowd.bench = &settings;
    hpu_bench_alternate(alone->bench, runs, HPU_COUNT(runs));
    HPU_BENCH_REPORT(
        hpu_format("%s: eight feeds, against one", record ? "recording" : "--no-record"),
        "M events/s", millions / runs[0].median.seconds, millions / runs[1].median.seconds,
        .ratio_at_least = 0.9);
}

hpu_benchmark hpu_bench_ingest;

void hpu_bench_ingest(const struct hpu_bench *bench)
{
    struct load load = {
        .bench = bench, .path = bench->input ? bench->input : "mix.b16", .programs = ""};
    uint64_t stored_bytes = 0;
    struct hpu_bench_contender runs[] = {
        {.run = run_trial, .context = &(struct trial){.load = &load, .length = 1}},
        {.run = run_baseline, .context = &(struct baseline){&load, 0}},
        {.run = run_trial,
         .context =
             &(struct trial){
                 .load = &load, .record = true, .length = 1, .stored_bytes = &stored_bytes}},
        {.run = run_baseline, .context = &(struct baseline){&load, 1 << 20}},
    };

    const uint64_t iops =
        bench->input ? 0 : hpu_bench_write_mix(load.path, "b16", hpu_bench_scaled(bench, EVENTS));
    survey(&load, iops);

    const uint64_t events = load.events * passes(&load);
    hpu_bench_note("%" PRIu64 " events a run", events);
    hpu_bench_alternate(bench, runs, HPU_COUNT(runs));

    const struct hpu_bench_contender *faster =
        &runs[runs[1].median.seconds < runs[3].median.seconds ? 1 : 3];
    const struct hpu_bench_cost bare = faster->median;
    report(&load, false, runs[0].median, bare);
    report(&load, true, runs[2].median, bare);
    HPU_BENCH_REPORT("recording: stored", "bytes/event", (double)stored_bytes / (double)events,
                     sizeof(struct hpu_event), .at_most = 2);
    if (bench->producers > 1 || strcmp(bench->rate, "max") != 0)
        return;
    measure_replay(&load, ((const struct baseline *)faster->context)->buffer_bytes);
    measure_crowd(&load, false);
    measure_crowd(&load, true);

    const char *release = hpu_bench_release();
    if (!release)
        return;
    compare_with_release(&load, "", release);
    compare_with_avx512(&load, release);
    if (iops > 0)
        compare_on_queued_p28(bench, iops, release);
}
