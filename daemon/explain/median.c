/* Runs are appended until the list is full. It is then sorted, and runs of equal time become one.
 * If that frees too little, times that agree in their leading bits count as equal, with ever fewer
 * bits. What is left is always a real run, so its parts still add up to its span. */
#include "daemon/explain/median.h"

#include "base/sort.h"

static int by_time(const void *left, const void *right)
{
    const struct hpu_run *a = left, *b = right;

    if (a->own != b->own)
        return a->own < b->own ? -1 : 1;
    if (a->span != b->span)
        return a->span < b->span ? -1 : 1;
    for (enum hpu_part part = 0; part < HPU_PARTS; part++)
        if (a->parts[part] != b->parts[part])
            return a->parts[part] < b->parts[part] ? -1 : 1;
    return HPU_ORDER(a->iop, b->iop);
}

static uint64_t rounded(uint64_t time, unsigned coarseness)
{
    unsigned zeros = (unsigned)__builtin_clzll(time | 1);

    return coarseness > zeros ? time >> (coarseness - zeros) << (coarseness - zeros) : time;
}

static void merge_equals(struct hpu_median *median)
{
    struct hpu_run *kept = median->runs;

    for (const struct hpu_run *run = kept + 1; run < median->runs + median->count; run++) {
        uint64_t weight = kept->weight + run->weight;

        if (rounded(run->own, median->coarseness) != rounded(kept->own, median->coarseness)) {
            *++kept = *run;
            continue;
        }
        if (run->weight > kept->weight)
            *kept = *run;
        kept->weight = weight;
    }
    median->count = (size_t)(kept - median->runs) + 1;
}

void hpu_median_add(struct hpu_median *median, const struct hpu_run *run)
{
    if (median->count == (size_t)2 * HPU_MEDIAN_SPANS) {
        qsort(median->runs, median->count, sizeof *run, by_time);
        for (merge_equals(median); median->count > HPU_MEDIAN_SPANS; merge_equals(median))
            median->coarseness++;
    }
    HPU_APPEND(median->runs, median->count, median->capacity, *run);
    median->total += run->weight;
    if (run->own >= median->slowest.own)
        median->slowest = *run;
}

struct hpu_run hpu_median_run(struct hpu_median *median, unsigned percent)
{
    const struct hpu_run *at = median->runs;

    qsort(median->runs, median->count, sizeof *at, by_time);
    for (uint64_t rank = (median->total * percent + 99) / 100; rank > at->weight; at++)
        rank -= at->weight;

    struct hpu_run run = percent == 100 ? median->slowest : *at;
    run.weight = median->total;
    return run;
}

void hpu_median_fini(struct hpu_median *median)
{
    hpu_free(median->runs);
    *median = (struct hpu_median){0};
}
