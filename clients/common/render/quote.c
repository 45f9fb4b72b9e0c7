#include "clients/common/render/quote.h"

#include <ctype.h>

static bool is_printable(char c)
{
    return c >= 0x20 && c < 0x7f;
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static struct hpu_text slice(struct hpu_text text, size_t from, size_t to)
{
    return (struct hpu_text){text.data + from, to - from};
}

void hpu_quote_plain(struct hpu_buf *out, struct hpu_text text)
{
    size_t plain = 0;

    while (plain < text.size && is_printable(text.data[plain]))
        plain++;
    hpu_buf_append(out, text.data, plain);
    if (plain < text.size)
        hpu_text_escape(out, slice(text, plain, text.size));
}

void hpu_quote_json_value(struct hpu_buf *out, const struct hpu_scale *scale,
                          const struct hpu_value *value)
{
    if (value->kind == HPU_TEXT)
        hpu_json_quote(out, value->text);
    else if (value->kind == HPU_NULL)
        hpu_buf_puts(out, "null");
    else if (value->kind == HPU_BOOL)
        hpu_buf_puts(out, value->boolean ? "true" : "false");
    else
        hpu_scale_put(out, scale, value);
}

static bool looks_like_formula(struct hpu_text text)
{
    size_t at = 0;

    while (at < text.size && (text.data[at] == ' ' || text.data[at] == '\n'))
        at++;
    return at < text.size && is_one_of(text.data[at], "=+-@\t");
}

void hpu_quote_csv(struct hpu_buf *out, struct hpu_text text, bool raw)
{
    bool quoted = text.size == 0; /* An empty field is null. */
    size_t start = 0;

    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];

        quoted |= c == ',' || c == ';' || c == '"' || c == '\n' || c == '\t';
    }
    hpu_buf_append(out, "\"", quoted);
    hpu_buf_append(out, "'", !raw && looks_like_formula(text));
    for (size_t i = 0; quoted && i < text.size; i++) {
        if (!is_one_of(text.data[i], "\"\n\t"))
            continue;
        hpu_quote_plain(out, slice(text, start, i));
        hpu_buf_append(out, "\"", text.data[i] == '"');
        hpu_buf_append(out, &text.data[i], 1);
        start = i + 1;
    }
    hpu_quote_plain(out, slice(text, start, text.size));
    hpu_buf_append(out, "\"", quoted);
}

/* An underscore between letters starts no emphasis, and names are full of them. */
static bool is_inside_word(struct hpu_text text, size_t at)
{
    return at > 0 && at + 1 < text.size && isalnum((unsigned char)text.data[at - 1]) &&
           isalnum((unsigned char)text.data[at + 1]);
}

void hpu_quote_markdown(struct hpu_buf *out, struct hpu_text text)
{
    size_t start = 0;

    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];

        if (!is_one_of(c, "<>&\\|`*_[]~$#") || (c == '_' && is_inside_word(text, i)))
            continue;
        hpu_quote_plain(out, slice(text, start, i));
        start = i + 1;
        if (is_one_of(c, "<>&"))
            hpu_buf_puts(out, c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;");
        else
            hpu_buf_append(out, (char[]){'\\', c}, 2);
    }
    hpu_quote_plain(out, slice(text, start, text.size));
}
