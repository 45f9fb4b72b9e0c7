#include <wchar.h>

#include "hpu/event_vectors.h"
#include "hpu/program/insn.h"
#include "proto/event_lists.h"

#define REACH                                                                          \
    64 /* Of a jump, either way: an instruction overtakes no more than the pool holds. \
        */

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

/* Only the writer uses this, so it may change. The units are ALU, ST, LD and PBS. A SYNC never
 * retires, so all its events go among the Refills, where they upset no other list's order. */
static uint32_t class_of(uint32_t word, uint32_t rest)
{
    const uint32_t unit =
        hpu_insn_opcode(word) == HPU_OP_ST ? 1 : hpu_insn_get(word, HPU_FIELD_TYPE);

    return hpu_insn_unit(word) == HPU_UNIT_SYNC
               ? HPU_LIST_STAGES
               : unit * HPU_LIST_STAGES + (rest - HPU_REFILL) % HPU_LIST_STAGES;
}

static void add_far(struct writer *writer, uint64_t before, uint64_t time)
{
    writer->fars[writer->counts.fars++] = time - before;
    /* Between these, time only rises. */
    writer->min_time = HPU_MIN(writer->min_time, time);
    writer->max_time = HPU_MAX(writer->max_time, before);
}

/* Classes and long steps follow one another too irregularly for a branch predictor, so there is no
 * branch on them. */
static void add_events(struct writer *writer, const uint8_t *events, size_t from, size_t to)
{
    uint8_t *const shorts = writer->shorts, *const classes = writer->classes;
    uint16_t *next_long = writer->longs + writer->counts.longs;
    uint64_t time = writer->time, step;

    for (size_t i = from; i < to; i++) {
        struct hpu_list_record event;

        memcpy(&event, events + i * sizeof event, sizeof event);
        if (HPU_UNLIKELY(__builtin_sub_overflow(event.time, time, &step) || step >= HPU_LIST_FAR)) {
            add_far(writer, time, event.time);
            step = HPU_LIST_FAR;
        }
        time = event.time;
        *next_long = (uint16_t)step;
        next_long += step >= HPU_LIST_LONG;
        shorts[i] = (uint8_t)HPU_MIN(step, HPU_LIST_LONG);

        const uint32_t class = class_of(event.word, event.rest);
        classes[i] = (uint8_t) class;
        *writer->ends[class]++ = event.word;
        if (HPU_UNLIKELY(writer->rests[class] != event.rest)) {
            writer->changes[writer->counts.changes++] =
                (struct hpu_list_change){(uint16_t)(i - writer->changed_at), event.rest};
            writer->changed_at = i;
            writer->rests[class] = event.rest;
        }
    }
    writer->counts.longs = (uint32_t)(next_long - writer->longs);
    writer->time = time;
}

#ifdef HPU_HAS_VECTOR_CODE
/* The same for whole groups, until one has a change, a SYNC, or a time whose high half is new or
 * whose low half falls. Returns where it stopped. */
