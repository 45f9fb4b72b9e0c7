#include "clients/feed/profiles/decimal.h"

#include "clients/feed/json/json.h"

#define NUMBER_SIZE 64

struct number {
    char text[NUMBER_SIZE]; /* Without what can only be decoration. */
    unsigned mark;
    bool ambiguous;
};

/* Spaces of several widths and apostrophes group digits; ="..." and ' keep a cell as text. */
static bool is_decoration(uint32_t code)
{
    return code == ' ' || code == '\'' || code == '=' || code == '"' || code == 0xa0 ||
           code == 0x2009 || code == 0x2019 || code == 0x202f;
}

uint32_t hpu_take_plain_character(struct hpu_text *text)
{
    uint32_t code = (uint8_t)text->data[0], wide;
    size_t length = code < 0x80 ? 0 : hpu_utf8_next(*text, &wide);

    if (length > 0)
        code = wide >= 0xff01 && wide <= 0xff5e ? wide - 0xff01 + '!' : wide;
    length = HPU_MAX(length, 1);
    *text = (struct hpu_text){text->data + length, text->size - length};
    return code;
}

static bool strip(struct hpu_text text, char *out)
{
    size_t size = 0;

    while (text.size > 0) {
        uint32_t code = hpu_take_plain_character(&text);

        if (is_decoration(code))
            continue;
        if (code == 0 || code >= 0x80 || size == NUMBER_SIZE - 1)
            return false;
        out[size++] = (char)code;
    }
    out[size] = '\0';
    return true;
}

static unsigned mark_of(char separator)
{
    return separator == '.' ? HPU_DECIMAL_POINT : HPU_DECIMAL_COMMA;
}

static bool is_group(const char *separator)
{
    return strspn(separator + 1, "0123456789") == 3 && (separator[4] | 0x20) != 'e';
}

static bool examine(struct hpu_text text, struct number *number)
{
    *number = (struct number){0};
    if (!strip(text, number->text))
        return false;

    const char *digits = number->text + strspn(number->text, "+-");
    const char *first = strpbrk(digits, ".,"), *last = first;

    if (digits[strspn(digits, "0123456789.,eE+-")])
        return false;
    if (!first)
        return true;
    for (const char *next; (next = strpbrk(last + 1, ".,"));)
        last = next;
    if (first != last)
        number->mark = *first != *last ? mark_of(*last) : mark_of(*last == '.' ? ',' : '.');
    else if (is_group(first) && first > digits && first <= digits + 3 && *digits != '0')
        number->ambiguous = true;
    else
        number->mark = mark_of(*first);
    return true;
}

unsigned hpu_decimal_mark_of(struct hpu_text text)
{
    struct number number;

    return examine(text, &number) ? number.mark : 0;
}

bool hpu_decimal_is_ambiguous(struct hpu_text text)
{
    struct number number;

    return examine(text, &number) && number.ambiguous;
}

bool hpu_decimal_read(struct hpu_text text, unsigned mark, int scale, int64_t *out)
{
    struct number number;
    char plain[NUMBER_SIZE];
    size_t size = 0;

    if (!examine(text, &number))
        return false;
    mark = number.ambiguous ? mark : number.mark;
    for (const char *at = number.text; *at; at++) {
        if (*at != '.' && *at != ',')
            plain[size++] = *at;
        else if (mark_of(*at) == mark)
            plain[size++] = '.';
        else if (!is_group(at))
            return false;
    }
    return hpu_json_scaled((struct hpu_text){plain, size}, scale, out);
}
