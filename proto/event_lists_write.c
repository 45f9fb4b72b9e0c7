#include <wchar.h>

#include "hpu/program/insn.h"
#include "proto/event_lists.h"

#define EVENT sizeof(struct hpu_event)
#define ROOM (HPU_TILE_EVENTS + HPU_SORT_SLACK)
#define BLOCK 16 /* Blocks of a fixed size are what the compiler turns into vectors. */
/* Of a jump, either way: an instruction overtakes no more than the pool holds. */
#define REACH 64
/* A SYNC never retires, so all its events go among Refills, where they upset no list's order. */
#define SYNC_CLASS (4 * HPU_UNIT_ST)

_Static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemchr searches words");

/* The events from number `first` on, with the arrays of struct hpu_classifying. */
struct tile {
    const uint8_t *events;
    size_t first, count;
    uint16_t entries[ROOM], steps[ROOM];
    uint64_t changed[HPU_TILE_EVENTS / 64]; /* A bit for each. */
};

/* The kernel leaves SYNCs and very long steps to us. */
static void classify(struct hpu_lists *lists, struct tile *tile)
{
    uint16_t unusual[HPU_TILE_EVENTS];
    const size_t found = hpu_events_classify(&(struct hpu_classifying){.events = tile->events,
                                                                       .count = tile->count,
                                                                       .time = lists->time,
                                                                       .usual_step = HPU_LONG_STEP,
                                                                       .entries = tile->entries,
                                                                       .steps = tile->steps,
                                                                       .unusual = unusual});

    for (const uint16_t *index = unusual; index < unusual + found; index++) {
        const struct hpu_event event = hpu_event_at(tile->events, *index);
        const uint64_t before = *index ? hpu_event_at(tile->events, *index - 1U).time : lists->time;
        const uint64_t step = event.time - before;

        if (hpu_insn_unit(event.word) == HPU_UNIT_SYNC)
            tile->entries[*index] = (uint16_t)(*index * EVENT + SYNC_CLASS);
        tile->steps[*index] = (uint16_t)HPU_MIN(step, HPU_LIST_FAR);
        if (step >= HPU_LIST_FAR)
            hpu_buf_append(&lists->fars, &step, sizeof step);
        /* Between these, time only rises. */
        lists->min_time = HPU_MIN(lists->min_time, event.time);
        lists->max_time = HPU_MAX(lists->max_time, before);
    }
    lists->time = hpu_event_at(tile->events, tile->count - 1).time;
}

/* Returns the room for `size` more bytes, which may be overrun a little. */
static void *extend(struct hpu_buf *buf, size_t size)
{
    uint8_t *const end = hpu_buf_reserve(buf, size + 4 * HPU_SORT_SLACK);

    buf->size += size;
    return end;
}

static void narrow(const struct tile *restrict tile, uint8_t *restrict shorts,
                   uint8_t *restrict classes)
{
    for (size_t at = 0; at < tile->count; at += BLOCK) {
        for (size_t i = 0; i < BLOCK; i++) {
            shorts[at + i] = (uint8_t)HPU_MIN(tile->steps[at + i], HPU_LIST_LONG);
            classes[at + i] = tile->entries[at + i] % HPU_CLASSES;
        }
    }
}

static void add_to_list(struct hpu_lists *lists, struct tile *tile, size_t class,
                        const uint16_t *place, const uint16_t *end)
{
    const uint8_t *const events = tile->events;
    uint32_t *word = extend(&lists->words[class], (size_t)(end - place) * sizeof *word);
    uint32_t rest = lists->rests[class];

#pragma GCC unroll 2
    for (; place < end; place++) {
        const struct hpu_event event = hpu_event_at(events + *place, 0);

        *word++ = event.word;
        if (HPU_UNLIKELY(hpu_event_rest(&event) != rest)) {
            rest = hpu_event_rest(&event);
            tile->changed[*place / EVENT / 64] |= UINT64_C(1) << *place / EVENT % 64;
        }
    }
    lists->rests[class] = rest;
}

static void add_words(struct hpu_lists *lists, struct tile *tile)
{
    uint16_t kinds[4][ROOM], units[4][ROOM];
    uint16_t *kind_ends[] = {kinds[0], kinds[1], kinds[2], kinds[3]};

    hpu_entries_sort(tile->entries, tile->count, HPU_BY_KIND, kind_ends);
    for (size_t kind = 0; kind < 4; kind++) {
        uint16_t *ends[] = {units[0], units[1], units[2], units[3]};

        hpu_entries_sort(kinds[kind], (size_t)(kind_ends[kind] - kinds[kind]), HPU_BY_UNIT, ends);
        for (size_t unit = 0; unit < 4; unit++)
            add_to_list(lists, tile, 4 * unit + kind, units[unit], ends[unit]);
    }
}

static void add_changes(struct hpu_lists *lists, struct tile *tile)
{
    for (size_t i = 0; i < HPU_COUNT(tile->changed); i++) {
        for (uint64_t *bits = &tile->changed[i]; *bits; *bits &= *bits - 1) {
            const size_t index = 64 * i + (size_t)__builtin_ctzll(*bits);
            const struct hpu_event event = hpu_event_at(tile->events, index);
            const struct hpu_list_change change = {
                .gap = (uint16_t)(tile->first + index - lists->changed_at),
                .rest = hpu_event_rest(&event)};

            hpu_buf_append(&lists->changes, &change, sizeof change);
            lists->changed_at = tile->first + index;
        }
    }
}

