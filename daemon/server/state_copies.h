/* The statistics of a span stream can take tens of milliseconds to copy, which is too long for the
 * loop. So it lends them to the query's thread, which makes the copy, and meanwhile leaves the
 * stream's writer unread. A writer that was kept waiting then has as long again to itself, so
 * queries take half of its time at the most. All of this runs on the loop. */
#pragma once

#include <uv.h>

#include "daemon/analysis/analysis.h"

struct hpu_worker;

struct hpu_state_copies {
    struct hpu_worker **workers; /* They may still be copying. */
    size_t count, capacity;
    uint64_t held_since_ns; /* 0 unless a writer waits. */
    uv_timer_t rest;        /* Active while the writers have their turn. */
};

/* `rested` is called when copies can be made again. */
void hpu_state_copies_tend(struct hpu_state_copies *copies, uv_timer_cb rested);
void hpu_state_copies_fini(struct hpu_state_copies *copies);

bool hpu_state_copies_may_start(const struct hpu_state_copies *copies);
void hpu_state_copies_add(struct hpu_state_copies *copies, struct hpu_worker *worker);
/* Before the worker is freed. */
void hpu_state_copies_forget(struct hpu_state_copies *copies, const struct hpu_worker *worker);

/* Whether the writer of this analysis must wait. */
bool hpu_state_copies_hold(struct hpu_state_copies *copies, const struct hpu_analysis *analysis);
/* Blocks until it is back, or all are if it is NULL. For rare changes that cannot be put off. */
void hpu_state_copies_await(struct hpu_state_copies *copies, const struct hpu_analysis *analysis);
