/* The meaning of the scanner's raw strings and numbers. No number passes through a double. */
#include "clients/common/bytes/unicode.h"
#include "clients/feed/json/json.h"

/* Reads \uXXXX. */
static bool read_unit(const char *at, const char *end, uint32_t *unit)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = hpu_hex_digit(at[i]);

        if (digit < 0)
            return false;
        *unit = *unit << 4 | (uint32_t)digit;
    }
    return true;
}

/* Returns the length of the escape at `at`; 0 if it is none. */
static size_t read_escape(const char *at, const char *end, uint32_t *code)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - at > 1 && at[1] ? strchr(letters, at[1]) : NULL;
    uint32_t low;

    if (letter) {
        *code = (uint8_t)meanings[letter - letters];
        return 2;
    }
    if (!read_unit(at, end, code))
        return 0;
    return hpu_is_high_surrogate(*code) && read_unit(at + 6, end, &low) &&
                   hpu_join_surrogates(code, low)
               ? 12
               : 6;
}

bool hpu_json_unescape(struct hpu_text raw, struct hpu_buf *out)
{
    const char *at = raw.data, *end = raw.data + raw.size;
    const size_t start = out->size;
    bool clean = true;

    for (const char *escape; at < end && (escape = memchr(at, '\\', (size_t)(end - at)));) {
        uint32_t code;
        size_t length = read_escape(escape, end, &code);

        if (length == 0) {
            out->size = start;
            hpu_buf_append(out, raw.data, raw.size);
            return false;
        }
        clean = clean && (code < 0xd800 || code >= 0xe000);
        hpu_buf_append(out, at, (size_t)(escape - at));
        uint8_t *place = hpu_buf_reserve(out, 4);
        out->size += hpu_utf8_put(place, code);
        at = escape + length;
    }
    hpu_buf_append(out, at, (size_t)(end - at));
    return clean;
}

struct decimal {
    bool negative;
    const char *digits, *end; /* Perhaps with a point among them. */
    int64_t whole_digits;     /* How many precede the point, once the exponent has moved it. */
};

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

/* Returns whether the sign was a minus. */
static bool take_sign(const char **at, const char *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static bool parse_decimal(struct hpu_text text, struct decimal *number)
{
    const char *at = text.data, *end = text.data + text.size;

    number->negative = take_sign(&at, end);
    for (number->digits = at; is_digit(at, end);)
        at++;
    number->whole_digits = at - number->digits;
    if (at < end && *at == '.' && (number->whole_digits > 0 || is_digit(at + 1, end)))
        for (at++; is_digit(at, end);)
            at++;
    number->end = at;
    if (at == number->digits)
        return false;
    if (at < end && (*at | 0x20) == 'e') {
        int64_t exponent = 0;

        at++;
        bool negative = take_sign(&at, end);
        if (!is_digit(at, end))
            return false;
        for (; is_digit(at, end); at++)
            exponent = HPU_MIN(exponent * 10 + (*at - '0'), INT32_MAX);
        number->whole_digits += negative ? -exponent : exponent;
    }
    return at == end;
}

enum remainder { EXACT, BELOW_HALF, FROM_HALF };

/* The whole part of the magnitude. False if it overflows. */
static bool truncate_decimal(const struct decimal *number, uint64_t *out, enum remainder *remainder)
{
    int64_t left = number->whole_digits;
    uint64_t value = 0;

    *remainder = EXACT;
    for (const char *at = number->digits; at < number->end && *remainder == EXACT; at++) {
        if (*at == '.')
            continue;
        if (left <= 0 && *at != '0')
            *remainder = left == 0 && *at >= '5' ? FROM_HALF : BELOW_HALF;
        if (left-- > 0 && (__builtin_mul_overflow(value, 10, &value) ||
                           __builtin_add_overflow(value, *at - '0', &value)))
            return false;
    }
    for (; left > 0 && value > 0; left--)
        if (__builtin_mul_overflow(value, 10, &value))
            return false;
    *out = value;
    return true;
}

struct hpu_text hpu_json_trim(struct hpu_text text)
{
    for (; text.size > 0 && hpu_json_is_space(text.data[0]); text.size--)
        text.data++;
    while (text.size > 0 && hpu_json_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool hpu_json_scaled(struct hpu_text number, int scale, int64_t *out)
{
    struct decimal decimal;
    enum remainder remainder;
    uint64_t value;

    if (!parse_decimal(hpu_json_trim(number), &decimal))
        return false;
    decimal.whole_digits += scale;
    if (!truncate_decimal(&decimal, &value, &remainder) ||
        value > (uint64_t)INT64_MAX - (remainder == FROM_HALF))
        return false;
    value += remainder == FROM_HALF;
    *out = decimal.negative ? -(int64_t)value : (int64_t)value;
    return true;
}

static bool parse_hex(struct hpu_text digits, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = hpu_hex_digit(digits.data[i]);

        if (digit < 0 || *out >> 60)
            return false;
        *out = *out << 4 | (uint64_t)digit;
    }
    return true;
}

bool hpu_json_whole(struct hpu_text number, uint64_t *out)
{
    struct decimal decimal;
    enum remainder remainder;

    number = hpu_json_trim(number);
    if (number.size > 2 && number.data[0] == '0' && (number.data[1] | 0x20) == 'x')
        return parse_hex((struct hpu_text){number.data + 2, number.size - 2}, out);
    return parse_decimal(number, &decimal) && truncate_decimal(&decimal, out, &remainder) &&
           remainder == EXACT && (!decimal.negative || *out == 0);
}
