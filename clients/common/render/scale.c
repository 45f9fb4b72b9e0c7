#include "clients/common/render/scale.h"

#include <math.h>
#include <stdio.h>

#include "base/digits.h"

/* Where a quotient does not end, one cycle still spans this many steps of the last decimal. */
#define RESOLUTION 10000

typedef unsigned __int128 wide;

const char *const hpu_time_unit_names[] = {"cycles", "ns", "us", "ms", "s", NULL};

static void reduce(struct hpu_scale *scale)
{
    uint64_t a = scale->divisor, b = scale->multiplier;

    while (b != 0) {
        uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    scale->multiplier /= a;
    scale->divisor /= a;
}

struct hpu_scale hpu_scale_for(enum hpu_column_type type, enum hpu_time_unit unit, double freq_mhz)
{
    const uint64_t hz = freq_mhz >= 1e-3 && freq_mhz <= 1e6 ? (uint64_t)llround(freq_mhz * 1e6) : 0;
    const uint64_t per_second[] = {hz, 1000000000, 1000000, 1000, 1};
    const enum hpu_time_unit own = type == HPU_TYPE_CYCLES ? HPU_IN_CYCLES : HPU_IN_NS;

    if (type != HPU_TYPE_CYCLES && type != HPU_TYPE_NANOSECONDS)
        return (struct hpu_scale){.multiplier = 1, .divisor = 1};
    if (unit == own || !per_second[own] || !per_second[unit])
        return (struct hpu_scale){.multiplier = 1, .divisor = 1, .unit = hpu_time_unit_names[own]};

    struct hpu_scale scale = {.multiplier = per_second[unit],
                              .divisor = per_second[own],
                              .unit = hpu_time_unit_names[unit],
                              .uses_clock = own == HPU_IN_CYCLES || unit == HPU_IN_CYCLES};
    reduce(&scale);
    while (scale.divisor > 1 && scale.multiplier / scale.divisor < RESOLUTION) {
        scale.multiplier *= 10;
        scale.decimals++;
        reduce(&scale);
    }
    return scale;
}

static uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;

    while (exponent-- > 0)
        power *= 10;
    return power;
}

double hpu_scale_apply(const struct hpu_scale *scale, const struct hpu_value *value)
{
    return (double)((long double)hpu_value_number(value) * scale->multiplier / scale->divisor /
                    power_of_ten(scale->decimals));
}

static wide divide_rounding(wide dividend, wide divisor)
{
    if (divisor == 1)
        return dividend;
    dividend += divisor / 2;
    return (dividend | divisor) >> 64 ? dividend / divisor : (uint64_t)dividend / (uint64_t)divisor;
}

bool hpu_scale_figures(const struct hpu_scale *scale, const struct hpu_array *array, size_t count,
                       int64_t *figures)
{
    const uint64_t multiplier = scale->multiplier, divisor = scale->divisor;
    wide bits = 0;

    for (size_t row = 0; row < count; row++) {
        const bool negative = array->kinds[row] == HPU_NEGATIVE;
        const uint64_t size = negative ? -array->values[row] : array->values[row];
        const wide figure = divide_rounding((wide)size * multiplier, divisor);

        bits |= figure;
        figures[row] = (int64_t)(negative ? -figure : figure);
    }
    return bits <= INT64_MAX;
}

/* Writes backwards from `end`, two digits to a division, and returns the first. None for 0. */
static char *spell(char *end, wide figure)
{
    static const char pairs[] =
        "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
        "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
        "8081828384858687888990919293949596979899";

    for (; HPU_UNLIKELY(figure >> 64); figure /= 10)
        *--end = (char)('0' + figure % 10);

    uint64_t rest = (uint64_t)figure;
    for (; rest >= 10; rest /= 100)
        end = memcpy(end - 2, pairs + 2 * (rest % 100), 2);
    if (rest > 0)
        *--end = (char)('0' + rest);
    return end;
}

