#include <wchar.h>

#include "hpu/event_sort.h"
#include "hpu/program/insn.h"
#include "proto/event_lists.h"

#define EVENT sizeof(struct hpu_event)
#define BLOCK 16 /* Blocks of a fixed size are what the compiler turns into vectors. */
/* Of a jump, either way: an instruction overtakes no more than the pool holds. */
#define REACH 64
/* A SYNC never retires, so all its events go among Refills, where they upset no list's order. */
#define SYNC_CLASS (4 * HPU_UNIT_ST)

_Static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemchr searches words");

struct writer {
    uint8_t *classes, *shorts;
    uint16_t *longs;
    uint64_t *fars;
    struct hpu_list_change *changes;
    struct hpu_list_counts counts;

    uint32_t *ends[HPU_LIST_CLASSES];
    uint32_t rests[HPU_LIST_CLASSES];
    size_t changed_at;
    uint64_t time, min_time, max_time;
};

/* The events from number `first` on, with the arrays of struct hpu_classifying. */
struct tile {
    const uint8_t *events;
    size_t first, count;
    uint16_t entries[HPU_TILE_EVENTS + HPU_SORT_SLACK], steps[HPU_TILE_EVENTS];
    uint64_t changed[HPU_TILE_EVENTS / 64]; /* A bit for each. */
};

/* The kernel leaves SYNCs and very long steps to us. */
static void classify(struct writer *writer, struct tile *tile)
{
    uint16_t unusual[HPU_TILE_EVENTS];
    const size_t found = hpu_events_classify(&(struct hpu_classifying){.events = tile->events,
                                                                       .count = tile->count,
                                                                       .time = writer->time,
                                                                       .usual_step = HPU_LONG_STEP,
                                                                       .entries = tile->entries,
                                                                       .steps = tile->steps,
                                                                       .unusual = unusual});

    for (const uint16_t *index = unusual; index < unusual + found; index++) {
        const struct hpu_event event = hpu_event_at(tile->events, *index);
        const uint64_t before =
            *index ? hpu_event_at(tile->events, *index - 1U).time : writer->time;

        if (hpu_insn_unit(event.word) == HPU_UNIT_SYNC)
            tile->entries[*index] = (uint16_t)(*index * EVENT + SYNC_CLASS);
        tile->steps[*index] = (uint16_t)HPU_MIN(event.time - before, HPU_LIST_FAR);
        if (tile->steps[*index] == HPU_LIST_FAR)
            writer->fars[writer->counts.fars++] = event.time - before;
        /* Between these, time only rises. */
        writer->min_time = HPU_MIN(writer->min_time, event.time);
        writer->max_time = HPU_MAX(writer->max_time, before);
    }
    writer->time = hpu_event_at(tile->events, tile->count - 1).time;
}

static void add_steps_and_classes(struct writer *writer, struct tile *restrict tile,
                                  uint8_t *restrict shorts, uint8_t *restrict classes)
{
    uint16_t *const longs = writer->longs + writer->counts.longs;

    writer->counts.longs +=
        (uint32_t)(hpu_keep_at_least(tile->steps, tile->count, HPU_LIST_LONG, longs) - longs);
    for (size_t i = tile->count; i % (2 * BLOCK); i++)
        tile->entries[i] = tile->steps[i] = 0;
    for (size_t at = 0; at < tile->count; at += 2 * BLOCK) {
        const uint16_t *const steps = tile->steps + at, *const entries = tile->entries + at;

        for (size_t i = 0; i < 2 * BLOCK; i++)
            shorts[at + i] = (uint8_t)HPU_MIN(steps[i], HPU_LIST_LONG);
        for (size_t i = 0; i < BLOCK; i++)
            classes[at / 2 + i] = (uint8_t)(entries[2 * i] % HPU_CLASSES | entries[2 * i + 1] << 4);
    }
}

static void add_to_list(struct writer *writer, struct tile *tile, size_t class,
                        const uint16_t *place, const uint16_t *end)
{
    const uint8_t *const events = tile->events;
    uint32_t *word = writer->ends[class], rest = writer->rests[class];

#pragma GCC unroll 2
    for (; place < end; place++) {
        const struct hpu_event event = hpu_event_at(events + *place, 0);

        *word++ = event.word;
        if (HPU_UNLIKELY(hpu_event_rest(&event) != rest)) {
            rest = hpu_event_rest(&event);
            tile->changed[*place / EVENT / 64] |= UINT64_C(1) << *place / EVENT % 64;
        }
    }
    writer->ends[class] = word;
    writer->rests[class] = rest;
}

