/* What a reader holds back until it has seen the whole file. Items go in in any order and come out
 * sorted, in bounded memory: past one run they wait in a temporary file. All zeros is an empty
 * disk sort. */
#pragma once

#include "clients/common/spool.h"

#define HPU_DISK_SORT_RUN_ITEMS ((size_t)1 << 16)

/* Sorted by `major`, `minor`, `rank` and then order of arrival. The rest is the reader's own. */
struct hpu_sort_item {
    uint64_t major, minor;
    uint64_t value;
    uint32_t name, type, category, track, step;
    uint16_t rank;
    uint8_t kind, flags;
};

struct hpu_disk_sort {
    size_t run_items; /* 0 for HPU_DISK_SORT_RUN_ITEMS. */
    struct hpu_sort_item *items;
    size_t count, capacity;
    struct hpu_sort_item *scratch;
    struct hpu_spool spool; /* The full runs, each sorted. */

    bool draining;
    size_t taken;                   /* Of `items`, if nothing was spooled. */
    struct hpu_disk_sort_run *runs; /* Otherwise these are merged, */
    uint32_t *heap;                 /* and these are the ones with items left. */
    size_t heap_count, window_items;
};

int hpu_disk_sort_add(struct hpu_disk_sort *sort, const struct hpu_sort_item *item,
                      struct hpu_error *err);
/* Gives the next item and returns 1, or 0 at the end. Nothing may be added after the first call. */
int hpu_disk_sort_take(struct hpu_disk_sort *sort, struct hpu_sort_item *item,
                       struct hpu_error *err);
/* Leaves it empty. */
void hpu_disk_sort_fini(struct hpu_disk_sort *sort);

/* A signed time as a key, and back. */
static inline uint64_t hpu_key_of_time(int64_t time)
{
    return (uint64_t)time ^ UINT64_C(1) << 63;
}

static inline int64_t hpu_time_of_key(uint64_t key)
{
    return (int64_t)(key ^ UINT64_C(1) << 63);
}
