/* A flush is advised only where its effect follows from the trace.
 *
 * It is a barrier in program order, so it must fall between batches: all PBS of its own and of
 * earlier ones precede it, and all of later ones follow it. Anywhere else it would split a batch.
 *
 * It starts its batch sooner by the wait. If the other units had nothing to do for at least that
 * long before the batch ended, it now ends with the machine in the same state, and all that follows
 * is the same but that much sooner. So each flush saves its wait, whichever others are added.
 *
 * On a board the wait is shorter than it looks (see batch_times.h), and a flush that stops keeps
 * the next PBS from stopping (see batch_rule.h). */
#include "daemon/explain/advice.h"

#include "base/sort.h"
#include "daemon/explain/batch_times.h"
#include "daemon/explain/order.h"
#include "hpu/model/locks.h"

/* A shorter wait is within the error of a batch's inferred start. */
#define LEAST_WAIT_CYCLES 256

const char *hpu_remedy_name(enum hpu_remedy remedy)
{
    return (const char *[]){"add flush", "needs reordering", "no sure saving", "order unknown",
                            NULL}[remedy];
}

/* Both give, for each life, whether it is a PBS at which a barrier falls between batches if it is
 * the last of its own. */
static bool *pivots_by_refills(const struct hpu_window *window)
{
    bool *pivots = hpu_alloc(window->life_count + 1, sizeof *pivots);
    uint64_t least = HPU_NONE, highest = 0;

    for (size_t i = window->batch_count; i-- > 0;) {
        const struct hpu_window_batch *entry = &window->batches[i];

        if (hpu_window_life(window, entry->highest_id))
            pivots[entry->highest_id - window->first_id] = entry->highest_id < least;
        least = HPU_MIN(least, entry->least_id);
    }
    for (size_t i = 0; i < window->batch_count; i++) {
        uint64_t id = window->batches[i].highest_id;

        if (id < highest && hpu_window_life(window, id))
            pivots[id - window->first_id] = false;
        highest = HPU_MAX(highest, id);
    }
    return pivots;
}

static bool *pivots_by_locks(const struct hpu_window *window)
{
    uint32_t *words = hpu_alloc(window->life_count + 1, sizeof *words);

    for (size_t i = 0; i < window->life_count; i++)
        words[i] = window->lives[i].iop == window->number ? window->lives[i].word : 0;

    bool *pivots = hpu_order_find_pivots(words, window->life_count);
    hpu_free(words);
    return pivots;
}

/* Two flushed PBS are not ordered against each other, so one that only an earlier flush held back
 * would overtake it, unless another member of its batch stands between them. */
static bool would_overtake(const struct hpu_batch *batch, const struct hpu_life *last)
{
    return batch->size == 1 && last->release.kind == HPU_ISSUE &&
           (last->entered == HPU_NONE || last->entered < last->release.time);
}

struct read_lock {
    uint32_t place;
    bool awaited;
};

static void note_awaited(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    struct read_lock *read = context;

    read->awaited |= lock == HPU_LOCK_READ && key == read->place;
}

/* With a flush it issues after the other members. Whether work that went ahead would then wait.
 * On a board any might: work issues between a batch's Retires, so their order decides its own. */
static bool would_hold_up_work(const struct hpu_window *window, const struct hpu_batch *batch,
                               const struct hpu_life *last)
{
    struct read_lock read = {.place = hpu_insn_operands(last->word).sources[0]};
    const struct hpu_life *end = window->lives + window->life_count;

    if (last->unlocked == batch->last_unlock)
        return false;
    if (window->of_board)
        return true;
    for (const struct hpu_life *life = last + 1; life < end && life->entered < batch->last_unlock;
         life++) {
        struct hpu_operands operands = hpu_insn_operands(life->word);

        if (life->issued < batch->last_unlock)
            hpu_locks_awaited(life->word, &operands, note_awaited, &read);
    }
    return read.awaited;
}

/* A new stop swaps which of the flushes directly after it stop. That changes nothing only while
 * each is a batch of its own, which the next PBS came too late to join. */
static bool would_move_stops(const struct hpu_window *window, const struct hpu_window_batch *entry)
{
    const struct hpu_window_batch *end = window->batches + window->batch_count;

    for (const struct hpu_window_batch *next = entry + 1; window->of_board && next < end; next++) {
        const struct hpu_life *first = hpu_window_life(window, next->least_id);

        if (!first ||
            !hpu_batch_stops_at(HPU_STOPS_ALTERNATE, hpu_insn_flushes(first->word), false))
            return false;
        if (next->batch.size > 1) /* The first did not stop. If it could have, none ever does. */
            return next > entry + 1;
        if (next + 1 < end && next[1].batch.first_unlock < next->batch.start + LEAST_WAIT_CYCLES)
            return true;
    }
    return false;
}

