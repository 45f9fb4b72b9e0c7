/* --rate: holds a producer to a number of events a second, or to the events' own clock. */
#pragma once

#include "base/parse.h"
#include "hpu/event.h"

enum hpu_pace_mode { HPU_PACE_MAX, HPU_PACE_REALTIME, HPU_PACE_RATE };

/* All zeros runs flat out. */
struct hpu_pace {
    enum hpu_pace_mode mode;
    double per_second; /* Events under RATE; cycles under REALTIME, where the caller sets it. */
    uint64_t start_ns; /* 0 until the first event. */
    uint64_t origin;   /* The count or the time that was due at `start_ns`. */
    uint64_t admitted;
    uint64_t last_time;
};

/* Parses max, realtime or N into a struct hpu_pace. */
hpu_parser hpu_parse_rate;

/* Returns how many of the events are due. If none is, it first sleeps, but only for a moment, so
 * that the caller can notice a signal; the result may then still be 0. */
size_t hpu_pace_admit(struct hpu_pace *pace, const struct hpu_event *events, size_t count);

/* Under REALTIME, once an event has been admitted: when that cycle is due, on the monotonic clock.
 */
uint64_t hpu_pace_due_ns(const struct hpu_pace *pace, uint64_t time);
