/* A device has one timeline, and each moment of it goes to one step: that of the task that
 * computes, or else of the one that communicates. Of several such tasks, the one that ends last
 * counts. Free time goes to the step whose task the device was waiting for, which is the next to
 * start.
 *
 * Tasks that are in no step get only the moments that no step's task has. */
#include "daemon/spans/steps.h"

#define TIMELINE_MASK ((UINT32_C(1) << 30) - 1)

enum { COMPUTES, COMMUNICATES, KINDS };

/* Of the tasks of one kind that have started, the one that ends last. */
struct latest_task {
    uint64_t end;
    uint32_t step;
};

struct sweep {
    struct hpu_steps *steps;
    struct hpu_period *timeline;
    struct latest_task in_steps[KINDS], outside[KINDS];
    struct hpu_period gain; /* What has yet to be added */
    uint32_t gainer;        /* to this step, its epoch and the whole. */
};

static bool precedes(const struct hpu_task *a, const struct hpu_task *b)
{
    return a->timeline != b->timeline ? a->timeline < b->timeline : a->start < b->start;
}

static size_t end_of_ascent(const struct hpu_task *tasks, size_t at, size_t count)
{
    while (++at < count && !precedes(&tasks[at], &tasks[at - 1]))
        ;
    return HPU_MIN(at, count);
}

/* Merges the runs that are in order already, which each track's tasks mostly are. */
static void sort_tasks(struct hpu_steps *steps)
{
    size_t count = steps->task_count;
    struct hpu_task *from = steps->tasks, *to = NULL;

    while (end_of_ascent(from, 0, count) < count) {
        struct hpu_task *merged = to ? to : hpu_realloc(NULL, steps->task_capacity, sizeof *to);

        for (size_t out = 0; out < count;) {
            size_t left = out, middle = end_of_ascent(from, left, count), right = middle;

            for (size_t end = end_of_ascent(from, middle, count); out < end; out++)
                merged[out] = left == middle || (right < end && precedes(&from[right], &from[left]))
                                  ? from[right++]
                                  : from[left++];
        }
        to = from;
        from = merged;
    }
    steps->tasks = from;
    hpu_free(to);
}

static void flush(struct sweep *sweep)
{
    struct hpu_steps *steps = sweep->steps;
    struct hpu_period *step = &steps->steps.all[sweep->gainer];
    struct hpu_period *epoch = hpu_steps_epoch_of(steps, step);

    hpu_period_add_device_time(step, &sweep->gain);
    if (hpu_period_is_step(step))
        hpu_period_add_device_time(&steps->whole, &sweep->gain);
    if (epoch && !hpu_period_is_left_out(step))
        hpu_period_add_device_time(epoch, &sweep->gain);
    sweep->gain = (struct hpu_period){0};
}

static struct hpu_period *gain_of(struct sweep *sweep, uint32_t step)
{
    if (step != sweep->gainer)
        flush(sweep);
    sweep->gainer = step;
    return &sweep->gain;
}

/* Deals out the time until `limit` in which something runs. Returns whether it got there. */
static bool deal(struct sweep *sweep, const struct latest_task tasks[KINDS], uint64_t limit)
{
    uint64_t *now = &sweep->timeline->last;
    const uint64_t computed = HPU_MAX(*now, HPU_MIN(tasks[COMPUTES].end, limit));
    const uint64_t communicated = HPU_MAX(*now, HPU_MIN(tasks[COMMUNICATES].end, limit));

    if (computed > *now) {
        struct hpu_period *gain = gain_of(sweep, tasks[COMPUTES].step);

        gain->computing += computed - *now;
        gain->busy += computed - *now;
        gain->stage += computed - *now;
    }
    if (communicated > *now) {
        struct hpu_period *gain = gain_of(sweep, tasks[COMMUNICATES].step);
        const uint64_t alone = communicated - HPU_MIN(computed, communicated);

        gain->communication += communicated - *now;
        gain->busy += alone;
        gain->stage += alone;
    }
    *now = HPU_MAX(computed, communicated);
    return *now >= limit;
}

