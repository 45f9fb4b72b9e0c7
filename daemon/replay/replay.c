#include "daemon/replay/replay.h"

#include "daemon/answer/warnings.h"
#include "daemon/history/stretch.h"

#define TRAILING_IOPS 3 /* An inner SYNC may yet join the next to the chosen one. */

#define TELL(observer, function, ...)                             \
    do {                                                          \
        if ((observer).function)                                  \
            (observer).function((observer).context, __VA_ARGS__); \
    } while (0)

static bool has_number(const struct hpu_replay *replay, const struct hpu_iop *iop)
{
    const struct hpu_range *range = &replay->scan.range;

    return iop ? iop->number >= range->first_iop && iop->number <= range->last_iop
               : !hpu_range_limits_iops(range);
}

inline bool hpu_replay_selects_time(const struct hpu_replay *replay, uint64_t time)
{
    const struct hpu_scan *scan = &replay->scan;

    return hpu_range_selects(&scan->range, replay->machine->position, time,
                             hpu_range_limits_wall(&scan->range)
                                 ? hpu_tie_wall_ns(&replay->machine->tie, time)
                                 : HPU_UNDATED);
}

bool hpu_replay_selects_iop(const struct hpu_replay *replay, const struct hpu_iop *iop)
{
    return has_number(replay, iop) &&
           hpu_range_selects(&replay->scan.range, iop->position, iop->start, iop->wall_ns);
}

static bool selects_batch(const struct hpu_replay *replay, const struct hpu_batch *batch)
{
    return batch->size > 0 && has_number(replay, &replay->machine->iops[batch->slot]) &&
           hpu_range_selects(&replay->scan.range, batch->position, batch->first_retire,
                             batch->wall_ns);
}

static bool selects_moment(const struct hpu_replay *replay, const struct hpu_iop *iop)
{
    return (has_number(replay, iop) && hpu_replay_selects_time(replay, replay->machine->time)) ||
           (iop && hpu_replay_selects_iop(replay, iop));
}

/* The statistics to which to add cycles of this clock. */
static struct hpu_stats *stats_at(struct hpu_replay *replay, double mhz)
{
    if (HPU_UNLIKELY(mhz != replay->stats_mhz)) {
        if (replay->stats_mhz > 0)
            hpu_earlier_clocks_add(&replay->earlier, &replay->stats, replay->stats_mhz, mhz);
        replay->stats_mhz = mhz;
    }
    return &replay->stats;
}

static struct hpu_stats *stats_now(struct hpu_replay *replay)
{
    return stats_at(replay, replay->scan.analysis->params.freq_mhz);
}

static bool is_busy(void *context)
{
    const struct hpu_replay *replay = context;

    HPU_EACH_SLOT (slot, replay->machine)
        if (hpu_replay_selects_iop(replay, &replay->machine->iops[slot]))
            return true;
    return selects_batch(replay, &replay->machine->batch) ||
           (replay->wants_more && replay->wants_more(replay->all.context));
}

/* A checkpoint, or the end of the scan, might as well have been here. */
static bool is_far(struct hpu_replay *replay)
{
    const uint64_t begun = replay->machine->iops_begun, chosen = replay->scan.range.first_iop;

    return begun < chosen ? chosen - begun > HPU_LEAD_IOPS
                          : begun - chosen > TRAILING_IOPS && !is_busy(replay);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct hpu_replay *replay = context;

    if (replay->only_near && (replay->tap.hurried = is_far(replay)))
        return;
    if (replay->machine->position % 1024 == 0) /* An observer may keep something of each. */
        hpu_meter_wait(0);
    TELL(replay->all, event, event, iop, flight);
    if (replay->scan.muted || !has_number(replay, iop) ||
        !hpu_replay_selects_time(replay, event->time))
        return;
    if (replay->scan.with_latencies && flight && event->kind == HPU_RETIRE)
        hpu_stats_add_instruction(stats_now(replay), event->word, event->time - flight->issued);
    TELL(replay->selected, event, event, iop, flight);
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct hpu_replay *replay = context;

    TELL(replay->all, batch, batch, iop);
    if (replay->scan.muted || !selects_batch(replay, batch))
        return;
    hpu_stats_add_batch(stats_now(replay), batch, replay->scan.analysis->params.batch_capacity);
    hpu_evidence_add(&replay->stats.evidence, replay->machine, &replay->scan.analysis->params);
    TELL(replay->selected, batch, batch, iop);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    struct hpu_replay *replay = context;

    TELL(replay->all, iop, iop);
    if (replay->scan.muted || !hpu_replay_selects_iop(replay, iop))
        return;
    hpu_stats_add_iop(stats_now(replay), iop);
    TELL(replay->selected, iop, iop);
}