static void put_fixed(struct hpu_buf *out, wide figure, unsigned decimals)
{
    enum { MOST = 48 }; /* Copying that many, a constant, is quicker than copying what is needed. */
    char digits[2 * MOST];
    char *const point = digits + MOST - decimals;

    memset(digits, '0', MOST);

    const char *first = spell(digits + MOST, figure);
    first = HPU_MIN(first, point - 1);

    uint8_t *at =
        (uint8_t *)memcpy(hpu_buf_reserve(out, 2 * MOST + 1), first, MOST) + (point - first);
    *at = '.';
    memcpy(at + 1, point, MOST);
    out->size = (size_t)(at - out->data) + (decimals ? 1 + decimals : 0);
}

/* `decimals` is at most the scale's. */
static void put_integer(struct hpu_buf *out, const struct hpu_scale *scale,
                        const struct hpu_value *value, unsigned decimals)
{
    const bool negative = value->kind == HPU_NEGATIVE;
    const wide figure =
        divide_rounding((wide)(negative ? -value->uint : value->uint) * scale->multiplier,
                        (wide)scale->divisor * power_of_ten(scale->decimals - decimals));

    if (negative)
        hpu_buf_puts(out, "-");
    put_fixed(out, figure, decimals);
}

static void put_real(struct hpu_buf *out, double real)
{
    char digits[32];

    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, real);
        if (strtod(digits, NULL) == real)
            break;
    }
    hpu_buf_puts(out, digits);
}

__attribute__((noinline)) static void
put_trimmed(struct hpu_buf *out, const struct hpu_scale *scale, const struct hpu_value *value)
{
    put_integer(out, scale, value, scale->decimals);
    if (scale->decimals > 0) {
        while (out->data[out->size - 1] == '0')
            out->size--;
        out->size -= out->data[out->size - 1] == '.';
    }
}

/* A listing has millions of these, and nearly all fit 64 bits and eight decimals. */
void hpu_scale_put_uint(struct hpu_buf *out, const struct hpu_scale *scale, uint64_t value)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    const unsigned decimals = scale->decimals;
    const wide product = (wide)value * scale->multiplier + scale->divisor / 2;

    if (HPU_UNLIKELY(product >> 64 || decimals > 8)) {
        put_trimmed(out, scale, &(struct hpu_value){.kind = HPU_UINT, .uint = value});
        return;
    }

    const uint64_t figure =
        scale->divisor > 1 ? (uint64_t)product / scale->divisor : (uint64_t)product;
    uint8_t *at = hpu_buf_reserve(out, 2 * HPU_DIGITS_ROOM);
    if (decimals == 0)
        at = hpu_digits_whole(at, figure);
    else
        at = hpu_digits_fraction(hpu_digits_whole(at, figure / powers[decimals]),
                                 figure % powers[decimals] * powers[8 - decimals]);
    out->size = (size_t)(at - out->data);
}

void hpu_scale_put(struct hpu_buf *out, const struct hpu_scale *scale,
                   const struct hpu_value *value)
{
    if (value->kind == HPU_UINT)
        hpu_scale_put_uint(out, scale, value->uint);
    else if (value->kind == HPU_REAL)
        put_real(out, hpu_scale_apply(scale, value));
    else
        put_trimmed(out, scale, value);
}

void hpu_scale_put_rounded(struct hpu_buf *out, const struct hpu_scale *scale,
                           const struct hpu_value *value, unsigned decimals)
{
    struct hpu_value whole;

    /* Or a tie could round one way as a minimum and the other way as an average. */
    if (value->kind == HPU_REAL && fabs(value->real) < 0x1p53 &&
        value->real == floor(value->real)) {
        whole = hpu_int((int64_t)value->real);
        value = &whole;
    }
    if (value->kind == HPU_REAL) {
        hpu_buf_printf(out, "%.*f", (int)decimals, hpu_scale_apply(scale, value));
        return;
    }
    put_integer(out, scale, value, HPU_MIN(decimals, scale->decimals));
    for (unsigned written = scale->decimals; written < decimals; written++)
        hpu_buf_puts(out, written == 0 ? ".0" : "0");
}
