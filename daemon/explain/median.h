/* The run of an IOp that has the median span, or another percentile, in bounded memory. All zeros
 * is an empty set. */
#pragma once

#include "daemon/explain/budget.h"

/* The median is exact up to this many different spans. */
#define HPU_MEDIAN_SPANS 1024

struct hpu_run {
    uint64_t span;
    uint64_t parts[HPU_PARTS];
    uint64_t weight; /* How many runs it stands for. */
};

struct hpu_median {
    struct hpu_run *runs;
    size_t count, capacity;
    uint64_t total;
    struct hpu_run slowest; /* Kept apart, so that it stays exact. */
    unsigned
        coarseness; /* How many of a span's 64 leading bits are ignored; 0 while it is exact. */
};

void hpu_median_add(struct hpu_median *median, uint64_t span, const struct hpu_budget *budget);

/* Nearest-rank, of a set that is not empty. Its weight is the number of all runs. */
struct hpu_run hpu_median_run(struct hpu_median *median, unsigned percent);

void hpu_median_fini(struct hpu_median *median);
