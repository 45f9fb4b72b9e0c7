/* One rank's runs, epochs and steps, and how each of its devices spent each step.
 *
 * A step's device time is a union of intervals, and tracks come in no promised order, so tasks are
 * only collected until they are settled: sorted, swept into their steps' sums and forgotten. That
 * happens for a query, and whenever too many wait. A task that then comes for a time already swept
 * is cut to what lies beyond it and counted as `late`, which tells a query to read the capture with
 * larger limits. */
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

/* A step, an epoch, or the sum of many. Moments are starts plus 2^63, so that they have no sign.
 * A sum that does not fit is HPU_NONE.
 * The order of the fields is a stored format: add only at the end. */
struct hpu_period {
    uint64_t run, epoch, step;   /* The last two may be HPU_SPAN_NO_STEP. */
    uint64_t start, duration;    /* Of its own span; HPU_NONE if not known. */
    uint64_t batches, samples;   /* Of the step spans in it, */
    uint64_t batch_time;         /* and their durations. */
    uint64_t tasks, first, last; /* Those settled; for a step, the moments that they lie in. */
    uint64_t computing, communication;
    uint64_t busy, stage; /* With either running; from each step's `first` to its `last`. */
    uint64_t bubble;      /* In tasks that receive. */
    uint64_t device;      /* Of its tasks, as in a site. */
    /* A step holds the tasks of the first device that has any. Each other device has a period
     * beside it, where this is the step's place, from 1 and counting those that were dropped. */
    uint64_t beside;
};

struct hpu_period_list {
    struct hpu_period *all; /* In order of appearance. */
    size_t count, capacity;
    uint64_t dropped;
    struct hpu_hash_index index; /* Of the latest with each run, epoch and step. */
};

struct hpu_task {
    uint64_t start, end;
    uint32_t step; /* An index into `steps`. */
    bool communicates, receives;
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
};

struct hpu_steps {
    struct hpu_step_limits limits;
    struct hpu_period_list steps, epochs;
    struct hpu_period whole; /* All steps that have a number or a span, dropped ones too. */
    struct hpu_step_counters counters;
    struct hpu_task *tasks; /* Not yet settled. */
    size_t task_count, task_capacity;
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

void hpu_period_add_device_time(struct hpu_period *period, const struct hpu_period *gain);

/* `device` is as in a site; it and `receives` matter only for a task. */
void hpu_steps_add(struct hpu_steps *steps, const struct hpu_span *span, uint32_t device,
                   bool receives);
/* Drops the oldest periods until they are within the limit. */
void hpu_steps_trim(struct hpu_steps *steps);
void hpu_steps_break(struct hpu_steps *steps);
void hpu_steps_settle(struct hpu_steps *steps);

/* Of all runs, an unfinished one included. */
uint64_t hpu_steps_total_time(const struct hpu_steps *steps);

void hpu_steps_copy(struct hpu_steps *copy, const struct hpu_steps *steps);
/* Leaves it empty, with its limits. */
void hpu_steps_fini(struct hpu_steps *steps);

/* For reading them back. */
struct hpu_period *hpu_periods_append(struct hpu_period_list *periods,
                                      const struct hpu_period *period);
void hpu_steps_append_task(struct hpu_steps *steps, struct hpu_task task);
