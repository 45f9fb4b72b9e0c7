/* Whether events continue one another, and where a wrapped ring's oldest record is. No I/O. */
#pragma once

#include "hpu/event.h"

/* How many events after a point are enough to judge it. */
#define HPU_SEAM_WINDOW 64
/* Cycles. No HPU with work in hand is silent for this long. */
#define HPU_LONG_SILENCE (UINT64_C(1) << 24)

enum hpu_junction {
    HPU_JUNCTION_SMOOTH,
    HPU_JUNCTION_ODD, /* Possible, as with queued IOps or filtered events, but not usual. */
    HPU_JUNCTION_BROKEN,
};

/* Judges a silence after `before`, by the `count` events that follow it. */
enum hpu_junction hpu_junction_judge(const struct hpu_event *before, const struct hpu_event *after,
                                     size_t count);

enum hpu_join {
    HPU_JOIN_NONE,
    HPU_JOIN_IDLE, /* One IOp ends, and what could be the next begins. */
    HPU_JOIN_BUSY, /* Work goes straight on. */
};

/* Whether a file's last event continues into its first ones. */
enum hpu_join hpu_seam_join(const struct hpu_event *last, const struct hpu_event *first,
                            size_t count);

/* All zeros starts a search. */
struct hpu_seam_search {
    uint64_t best; /* The number of the event after the likeliest seam; 0 if there is none. */
    uint64_t silence;
    enum hpu_junction junction;
    uint64_t breaks;
};

/* Considers the points before events[1] to events[count - 1], of which the first is event `number`
 * of the file. `available` events may be looked at. */
void hpu_seam_consider(struct hpu_seam_search *search, const struct hpu_event *events, size_t count,
                       size_t available, uint64_t number);

/* The number of the oldest event. */
uint64_t hpu_seam_choose(const struct hpu_seam_search *search, enum hpu_join join);
