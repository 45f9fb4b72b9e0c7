/* Sixteen records of sixteen bytes, as four vectors of one field each. */
#pragma once

#include "base/vectors.h"
#include "hpu/event.h"

#ifdef HPU_HAS_VECTOR_CODE
#include <immintrin.h>

#define HPU_LANES 16

typedef uint32_t hpu_lanes __attribute__((vector_size(4 * HPU_LANES)));

/* With an event's names. `rest` is its kind, flags and sync_id. */
struct hpu_event_lanes {
    hpu_lanes time_low, time_high, word, rest;
};

#define HPU_LANES_INLINE HPU_VECTOR_CODE HPU_INLINE

/* These give a bit for each lane. */
#define HPU_LANES_ARE(relation, a, b) \
    _mm512_cmp##relation##_epu32_mask((__m512i)(a), (__m512i)((hpu_lanes){0} + (b)))

/* Picks by number from the 32 lanes of `a` and `b`. */
HPU_LANES_INLINE hpu_lanes hpu_lanes_pick(hpu_lanes a, hpu_lanes b, hpu_lanes numbers)
{
    return (hpu_lanes)_mm512_permutex2var_epi32((__m512i)a, (__m512i)numbers, (__m512i)b);
}

HPU_LANES_INLINE hpu_lanes hpu_lanes_load(const void *from)
{
    return (hpu_lanes)_mm512_loadu_si512(from);
}

/* Each lane gets the one before it, and the first gets the last of `earlier`. */
HPU_LANES_INLINE hpu_lanes hpu_lanes_previous(hpu_lanes lanes, hpu_lanes earlier)
{
    return (hpu_lanes)_mm512_alignr_epi32((__m512i)lanes, (__m512i)earlier, HPU_LANES - 1);
}

/* Stores the chosen lanes side by side and returns their number. It may overwrite all sixteen. */
HPU_LANES_INLINE size_t hpu_lanes_append(uint32_t *to, __mmask16 chosen, hpu_lanes lanes)
{
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32((__m512i)lanes, chosen, (__m512i)lanes));
    return (size_t)__builtin_popcount(chosen);
}

#define HPU_LOW_HALVES ((hpu_lanes){0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23})

HPU_LANES_INLINE struct hpu_event_lanes hpu_event_lanes_load(const void *records)
{
    const hpu_lanes two_fields = {0, 4, 8, 12, 16, 20, 24, 28, 1, 5, 9, 13, 17, 21, 25, 29};
    const uint8_t *bytes = records;
    const hpu_lanes a = hpu_lanes_load(bytes), b = hpu_lanes_load(bytes + 64);
    const hpu_lanes c = hpu_lanes_load(bytes + 128), d = hpu_lanes_load(bytes + 192);
    const hpu_lanes fronts[] = {hpu_lanes_pick(a, b, two_fields), hpu_lanes_pick(c, d, two_fields)};
    const hpu_lanes backs[] = {hpu_lanes_pick(a, b, two_fields + 2),
                               hpu_lanes_pick(c, d, two_fields + 2)};

    return (struct hpu_event_lanes){hpu_lanes_pick(fronts[0], fronts[1], HPU_LOW_HALVES),
                                    hpu_lanes_pick(fronts[0], fronts[1], HPU_LOW_HALVES + 8),
                                    hpu_lanes_pick(backs[0], backs[1], HPU_LOW_HALVES),
                                    hpu_lanes_pick(backs[0], backs[1], HPU_LOW_HALVES + 8)};
}

HPU_LANES_INLINE void hpu_event_lanes_store(void *records, struct hpu_event_lanes lanes)
{
    const hpu_lanes four_records = {0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27};
    uint8_t *bytes = records;

#pragma GCC unroll 2
    for (uint32_t half = 0; half < 2; half++, bytes += 128) {
        const hpu_lanes front =
            hpu_lanes_pick(lanes.time_low, lanes.time_high, HPU_LOW_HALVES + 8 * half);
        const hpu_lanes back = hpu_lanes_pick(lanes.word, lanes.rest, HPU_LOW_HALVES + 8 * half);

        _mm512_storeu_si512(bytes, (__m512i)hpu_lanes_pick(front, back, four_records));
        _mm512_storeu_si512(bytes + 64, (__m512i)hpu_lanes_pick(front, back, four_records + 4));
    }
}
#endif
