#include "daemon/commands/events/history_steps.h"

#include "base/clock.h"

#define FITTING_STEPS 60
#define STEP_LIMIT 100000
#define MINUTE (60 * HPU_SECOND)
#define HOUR (60 * MINUTE)

/* Each divides the next. */
static uint64_t longer_step(uint64_t step_ns)
{
    static const uint64_t steps[] = {
        5 * HPU_SECOND, 10 * HPU_SECOND, 30 * HPU_SECOND, MINUTE,
        5 * MINUTE,     10 * MINUTE,     30 * MINUTE,     HOUR,
        3 * HOUR,       6 * HOUR,        12 * HOUR,       24 * HOUR,
        7 * 24 * HOUR,
    };
    uint64_t power = 1;

    while (power < step_ns && power < HPU_SECOND)
        power *= 10;
    if (step_ns < HPU_SECOND)
        return power == step_ns ? 5 * step_ns : power;
    for (size_t i = 0; i < HPU_COUNT(steps); i++)
        if (steps[i] > step_ns)
            return steps[i];
    return 4 * step_ns;
}

static void lengthen(struct hpu_history_steps *history, uint64_t step_ns)
{
    if (step_ns == history->steps.length)
        return;
    hpu_periods_coarsen(&history->steps, step_ns, history->steps.kind_limit);
    hpu_periods_coarsen(&history->passed, step_ns, 0);
}

/* Returns false if that would take too many rows. */
static bool cover(struct hpu_history_steps *history, uint64_t first_ns, uint64_t last_ns)
{
    if (first_ns >= history->first_ns && last_ns <= history->last_ns)
        return !history->too_long;
    first_ns = history->first_ns = HPU_MIN(history->first_ns, first_ns);
    last_ns = history->last_ns = HPU_MAX(history->last_ns, last_ns);

    uint64_t step_ns = history->steps.length;
    if (history->asked_ns) {
        history->too_long |= last_ns / step_ns - first_ns / step_ns >= STEP_LIMIT;
        history->source.replay.scan.stop |= history->too_long;
        return !history->too_long;
    }
    while (last_ns - first_ns > step_ns * (unsigned __int128)FITTING_STEPS)
        step_ns = longer_step(step_ns);
    lengthen(history, step_ns);
    return true;
}

static uint64_t own_ns(const struct hpu_history_steps *history, uint64_t cycles)
{
    long double ns = (long double)cycles * 1000 / history->own_mhz;

    return ns < 0x1p63L ? (uint64_t)ns : UINT64_C(1) << 63;
}

static double ratio_of(const struct hpu_history_steps *history, const struct hpu_iop_record *record)
{
    return hpu_query_ratio(history->query, history->view, (double)record->clock_hz / 1e6);
}

static uint64_t moment_of(const struct hpu_history_steps *history,
                          const struct hpu_iop_record *record, uint64_t time)
{
    return history->own_mhz > 0 ? own_ns(history, hpu_retime(time, ratio_of(history, record)))
                                : hpu_record_wall_ns(record, time);
}

struct bounds {
    uint64_t since_ns, until_ns;
};

/* The scan may have turned ages into cycles, so this asks it. */
static struct bounds bounds_of(const struct hpu_history_steps *history)
{
    const struct hpu_range *range = &history->source.replay.scan.range;

    if (history->retimed)
        return (struct bounds){.until_ns = HPU_NONE};
    if (history->own_mhz > 0)
        return (struct bounds){own_ns(history, range->since_time),
                               range->until_time == HPU_NONE ? HPU_NONE
                                                             : own_ns(history, range->until_time)};
    return (struct bounds){range->since_wall_ns, range->until_wall_ns};
}

static struct bounds bounds_for(const struct hpu_history_steps *history,
                                const struct hpu_iop_record *record)
{
    const struct hpu_range *range = &history->source.replay.scan.range;

    if (!history->retimed)
        return bounds_of(history);
    return (struct bounds){.since_ns = moment_of(history, record, range->since_time),
                           .until_ns = moment_of(history, record, range->until_time)};
}

uint64_t hpu_history_watched_ns(const struct hpu_history_steps *history, uint64_t from_ns,
                                uint64_t to_ns)
{
    const struct bounds bounds = bounds_of(history);

    return hpu_watched_time(&history->watched, HPU_MAX(from_ns, bounds.since_ns),
                            HPU_MIN(to_ns, bounds.until_ns));
}

static struct hpu_iop_kind row_kind(const struct hpu_history_steps *history,
                                    struct hpu_iop_kind kind)
{
    struct hpu_iop_kind row = HPU_NO_KIND;

