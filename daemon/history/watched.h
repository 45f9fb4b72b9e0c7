/* The time in which a stream was watched, as a set of intervals. All shares of time are of this. */
#pragma once

#include "daemon/analysis/incidents.h"
#include "daemon/history/periods.h"

/* From `from` to before `to`. */
struct hpu_watched_part {
    uint64_t from, to;
};

/* All zeros is an empty one. */
struct hpu_watched_set {
    struct hpu_watched_part *parts; /* In order, and apart. */
    size_t count, capacity;
    /* The log does not reach back before this, as for what release 1.1 stored. There the IOps show
     * what was watched: see hpu_watched_see. */
    uint64_t known_from;
};

/* In times of day. The latest writer counts as present until `now_ns`, or if that is 0 until it was
 * last heard. With `loaded`, only the times of the events count. */
void hpu_watched_init(struct hpu_watched_set *watched, const struct hpu_incidents *log,
                      uint64_t now_ns, bool loaded);
void hpu_watched_fini(struct hpu_watched_set *watched);

void hpu_watched_add(struct hpu_watched_set *watched, uint64_t from, uint64_t to);
/* Adds what lies before `known_from` of a time that the events show to have been watched. */
void hpu_watched_see(struct hpu_watched_set *watched, uint64_t from, uint64_t to);

/* How much of the time from `from` to before `to` was watched. */
uint64_t hpu_watched_time(const struct hpu_watched_set *watched, uint64_t from, uint64_t to);

/* As hpu_periods_add_busy, for what was watched of that time. A feed that catches up brings IOps
 * from time that was not. */
void hpu_watched_add_busy(const struct hpu_watched_set *watched, struct hpu_periods *periods,
                          struct hpu_iop_kind kind, uint64_t from, uint64_t to);

/* Likewise for the uses of a record that has a time of day. */
void hpu_watched_add_uses(const struct hpu_watched_set *watched, struct hpu_periods *periods,
                          const struct hpu_iop_record *record);

/* Whether its IOp has a time of day, and some of it was watched. */
bool hpu_watched_saw(const struct hpu_watched_set *watched, const struct hpu_iop_record *record);

/* When a record's own time lay, as if it were one interval. In times of day. */
struct hpu_watched_part hpu_record_own_part(const struct hpu_iop_record *record);

/* For what an earlier release stored: takes a record's busy time and the gap before it as watched.
 */
void hpu_watched_see_record(struct hpu_watched_set *watched, const struct hpu_iop_record *record);

/* A record's busy time ends at its last event, but a hung IOp stays open, and so does one that is
 * running now. This visits that time, whose end may be HPU_NONE. `running_ns` is the latest event
 * of the IOps that are running, or 0. A stall after which the work went on is in a record, unless
 * the range `saw_nothing`. */
void hpu_visit_silent_work(const struct hpu_incidents *log, uint64_t running_ns, bool saw_nothing,
                           void (*visit)(void *context, uint64_t from_ns, uint64_t to_ns),
                           void *context);