static enum hpu_remedy find_remedy(const struct hpu_window *window, const bool *pivots,
                                   const struct hpu_timeout *timeout, struct hpu_batch_times times)
{
    const struct hpu_batch *batch = &timeout->batch->batch;
    const struct hpu_life *last = timeout->last;

    if (!last || last->iop != window->number || timeout->lost == HPU_NONE || window->misread)
        return HPU_REMEDY_NONE;
    if (!pivots[last - window->lives])
        return window->iop.stale ? HPU_REMEDY_UNKNOWN : HPU_REMEDY_REORDER;
    if (!hpu_advice_is_possible(window))
        return HPU_REMEDY_UNKNOWN;
    if (would_overtake(batch, last) || would_move_stops(window, timeout->batch))
        return HPU_REMEDY_REORDER;
    if (times.saving < LEAST_WAIT_CYCLES || timeout->batch->silence < times.saving + times.lead ||
        would_hold_up_work(window, batch, last))
        return HPU_REMEDY_UNSURE;
    return HPU_REMEDY_FLUSH;
}

bool hpu_advice_is_possible(const struct hpu_window *window)
{
    return !window->shared && !window->budget.unknown && !window->early && !window->cut_short &&
           window->shape.fingerprint != HPU_NONE;
}

/* For each of the IOp's PBS, how many up to it have its word. Those share a target, so they issue
 * in program order. */
static uint32_t *count_occurrences(const struct hpu_window *window)
{
    uint32_t *occurrences = hpu_alloc(window->life_count + 1, sizeof *occurrences);
    uint64_t *keys = hpu_alloc(window->life_count + 1, sizeof *keys);
    size_t count = 0;

    for (size_t i = 0; i < window->life_count; i++) {
        const struct hpu_life *life = &window->lives[i];

        if (life->iop == window->number && hpu_insn_unit(life->word) == HPU_UNIT_PBS)
            keys[count++] = (uint64_t)life->word << 32 | i;
    }
    hpu_sort_numbers(keys, count);
    for (size_t i = 0, first = 0; i < count; i++) {
        first = keys[i] >> 32 == keys[first] >> 32 ? first : i;
        occurrences[(uint32_t)keys[i]] = (uint32_t)(i - first + 1);
    }
    hpu_free(keys);
    return occurrences;
}

static void judge(const struct hpu_window *window, struct hpu_advice *advice)
{
    bool *pivots = window->iop.stale ? pivots_by_locks(window) : pivots_by_refills(window);
    uint32_t *occurrences = count_occurrences(window);
    struct hpu_batch_times *all_times = hpu_batch_times_of(window);

    for (size_t i = 0; i < advice->count; i++) {
        struct hpu_timeout *timeout = &advice->timeouts[i];
        const struct hpu_batch_times times = all_times[timeout->batch - window->batches];

        timeout->remedy = find_remedy(window, pivots, timeout, times);
        timeout->saving = times.saving;
        timeout->occurrence =
            timeout->remedy != HPU_REMEDY_NONE && window->shape.fingerprint != HPU_NONE
                ? occurrences[timeout->last - window->lives]
                : HPU_NONE;
    }
    hpu_free(all_times);
    hpu_free(occurrences);
    hpu_free(pivots);
}

struct hpu_advice hpu_advise(const struct hpu_window *window)
{
    struct hpu_advice advice = {.timeouts =
                                    hpu_alloc(window->batch_count + 1, sizeof *advice.timeouts)};
    uint64_t number = 0;

    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_window_batch *entry = &window->batches[i];
        const struct hpu_batch *batch = &entry->batch;

        if (!hpu_window_batch_is_in_span(window, entry))
            continue;
        if (batch->cause == HPU_CAUSE_TIMEOUT && !batch->partial) {
            uint64_t lost = batch->start == HPU_NONE
                                ? HPU_NONE
                                : hpu_iop_overlap(&window->iop, batch->ready, batch->start);

            if (lost > 0 || entry->iop == window->number)
                advice.timeouts[advice.count++] =
                    (struct hpu_timeout){.batch = entry,
                                         .number = number,
                                         .lost = lost,
                                         .last = hpu_window_life(window, entry->highest_id)};
        }
        number++;
    }
    if (advice.count > 0)
        judge(window, &advice);
    return advice;
}

void hpu_advice_fini(struct hpu_advice *advice)
{
    hpu_free(advice->timeouts);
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