static void take_task(struct sweep *sweep, const struct hpu_task *task)
{
    struct hpu_period *timeline = sweep->timeline, *step = &sweep->steps->steps.all[task->step];
    const bool outside =
        hpu_period_is_remainder(step) || step->step == HPU_STEP_LEFT_OUT + HPU_SPAN_NO_STEP;
    struct latest_task *latest = &(outside ? sweep->outside : sweep->in_steps)[task->communicates];

    if (!deal(sweep, sweep->in_steps, task->start) && !deal(sweep, sweep->outside, task->start)) {
        timeline->stage += timeline->last ? task->start - timeline->last : 0;
        timeline->last = task->start;
    }

    /* Until the first task of a step, free time is only between tasks that are in none. */
    struct hpu_period *gain = gain_of(sweep, task->step);
    if (outside == (timeline->tasks == 0))
        gain->stage += timeline->stage;
    if (!outside || timeline->tasks == 0)
        timeline->stage = 0;
    timeline->tasks += !outside;

    step->first = step->last ? HPU_MIN(step->first, task->start) : task->start;
    step->last = HPU_MAX(step->last, task->end);
    gain->tasks++;
    gain->collectives += task->communicates;
    if (task->communicates)
        gain->collective_time = hpu_add_times(gain->collective_time, task->end - task->start);
    if (task->receives)
        gain->bubble = hpu_add_times(gain->bubble, task->end - task->start);
    if (task->end > latest->end)
        *latest = (struct latest_task){.end = task->end, .step = task->step};
}

/* Sweeps the tasks of one timeline, from `task` on, and returns the next one's. */
static const struct hpu_task *sweep_timeline(struct hpu_steps *steps, const struct hpu_task *task,
                                             const struct hpu_task *end)
{
    const struct hpu_period *step = &steps->steps.all[task->step];
    struct hpu_period own = {.tasks = hpu_period_is_remainder(step) ? 0 : step->tasks,
                             .last = step->last};
    struct sweep sweep = {.steps = steps,
                          .timeline = steps->of_iops ? &own : &steps->timelines.all[task->timeline],
                          .gainer = task->step};
    const uint64_t swept = sweep.timeline->last;

    for (const uint32_t number = task->timeline; task < end && task->timeline == number; task++) {
        steps->counters.late += task->start < swept;
        take_task(&sweep, task);
    }
    deal(&sweep, sweep.in_steps, UINT64_MAX);
    deal(&sweep, sweep.outside, UINT64_MAX);
    flush(&sweep);
    return task;
}

static struct hpu_period key_of(const struct hpu_period *step)
{
    return (struct hpu_period){.run = step->run, .device = step->device, .beside = 1};
}

/* A step learns its device from any of its tasks, so this waits until they are settled. */
static void find_timelines(struct hpu_steps *steps)
{
    struct hpu_period_list *timelines = &steps->timelines;

    for (struct hpu_task *task = steps->tasks; task < steps->tasks + steps->task_count; task++) {
        if (steps->of_iops) {
            task->timeline = task->step & TIMELINE_MASK;
        } else if (task > steps->tasks && task->step == task[-1].step) {
            task->timeline = task[-1].timeline;
        } else {
            const struct hpu_period key = key_of(&steps->steps.all[task->step]);
            const struct hpu_period *timeline = hpu_period_list_find(timelines, &key);

            timeline = timeline ? timeline : hpu_period_list_append(timelines, &key);
            task->timeline = (size_t)(timeline - timelines->all) & TIMELINE_MASK;
        }
    }
}

static void forget_ended_runs(struct hpu_steps *steps)
{
    struct hpu_period_list kept = {0};

    for (size_t i = 0; i < steps->timelines.count && kept.count < steps->limits.periods; i++)
        if (steps->timelines.all[i].run == steps->counters.run)
            hpu_period_list_append(&kept, &steps->timelines.all[i]);
    hpu_period_list_fini(&steps->timelines);
    steps->timelines = kept;
}

void hpu_steps_settle(struct hpu_steps *steps)
{
    if (steps->task_count == 0)
        return;
    find_timelines(steps);
    sort_tasks(steps);
    for (const struct hpu_task *task = steps->tasks, *end = task + steps->task_count; task < end;)
        task = sweep_timeline(steps, task, end);
    steps->task_count = 0;
    forget_ended_runs(steps);
}

bool hpu_steps_are_exact(const struct hpu_steps *steps)
{
    for (size_t i = 0; steps->timelines.count > 0 && i < steps->task_count; i++) {
        const struct hpu_period key = key_of(&steps->steps.all[steps->tasks[i].step]);
        const struct hpu_period *timeline = hpu_period_list_find(&steps->timelines, &key);

        if (timeline && steps->tasks[i].start < timeline->last)
            return false; /* It will be late. */
    }
    return !steps->counters.late && !steps->counters.outdated;
}
