#include "daemon/replay/ages.h"

#include "daemon/analysis/fold.h"

struct end {
    long double elapsed_ns;
    uint64_t position, time; /* Of the first event past it, and the cycle that it falls on. */
};

struct stopwatch {
    const struct hpu_analysis *analysis;
    bool running, restarted;
    uint64_t time;
    long double elapsed_ns;
    struct end since, until;
};

static void note_end(struct end *end, const struct stopwatch *watch, bool inclusive)
{
    const long double past_ns = watch->elapsed_ns - end->elapsed_ns;
    const long double cycles = past_ns * watch->analysis->params.freq_mhz / 1000;

    if (end->position != HPU_NONE || past_ns < 0 || (past_ns == 0 && inclusive))
        return;
    end->position = hpu_analysis_machine(watch->analysis)->position;
    end->time = cycles < watch->time ? watch->time - (uint64_t)(cycles + 0.5L) : 0;
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct stopwatch *watch = context;

    (void)iop, (void)flight;
    if (watch->running && event->time >= watch->time)
        watch->elapsed_ns +=
            (long double)(event->time - watch->time) * 1000 / watch->analysis->params.freq_mhz;
    watch->restarted |= event->time < watch->time;
    watch->running = true;
    watch->time = event->time;
    note_end(&watch->since, watch, false);
    note_end(&watch->until, watch, true);
}

static int run(struct stopwatch *watch, const struct hpu_scan *like, struct hpu_error *err)
{
    const struct hpu_observer observer = {.context = watch, .event = on_event};
    struct hpu_scan scan;

    hpu_scan_open(&scan, like->directory, like->end, HPU_RECORD_EVENT);
    scan.query = like->query;
    scan.check = like->check;
    watch->analysis = scan.analysis;
    ((struct hpu_fold *)scan.analysis->fold)->observer = &observer;

    const int result = hpu_scan_walk(&scan, err);
    hpu_scan_fini(&scan);
    return result;
}

static struct end end_at(long double elapsed_ns)
{
    return (struct end){.elapsed_ns = elapsed_ns, .position = HPU_NONE, .time = HPU_NONE};
}

int hpu_ages_count_back(struct hpu_scan *scan, uint64_t since_age_ns, uint64_t until_age_ns,
                        struct hpu_error *err)
{
    struct hpu_range *range = &scan->range;
    struct stopwatch whole = {0};

    if (run(&whole, scan, err) < 0)
        return -1;

    struct stopwatch watch = {.since = end_at(whole.elapsed_ns - since_age_ns),
                              .until = end_at(whole.elapsed_ns - until_age_ns)};
    if (run(&watch, scan, err) < 0)
        return -1;
    if (since_age_ns != HPU_NONE && watch.restarted)
        range->since_record = watch.since.position;
    else if (since_age_ns != HPU_NONE)
        range->since_time = watch.since.time;
    if (until_age_ns != HPU_NONE && watch.restarted)
        range->until_record = HPU_MIN(range->until_record, watch.until.position);
    else if (until_age_ns != HPU_NONE)
        range->until_time = watch.until.time;
    return 0;
}
