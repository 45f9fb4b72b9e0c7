/* A flush is a barrier in program order. On a timed-out batch's last PBS it starts that batch at
 * once, and holds nothing back, provided that the barrier falls between batches: all PBS of earlier
 * ones precede it, and all of later ones follow it. Anywhere else it would split other batches. */
#include "daemon/explain/advice.h"

static bool is_in_span(const struct hpu_window *window, const struct hpu_window_batch *entry)
{
    const struct hpu_batch *batch = &entry->batch;

    return entry->iop == window->number || entry->own > 0 ||
           (batch->start != HPU_NONE &&
            hpu_iop_overlap(&window->iop, batch->ready, batch->first_retire) > 0);
}

/* For each batch, the first PBS in program order among all later ones. */
static uint64_t *find_followers(const struct hpu_window *window)
{
    uint64_t *followers = hpu_alloc(window->batch_count + 1, sizeof *followers), least = HPU_NONE;

    for (size_t i = window->batch_count; i-- > 0;) {
        followers[i] = least;
        least = HPU_MIN(least, window->batches[i].least_id);
    }
    return followers;
}

static struct hpu_timeout judge(const struct hpu_window *window,
                                const struct hpu_window_batch *entry, bool between_batches)
{
    const struct hpu_batch *batch = &entry->batch;
    struct hpu_timeout timeout = {entry, .lost = HPU_NONE,
                                  .last = hpu_window_life(window, entry->highest_id)};

    if (batch->start != HPU_NONE)
        timeout.lost = hpu_iop_overlap(&window->iop, batch->ready, batch->start);
    if (!timeout.last || timeout.last->iop != window->number)
        timeout.remedy = HPU_REMEDY_ELSEWHERE;
    else
        timeout.remedy = between_batches ? HPU_REMEDY_FLUSH : HPU_REMEDY_REORDER;
    return timeout;
}

struct hpu_advice hpu_advise(const struct hpu_window *window)
{
    struct hpu_advice advice = {
        hpu_alloc(window->batch_count + 1, sizeof *advice.timeouts),
        .verified = !window->iop.stale && !window->shared && !window->budget.unknown &&
                    window->shape.fingerprint != HPU_NONE,
    };
    uint64_t *followers = find_followers(window), highest = 0, number = 0;

    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_window_batch *entry = &window->batches[i];

        highest = HPU_MAX(highest, entry->highest_id);
        if (!is_in_span(window, entry))
            continue;
        if (entry->batch.cause == HPU_CAUSE_TIMEOUT && !entry->batch.partial) {
            struct hpu_timeout *timeout = &advice.timeouts[advice.count];

            *timeout = judge(window, entry, highest == entry->highest_id && highest < followers[i]);
            timeout->number = number;
            advice.count += timeout->lost > 0 || entry->iop == window->number;
        }
        number++;
    }
    free(followers);
    return advice;
}

void hpu_advice_fini(struct hpu_advice *advice)
{
    free(advice->timeouts);
    *advice = (struct hpu_advice){0};
}

static int by_rank(const void *left, const void *right)
{
    const struct hpu_timeout *a = left, *b = right;

    if (a->remedy != b->remedy)
        return (int)a->remedy - (int)b->remedy;
    if (a->lost != b->lost)
        return a->lost + 1 < b->lost + 1 ? 1 : -1; /* HPU_NONE comes last. */
    return a->number < b->number ? -1 : 1;
}

void hpu_advice_rank(struct hpu_advice *advice)
{
    qsort(advice->timeouts, advice->count, sizeof *advice->timeouts, by_rank);
}
