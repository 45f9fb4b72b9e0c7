/* A row for each step of time. Without --step the rows start short, and are joined into longer ones
 * whenever there would be too many, so one pass is enough. */
#include <inttypes.h>

#include "base/clock.h"
#include "daemon/history/own_time.h"
#include "daemon/history/watched.h"
#include "daemon/replay/iops.h"

#define FITTING_STEPS 60
#define STEP_LIMIT 100000
#define LABEL_LIMIT 4096 /* In one step. */
#define MINUTE (60 * HPU_SECOND)
#define HOUR (60 * MINUTE)

struct history {
    struct hpu_iops_replay source;
    const struct hpu_query *query;
    const struct hpu_request *request;
    bool by_label;
    double own_mhz; /* If it goes by the stream's own clock, which is then taken in ns too. */
    bool retimed;   /* That clock has changed, so a cycle has no one moment. */

    uint64_t asked_ns; /* The step; 0 to choose one. */
    struct hpu_periods steps;
    struct hpu_watched_set watched;
    /* A stream's own clock may pass through a step several times. So as `busy`, this adds up the
     * time of the IOps and of the pauses before them. */
    struct hpu_periods passed;
    struct hpu_own_time own_time;
    const struct hpu_view *view;
    uint64_t now_ns;
    uint64_t
        running_ns; /* The latest event of the IOps that have yet to end; 0 if there are none. */
    uint64_t first_ns, last_ns; /* What the rows must cover; the first is greater if nothing. */
    bool too_long;
    uint64_t coarse_ns; /* The longest pruned period that does not fit in a step. */
};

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

static void lengthen(struct history *history, uint64_t step_ns)
{
    if (step_ns == history->steps.length)
        return;
    hpu_periods_coarsen(&history->steps, step_ns, history->steps.kind_limit);
    hpu_periods_coarsen(&history->passed, step_ns, 0);
}

/* Returns false if that would take too many rows. */
static bool cover(struct history *history, uint64_t first_ns, uint64_t last_ns)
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

static uint64_t own_ns(const struct history *history, uint64_t cycles)
{
    long double ns = (long double)cycles * 1000 / history->own_mhz;

    return ns < 0x1p63L ? (uint64_t)ns : UINT64_C(1) << 63;
}

static double ratio_of(const struct history *history, const struct hpu_iop_record *record)
{
    return hpu_query_ratio(history->query, history->view, (double)record->clock_hz / 1e6);
}

static uint64_t moment_of(const struct history *history, const struct hpu_iop_record *record,
                          uint64_t time)
{
    return history->own_mhz > 0 ? own_ns(history, hpu_retime(time, ratio_of(history, record)))
                                : hpu_record_wall_ns(record, time);
}

struct bounds {
    uint64_t since_ns, until_ns;
};

/* The scan may have turned ages into cycles, so this asks it. */
static struct bounds bounds_of(const struct history *history)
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

static struct bounds bounds_for(const struct history *history, const struct hpu_iop_record *record)
{
    const struct hpu_range *range = &history->source.replay.scan.range;

    if (!history->retimed)
        return bounds_of(history);
    return (struct bounds){.since_ns = moment_of(history, record, range->since_time),
                           .until_ns = moment_of(history, record, range->until_time)};
}

/* Of the time from `from_ns` to before `to_ns`, what is watched and in range. */
static uint64_t watched_ns(const struct history *history, uint64_t from_ns, uint64_t to_ns)
{
    const struct bounds bounds = bounds_of(history);

    return hpu_watched_time(&history->watched, HPU_MAX(from_ns, bounds.since_ns),
                            HPU_MIN(to_ns, bounds.until_ns));
}

static struct hpu_iop_kind row_kind(const struct history *history, struct hpu_iop_kind kind)
{
    struct hpu_iop_kind row = HPU_NO_KIND;

    row.label = history->by_label ? kind.label : "";
    return row;
}

/* In a file that has times of day, a record with none bears only the time of loading. */
static bool is_adrift(const struct history *history, const struct hpu_iop_record *record)
{
    return history->request->loaded && history->own_mhz == 0 && record->iop.wall_ns == HPU_UNDATED;
}