void hpu_lists_add(struct hpu_lists *lists, const void *events, size_t count)
{
    struct tile tile; /* Too large to clear. */

    memset(tile.changed, 0, sizeof tile.changed);
    if (count > 0 && lists->shorts.size == 0)
        lists->min_time = hpu_event_at(events, 0).time;
    for (size_t done = 0; done < count; done += tile.count) {
        tile.events = (const uint8_t *)events + done * EVENT;
        tile.first = lists->shorts.size;
        tile.count = HPU_MIN(count - done, HPU_TILE_EVENTS);
        classify(lists, &tile);
        narrow(&tile, extend(&lists->shorts, tile.count), extend(&lists->classes, tile.count));

        uint16_t *longs = (uint16_t *)hpu_buf_reserve(&lists->longs, sizeof tile.steps);
        longs = hpu_keep_at_least(tile.steps, tile.count, HPU_LIST_LONG, longs);
        lists->longs.size = (size_t)((uint8_t *)longs - lists->longs.data);
        add_words(lists, &tile);
        add_changes(lists, &tile);
    }
}

void hpu_lists_clear(struct hpu_lists *lists, bool keep_memory)
{
    struct hpu_buf *bufs[5 + HPU_CLASSES] = {&lists->fars, &lists->changes, &lists->longs,
                                             &lists->shorts, &lists->classes};

    for (size_t c = 0; c < HPU_CLASSES; c++)
        bufs[5 + c] = &lists->words[c];
    for (size_t i = 0; i < HPU_COUNT(bufs); i++) {
        bufs[i]->size = 0;
        if (!keep_memory)
            hpu_buf_fini(bufs[i]);
    }
    memset(lists->rests, 0, sizeof *lists - offsetof(struct hpu_lists, rests));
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

static void pack_nibbles(const uint8_t *restrict classes, size_t count, uint8_t *restrict nibbles)
{
    for (size_t at = 0; at < count; at += 2 * BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            nibbles[at / 2 + i] = (uint8_t)(classes[at + 2 * i] | classes[at + 2 * i + 1] << 4);
}

static struct list list_of(struct hpu_buf *words)
{
    const uint8_t *const end = hpu_buf_reserve(words, 0);

    return (struct list){.words = (const uint32_t *)words->data, .end = (const uint32_t *)end};
}

void hpu_lists_to_columns(struct hpu_lists *lists, struct hpu_buf *scratch, struct hpu_columns *out,
                          struct hpu_extent *extent)
{
    /* The odd size leaves room for overruns, and keeps the planes in different sets of the cache.
     */
    const size_t count = lists->shorts.size, room = (count | 1023) + 1 + 80;
    uint32_t *const spelt = (uint32_t *)hpu_buf_reserve(scratch, 11 * room), *spelt_end = spelt;
    struct hpu_list_counts *const counts = (struct hpu_list_counts *)(spelt + room);
    uint8_t *const planes = (uint8_t *)(counts + 1), *const jumps = planes + 4 * room;
    uint8_t *const nibbles = jumps + room, *jumps_end = memset(jumps, 0, count);

    for (size_t c = 0; c < HPU_CLASSES; c++) {
        const struct list list = list_of(&lists->words[c]);

        if (c % HPU_LIST_STAGES == 0) {
            spelt_end = mempcpy(spelt_end, list.words, lists->words[c].size);
            continue;
        }
        spelt_end = tell_as_jumps(list, list_of(&lists->words[c - 1]), jumps_end, spelt_end);
        jumps_end += list.end - list.words;
    }
    *counts = (struct hpu_list_counts){
        .longs = (uint32_t)(lists->longs.size / sizeof(uint16_t)),
        .fars = (uint32_t)(lists->fars.size / sizeof(uint64_t)),
        .changes = (uint32_t)(lists->changes.size / sizeof(struct hpu_list_change)),
        .spelt = (uint32_t)(spelt_end - spelt)};
    split_planes(spelt, counts->spelt, planes, room);
    memset(hpu_buf_reserve(&lists->classes, 2 * BLOCK), 0, 2 * BLOCK);
    pack_nibbles(lists->classes.data, count, nibbles);
    extent->min_time = count > 0 ? lists->min_time : UINT64_MAX;
    extent->max_time = HPU_MAX(lists->max_time, lists->time);

    *out = (struct hpu_columns){
        .at = {{counts, sizeof *counts, HPU_DENSE},
               {lists->fars.data, lists->fars.size, HPU_DENSE},
               {lists->changes.data, lists->changes.size, HPU_DENSE},
               {lists->longs.data, lists->longs.size, HPU_DENSE},
               {lists->shorts.data, count, HPU_NOISY},
               {nibbles, (count + 1) / 2, HPU_PATTERNED},
               {jumps, (size_t)(jumps_end - jumps), HPU_PATTERNED}},
        .count = 7,
    };
    for (size_t i = 0; i < sizeof *spelt; i++)
        out->at[out->count++] = (struct hpu_column_bytes){planes + i * room, counts->spelt,
                                                          i < 2 ? HPU_PATTERNED : HPU_DENSE};
}
