#include "clients/tune/plan/deal.h"

#include "base/min_heap.h"

struct heap {
    uint32_t *calls;
    size_t count;
    hpu_min_heap_order *before;
    const struct hpu_plan_placement *places;
};

static bool is_older(const void *context, uint32_t a, uint32_t b)
{
    (void)context;
    return a < b;
}

static bool is_ready_sooner(const void *context, uint32_t a, uint32_t b)
{
    const struct hpu_plan_placement *places = context;

    return places[a].ready < places[b].ready;
}

static void push(struct heap *heap, uint32_t call)
{
    hpu_min_heap_push(heap->calls, heap->count++, call, heap->before, heap->places);
}

static uint32_t pop(struct heap *heap)
{
    const uint32_t least = heap->calls[0];

    heap->count--;
    hpu_min_heap_replace(heap->calls, heap->count, heap->calls[heap->count], heap->before,
                         heap->places);
    return least;
}

/* All that the call needs has been placed. */
static void find_ready(const struct hpu_plan_sample *sample, struct hpu_plan_placement *places,
                       size_t call)
{
    const struct hpu_plan_list *needs = &sample->calls[call].needs;

    places[call].ready = 0;
    for (size_t i = 0; i < needs->count; i++)
        places[call].ready = HPU_MAX(places[call].ready, places[needs->items[i]].end);
}

static void occupy(uint64_t *free_at, struct hpu_plan_placement *place)
{
    place->end = HPU_MAX(place->ready, free_at[place->board]) + place->cost;
    free_at[place->board] = place->end;
}

/* The one on which it starts first. Of several, the one that is left idle least, so that a chain
 * stays where it is. */
static size_t choose_board(const uint64_t *free_at, size_t boards, uint64_t ready)
{
    size_t best = 0;

    for (size_t i = 1; i < boards; i++)
        if (free_at[best] > ready ? free_at[i] < free_at[best]
                                  : free_at[i] <= ready && free_at[i] > free_at[best])
            best = i;
    return best;
}

void hpu_plan_deal(const struct hpu_plan_sample *sample, size_t boards,
                   struct hpu_plan_placement *places, uint32_t *order)
{
    const size_t count = sample->count;
    struct heap coming = {
        .calls = hpu_alloc(count, sizeof(uint32_t)), .before = is_ready_sooner, .places = places};
    struct heap ready = {.calls = hpu_alloc(count, sizeof(uint32_t)), .before = is_older};
    struct hpu_plan_list *users = hpu_alloc(count, sizeof *users);
    size_t *placed_needs = hpu_alloc(count, sizeof *placed_needs);
    uint64_t *free_at = hpu_alloc(boards, sizeof *free_at);

    for (uint32_t i = 0; i < count; i++) {
        const struct hpu_plan_list *needs = &sample->calls[i].needs;

        for (size_t j = 0; j < needs->count; j++)
            hpu_plan_list_add(&users[needs->items[j]], i);
        places[i].ready = 0;
        if (needs->count == 0)
            push(&ready, i);
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t now = free_at[choose_board(free_at, boards, 0)];

        while (coming.count > 0 && (ready.count == 0 || places[coming.calls[0]].ready <= now))
            push(&ready, pop(&coming));

        const uint32_t call = order[i] = pop(&ready);
        places[call].board = choose_board(free_at, boards, places[call].ready);
        occupy(free_at, &places[call]);
        for (size_t j = 0; j < users[call].count; j++) {
            const uint32_t user = (uint32_t)users[call].items[j];

            if (++placed_needs[user] == sample->calls[user].needs.count) {
                find_ready(sample, places, user);
                push(&coming, user);
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        hpu_free(users[i].items);
    hpu_free(users);
    hpu_free(placed_needs);
    hpu_free(free_at);
    hpu_free(coming.calls);
    hpu_free(ready.calls);
}

uint64_t hpu_plan_dealt_time(const struct hpu_plan_sample *sample, size_t boards,
                             struct hpu_plan_placement *places, const uint32_t *order)
{
    uint64_t *free_at = hpu_alloc(boards, sizeof *free_at), last = 0;

    for (size_t i = 0; i < sample->count; i++) {
        find_ready(sample, places, order[i]);
        occupy(free_at, &places[order[i]]);
        last = HPU_MAX(last, places[order[i]].end);
    }
    hpu_free(free_at);
    return last;
}
