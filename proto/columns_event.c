/* Reads events as columns, which release 1.0 stored and 1.1 exported. Each event gives a tag and
 * the low byte of its time step, and adds to the other columns only what cannot be predicted.
 *
 * Words are predicted by succession. Within one unit, instructions pass every stage in much the
 * same order, so a table of "after this word came that one", learnt at one stage, foretells the
 * next stage, and the next run of the same program. A lost event costs one miss and no more.
 *
 * Kinds follow one another too irregularly for a branch predictor, so the loop has no branch that
 * depends on them: it always loads, and advances a column only if the tag says so. */
#include "proto/columns.h"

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