static void on_dropped(void *context, const struct hpu_flight *flight, const struct hpu_iop *iop)
{
    struct hpu_replay *replay = context;

    TELL(replay->all, dropped, flight, iop);
    if (selects_moment(replay, iop))
        TELL(replay->selected, dropped, flight, iop);
}

static void on_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    struct hpu_replay *replay = context;

    TELL(replay->all, anomaly, anomaly, iop);
    if (replay->scan.muted || !selects_moment(replay, iop))
        return;
    replay->stats.anomalies[anomaly]++;
    TELL(replay->selected, anomaly, anomaly, iop);
}

static void on_merged(void *context, const struct hpu_iop *into, const struct hpu_iop *from)
{
    TELL(((struct hpu_replay *)context)->all, merged, into, from);
}

static void on_mark(void *context, const struct hpu_mark *mark)
{
    TELL(((struct hpu_replay *)context)->all, mark, mark);
}

static bool on_stretch(void *context, const struct hpu_stretch *stretch)
{
    struct hpu_replay *replay = context;

    if (stretch->freq_mhz == 0 ||
        (replay->stretch && !replay->stretch(replay->all.context, stretch)))
        return false;
    hpu_stretch_add_to(stretch, stats_at(replay, stretch->freq_mhz));
    return true;
}

static void on_step(void *context, enum hpu_scan_step step)
{
    struct hpu_replay *replay = context;

    if (replay->step)
        replay->step(replay->all.context, step);
}

/* A queued IOp shows only later where it entered. */
static bool may_start_in_range(const struct hpu_replay *replay)
{
    const struct hpu_range *range = &replay->scan.range;
    const struct hpu_refill earliest = hpu_machine_earliest_start(replay->machine);
    const uint64_t wall_ns = hpu_tie_wall_ns(&replay->machine->tie, earliest.time);

    if (hpu_range_limits_iops(range) || earliest.position >= range->until_record ||
        earliest.time > range->until_time)
        return false;
    return wall_ns == HPU_UNDATED || !hpu_range_limits_wall(range)
               ? earliest.position < range->to
               : wall_ns <= range->until_wall_ns;
}

static bool needs_more(void *replay)
{
    return is_busy(replay) || may_start_in_range(replay);
}

void hpu_replay_init(struct hpu_replay *replay, struct hpu_query *query,
                     const struct hpu_view *view)
{
    memset(replay, 0, sizeof *replay);
    hpu_scan_init(&replay->scan, query, view);
    replay->scan.context = replay;
    replay->scan.is_busy = needs_more;
    replay->scan.step = on_step;
    replay->tap = (struct hpu_observer){.context = replay,
                                        .event = on_event,
                                        .batch = on_batch,
                                        .iop = on_iop,
                                        .dropped = on_dropped,
                                        .anomaly = on_anomaly,
                                        .merged = on_merged,
                                        .mark = on_mark};

    struct hpu_fold *fold = replay->scan.analysis->fold;
    fold->observer = &replay->tap;
    replay->machine = &fold->machine;
}

void hpu_replay_fini(struct hpu_replay *replay)
{
    hpu_scan_fini(&replay->scan);
    hpu_stats_fini(&replay->stats);
    hpu_earlier_clocks_fini(&replay->earlier);
}

void hpu_replay_take_summaries(struct hpu_replay *replay, bool with_latencies,
                               const struct hpu_twin_type *twin_type)
{
    struct hpu_scan *scan = &replay->scan;

    if (hpu_scan_can_use_summaries(scan))
        scan->stretch = on_stretch;
    else if (scan->range.first_iop != scan->range.last_iop) /* That one may be an outlier. */
        scan->twin_type = twin_type;
    scan->threads = scan->query->daemon.replay_threads;
    scan->with_latencies = with_latencies;
    replay->tap.without_latencies = !with_latencies;
}

