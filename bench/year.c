/* `history` over a year of which only the history is left, against a release on its own store of
 * the same events. */
#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/random.h"
#include "bench/bench.h"
#include "clients/lib/hputrace.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"

#define NEW_YEAR_NS (UINT64_C(1735689600) * HPU_SECOND)
#define HOURS 8760
#define HOUR_CYCLES (UINT64_C(3600) * 400000000)

struct work {
    const char *name, *workload;
    unsigned width;
    uint64_t iops_an_hour;
};

struct year {
    const struct work *work;
    const char *programs; /* What goes before a program's name. */
    const char *directory;
    uint64_t hours;
    struct hpu_bench_process daemon;
};

static const char *program_of(const struct year *year, const char *name)
{
    return hpu_format("%s%s", year->programs, name);
}

/* Both daemons run at once. */
static void turn_to(const struct year *year)
{
    setenv("HPUTRACE_SOCKET", hpu_format("%s.sock", year->directory), 1);
}

static struct hpu_buf model_an_hour(const struct work *work)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload;
    struct hpu_model *model = NULL;
    struct hpu_buf events = {0};
    struct hpu_error err;

    config.iops = work->iops_an_hour;
    if (hpu_workload_generate(&workload, work->workload, work->width, config.seed, &err) < 0 ||
        !(model = hpu_model_new(&config, &workload, &err)))
        hpu_bench_fail("%s", err.message);
    for (struct hpu_model_block block; hpu_model_next(model, &block);)
        hpu_buf_append(&events, block.events, block.count * sizeof *block.events);
    return events;
}

/* Each event is a little late, or the hours would all be alike. */
static void send_hours(const struct year *year, const struct hpu_buf *hour_of_work)
{
    const struct hputrace_event *work = (const struct hputrace_event *)hour_of_work->data;
    const size_t count = hour_of_work->size / sizeof *work;
    struct hputrace_event *events = hpu_alloc(count, sizeof *events);
    struct hputrace *writer = hputrace_new("year");
    uint64_t random = 0;

    hputrace_set(writer, HPUTRACE_PATIENCE_MS, 120000);
    if (hputrace_open(writer) < 0)
        hpu_bench_fail("%s", hputrace_error(writer));
    for (uint64_t hour = 0; hour < year->hours; hour++) {
        uint64_t shift = hour * HOUR_CYCLES;

        hputrace_clock(writer, shift, NEW_YEAR_NS + hour * 3600 * HPU_SECOND, 0);
        for (size_t i = 0; i < count; i++) {
            events[i] = work[i];
            events[i].time += shift += hpu_random(&random) % 64;
        }
        if (hputrace_events(writer, events, count) < 0)
            break;
    }
    if (hputrace_close(writer) < 0)
        hpu_bench_fail("%s", hputrace_error(writer));
    hputrace_free(writer);
}

static void live_and_prune(struct year *year, const struct hpu_buf *hour_of_work)
{
    turn_to(year);
    year->daemon = hpu_bench_daemon_from(program_of(year, "hputraced"), year->directory);
    send_hours(year, hour_of_work);
    hpu_bench_run(HPU_ARGS(program_of(year, "hputrace-query"), "prune", "--stream", "year"), NULL);
}

static struct hpu_bench_cost ask(const void *context)
{
    const struct year *year = context;

    turn_to(year);

    const struct hpu_bench_cost cost =
        hpu_bench_run(HPU_ARGS(program_of(year, "hputrace-query"), "history"), "answer");
    if (!strstr(hpu_bench_file_text("answer"),
                hpu_format(" %" PRIu64 " ", year->hours * year->work->iops_an_hour)))
        hpu_bench_fail("the history in %s does not count every IOp", year->directory);
    return cost;
}

static void measure(const struct hpu_bench *bench, const struct work *work, const char *release)
{
    const size_t count = release ? 2 : 1;
    const uint64_t hours = hpu_bench_scaled(bench, HOURS);
    struct year years[] = {
        {.work = work, .programs = "", .directory = work->workload, .hours = hours},
        {.work = work,
         .programs = hpu_format("%s/", release ? release : ""),
         .directory = hpu_format("released-%s", work->workload),
         .hours = hours},
    };
    struct hpu_bench_contender runs[] = {{.run = ask, .context = &years[0]},
                                         {.run = ask, .context = &years[1]}};
    const struct hpu_buf hour_of_work = model_an_hour(work);

    for (size_t i = 0; i < count; i++)
        live_and_prune(&years[i], &hour_of_work);
    hpu_bench_alternate(bench, runs, count);
    HPU_BENCH_REPORT(work->name, "ms", runs[0].median.seconds * 1e3, runs[1].median.seconds * 1e3,
                     .ratio_at_most = release ? 0.2 : 0);
    for (size_t i = 0; i < count; i++)
        hpu_bench_stop(&years[i].daemon, SIGTERM);
}

hpu_benchmark hpu_bench_year;

void hpu_bench_year(const struct hpu_bench *bench)
{
    static const struct work works[] = {
        {.name = "history, of a few programs", .workload = "mix", .width = 8, .iops_an_hour = 48},
        {.name = "history, of 160 programs", .workload = "varied", .iops_an_hour = 160},
    };
    const char *release = hpu_bench_release();

    for (size_t i = 0; i < HPU_COUNT(works); i++)
        measure(bench, &works[i], release);
}
