/* The board's time, laid against an application's spans by the time of day. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/history/watched.h"

/* All zeros is an empty one. */
struct hpu_phases {
    struct hpu_text_table names; /* Their items are struct hpu_phase. */
    struct hpu_phase {
        uint64_t time_ns, busy_ns, iops;
    } no_span;
    /* In order, and apart: when each name was that of the innermost span. */
    struct hpu_stay {
        uint64_t from_ns, to_ns;
        uint32_t name; /* 0 for the time in no span. */
    } * stays;
    size_t count, capacity;
    uint64_t since_ns, until_ns;
    uint64_t first_ns, last_ns;   /* Of all the application's spans that were read. */
    uint64_t error_ns, errors_ns; /* Of the IOps' times of day: the greatest, and their sum. */
};

/* Reads the spans of the query's second view. The caller finishes `phases` in any case. */
int hpu_phases_read(struct hpu_phases *phases, struct hpu_query *query, struct hpu_error *err);
void hpu_phases_fini(struct hpu_phases *phases);

void hpu_phases_add_busy(struct hpu_phases *phases, const struct hpu_watched_set *watched,
                         uint64_t from_ns, uint64_t to_ns);
void hpu_phases_add_iop(struct hpu_phases *phases, const struct hpu_iop *iop);
/* Forgets what those two have added. */
void hpu_phases_restart(struct hpu_phases *phases);

/* Works out each phase's watched time. Fails if no span has any. */
int hpu_phases_settle(struct hpu_phases *phases, const struct hpu_query *query,
                      const struct hpu_watched_set *watched, struct hpu_error *err);
/* The name in which the board was idle longest, or NULL if that was in no span. `share` is its
 * part of `all_ns`, the idle time of all phases, which leaves out what either stream has pruned. */
const char *hpu_phases_idlest(const struct hpu_phases *phases, double *share, uint64_t *all_ns);
void hpu_phases_answer(const struct hpu_phases *phases, struct hpu_query *query);