void hpu_replay_init_twin(struct hpu_replay *twin, const struct hpu_replay *replay)
{
    hpu_replay_init(twin, replay->scan.query, replay->scan.view);
    twin->scan.with_latencies = replay->scan.with_latencies;
    twin->tap.hurried = replay->tap.hurried;
    twin->tap.without_latencies = replay->tap.without_latencies;
}

void hpu_replay_take_over(struct hpu_replay *replay, const struct hpu_replay *twin)
{
    const struct hpu_stats *more = &twin->stats;
    struct hpu_stats *stats =
        twin->stats_mhz > 0 ? stats_at(replay, twin->stats_mhz) : &replay->stats;

    hpu_stats_merge(stats, more);
    hpu_evidence_append(&stats->evidence, &more->evidence);
    if (more->slowest_span > stats->slowest_span) {
        stats->slowest_span = more->slowest_span;
        stats->slowest_iop = more->slowest_iop;
    }
}

static struct hpu_scan *create_twin(struct hpu_scan *scan)
{
    struct hpu_replay *twin = hpu_alloc(1, sizeof *twin);

    hpu_replay_init_twin(twin, scan->context);
    return &twin->scan;
}

static void destroy_twin(struct hpu_scan *twin)
{
    struct hpu_replay *replay = twin->context;

    hpu_replay_fini(replay);
    hpu_free(replay);
}

static void take_over(struct hpu_scan *scan, struct hpu_scan *twin)
{
    hpu_replay_take_over(scan->context, twin->context);
}

static const struct hpu_twin_type statistics_twin = {.create = create_twin,
                                                     .destroy = destroy_twin,
                                                     .take_over = take_over,
                                                     .stretch_events = 1 << 22};

/* Then the fold's own statistics of instructions are those of the range. */
static bool folds_just_the_range(const struct hpu_scan *scan)
{
    const struct hpu_range *range = &scan->range;

    return !scan->stretch && !hpu_range_limits_iops(range) && !hpu_range_limits_wall(range) &&
           range->since_time == 0 && range->until_time == HPU_NONE && range->since_record == 0 &&
           range->until_record == HPU_NONE;
}

/* The fold is several times as quick if it need not show each event. */
static bool may_hurry(const struct hpu_replay *replay)
{
    return !replay->selected.event && (!replay->all.event || replay->all.issued) &&
           (!replay->scan.with_latencies || folds_just_the_range(&replay->scan));
}

static void report_unfinished(struct hpu_replay *replay)
{
    const struct hpu_machine *machine = replay->machine;

    for (uint64_t from = 0;;) {
        const struct hpu_iop *next = NULL;

        HPU_EACH_SLOT (slot, machine)
            if (machine->iops[slot].number >= from &&
                (!next || machine->iops[slot].number < next->number))
                next = &machine->iops[slot];
        if (!next)
            return;
        on_iop(replay, next);
        from = next->number + 1;
    }
}

static void add_up_clocks(struct hpu_replay *replay)
{
    const struct hpu_scan *scan = &replay->scan;
    const double mhz = hpu_query_retime_mhz(scan->query, scan->view);

    if (mhz > 0)
        stats_at(replay, mhz);
    hpu_earlier_clocks_merge(&replay->earlier, mhz, &replay->stats);
    if (replay->tap.hurried && scan->with_latencies) {
        struct hpu_stats folded = {0};

        hpu_lifetime_stats_add(scan->analysis, mhz, &folded);
        hpu_stats_swap_instructions(&replay->stats, &folded);
        hpu_stats_fini(&folded);
    }
}

