/* Decimal digits, eight at a time and with no branch on each. Both writers may touch 24 bytes, and
 * return the end of what counts. */
#pragma once

#include <string.h>

#include "base/util.h"

#define HPU_DIGITS_ROOM 24
#define HPU_EIGHT_DIGITS 100000000

/* The digits of a number below 10^8, a byte each, the first in the lowest. Each step splits every
 * lane in two, by a multiplication that stands for a division. */
static inline uint64_t hpu_digits_of(uint64_t number)
{
    const uint64_t fours = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    const uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = pairs * 103 >> 10 & 0xf000f000f000f;

    return tens | (pairs - 10 * tens) << 8;
}

static inline uint8_t *hpu_digits_put(uint8_t *out, uint64_t digits, unsigned count)
{
    digits |= 0x3030303030303030;
    memcpy(out, &digits, sizeof digits);
    return out + count;
}

HPU_INLINE uint8_t *hpu_digits_whole(uint8_t *out, uint64_t number)
{
    uint64_t later[2];
    unsigned count = 0;

    for (; number >= HPU_EIGHT_DIGITS; number /= HPU_EIGHT_DIGITS)
        later[count++] = number % HPU_EIGHT_DIGITS;

    const uint64_t first = hpu_digits_of(number);
    const unsigned zeros = (unsigned)__builtin_ctzll(first | UINT64_C(1) << 56) / 8;
    out = hpu_digits_put(out, first >> 8 * zeros, 8 - zeros);
    while (count > 0)
        out = hpu_digits_put(out, hpu_digits_of(later[--count]), 8);
    return out;
}

/* A point and a fraction of 10^8, with no zeros at its end. Nothing for 0. */
static inline uint8_t *hpu_digits_fraction(uint8_t *out, uint64_t fraction)
{
    const uint64_t digits = hpu_digits_of(fraction);

    *out = '.';
    return hpu_digits_put(out + 1, digits, 8 - (unsigned)__builtin_clzll(digits | 1) / 8) -
           (fraction ? 0 : 2);
}