    row.label = history->by_label ? kind.label : "";
    return row;
}

/* In a file that has times of day, a record with none bears only the time of loading. */
static bool is_adrift(const struct hpu_history_steps *history, const struct hpu_iop_record *record)
{
    return history->request->loaded && history->own_mhz == 0 && record->iop.wall_ns == HPU_UNDATED;
}

/* Such a one counts with the record before it, or else where the watched time begins. */
static uint64_t start_of(const struct hpu_history_steps *history,
                         const struct hpu_iop_record *record)
{
    if (is_adrift(history, record) && history->first_ns > history->last_ns &&
        history->watched.count > 0)
        return history->watched.parts[0].from;
    if (is_adrift(history, record) || (record->iop.start == HPU_NONE && history->own_mhz > 0))
        return history->last_ns;
    return moment_of(history, record, record->iop.start);
}

/* On the stream's own clock, a record shows its busy time and the pause before it. */
static void add_passed(struct hpu_history_steps *history, const struct hpu_iop_record *record)
{
    const struct bounds bounds = bounds_for(history, record);
    const uint64_t busy_from = hpu_retime(record->busy_from, ratio_of(history, record));
    const uint64_t gap = record->iop.has_gap ? record->iop.gap : 0; /* Retimed already. */
    const uint64_t from =
        HPU_MAX(own_ns(history, busy_from - HPU_MIN(gap, busy_from)), bounds.since_ns);
    const uint64_t to = HPU_MIN(moment_of(history, record, record->busy_to), bounds.until_ns);

    hpu_watched_see(&history->watched, from, to);
    if (HPU_MAX(from, history->first_ns) < HPU_MIN(to, history->last_ns + 1) && !history->too_long)
        hpu_periods_add_busy(&history->passed, HPU_NO_KIND, HPU_MAX(from, history->first_ns),
                             HPU_MIN(to, history->last_ns + 1));
}

static void add_own_time(void *context, struct hpu_iop_kind kind, uint64_t from_ns, uint64_t to_ns)
{
    struct hpu_history_steps *history = context;

    hpu_watched_add_busy(&history->watched, &history->steps, row_kind(history, kind), from_ns,
                         to_ns);
}

static void add_busy(void *context, const struct hpu_iop_record *record)
{
    struct hpu_history_steps *history = context;
    const struct bounds bounds = bounds_for(history, record);
    const uint64_t from = HPU_MAX(moment_of(history, record, record->busy_from), bounds.since_ns);
    const uint64_t to = HPU_MIN(moment_of(history, record, record->busy_to), bounds.until_ns);

    if (is_adrift(history, record))
        return;
    if (history->own_mhz == 0)
        hpu_watched_see_record(&history->watched, record);
    if (record->iop.end == HPU_NONE && record->end_position >= history->view->end_position)
        history->running_ns =
            HPU_MAX(history->running_ns, moment_of(history, record, record->busy_to));

    const bool covered = from < to && cover(history, from, to - 1);
    if (history->own_mhz > 0)
        add_passed(history, record);
    if (history->by_label && !history->too_long)
        hpu_own_time_add(&history->own_time, record,
                         (struct hpu_busy_moments){
                             .from_ns = from,
                             .start_ns = moment_of(history, record, hpu_record_own_from(record)),
                             .to_ns = covered ? to : from});
    else if (covered)
        add_own_time(history, HPU_NO_KIND, from, to);
}

static void on_record(void *context, const struct hpu_iop_record *record)
{
    struct hpu_history_steps *history = context;
    const struct bounds bounds = bounds_for(history, record);
    /* One that is selected by its arrival may have started a little earlier. */
    const uint64_t at =
        HPU_MIN(HPU_MAX(start_of(history, record), bounds.since_ns), bounds.until_ns);

    if (!cover(history, at, at))
        return;
    hpu_iop_sums_add(hpu_periods_at(&history->steps, at, row_kind(history, hpu_record_kind(record)),
                                    record->lost == 0),
                     record);
    add_busy(history, record);
}

