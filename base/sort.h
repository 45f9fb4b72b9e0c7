/* Sorting with qsort, which itself may not be given a null array even if that is empty. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* -1, 0 or 1, as a comparison function returns them. */
#define HPU_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline void hpu_sort(void *items, size_t count, size_t size,
                            int (*compare)(const void *, const void *))
{
    if (count > 0)
        qsort(items, count, size, compare);
}

static inline int hpu_compare_numbers(const void *a, const void *b)
{
    return HPU_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline void hpu_sort_numbers(uint64_t *numbers, size_t count)
{
    hpu_sort(numbers, count, sizeof *numbers, hpu_compare_numbers);
}