/* Such a one counts with the record before it, or else where the watched time begins. */
static uint64_t start_of(const struct history *history, const struct hpu_iop_record *record)
{
    if (is_adrift(history, record) && history->first_ns > history->last_ns &&
        history->watched.count > 0)
        return history->watched.parts[0].from;
    if (is_adrift(history, record) || (record->iop.start == HPU_NONE && history->own_mhz > 0))
        return history->last_ns;
    return moment_of(history, record, record->iop.start);
}

/* On the stream's own clock, a record shows its busy time and the pause before it. */
static void add_passed(struct history *history, const struct hpu_iop_record *record)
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
    struct history *history = context;

    hpu_watched_add_busy(&history->watched, &history->steps, row_kind(history, kind), from_ns,
                         to_ns);
}

static void add_busy(void *context, const struct hpu_iop_record *record)
{
    struct history *history = context;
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
    struct history *history = context;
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
    struct history *history = context;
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
static void spread_busy(struct history *history, const struct hpu_pruned_cell *cell)
{
    const struct bounds bounds = bounds_of(history);
    const uint64_t step_ns = history->steps.length, end_ns = cell->start_ns + cell->length_ns;
    const uint64_t whole_ns = hpu_watched_time(&history->watched, cell->start_ns, end_ns);

    for (uint64_t from = HPU_MAX(cell->start_ns, bounds.since_ns), to;
         cell->sums->busy > 0 && from < HPU_MIN(end_ns, bounds.until_ns); from = to) {
        to = HPU_MIN(from - from % step_ns + step_ns, end_ns);

        const uint64_t part_ns = watched_ns(history, from, to);
        if (watched_ns(history, from, end_ns) == 0 || !cover(history, from, from))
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
    const struct history *history = context;

    (void)to_ns;
    return history->steps.length % HPU_DAY_NS == 0 && from_ns >= history->watched.known_from;
}

static void add_period(struct history *history, const struct hpu_pruned_cell *cell)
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
    struct history *history = context;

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
static void find_watched(struct history *history)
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
    struct history *history = context;
    const uint64_t step_ns = history->asked_ns;

    hpu_periods_fini(&history->steps);
    history->steps =
        (struct hpu_periods){.length = step_ns ? step_ns : HPU_US, .kind_limit = LABEL_LIMIT};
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
    struct history *history = context;
    const struct bounds bounds = bounds_of(history);

    from_ns = HPU_MAX(from_ns, bounds.since_ns);
    to_ns = HPU_MIN(HPU_MIN(to_ns, bounds.until_ns), history->now_ns);
    if (watched_ns(history, from_ns, to_ns) > 0 && cover(history, from_ns, to_ns - 1))
        hpu_watched_add_busy(&history->watched, &history->steps, HPU_NO_KIND, from_ns, to_ns);
}

static void add_silent_work(struct history *history)
{
    if (history->own_mhz == 0 && history->request->iop == HPU_NONE)
        hpu_visit_silent_work(&history->view->analysis->incidents,
                              history->view->watched ? history->running_ns : 0,
                              history->first_ns > history->last_ns, add_open_time, history);
}

/* Rows run to the ends that were asked for, but not into the future or past a file's end. */
static void cover_range(struct history *history)
{
    const struct bounds bounds = bounds_of(history);
    const bool live = history->own_mhz == 0 && !history->request->loaded;
    const uint64_t until_ns = live ? HPU_MIN(bounds.until_ns, history->now_ns) : bounds.until_ns;
    /* The last digit of a printed time reaches that far past it, and is worth no row. */
    const uint64_t slack_ns = history->own_mhz > 0 ? 1 : HPU_MS;

    if (bounds.since_ns > 0 && until_ns != HPU_NONE && bounds.since_ns < until_ns)
        cover(history, bounds.since_ns, until_ns - HPU_MIN(slack_ns, until_ns - bounds.since_ns));
}

static const struct hpu_column figures[] = {
    {"iops", HPU_TYPE_INTEGER},        {"pbs", HPU_TYPE_INTEGER},     {"batches", HPU_TYPE_INTEGER},
    {"timeouts", HPU_TYPE_INTEGER},    {"fill", HPU_TYPE_SHARE},      {"busy", HPU_TYPE_SHARE},
    {"timeout_lost", HPU_TYPE_CYCLES}, {"span_p50", HPU_TYPE_CYCLES}, {"span_p99", HPU_TYPE_CYCLES},
    {"span_max", HPU_TYPE_CYCLES},     {"slowest", HPU_TYPE_INTEGER}, {"lost", HPU_TYPE_INTEGER},
    {"watched", HPU_TYPE_SHARE},
};

/* Events that have no time of day may arrive faster than they ran, and then fit no share. */
static struct hpu_value busy_cell(uint64_t busy_ns, uint64_t watched_ns)
{
    const double share = watched_ns ? (double)busy_ns / (double)watched_ns : 0;

    return watched_ns && share <= 1.01 ? hpu_real(HPU_MIN(share, 1)) : hpu_null();
}

static uint64_t passed_ns(struct history *history, uint64_t from_ns, uint64_t length_ns)
{
    uint64_t sum = 0;

    for (uint64_t at = 0; history->own_mhz > 0 && at < length_ns; at += history->passed.length)
        sum += hpu_periods_at(&history->passed, from_ns + at, HPU_NO_KIND, 0)->busy;
    return sum;
}

static void figure_cells(struct history *history, struct hpu_value *cells,
                         const struct hpu_iop_sums *sums, uint64_t from_ns, uint64_t length_ns)
{
    const uint64_t watched = watched_ns(history, from_ns, from_ns + length_ns);
    const uint64_t passed = passed_ns(history, from_ns, length_ns);
    const struct hpu_histogram *spans = &sums->spans;
    const struct hpu_value values[HPU_COUNT(figures)] = {
        hpu_uint(hpu_iop_sums_iops(sums)),
        hpu_uint(sums->pbs),
        hpu_uint(sums->batches),
        hpu_uint(sums->timeouts),
        hpu_ratio(sums->members, sums->places),
        busy_cell(sums->busy, HPU_MAX(watched, passed)),
        hpu_uint(sums->timeout_lost),
        hpu_uint(hpu_histogram_percentile(spans, 50)),
        hpu_uint(hpu_histogram_percentile(spans, 99)),
        spans->count ? hpu_uint(spans->max) : hpu_null(),
        spans->count ? hpu_uint(sums->slowest) : hpu_null(),
        hpu_uint(sums->lost),
        hpu_ratio(watched, length_ns),
    };

    memcpy(cells, values, sizeof values);
}

static void add_row(struct history *history, struct hpu_answer *answer, const struct hpu_cell *cell)
{
    const char *label = hpu_periods_kind(&history->steps, cell).label;
    char time[HPU_TIMESTAMP_SIZE];
    struct hpu_value cells[2 + HPU_COUNT(figures)] = {
        history->own_mhz > 0
            ? hpu_uint((uint64_t)((long double)cell->start * history->own_mhz / 1000 + 0.5L))
            : hpu_timestamp(HPU_MAX(cell->start, 1), time),
        hpu_string(*label ? label : NULL),
    };

    figure_cells(history, cells + 1 + history->by_label, &cell->sums, cell->start,
                 history->steps.length);
    hpu_answer_row(answer, cells);
}

static int by_time_and_label(const void *left, const void *right, void *steps)
{
    const struct hpu_cell *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->kind == 0 || b->kind == 0)
        return (a->kind == 0) - (b->kind == 0);
    return hpu_text_compare_natural(hpu_text_of(hpu_periods_kind(steps, a).label),
                                    hpu_text_of(hpu_periods_kind(steps, b).label));
}