static void add_words(struct writer *writer, struct tile *tile)
{
    uint16_t kinds[4][HPU_TILE_EVENTS + HPU_SORT_SLACK], units[4][HPU_TILE_EVENTS + HPU_SORT_SLACK];
    uint16_t *kind_ends[] = {kinds[0], kinds[1], kinds[2], kinds[3]};

    hpu_entries_sort(tile->entries, tile->count, HPU_BY_KIND, kind_ends);
    for (size_t kind = 0; kind < 4; kind++) {
        uint16_t *ends[] = {units[0], units[1], units[2], units[3]};

        hpu_entries_sort(kinds[kind], (size_t)(kind_ends[kind] - kinds[kind]), HPU_BY_UNIT, ends);
        for (size_t unit = 0; unit < 4; unit++)
            add_to_list(writer, tile, 4 * unit + kind, units[unit], ends[unit]);
    }
}

static void add_changes(struct writer *writer, struct tile *tile)
{
    for (size_t i = 0; i < HPU_COUNT(tile->changed); i++) {
        for (uint64_t *bits = &tile->changed[i]; *bits; *bits &= *bits - 1) {
            const size_t index = 64 * i + (size_t)__builtin_ctzll(*bits);
            const struct hpu_event event = hpu_event_at(tile->events, index);

            writer->changes[writer->counts.changes++] = (struct hpu_list_change){
                .gap = (uint16_t)(tile->first + index - writer->changed_at),
                .rest = hpu_event_rest(&event)};
            writer->changed_at = tile->first + index;
        }
    }
}

static void add_events(struct writer *writer, const uint8_t *events, size_t count)
{
    struct tile tile; /* Too large to clear. */

    memset(tile.changed, 0, sizeof tile.changed);
    for (tile.first = 0; tile.first < count; tile.first += HPU_TILE_EVENTS) {
        tile.events = events + tile.first * EVENT;
        tile.count = HPU_MIN(count - tile.first, HPU_TILE_EVENTS);
        classify(writer, &tile);
        add_steps_and_classes(writer, &tile, writer->shorts + tile.first,
                              writer->classes + tile.first / 2);
        add_words(writer, &tile);
        add_changes(writer, &tile);
    }
}

struct list {
    const uint32_t *words, *end;
};

/* Near `next`: ahead of it for choice. NULL if it is not there. */
static const uint32_t *find_near(struct list list, const uint32_t *next, uint32_t word)
{
    const size_t ahead = HPU_MIN((size_t)(list.end - next), REACH);
    const size_t behind = HPU_MIN((size_t)(next - list.words), REACH);
    const wchar_t *found = wmemchr((const wchar_t *)next, (wchar_t)word, ahead);

    return (const uint32_t *)(found
                                  ? found
                                  : wmemchr((const wchar_t *)next - behind, (wchar_t)word, behind));
}

static size_t common_length(const uint32_t *a, const uint32_t *b, size_t most)
{
    size_t length = 0;

    while (length + 8 <= most && memcmp(a + length, b + length, 8 * sizeof *a) == 0)
        length += 8;
    while (length < most && a[length] == b[length])
        length++;
    return length;
}

/* `jumps` starts as zeros. Returns the new end of `spelt`. */
static uint32_t *tell_as_jumps(struct list list, struct list earlier, uint8_t *jumps,
                               uint32_t *spelt)
{
    const size_t length = (size_t)(list.end - list.words);
    const uint32_t *next = earlier.words;

    /* With a board's stale Refills, the earlier list is zeros or all but empty. */
    if ((size_t)(earlier.end - next) <= length / 16 || (next[0] | earlier.end[-1]) == 0) {
        memset(jumps, HPU_LIST_SPELT, length);
        return mempcpy(spelt, list.words, length * sizeof *spelt);
    }
    for (const uint32_t *word = list.words; word < list.end; word++) {
        const size_t run =
            common_length(word, next, (size_t)HPU_MIN(list.end - word, earlier.end - next));

        word += run;
        next += run;
        if (word == list.end)
            break;

        const uint32_t *found = find_near(earlier, next, *word);
        jumps[word - list.words] = found ? (uint8_t)(found - next) : HPU_LIST_SPELT;
        if (found)
            next = found + 1;
        else
            *spelt++ = *word;
    }
    return spelt;
}

