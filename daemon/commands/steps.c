/* Time and throughput by step or by epoch, and how the device spent that time. */
#include <inttypes.h>
#include <math.h>

#include "daemon/answer/warnings.h"
#include "daemon/replay/span_filter.h"
#include "daemon/replay/spans.h"

static const char *const groupings[] = {"step", "epoch", NULL};

/* The first four are always there; the rest only if there are device tasks. */
static const char *const device_names[] = {"computing", "communication",  "overlapped",
                                           "free",      "not_overlapped", "stage"};
#define DEVICE_CELLS HPU_COUNT(device_names)
#define FIXED_DEVICE_CELLS 4

/* In tasks so named, a stage of a pipeline waits for the one before it. */
#define RECEIVE_PREFIX "hcom_receive"
#define BUBBLE_SLOTS (2 * HPU_REPLAY_STEP_LIMITS.periods) /* As many as there can be steps. */

struct bubble {
    uint64_t ordinal, time; /* Of its step, counting those that were dropped. */
};

struct table {
    struct hpu_query *query;
    bool by_epoch;
    enum hpu_column_type time;
    double ticks_per_second; /* NaN if the stream has no clock. */
    struct hpu_steps steps;  /* Its own, so that it can be settled and sorted. */
    size_t device_cells;
    struct bubble *bubbles; /* A ring; NULL unless they were asked for. */
};

static bool must_walk(const struct hpu_query *query)
{
    return !hpu_span_fold_of(query->views) || hpu_request_has_range(query->request) ||
           hpu_request_filters_spans(query->request) || query->request->details;
}

/* Whether the capture would give more than the lifetime statistics do. */
static bool lifetime_falls_short(const struct hpu_steps *steps, bool by_epoch)
{
    for (size_t i = 0; i < steps->task_count; i++)
        if (steps->tasks[i].start < steps->steps.all[steps->tasks[i].step].last)
            return true; /* It will be late. */
    return steps->counters.late || (by_epoch ? steps->epochs.dropped : steps->steps.dropped);
}

static bool needs_capture(const struct hpu_query *query)
{
    struct hpu_error ignored;
    bool by_epoch = hpu_query_choice("--by", query->request->by, groupings, &ignored) > 0;

    return must_walk(query) ||
           (query->views->directory &&
            lifetime_falls_short(&hpu_span_fold_of(query->views)->steps, by_epoch));
}

static uint64_t *bubble_of(const struct table *table, size_t index)
{
    const uint64_t ordinal = table->steps.steps.dropped + index;
    struct bubble *bubble = &table->bubbles[ordinal % BUBBLE_SLOTS];

    if (bubble->ordinal != ordinal)
        *bubble = (struct bubble){ordinal};
    return &bubble->time;
}

static void take_span(void *context, struct hpu_writer_texts *writer_texts,
                      const struct hpu_span *span)
{
    struct table *table = context;

    if (span->role == HPU_SPAN_WORK && !hpu_span_passes(table->query->request, writer_texts, span))
        return;
    hpu_steps_add(&table->steps, span, 1);
    if (table->bubbles && hpu_span_is_task(span) && span->name &&
        strncmp(hpu_writer_texts_text(writer_texts, span->name), RECEIVE_PREFIX,
                strlen(RECEIVE_PREFIX)) == 0)
        *bubble_of(table, table->steps.tasks[table->steps.task_count - 1].step) += span->duration;
}

static void take_break(void *table)
{
    hpu_steps_break(&((struct table *)table)->steps);
}

static int gather(struct table *table, struct hpu_error *err)
{
    struct hpu_query *query = table->query;
    bool optional = !must_walk(query);
    struct hpu_span_walk walk = {query,
                                 query->views,
                                 table,
                                 take_span,
                                 take_break,
                                 .with_iops = true,
                                 .whole_or_nothing = optional};
    int walked = 0;

    table->steps.limits = HPU_REPLAY_STEP_LIMITS;
    if (query->request->details && !table->by_epoch)
        table->bubbles = hpu_alloc(BUBBLE_SLOTS, sizeof *table->bubbles);
    if (needs_capture(query) && (walked = hpu_span_walk(&walk, err)) < 0)
        return -1;
    if (!walked) {
        hpu_steps_fini(&table->steps);
        hpu_steps_copy(&table->steps, &hpu_span_fold_of(query->views)->steps);
    }
    if (optional)
        hpu_warn_of_lifetime(&query->answer, query->views);
    hpu_steps_settle(&table->steps);
    return 0;
}

