/* A histogram for where there are very many. Most groups of spans have few members, far apart, so
 * a sparse histogram lists their bucket numbers, and takes real buckets only once it has many. All
 * sparse histograms of a stream share a budget; one that would break it keeps just its count, sum,
 * min and max. All zeros is an empty one. */
#pragma once

#include "daemon/analysis/histogram.h"

/* In buckets and listed members. It keeps the stored statistics within one frame. */
#define HPU_SPARSE_BUDGET (UINT32_C(3) << 19)

struct hpu_sparse_histogram {
    struct hpu_histogram histogram; /* With no buckets while `few` is in use. */
    uint16_t *few;
    bool rough; /* It has lost its percentiles. */
};

/* Counts `count` more members in `bucket`, where the histogram does not reach. */
void hpu_sparse_histogram_extend(struct hpu_sparse_histogram *sparse, uint32_t bucket,
                                 uint64_t count, size_t *spent);

static inline void hpu_sparse_histogram_add(struct hpu_sparse_histogram *sparse, uint64_t value,
                                            size_t *spent)
{
    struct hpu_histogram *histogram = &sparse->histogram;
    uint32_t bucket = hpu_bucket_of(value);

    if (HPU_LIKELY(bucket - histogram->first < histogram->length)) {
        histogram->buckets[bucket - histogram->first]++;
        histogram->count++;
    } else {
        histogram->min = histogram->count ? histogram->min : value;
        hpu_sparse_histogram_extend(sparse, bucket, 1, spent);
    }
    histogram->sum = hpu_add_times(histogram->sum, value);
    histogram->min = HPU_MIN(histogram->min, value);
    histogram->max = HPU_MAX(histogram->max, value);
}

/* Starts to fetch the memory that adding this value will change. */
static inline void hpu_sparse_histogram_expect(const struct hpu_sparse_histogram *sparse,
                                               uint64_t value)
{
    const uint32_t place = hpu_bucket_of(value) - sparse->histogram.first;

    if (place < sparse->histogram.length)
        __builtin_prefetch(&sparse->histogram.buckets[place], 1);
}

/* Once a rough sparse histogram has been merged, the percentiles of `into` mean nothing. */
void hpu_sparse_histogram_merge(struct hpu_histogram *into,
                                const struct hpu_sparse_histogram *sparse);
void hpu_sparse_histogram_fini(struct hpu_sparse_histogram *sparse);

/* As a histogram is stored, but a bucket may repeat, and a rough sparse histogram has none. */
bool hpu_sparse_histogram_unpack(const msgpack_object *array, struct hpu_sparse_histogram *sparse,
                                 size_t *spent);