/* Each byte of a word has statistics of its own. */
static void split_planes(const uint32_t *restrict words, size_t count, uint8_t *restrict planes,
                         size_t room)
{
    for (size_t at = 0; at < count; at += BLOCK) {
        uint8_t bytes[4][BLOCK];

        for (size_t i = 0; i < BLOCK; i++) {
            bytes[0][i] = (uint8_t)(words[at + i] >> 24);
            bytes[1][i] = (uint8_t)(words[at + i] >> 16);
            bytes[2][i] = (uint8_t)(words[at + i] >> 8);
            bytes[3][i] = (uint8_t)words[at + i];
        }
#pragma GCC unroll 4
        for (size_t plane = 0; plane < 4; plane++)
            memcpy(planes + plane * room + at, bytes[plane], BLOCK);
    }
}

static void *take(uint8_t **space, size_t size)
{
    return (*space += size) - size;
}

void hpu_lists_from_events(const void *events, size_t count, struct hpu_buf *scratch,
                           struct hpu_columns *out, struct hpu_extent *extent)
{
    /* Any list may get all the words, but pages that are not touched cost nothing. The odd size
     * leaves room for a vector's overrun, and keeps the lists in different sets of the cache. */
    const size_t room = (count | 1023) + 1 + 80;
    uint8_t *space = hpu_buf_reserve(scratch, (4 * HPU_LIST_CLASSES + 28) * room);
    struct hpu_list_counts *const counts = take(&space, room);
    uint32_t *const words = take(&space, 4 * room * HPU_LIST_CLASSES), *const spelt =
                                                                           take(&space, 4 * room);
    uint8_t *const planes = take(&space, 4 * room), *const jumps = take(&space, room);
    struct writer writer = {.min_time = UINT64_MAX};

    writer.classes = take(&space, room);
    writer.shorts = take(&space, room);
    writer.longs = take(&space, 2 * room);
    writer.fars = take(&space, 8 * room);
    writer.changes = take(&space, 6 * room);
    for (size_t c = 0; c < HPU_LIST_CLASSES; c++)
        writer.ends[c] = words + c * room;
    if (count > 0)
        memcpy(&writer.min_time, events, sizeof writer.min_time);
    add_events(&writer, events, count);
    extent->min_time = writer.min_time;
    extent->max_time = HPU_MAX(writer.max_time, writer.time);

    uint32_t *spelt_end = spelt;
    size_t jump_count = 0;
    memset(jumps, 0, count);
    for (size_t c = 0; c < HPU_LIST_CLASSES; c++) {
        const struct list list = {words + c * room, writer.ends[c]};
        const size_t length = (size_t)(list.end - list.words);

        if (c % HPU_LIST_STAGES == 0) {
            spelt_end = mempcpy(spelt_end, list.words, length * sizeof *spelt);
            continue;
        }
        spelt_end = tell_as_jumps(list, (struct list){list.words - room, writer.ends[c - 1]},
                                  jumps + jump_count, spelt_end);
        jump_count += length;
    }
    *counts = writer.counts;
    counts->spelt = (uint32_t)(spelt_end - spelt);
    split_planes(spelt, counts->spelt, planes, room);

    *out = (struct hpu_columns){
        {{counts, sizeof *counts, HPU_DENSE},
         {writer.fars, counts->fars * sizeof *writer.fars, HPU_DENSE},
         {writer.changes, counts->changes * sizeof *writer.changes, HPU_DENSE},
         {writer.longs, counts->longs * sizeof *writer.longs, HPU_DENSE},
         {writer.shorts, count, HPU_NOISY},
         {writer.classes, (count + 1) / 2, HPU_PATTERNED},
         {jumps, jump_count, HPU_PATTERNED}},
        7,
    };
    for (size_t i = 0; i < sizeof *spelt; i++)
        out->at[out->count++] = (struct hpu_column_bytes){planes + i * room, counts->spelt,
                                                          i < 2 ? HPU_PATTERNED : HPU_DENSE};
}
