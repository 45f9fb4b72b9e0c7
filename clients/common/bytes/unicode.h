/* From UTF-16 units, as in JSON's \u escapes, to UTF-8. */
#pragma once

#include "base/util.h"

static inline bool hpu_is_high_surrogate(uint32_t unit)
{
    return (unit & 0xfc00) == 0xd800;
}

/* Makes the high surrogate in `code` a code point, if `low` is its other half. */
static inline bool hpu_join_surrogates(uint32_t *code, uint32_t low)
{
    if ((low & 0xfc00) != 0xdc00)
        return false;
    *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
    return true;
}

/* Writes up to four bytes and returns their number. A lone surrogate becomes U+FFFD. */
static inline size_t hpu_utf8_put(uint8_t *out, uint32_t code)
{
    if (code < 0x80) {
        *out = (uint8_t)code;
        return 1;
    }
    if (code >= 0xd800 && code < 0xe000)
        code = 0xfffd;

    size_t length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (uint8_t)(0x80 | (code & 0x3f));
    out[0] = (uint8_t)(0xf00U >> length | code);
    return length;
}

/* The value of a hexadecimal digit, or -1. */
static inline int hpu_hex_digit(int c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}