static void add_rows(struct history *history, struct hpu_answer *answer)
{
    struct hpu_periods *steps = &history->steps;
    const uint64_t first = history->first_ns / steps->length;
    const uint64_t count =
        history->first_ns <= history->last_ns ? history->last_ns / steps->length - first + 1 : 0;
    struct hpu_value totals[HPU_COUNT(figures)];
    struct hpu_iop_sums all = {0};

    for (uint64_t i = 0; i < count && !history->by_label; i++)
        hpu_periods_at(steps, (first + i) * steps->length, HPU_NO_KIND, 0);
    if (steps->count > 0)
        qsort_r(steps->cells, steps->count, sizeof *steps->cells, by_time_and_label, steps);
    for (size_t i = 0; i < steps->count; i++) {
        const struct hpu_iop_sums *sums = &steps->cells[i].sums;

        if (!history->by_label || hpu_iop_sums_iops(sums) > 0 || sums->busy > 0 || sums->lost > 0)
            add_row(history, answer, &steps->cells[i]);
        hpu_iop_sums_merge(&all, &steps->cells[i].sums);
    }
    figure_cells(history, totals, &all, first * steps->length, count * steps->length);
    for (size_t i = 0; i < HPU_COUNT(figures); i++)
        hpu_answer_total(answer, figures[i].name, figures[i].type, totals[i]);
    hpu_answer_total(answer, "step", HPU_TYPE_NANOSECONDS, hpu_uint(steps->length));
    hpu_histogram_fini(&all.spans);
}

