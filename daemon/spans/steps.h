/* One rank's runs, epochs and steps, and how each of its devices spent each step.
 *
 * A device's time is a union of intervals, and tracks come in no promised order, so tasks are only
 * collected until they are settled: sorted, swept into their steps' sums by timeline.c, and
 * forgotten. That happens for a query, and whenever too many wait. A task that then comes for a
 * time already swept is cut to what lies beyond it and counted as `late`, which tells a query to
 * read the capture with larger limits. */
#pragma once

#include "base/hash_index.h"
#include "daemon/spans/sparse_histogram.h"
#include "proto/span.h"

struct hpu_step_limits {
    size_t periods; /* The latest steps that are sure to be kept, and likewise epochs. */
    size_t tasks;
};

#define HPU_LIVE_STEP_LIMITS ((struct hpu_step_limits){1 << 13, 1 << 16})
#define HPU_REPLAY_STEP_LIMITS ((struct hpu_step_limits){1 << 19, 1 << 22})

/* Added to the number of a step that a query leaves out. Its tasks still occupy their device. */
#define HPU_STEP_LEFT_OUT (UINT64_C(1) << 32)

/* A step, an epoch, or the sum of many. Moments are starts plus 2^63, so that they have no sign.
 * A sum that does not fit is HPU_NONE.
 * The order of the fields is a stored format: add only at the end. */
struct hpu_period {
    uint64_t run, epoch, step;   /* The last two may be HPU_SPAN_NO_STEP. */
    uint64_t start, duration;    /* Of its own span, or HPU_NONE; but see hpu_steps_finish. */
    uint64_t batches, samples;   /* Of the step spans in it, */
    uint64_t batch_time;         /* and their durations. */
    uint64_t tasks, first, last; /* Those settled; for a step, the moments that they lie in. */
    uint64_t computing, communication;
    uint64_t busy, stage; /* With either running; that and the free time. */
    uint64_t bubble;      /* In tasks that receive. */
    uint64_t device;      /* Of its tasks, as in a site. */
    /* A step holds the tasks of the first device that has any. Each other device has a period
     * beside it, where this is the step's place, from 1 and counting those that were dropped. */
    uint64_t beside;
    uint64_t done;                         /* When a step's tasks end, on all devices. */
    uint64_t collectives, collective_time; /* Its tasks that communicate, and their plain sum. */
};

struct hpu_period_list {
    struct hpu_period *all; /* In order of appearance. */
    size_t count, capacity;
    uint64_t dropped;
    struct hpu_hash_index index; /* Of the latest with each run, epoch and step. */
};

struct hpu_task {
    uint64_t start, end;
    uint32_t step;          /* An index into `steps`. */
    uint32_t timeline : 30; /* Only while it is being settled. */
    bool communicates : 1, receives : 1;
};

/* What can tell the length of a run that has no span of its own, the best first. */
enum hpu_witness { HPU_OWN_SPANS, HPU_TASKS_IN_STEPS, HPU_OTHER_TASKS, HPU_WITNESSES };

/* A stored format, like a period. */
struct hpu_step_counters {
    uint64_t run;       /* The one in progress. A run's span ends it, as does a break. */
    uint64_t past_time; /* Of those before it. */
    struct {
        uint64_t first, last; /* `last` is 0 if there are none. */
    } seen[HPU_WITNESSES];
    uint64_t startless_steps, startless_epochs; /* Its durations that cannot be placed. */
    uint64_t dropped_below;                     /* Its steps with lower numbers may be gone. */

    uint64_t epochs, epoch_time, epoch_min, epoch_max;
    uint64_t steps;       /* That have a number or a span. */
    uint64_t other_tasks; /* In none of those. */
    uint64_t late;
    uint64_t beside;          /* Periods beside a step that has a number. */
    uint64_t first_inference; /* A model's latency. */
    uint64_t outdated;        /* Tasks that an earlier release summed, by other rules. */
    struct {
        uint64_t run, place, done;
        uint64_t overrun; /* By which its tasks outlasted its span. */
    } timed;              /* The latest step whose duration is final. */
};

