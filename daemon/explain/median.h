/* The run of an IOp that has the median own time, or another percentile, in bounded memory. All
 * zeros is an empty set. */
#pragma once

#include "daemon/explain/budget.h"

/* The median is exact up to this many different times. */
#define HPU_MEDIAN_SPANS 1024

struct hpu_run {
    uint64_t own, span;
    uint64_t parts[HPU_PARTS]; /* Of its span. */
    uint64_t weight;           /* How many runs it stands for. */
    uint64_t iop, instructions, pbs, batches, timeouts;
};

struct hpu_median {
    struct hpu_run *runs;
    size_t count, capacity;
    uint64_t total;
    struct hpu_run slowest; /* Kept apart, so that it stays exact. */
    unsigned
        coarseness; /* How many of a time's 64 leading bits are ignored; 0 while it is exact. */
};

void hpu_median_add(struct hpu_median *median, const struct hpu_run *run);

/* Nearest-rank, of a set that is not empty. Its weight is the number of all runs. */
struct hpu_run hpu_median_run(struct hpu_median *median, unsigned percent);

void hpu_median_fini(struct hpu_median *median);
