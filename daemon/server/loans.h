/* The statistics of a span stream can take tens of milliseconds to copy, which is too long for the
 * loop. So it lends them to the query's thread, which makes the copy, and meanwhile leaves the
 * stream's writer unread. A writer that was kept waiting then has as long again to itself, so
 * queries take half of its time at the most. All of this runs on the loop. */
#pragma once

#include <uv.h>

#include "daemon/analysis/analysis.h"

struct hpu_worker;

struct hpu_loans {
    struct hpu_worker **borrowers; /* They may still be copying. */
    size_t count, capacity;
    uint64_t held_since_ns; /* 0 unless a writer waits. */
    uv_timer_t rest;        /* Active while the writers have their turn. */
};

/* `rested` is called when loans can be made again. */
void hpu_loans_tend(struct hpu_loans *loans, uv_timer_cb rested);
void hpu_loans_fini(struct hpu_loans *loans);

bool hpu_loans_are_open(const struct hpu_loans *loans);
void hpu_loans_add(struct hpu_loans *loans, struct hpu_worker *borrower);
/* Before the worker is freed. */
void hpu_loans_forget(struct hpu_loans *loans, const struct hpu_worker *borrower);

/* Whether the writer of this analysis must wait. */
bool hpu_loans_hold(struct hpu_loans *loans, const struct hpu_analysis *analysis);
/* Blocks until it is back, or all are if it is NULL. For rare changes that cannot be put off. */
void hpu_loans_recall(struct hpu_loans *loans, const struct hpu_analysis *analysis);
