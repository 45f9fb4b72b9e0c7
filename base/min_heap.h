/* A binary heap of indexes, in an array that the caller owns. The least is heap[0]. Everything is
 * inlined, so that the comparison is too. */
#pragma once

#include "base/util.h"

typedef bool hpu_min_heap_order(const void *context, uint32_t a, uint32_t b);

/* Adds to a heap of `count` entries. */
HPU_INLINE void hpu_min_heap_push(uint32_t *heap, size_t count, uint32_t entry,
                                  hpu_min_heap_order *before, const void *context)
{
    size_t at = count;

    for (; at > 0 && before(context, entry, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

/* Drops the least entry for this one. */
HPU_INLINE void hpu_min_heap_replace(uint32_t *heap, size_t count, uint32_t entry,
                                     hpu_min_heap_order *before, const void *context)
{
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && before(context, heap[child + 1], heap[child]);
        if (!before(context, heap[child], entry))
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}
