/* A long history must cost nothing: starting on it, and finding one IOp in it, beside a store that
 * holds a thousandth as much. The store is dropped from the page cache before each start. And
 * questions about any part of it must take a hundredth of the time of a full replay. */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "bench/bench.h"

#define EVENTS 1000000000
#define LOOPS 50
#define LISTINGS_A_REPEAT 20
#define RANGES 4

struct store {
    const char *directory, *input;
    uint64_t iops_a_loop, loops;
    uint64_t events;
    uint64_t begun_ns, filled_ns; /* Times of day. */
};

static int evict(const char *path, const struct stat *status, int type, struct FTW *place)
{
    int fd = type == FTW_F ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    (void)status, (void)place;
    if (fd >= 0) {
        fdatasync(fd);
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
    return 0;
}

static struct hpu_bench_process start_cold(const struct store *store)
{
    nftw(store->directory, evict, 16, FTW_PHYS);
    return hpu_bench_daemon(store->directory);
}

static struct hpu_bench_process start_feed(const struct store *store, uint64_t loops)
{
    return hpu_bench_start(HPU_ARGS("hputrace-feed", "--stream", "history", "--loop",
                                    hpu_bench_decimal(loops), store->input),
                           NULL);
}

static struct store fill(const char *directory, uint64_t events, uint64_t loops)
{
    struct store store = {
        .directory = directory, .input = hpu_format("%s.b16", directory), .loops = loops};

    store.iops_a_loop = hpu_bench_write_mix(store.input, "b16", events / loops + 1);

    const struct hpu_bench_process daemon = hpu_bench_daemon(directory);
    store.begun_ns = hpu_wall_ns();

    const struct hpu_bench_process feed = start_feed(&store, loops);
    hpu_bench_wait(&feed);
    store.filled_ns = hpu_wall_ns();
    store.events = hpu_bench_count(NULL, "events");
    if (store.events < events || hpu_bench_count(NULL, "iops") != store.iops_a_loop * loops)
        hpu_bench_fail("the daemon does not hold all that was fed");
    hpu_bench_stop(&daemon, SIGTERM);
    return store;
}

static struct hpu_bench_cost restart(const void *context)
{
    const struct store *store = context;
    const struct hpu_bench_process daemon = start_cold(store);
    const uint64_t events = hpu_bench_count(NULL, "events");
    const struct hpu_bench_cost cost = {.seconds = hpu_bench_seconds_since(daemon.start_ns)};

    if (events < store->events)
        hpu_bench_fail("a restart left %" PRIu64 " of %" PRIu64 " events", events, store->events);
    hpu_bench_stop(&daemon, SIGTERM);
    return cost;
}

/* Kills the daemon while it takes events in at full rate. */
static struct hpu_bench_cost crash_and_restart(const void *context)
{
    const struct store *store = context;
    const struct hpu_bench_process daemon = hpu_bench_daemon(store->directory);
    const uint64_t goal = hpu_bench_count(NULL, "events") + store->events / store->loops;
    const struct hpu_bench_process feed = start_feed(store, UINT32_MAX);

    while (hpu_bench_count(NULL, "events") < goal && hpu_bench_running(&feed))
        hpu_sleep_ns(HPU_MS);
    hpu_bench_stop(&daemon, SIGKILL);
    hpu_bench_stop(&feed, SIGKILL);
    return restart(store);
}

static double list_iop(uint64_t iop, uint64_t *rows)
{
    const struct hpu_bench_cost cost =
        hpu_bench_run(HPU_ARGS("hputrace-query", "instructions", "--iop", hpu_bench_decimal(iop),
                               "--format", "csv"),
                      "listing.csv");
    const char *listing = hpu_bench_file_text("listing.csv");

    for (*rows = 0; (listing = strchr(listing, '\n')); listing++)
        ++*rows;
    return cost.seconds * 1e3;
}

/* Each IOp is drawn at random, and must be as long as its twin in the first loop. */
static double listing_p90_ms(const struct hpu_bench *bench, const struct store *store)
{
    const struct hpu_bench_process daemon = start_cold(store);
    const size_t count = bench->repeats * LISTINGS_A_REPEAT;
    double *times = hpu_alloc(count, sizeof *times);
    uint64_t random = 0, rows, twin_rows;

    for (size_t i = 0; i < count; i++) {
        const uint64_t iop = hpu_random_below(&random, store->iops_a_loop * store->loops);

        times[i] = list_iop(iop, &rows);
        list_iop(iop % store->iops_a_loop, &twin_rows);
        if (rows < 2 || rows != twin_rows)
            hpu_bench_fail("IOp %" PRIu64 " is listed in %" PRIu64 " lines, its twin in %" PRIu64,
                           iop, rows, twin_rows);
    }
    hpu_bench_stop(&daemon, SIGTERM);
    return hpu_bench_percentile(times, count, 90);
}

struct question {
    const char *name, *words[5];
    const char *since, *until; /* The whole stream, if they are NULL. */
    bool replayed;
};

/* A threshold that is one cycle off finds the same batches, but only by a replay. */
static struct hpu_bench_cost ask(const void *context)
{
    const struct question *question = context;
    const char *arguments[16] = {"hputrace-query", "--format", "csv"};
    size_t count = 3;

    for (size_t i = 0; i < HPU_COUNT(question->words) && question->words[i]; i++)
        arguments[count++] = question->words[i];
    if (question->since) {
        arguments[count++] = question->since;
        arguments[count++] = question->until;
    }
    arguments[count] = question->replayed ? "--threshold=5001" : NULL;
    return hpu_bench_run(arguments, question->replayed ? "replayed.csv" : "summarised.csv");
}

static const char *moment(const char *option, double ns)
{
    const time_t seconds = (time_t)(ns / 1e9);
    char date[32];

    strftime(date, sizeof date, "%FT%T", gmtime(&seconds));
    return hpu_format("--%s=%s.%03uZ", option, date, (unsigned)((uint64_t)(ns / 1e6) % 1000));
}

/* Each figure is the worst of the whole and of some random ranges of arrival. */
static void ask_of_summaries(const struct hpu_bench *bench, const struct store *store)
{
    static const struct question questions[] = {
        {.name = "history", .words = {"history"}},
        {.name = "throughput", .words = {"throughput"}},
        {.name = "iops --by label", .words = {"iops", "--by", "label"}},
        {.name = "iops --sort span --limit 5", .words = {"iops", "--sort", "span", "--limit", "5"}},
        {.name = "latency --batch-size, any range", .words = {"latency", "--batch-size"}},
    };
    const struct hpu_bench_process daemon = hpu_bench_daemon(store->directory);
    const double filling_ns = (double)(store->filled_ns - store->begun_ns);
    uint64_t random = 0;

    for (size_t i = 0; i < HPU_COUNT(questions); i++) {
        struct question question = questions[i];
        struct hpu_bench_contender contender = {.run = ask, .context = &question};
        double worst = 0;

        question.replayed = true;

        const double replay = ask(&question).seconds;
        question.replayed = false;
        for (unsigned range = 0; range <= RANGES; range++) {
            hpu_bench_alternate(bench, &contender, 1);
            worst = HPU_MAX(worst, contender.median.seconds);
            if (range == 0 && strcmp(hpu_bench_file_text("replayed.csv"),
                                     hpu_bench_file_text("summarised.csv")) != 0)
                hpu_bench_fail("'%s' differs from its replay", question.name);

            const double from = (double)hpu_random_below(&random, 300) / 1000;
            const double to = 1 - (double)hpu_random_below(&random, 300) / 1000;
            question.since = moment("since", (double)store->begun_ns + from * filling_ns);
            question.until = moment("until", (double)store->begun_ns + to * filling_ns);
        }
        HPU_BENCH_REPORT(question.name, "ms", worst * 1e3, replay * 1e3, .ratio_at_most = 0.01);
    }
    hpu_bench_stop(&daemon, SIGTERM);
}

hpu_benchmark hpu_bench_history;

void hpu_bench_history(const struct hpu_bench *bench)
{
    const uint64_t events = hpu_bench_scaled(bench, EVENTS);
    const struct store large = fill("large", events, LOOPS);
    const struct store small = fill("small", events / 1000, 1);
    struct hpu_bench_contender clean[] = {{.run = restart, .context = &large},
                                          {.run = restart, .context = &small}};
    struct hpu_bench_contender killed[] = {{.run = crash_and_restart, .context = &large},
                                           {.run = crash_and_restart, .context = &small}};

    hpu_bench_note("%" PRIu64 " events stored, and %" PRIu64 " for the baseline", large.events,
                   small.events);
    hpu_bench_alternate(bench, clean, HPU_COUNT(clean));
    HPU_BENCH_REPORT("ready after a clean stop", "ms", clean[0].median.seconds * 1e3,
                     clean[1].median.seconds * 1e3, .at_most = 1000);

    const double listing_ms = listing_p90_ms(bench, &large);
    HPU_BENCH_REPORT("instructions --iop N, p90", "ms", listing_ms, listing_p90_ms(bench, &small),
                     .at_most = 50);

    const struct hpu_bench_process cold = start_cold(&large);
    hpu_bench_columns("history");
    hpu_bench_stop(&cold, SIGTERM);

    hpu_bench_note("the next five are against a full replay");
    ask_of_summaries(bench, &large);

    hpu_bench_alternate(bench, killed, HPU_COUNT(killed));
    HPU_BENCH_REPORT("ready after SIGKILL", "ms", killed[0].median.seconds * 1e3,
                     killed[1].median.seconds * 1e3, .at_most = 1000);
}
