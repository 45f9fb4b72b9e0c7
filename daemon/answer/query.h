/* What a command is given. A new one is a file that defines a struct hpu_command, and a row in
 * proto/commands.def. Nothing here knows of libuv: a command runs on the loop if the live state can
 * answer it quickly, and otherwise on a thread of its own, where all that it allocates counts
 * against --query-memory. In long work it calls hpu_answer_check, which fails once that is used up.
 */
#pragma once

#include <math.h>

#include "daemon/analysis/analysis.h"
#include "daemon/answer/answer.h"
#include "daemon/names/catalogue.h"
#include "daemon/store/segment.h"
#include "proto/commands.h"

/* A stream, as it was when the query began. All of it is borrowed. */
struct hpu_view {
    const char *name;
    const struct hpu_analysis *analysis; /* Its lifetime figures. */
    const char *state;
    bool watched;    /* A writer is there now. */
    uint64_t age_ns; /* Since its newest data; HPU_NONE if there is none. */

    const char *directory; /* NULL under --no-record. */
    struct hpu_place end;  /* Of what may be read there. */
    uint64_t end_position; /* Records that should be found up to there. */
    uint64_t stored_bytes, segments, unrecorded;
    const char *problem; /* Why it is not being recorded; NULL if it is. */

    const struct hpu_catalogue *names; /* May be NULL. */
    struct hpu_trial_memory *trials;   /* Likewise. */
    uint64_t owner;
};

/* What to show and group by for an IOp: its own label, else its name, else "". */
static inline const char *hpu_view_label(const struct hpu_view *view, struct hpu_iop_kind kind)
{
    return hpu_catalogue_find(view->names, view->owner, kind);
}

static inline bool hpu_view_has_names(const struct hpu_view *view)
{
    return view->names && view->names->count > 0;
}

struct hpu_daemon_facts {
    uint64_t uptime_ns;
    const char *data_dir; /* NULL under --no-record. */
    uint64_t retain_size, retain_ns;
    uint64_t connections, queries;
    uint64_t query_memory, query_memory_used;
    unsigned replay_threads;
};

struct hpu_query {
    const struct hpu_request *request;
    const struct hpu_view *views;
    size_t view_count;
    struct hpu_daemon_facts daemon;
    struct hpu_answer answer;
};

/* The clock to which the query wants a stream's cycles retimed; 0 for as they were counted. */
static inline double hpu_query_retime_mhz(const struct hpu_query *query,
                                          const struct hpu_view *view)
{
    return query->request->retime && query->request->params.freq_mhz == 0
               ? view->analysis->params.freq_mhz
               : 0;
}

/* What that multiplies the cycles of a clock by. */
static inline double hpu_query_ratio(const struct hpu_query *query, const struct hpu_view *view,
                                     double own_mhz)
{
    const double mhz = hpu_query_retime_mhz(query, view);

    return mhz > 0 && fabs(mhz - own_mhz) >= 1e-6 && own_mhz > 0 ? mhz / own_mhz : 1;
}

struct hpu_command {
    bool (*needs_capture)(const struct hpu_query *query); /* NULL keeps it on the loop. */
    int (*run)(struct hpu_query *query, struct hpu_error *err);
};

const struct hpu_command *hpu_command_find(const char *name, struct hpu_error *err);

/* For `needs_capture`: always; and whenever lifetime statistics would not answer the request. */
bool hpu_query_always(const struct hpu_query *query);
bool hpu_query_narrows(const struct hpu_query *query);

/* The index of `value` in `names`, which ends with NULL; 0 if `value` is NULL. */
int hpu_query_choice(const char *option, const char *value, const char *const *names,
                     struct hpu_error *err);
