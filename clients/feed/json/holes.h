/* The values that a stencil's holes stand for.
 *
 * Each function returns the end of what starts at `at`, or NULL if that is not of its kind. They
 * take only what the scanner would. The zeros after the window stop a run of digits. */
#pragma once

#include "clients/feed/json/json.h"

#define HPU_HOLE_ARRAY_DEPTH 4

HPU_INLINE const char *hpu_pass_digits(const char *at)
{
    const char *start = at;

    for (uint64_t others = 0; !others;) {
        uint64_t digits = hpu_json_load(at, 8) ^ UINT64_C(0x3030303030303030);

        others = (digits | (digits + UINT64_C(0x7676767676767676))) & 0x8080808080808080;
        at += others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    }
    return at > start ? at : NULL;
}

HPU_INLINE const char *hpu_pass_decimal(const char *at)
{
    at = hpu_pass_digits(at);
    return at && *at == '.' ? hpu_pass_digits(at + 1) : at;
}

/* From after the opening quote up to the closing one. */
HPU_INLINE const char *hpu_pass_string(const char *at, const char *end)
{
    const char *quote = memchr(at, '"', (size_t)(end - at));

    return quote && quote[-1] != '\\' ? quote : NULL;
}

/* On one line, and of decimals, strings and other such arrays: a tensor's shape, say. */
static inline const char *hpu_pass_array(const char *at, const char *end)
{
    for (unsigned depth = 0;; at += at[1] == ' ' ? 2 : 1) {
        for (; *at == '[' && depth < HPU_HOLE_ARRAY_DEPTH; at++)
            depth++;
        if (depth == 0)
            return NULL;
        if (*at == '"')
            at = (at = hpu_pass_string(at + 1, end)) ? at + 1 : NULL;
        else if (*at != ']')
            at = hpu_pass_decimal(at + (*at == '-'));
        for (; at && *at == ']'; at++)
            if (--depth == 0)
                return at + 1;
        if (!at || *at != ',')
            return NULL;
    }
}

HPU_INLINE const char *hpu_pass_thousandths(const char *at, uint64_t *out)
{
    uint64_t whole, fraction = 0;
    size_t count = hpu_json_digits(at, &whole);

    if (count == 0 || whole >= INT64_MAX / 1000 - 1)
        return NULL;
    at += count;
    if (*at == '.') {
        const char *digit = at + 1;

        if (!(at = hpu_pass_digits(digit)))
            return NULL;
        for (int i = 0; i < 3; i++)
            fraction = fraction * 10 + (digit + i < at ? (uint8_t)(digit[i] - '0') : 0);
        fraction += digit + 3 < at && digit[3] >= '5';
    }
    *out = whole * 1000 + fraction;
    return at;
}
