/* An external merge sort. Each full run is sorted and spooled; at the end, the memory that held a
 * run is divided into one window for each. Profiles are mostly in order already, which the sort
 * within a run exploits. */
#include "clients/feed/profiles/chrome/disk_sort.h"

#include "base/min_heap.h"

#define INSERTION_ITEMS 8
#define LEAST_WINDOW_ITEMS 32

struct hpu_disk_sort_run {
    const struct hpu_sort_item *at, *end; /* In its window. */
    uint64_t next, stop;                  /* Items of the spool that are still to be read. */
};

HPU_INLINE bool precedes(const struct hpu_sort_item *a, const struct hpu_sort_item *b)
{
    if (a->major != b->major)
        return a->major < b->major;
    return a->minor != b->minor ? a->minor < b->minor : a->rank < b->rank;
}

static void sort_by_insertion(struct hpu_sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct hpu_sort_item item = items[i];
        size_t at = i;

        for (; at > 0 && precedes(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* `scratch` has room for half of the items. */
static void sort_items(struct hpu_sort_item *items, size_t count, struct hpu_sort_item *scratch)
{
    if (count <= INSERTION_ITEMS) {
        sort_by_insertion(items, count);
        return;
    }

    struct hpu_sort_item *right = items + count / 2, *end = items + count, *out = right;

    sort_items(items, count / 2, scratch);
    sort_items(right, count - count / 2, scratch);
    while (out > items && precedes(right, out - 1))
        out--;

    const struct hpu_sort_item *left = scratch, *left_end = scratch + (right - out);

    memcpy(scratch, out, (size_t)(right - out) * sizeof *out);
    while (left < left_end)
        *out++ = right < end && precedes(right, left) ? *right++ : *left++;
}

static size_t run_items(const struct hpu_disk_sort *sort)
{
    return sort->run_items ? sort->run_items : HPU_DISK_SORT_RUN_ITEMS;
}

static void sort_run(struct hpu_disk_sort *sort)
{
    if (!sort->scratch) /* No later run is longer than the first. */
        sort->scratch = hpu_realloc(NULL, sort->count / 2 + 1, sizeof *sort->scratch);
    sort_items(sort->items, sort->count, sort->scratch);
}

static int spill(struct hpu_disk_sort *sort, struct hpu_error *err)
{
    const size_t size = sort->count * sizeof *sort->items;

    sort_run(sort);
    sort->count = 0;
    return hpu_spool_append(&sort->spool, sort->items, size, err);
}

int hpu_disk_sort_add(struct hpu_disk_sort *sort, const struct hpu_sort_item *item,
                      struct hpu_error *err)
{
    if (HPU_UNLIKELY(sort->count == run_items(sort)) && spill(sort, err) < 0)
        return -1;
    if (HPU_UNLIKELY(sort->count == sort->capacity))
        sort->items = hpu_grow(sort->items, &sort->capacity, sort->count + 1, sizeof *item);
    sort->items[sort->count++] = *item;
    return 0;
}

HPU_INLINE bool run_precedes(const void *context, uint32_t a, uint32_t b)
{
    const struct hpu_disk_sort_run *runs = context;

    return a < b ? !precedes(runs[b].at, runs[a].at) : precedes(runs[a].at, runs[b].at);
}

static int fill_window(struct hpu_disk_sort *sort, uint32_t index, struct hpu_error *err)
{
    struct hpu_disk_sort_run *run = &sort->runs[index];
    struct hpu_sort_item *window = sort->items + index * sort->window_items;
    uint64_t first = run->next;
    size_t count = HPU_MIN(sort->window_items, run->stop - first);

    *run = (struct hpu_disk_sort_run){window, window + count, first + count, run->stop};
    return hpu_spool_read(&sort->spool, first * sizeof *window, window, count * sizeof *window,
                          err);
}

static int start_merge(struct hpu_disk_sort *sort, struct hpu_error *err)
{
    if (spill(sort, err) < 0)
        return -1;

    uint64_t total = sort->spool.size / sizeof *sort->items;
    size_t length = run_items(sort), count = (total + length - 1) / length;

    sort->window_items = HPU_MAX(length / count, LEAST_WINDOW_ITEMS);
    sort->items =
        hpu_grow(sort->items, &sort->capacity, count * sort->window_items, sizeof *sort->items);
    sort->runs = hpu_alloc(count, sizeof *sort->runs);
    sort->heap = hpu_alloc(count, sizeof *sort->heap);
    for (uint32_t i = 0; i < count; i++) {
        sort->runs[i].next = i * length;
        sort->runs[i].stop = HPU_MIN((i + 1) * length, total);
        if (fill_window(sort, i, err) < 0)
            return -1;
        hpu_min_heap_push(sort->heap, sort->heap_count++, i, run_precedes, sort->runs);
    }
    return 0;
}

static int start_draining(struct hpu_disk_sort *sort, struct hpu_error *err)
{
    int result = 0;

    sort->draining = true;
    if (sort->spool.size > 0)
        result = start_merge(sort, err);
    else
        sort_run(sort);
    hpu_free(sort->scratch);
    sort->scratch = NULL;
    return result;
}

int hpu_disk_sort_take(struct hpu_disk_sort *sort, struct hpu_sort_item *item,
                       struct hpu_error *err)
{
    if (HPU_UNLIKELY(!sort->draining) && start_draining(sort, err) < 0)
        return -1;
    if (sort->taken < sort->count) {
        *item = sort->items[sort->taken++];
        return 1;
    }
    if (sort->heap_count == 0)
        return 0;

    uint32_t index = sort->heap[0];
    struct hpu_disk_sort_run *run = &sort->runs[index];

    *item = *run->at++;
    if (run->at == run->end && run->next == run->stop)
        index = sort->heap[--sort->heap_count];
    else if (run->at == run->end && fill_window(sort, index, err) < 0)
        return -1;
    hpu_min_heap_replace(sort->heap, sort->heap_count, index, run_precedes, sort->runs);
    return 1;
}

void hpu_disk_sort_fini(struct hpu_disk_sort *sort)
{
    hpu_free(sort->items);
    hpu_free(sort->scratch);
    hpu_free(sort->runs);
    hpu_free(sort->heap);
    hpu_spool_fini(&sort->spool);
    *sort = (struct hpu_disk_sort){0};
}
