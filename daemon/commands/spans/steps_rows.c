/* The rows of `steps`: one for each step or epoch on each rank and device. */
#include "base/sort.h"
#include "daemon/answer/line.h"
#include "daemon/commands/spans/steps_table.h"
#include "daemon/replay/spans.h"

const char *const hpu_device_cell_names[] = {"computing", "communication",  "overlapped",
                                             "free",      "not_overlapped", "stage"};

struct row {
    const struct hpu_rank *rank;
    const struct hpu_period *period; /* Has the device's times. */
    const struct hpu_period *step;   /* Has the span: the same, or the one that it is beside. */
    struct hpu_value slowest_rank, slowest_by;
};

struct rows {
    struct hpu_steps_table *table;
    struct row *all;
    size_t count, capacity;
    bool has_ranks, has_devices, side_by_side;
};

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole == HPU_NONE || part == HPU_NONE ? HPU_NONE : whole - HPU_MIN(part, whole);
}

void hpu_device_cells(const struct hpu_period *period, struct hpu_value cells[HPU_DEVICE_CELLS])
{
    const uint64_t exposed = less(period->busy, period->computing);
    const uint64_t times[HPU_DEVICE_CELLS] = {
        period->computing,
        period->communication,
        less(period->communication, exposed),
        less(period->stage, period->busy),
        exposed,
        period->stage,
    };

    for (size_t i = 0; i < HPU_DEVICE_CELLS; i++)
        cells[i] = period->tasks ? hpu_uint(times[i]) : hpu_null();
}

static uint64_t duration_of(const struct row *row)
{
    return hpu_steps_duration(&row->rank->steps, row->step, row->period);
}

static void put_site(struct hpu_line *line, const struct rows *rows, const struct row *row)
{
    if (rows->has_ranks)
        hpu_line_put(line, "rank", HPU_TYPE_INTEGER, hpu_site_cell(row->rank->rank));
    if (rows->has_devices)
        hpu_line_put(line, "device", HPU_TYPE_INTEGER, hpu_site_cell(row->period->device));
}

static void put_waits(struct hpu_line *line, const struct hpu_steps_table *table,
                      const struct row *row)
{
    const struct hpu_period *period = row->period;
    const uint64_t bubble = period->tasks ? period->bubble : HPU_NONE;

    hpu_line_put(line, "preparing", table->time,
                 period->tasks && row->step->start != HPU_NONE
                     ? hpu_int((int64_t)(period->first - row->step->start))
                     : hpu_null());
    if (!table->of_iops)
        hpu_line_put(line, "bubble", table->time, hpu_uint(bubble));
    if (table->of_iops || !table->query->request->details)
        return;
    hpu_line_put(line, "stage_less_bubble", table->time,
                 hpu_uint(less(period->last - period->first, bubble)));
    hpu_line_put(line, "not_overlapped_less_bubble", table->time,
                 hpu_uint(less(period->busy - period->computing, bubble)));
}

/* Rank and device stand beside the number if they tell rows apart, and otherwise last. */
static void make_line(struct hpu_line *line, const struct rows *rows, const struct row *row)
{
    const struct hpu_steps_table *table = rows->table;
    const struct hpu_period *step = row->step;
    const bool trains = !table->of_iops || !table->query->request->brief;
    struct hpu_value device[HPU_DEVICE_CELLS];

    line->count = 0;
    hpu_line_put(line, table->by_epoch ? "epoch" : "step", HPU_TYPE_INTEGER,
                 hpu_step_cell(table->by_epoch ? step->epoch : step->step));
    if (rows->side_by_side)
        put_site(line, rows, row);
    if (trains && !table->by_epoch)
        hpu_line_put(line, "epoch", HPU_TYPE_INTEGER, hpu_step_cell(step->epoch));
    hpu_line_put(line, "duration", table->time, hpu_uint(duration_of(row)));
    if (table->by_epoch) {
        hpu_line_put(line, "batches", HPU_TYPE_INTEGER, hpu_uint(step->batches));
        hpu_line_put(line, "batch_avg", table->time, hpu_ratio(step->batch_time, step->batches));
    }
    if (trains)
        hpu_line_put(line, "samples", HPU_TYPE_INTEGER, hpu_samples_cell(step));
    if (table->by_epoch)
        hpu_line_put(line, "samples_per_second", HPU_TYPE_NUMBER,
                     hpu_rate_cell(table, hpu_samples_cell(step), step->duration));
    hpu_device_cells(row->period, device);
    for (size_t i = 0; i < (table->has_tasks ? HPU_DEVICE_CELLS : HPU_FIXED_DEVICE_CELLS); i++)
        hpu_line_put(line, hpu_device_cell_names[i], table->time, device[i]);
    if (table->has_tasks && !table->by_epoch)
        put_waits(line, table, row);
    if (table->ranks.count > 2) {
        hpu_line_put(line, "slowest_rank", HPU_TYPE_INTEGER, row->slowest_rank);
        hpu_line_put(line, "slowest_by", table->time, row->slowest_by);
    }
    if (table->ranks.count > 2 && !table->by_epoch) {
        const struct hpu_late_rank late = hpu_straggler_of_step(&table->straggler, step);

        hpu_line_put(line, "late_rank", HPU_TYPE_INTEGER, hpu_site_cell(late.rank));
        hpu_line_put(line, "late_by", table->time, hpu_uint(late.rank ? late.by : HPU_NONE));
    }
    if (table->has_tasks && !table->by_epoch && !table->of_iops && table->query->request->details)
        hpu_line_put(line, "host_duration", table->time,
                     hpu_uint(step->batches ? step->batch_time : HPU_NONE));
    if (!rows->side_by_side)
        put_site(line, rows, row);
}

