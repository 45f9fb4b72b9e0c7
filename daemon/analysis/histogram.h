/* Exact count, sum, min and max, and log-linear buckets for percentiles: 64 to each power of two,
 * so a bucket's middle is within 0.8% of all that it holds. All zeros is an empty one. */
#pragma once

#include "proto/pack.h"
#include "proto/unpack.h"

struct hpu_histogram {
    uint64_t count, sum, min, max;
    uint64_t *buckets; /* Only the range in use, from number `first` on. */
    uint32_t first, length;
    uint64_t recent_min, recent_max; /* Of what was added since hpu_histogram_take_recent, */
    uint64_t recent_excess;          /* and how much of that did not fit in `sum`. */
};

/* A sum that does not fit stays at HPU_NONE, and is shown as unknown. Eleven spans that run from
 * time 0 to the time of day are enough. */
static inline uint64_t hpu_add_times(uint64_t a, uint64_t b)
{
    return a + b < a ? HPU_NONE : a + b;
}

static inline uint32_t hpu_bucket_of(uint64_t value)
{
    /* A double's exponent and top bits say the same, and some processors are slow to find the
     * highest bit of an integer. */
    if (HPU_LIKELY(value - 64 < UINT64_C(1) << 52)) {
        const double exact = (double)(int64_t)value;
        uint64_t bits;

        memcpy(&bits, &exact, sizeof bits);
        return (uint32_t)(bits >> 46) - ((1023 + 5) << 6);
    }

    const unsigned shift = 57 - (unsigned)__builtin_clzll(value | 64);
    return (shift << 6) + (uint32_t)(value >> shift);
}

/* The smallest and largest value of a bucket. */
uint64_t hpu_bucket_low(uint32_t bucket);
uint64_t hpu_bucket_high(uint32_t bucket);

void hpu_histogram_widen(struct hpu_histogram *histogram, uint32_t bucket);

/* For a value whose bucket is known. */
HPU_INLINE void hpu_histogram_add_to(struct hpu_histogram *histogram, uint32_t bucket,
                                     uint64_t value)
{
    if (HPU_UNLIKELY(bucket - histogram->first >= histogram->length))
        hpu_histogram_widen(histogram, bucket);
    histogram->count++;
    histogram->buckets[bucket - histogram->first]++;
    if (HPU_UNLIKELY(__builtin_add_overflow(histogram->sum, value, &histogram->sum))) {
        histogram->recent_excess = hpu_add_times(histogram->recent_excess, histogram->sum + 1);
        histogram->sum = HPU_NONE;
    }
    if (HPU_UNLIKELY(value < histogram->recent_min)) {
        histogram->recent_min = value;
        histogram->min = HPU_MIN(histogram->min, value);
    }
    if (HPU_UNLIKELY(value > histogram->recent_max)) {
        histogram->recent_max = value;
        histogram->max = HPU_MAX(histogram->max, value);
    }
}

static inline void hpu_histogram_add(struct hpu_histogram *histogram, uint64_t value)
{
    hpu_histogram_add_to(histogram, hpu_bucket_of(value), value);
}

void hpu_histogram_merge(struct hpu_histogram *into, const struct hpu_histogram *other);
/* Fills the empty `recent` with the values added since the last call. `before` is this function's
 * record of that, and starts empty. */
void hpu_histogram_take_recent(struct hpu_histogram *histogram, struct hpu_histogram *before,
                               struct hpu_histogram *recent);
void hpu_histogram_fini(struct hpu_histogram *histogram);

/* What a bucket's values are taken to be: its middle, but never outside min to max. */
uint64_t hpu_histogram_value(const struct hpu_histogram *histogram, uint32_t bucket);

/* Nearest-rank; HPU_NONE if the histogram is empty. */
uint64_t hpu_histogram_percentile(const struct hpu_histogram *histogram, unsigned percent);

/* A stored format: [count, sum, min, max, low, high, count, low, high, count...]. The bounds are
 * explicit, so a release with other buckets can read it. `histogram` starts empty. */
bool hpu_histogram_unpack(const msgpack_object *array, struct hpu_histogram *histogram);
/* Reads the bucket that starts at an index of such an array. */
bool hpu_bucket_unpack(const msgpack_object *array, uint32_t at, uint32_t *bucket, uint64_t *count);
/* Unless it is NULL, `listed` has the bucket of each member, in place of the histogram's own. */
void hpu_histogram_pack(struct hpu_buf *buf, const struct hpu_histogram *histogram,
                        const uint16_t *listed);
