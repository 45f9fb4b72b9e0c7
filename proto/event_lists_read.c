/* Nothing here trusts the bytes: a capture may come from anywhere. */
#include "proto/event_lists.h"

#define EVENT sizeof(struct hpu_event)
#define BLOCK 16

struct reader {
    struct hpu_list_counts counts;
    const uint8_t *fars, *changes, *longs, *shorts, *nibbles, *jumps, *planes;
    uint8_t *classes; /* A byte for each event. */
    size_t lengths[HPU_CLASSES];

    const uint32_t *next[HPU_CLASSES];
    uint32_t rests[HPU_CLASSES];
    const uint8_t *next_long, *next_far;
    uint64_t time;
};

/* Blocks of a fixed size are what the compiler turns into vectors. */
static void unpack_nibbles(const uint8_t *restrict nibbles, size_t count, uint8_t *restrict classes)
{
    for (size_t at = 0; at < count; at += 2 * BLOCK) {
        for (size_t i = 0; i < BLOCK; i++) {
            classes[at + 2 * i] = nibbles[at / 2 + i] % HPU_CLASSES;
            classes[at + 2 * i + 1] = nibbles[at / 2 + i] / HPU_CLASSES;
        }
    }
}

static size_t count_longs(const uint8_t *shorts, size_t count)
{
    size_t longs = 0, at = 0;

    for (uint8_t some = 0; at + 8 * BLOCK <= count; at += 8 * BLOCK, longs += some, some = 0)
        for (size_t i = 0; i < 8 * BLOCK; i++)
            some = (uint8_t)(some + (shorts[at + i] == HPU_LIST_LONG));
    for (; at < count; at++)
        longs += shorts[at] == HPU_LIST_LONG;
    return longs;
}

/* A list is as long as its class is frequent, so no event can overrun one. Returns how many words
 * have a jump. */
static size_t measure_lists(struct reader *reader, size_t count)
{
    uint32_t pairs[HPU_CLASSES * HPU_CLASSES] = {0};
    size_t jumps = 0;

    for (size_t i = 0; i < count / 2; i++)
        pairs[reader->nibbles[i]]++;
    for (size_t pair = 0; pair < HPU_COUNT(pairs); pair++) {
        reader->lengths[pair % HPU_CLASSES] += pairs[pair];
        reader->lengths[pair / HPU_CLASSES] += pairs[pair];
    }
    unpack_nibbles(reader->nibbles, count, reader->classes);
    if (count % 2)
        reader->lengths[reader->classes[count - 1]]++;
    for (size_t c = 0; c < HPU_CLASSES; c++)
        jumps += c % HPU_LIST_STAGES ? reader->lengths[c] : 0;
    return jumps;
}

static bool find_columns(struct reader *reader, const uint8_t *plain, size_t size, size_t count)
{
    struct hpu_list_counts *counts = &reader->counts;

    if (size < sizeof *counts)
        return false;
    memcpy(counts, plain, sizeof *counts);

    const uint64_t fars = 8 * (uint64_t)counts->fars, longs = 2 * (uint64_t)counts->longs;
    const uint64_t changes = sizeof(struct hpu_list_change) * (uint64_t)counts->changes;
    const uint64_t known = sizeof *counts + fars + changes + longs + count + (count + 1) / 2 +
                           4 * (uint64_t)counts->spelt;
    if (size < known)
        return false;
    reader->next_far = reader->fars = plain + sizeof *counts;
    reader->changes = reader->fars + fars;
    reader->next_long = reader->longs = reader->changes + changes;
    reader->shorts = reader->longs + longs;
    reader->nibbles = reader->shorts + count;
    reader->jumps = reader->nibbles + (count + 1) / 2;
    reader->planes = reader->jumps + (size - known);
    return size - known == measure_lists(reader, count) &&
           counts->longs == count_longs(reader->shorts, count);
}

HPU_INLINE uint32_t spelt_word(const uint8_t *planes, size_t count, size_t i)
{
    return (uint32_t)planes[i] << 24 | (uint32_t)planes[count + i] << 16 |
           (uint32_t)planes[2 * count + i] << 8 | planes[3 * count + i];
}

