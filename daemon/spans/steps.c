#include "daemon/spans/steps.h"

#include "base/buf.h"

static uint32_t hash_of(const struct hpu_period *key)
{
    return hpu_hash_pair(key->run + (key->beside ? key->device << 32 ^ key->beside << 16 : 0),
                         key->epoch << 32 | key->step);
}

static struct hpu_period *find(const struct hpu_period_list *periods, const struct hpu_period *key,
                               uint32_t *probes)
{
    uint32_t hash = hash_of(key);

    for (uint32_t item;
         (item = hpu_hash_index_next(&periods->index, hash, probes)) < periods->count;) {
        struct hpu_period *period = &periods->all[item];

        if (period->run == key->run && period->epoch == key->epoch && period->step == key->step &&
            period->beside == key->beside && (!key->beside || period->device == key->device))
            return period;
    }
    return NULL;
}

struct hpu_period *hpu_period_list_find(const struct hpu_period_list *periods,
                                        const struct hpu_period *key)
{
    return find(periods, key, &(uint32_t){0});
}

struct hpu_period *hpu_steps_epoch_of(const struct hpu_steps *steps, const struct hpu_period *step)
{
    return hpu_period_list_find(
        &steps->epochs,
        &(struct hpu_period){.run = step->run, .epoch = step->epoch, .step = HPU_SPAN_NO_STEP});
}

struct hpu_period *hpu_period_list_append(struct hpu_period_list *periods,
                                          const struct hpu_period *period)
{
    uint32_t item = (uint32_t)periods->count, probes = 0;

    if (find(periods, period, &probes))
        hpu_hash_index_replace(&periods->index, hash_of(period), probes, item);
    else
        hpu_hash_index_add(&periods->index, hash_of(period), item);
    periods->all =
        hpu_grow(periods->all, &periods->capacity, ++periods->count, sizeof *periods->all);
    periods->all[item] = *period;
    return &periods->all[item];
}

void hpu_period_list_fini(struct hpu_period_list *periods)
{
    hpu_free(periods->all);
    hpu_hash_index_fini(&periods->index);
    *periods = (struct hpu_period_list){0};
}

/* All of them from number `first` on. */
static struct hpu_period_list periods_from(const struct hpu_period_list *periods, size_t first)
{
    struct hpu_period_list copy = {.dropped = periods->dropped + first};

    for (size_t i = first; i < periods->count; i++)
        hpu_period_list_append(&copy, &periods->all[i]);
    return copy;
}

static void replace_part(uint64_t *sum, uint64_t old, uint64_t new)
{
    *sum = *sum == HPU_NONE ? HPU_NONE : hpu_add_times(*sum - HPU_MIN(old, *sum), new);
}

/* A host that runs ahead of its device ends a step's span long before the step's tasks. That time
 * moves from the next step to this one. */
static void time_steps(struct hpu_steps *steps, size_t count)
{
    struct hpu_step_counters *counters = &steps->counters;

    for (size_t i = 0; i < count && !steps->of_iops; i++) {
        struct hpu_period *step = &steps->steps.all[i];
        const bool left_out = hpu_period_is_left_out(step);
        const uint64_t place = step->epoch << 32 | (uint32_t)step->step;

        if (step->beside ||
            (left_out ? (uint32_t)step->step == HPU_SPAN_NO_STEP : step->start == HPU_NONE))
            continue;
        if (step->run != counters->timed.run || place < counters->timed.place)
            counters->timed.done = counters->timed.overrun = 0;

        const uint64_t before = counters->timed.done, overrun = counters->timed.overrun;
        const uint64_t end = hpu_add_times(step->start, step->duration);
        const uint64_t done = HPU_MAX(before, step->done);

        counters->timed.run = step->run;
        counters->timed.place = place;
        counters->timed.done = done;
        counters->timed.overrun = left_out ? HPU_NONE : done - HPU_MIN(end, done);
        if (left_out || end == HPU_NONE)
            continue;

        const uint64_t wait = HPU_MIN(before - HPU_MIN(step->start, before), overrun);
        const uint64_t duration = HPU_MAX(end, done) - step->start - wait;
        struct hpu_period *epoch = hpu_steps_epoch_of(steps, step);

        steps->held_back += overrun == HPU_NONE ? wait : 0;
        replace_part(&steps->whole.batch_time, step->duration, duration);
        if (epoch)
            replace_part(&epoch->batch_time, step->duration, duration);
        step->duration = duration;
    }
}

