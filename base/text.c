#include "base/text.h"

#include <time.h>

size_t hpu_utf8_next(struct hpu_text text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data;

    if (text.size == 0)
        return 0;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;

    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > text.size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return length;
}

static void skip(struct hpu_text *text, size_t size)
{
    text->data += size;
    text->size -= size;
}

size_t hpu_text_copy(char *out, size_t capacity, struct hpu_text text)
{
    size_t used = 0;

    while (text.size > 0) {
        uint32_t code_point;
        size_t length = hpu_utf8_next(text, &code_point);
        struct hpu_text piece = {text.data, length};

        if (length == 0 || code_point == 0)
            piece = hpu_text_of("\xef\xbf\xbd");
        if (used + piece.size >= capacity)
            break;
        memcpy(out + used, piece.data, piece.size);
        used += piece.size;
        skip(&text, HPU_MAX(length, 1));
    }
    out[used] = '\0';
    return used;
}

/* C1 controls, line separators and the marks that reverse the direction of text. */
static bool is_wide_control(uint32_t c)
{
    return (c >= 0x80 && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

void hpu_text_escape(struct hpu_buf *out, struct hpu_text text)
{
    while (text.size > 0) {
        uint32_t c;
        size_t length = hpu_utf8_next(text, &c);

        if (c == '\n' || c == '\r' || c == '\t')
            hpu_buf_puts(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else if (length == 0 || c < 0x20 || c == 0x7f)
            hpu_buf_printf(out, "\\x%02x", c);
        else if (is_wide_control(c))
            hpu_buf_printf(out, "\\u%04x", c);
        else
            hpu_buf_append(out, text.data, length);
        skip(&text, HPU_MAX(length, 1));
    }
}

static bool digit_at(struct hpu_text text, size_t index)
{
    return index < text.size && text.data[index] >= '0' && text.data[index] <= '9';
}

/* Skips leading zeros and returns how many digits follow. */
static size_t significant_digits(struct hpu_text *text)
{
    size_t count = 0;

    while (text->data[0] == '0' && digit_at(*text, 1))
        skip(text, 1);
    while (digit_at(*text, count))
        count++;
    return count;
}

int hpu_text_compare_natural(struct hpu_text a, struct hpu_text b)
{
    while (a.size > 0 && b.size > 0) {
        size_t length = 1;

        if (digit_at(a, 0) && digit_at(b, 0)) {
            size_t other = significant_digits(&b);

            length = significant_digits(&a);
            if (length != other)
                return length < other ? -1 : 1;
        }
        int order = memcmp(a.data, b.data, length);
        if (order != 0)
            return order;
        skip(&a, length);
        skip(&b, length);
    }
    return (a.size > 0) - (b.size > 0);
}

char *hpu_text_of_time(uint64_t wall_ns, char out[HPU_TIMESTAMP_SIZE])
{
    const time_t seconds = (time_t)(wall_ns / 1000000000);
    struct tm fields;

    strftime(out, HPU_TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S.000000Z", gmtime_r(&seconds, &fields));
    for (uint64_t us = wall_ns / 1000 % 1000000, at = HPU_TIMESTAMP_SIZE - 3; us > 0; us /= 10)
        out[at--] = (char)('0' + us % 10);
    return out;
}
