/* Each kernel takes whole groups with AVX2 if it can, and the rest with its plain loop. */
#include "hpu/event_sort.h"

#include <string.h>

#include "base/vectors.h"
#include "hpu/program/insn.h"

#define EVENT sizeof(struct hpu_event)

/* Where a kernel's vector part has stopped. */
struct progress {
    size_t done, found;
};

#ifdef HPU_HAS_VECTOR_CODE
#include <immintrin.h>

typedef uint16_t sixteen __attribute__((vector_size(32)));

/* For each choice among eight numbers, the shuffle that puts the chosen first. */
static uint16_t gatherings[256][8] __attribute__((aligned(16)));

__attribute__((constructor)) static void list_gatherings(void)
{
    for (unsigned chosen = 0; chosen < HPU_COUNT(gatherings); chosen++)
        for (unsigned i = 0, count = 0; i < 8; i++)
            if (chosen >> i & 1)
                gatherings[chosen][count++] = (uint16_t)(0x0100 + 0x0202 * i);
}

HPU_VECTOR_CODE HPU_INLINE uint16_t *append(uint16_t *end, __m128i eight, size_t chosen)
{
    _mm_storeu_si128((void *)end, _mm_shuffle_epi8(eight, *(const __m128i *)gatherings[chosen]));
    return end + __builtin_popcountl(chosen);
}

/* The halves of a vector work apart, so one has events 0 to 7 and the other 8 to 15. */
HPU_VECTOR_CODE static struct progress classify_groups(const struct hpu_classifying job)
{
    const __m256i usual_rests =
        job.rests ? _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)job.rests))
                  : _mm256_setzero_si256();
    sixteen places = (sixteen){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * EVENT +
                     (uint16_t)job.place;
    __m256i last = _mm256_set1_epi64x((int64_t)job.time);
    struct progress at = {0};

    for (; at.done + 16 <= job.count; at.done += 16, places += 16 * EVENT) {
        const __m128i_u *const group = (const void *)(job.events + at.done * EVENT);
        __m256i times[4], keys[4], steps[4], opcodes[2], kinds[2], usual[2];

#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            const __m256i even = _mm256_loadu2_m128i(group + 2 * i + 8, group + 2 * i);
            const __m256i odd = _mm256_loadu2_m128i(group + 2 * i + 9, group + 2 * i + 1);

            times[i] = _mm256_unpacklo_epi64(even, odd);
            keys[i] = _mm256_unpackhi_epi32(even, odd);
        }
        last = _mm256_permute2x128_si256(last, times[3], 0x21);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; last = times[i++])
            steps[i] = _mm256_sub_epi64(times[i], _mm256_alignr_epi8(times[i], last, 8));
#pragma GCC unroll 2
        for (size_t i = 0; i < 2; i++) {
            const __m256i rests = _mm256_unpackhi_epi64(keys[2 * i], keys[2 * i + 1]);

            steps[i] = _mm256_packs_epi32(steps[2 * i], steps[2 * i + 1]);
            opcodes[i] = _mm256_srli_epi32(_mm256_unpacklo_epi64(keys[2 * i], keys[2 * i + 1]),
                                           HPU_OPCODE_SHIFT);
            kinds[i] = rests & _mm256_set1_epi32(3);
            usual[i] = _mm256_cmpeq_epi32(
                rests, (__m256i)_mm256_permutevar_ps((__m256)usual_rests, rests));
        }

        /* Narrowed twice with saturation, a step is exact or it is long. */
        const sixteen step = (sixteen)_mm256_packs_epi32(steps[0], steps[1]);
        const sixteen opcode = (sixteen)_mm256_packs_epi32(opcodes[0], opcodes[1]);
        const sixteen kind = (sixteen)_mm256_packs_epi32(kinds[0], kinds[1]), type = opcode >> 4;
        const sixteen unit = (type ^ (~type & 1) << 1) - (sixteen)(opcode == HPU_OP_ST);
        const sixteen entry = places + unit * 4 + (kind - HPU_REFILL) % 4;
        __m256i unusual = (__m256i)((opcode == HPU_OP_SYNC) | (opcode == HPU_OP_SYNC_17) |
                                    (step >= job.usual_step));

        if (job.rests)
            unusual |= ~_mm256_packs_epi32(usual[0], usual[1]);
        memcpy(job.entries + at.done, &entry, sizeof entry);
        memcpy(job.steps + at.done, &step, sizeof step);
        for (uint32_t bits = (uint32_t)_mm256_movemask_epi8(unusual) & 0x55555555; bits;
             bits &= bits - 1)
            job.unusual[at.found++] = (uint16_t)(at.done + (size_t)__builtin_ctz(bits) / 2);
    }
    return at;
}