struct hpu_steps {
    struct hpu_step_limits limits;
    bool of_iops; /* Then each step has a timeline of its own, and lasts as long as its span. */
    struct hpu_period_list steps, epochs;
    /* One for each device of the run. It has been swept until `last`, has had `tasks` in steps, and
     * has been free for `stage` since the latest of those. */
    struct hpu_period_list timelines;
    struct hpu_period whole; /* All steps that have a number or a span, dropped ones too. */
    struct hpu_step_counters counters;
    struct hpu_task *tasks; /* Not yet settled. */
    size_t task_count, task_capacity;
    uint64_t held_back; /* How long the first steps waited for those that are left out. */
};

static inline bool hpu_span_is_task(const struct hpu_span *span)
{
    return span->role == HPU_SPAN_WORK && (span->flags & HPU_SPAN_HAS_START) &&
           (span->flags & (HPU_SPAN_COMPUTES | HPU_SPAN_COMMUNICATES));
}

/* Whether it only collects the tasks that are in no step. */
static inline bool hpu_period_is_remainder(const struct hpu_period *step)
{
    return step->step == HPU_SPAN_NO_STEP && step->batches == 0;
}

static inline bool hpu_period_is_left_out(const struct hpu_period *step)
{
    return step->step >= HPU_STEP_LEFT_OUT;
}

static inline bool hpu_period_is_step(const struct hpu_period *step)
{
    return !hpu_period_is_remainder(step) && !hpu_period_is_left_out(step);
}

/* A step that has no span goes by its tasks: by their share of the timeline, or, if it has only yet
 * to end, by their extent. */
static inline uint64_t hpu_steps_duration(const struct hpu_steps *steps,
                                          const struct hpu_period *step,
                                          const struct hpu_period *device)
{
    if (step->duration != HPU_NONE)
        return step->duration;
    return steps->whole.batches > 0 ? device->last - device->first : device->stage;
}

/* The period that has the span of this one's step: itself, or the one that it is beside. */
static inline const struct hpu_period *hpu_period_step(const struct hpu_period_list *periods,
                                                       const struct hpu_period *period)
{
    const uint64_t beside = period->beside - 1 - periods->dropped;

    return period->beside && beside < periods->count ? &periods->all[beside] : period;
}

/* Orders steps by run, epoch and number. */
int hpu_period_compare(const struct hpu_period *a, const struct hpu_period *b);
void hpu_period_add_device_time(struct hpu_period *period, const struct hpu_period *gain);

/* `device` is as in a site; it and `receives` matter only for a task. */
void hpu_steps_add(struct hpu_steps *steps, const struct hpu_span *span, uint32_t device,
                   bool receives);
/* Any span of a step that the query leaves out. */
void hpu_steps_add_left_out(struct hpu_steps *steps, const struct hpu_span *span, uint32_t device);
/* Drops the oldest periods until they are within the limit. */
void hpu_steps_trim(struct hpu_steps *steps);
void hpu_steps_break(struct hpu_steps *steps);
void hpu_steps_settle(struct hpu_steps *steps);
/* Whether the capture would give the same device times. */
bool hpu_steps_are_exact(const struct hpu_steps *steps);
/* For a query's own copy, once and last. It settles, and then makes each step's `duration` run from
 * when the step before is done to when its own span and tasks are; `batch_time` keeps the span's.
 * The `batch_time` of the whole and of epochs sums the new durations. */
void hpu_steps_finish(struct hpu_steps *steps);

/* Of all runs, an unfinished one included. */
uint64_t hpu_steps_total_time(const struct hpu_steps *steps);

void hpu_steps_copy(struct hpu_steps *copy, const struct hpu_steps *steps);
/* Leaves it empty, with its limits. */
void hpu_steps_fini(struct hpu_steps *steps);

/* For timeline.c and stored.c. */
struct hpu_period *hpu_period_list_find(const struct hpu_period_list *periods,
                                        const struct hpu_period *key);
struct hpu_period *hpu_steps_epoch_of(const struct hpu_steps *steps, const struct hpu_period *step);
void hpu_period_list_fini(struct hpu_period_list *periods);
struct hpu_period *hpu_period_list_append(struct hpu_period_list *periods,
                                          const struct hpu_period *period);
void hpu_steps_append_task(struct hpu_steps *steps, struct hpu_task task);