HPU_VECTOR_CODE static size_t add_plain_events(struct writer *writer, const uint8_t *events,
                                               size_t at, size_t count)
{
    const uint64_t high = writer->time >> 32 << 32;
    const hpu_vector rests = hpu_vector_load(writer->rests);
    hpu_vector times = (hpu_vector){0} + (uint32_t)writer->time;
    uint8_t *const shorts = writer->shorts, *const classes = writer->classes;
    uint16_t *next_long = writer->longs + writer->counts.longs;

    for (; at + HPU_VECTOR_LENGTH <= count; at += HPU_VECTOR_LENGTH) {
        const uint8_t *const group = events + at * sizeof(struct hpu_event);
        const struct hpu_event_vectors lanes = hpu_event_vectors_load(group);
        const hpu_vector opcode = lanes.word >> HPU_OPCODE_SHIFT;
        const hpu_vector before = hpu_vector_previous(lanes.time_low, times);
        const hpu_vector unit = (opcode >> 4) + (hpu_vector)(opcode == HPU_OP_ST);
        const hpu_vector class =
            unit * HPU_LIST_STAGES + (lanes.rest - HPU_REFILL) % HPU_LIST_STAGES;

        if (HPU_VECTOR_ARE(neq, hpu_vector_pick(rests, rests, class), lanes.rest) |
            HPU_VECTOR_ARE(eq, opcode, HPU_OP_SYNC) | HPU_VECTOR_ARE(eq, opcode, HPU_OP_SYNC_17) |
            HPU_VECTOR_ARE(neq, lanes.time_high, (uint32_t)(high >> 32)) |
            HPU_VECTOR_ARE(lt, lanes.time_low, before))
            break;
        times = lanes.time_low;

        const hpu_vector step = times - before;
        const __mmask16 is_long = HPU_VECTOR_ARE(ge, step, HPU_LIST_LONG);
        const __m512i long_steps =
            _mm512_mask_compress_epi32((__m512i)step, is_long, (__m512i)step);
        _mm_storeu_si128((void *)(shorts + at), _mm512_cvtusepi32_epi8((__m512i)step));
        _mm256_storeu_si256((void *)next_long, _mm512_cvtusepi32_epi16(long_steps));
        next_long += __builtin_popcount(is_long);
        for (unsigned far = HPU_VECTOR_ARE(ge, step, HPU_LIST_FAR); far; far &= far - 1)
            writer->fars[writer->counts.fars++] = step[__builtin_ctz(far)];

        _mm_storeu_si128((void *)(classes + at), _mm512_cvtepi32_epi8((__m512i) class));
#pragma GCC unroll 16
        for (uint32_t c = 0; c < HPU_LIST_CLASSES; c++)
            writer->ends[c] +=
                hpu_vector_append(writer->ends[c], HPU_VECTOR_ARE(eq, class, c), lanes.word);
    }
    writer->counts.longs = (uint32_t)(next_long - writer->longs);
    writer->time = high | times[HPU_VECTOR_LENGTH - 1];
    return at;
}
#endif

static void add_all(struct writer *writer, const uint8_t *events, size_t count)
{
    size_t at = 0;

#ifdef HPU_HAS_VECTOR_CODE
    for (; hpu_vectors &&
           (at = add_plain_events(writer, events, at, count)) + HPU_VECTOR_LENGTH <= count;
         at += HPU_VECTOR_LENGTH)
        add_events(writer, events, at, at + HPU_VECTOR_LENGTH);
#endif
    add_events(writer, events, at, count);
}

static void pack_nibbles(uint8_t *classes, size_t count)
{
    memset(classes + count, 0, 8);
    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight;

        memcpy(&eight, classes + i, sizeof eight);
        eight = (eight | eight >> 4) & 0x00ff00ff00ff00ff;
        eight = (eight | eight >> 8) & 0x0000ffff0000ffff;
        memcpy(classes + i / 2, &(uint32_t){(uint32_t)(eight | eight >> 16)}, sizeof(uint32_t));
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

/* `jumps` starts as zeros. Returns the new end of `spelt`. */
static uint32_t *tell_as_jumps(struct list list, struct list earlier, uint8_t *jumps,
                               uint32_t *spelt)
{
    const uint32_t *next = earlier.words;

    for (const uint32_t *word = list.words; word < list.end; word++) {
        const ptrdiff_t most = HPU_MIN(list.end - word, earlier.end - next);
        ptrdiff_t run = 0;

        while (run < most && word[run] == next[run])
            run++;
        word += run;
        next += run;
        if (word == list.end)
            break;

        /* A board's stale Refills are zeros, among which nothing will be found. */
        const uint32_t *found =
            next < earlier.end && *next == 0 ? NULL : find_near(earlier, next, *word);
        jumps[word - list.words] = found ? (uint8_t)(found - next) : HPU_LIST_SPELT;
        if (found)
            next = found + 1;
        else
            *spelt++ = *word;
    }
    return spelt;
}

/* Each byte of a word has statistics of its own. */
static void split_planes(const uint32_t *words, size_t count, uint8_t *planes)
{
    for (size_t i = 0; i < count; i++) {
        const uint32_t word = words[i];

        planes[i] = (uint8_t)(word >> 24);
        planes[count + i] = (uint8_t)(word >> 16);
        planes[2 * count + i] = (uint8_t)(word >> 8);
        planes[3 * count + i] = (uint8_t)word;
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
    add_all(&writer, events, count);
    pack_nibbles(writer.classes, count);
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
    split_planes(spelt, counts->spelt, planes);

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
        out->at[out->count++] = (struct hpu_column_bytes){planes + i * counts->spelt, counts->spelt,
                                                          i < 2 ? HPU_PATTERNED : HPU_DENSE};
}