static void begin(struct table *table)
{
    const struct hpu_column by_step[] = {
        {"step", HPU_TYPE_INTEGER},
        {"epoch", HPU_TYPE_INTEGER},
        {"duration", table->time},
        {"samples", HPU_TYPE_INTEGER},
    };
    const struct hpu_column by_epoch[] = {
        {"epoch", HPU_TYPE_INTEGER},   {"duration", table->time},
        {"batches", HPU_TYPE_INTEGER}, {"batch_avg", table->time},
        {"samples", HPU_TYPE_INTEGER}, {"samples_per_second", HPU_TYPE_NUMBER},
    };
    struct hpu_column columns[HPU_COLUMN_LIMIT];
    size_t count = table->by_epoch ? HPU_COUNT(by_epoch) : HPU_COUNT(by_step);
    bool has_tasks = table->steps.whole.tasks > 0 || table->steps.counters.other_tasks > 0;

    memcpy(columns, table->by_epoch ? by_epoch : by_step, count * sizeof *columns);
    table->device_cells = has_tasks ? DEVICE_CELLS : FIXED_DEVICE_CELLS;
    for (size_t i = 0; i < table->device_cells; i++, count++) {
        columns[count].type = table->time;
        stpcpy(columns[count].name, device_names[i]);
    }
    if (has_tasks && !table->by_epoch)
        columns[count++] = (struct hpu_column){"preparing", table->time};
    if (has_tasks && table->bubbles) {
        columns[count++] = (struct hpu_column){"bubble", table->time};
        columns[count++] = (struct hpu_column){"stage_less_bubble", table->time};
        columns[count++] = (struct hpu_column){"not_overlapped_less_bubble", table->time};
    }
    hpu_answer_table(&table->query->answer, table->query->views, columns, count);
}

static void device_cells(const struct hpu_period *period, struct hpu_value cells[DEVICE_CELLS])
{
    const uint64_t times[DEVICE_CELLS] = {
        period->computing,
        period->communication,
        period->computing + period->communication - period->busy,
        period->stage - period->busy,
        period->busy - period->computing,
        period->stage,
    };

    for (size_t i = 0; i < DEVICE_CELLS; i++)
        cells[i] = period->tasks ? hpu_uint(times[i]) : hpu_null();
}

static struct hpu_value samples_cell(const struct hpu_period *period)
{
    return period->samples ? hpu_uint(period->samples) : hpu_null();
}

static struct hpu_value rate_cell(const struct table *table, struct hpu_value count, uint64_t time)
{
    return hpu_real(hpu_value_number(&count) * table->ticks_per_second / (double)time);
}

static void add_step(struct table *table, const struct hpu_period *step)
{
    struct hpu_value cells[4 + DEVICE_CELLS + 4] = {
        hpu_step_cell(step->step),
        hpu_step_cell(step->epoch),
        hpu_uint(step->batches ? step->duration : step->stage),
        samples_cell(step),
    };

    if (hpu_period_is_remainder(step) && table->steps.counters.steps > 0)
        return;
    device_cells(step, cells + 4);
    if (step->tasks && step->start != HPU_NONE)
        cells[4 + DEVICE_CELLS] = hpu_int((int64_t)(step->first - step->start));
    if (step->tasks && table->bubbles) {
        const uint64_t bubble = *bubble_of(table, (size_t)(step - table->steps.steps.all));
        const uint64_t exposed = step->busy - step->computing;

        cells[5 + DEVICE_CELLS] = hpu_uint(bubble);
        cells[6 + DEVICE_CELLS] = hpu_uint(step->stage - HPU_MIN(bubble, step->stage));
        cells[7 + DEVICE_CELLS] = hpu_uint(exposed - HPU_MIN(bubble, exposed));
    }
    hpu_answer_row(&table->query->answer, cells);
}

static void add_epoch(struct table *table, const struct hpu_period *epoch)
{
    struct hpu_value cells[6 + DEVICE_CELLS] = {
        hpu_step_cell(epoch->epoch), hpu_uint(epoch->duration),
        hpu_uint(epoch->batches),    hpu_ratio(epoch->batch_time, epoch->batches),
        samples_cell(epoch),         rate_cell(table, samples_cell(epoch), epoch->duration),
    };

    if (epoch->duration == HPU_NONE)
        return;
    device_cells(epoch, cells + 6);
    hpu_answer_row(&table->query->answer, cells);
}