static void drop_older_half(struct hpu_steps *steps, struct hpu_period_list *periods)
{
    struct hpu_step_counters *counters = &steps->counters;
    size_t half = periods->count / 2;

    hpu_steps_settle(steps);
    if (periods == &steps->steps)
        time_steps(steps, half);
    for (const struct hpu_period *gone = periods->all; gone < periods->all + half; gone++)
        if (gone->run == counters->run && gone->step < HPU_SPAN_NO_STEP)
            counters->dropped_below = HPU_MAX(counters->dropped_below, gone->step + 1);

    struct hpu_period_list kept = periods_from(periods, half);
    hpu_period_list_fini(periods);
    *periods = kept;
}

void hpu_steps_trim(struct hpu_steps *steps)
{
    while (steps->steps.count > 2 * steps->limits.periods)
        drop_older_half(steps, &steps->steps);
    while (steps->epochs.count > 2 * steps->limits.periods)
        drop_older_half(steps, &steps->epochs);
}

/* The period that a span belongs to. If that `is_own` span and the period has one, a number has
 * been used again, and another period begins. */
static struct hpu_period *period_of(struct hpu_steps *steps, struct hpu_period_list *periods,
                                    uint32_t epoch, uint64_t step, bool is_own)
{
    struct hpu_period key = {.run = steps->counters.run,
                             .epoch = epoch,
                             .step = step,
                             .start = HPU_NONE,
                             .duration = HPU_NONE};
    struct hpu_period *period = hpu_period_list_find(periods, &key);

    if (period && !(is_own && period->duration != HPU_NONE))
        return period;
    if (periods->count >= 2 * steps->limits.periods)
        drop_older_half(steps, periods);
    if (periods == &steps->steps && step < HPU_SPAN_NO_STEP) {
        steps->counters.steps++;
        steps->counters.late += !is_own && step < steps->counters.dropped_below;
    }
    return hpu_period_list_append(periods, &key);
}

static uint64_t start_of(const struct hpu_span *span)
{
    return (uint64_t)span->start + (UINT64_C(1) << 63);
}

static uint64_t end_of(const struct hpu_span *span)
{
    return start_of(span) + HPU_MIN(span->duration, UINT64_MAX - start_of(span));
}

static void witness(struct hpu_steps *steps, enum hpu_witness kind, const struct hpu_span *span)
{
    uint64_t *first = &steps->counters.seen[kind].first, *last = &steps->counters.seen[kind].last;

    *first = *last ? HPU_MIN(*first, start_of(span)) : start_of(span);
    *last = HPU_MAX(*last, end_of(span));
}

static void take_own_span(struct hpu_steps *steps, struct hpu_period *period,
                          const struct hpu_span *span, uint64_t *startless)
{
    period->duration = HPU_MIN(span->duration, HPU_NONE - 1);
    if (span->flags & HPU_SPAN_HAS_START) {
        period->start = start_of(span);
        witness(steps, HPU_OWN_SPANS, span);
    } else {
        *startless = hpu_add_times(*startless, span->duration);
    }
}

/* A run lasts until the tasks of its steps have ended. */
static void await_tasks(struct hpu_steps *steps, const struct hpu_period *step)
{
    uint64_t *last = &steps->counters.seen[HPU_OWN_SPANS].last;

    if (step->start != HPU_NONE)
        *last = HPU_MAX(*last, step->done);
}

static void count_batch(struct hpu_period *period, const struct hpu_span *span)
{
    period->batches++;
    period->samples = hpu_add_times(period->samples, span->items);
    period->batch_time = hpu_add_times(period->batch_time, span->duration);
}

