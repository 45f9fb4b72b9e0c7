/* A row for each step of time. */
#include <inttypes.h>

#include "base/clock.h"
#include "daemon/commands/events/history_steps.h"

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

static uint64_t passed_ns(struct hpu_history_steps *history, uint64_t from_ns, uint64_t length_ns)
{
    uint64_t sum = 0;

    for (uint64_t at = 0; history->own_mhz > 0 && at < length_ns; at += history->passed.length)
        sum += hpu_periods_at(&history->passed, from_ns + at, HPU_NO_KIND, 0)->busy;
    return sum;
}

static void figure_cells(struct hpu_history_steps *history, struct hpu_value *cells,
                         const struct hpu_iop_sums *sums, uint64_t from_ns, uint64_t length_ns)
{
    const uint64_t watched = hpu_history_watched_ns(history, from_ns, from_ns + length_ns);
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

static void add_row(struct hpu_history_steps *history, struct hpu_answer *answer,
                    const struct hpu_cell *cell)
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

static void add_rows(struct hpu_history_steps *history, struct hpu_answer *answer)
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

static void warn(const struct hpu_history_steps *history, struct hpu_answer *answer)
{
    hpu_answer_warn(answer, "coarse-step", history->coarse_ns > 0,
                    "pruned time is kept in periods of up to %" PRIu64
                    " s, which --step is no multiple of; each counts in the step where it starts",
                    history->coarse_ns / HPU_SECOND);
    hpu_answer_warn(answer, "too-many-groups", history->steps.blurred,
                    "a step has more than %d labels; %" PRIu64 " IOps are in its row with no label",
                    HPU_STEP_LABELS, history->steps.blurred);
    if (history->by_label)
        hpu_pruned_history_warn_of_kinds(&history->source.pruned, answer);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;

    if (hpu_query_choice("--by", request->by, (const char *[]){"label", NULL}, err) < 0)
        return -1;

    struct hpu_history_steps history = {.by_label = request->by != NULL};
    if (request->step && hpu_parse_duration(request->step, &history.asked_ns, err) < 0)
        return hpu_error_wrap(err, "--step");
    if (request->step && history.asked_ns == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--step must be longer than 0");

    const int result = hpu_history_steps_run(&history, query, err);
    if (result == 0) {
        struct hpu_column columns[2 + HPU_COUNT(figures)] = {
            {"time", history.own_mhz > 0 ? HPU_TYPE_CYCLES : HPU_TYPE_TIMESTAMP},
            {"label", HPU_TYPE_TEXT}};

        memcpy(columns + 1 + history.by_label, figures, sizeof figures);
        hpu_answer_table(&query->answer, query->views, columns,
                         1 + history.by_label + HPU_COUNT(figures));
        add_rows(&history, &query->answer);
        warn(&history, &query->answer);
    }
    hpu_history_steps_fini(&history);
    return result;
}

const struct hpu_command hpu_history_command = {hpu_query_always, run};