static bool on_summed(void *context, const struct hpu_stretch *stretch)
{
    struct hpu_history_steps *history = context;
    const struct bounds bounds = bounds_of(history);
    const struct hpu_view *view = history->source.replay.scan.view;
    const uint64_t first_ns = stretch->first_ns, last_ns = stretch->last_ns;

    if (history->by_label && !hpu_stretch_tells_labels(stretch, hpu_view_has_names(view)))
        return false;
    if ((history->request->loaded && stretch->reach.undated) ||
        (history->by_label && !stretch->in_turn))
        return false;
    if (history->own_mhz > 0 || first_ns > last_ns || first_ns < bounds.since_ns ||
        last_ns >= bounds.until_ns || !cover(history, first_ns, last_ns) ||
        first_ns / history->steps.length != last_ns / history->steps.length)
        return false;
    if (first_ns < history->watched.known_from ||
        hpu_watched_time(&history->watched, first_ns, last_ns) < last_ns - first_ns)
        return false;
    for (size_t i = 0; i < stretch->kinds.count; i++) {
        const struct hpu_cell *cell = &stretch->kinds.cells[i];
        struct hpu_iop_kind kind = hpu_periods_kind(&stretch->kinds, cell);

        kind.label = hpu_view_label(view, kind);
        hpu_iop_sums_merge(hpu_periods_at(&history->steps, first_ns, row_kind(history, kind),
                                          hpu_iop_sums_iops(&cell->sums)),
                           &cell->sums);
    }
    return true;
}

/* Where in its period it lay is not known, so each step gets it by its part of the watched time. */
static void spread_busy(struct hpu_history_steps *history, const struct hpu_pruned_cell *cell)
{
    const struct bounds bounds = bounds_of(history);
    const uint64_t step_ns = history->steps.length, end_ns = cell->start_ns + cell->length_ns;
    const uint64_t whole_ns = hpu_watched_time(&history->watched, cell->start_ns, end_ns);

    for (uint64_t from = HPU_MAX(cell->start_ns, bounds.since_ns), to;
         cell->sums->busy > 0 && from < HPU_MIN(end_ns, bounds.until_ns); from = to) {
        to = HPU_MIN(from - from % step_ns + step_ns, end_ns);

        const uint64_t part_ns = hpu_history_watched_ns(history, from, to);
        if (hpu_history_watched_ns(history, from, end_ns) == 0 || !cover(history, from, from))
            return;
        if (part_ns > 0)
            hpu_periods_at(&history->steps, from, row_kind(history, cell->kind), 0)->busy +=
                (uint64_t)((unsigned __int128)cell->sums->busy * part_ns / whole_ns);
    }
}

static void foresee(void *history, uint64_t first_ns, uint64_t last_ns)
{
    cover(history, first_ns, last_ns);
}

/* Before `known_from`, each period tells whether it was watched. */
static bool takes_days(void *context, uint64_t from_ns, uint64_t to_ns)
{
    const struct hpu_history_steps *history = context;

    (void)to_ns;
    return history->steps.length % HPU_DAY_NS == 0 && from_ns >= history->watched.known_from;
}

static void add_period(struct hpu_history_steps *history, const struct hpu_pruned_cell *cell)
{
    const uint64_t at = HPU_MAX(cell->start_ns, bounds_of(history).since_ns);
    struct hpu_iop_sums sums = *cell->sums;
    uint64_t step_ns = history->steps.length;

    while (!history->asked_ns && step_ns % cell->length_ns != 0 && step_ns < 24 * HOUR)
        step_ns = longer_step(step_ns);
    lengthen(history, step_ns);
    if (!cover(history, at, at))
        return;
    step_ns = history->steps.length;
    if (step_ns % cell->length_ns != 0)
        history->coarse_ns = HPU_MAX(history->coarse_ns, cell->length_ns);
    if (sums.busy > 0)
        hpu_watched_see(&history->watched, cell->start_ns, cell->start_ns + cell->length_ns);
    spread_busy(history, cell);
    sums.busy = 0;
    hpu_iop_sums_merge(hpu_periods_at(&history->steps, at, row_kind(history, cell->kind),
                                      hpu_iop_sums_iops(&sums)),
                       &sums);
}

static void on_pruned(void *context, const struct hpu_pruned_cell *cell)
{
    struct hpu_history_steps *history = context;

    if (!cell->by_day)
        add_period(history, cell);
    else if (!history->too_long)
        hpu_iop_sums_merge(hpu_periods_at(&history->steps, cell->start_ns,
                                          row_kind(history, cell->kind),
                                          hpu_iop_sums_iops(cell->sums)),
                           cell->sums);
}

/* On its own clock, a stream is watched from its first event to its last. If it lost some, or the
 * clock changed, only its IOps and the unbroken pauses between them are. */
static void find_watched(struct hpu_history_steps *history)
{
    const struct hpu_incidents *log = &history->view->analysis->incidents;
    struct hpu_watched_set *watched = &history->watched;

    hpu_watched_fini(watched);
    if (history->own_mhz == 0) {
        hpu_watched_init(watched, log, history->view->watched ? history->now_ns : 0,
                         history->request->loaded);
        return;
    }
    watched->known_from = HPU_NONE;
    if (log->end_time > 0 && history->view->analysis->losses == 0 && !history->retimed)
        hpu_watched_add(watched, own_ns(history, log->first_time),
                        own_ns(history, log->end_time - 1));
}