/* History keeps no anomalies. The stream's state tells of the two that change how to read it. */
static void recall_pruned_anomalies(struct hpu_replay *replay)
{
    const struct hpu_scan *scan = &replay->scan;
    const struct hpu_analysis *lifetime = scan->view->analysis;
    const uint64_t *ever = ((const struct hpu_fold *)lifetime->fold)->stats.anomalies;
    const bool whole = !hpu_range_limits_wall(&scan->range);
    const struct hpu_incident_range range = {.since_ns = scan->range.since_wall_ns,
                                             .until_ns = scan->range.until_wall_ns,
                                             .until_time = HPU_NONE};
    uint64_t *counts = replay->stats.anomalies, logged = 0;

    for (size_t i = 0; i < lifetime->incidents.count; i++)
        logged += lifetime->incidents.items[i].kind == HPU_INCIDENT_SYNC_COLLISION &&
                  hpu_incident_meets(&lifetime->incidents.items[i], range);
    counts[HPU_SYNC_COLLISION] =
        HPU_MAX(counts[HPU_SYNC_COLLISION], whole ? ever[HPU_SYNC_COLLISION] : logged);
    if (whole || scan->pruned_batchless)
        counts[HPU_IPIP_RUN] = ever[HPU_IPIP_RUN];
}

int hpu_replay_run(struct hpu_replay *replay, struct hpu_error *err)
{
    struct hpu_scan *scan = &replay->scan;

    replay->tap.hurried = may_hurry(replay);
    replay->tap.issued = replay->all.issued;
    replay->only_near &= !replay->tap.hurried && scan->range.first_iop == scan->range.last_iop &&
                         scan->range.lead_in == HPU_NONE;
    if (hpu_scan_run(scan, err) < 0)
        return -1;
    replay->tap.hurried &= !replay->only_near;
    if (scan->reached_end)
        report_unfinished(replay);
    add_up_clocks(replay);
    if (scan->with_pruned)
        recall_pruned_anomalies(replay);
    if (!scan->quiet) {
        hpu_warn_of_source(&scan->query->answer, scan->view, scan->analysis);
        hpu_warn_of_anomalies(&scan->query->answer, &replay->stats, scan->analysis,
                              scan->reached_end && is_busy(replay));
    }
    return 0;
}

void hpu_replay_stop_when_full(void *replay, const struct hpu_piece *piece)
{
    struct hpu_scan *scan = &((struct hpu_replay *)replay)->scan;

    (void)piece;
    scan->stop = hpu_answer_is_full(&scan->query->answer);
}

const struct hpu_stats *hpu_replay_stats(struct hpu_replay *replay, struct hpu_query *query,
                                         const struct hpu_view *view, struct hpu_error *err)
{
    if (hpu_query_narrows(query)) {
        const struct hpu_request *request = query->request;

        hpu_replay_init(replay, query, view);
        hpu_replay_take_summaries(replay,
                                  request->batch_size == HPU_NONE &&
                                      !(request->by && strcmp(request->by, "batch-size") == 0),
                                  &statistics_twin);
        replay->scan.with_batches = true;
        return hpu_replay_run(replay, err) < 0 ? NULL : &replay->stats;
    }
    memset(replay, 0, sizeof *replay);
    hpu_warn_of_lifetime(&query->answer, view);
    if (query->request->nth_clock == HPU_NONE)
        return hpu_lifetime_stats(view->analysis, hpu_query_retime_mhz(query, view),
                                  &replay->stats);
    hpu_lifetime_clock_add(view->analysis, query->request->nth_clock, &replay->stats);
    hpu_answer_total(&query->answer, "clocks", HPU_TYPE_INTEGER,
                     hpu_uint(hpu_lifetime_clock_count(view->analysis)));
    return &replay->stats;
}

struct clock_search {
    struct hpu_replay replay;
    double mhz;
};

static void note_clock(void *context, const struct hpu_iop *iop)
{
    struct clock_search *search = context;
    const double mhz = search->replay.scan.analysis->params.freq_mhz;

    (void)iop;
    search->mhz = search->mhz == 0 || search->mhz == mhz ? mhz : NAN;
}

int hpu_replay_find_clock(struct hpu_query *query, const struct hpu_view *view, double *mhz,
                          struct hpu_error *err)
{
    struct clock_search search = {0};

    hpu_replay_init(&search.replay, query, view);
    search.replay.scan.quiet = true;
    search.replay.selected = (struct hpu_observer){.context = &search, .iop = note_clock};

    const int result = hpu_replay_run(&search.replay, err);
    hpu_replay_fini(&search.replay);
    *mhz = search.mhz;
    return result;
}