static void warn(const struct history *history, struct hpu_answer *answer)
{
    hpu_answer_warn(answer, "coarse-step", history->coarse_ns > 0,
                    "pruned time is kept in periods of up to %" PRIu64
                    " s, which --step is no multiple of; each counts in the step where it starts",
                    history->coarse_ns / HPU_SECOND);
    hpu_answer_warn(answer, "too-many-groups", history->steps.blurred,
                    "a step has more than %d labels; %" PRIu64 " IOps are in its row with no label",
                    LABEL_LIMIT, history->steps.blurred);
    if (history->by_label)
        hpu_pruned_history_warn_of_kinds(&history->source.pruned, answer);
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

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;

    if (hpu_query_choice("--by", request->by, (const char *[]){"label", NULL}, err) < 0)
        return -1;

    struct history history = {.query = query,
                              .request = request,
                              .view = query->views,
                              .now_ns = hpu_wall_ns(),
                              .by_label = request->by != NULL,
                              .own_mhz = own_clock_mhz(query)};
    history.retimed = history.own_mhz > 0 && query->views->analysis->earlier.count > 0 &&
                      hpu_query_retime_mhz(query, query->views) > 0;
    if (request->step && hpu_parse_duration(request->step, &history.asked_ns, err) < 0)
        return hpu_error_wrap(err, "--step");
    if (request->step && history.asked_ns == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--step must be longer than 0");

    struct hpu_column columns[2 + HPU_COUNT(figures)] = {
        {"time", history.own_mhz > 0 ? HPU_TYPE_CYCLES : HPU_TYPE_TIMESTAMP},
        {"label", HPU_TYPE_TEXT}};

    history.source =
        (struct hpu_iops_replay){.context = &history,
                                 .selected = on_record,
                                 .neighbour = add_busy,
                                 .pruned = {.context = &history,
                                            .cell = history.own_mhz > 0 ? NULL : on_pruned,
                                            .restart = restart,
                                            .foresee = foresee,
                                            .takes_days = takes_days},
                                 .summed = on_summed};
    restart(&history);

    int result = hpu_iops_replay_run(&history.source, query, query->views, err);
    hpu_own_time_give_up(&history.own_time);
    add_silent_work(&history);
    cover_range(&history);
    if (result == 0 && history.too_long)
        result = hpu_fail_as(err, HPU_FAULT_USAGE,
                             "that is more than %d steps: give a longer --step, or narrow the "
                             "range with --since and --until",
                             STEP_LIMIT);
    if (result == 0) {
        memcpy(columns + 1 + history.by_label, figures, sizeof figures);
        hpu_answer_table(&query->answer, query->views, columns,
                         1 + history.by_label + HPU_COUNT(figures));
        add_rows(&history, &query->answer);
        warn(&history, &query->answer);
    }
    hpu_periods_fini(&history.steps);
    hpu_periods_fini(&history.passed);
    hpu_own_time_fini(&history.own_time);
    hpu_watched_fini(&history.watched);
    return result;
}

const struct hpu_command hpu_history_command = {hpu_query_always, run};
