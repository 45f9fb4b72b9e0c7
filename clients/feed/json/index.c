/* The SSE2 path turns 64 bytes into one bit mask for each class of byte, and finds the strings as
 * the running parity of the quotes (after Langdale and Lemire, "Parsing Gigabytes of JSON per
 * Second"). The portable path is the same machine a byte at a time. They share their state, so the
 * portable one also finishes what is short of a block, and a pipe's last bytes never wait. */
#include "clients/feed/json/index.h"

#include <stdlib.h>
#include <string.h>

enum byte_class { WORD, SPACE, PUNCTUATION, QUOTE };

static uint32_t *index_portably(struct hpu_index_state *state, const uint8_t *text, uint32_t from,
                                uint32_t to, uint32_t *out)
{
    static const uint8_t classes[256] = {
        [' '] = SPACE,       ['\t'] = SPACE,      ['\n'] = SPACE,      ['\r'] = SPACE,
        ['{'] = PUNCTUATION, ['}'] = PUNCTUATION, ['['] = PUNCTUATION, [']'] = PUNCTUATION,
        [':'] = PUNCTUATION, [','] = PUNCTUATION, ['"'] = QUOTE,
    };
    bool in_string = state->in_string, escaped = state->escaped, in_word = state->in_word;

    for (uint32_t at = from; at < to; at++) {
        enum byte_class class = escaped && text[at] == '"' ? WORD : classes[text[at]];

        escaped = !escaped && text[at] == '\\';
        if (in_string) {
            in_string = class != QUOTE;
            continue;
        }
        *out = at;
        out += class == WORD ? !in_word : class != SPACE;
        in_word = class == WORD;
        in_string = class == QUOTE;
    }
    *state = (struct hpu_index_state){in_string, escaped, in_word};
    return out;
}

#ifdef __SSE2__
#include <emmintrin.h>

/* Bit n is about byte n of a block. */
struct masks {
    uint64_t space, punctuation, quote, backslash;
};

/* The bytes that follow a backslash which is not itself escaped. */
HPU_INLINE uint64_t find_escaped(struct hpu_index_state *state, uint64_t backslashes)
{
    uint64_t escaped = state->escaped;

    state->escaped = 0;
    for (backslashes &= ~escaped; backslashes;) {
        uint64_t first = backslashes & -backslashes;

        escaped |= first << 1;
        state->escaped = first >> 63;
        backslashes &= ~(first | first << 1);
    }
    return escaped;
}

/* `parity` has a bit set from each odd quote of the block up to the next quote. */
HPU_INLINE uint64_t find_tokens(struct hpu_index_state *state, struct masks masks, uint64_t parity)
{
    uint64_t strings = parity ^ -state->in_string;
    uint64_t words = ~(masks.space | masks.punctuation | masks.quote | strings);
    uint64_t word_starts = words & ~(words << 1 | state->in_word);

    state->in_string = strings >> 63;
    state->in_word = words >> 63;
    return (masks.punctuation & ~strings) | (masks.quote & strings) | word_starts;
}

HPU_INLINE uint64_t equal_sse2(__m128i bytes, char c)
{
    return (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)));
}

HPU_INLINE struct masks classify_sse2(const uint8_t *block)
{
    struct masks masks = {0};

#pragma GCC unroll 4
    for (unsigned at = 0; at < 64; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + at));
        __m128i braces = _mm_or_si128(bytes, _mm_set1_epi8(0x20)); /* [ and ] become { and }. */

        masks.space |= (equal_sse2(bytes, ' ') | equal_sse2(bytes, '\n') | equal_sse2(bytes, '\r') |
                        equal_sse2(bytes, '\t'))
                       << at;
        masks.punctuation |= (equal_sse2(braces, '{') | equal_sse2(braces, '}') |
                              equal_sse2(bytes, ':') | equal_sse2(bytes, ','))
                             << at;
        masks.quote |= equal_sse2(bytes, '"') << at;
        masks.backslash |= equal_sse2(bytes, '\\') << at;
    }
    return masks;
}

static uint32_t *index_sse2(struct hpu_index_state *shared, const uint8_t *text, uint32_t from,
                            uint32_t to, uint32_t *out)
{
    struct hpu_index_state state = *shared;

    for (; to - from >= 64; from += 64) {
        struct masks masks = classify_sse2(text + from);
        uint64_t parity = masks.quote &= ~find_escaped(&state, masks.backslash);

#pragma GCC unroll 6
        for (unsigned shift = 1; shift < 64; shift *= 2)
            parity ^= parity << shift;
        for (uint64_t tokens = find_tokens(&state, masks, parity); tokens; tokens &= tokens - 1)
            *out++ = from + (uint32_t)__builtin_ctzll(tokens);
    }
    *shared = state;
    return index_portably(shared, text, from, to, out);
}
#endif

const struct hpu_indexer hpu_indexers[] = {
#ifdef __SSE2__
    {.name = "sse2", .run = index_sse2},
#endif
    {.name = "portable", .run = index_portably},
    {.name = NULL},
};

const struct hpu_indexer *hpu_indexer_choose(void)
{
    const char *wanted = getenv("HPUTRACE_SIMD");

    for (const struct hpu_indexer *indexer = hpu_indexers; wanted && indexer->name; indexer++)
        if (strcmp(wanted, indexer->name) == 0)
            return indexer;
    return hpu_indexers;
}
