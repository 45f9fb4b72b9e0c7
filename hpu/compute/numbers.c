#include "hpu/compute/numbers.h"

#include <ctype.h>

#include "base/random.h"

#define DIGITS_A_BYTE (8 / HPU_DIGIT_BITS)

static hpu_number uniform(uint64_t *random)
{
    const hpu_number high = hpu_random(random);

    return high << 64 | hpu_random(random);
}

static hpu_number of_kind(uint64_t *random, unsigned kind, unsigned at, unsigned bits,
                          hpu_number other)
{
    const hpu_number any = uniform(random), bit = (hpu_number)1 << at, below = bit - 1;
    const hpu_number digit = (hpu_number)(1 + hpu_random_below(random, 3)) << (at & ~1U);
    const hpu_number near = hpu_random_below(random, 3) - (hpu_number)1; /* -1, 0 or 1. */

    switch (kind) {
    case 0:
        return any;
    case 1:
        return other + near;
    case 2:
        return other ^ bit;
    case 3:
        return other ^ digit;
    case 4: /* A comparison that this bit decides. */
        return other ^ (bit | (any & below));
    case 5: /* A sum that carries from here to the top, */
        return ~other ^ digit;
    case 6: /* and one that carries from the bottom to here. */
        return -other ^ (any & ~below);
    case 7:
        return bit | (any & below);
    case 8:
        return ~(bit | (any & below));
    case 9:
        return bit | (any & ~below);
    case 10:
        return ~(bit | (any & ~below));
    case 11:
        return bit;
    case 12:
        return ~bit;
    case 13: /* A product that just fits, or just does not. */
        return hpu_number_mask(bits) / HPU_MAX(other, 1) + near;
    case 14:
        return (other >> at) + near;
    default:
        return near;
    }
}

hpu_number hpu_number_draw(uint64_t *random, uint64_t turn, unsigned bits, hpu_number other)
{
    const unsigned at = (unsigned)(turn / HPU_NUMBER_KINDS % bits);

    return of_kind(random, turn % HPU_NUMBER_KINDS, at, bits, other) & hpu_number_mask(bits);
}

/* Each round moves the top bit of a byte's row number to the bottom of its column number, and the
 * other way. */
HPU_INLINE void interleave(const hpu_lanes *from, hpu_lanes *to)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < HPU_LANES / 2; i++) {
        const hpu_lanes a = from[i], b = from[i + HPU_LANES / 2];

        to[2 * i] =
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        to[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                14, 30, 15, 31);
    }
}

/* From 16 numbers of 16 bytes to each of their bytes, the lowest first, in 16 trials. */
static void transpose(const hpu_number *numbers, hpu_lanes bytes[HPU_LANES])
{
    hpu_lanes even[HPU_LANES], odd[HPU_LANES];

    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a number starts at its lowest byte");
    memcpy(even, numbers, sizeof even);
    interleave(even, odd);
    interleave(odd, even);
    interleave(even, odd);
    interleave(odd, bytes);
}

void hpu_numbers_put(struct hpu_port *ports, size_t digits, const hpu_number numbers[HPU_TRIALS])
{
    for (size_t v = 0; v < HPU_VECTORS && digits > 0; v++) {
        hpu_lanes bytes[HPU_LANES];

        transpose(&numbers[v * HPU_LANES], bytes);
        for (size_t i = 0; i < digits; i += DIGITS_A_BYTE) {
            hpu_lanes byte = bytes[i / DIGITS_A_BYTE];

#pragma GCC unroll 4
            for (size_t k = 0; k < DIGITS_A_BYTE; k++, byte >>= HPU_DIGIT_BITS)
                if (i + k < digits)
                    ports[i + k].digit.lanes[v] = byte & 3;
        }
    }
}

bool hpu_numbers_match(const struct hpu_port *ports, size_t digits,
                       const hpu_number numbers[HPU_TRIALS], const struct hpu_digit *counted)
{
    hpu_lanes wrong = {0};

    for (size_t v = 0; v < HPU_VECTORS; v++) {
        hpu_lanes bytes[HPU_LANES], differences = {0};

        transpose(&numbers[v * HPU_LANES], bytes);
        for (size_t i = 0; i < digits; i += DIGITS_A_BYTE) {
            hpu_lanes byte = bytes[i / DIGITS_A_BYTE];

#pragma GCC unroll 4
            for (size_t k = 0; k < DIGITS_A_BYTE; k++, byte >>= HPU_DIGIT_BITS)
                if (i + k < digits)
                    differences |= ports[i + k].digit.lanes[v] ^ (byte & 3);
        }
        wrong |= differences & (hpu_lanes)(counted->lanes[v] != 0);
    }

    uint64_t halves[2];
    _Static_assert(sizeof halves == sizeof wrong, "two words cover the lanes");
    memcpy(halves, &wrong, sizeof halves);
    return (halves[0] | halves[1]) == 0;
}

bool hpu_number_get(const struct hpu_port *ports, size_t digits, unsigned trial, hpu_number *number)
{
    hpu_number sum = 0;
    unsigned all = 0;

    for (size_t i = digits; i-- > 0;) {
        all |= ports[i].digit.in_trial[trial];
        sum = (sum << HPU_DIGIT_BITS) + ports[i].digit.in_trial[trial];
    }
    *number = sum;
    return all <= 3;
}

int hpu_number_parse(const char *text, hpu_number *number, struct hpu_error *err)
{
    const bool hex = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    const char *digits = hex ? text + 2 : text;

    if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%.60s' is not an unsigned integer", text);
    for (*number = 0; *digits; digits++) {
        const int digit = *digits <= '9' ? *digits - '0' : tolower(*digits) - 'a' + 10;

        if (__builtin_mul_overflow(*number, hex ? 16U : 10U, number) ||
            __builtin_add_overflow(*number, (unsigned)digit, number))
            return hpu_fail_as(err, HPU_FAULT_USAGE, "'%.60s' does not fit %d bits", text,
                               HPU_NUMBER_BITS);
    }
    return 0;
}

const char *hpu_number_text(hpu_number number, char out[HPU_NUMBER_TEXT_SIZE])
{
    char *start = out + HPU_NUMBER_TEXT_SIZE - 1;

    *start = '\0';
    do
        *--start = (char)('0' + (int)(number % 10));
    while ((number /= 10) > 0);
    return start;
}
