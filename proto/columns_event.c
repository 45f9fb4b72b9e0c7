/* Events as columns. Each event gives a tag and the low byte of its time step, and adds to the
 * other columns only what cannot be predicted.
 *
 * Words are predicted by succession. Within one unit, instructions pass every stage in much the
 * same order, so a table of "after this word came that one", learnt at one stage, foretells the
 * next stage, and the next run of the same program. A lost event costs one miss and no more.
 *
 * Kinds follow one another too irregularly for a branch predictor, so the loops have no branch that
 * depends on them: they always store, and advance a column only if the tag says so. */
#include "proto/columns.h"

#include "hpu/event.h"
#include "hpu/program/insn.h"

enum {
    TAG_STAGE = 0x1f, /* The kind's low three bits, then the unit's two. */
    TAG_HIGH = 0x20,  /* The time step has bits above its low byte. */
    TAG_WORD = 0x40,  /* The word is not the predicted one. */
    TAG_REST = 0x80,  /* The last four bytes differ from those of the stage's previous event. */
    FAR = 0xffff,     /* In the high column: the whole step is in the far column. */
    SUCCESSOR_BITS = 12,
};

enum { TAGS, LOW, HIGH, WORDS, REST, FARS, COLUMNS };

struct record {
    uint64_t time;
    uint32_t word, rest;
};

struct predictor {
    uint32_t successor[1 << SUCCESSOR_BITS];
    uint32_t slot[TAG_STAGE + 1]; /* Where the successor of the stage's previous word is. */
    uint32_t rest[TAG_STAGE + 1];
};

static uint32_t slot_of(uint32_t word)
{
    return word * UINT32_C(0x9e3779b1) >> (32 - SUCCESSOR_BITS);
}

/* Only the encoder uses this, so it may change: 0 ALU, 1 ST, 2 LD, 3 PBS. */
static unsigned unit_of(uint32_t word)
{
    return hpu_insn_opcode(word) == HPU_OP_ST ? 1 : hpu_insn_get(word, HPU_FIELD_TYPE);
}

void hpu_columns_from_events(const void *events, size_t count, struct hpu_buf *scratch,
                             struct hpu_columns *out, struct hpu_extent *extent)
{
    uint32_t sizes[COLUMNS - HIGH];
    uint8_t *const tags = hpu_buf_reserve(scratch, 20 * count + sizeof sizes);
    uint8_t *const starts[] = {tags,
                               tags + count,
                               tags + 2 * count,
                               tags + 4 * count,
                               tags + 8 * count,
                               tags + 12 * count,
                               tags + 20 * count};
    uint8_t *high = starts[HIGH], *words = starts[WORDS], *rest = starts[REST], *far = starts[FARS];
    struct predictor predictor = {0};
    uint64_t time = 0, min_time = UINT64_MAX, max_time = 0;

    for (size_t i = 0; i < count; i++) {
        struct record event;

        memcpy(&event, (const uint8_t *)events + i * sizeof event, sizeof event);
        uint64_t step = event.time - time, above = step >> 8;
        if (HPU_UNLIKELY(above >= FAR || event.time < time || i == 0)) {
            /* Between these, time only rises. */
            min_time = HPU_MIN(min_time, event.time);
            max_time = HPU_MAX(max_time, time);
            far = mempcpy(far, &step, sizeof step);
            above = FAR;
        }
        time = event.time;

        unsigned stage = (event.rest & 7) | unit_of(event.word) << 3;
        uint32_t *successor = &predictor.successor[predictor.slot[stage]];
        size_t has_high = above != 0, has_word = *successor != event.word;
        size_t has_rest = predictor.rest[stage] != event.rest;

        *successor = event.word;
        predictor.slot[stage] = slot_of(event.word);
        predictor.rest[stage] = event.rest;
        tags[i] =
            (uint8_t)(stage | has_high * TAG_HIGH | has_word * TAG_WORD | has_rest * TAG_REST);
        tags[count + i] = (uint8_t)step;
        memcpy(high, &above, 2);
        memcpy(words, &event.word, 4);
        memcpy(rest, &event.rest, 4);
        high += 2 * has_high;
        words += 4 * has_word;
        rest += 4 * has_rest;
    }
    extent->min_time = min_time;
    extent->max_time = HPU_MAX(max_time, time);

    const uint8_t *const ends[] = {starts[LOW], starts[HIGH], high, words, rest, far};
    *out = (struct hpu_columns){.at = {{.data = starts[COLUMNS], .size = sizeof sizes}},
                                .count = 1 + COLUMNS};
    for (size_t i = 0; i < COLUMNS; i++) {
        out->at[1 + i] =
            (struct hpu_column_bytes){.data = starts[i], .size = (size_t)(ends[i] - starts[i])};
        if (i >= HIGH)
            sizes[i - HIGH] = (uint32_t)out->at[1 + i].size;
    }
    memcpy(starts[COLUMNS], sizes, sizeof sizes);
}

bool hpu_columns_to_events(const uint8_t *plain, size_t size, void *events, size_t count)
{
    uint32_t sizes[COLUMNS - HIGH];

    if (size < sizeof sizes)
        return false;
    memcpy(sizes, plain, sizeof sizes);
    if (size != sizeof sizes + 2 * count + sizes[0] + sizes[1] + sizes[2] + sizes[3])
        return false;

    const uint8_t *const tags = plain + sizeof sizes, *const end = plain + size;
    const uint8_t *high = tags + 2 * count, *const high_end = high + sizes[0];
    const uint8_t *words = high_end, *const words_end = words + sizes[1];
    const uint8_t *rest = words_end, *const rest_end = rest + sizes[2];
    const uint8_t *far = rest_end;
    struct predictor predictor = {0};
    struct record event = {0};

    for (size_t i = 0; i < count; i++) {
        unsigned tag = tags[i], stage = tag & TAG_STAGE;
        uint32_t *successor = &predictor.successor[predictor.slot[stage]];
        uint32_t has_high = tag / TAG_HIGH & 1, has_word = tag / TAG_WORD & 1;
        uint32_t has_rest = tag / TAG_REST;
        uint16_t above;

        memcpy(&above, high, 2);
        memcpy(&event.word, words, 4);
        memcpy(&event.rest, rest, 4);
        high += 2 * has_high;
        words += 4 * has_word;
        rest += 4 * has_rest;
        if (HPU_UNLIKELY(high > high_end || words > words_end || rest > rest_end))
            return false;

        uint64_t step = (above & -has_high) << 8 | tags[count + i];
        if (HPU_UNLIKELY(step >> 8 == FAR)) {
            if ((size_t)(end - far) < sizeof step)
                return false;
            memcpy(&step, far, sizeof step);
            far += sizeof step;
        }
        event.time += step;
        event.word = *successor ^= (*successor ^ event.word) & -has_word;
        event.rest = predictor.rest[stage] ^= (predictor.rest[stage] ^ event.rest) & -has_rest;
        predictor.slot[stage] = slot_of(event.word);
        memcpy((uint8_t *)events + i * sizeof event, &event, sizeof event);
    }
    return high == high_end && words == words_end && rest == rest_end && far == end;
}
