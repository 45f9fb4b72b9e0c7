/* Sixteen records of sixteen bytes, as four vectors of one field each. */
#pragma once

#include "base/vectors.h"
#include "hpu/event.h"

#ifdef HPU_HAS_VECTOR_CODE
#include <immintrin.h>

#define HPU_VECTOR_LENGTH 16

typedef uint32_t hpu_vector __attribute__((vector_size(4 * HPU_VECTOR_LENGTH)));

/* With an event's names. `rest` is its kind, flags and sync_id. */
struct hpu_event_vectors {
    hpu_vector time_low, time_high, word, rest;
};

#define HPU_VECTOR_INLINE HPU_VECTOR_CODE HPU_INLINE

/* These give a bit for each element. */
#define HPU_VECTOR_ARE(relation, a, b) \
    _mm512_cmp##relation##_epu32_mask((__m512i)(a), (__m512i)((hpu_vector){0} + (b)))

/* Picks by number from the 32 elements of `a` and `b`. */
HPU_VECTOR_INLINE hpu_vector hpu_vector_pick(hpu_vector a, hpu_vector b, hpu_vector numbers)
{
    return (hpu_vector)_mm512_permutex2var_epi32((__m512i)a, (__m512i)numbers, (__m512i)b);
}

HPU_VECTOR_INLINE hpu_vector hpu_vector_load(const void *from)
{
    return (hpu_vector)_mm512_loadu_si512(from);
}

/* Each element gets the one before it, and the first gets the last of `earlier`. */
HPU_VECTOR_INLINE hpu_vector hpu_vector_previous(hpu_vector elements, hpu_vector earlier)
{
    return (hpu_vector)_mm512_alignr_epi32((__m512i)elements, (__m512i)earlier,
                                           HPU_VECTOR_LENGTH - 1);
}

/* Stores the chosen elements side by side and returns their number. It may overwrite all sixteen.
 */
HPU_VECTOR_INLINE size_t hpu_vector_append(uint32_t *to, __mmask16 chosen, hpu_vector elements)
{
    _mm512_storeu_si512(to,
                        _mm512_mask_compress_epi32((__m512i)elements, chosen, (__m512i)elements));
    return (size_t)__builtin_popcount(chosen);
}

#define HPU_LOW_HALVES ((hpu_vector){0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23})

HPU_VECTOR_INLINE struct hpu_event_vectors hpu_event_vectors_load(const void *records)
{
    const hpu_vector two_fields = {0, 4, 8, 12, 16, 20, 24, 28, 1, 5, 9, 13, 17, 21, 25, 29};
    const uint8_t *bytes = records;
    const hpu_vector a = hpu_vector_load(bytes), b = hpu_vector_load(bytes + 64);
    const hpu_vector c = hpu_vector_load(bytes + 128), d = hpu_vector_load(bytes + 192);
    const hpu_vector fronts[] = {hpu_vector_pick(a, b, two_fields),
                                 hpu_vector_pick(c, d, two_fields)};
    const hpu_vector backs[] = {hpu_vector_pick(a, b, two_fields + 2),
                                hpu_vector_pick(c, d, two_fields + 2)};

    return (struct hpu_event_vectors){hpu_vector_pick(fronts[0], fronts[1], HPU_LOW_HALVES),
                                      hpu_vector_pick(fronts[0], fronts[1], HPU_LOW_HALVES + 8),
                                      hpu_vector_pick(backs[0], backs[1], HPU_LOW_HALVES),
                                      hpu_vector_pick(backs[0], backs[1], HPU_LOW_HALVES + 8)};
}

HPU_VECTOR_INLINE void hpu_event_vectors_store(void *records, struct hpu_event_vectors events)
{
    const hpu_vector four_records = {0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27};
    uint8_t *bytes = records;

#pragma GCC unroll 2
    for (uint32_t half = 0; half < 2; half++, bytes += 128) {
        const hpu_vector front =
            hpu_vector_pick(events.time_low, events.time_high, HPU_LOW_HALVES + 8 * half);
        const hpu_vector back =
            hpu_vector_pick(events.word, events.rest, HPU_LOW_HALVES + 8 * half);

        _mm512_storeu_si512(bytes, (__m512i)hpu_vector_pick(front, back, four_records));
        _mm512_storeu_si512(bytes + 64, (__m512i)hpu_vector_pick(front, back, four_records + 4));
    }
}
#endif
