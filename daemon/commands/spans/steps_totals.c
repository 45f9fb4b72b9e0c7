/* The totals of `steps`. Ranks take each step together, so the job's time and its count of steps
 * are those of the rank that has most. What stands under a column is a sum over all of them. */
#include <inttypes.h>

#include "daemon/commands/spans/steps_table.h"
#include "daemon/replay/spans.h"

struct sums {
    struct hpu_period whole; /* Its `batches` are of all ranks. */
    uint64_t duration;
    uint64_t time, batches, epochs; /* Of the job. */
    uint64_t all_epochs, epoch_time, epoch_min, epoch_max;
    uint64_t outside, late, outdated, dropped;
};

/* Where no step has a span, the tasks stand in: by their steps, or else by whole profiles. Each
 * device then has a duration of its own, and `*further` counts those past a step's first. */
static struct hpu_period whole_of(const struct hpu_steps *steps, uint64_t *further)
{
    struct hpu_period whole = steps->whole;

    if (whole.batches > 0)
        return whole;
    whole.batches = steps->counters.steps;
    *further = steps->counters.beside;
    for (size_t i = 0; steps->counters.steps == 0 && i < steps->steps.count; i++) {
        if (hpu_period_is_left_out(&steps->steps.all[i]))
            continue;
        hpu_period_add_device_time(&whole, &steps->steps.all[i]);
        ++*(steps->steps.all[i].beside ? further : &whole.batches);
    }
    whole.batch_time = whole.stage;
    return whole;
}

/* A step that has yet to end counts with its tasks. */
static uint64_t duration_of(const struct hpu_steps *steps, const struct hpu_period *whole)
{
    uint64_t sum = whole->batch_time;

    for (size_t i = 0; steps->whole.batches > 0 && i < steps->steps.count; i++) {
        const struct hpu_period *step = &steps->steps.all[i];

        if (!step->batches && !step->beside && hpu_period_is_step(step))
            sum = hpu_add_times(sum, hpu_steps_duration(steps, step, step));
    }
    return sum;
}

static void add_rank(struct sums *sums, const struct hpu_steps *steps, bool by_epoch)
{
    const struct hpu_step_counters *counters = &steps->counters;
    uint64_t further = 0;
    const struct hpu_period whole = whole_of(steps, &further);

    hpu_period_add_device_time(&sums->whole, &whole);
    sums->whole.batches += whole.batches + further;
    sums->whole.samples = hpu_add_times(sums->whole.samples, whole.samples);
    sums->whole.batch_time = hpu_add_times(sums->whole.batch_time, whole.batch_time);
    sums->duration = hpu_add_times(sums->duration, duration_of(steps, &whole));
    sums->time = HPU_MAX(sums->time, hpu_steps_total_time(steps));
    sums->batches = HPU_MAX(sums->batches, whole.batches);
    sums->epochs = HPU_MAX(sums->epochs, counters->epochs);
    sums->all_epochs += counters->epochs;
    sums->epoch_time = hpu_add_times(sums->epoch_time, counters->epoch_time);
    sums->epoch_min =
        counters->epochs ? HPU_MIN(sums->epoch_min, counters->epoch_min) : sums->epoch_min;
    sums->epoch_max = HPU_MAX(sums->epoch_max, counters->epoch_max);
    sums->outside += counters->steps ? counters->other_tasks : 0;
    sums->late += counters->late;
    sums->outdated += counters->outdated;
    sums->dropped += by_epoch ? steps->epochs.dropped : steps->steps.dropped;
}

static void add_all(struct hpu_answer *answer, const struct hpu_total *totals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hpu_answer_total(answer, totals[i].column.name, totals[i].column.type, totals[i].value);
}

static void add_rates(const struct hpu_steps_table *table, const struct sums *sums)
{
    const struct hpu_period *whole = &sums->whole;
    const struct hpu_value count = hpu_uint(sums->batches),
                           rate = hpu_rate_cell(table, count, sums->time);
    const struct hpu_value mean = hpu_ratio(whole->batch_time, whole->batches),
                           period = hpu_ratio(sums->time, sums->batches);
    const struct hpu_total of_training[] = {
        {{"batches", HPU_TYPE_INTEGER}, count},
        {{"samples", HPU_TYPE_INTEGER}, hpu_samples_cell(whole)},
        {{"batches_per_second", HPU_TYPE_NUMBER}, rate},
        {{"samples_per_second", HPU_TYPE_NUMBER},
         hpu_rate_cell(table, hpu_samples_cell(whole), sums->time)},
        {{"batch_avg", table->time}, mean},
        {{"time_per_batch", table->time}, period},
        {{"epochs", HPU_TYPE_INTEGER}, hpu_uint(sums->epochs)},
        {{"epoch_min", table->time}, hpu_uint(sums->epoch_min)},
        {{"epoch_avg", table->time}, hpu_ratio(sums->epoch_time, sums->all_epochs)},
        {{"epoch_max", table->time}, hpu_uint(sums->epochs ? sums->epoch_max : HPU_NONE)},
    };
    const struct hpu_total of_iops[] = {
        {{"iops", HPU_TYPE_INTEGER}, count},
        {{"iops_per_second", HPU_TYPE_NUMBER}, rate},
        {{"iop_avg", table->time}, mean},
        {{"time_per_iop", table->time}, period},
    };

    if (!table->of_iops || !table->query->request->brief)
        add_all(&table->query->answer, of_training, HPU_COUNT(of_training));
    if (table->of_iops)
        add_all(&table->query->answer, of_iops, HPU_COUNT(of_iops));
}

