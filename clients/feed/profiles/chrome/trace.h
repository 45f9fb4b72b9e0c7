/* A profile whose spans have start times: a Chrome trace, Ascend's kernel table, or both.
 *
 * Events come in any order and may name their threads last, so it takes three passes:
 *   1. chrome.c and ascend.c read files into the disk sorts `spans` and `edges`.
 *   2. pairs.c joins the begins and ends in `edges`, and adds the results to `spans`.
 *   3. trace.c sweeps `spans` in order of start. It asks conventions.c what each one is, gives it
 * its step and passes it to nest.c, which sends it. */
#pragma once

#include "clients/feed/profiles/chrome/disk_sort.h"
#include "clients/feed/profiles/chrome/threads.h"
#include "clients/feed/profiles/profile.h"

/* An item's `track` is the number of a thread, and its `step` a detail, except in a kernel. */
enum hpu_item_kind {
    /* In `spans`, keyed by hpu_sort_item_at. Of spans with the same times, the least `rank` is
       outermost. */
    HPU_ITEM_SPAN, /* `value` ties a launch to its device task; 0 if there is none. */
    /* `value` is its self time, `rank` its depth, `step` its chain, and `type` is in `extras`. */
    HPU_ITEM_ASYNC,
    HPU_ITEM_LAUNCH, /* No span: here the host launched the task that starts at time `value`. */
    HPU_ITEM_KERNEL, /* Of the table: as in its span; `value` says if its stream is known. */
    /* In `edges`: `major` is shared by those that may pair, and `minor` is the time. */
    HPU_ITEM_BEGIN,
    HPU_ITEM_END,
    HPU_ITEM_ASYNC_BEGIN,
    HPU_ITEM_ASYNC_END,
};

#define HPU_ITEM_IS_STEP 1 /* In the `flags` of a span or an edge: `value` is a step's number, */
#define HPU_ITEM_IN_STEP 2 /* or that of the step which it belongs to. */

struct hpu_trace {
    struct hpu_profile *profile;
    struct hpu_threads threads;
    struct hpu_disk_sort spans, edges;
    struct hpu_text_table extras; /* The type and detail of asynchronous spans, as two ids. */
    struct hpu_by_name traits;    /* What conventions.c has found out about a text. */
    struct hpu_by_name
        kernel_tracks; /* Of a track of the kernel table: 1 + its device, as in a site. */
    /* For tracks that do not tell their own. A file's content overrides the rank of its path. */
    struct hpu_site site;
    uint32_t first_device;
    bool states_steps;     /* As in our own export, the steps and their tasks have a `step`. */
    bool states_rank;      /* Its content does. */
    bool ranked_by_device; /* If it has no rank, its device stands in. */
    uint64_t digest;       /* Of its spans' times, in any order. */
    int64_t first, last;   /* What the spans that start after time 0 cover; else both are 0. */
    uint64_t last_step;    /* The greatest number after HPU_STEP_PREFIX. */
    bool has_spans, has_type_argument;
    int64_t base_ns;       /* Added to the times of a Chrome trace. */
    bool has_steps;        /* Some event is named as a step is. */
    bool has_kernel_table; /* Then the kernels in a Chrome trace are copies. */
};

#define HPU_STEP_PREFIX "ProfilerStep#"
/* A trace that starts later than this is on the clock of its host, and not on one of its own. */
#define HPU_HOST_CLOCK_NS (INT64_C(3600) * 1000000000)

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

/* Whether a span with these times can be represented. */
static inline bool hpu_times_fit(int64_t start, int64_t duration)
{
    int64_t end;

    return duration >= 0 && !__builtin_add_overflow(start, duration, &end);
}

static inline void hpu_trace_count(struct hpu_trace *trace, int64_t start, int64_t duration)
{
    trace->digest += ((uint64_t)start * UINT64_C(0x9e3779b97f4a7c15)) ^ (uint64_t)duration;
    trace->has_spans = true;
    if (start > 0) {
        trace->first = trace->first ? HPU_MIN(trace->first, start) : start;
        trace->last = HPU_MAX(trace->last, start + (hpu_times_fit(start, duration) ? duration : 0));
    }
}

/* An item that sorts by start, the longer first. */
static inline struct hpu_sort_item hpu_sort_item_at(enum hpu_item_kind kind, int64_t start,
                                                    uint64_t duration)
{
    return (struct hpu_sort_item){
        .major = hpu_key_of_time(start), .minor = ~duration, .kind = (uint8_t)kind};
}
