/* Works out when a live source's events ran, from nothing but when they were seen. It reads no
 * clock: the caller says what it saw, and sends on the ties that come back. */
#pragma once

#include "proto/tie.h"

/* A run of events. The bounds are on the monotonic clock. */
struct hpu_sighting {
    uint64_t first, last; /* Cycles. */
    uint64_t since_ns;    /* The first had not run before this; 0 if that is not known. */
    uint64_t now_ns;      /* The last had run by this, */
    uint64_t wall_ns;     /* which was this time of day. */
    uint64_t noticed_ns;  /* If not 0, the first had run by this already. */
};

/* Set `hz` and zero the rest: at first, and after each break or loss. */
struct hpu_tie_estimator {
    uint64_t hz;
    uint64_t time;                 /* The latest cycle seen, */
    double earliest_ns, latest_ns; /* and between which it ran; both 0 if that is not known. */
    struct hpu_tie sent;
    uint64_t sent_ns;
};

/* Returns true if `estimator->sent` is new, and should go ahead of these events. */
bool hpu_tie_estimator_see(struct hpu_tie_estimator *estimator,
                           const struct hpu_sighting *sighting);

/* Polls that are closer together date events better, and cost more. All zeros is a new one. */
struct hpu_quick_polls {
    uint64_t paid_ns; /* Each quick poll moves this on, and it may run only so far ahead. */
};

/* The pause before the next poll: `usual_ns`, or less while the source is at work and its tie is
 * vague. */
uint64_t hpu_tie_estimator_pause_ns(const struct hpu_tie_estimator *estimator,
                                    struct hpu_quick_polls *polls, uint64_t now_ns,
                                    uint64_t usual_ns);
