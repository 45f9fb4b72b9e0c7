#include "daemon/spans/spread.h"

#define FEW_LIMIT 256
#define FEW_GRAIN 16

static size_t cost(const struct hpu_spread *spread)
{
    return spread->few ? spread->histogram.count : spread->histogram.length;
}

/* Changes only the buckets. */
static void count_in(struct hpu_histogram *histogram, uint32_t bucket, uint64_t count)
{
    if (!histogram->buckets || bucket - histogram->first >= histogram->length) {
        uint64_t min = histogram->min;

        hpu_histogram_widen(histogram, bucket);
        histogram->min = min;
    }
    histogram->buckets[bucket - histogram->first] += count;
}

static void count_few_in(struct hpu_histogram *histogram, const struct hpu_spread *spread)
{
    /* The ends first, so that it is widened at most twice. */
    count_in(histogram, hpu_bucket_of(spread->histogram.min), 0);
    count_in(histogram, hpu_bucket_of(spread->histogram.max), 0);
    for (size_t i = 0; i < spread->histogram.count; i++)
        count_in(histogram, spread->few[i], 1);
}

static void list(struct hpu_spread *spread, uint32_t bucket, uint64_t count)
{
    for (size_t at = spread->histogram.count; count > 0; count--, at++) {
        if (!spread->few || at % FEW_GRAIN == 0)
            spread->few = hpu_realloc(spread->few, at + FEW_GRAIN, sizeof *spread->few);
        spread->few[at] = (uint16_t)bucket;
    }
}

static void roughen(struct hpu_spread *spread)
{
    hpu_spread_fini(spread);
    spread->histogram.first = spread->histogram.length = 0;
    spread->rough = true;
}

void hpu_spread_extend(struct hpu_spread *spread, uint32_t bucket, uint64_t count, size_t *spent)
{
    struct hpu_histogram *histogram = &spread->histogram;

    *spent -= cost(spread);
    if (!spread->rough && !histogram->buckets && count <= FEW_LIMIT - histogram->count) {
        list(spread, bucket, count);
    } else if (!spread->rough) {
        if (spread->few)
            count_few_in(histogram, spread);
        free(spread->few);
        spread->few = NULL;
        count_in(histogram, bucket, count);
    }
    histogram->count += count;
    if (*spent + cost(spread) > HPU_SPREAD_BUDGET)
        roughen(spread);
    *spent += cost(spread);
}

void hpu_spread_merge(struct hpu_histogram *into, const struct hpu_spread *spread)
{
    const struct hpu_histogram *from = &spread->histogram;

    if (from->buckets) {
        count_in(into, from->first, 0);
        count_in(into, from->first + from->length - 1, 0);
        for (uint32_t i = 0; i < from->length; i++)
            into->buckets[from->first - into->first + i] += from->buckets[i];
    } else if (spread->few) {
        count_few_in(into, spread);
    }
    into->min = into->count ? HPU_MIN(into->min, from->min) : from->min;
    into->max = HPU_MAX(into->max, from->max);
    into->count += from->count;
    into->sum = hpu_add_times(into->sum, from->sum);
}

void hpu_spread_fini(struct hpu_spread *spread)
{
    free(spread->histogram.buckets);
    free(spread->few);
    spread->histogram.buckets = NULL;
    spread->few = NULL;
}

void hpu_spread_pack(struct hpu_buf *buf, const struct hpu_spread *spread)
{
    const struct hpu_histogram *histogram = &spread->histogram;

    if (!spread->few) {
        hpu_histogram_pack(buf, histogram);
        return;
    }
    hpu_pack_array(buf, 4 + 3 * histogram->count);
    hpu_pack_uint(buf, histogram->count);
    hpu_pack_uint(buf, histogram->sum);
    hpu_pack_uint(buf, histogram->min);
    hpu_pack_uint(buf, histogram->max);
    for (size_t i = 0; i < histogram->count; i++) {
        hpu_pack_uint(buf, hpu_bucket_low(spread->few[i]));
        hpu_pack_uint(buf, hpu_bucket_high(spread->few[i]));
        hpu_pack_uint(buf, 1);
    }
}

bool hpu_spread_unpack(const msgpack_object *array, struct hpu_spread *spread, size_t *spent)
{
    uint64_t head[4], bucket[3];

    if (!hpu_unpack_uints(array, head, 4))
        return false;
    spread->histogram = (struct hpu_histogram){0, head[1], head[2], head[3]};
    if (array->via.array.size == 4) {
        spread->histogram.count = head[0];
        spread->rough = true;
    }
    for (uint32_t at = 4; at < array->via.array.size; at += 3) {
        msgpack_object rest = *array;

        rest.via.array.ptr += at;
        rest.via.array.size -= at;
        if (!hpu_unpack_uints(&rest, bucket, 3))
            return false;
        hpu_spread_extend(spread, hpu_bucket_of(bucket[0] + (bucket[1] - bucket[0]) / 2), bucket[2],
                          spent);
    }
    return spread->histogram.count == head[0];
}
