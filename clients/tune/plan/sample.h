/* The IOps of a range that `plan` replays: all of them, or evenly spaced stretches of a long one.
 */
#pragma once

#include "clients/tune/input.h"

/* A list of places in memory, as hpu_heap_place numbers them, or of calls. */
struct hpu_plan_list {
    uint64_t *items;
    size_t count, capacity;
};

struct hpu_plan_call {
    uint64_t iop;
    uint64_t key;                         /* The same for calls of one kind. */
    uint64_t own;                         /* As measured. */
    bool after_idle;                      /* Those before it had ended when it was sent. */
    struct hpu_program program;           /* With no SYNC. */
    struct hpu_plan_list inputs, outputs; /* Ascending. The heap holds no output. */
    struct hpu_plan_list needs;           /* The earlier calls that stored its inputs. */
};

struct hpu_plan_sample {
    struct hpu_plan_call *calls;
    size_t count, capacity;
    uint64_t sampled_busy; /* The sum of their own times. */

    /* Of the whole range. */
    uint64_t iops, busy, idle;
};

/* Also gives the model the stream's parameters. The caller finishes `sample` even on failure. */
int hpu_plan_sample_read(struct hpu_tune *tune, struct hpu_plan_sample *sample,
                         struct hpu_error *err);
void hpu_plan_sample_fini(struct hpu_plan_sample *sample);

/* Sorts it, and keeps each item once. */
void hpu_plan_list_settle(struct hpu_plan_list *list);

static inline void hpu_plan_list_add(struct hpu_plan_list *list, uint64_t item)
{
    HPU_APPEND(list->items, list->count, list->capacity, item);
}
