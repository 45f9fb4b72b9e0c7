#include "daemon/analysis/histogram.h"

/* The range grows by whole cache lines. */
#define GRAIN 8U

static unsigned shift_of(uint32_t bucket)
{
    return bucket < 64 ? 0 : bucket / 64 - 1;
}

uint64_t hpu_bucket_low(uint32_t bucket)
{
    return (uint64_t)(bucket - 64 * shift_of(bucket)) << shift_of(bucket);
}

uint64_t hpu_bucket_high(uint32_t bucket)
{
    return hpu_bucket_low(bucket) + ((UINT64_C(1) << shift_of(bucket)) - 1);
}

void hpu_histogram_widen(struct hpu_histogram *histogram, uint32_t bucket)
{
    uint32_t first = bucket / GRAIN * GRAIN, end = first + GRAIN;

    if (!histogram->buckets) {
        histogram->length = 0;
        histogram->first = first;
        histogram->min = histogram->recent_min = UINT64_MAX;
    }
    end = HPU_MAX(end, histogram->first + histogram->length);
    first = HPU_MIN(first, histogram->first);

    uint64_t *buckets = hpu_alloc(end - first, sizeof *buckets);
    for (uint32_t i = 0; i < histogram->length; i++)
        buckets[histogram->first - first + i] = histogram->buckets[i];
    hpu_free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first = first;
    histogram->length = end - first;
}

static void add_to_bucket(struct hpu_histogram *histogram, uint32_t bucket, uint64_t count)
{
    if (!histogram->buckets || bucket - histogram->first >= histogram->length)
        hpu_histogram_widen(histogram, bucket);
    histogram->buckets[bucket - histogram->first] += count;
    histogram->count += count;
}

void hpu_histogram_merge(struct hpu_histogram *into, const struct hpu_histogram *other)
{
    if (other->count == 0)
        return;
    if (other->length > 0) { /* The ends first, so that it is widened at most twice. */
        add_to_bucket(into, other->first, 0);
        add_to_bucket(into, other->first + other->length - 1, 0);
    }
    for (uint32_t i = 0; i < other->length; i++) {
        into->buckets[other->first - into->first + i] += other->buckets[i];
        into->count += other->buckets[i];
    }
    into->sum = hpu_add_times(into->sum, other->sum);
    into->min = HPU_MIN(into->min, other->min);
    into->max = HPU_MAX(into->max, other->max);
}

void hpu_histogram_take_recent(struct hpu_histogram *histogram, struct hpu_histogram *before,
                               struct hpu_histogram *recent)
{
    if (histogram->count == before->count)
        return;
    hpu_histogram_merge(recent, histogram);
    for (uint32_t i = 0; i < before->length; i++)
        recent->buckets[before->first - recent->first + i] -= before->buckets[i];
    recent->count -= before->count;
    recent->sum = hpu_add_times(histogram->sum - before->sum, histogram->recent_excess);
    recent->min = histogram->recent_min;
    recent->max = histogram->recent_max;
    hpu_histogram_merge(before, recent);
    histogram->recent_min = UINT64_MAX;
    histogram->recent_max = histogram->recent_excess = 0;
}

void hpu_histogram_fini(struct hpu_histogram *histogram)
{
    hpu_free(histogram->buckets);
    *histogram = (struct hpu_histogram){0};
}

uint64_t hpu_histogram_value(const struct hpu_histogram *histogram, uint32_t bucket)
{
    uint64_t low = hpu_bucket_low(bucket), middle = low + (hpu_bucket_high(bucket) - low) / 2;

    return HPU_MIN(HPU_MAX(middle, histogram->min), histogram->max);
}

uint64_t hpu_histogram_percentile(const struct hpu_histogram *histogram, unsigned percent)
{
    uint64_t count = histogram->count;
    uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;

    if (count == 0)
        return HPU_NONE;
    if (rank <= 1)
        return histogram->min;
    for (uint64_t i = 0, seen = 0; rank < count && i < histogram->length; i++)
        if ((seen += histogram->buckets[i]) >= rank)
            return hpu_histogram_value(histogram, histogram->first + (uint32_t)i);
    return histogram->max;
}

void hpu_histogram_pack(struct hpu_buf *buf, const struct hpu_histogram *histogram,
                        const uint16_t *listed)
{
    const size_t length = listed ? histogram->count : histogram->length;
    size_t used = 0;

    for (size_t i = 0; i < length; i++)
        used += listed || histogram->buckets[i] > 0;
    hpu_pack_array(buf, 4 + 3 * used);
    hpu_pack_uint(buf, histogram->count);
    hpu_pack_uint(buf, histogram->sum);
    hpu_pack_uint(buf, histogram->min);
    hpu_pack_uint(buf, histogram->max);
    for (uint32_t i = 0; i < length; i++) {
        const uint32_t bucket = listed ? listed[i] : histogram->first + i;
        const uint64_t count = listed ? 1 : histogram->buckets[i];

        if (count == 0)
            continue;
        hpu_pack_uint(buf, hpu_bucket_low(bucket));
        hpu_pack_uint(buf, hpu_bucket_high(bucket));
        hpu_pack_uint(buf, count);
    }
}

bool hpu_bucket_unpack(const msgpack_object *array, uint32_t at, uint32_t *bucket, uint64_t *count)
{
    const msgpack_object rest = {
        .type = MSGPACK_OBJECT_ARRAY,
        .via.array = {.size = array->via.array.size - at, .ptr = array->via.array.ptr + at}};
    uint64_t n[3];

    if (!hpu_unpack_uints(&rest, n, 3))
        return false;
    *bucket = hpu_bucket_of(n[0] + (n[1] - n[0]) / 2);
    *count = n[2];
    return true;
}

bool hpu_histogram_unpack(const msgpack_object *array, struct hpu_histogram *histogram)
{
    uint64_t head[4];

    if (!hpu_unpack_uints(array, head, 4))
        return false;
    if (head[0] > 0 && head[2] <= head[3]) {
        add_to_bucket(histogram, hpu_bucket_of(head[2]), 0);
        add_to_bucket(histogram, hpu_bucket_of(head[3]), 0);
    }
    for (uint32_t at = 4, bucket; at < array->via.array.size; at += 3) {
        uint64_t count;

        if (!hpu_bucket_unpack(array, at, &bucket, &count))
            return false;
        add_to_bucket(histogram, bucket, count);
    }
    histogram->sum = head[1];
    histogram->min = head[2];
    histogram->max = head[3];
    return histogram->count == head[0];
}
