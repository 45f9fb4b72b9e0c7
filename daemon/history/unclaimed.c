#include "daemon/history/unclaimed.h"

#include <string.h>

#include "base/alloc.h"
#include "hpu/model/budget.h"

/* Enough for an IOp of 40,000 batches. Past this, the rest of its time is unknown. */
#define PIECE_LIMIT 131072

void hpu_unclaimed_fini(struct hpu_unclaimed *unclaimed)
{
    hpu_free(unclaimed->pieces);
    *unclaimed = (struct hpu_unclaimed){0};
}

static void make_room(struct hpu_unclaimed *unclaimed)
{
    if (HPU_UNLIKELY(unclaimed->count == unclaimed->capacity))
        unclaimed->pieces = hpu_grow(unclaimed->pieces, &unclaimed->capacity, unclaimed->count + 1,
                                     sizeof *unclaimed->pieces);
}

static void append(struct hpu_unclaimed *unclaimed, struct hpu_unclaimed_piece piece)
{
    if (piece.to <= unclaimed->until)
        return;
    piece.from = unclaimed->until;
    unclaimed->until = piece.to;
    if (HPU_UNLIKELY(unclaimed->count >= PIECE_LIMIT)) {
        struct hpu_unclaimed_piece *last = &unclaimed->pieces[unclaimed->count - 1];

        piece.use = HPU_USE_UNKNOWN;
        if (last->use == HPU_USE_UNKNOWN && last->to == piece.from) {
            last->to = piece.to;
            return;
        }
    }
    make_room(unclaimed);
    unclaimed->pieces[unclaimed->count++] = piece;
}

void hpu_unclaimed_extend(struct hpu_unclaimed *unclaimed, uint64_t until, enum hpu_use use)
{
    append(unclaimed, (struct hpu_unclaimed_piece){.to = until, .use = use});
}

void hpu_unclaimed_add_batch(struct hpu_unclaimed *unclaimed, const struct hpu_batch *batch,
                             uint64_t capacity)
{
    if (batch->start == HPU_NONE) {
        hpu_unclaimed_extend(unclaimed, hpu_batch_opened(batch), HPU_USE_WAITING);
        hpu_unclaimed_extend(unclaimed, batch->last_retire, HPU_USE_UNKNOWN);
        return;
    }
    hpu_unclaimed_extend(unclaimed, batch->ready, HPU_USE_WAITING);
    hpu_unclaimed_extend(unclaimed, batch->start, HPU_USE_TIMEOUT);
    append(unclaimed,
           (struct hpu_unclaimed_piece){.to = batch->first_retire,
                                        .use = HPU_USE_USEFUL,
                                        .size = (uint32_t)HPU_MIN(batch->size, UINT32_MAX),
                                        .capacity = (uint32_t)HPU_MIN(capacity, UINT32_MAX)});
}

static void count_piece(struct hpu_uses *uses, const struct hpu_unclaimed_piece *piece,
                        struct hpu_cycle_range within)
{
    const uint64_t cycles = hpu_overlap(piece->from, piece->to, within.from, within.to);
    const uint64_t used = piece->use == HPU_USE_USEFUL
                              ? hpu_useful_cycles(cycles, piece->size, piece->capacity)
                              : cycles;

    uses->time[piece->use] += used;
    uses->time[HPU_USE_EMPTY] += cycles - used;
}

/* The index of the first piece that ends after `time`. */
static size_t find(const struct hpu_unclaimed *unclaimed, uint64_t time)
{
    size_t low = 0, high = unclaimed->count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (unclaimed->pieces[middle].to <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void hpu_unclaimed_forget(struct hpu_unclaimed *unclaimed, uint64_t time)
{
    const size_t gone = find(unclaimed, time);

    unclaimed->count -= gone;
    if (gone > 0)
        memmove(unclaimed->pieces, unclaimed->pieces + gone,
                unclaimed->count * sizeof *unclaimed->pieces);
}

struct hpu_uses hpu_unclaimed_take(struct hpu_unclaimed *unclaimed, struct hpu_cycle_range span,
                                   struct hpu_cycle_range window)
{
    const struct hpu_cycle_range within = {.from = HPU_MAX(span.from, window.from),
                                           .to = HPU_MIN(span.to, window.to)};
    const size_t first = find(unclaimed, span.from);
    struct hpu_unclaimed_piece rest[2];
    struct hpu_uses uses = {0};
    size_t end = first, kept = 0;

    for (; end < unclaimed->count && unclaimed->pieces[end].from < span.to; end++)
        count_piece(&uses, &unclaimed->pieces[end], within);
    if (end == first || span.from >= span.to)
        return uses;
    if (unclaimed->pieces[first].from < span.from) {
        rest[kept] = unclaimed->pieces[first];
        rest[kept++].to = span.from;
    }
    if (unclaimed->pieces[end - 1].to > span.to) {
        rest[kept] = unclaimed->pieces[end - 1];
        rest[kept++].from = span.to;
    }
    make_room(unclaimed);
    memmove(unclaimed->pieces + first + kept, unclaimed->pieces + end,
            (unclaimed->count - end) * sizeof *rest);
    memcpy(unclaimed->pieces + first, rest, kept * sizeof *rest);
    unclaimed->count = unclaimed->count + kept - (end - first);
    return uses;
}
