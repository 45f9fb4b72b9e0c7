#include "base/plain_text.h"

#define NO_BREAK_SPACE 0xa0
#define BYTE_ORDER_MARK 0xfeff
#define END_OF_FILE 0x1a /* As DOS tools leave it. */

enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG };

/* The text starts with a mark or with ASCII, so a zero byte gives UTF-16 away. */
static enum encoding detect_encoding(struct hpu_text content)
{
    const uint8_t *bytes = (const uint8_t *)content.data;

    if (content.size >= 2 && ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1])))
        return UTF16_LITTLE;
    if (content.size >= 2 && ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1])))
        return UTF16_BIG;
    return UTF8;
}

static uint32_t take_character(struct hpu_text *content, enum encoding encoding)
{
    const uint8_t *bytes = (const uint8_t *)content->data;
    uint32_t c = bytes[0];
    size_t length = 1;

    if (encoding == UTF8) {
        length = hpu_utf8_next(*content, &c);
        length = HPU_MAX(length, 1);
    } else if (content->size >= 2) {
        c = encoding == UTF16_BIG ? c << 8 | bytes[1] : (uint32_t)bytes[1] << 8 | c;
        length = 2;
    }
    content->data += length;
    content->size -= length;
    return c;
}

char *hpu_plain_text(struct hpu_text content)
{
    struct hpu_buf out = {0};
    enum encoding encoding = detect_encoding(content);

    for (uint32_t c, previous = 0; content.size > 0; previous = c) {
        c = take_character(&content, encoding);

        char plain = (char)(c >= ' ' && c <= '~' ? c : '?');
        if ((c == '\n' && previous == '\r') || (c == BYTE_ORDER_MARK && out.size == 0))
            continue;
        if (c == '\n' || c == '\r')
            plain = '\n';
        else if (c == '\t' || c == '\f' || c == '\v' || c == NO_BREAK_SPACE ||
                 c == BYTE_ORDER_MARK || c == END_OF_FILE)
            plain = ' ';
        hpu_buf_append(&out, &plain, 1);
    }
    hpu_buf_append(&out, "", 1);
    return (char *)out.data;
}

char *hpu_plain_text_trim(char *line)
{
    size_t length = strcspn(line, "#;");
    const char *slashes = strstr(line, "//");

    if (slashes)
        length = HPU_MIN(length, (size_t)(slashes - line));
    while (length > 0 && line[length - 1] == ' ')
        length--;
    line[length] = '\0';
    return line;
}