static void restart(void *context)
{
    struct hpu_history_steps *history = context;
    const uint64_t step_ns = history->asked_ns;

    hpu_periods_fini(&history->steps);
    history->steps =
        (struct hpu_periods){.length = step_ns ? step_ns : HPU_US, .kind_limit = HPU_STEP_LABELS};
    hpu_periods_fini(&history->passed);
    history->passed = (struct hpu_periods){.length = history->steps.length};
    history->first_ns = HPU_NONE;
    history->last_ns = history->coarse_ns = history->running_ns = 0;
    history->too_long = false;
    hpu_own_time_fini(&history->own_time);
    history->own_time = (struct hpu_own_time){.context = history, .visit = add_own_time};
    find_watched(history);
}

static void add_open_time(void *context, uint64_t from_ns, uint64_t to_ns)
{
    struct hpu_history_steps *history = context;
    const struct bounds bounds = bounds_of(history);

    from_ns = HPU_MAX(from_ns, bounds.since_ns);
    to_ns = HPU_MIN(HPU_MIN(to_ns, bounds.until_ns), history->now_ns);
    if (hpu_history_watched_ns(history, from_ns, to_ns) > 0 && cover(history, from_ns, to_ns - 1))
        hpu_watched_add_busy(&history->watched, &history->steps, HPU_NO_KIND, from_ns, to_ns);
}

static void add_silent_work(struct hpu_history_steps *history)
{
    if (history->own_mhz == 0 && history->request->iop == HPU_NONE)
        hpu_visit_silent_work(&history->view->analysis->incidents,
                              history->view->watched ? history->running_ns : 0,
                              history->first_ns > history->last_ns, add_open_time, history);
}

/* Rows run to the ends that were asked for, but not into the future or past a file's end. */
static void cover_range(struct hpu_history_steps *history)
{
    const struct bounds bounds = bounds_of(history);
    const bool live = history->own_mhz == 0 && !history->request->loaded;
    const uint64_t until_ns = live ? HPU_MIN(bounds.until_ns, history->now_ns) : bounds.until_ns;
    /* The last digit of a printed time reaches that far past it, and is worth no row. */
    const uint64_t slack_ns = history->own_mhz > 0 ? 1 : HPU_MS;

    if (bounds.since_ns > 0 && until_ns != HPU_NONE && bounds.since_ns < until_ns)
        cover(history, bounds.since_ns, until_ns - HPU_MIN(slack_ns, until_ns - bounds.since_ns));
}

static double own_clock_mhz(const struct hpu_query *query)
{
    const struct hpu_request *request = query->request;
    const struct hpu_analysis *analysis = query->views->analysis;

    if ((request->since_time & request->until_time) == HPU_NONE &&
        (!request->loaded || hpu_analysis_machine(analysis)->ever_dated))
        return 0;
    return request->params.freq_mhz > 0 ? request->params.freq_mhz : analysis->params.freq_mhz;
}

int hpu_history_steps_run(struct hpu_history_steps *history, struct hpu_query *query,
                          struct hpu_error *err)
{
    history->query = query;
    history->request = query->request;
    history->view = query->views;
    history->now_ns = hpu_wall_ns();
    history->own_mhz = own_clock_mhz(query);
    history->retimed = history->own_mhz > 0 && query->views->analysis->earlier.count > 0 &&
                       hpu_query_retime_mhz(query, query->views) > 0;
    history->source =
        (struct hpu_iops_replay){.context = history,
                                 .selected = on_record,
                                 .neighbour = add_busy,
                                 .pruned = {.context = history,
                                            .cell = history->own_mhz > 0 ? NULL : on_pruned,
                                            .restart = restart,
                                            .foresee = foresee,
                                            .takes_days = takes_days},
                                 .summed = on_summed};
    restart(history);

    int result = hpu_iops_replay_run(&history->source, query, query->views, err);
    hpu_own_time_give_up(&history->own_time);
    add_silent_work(history);
    cover_range(history);
    if (result == 0 && history->too_long)
        result = hpu_fail_as(err, HPU_FAULT_USAGE,
                             "that is more than %d steps: give a longer --step, or narrow the "
                             "range with --since and --until",
                             STEP_LIMIT);
    return result;
}

void hpu_history_steps_fini(struct hpu_history_steps *history)
{
    hpu_periods_fini(&history->steps);
    hpu_periods_fini(&history->passed);
    hpu_own_time_fini(&history->own_time);
    hpu_watched_fini(&history->watched);
}
