/* One cost, measured many times. A trace shows when the scheduler answered a signal and not when
 * the signal came, so each reading is an interval. */
#pragma once

#include <math.h>

#include "base/util.h"

/* Both ends are included. It is empty if they are crossed. */
struct hpu_interval {
    double low, high;
};

/* How finely a trace tells time, in cycles. */
struct hpu_resolution {
    struct hpu_interval query;
    double jitter; /* No timestamp is later than this. */
    bool board;    /* The scheduler is a board's, and not the simulator's. */
    bool told;     /* The trace shows which it is. */
};

/* All zeros is no readings. */
struct hpu_gauge {
    uint64_t readings, samples;
    struct hpu_interval sum;
    struct hpu_interval common; /* What every reading allows, jitter included. */
};

static inline double hpu_interval_middle(struct hpu_interval a)
{
    return (a.low + a.high) / 2;
}

static inline struct hpu_interval hpu_interval_meet(struct hpu_interval a, struct hpu_interval b)
{
    return (struct hpu_interval){fmax(a.low, b.low), fmin(a.high, b.high)};
}

static inline struct hpu_interval hpu_interval_hull(struct hpu_interval a, struct hpu_interval b)
{
    return (struct hpu_interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static inline struct hpu_interval hpu_interval_later(struct hpu_interval a, struct hpu_interval b)
{
    return (struct hpu_interval){fmax(a.low, b.low), fmax(a.high, b.high)};
}

static inline struct hpu_interval hpu_interval_less(struct hpu_interval a, struct hpu_interval b)
{
    return (struct hpu_interval){a.low - b.high, a.high - b.low};
}

static inline struct hpu_interval hpu_interval_shift(struct hpu_interval a, double by)
{
    return (struct hpu_interval){a.low + by, a.high + by};
}

static inline struct hpu_interval hpu_interval_widen(struct hpu_interval a, double margin)
{
    return (struct hpu_interval){a.low - margin, a.high + margin};
}

/* Whether `value` is within 2% of whatever in `range` is the truth. */
static inline bool hpu_interval_pins(struct hpu_interval range, double value)
{
    return value <= range.low * 1.02 && value >= range.high * 0.98;
}

/* How far jitter can move the mean of so many differences of two timestamps: five standard errors,
 * and a bias, since timestamps keep their order and so are later still within a burst. */
static inline double hpu_pace_noise(const struct hpu_resolution *pace, uint64_t readings)
{
    const double bias = fmax(pace->jitter - pace->query.low, 0) / 2;

    return fmin(pace->jitter, bias + 2.1 * pace->jitter / sqrt((double)readings));
}

/* `took` is the time of `samples` in a row. */
static inline void hpu_gauge_add(struct hpu_gauge *gauge, struct hpu_interval took,
                                 uint64_t samples, const struct hpu_resolution *pace)
{
    const struct hpu_interval each = {(took.low - pace->jitter) / (double)samples,
                                      (took.high + pace->jitter) / (double)samples};

    gauge->common = gauge->readings++ ? hpu_interval_meet(gauge->common, each) : each;
    gauge->samples += samples;
    gauge->sum.low += took.low;
    gauge->sum.high += took.high;
}

/* The rest need a reading. */
static inline struct hpu_interval hpu_gauge_mean(const struct hpu_gauge *gauge,
                                                 const struct hpu_resolution *pace)
{
    /* A start is the later of two timestamps, which is biased where they nearly tie. */
    const double noise =
        fmin(pace->jitter, hpu_pace_noise(pace, gauge->readings) + pace->jitter / 6);
    const struct hpu_interval sum = hpu_interval_widen(gauge->sum, noise * (double)gauge->readings);

    return (struct hpu_interval){sum.low / (double)gauge->samples,
                                 sum.high / (double)gauge->samples};
}

/* Empty if the cost varies. */
static inline struct hpu_interval hpu_gauge_constant(const struct hpu_gauge *gauge,
                                                     const struct hpu_resolution *pace)
{
    return hpu_interval_meet(gauge->common, hpu_gauge_mean(gauge, pace));
}

/* By how much the cost is sure to vary. */
static inline double hpu_gauge_spread(const struct hpu_gauge *gauge)
{
    return fmax(gauge->common.low - gauge->common.high, 0);
}