static void collect(struct rows *rows, const struct hpu_rank *rank)
{
    const bool by_epoch = rows->table->by_epoch;
    const struct hpu_period_list *periods = by_epoch ? &rank->steps.epochs : &rank->steps.steps;

    for (size_t i = 0; i < periods->count; i++) {
        const struct hpu_period *period = &periods->all[i];

        if (hpu_period_is_left_out(period))
            continue;
        if (by_epoch ? period->duration == HPU_NONE
                     : hpu_period_is_remainder(period) && rank->steps.counters.steps > 0)
            continue;
        HPU_APPEND(
            rows->all, rows->count, rows->capacity,
            (struct row){.rank = rank, .period = period, .step = hpu_period_step(periods, period)});
        rows->has_devices |= period->device != 0;
        rows->side_by_side |= period->beside != 0;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    const int order = hpu_period_compare(a->step, b->step);

    if (order)
        return order;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return HPU_ORDER(a->period->device, b->period->device);
}

/* A step that a rank has yet to end cannot be set against those that others have. */
static bool is_comparable(const struct row *row)
{
    return row->rank->rank &&
           (row->step->duration != HPU_NONE || row->rank->steps.whole.batches == 0);
}

/* Among the rows of one step. A rank takes as long as its slowest device. */
static void find_slowest(struct row *first, const struct row *end)
{
    const struct hpu_rank *slowest = NULL;
    uint64_t longest = 0, shortest = HPU_NONE, count = 0;

    for (const struct row *row = first; row < end;) {
        const struct hpu_rank *rank = row->rank;
        uint64_t duration = 0;
        bool known = false;

        for (; row < end && row->rank == rank; row++) {
            known |= is_comparable(row);
            duration = is_comparable(row) ? HPU_MAX(duration, duration_of(row)) : duration;
        }
        if (!known)
            continue;
        slowest = count++ == 0 || duration > longest ? rank : slowest;
        longest = HPU_MAX(longest, duration);
        shortest = HPU_MIN(shortest, duration);
    }
    if (count < 2)
        return;
    for (struct row *row = first; row < end; row++) {
        row->slowest_rank = hpu_site_cell(longest > shortest ? slowest->rank : 0);
        row->slowest_by = hpu_uint(longest - shortest);
    }
}

size_t hpu_steps_add_rows(struct hpu_steps_table *table)
{
    static const struct hpu_period nothing;
    struct hpu_answer *answer = &table->query->answer;
    struct rows rows = {.table = table,
                        .has_ranks = table->ranks.count > 1,
                        .side_by_side = table->ranks.count > 2};
    struct hpu_line line;

    for (size_t i = 0; i < table->ranks.count; i++)
        collect(&rows, &table->ranks.all[i]);
    hpu_sort(rows.all, rows.count, sizeof *rows.all, compare_rows);
    for (size_t first = 0, end = 0; first < rows.count; first = end) {
        while (end < rows.count &&
               hpu_period_compare(rows.all[first].step, rows.all[end].step) == 0)
            end++;
        find_slowest(&rows.all[first], &rows.all[end]);
    }
    make_line(&line, &rows,
              &(struct row){.rank = table->ranks.all, .period = &nothing, .step = &nothing});
    hpu_answer_table(answer, table->query->views, line.columns, line.count);
    for (size_t i = 0; i < rows.count && !hpu_answer_is_full(answer); i++) {
        make_line(&line, &rows, &rows.all[i]);
        hpu_answer_row(answer, line.cells);
    }
    hpu_free(rows.all);
    return rows.count;
}