static void add_step(struct hpu_steps *steps, const struct hpu_span *span)
{
    struct hpu_period *step = period_of(steps, &steps->steps, span->epoch, span->step, true);

    steps->counters.steps += span->step == HPU_SPAN_NO_STEP;
    take_own_span(steps, step, span, &steps->counters.startless_steps);
    await_tasks(steps, step);
    count_batch(step, span);
    count_batch(&steps->whole, span);
    if (span->epoch != HPU_SPAN_NO_STEP)
        count_batch(period_of(steps, &steps->epochs, span->epoch, HPU_SPAN_NO_STEP, false), span);
}

static void add_epoch(struct hpu_steps *steps, const struct hpu_span *span)
{
    struct hpu_step_counters *counters = &steps->counters;

    take_own_span(steps, period_of(steps, &steps->epochs, span->epoch, HPU_SPAN_NO_STEP, true),
                  span, &counters->startless_epochs);
    counters->epoch_min =
        counters->epochs++ ? HPU_MIN(counters->epoch_min, span->duration) : span->duration;
    counters->epoch_max = HPU_MAX(counters->epoch_max, span->duration);
    counters->epoch_time = hpu_add_times(counters->epoch_time, span->duration);
}

void hpu_steps_append_task(struct hpu_steps *steps, struct hpu_task task)
{
    if (steps->task_count == steps->task_capacity)
        steps->tasks =
            hpu_grow(steps->tasks, &steps->task_capacity, steps->task_count + 1, sizeof task);
    steps->tasks[steps->task_count++] = task;
}

/* Where a task of this device goes in the step with this number. */
static struct hpu_period *period_on(struct hpu_steps *steps, const struct hpu_span *span,
                                    uint64_t number, uint32_t device)
{
    struct hpu_period_list *periods = &steps->steps;
    struct hpu_period *step = period_of(steps, periods, span->epoch, number, false);

    step->done = HPU_MAX(step->done, end_of(span));
    await_tasks(steps, step);
    step->device = step->device ? step->device : device;
    if (!device || step->device == device)
        return step;

    const struct hpu_period key = {.run = step->run,
                                   .epoch = step->epoch,
                                   .step = step->step,
                                   .start = HPU_NONE,
                                   .duration = HPU_NONE,
                                   .device = device,
                                   .beside =
                                       periods->dropped + (uint64_t)(step - periods->all) + 1};
    if ((step = hpu_period_list_find(periods, &key)))
        return step;
    if (periods->count >= 2 * steps->limits.periods)
        drop_older_half(steps, periods);
    steps->counters.beside += key.step < HPU_SPAN_NO_STEP;
    return hpu_period_list_append(periods, &key);
}

static void hold_task(struct hpu_steps *steps, const struct hpu_period *step,
                      const struct hpu_span *span, bool receives)
{
    if (steps->task_count >= steps->limits.tasks)
        hpu_steps_settle(steps);
    hpu_steps_append_task(steps,
                          (struct hpu_task){.start = start_of(span),
                                            .end = end_of(span),
                                            .step = (uint32_t)(step - steps->steps.all),
                                            .communicates = span->flags & HPU_SPAN_COMMUNICATES,
                                            .receives = receives});
}

static void add_task(struct hpu_steps *steps, const struct hpu_span *span, uint32_t device,
                     bool receives)
{
    const struct hpu_period *step = period_on(steps, span, span->step, device);
    bool outside = hpu_period_is_remainder(step);

    if (span->epoch != HPU_SPAN_NO_STEP) /* So that there is one to settle into. */
        period_of(steps, &steps->epochs, span->epoch, HPU_SPAN_NO_STEP, false);
    steps->counters.other_tasks += outside;
    witness(steps, outside ? HPU_OTHER_TASKS : HPU_TASKS_IN_STEPS, span);
    hold_task(steps, step, span, receives);
}

