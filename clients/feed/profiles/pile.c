/* An external merge sort. Each full run is sorted and spooled; at the end, the memory that held a
 * run is divided into one window for each. Profiles are mostly in order already, which the sort
 * within a run exploits. */
#include "clients/feed/profiles/pile.h"

#include "clients/feed/profiles/heap.h"

#define INSERTION_ITEMS 8
#define LEAST_WINDOW_ITEMS 32

struct hpu_pile_run {
    const struct hpu_item *at, *end; /* In its window. */
    uint64_t next, stop;             /* Items of the spool that are still to be read. */
};

HPU_INLINE bool precedes(const struct hpu_item *a, const struct hpu_item *b)
{
    if (a->major != b->major)
        return a->major < b->major;
    return a->minor != b->minor ? a->minor < b->minor : a->rank < b->rank;
}

static void sort_by_insertion(struct hpu_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct hpu_item item = items[i];
        size_t at = i;

        for (; at > 0 && precedes(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* `scratch` has room for half of the items. */
static void sort(struct hpu_item *items, size_t count, struct hpu_item *scratch)
{
    if (count <= INSERTION_ITEMS) {
        sort_by_insertion(items, count);
        return;
    }

    struct hpu_item *right = items + count / 2, *end = items + count, *out = right;

    sort(items, count / 2, scratch);
    sort(right, count - count / 2, scratch);
    while (out > items && precedes(right, out - 1))
        out--;

    const struct hpu_item *left = scratch, *left_end = scratch + (right - out);

    memcpy(scratch, out, (size_t)(right - out) * sizeof *out);
    while (left < left_end)
        *out++ = right < end && precedes(right, left) ? *right++ : *left++;
}

static size_t run_items(const struct hpu_pile *pile)
{
    return pile->run_items ? pile->run_items : HPU_PILE_RUN_ITEMS;
}

static void sort_run(struct hpu_pile *pile)
{
    if (!pile->scratch) /* No later run is longer than the first. */
        pile->scratch = hpu_realloc(NULL, pile->count / 2 + 1, sizeof *pile->scratch);
    sort(pile->items, pile->count, pile->scratch);
}

static int spill(struct hpu_pile *pile, struct hpu_error *err)
{
    size_t size = pile->count * sizeof *pile->items;

    sort_run(pile);
    pile->count = 0;
    return hpu_spool_append(&pile->spool, pile->items, size, err);
}

int hpu_pile_add(struct hpu_pile *pile, const struct hpu_item *item, struct hpu_error *err)
{
    if (HPU_UNLIKELY(pile->count == run_items(pile)) && spill(pile, err) < 0)
        return -1;
    if (HPU_UNLIKELY(pile->count == pile->capacity))
        pile->items = hpu_grow(pile->items, &pile->capacity, pile->count + 1, sizeof *item);
    pile->items[pile->count++] = *item;
    return 0;
}

HPU_INLINE bool run_precedes(const void *context, uint32_t a, uint32_t b)
{
    const struct hpu_pile_run *runs = context;

    return a < b ? !precedes(runs[b].at, runs[a].at) : precedes(runs[a].at, runs[b].at);
}

static int fill_window(struct hpu_pile *pile, uint32_t index, struct hpu_error *err)
{
    struct hpu_pile_run *run = &pile->runs[index];
    struct hpu_item *window = pile->items + index * pile->window_items;
    uint64_t first = run->next;
    size_t count = HPU_MIN(pile->window_items, run->stop - first);

    *run = (struct hpu_pile_run){window, window + count, first + count, run->stop};
    return hpu_spool_read(&pile->spool, first * sizeof *window, window, count * sizeof *window,
                          err);
}

static int start_merge(struct hpu_pile *pile, struct hpu_error *err)
{
    if (spill(pile, err) < 0)
        return -1;

    uint64_t total = pile->spool.size / sizeof *pile->items;
    size_t length = run_items(pile), count = (total + length - 1) / length;

    pile->window_items = HPU_MAX(length / count, LEAST_WINDOW_ITEMS);
    pile->items =
        hpu_grow(pile->items, &pile->capacity, count * pile->window_items, sizeof *pile->items);
    pile->runs = hpu_alloc(count, sizeof *pile->runs);
    pile->heap = hpu_alloc(count, sizeof *pile->heap);
    for (uint32_t i = 0; i < count; i++) {
        pile->runs[i].next = i * length;
        pile->runs[i].stop = HPU_MIN((i + 1) * length, total);
        if (fill_window(pile, i, err) < 0)
            return -1;
        hpu_heap_push(pile->heap, pile->heap_count++, i, run_precedes, pile->runs);
    }
    return 0;
}

static int start_draining(struct hpu_pile *pile, struct hpu_error *err)
{
    int result = 0;

    pile->draining = true;
    if (pile->spool.size > 0)
        result = start_merge(pile, err);
    else
        sort_run(pile);
    free(pile->scratch);
    pile->scratch = NULL;
    return result;
}

int hpu_pile_take(struct hpu_pile *pile, struct hpu_item *item, struct hpu_error *err)
{
    if (HPU_UNLIKELY(!pile->draining) && start_draining(pile, err) < 0)
        return -1;
    if (pile->taken < pile->count) {
        *item = pile->items[pile->taken++];
        return 1;
    }
    if (pile->heap_count == 0)
        return 0;

    uint32_t index = pile->heap[0];
    struct hpu_pile_run *run = &pile->runs[index];

    *item = *run->at++;
    if (run->at == run->end && run->next == run->stop)
        index = pile->heap[--pile->heap_count];
    else if (run->at == run->end && fill_window(pile, index, err) < 0)
        return -1;
    hpu_heap_replace(pile->heap, pile->heap_count, index, run_precedes, pile->runs);
    return 1;
}

void hpu_pile_fini(struct hpu_pile *pile)
{
    free(pile->items);
    free(pile->scratch);
    free(pile->runs);
    free(pile->heap);
    hpu_spool_fini(&pile->spool);
    *pile = (struct hpu_pile){0};
}
