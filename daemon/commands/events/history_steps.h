/* A stream's IOps and busy time, added up by step. If no step is asked for, they start short and
 * are joined into longer ones whenever there would be too many, so one pass is enough. */
#pragma once

#include "daemon/history/own_time.h"
#include "daemon/history/watched.h"
#include "daemon/replay/iops.h"

#define HPU_STEP_LABELS 4096 /* In one step. */

struct hpu_history_steps {
    /* The caller sets these two, and leaves the rest zero. */
    bool by_label;
    uint64_t asked_ns; /* The step; 0 to choose one. */

    struct hpu_iops_replay source;
    const struct hpu_query *query;
    const struct hpu_request *request;
    double own_mhz; /* If it goes by the stream's own clock, which is then taken in ns too. */
    bool retimed;   /* That clock has changed, so a cycle has no one moment. */

    struct hpu_periods steps;
    struct hpu_watched_set watched;
    /* A stream's own clock may pass through a step several times. So as `busy`, this adds up the
     * time of the IOps and of the pauses before them. */
    struct hpu_periods passed;
    struct hpu_own_time own_time;
    const struct hpu_view *view;
    uint64_t now_ns;
    uint64_t running_ns;        /* The latest event of the IOps that have yet to end, or 0. */
    uint64_t first_ns, last_ns; /* What the rows must cover; the first is greater if nothing. */
    bool too_long;
    uint64_t coarse_ns; /* The longest pruned period that does not fit in a step. */
};

/* The caller finishes it in any case. */
int hpu_history_steps_run(struct hpu_history_steps *history, struct hpu_query *query,
                          struct hpu_error *err);
void hpu_history_steps_fini(struct hpu_history_steps *history);

/* Of the time from `from_ns` to before `to_ns`, what is watched and in range. */
uint64_t hpu_history_watched_ns(const struct hpu_history_steps *history, uint64_t from_ns,
                                uint64_t to_ns);
