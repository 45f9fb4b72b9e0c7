#include "clients/feed/events/layout_groups.h"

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

/* As in layout.c, but `command` is one less: RdUnlock 0, Retire 1, Refill 2, Issue 3. */
struct columns {
    four_words odd; /* Not 0 where there is padding or a pe_reserved. */
    four_words command, valid, sync_id, word, counter;
};

/* A field of up to 32 bits, from bit `low` of each record. */
HPU_INLINE four_words field(const four_words group[4], unsigned low, unsigned width)
{
    four_words bits = group[low / 32] >> low % 32;

    if (low % 32 + width > 32)
        bits |= group[low / 32 + 1] << (32 - low % 32);
    return bits & UINT32_MAX >> (32 - width);
}

HPU_INLINE struct columns split(enum hpu_layout layout, const four_words group[4])
{
    const unsigned shift = layout == HPU_LAYOUT_P28 ? 7 : 0;

    if (layout == HPU_LAYOUT_B16)
        return (struct columns){.odd = group[0] & 0xf8ffff,
                                .command = field(group, 24, 8) - 1,
                                .valid = group[0] & 1 << 18,
                                .sync_id = field(group, 56, 8),
                                .word = group[2],
                                .counter = group[3]};
    return (struct columns){.odd = field(group, 0, 10) | field(group, 98 + shift, 30 - shift),
                            .command = field(group, 31 + shift, 3) - 1,
                            .valid = group[0] & 1 << 12,
                            .sync_id = field(group, 27 + shift, 4),
                            .word = field(group, 34 + shift, 32),
                            .counter = field(group, 66 + shift, 32)};
}

HPU_INLINE size_t decode_as(enum hpu_layout layout, uint64_t *time, const uint8_t *records,
                            size_t count, struct hpu_event *out)
{
    const four_words laps = (four_words){0} + (uint32_t)(*time >> 32);
    four_words latest = {(uint32_t)*time};
    size_t done = 0;

    for (; count - done >= HPU_RECORD_GROUP; done += HPU_RECORD_GROUP) {
        four_words group[HPU_RECORD_GROUP];

#pragma GCC unroll 4
        for (size_t i = 0; i < HPU_RECORD_GROUP; i++)
            group[i] = (four_words)_mm_loadu_si128((const __m128i *)records + done + i);
        transpose(group);

        const struct columns in = split(layout, group);
        const four_words earlier = (four_words)_mm_slli_si128((__m128i)in.counter, 4) | latest;
        const four_words plain =
            (four_words)((in.odd | in.command >> 2) == 0) &
            ~(four_words)((in.word >> HPU_OPCODE_SHIFT == HPU_OP_SYNC_17) | (earlier > in.counter));
        if (_mm_movemask_epi8((__m128i)plain) != 0xffff)
            break;

        const four_words stale = (four_words)((in.command | in.valid) == 2);
        group[0] = in.counter;
        group[1] = laps;
        group[2] = ~stale & in.word;
        group[3] = ((in.command ^ 2) + HPU_REFILL) | (stale & HPU_EVENT_STALE << 8) |
                   (~stale & in.sync_id << 16);
        latest = (four_words)_mm_srli_si128((__m128i)in.counter, 12);
        transpose(group);
#pragma GCC unroll 4
        for (size_t i = 0; i < HPU_RECORD_GROUP; i++)
            _mm_storeu_si128((__m128i *)(out + done + i), (__m128i)group[i]);
    }
    *time = (uint64_t)laps[0] << 32 | latest[0];
    return done;
}

size_t hpu_decode_plain_groups(struct hpu_decoder *decoder, const uint8_t *records, size_t count,
                               struct hpu_event *out)
{
    if (decoder->layout == HPU_LAYOUT_P21)
        return decode_as(HPU_LAYOUT_P21, &decoder->time, records, count, out);
    if (decoder->layout == HPU_LAYOUT_P28)
        return decode_as(HPU_LAYOUT_P28, &decoder->time, records, count, out);
    return decode_as(HPU_LAYOUT_B16, &decoder->time, records, count, out);
}
#else
size_t hpu_decode_plain_groups(struct hpu_decoder *decoder, const uint8_t *records, size_t count,
                               struct hpu_event *out)
{
    (void)decoder, (void)records, (void)count, (void)out;
    return 0;
}
#endif