void hpu_steps_add_left_out(struct hpu_steps *steps, const struct hpu_span *span, uint32_t device)
{
    const uint64_t number = HPU_STEP_LEFT_OUT + span->step;

    if (hpu_span_is_task(span))
        hold_task(steps, period_on(steps, span, number, device), span, false);
    else if (span->role == HPU_SPAN_STEP) /* It takes its place among the others. */
        period_of(steps, &steps->steps, span->epoch, number, false);
}

static uint64_t time_in_progress(const struct hpu_step_counters *counters)
{
    uint64_t startless = HPU_MAX(counters->startless_steps, counters->startless_epochs);

    for (enum hpu_witness kind = 0; kind < HPU_WITNESSES; kind++)
        if (counters->seen[kind].last)
            return HPU_MAX(counters->seen[kind].last - counters->seen[kind].first, startless);
    return startless;
}

static void end_run(struct hpu_step_counters *counters, uint64_t duration)
{
    counters->run++;
    counters->past_time = hpu_add_times(counters->past_time, duration);
    counters->startless_steps = counters->startless_epochs = counters->dropped_below = 0;
    memset(counters->seen, 0, sizeof counters->seen);
}

void hpu_steps_break(struct hpu_steps *steps)
{
    end_run(&steps->counters, time_in_progress(&steps->counters));
}

uint64_t hpu_steps_total_time(const struct hpu_steps *steps)
{
    uint64_t time = hpu_add_times(steps->counters.past_time, time_in_progress(&steps->counters));

    replace_part(&time, steps->held_back, 0);
    return time;
}

void hpu_steps_add(struct hpu_steps *steps, const struct hpu_span *span, uint32_t device,
                   bool receives)
{
    if (hpu_span_is_task(span))
        add_task(steps, span, device, receives);
    else if (span->role == HPU_SPAN_STEP)
        add_step(steps, span);
    else if (span->role == HPU_SPAN_EPOCH)
        add_epoch(steps, span);
    else if (span->role == HPU_SPAN_RUN)
        end_run(&steps->counters, span->duration);
    else if (span->role == HPU_SPAN_MODEL && !steps->counters.first_inference)
        steps->counters.first_inference = span->duration;
}

int hpu_period_compare(const struct hpu_period *a, const struct hpu_period *b)
{
    const uint64_t keys[][2] = {{a->run, b->run}, {a->epoch, b->epoch}, {a->step, b->step}};

    for (size_t i = 0; i < HPU_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void hpu_period_add_device_time(struct hpu_period *period, const struct hpu_period *gain)
{
    period->tasks += gain->tasks;
    period->computing = hpu_add_times(period->computing, gain->computing);
    period->communication = hpu_add_times(period->communication, gain->communication);
    period->busy = hpu_add_times(period->busy, gain->busy);
    period->stage = hpu_add_times(period->stage, gain->stage);
    period->bubble = hpu_add_times(period->bubble, gain->bubble);
    period->collectives += gain->collectives;
    period->collective_time = hpu_add_times(period->collective_time, gain->collective_time);
}

void hpu_steps_finish(struct hpu_steps *steps)
{
    hpu_steps_settle(steps);
    time_steps(steps, steps->steps.count);
}

void hpu_steps_copy(struct hpu_steps *copy, const struct hpu_steps *steps)
{
    *copy = (struct hpu_steps){.limits = steps->limits,
                               .steps = periods_from(&steps->steps, 0),
                               .epochs = periods_from(&steps->epochs, 0),
                               .timelines = periods_from(&steps->timelines, 0),
                               .whole = steps->whole,
                               .counters = steps->counters};
    for (size_t i = 0; i < steps->task_count; i++)
        hpu_steps_append_task(copy, steps->tasks[i]);
}

void hpu_steps_fini(struct hpu_steps *steps)
{
    hpu_period_list_fini(&steps->steps);
    hpu_period_list_fini(&steps->epochs);
    hpu_period_list_fini(&steps->timelines);
    hpu_free(steps->tasks);
    *steps = (struct hpu_steps){.limits = steps->limits};
}
