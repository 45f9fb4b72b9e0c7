#include "base/json_writer.h"

#include "base/digits.h"

void hpu_json_new_line(struct hpu_json_writer *json)
{
    if (json->same_line) {
        json->same_line = false;
        return;
    }

    const size_t indent = json->gap ? json->gap - 1 : 2 * (size_t)json->depth;
    uint8_t *at = hpu_buf_reserve(json->out, 2 + indent);

    *at = ',';
    at += json->comma_due;
    *at = '\n';
    memset(at + 1, ' ', indent);
    json->out->size += json->comma_due + 1 + indent;
    json->comma_due = false;
    json->gap = 0;
}

HPU_INLINE void open_level(struct hpu_json_writer *json, const char *key, bool array)
{
    hpu_buf_append(hpu_json_put(json, key), array ? "[" : "{", 1);
    json->arrays = json->arrays << 1 | array;
    json->depth++;
    json->comma_due = false;
}

void hpu_json_open_object(struct hpu_json_writer *json, const char *key)
{
    open_level(json, key, false);
}

void hpu_json_open_array(struct hpu_json_writer *json, const char *key)
{
    open_level(json, key, true);
}

void hpu_json_close(struct hpu_json_writer *json)
{
    json->depth--;
    if (json->gap || (json->layout == HPU_JSON_INDENTED && json->comma_due)) {
        json->comma_due = false;
        hpu_json_new_line(json);
    }
    hpu_buf_append(json->out, json->arrays & 1 ? "]" : "}", 1);
    json->arrays >>= 1;
    json->comma_due = true;
}

void hpu_json_close_to(struct hpu_json_writer *json, unsigned depth)
{
    while (json->depth > depth)
        hpu_json_close(json);
}

/* Returns how many bytes it took. Apart, so that plain text pays nothing for it. */
__attribute__((noinline)) static size_t put_character(struct hpu_buf *out, struct hpu_text text)
{
    uint32_t c;
    size_t length = hpu_utf8_next(text, &c);

    if (length == 0)
        hpu_buf_puts(out, "\\ufffd");
    else if (c == '"' || c == '\\' || c == '\n')
        hpu_buf_printf(out, "\\%c", c == '\n' ? 'n' : (int)c);
    else if (c < 0xa0 || (c >= 0x2028 && c < 0x2070))
        hpu_buf_printf(out, "\\u%04x", c);
    else
        hpu_buf_append(out, text.data, length);
    return HPU_MAX(length, 1);
}

void hpu_json_quote(struct hpu_buf *out, struct hpu_text text)
{
    static const bool special[256] = {
        [0 ... 0x1f] = true, ['"'] = true, ['\\'] = true, ['<'] = true, [0x7f ... 0xff] = true};
    const uint8_t *from = (const uint8_t *)text.data;
    uint8_t *to = hpu_buf_reserve(out, text.size + 2);
    size_t at = 0;

    *to++ = '"';
    for (;;) {
        for (; at < text.size && !special[from[at]]; at++)
            *to++ = from[at];
        if (at == text.size)
            break;
        out->size = (size_t)(to - out->data);
        at += put_character(out, (struct hpu_text){text.data + at, text.size - at});
        to = hpu_buf_reserve(out, text.size - at + 1);
    }
    *to++ = '"';
    out->size = (size_t)(to - out->data);
}

void hpu_json_put_key(struct hpu_json_writer *json, struct hpu_text key)
{
    hpu_json_put_text(json, NULL, key);
    hpu_buf_puts(json->out, json->layout == HPU_JSON_COMPACT ? ":" : ": ");
    json->same_line = json->layout == HPU_JSON_INDENTED;
    json->comma_due = false;
}

void hpu_json_put_string(struct hpu_json_writer *json, const char *key, const char *string)
{
    if (string)
        hpu_json_put_text(json, key, hpu_text_of(string));
    else
        hpu_buf_puts(hpu_json_put(json, key), "null");
}

void hpu_json_spell(struct hpu_buf *out, uint64_t value)
{
    const uint8_t *end = hpu_digits_whole(hpu_buf_reserve(out, HPU_DIGITS_ROOM), value);

    out->size = (size_t)(end - out->data);
}

void hpu_json_put_bool(struct hpu_json_writer *json, const char *key, bool value)
{
    hpu_buf_puts(hpu_json_put(json, key), value ? "true" : "false");
}
