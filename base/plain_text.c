#include "base/plain_text.h"

#define NO_BREAK_SPACE 0xa0
#define BYTE_ORDER_MARK 0xfeff
#define END_OF_FILE 0x1a /* As DOS tools leave it. */

char *hpu_plain_text(struct hpu_text content)
{
    struct hpu_buf out = {0};

    for (uint32_t c, previous = 0; content.size > 0; previous = c) {
        c = (uint8_t)*content.data;

        const size_t valid = hpu_utf8_next(content, &c), length = HPU_MAX(valid, 1);
        content.data += length;
        content.size -= length;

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