static void add_straggler(const struct hpu_steps_table *table)
{
    struct hpu_answer *answer = &table->query->answer;
    const struct hpu_straggler *straggler = &table->straggler;

    hpu_answer_total(answer, "ranks", HPU_TYPE_INTEGER, hpu_uint(table->ranks.count - 1));
    hpu_answer_total(answer, "straggler", HPU_TYPE_INTEGER, hpu_site_cell(straggler->rank));
    hpu_answer_total(answer, "straggler_by", table->time,
                     hpu_uint(straggler->rank ? straggler->by : HPU_NONE));
    hpu_answer_total(answer, "straggler_cause", HPU_TYPE_TEXT,
                     straggler->cause ? hpu_string(straggler->cause) : hpu_null());
    hpu_answer_total(answer, "straggler_steps", HPU_TYPE_INTEGER,
                     hpu_uint(straggler->rank ? straggler->late_steps : HPU_NONE));
    hpu_answer_total(answer, "compared_steps", HPU_TYPE_INTEGER, hpu_uint(straggler->compared));
}

static void warn(const struct hpu_steps_table *table, const struct sums *sums)
{
    struct hpu_answer *answer = &table->query->answer;

    hpu_answer_warn(answer, "pooled", sums->dropped,
                    "the first %" PRIu64 " %ss are not listed, though the totals count them",
                    sums->dropped, table->by_epoch ? "epoch" : "step");
    hpu_answer_warn(answer, "pooled", table->ranks.refused,
                    "ranks past the first %d are left out; --rank picks any one", HPU_RANK_LIMIT);
    hpu_answer_warn(answer, "outside-steps", sums->outside,
                    "device tasks that are in no step are left out: %" PRIu64, sums->outside);
    hpu_answer_warn(answer, "inexact", sums->late,
                    "computing and communication may be too low: %" PRIu64 " device tasks came "
                    "after their part of the step had been summed",
                    sums->late);
    hpu_answer_warn(answer, "inexact", sums->outdated,
                    "an earlier release summed these steps, and their capture is gone: where steps "
                    "overlap, device times may be too high and durations too low");
    hpu_answer_warn(answer, "overflow",
                    HPU_MAX(HPU_MAX(sums->duration, sums->time),
                            HPU_MAX(HPU_MAX(sums->epoch_time, sums->whole.stage),
                                    sums->whole.samples)) == HPU_NONE,
                    "some sums are unknown, since they do not fit 64 bits");
}

void hpu_steps_add_totals(const struct hpu_steps_table *table)
{
    struct hpu_answer *answer = &table->query->answer;
    struct hpu_value device[HPU_DEVICE_CELLS];
    struct sums sums = {.epoch_min = HPU_NONE};

    for (size_t i = 0; i < table->ranks.count; i++)
        add_rank(&sums, &table->ranks.all[i].steps, table->by_epoch);
    if (table->by_epoch)
        hpu_answer_total(answer, "duration", table->time,
                         hpu_uint(sums.epochs ? sums.epoch_time : HPU_NONE));
    else
        hpu_answer_total(answer, "duration", table->time,
                         hpu_uint(sums.batches ? sums.duration : HPU_NONE));
    hpu_answer_total(answer, "total_time", table->time,
                     hpu_uint(sums.time || sums.batches ? sums.time : HPU_NONE));
    add_rates(table, &sums);
    hpu_device_cells(&sums.whole, device);
    for (size_t i = 0; i < (table->has_tasks ? HPU_DEVICE_CELLS : HPU_FIXED_DEVICE_CELLS); i++)
        hpu_answer_total(answer, hpu_device_cell_names[i], table->time, device[i]);
    if (table->has_tasks && !table->by_epoch && !table->of_iops)
        hpu_answer_total(answer, "bubble", table->time,
                         hpu_uint(sums.whole.tasks ? sums.whole.bubble : HPU_NONE));
    if (table->ranks.count > 2)
        add_straggler(table);
    warn(table, &sums);
}