/* One bit of each of 32 entries. */
HPU_VECTOR_CODE HPU_INLINE uint32_t bits_of(const uint16_t *entries, unsigned bit)
{
    const __m256i_u *const halves = (const void *)entries;
    const __m256i bytes = _mm256_packs_epi16(_mm256_slli_epi16(halves[0], 15 - (int)bit),
                                             _mm256_slli_epi16(halves[1], 15 - (int)bit));

    return (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8));
}

/* Loads may have to wait until the addresses of all earlier stores are known, so the choices are
 * made a round ahead. */
HPU_VECTOR_CODE static size_t sort_groups(const uint16_t *entries, size_t count,
                                          enum hpu_sort_key key, uint16_t *ends[4])
{
    const __m128i others = _mm_set1_epi16((short)~(3 << key));
    const size_t whole = count - count % 8;
    uint16_t *own[4] = {ends[0], ends[1], ends[2], ends[3]};
    uint32_t low = bits_of(entries, key), high = bits_of(entries, key + 1);

    for (size_t done = 0; done < whole; done += 32) {
        const uint32_t present = whole - done < 32 ? (1U << (whole - done)) - 1 : UINT32_MAX;
        const uint32_t choices[4] = {~low & ~high & present, low & ~high & present,
                                     ~low & high & present, low & high & present};
        __m128i groups[4];

        low = bits_of(entries + done + 32, key);
        high = bits_of(entries + done + 32, key + 1);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            groups[i] = _mm_loadu_si128((const void *)(entries + done + 8 * i)) & others;
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++)
            own[i / 4] = append(own[i / 4], groups[i % 4], (uint8_t)(choices[i / 4] >> i % 4 * 8));
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        ends[i] = own[i];
    return whole;
}

HPU_VECTOR_CODE static struct progress keep_groups(const uint16_t *numbers, size_t count,
                                                   uint16_t least, uint16_t *kept)
{
    uint16_t *end = kept;
    size_t done = 0;

    for (; done + 8 <= count; done += 8) {
        const __m128i group = _mm_loadu_si128((const void *)(numbers + done));
        const __m128i wanted =
            _mm_cmpeq_epi16(group, _mm_max_epu16(group, _mm_set1_epi16((short)least)));

        end = append(end, group, (uint8_t)_mm_movemask_epi8(_mm_packs_epi16(wanted, wanted)));
    }
    return (struct progress){.done = done, .found = (size_t)(end - kept)};
}
#endif

size_t hpu_events_classify(const struct hpu_classifying *job)
{
    static const uint8_t units[] = {HPU_UNIT_ALU, HPU_UNIT_ST, HPU_UNIT_LD, HPU_UNIT_PBS};
    const struct hpu_classifying own = *job;
    struct progress at = HPU_WITH_VECTORS(classify_groups(own), (struct progress){0});
    uint64_t time = own.time;

    if (at.done > 0)
        memcpy(&time, own.events + (at.done - 1) * EVENT, sizeof time);
    for (size_t i = at.done; i < own.count; i++) {
        const struct hpu_event event = hpu_event_at(own.events, i);
        const uint32_t rest = hpu_event_rest(&event);
        const size_t unit = units[hpu_insn_get(event.word, HPU_FIELD_TYPE)] +
                            (size_t)(hpu_insn_opcode(event.word) == HPU_OP_ST);

        own.entries[i] = (uint16_t)(own.place + i * EVENT + unit * 4 + (rest - HPU_REFILL) % 4);
        own.steps[i] = (uint16_t)HPU_MIN(event.time - time, HPU_LONG_STEP);
        if (HPU_UNLIKELY(event.time - time >= own.usual_step ||
                         hpu_insn_unit(event.word) == HPU_UNIT_SYNC ||
                         (own.rests && rest != own.rests[rest % 4])))
            own.unusual[at.found++] = (uint16_t)i;
        time = event.time;
    }
    return at.found;
}

void hpu_entries_sort(const uint16_t *entries, size_t count, enum hpu_sort_key key,
                      uint16_t *ends[4])
{
    uint64_t lengths = 0; /* All four, since in memory each would wait for the last. */

    for (size_t i = HPU_WITH_VECTORS(sort_groups(entries, count, key, ends), 0); i < count; i++) {
        const size_t list = entries[i] >> key & 3;

        ends[list][(uint16_t)(lengths >> 16 * list)] = (uint16_t)(entries[i] - (list << key));
        lengths += UINT64_C(1) << 16 * list;
    }
    for (size_t list = 0; list < 4; list++)
        ends[list] += (uint16_t)(lengths >> 16 * list);
}

uint16_t *hpu_keep_at_least(const uint16_t *numbers, size_t count, uint16_t least, uint16_t *kept)
{
    struct progress at =
        HPU_WITH_VECTORS(keep_groups(numbers, count, least, kept), (struct progress){0});

    for (size_t i = at.done; i < count; i++) {
        kept[at.found] = numbers[i];
        at.found += numbers[i] >= least;
    }
    return kept + at.found;
}
