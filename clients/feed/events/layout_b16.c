#include "clients/feed/events/layout_b16.h"

#include "hpu/program/insn.h"

#ifdef __SSE2__
#include <emmintrin.h>

typedef uint32_t four_words __attribute__((vector_size(16)));

/* Four records of four words become four columns, and back. */
HPU_INLINE void transpose(four_words rows[4])
{
    __m128i a = _mm_unpacklo_epi32((__m128i)rows[0], (__m128i)rows[1]);
    __m128i b = _mm_unpackhi_epi32((__m128i)rows[0], (__m128i)rows[1]);
    __m128i c = _mm_unpacklo_epi32((__m128i)rows[2], (__m128i)rows[3]);
    __m128i d = _mm_unpackhi_epi32((__m128i)rows[2], (__m128i)rows[3]);

    rows[0] = (four_words)_mm_unpacklo_epi64(a, c);
    rows[1] = (four_words)_mm_unpackhi_epi64(a, c);
    rows[2] = (four_words)_mm_unpacklo_epi64(b, d);
    rows[3] = (four_words)_mm_unpackhi_epi64(b, d);
}

size_t hpu_decode_plain_b16(const uint8_t *records, size_t count, uint64_t *time,
                            struct hpu_event *out)
{
    const four_words laps = (four_words){0} + (uint32_t)(*time >> 32);
    four_words latest = {(uint32_t)*time};
    size_t done = 0;

    for (; count - done >= HPU_B16_GROUP; done += HPU_B16_GROUP) {
        four_words group[HPU_B16_GROUP];

#pragma GCC unroll 4
        for (size_t i = 0; i < HPU_B16_GROUP; i++)
            group[i] = (four_words)_mm_loadu_si128((const __m128i *)records + done + i);
        transpose(group);

        /* The command less one, above the state: RdUnlock 0, Retire 1, Refill 2, Issue 3. */
        four_words head = (group[0] >> 16) - 0x100, word = group[2], counter = group[3];
        four_words earlier = (four_words)_mm_slli_si128((__m128i)counter, 4) | latest;
        four_words plain =
            (four_words)(((head & ~0x307U) | group[0] << 16) == 0) &
            ~(four_words)((word >> HPU_OPCODE_SHIFT == HPU_OP_SYNC_17) | (earlier > counter));
        if (_mm_movemask_epi8((__m128i)plain) != 0xffff)
            break;

        four_words stale = (four_words)((head & 0x304) == 0x200),
                   kind = (head >> 8 ^ 2) + HPU_REFILL;
        group[3] = kind | (stale & HPU_EVENT_STALE << 8) | (~stale & group[1] >> 24 << 16);
        group[2] = ~stale & word;
        group[1] = laps;
        group[0] = counter;
        latest = (four_words)_mm_srli_si128((__m128i)counter, 12);
        transpose(group);
#pragma GCC unroll 4
        for (size_t i = 0; i < HPU_B16_GROUP; i++)
            _mm_storeu_si128((__m128i *)(out + done + i), (__m128i)group[i]);
    }
    *time = (uint64_t)laps[0] << 32 | latest[0];
    return done;
}
#else
size_t hpu_decode_plain_b16(const uint8_t *records, size_t count, uint64_t *time,
                            struct hpu_event *out)
{
    (void)records, (void)count, (void)time, (void)out;
    return 0;
}
#endif
