/* A profile whose spans have start times: a Chrome trace, Ascend's kernel table, or both.
 *
 * Events come in any order and may name their threads last, so it takes three passes:
 *   1. chrome.c and ascend.c read files into the disk sorts `spans` and `edges`.
 *   2. pairs.c joins the begins and ends in `edges`, and adds the results to `spans`.
 *   3. trace.c sweeps `spans` in order of start. It asks conventions.c what each one is, gives it
 * its step and passes it to nest.c, which sends it. */
#pragma once

#include "clients/feed/profiles/disk_sort.h"
#include "clients/feed/profiles/profile.h"
#include "clients/feed/profiles/threads.h"

/* An item's `track` is the number of a thread, except in a kernel. */
enum hpu_item_kind {
    /* In `spans`, keyed by hpu_sort_item_at. Of spans with the same times, the least `rank` is
       outermost. */
    HPU_ITEM_SPAN,   /* `value` ties a launch to its device task; 0 if there is none. */
    HPU_ITEM_ASYNC,  /* `value` is its self time and `rank` its depth. */
    HPU_ITEM_LAUNCH, /* No span: here the host launched the task that starts at time `value`. */
    HPU_ITEM_KERNEL, /* Of the kernel table: its fields are those of its span. */
    /* In `edges`: `major` is shared by those that may pair, and `minor` is the time. */
    HPU_ITEM_BEGIN,
    HPU_ITEM_END,
    HPU_ITEM_ASYNC_BEGIN,
    HPU_ITEM_ASYNC_END,
};

struct hpu_trace {
    struct hpu_profile *profile;
    struct hpu_threads threads;
    struct hpu_disk_sort spans, edges;
    int64_t base_ns;       /* Added to the times of a Chrome trace. */
    bool has_steps;        /* Some event is named as a step is. */
    bool has_kernel_table; /* Then the kernels in a Chrome trace are copies. */
};

#define HPU_STEP_PREFIX "ProfilerStep#"

void hpu_trace_init(struct hpu_trace *trace, struct hpu_input *input);
void hpu_trace_fini(struct hpu_trace *trace);

/* The first pass, over trace->profile->input. */
typedef int hpu_trace_loader(struct hpu_trace *trace, struct hpu_error *err);
hpu_trace_loader hpu_trace_load_chrome, hpu_trace_load_kernels;

int hpu_trace_pair(struct hpu_trace *trace, struct hpu_error *err);
/* The second pass and the third. The stream must have begun. */
int hpu_trace_send(struct hpu_trace *trace, struct hpu_error *err);

/* All three passes, for a trace of one file. */
int hpu_trace_read(struct hpu_input *input, hpu_trace_loader *load, struct hpu_error *err);

/* An item that sorts by start, the longer first. */
static inline struct hpu_sort_item hpu_sort_item_at(enum hpu_item_kind kind, int64_t start,
                                                    uint64_t duration)
{
    return (struct hpu_sort_item){hpu_key_of_time(start), ~duration, .kind = (uint8_t)kind};
}

/* Whether a span with these times can be represented. */
static inline bool hpu_times_fit(int64_t start, int64_t duration)
{
    int64_t end;

    return duration >= 0 && !__builtin_add_overflow(start, duration, &end);
}
