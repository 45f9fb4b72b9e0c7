#include "daemon/spans/sparse_histogram.h"

#define FEW_LIMIT 256
#define FEW_GRAIN 16

static size_t cost(const struct hpu_sparse_histogram *sparse)
{
    return sparse->few ? sparse->histogram.count : sparse->histogram.length;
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

static void count_few_in(struct hpu_histogram *histogram, const struct hpu_sparse_histogram *sparse)
{
    /* The ends first, so that it is widened at most twice. */
    count_in(histogram, hpu_bucket_of(sparse->histogram.min), 0);
    count_in(histogram, hpu_bucket_of(sparse->histogram.max), 0);
    for (size_t i = 0; i < sparse->histogram.count; i++)
        count_in(histogram, sparse->few[i], 1);
}

static void list(struct hpu_sparse_histogram *sparse, uint32_t bucket, uint64_t count)
{
    for (size_t at = sparse->histogram.count; count > 0; count--, at++) {
        if (!sparse->few || at % FEW_GRAIN == 0)
            sparse->few = hpu_realloc(sparse->few, at + FEW_GRAIN, sizeof *sparse->few);
        sparse->few[at] = (uint16_t)bucket;
    }
}

static void roughen(struct hpu_sparse_histogram *sparse)
{
    hpu_sparse_histogram_fini(sparse);
    sparse->histogram.first = sparse->histogram.length = 0;
    sparse->rough = true;
}

void hpu_sparse_histogram_extend(struct hpu_sparse_histogram *sparse, uint32_t bucket,
                                 uint64_t count, size_t *spent)
{
    struct hpu_histogram *histogram = &sparse->histogram;

    *spent -= cost(sparse);
    if (!sparse->rough && !histogram->buckets && count <= FEW_LIMIT - histogram->count) {
        list(sparse, bucket, count);
    } else if (!sparse->rough) {
        if (sparse->few)
            count_few_in(histogram, sparse);
        hpu_free(sparse->few);
        sparse->few = NULL;
        count_in(histogram, bucket, count);
    }
    histogram->count += count;
    if (*spent + cost(sparse) > HPU_SPARSE_BUDGET)
        roughen(sparse);
    *spent += cost(sparse);
}

void hpu_sparse_histogram_merge(struct hpu_histogram *into,
                                const struct hpu_sparse_histogram *sparse)
{
    const struct hpu_histogram *from = &sparse->histogram;

    if (from->buckets) {
        count_in(into, from->first, 0);
        count_in(into, from->first + from->length - 1, 0);
        for (uint32_t i = 0; i < from->length; i++)
            into->buckets[from->first - into->first + i] += from->buckets[i];
    } else if (sparse->few) {
        count_few_in(into, sparse);
    }
    into->min = into->count ? HPU_MIN(into->min, from->min) : from->min;
    into->max = HPU_MAX(into->max, from->max);
    into->count += from->count;
    into->sum = hpu_add_times(into->sum, from->sum);
}

void hpu_sparse_histogram_fini(struct hpu_sparse_histogram *sparse)
{
    hpu_free(sparse->histogram.buckets);
    hpu_free(sparse->few);
    sparse->histogram.buckets = NULL;
    sparse->few = NULL;
}

bool hpu_sparse_histogram_unpack(const msgpack_object *array, struct hpu_sparse_histogram *sparse,
                                 size_t *spent)
{
    uint64_t head[4], count;

    if (!hpu_unpack_uints(array, head, 4))
        return false;
    sparse->histogram = (struct hpu_histogram){.sum = head[1], .min = head[2], .max = head[3]};
    if (array->via.array.size == 4) {
        sparse->histogram.count = head[0];
        sparse->rough = true;
    }
    for (uint32_t at = 4, bucket; at < array->via.array.size; at += 3) {
        if (!hpu_bucket_unpack(array, at, &bucket, &count))
            return false;
        hpu_sparse_histogram_extend(sparse, bucket, count, spent);
    }
    return sparse->histogram.count == head[0];
}
