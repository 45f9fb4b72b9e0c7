/* When the PBS unit starts a batch, and of which PBS. The model runs by this rule, and the
 * analysis, the advice and the optimiser reason from it.
 *
 * The PBS that have been read wait in order. A batch starts when they fill one, when one of them
 * has the flush bit, or when the timer runs out. It takes as many as fit, but none beyond a flush
 * that *stops*. */
#pragma once

#include "base/util.h"

enum hpu_cause { HPU_CAUSE_FULL, HPU_CAUSE_FLUSH, HPU_CAUSE_TIMEOUT, HPU_CAUSES };

/* Which flushes stop. */
enum hpu_stops {
    HPU_STOPS_ALL,       /* Strict mode, in upstream's simulator. */
    HPU_STOPS_ALTERNATE, /* Strict mode, on a board: the PBS directly after a stop never stops. */
    HPU_STOPS_NONE,      /* Opportunistic mode. */
};

/* `after_stop`: whether the PBS that issued before this one stopped, however long ago. */
static inline bool hpu_batch_stops_at(enum hpu_stops stops, bool flushes, bool after_stop)
{
    return flushes && (stops == HPU_STOPS_ALL || (stops == HPU_STOPS_ALTERNATE && !after_stop));
}

/* What starts a batch of this size. `flushed`: whether a member has the flush bit. */
static inline enum hpu_cause hpu_batch_cause(uint64_t size, uint64_t capacity, bool flushed)
{
    return size >= capacity ? HPU_CAUSE_FULL : flushed ? HPU_CAUSE_FLUSH : HPU_CAUSE_TIMEOUT;
}

/* When the timer runs out. It starts once a PBS waits and the unit is open for another batch, and
 * later arrivals do not restart it. */
static inline uint64_t hpu_batch_deadline(uint64_t first_read, uint64_t open, uint64_t timeout)
{
    return HPU_MAX(first_read, open) + timeout;
}

/* The next batch, as far as it has been gathered. All zeros is the first of a run. */
struct hpu_gathering {
    unsigned size;
    bool flushed;
    bool stopped; /* At its last member; while it has none, at the previous batch's. */
};

static inline bool hpu_gathering_is_closed(const struct hpu_gathering *batch, uint64_t capacity)
{
    return batch->size >= capacity || (batch->size > 0 && batch->stopped);
}

/* Adds the next PBS to a batch that is not closed. */
static inline void hpu_gathering_add(struct hpu_gathering *batch, enum hpu_stops stops,
                                     bool flushes)
{
    batch->size++;
    batch->flushed |= flushes;
    batch->stopped = hpu_batch_stops_at(stops, flushes, batch->stopped);
}

/* Whether only the timer would start it. */
static inline bool hpu_gathering_waits(const struct hpu_gathering *batch, uint64_t capacity)
{
    return hpu_batch_cause(batch->size, capacity, batch->flushed) == HPU_CAUSE_TIMEOUT;
}

/* Returns its size, and begins the next. */
static inline unsigned hpu_gathering_take(struct hpu_gathering *batch)
{
    const unsigned size = batch->size;

    *batch = (struct hpu_gathering){.stopped = batch->stopped};
    return size;
}