static int compare_periods(const void *left, const void *right)
{
    const struct hpu_period *a = *(const struct hpu_period *const *)left;
    const struct hpu_period *b = *(const struct hpu_period *const *)right;
    const uint64_t keys[][2] = {{a->run, b->run}, {a->epoch, b->epoch}, {a->step, b->step}};

    for (size_t i = 0; i < HPU_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return (a > b) - (a < b);
}

static void add_rows(struct table *table)
{
    const struct hpu_periods *periods =
        table->by_epoch ? &table->steps.epochs : &table->steps.steps;
    const struct hpu_period **order = hpu_alloc(periods->count + 1, sizeof(void *));

    for (size_t i = 0; i < periods->count; i++)
        order[i] = &periods->all[i];
    qsort(order, periods->count, sizeof(void *), compare_periods);
    for (size_t i = 0; i < periods->count; i++)
        (table->by_epoch ? add_epoch : add_step)(table, order[i]);
    free(order);
    hpu_answer_warn(&table->query->answer, "pooled", periods->dropped,
                    "the first %" PRIu64 " %ss are not listed, though the totals count them",
                    periods->dropped, groupings[table->by_epoch]);
}

/* Where no step has a span, the tasks stand in: by their steps, or else by whole profiles. */
static struct hpu_period whole_of(const struct hpu_steps *steps)
{
    struct hpu_period whole = steps->whole;

    if (whole.batches > 0)
        return whole;
    whole.batches = steps->counters.steps;
    for (size_t i = 0; steps->counters.steps == 0 && i < steps->steps.count; i++) {
        hpu_period_add_device_time(&whole, &steps->steps.all[i]);
        whole.batches++;
    }
    whole.batch_time = whole.stage;
    return whole;
}

/* The sum of the column, in which a step that has yet to end counts with its tasks. */
static struct hpu_value total_duration(const struct table *table, const struct hpu_period *whole)
{
    const struct hpu_steps *steps = &table->steps;
    uint64_t sum = whole->batch_time;

    if (table->by_epoch)
        return steps->counters.epochs ? hpu_uint(steps->counters.epoch_time) : hpu_null();
    for (size_t i = 0; steps->whole.batches > 0 && i < steps->steps.count; i++)
        if (!steps->steps.all[i].batches && !hpu_period_is_remainder(&steps->steps.all[i]))
            sum += steps->steps.all[i].stage;
    return whole->batches ? hpu_uint(sum) : hpu_null();
}

static void add_totals(const struct table *table)
{
    const struct hpu_step_counters *counters = &table->steps.counters;
    struct hpu_answer *answer = &table->query->answer;
    struct hpu_period whole = whole_of(&table->steps);
    uint64_t time = hpu_steps_total_time(&table->steps), epochs = counters->epochs;
    struct hpu_value device[DEVICE_CELLS];
    const struct hpu_total totals[] = {
        {{"duration", table->time}, total_duration(table, &whole)},
        {{"total_time", table->time}, time || whole.batches ? hpu_uint(time) : hpu_null()},
        {{"batches", HPU_TYPE_INTEGER}, hpu_uint(whole.batches)},
        {{"samples", HPU_TYPE_INTEGER}, samples_cell(&whole)},
        {{"batches_per_second", HPU_TYPE_NUMBER}, rate_cell(table, hpu_uint(whole.batches), time)},
        {{"samples_per_second", HPU_TYPE_NUMBER}, rate_cell(table, samples_cell(&whole), time)},
        {{"batch_avg", table->time}, hpu_ratio(whole.batch_time, whole.batches)},
        {{"time_per_batch", table->time}, hpu_ratio(time, whole.batches)},
        {{"epochs", HPU_TYPE_INTEGER}, hpu_uint(epochs)},
        {{"epoch_min", table->time}, hpu_uint(epochs ? counters->epoch_min : HPU_NONE)},
        {{"epoch_avg", table->time}, hpu_ratio(counters->epoch_time, epochs)},
        {{"epoch_max", table->time}, hpu_uint(epochs ? counters->epoch_max : HPU_NONE)},
    };

    for (size_t i = 0; i < HPU_COUNT(totals); i++)
        hpu_answer_total(answer, totals[i].column.name, totals[i].column.type, totals[i].value);
    device_cells(&whole, device);
    for (size_t i = 0; i < table->device_cells; i++)
        hpu_answer_total(answer, device_names[i], table->time, device[i]);
}

static void warn_of_tasks(const struct table *table)
{
    const struct hpu_step_counters *counters = &table->steps.counters;
    struct hpu_answer *answer = &table->query->answer;

    hpu_answer_warn(answer, "outside-steps", counters->steps ? counters->other_tasks : 0,
                    "device tasks that are in no step are left out: %" PRIu64,
                    counters->other_tasks);
    hpu_answer_warn(answer, "inexact", counters->late,
                    "computing and communication may be too low: %" PRIu64 " device tasks came "
                    "after their part of the step had been summed",
                    counters->late);
}

static double ticks_per_second(const struct hpu_query *query)
{
    struct hpu_params params = query->views->analysis->params;

    hpu_params_apply(&params, &query->request->params);
    if (hpu_span_time_type(query->views) == HPU_TYPE_NANOSECONDS)
        return 1e9;
    return params.freq_mhz > 0 ? params.freq_mhz * 1e6 : NAN;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    int grouping = hpu_query_choice("--by", query->request->by, groupings, err);
    struct table table = {query, grouping > 0, hpu_span_time_type(query->views),
                          ticks_per_second(query)};
    int result = grouping < 0 ? -1 : gather(&table, err);

    if (result == 0) {
        begin(&table);
        add_rows(&table);
        add_totals(&table);
        warn_of_tasks(&table);
    }
    hpu_steps_fini(&table.steps);
    free(table.bubbles);
    return result;
}

const struct hpu_command hpu_steps_command = {needs_capture, run};
