/* The vector paths turn 64 bytes into one bit mask for each class of byte, and find the strings as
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

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,pclmul,popcnt")))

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

AVX2 HPU_INLINE uint64_t mask_avx2(__m256i matches)
{
    return (uint32_t)_mm256_movemask_epi8(matches);
}

/* Whether each byte equals the table's entry for its low four bits. */
AVX2 HPU_INLINE __m256i among_avx2(__m256i bytes, __m128i table)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_shuffle_epi8(_mm256_set_m128i(table, table), bytes));
}

AVX2 HPU_INLINE struct masks classify_avx2(const uint8_t *block)
{
    const __m128i spaces = _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', 0, 0, '\r', 0, 0);
    const __m128i objects = _mm_setr_epi8(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, ':', '{', ',', '}', 0, 0);
    const __m128i arrays = _mm_setr_epi8(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, '[', 0, ']', 0, 0);
    struct masks masks = {0};

#pragma GCC unroll 2
    for (unsigned at = 0; at < 64; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(block + at));

        masks.space |= mask_avx2(among_avx2(bytes, spaces)) << at;
        masks.punctuation |=
            mask_avx2(_mm256_or_si256(among_avx2(bytes, objects), among_avx2(bytes, arrays))) << at;
        masks.quote |= mask_avx2(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"'))) << at;
        masks.backslash |= mask_avx2(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'))) << at;
    }
    return masks;
}

/* Writes a fixed number of positions, real or not: a loop that ends after the last real one would
 * be mispredicted in every block. */
AVX2 HPU_INLINE void put_positions(uint32_t *out, uint32_t base, uint64_t *tokens, unsigned count)
{
#pragma GCC unroll 16
    for (unsigned i = 0; i < count; i++) {
        uint32_t position = base + (uint32_t)_tzcnt_u64(*tokens);

        __asm__("" : "+r"(position)); /* Gathering these into a vector is slower. */
        out[i] = position;
        *tokens = _blsr_u64(*tokens);
    }
}

AVX2 static uint32_t *index_avx2(struct hpu_index_state *shared, const uint8_t *text, uint32_t from,
                                 uint32_t to, uint32_t *out)
{
    struct hpu_index_state state = *shared;

    for (; to - from >= 64; from += 64) {
        struct masks masks = classify_avx2(text + from);

        if (HPU_UNLIKELY(masks.backslash | state.escaped))
            masks.quote &= ~find_escaped(&state, masks.backslash);

        __m128i parity =
            _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)masks.quote), _mm_set1_epi8(-1), 0);
        uint64_t tokens = find_tokens(&state, masks, (uint64_t)_mm_cvtsi128_si64(parity));
        uint32_t *next = out + _mm_popcnt_u64(tokens);

        put_positions(out, from, &tokens, 14);
        for (out += 14; tokens; out += 8)
            put_positions(out, from, &tokens, 8);
        out = next;
    }
    *shared = state;
    return index_portably(shared, text, from, to, out);
}

static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("popcnt");
}
#endif

const struct hpu_indexer hpu_indexers[] = {
#ifdef __x86_64__
    {"avx2", has_avx2, index_avx2},
    {"sse2", always, index_sse2},
#endif
    {"portable", always, index_portably},
    {.name = NULL},
};

const struct hpu_indexer *hpu_indexer_choose(void)
{
    const char *wanted = getenv("HPUTRACE_SIMD");
    const struct hpu_indexer *best = NULL;

    for (const struct hpu_indexer *indexer = hpu_indexers; indexer->name; indexer++)
        if (indexer->is_supported() && (!best || (wanted && strcmp(wanted, indexer->name) == 0)))
            best = indexer;
    return best;
}