static void join_planes(const uint8_t *restrict planes, size_t count, size_t first, size_t length,
                        uint32_t *restrict words)
{
    size_t at = 0;

    for (; at + BLOCK <= length; at += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            words[at + i] = spelt_word(planes, count, first + at + i);
    for (; at < length; at++)
        words[at] = spelt_word(planes, count, first + at);
}

/* Puts the lists one after another in `words`. */
static bool read_lists(struct reader *reader, uint32_t *words)
{
    const uint8_t *const planes = reader->planes, *jumps = reader->jumps;
    const size_t spelt_count = reader->counts.spelt;
    size_t spelt = 0;

    for (size_t c = 0; c < HPU_CLASSES; words += reader->lengths[c++]) {
        const size_t length = reader->lengths[c];

        reader->next[c] = words;
        if (c % HPU_LIST_STAGES == 0) {
            if (length > spelt_count - spelt)
                return false;
            join_planes(planes, spelt_count, spelt, length, words);
            spelt += length;
            continue;
        }

        const uint32_t *const earlier = reader->next[c - 1];
        const size_t earlier_length = reader->lengths[c - 1];
        for (size_t i = 0, next = 0; i < length; i++) {
            /* Most lists are all but copies. What is copied past a jump is written again. */
            for (size_t run = 8; run == 8 && i + 8 < length && next + 8 <= earlier_length;) {
                uint64_t eight;

                memcpy(&eight, jumps + i, sizeof eight);
                memcpy(words + i, earlier + next, 8 * sizeof *words);
                run = eight ? (size_t)__builtin_ctzll(eight) / 8 : 8;
                i += run;
                next += run;
            }
            if (jumps[i] == HPU_LIST_SPELT ? spelt == spelt_count
                                           : (next += (size_t)(int8_t)jumps[i]) >= earlier_length)
                return false;
            words[i] = jumps[i] == HPU_LIST_SPELT ? spelt_word(planes, spelt_count, spelt++)
                                                  : earlier[next++];
        }
        jumps += length;
    }
    return spelt == spelt_count;
}

static bool read_events(struct reader *reader, uint8_t *events, size_t from, size_t to)
{
    const uint8_t *const shorts = reader->shorts, *const classes = reader->classes;
    const uint8_t *next_long = reader->next_long;
    uint64_t time = reader->time;

    for (size_t i = from; i < to; i++) {
        const size_t is_long = ((size_t)shorts[i] + 1) / (HPU_LIST_LONG + 1), class = classes[i];
        const uint32_t *const word = reader->next[class]++;
        uint8_t *const event = events + i * EVENT;
        uint16_t long_step;

        /* With no branch, which would be hard to predict. */
        memcpy(&long_step, next_long, sizeof long_step);
        next_long += sizeof long_step * is_long;
        uint64_t step = shorts[i] + (long_step - (uint64_t)HPU_LIST_LONG) * is_long;
        if (HPU_UNLIKELY(step == HPU_LIST_FAR)) {
            if (reader->next_far == reader->changes)
                return false;
            memcpy(&step, reader->next_far, sizeof step);
            reader->next_far += sizeof step;
        }
        time += step;
        memcpy(event, &time, sizeof time);
        memcpy(event + offsetof(struct hpu_event, word), word, sizeof *word);
        memcpy(event + offsetof(struct hpu_event, kind), &reader->rests[class], sizeof(uint32_t));
    }
    reader->next_long = next_long;
    reader->time = time;
    return true;
}

bool hpu_lists_to_events(const uint8_t *plain, size_t size, void *events, size_t count,
                         struct hpu_buf *scratch)
{
    /* With room for a vector's overrun. */
    const size_t room = count + 2 * BLOCK;
    uint32_t *const words = (uint32_t *)hpu_buf_reserve(scratch, room * (sizeof *words + 1));
    struct reader reader = {.classes = (uint8_t *)(words + room)};
    size_t done = 0;

    if (!find_columns(&reader, plain, size, count) || !read_lists(&reader, words))
        return false;
    for (size_t i = 0; i < reader.counts.changes; i++) {
        struct hpu_list_change change;

        memcpy(&change, reader.changes + i * sizeof change, sizeof change);
        if (done + change.gap >= count || !read_events(&reader, events, done, done + change.gap))
            return false;
        done += change.gap;
        reader.rests[reader.classes[done]] = change.rest;
    }
    return read_events(&reader, events, done, count) && reader.next_far == reader.changes;
}
