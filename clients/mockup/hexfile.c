#include "clients/mockup/hexfile.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"

#define LARGEST_FILE (64 * HPU_MIB)
#define LONGEST_QUOTE 40
#define NO_BREAK_SPACE 0xa0
#define BYTE_ORDER_MARK 0xfeff
#define END_OF_FILE 0x1a /* As DOS tools leave it. */

enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG };

/* A program starts with a mark or with ASCII, so a zero byte gives UTF-16 away. */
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

/* Leaves printable ASCII and \n, so that the parser meets nothing else and errors can quote it. */
static void normalize(struct hpu_text content, struct hpu_buf *out)
{
    enum encoding encoding = detect_encoding(content);

    for (uint32_t c, previous = 0; content.size > 0; previous = c) {
        c = take_character(&content, encoding);

        char plain = (char)(c >= ' ' && c <= '~' ? c : '?');
        if (c == '\n' && previous == '\r')
            continue;
        if (c == '\n' || c == '\r')
            plain = '\n';
        else if (c == '\t' || c == NO_BREAK_SPACE || c == BYTE_ORDER_MARK || c == END_OF_FILE)
            plain = ' ';
        hpu_buf_append(out, &plain, 1);
    }
}

/* Cuts off the comment and the spaces around the rest. */
static char *trim(char *line)
{
    size_t length = strcspn(line, "#;");
    const char *slashes = strstr(line, "//");

    if (slashes)
        length = HPU_MIN(length, (size_t)(slashes - line));
    while (length > 0 && line[length - 1] == ' ')
        length--;
    line[length] = '\0';
    return line + strspn(line, " ");
}

static int parse_word(const char *line, uint32_t *word, struct hpu_error *err)
{
    const char *digits = line[0] == '0' && tolower(line[1]) == 'x' ? line + 2 : line;
    size_t count = strspn(digits, "0123456789abcdefABCDEF");

    if (count == 0 || digits[count] != '\0')
        return hpu_fail(err, "'%.*s' is not one hexadecimal word%s", LONGEST_QUOTE, line,
                        strstr(line, " R") ? "; give the .hex file, not the .asm" : "");
    if (count - strspn(digits, "0") > 8)
        return hpu_fail(err, "'%.*s' does not fit 32 bits", LONGEST_QUOTE, line);
    *word = (uint32_t)strtoul(digits, NULL, 16);
    return hpu_program_check_word(*word, err);
}

static int parse_lines(char *rest, struct hpu_program *program, struct hpu_error *err)
{
    for (size_t number = 1; rest; number++) {
        const char *line = trim(strsep(&rest, "\n"));
        uint32_t word;

        if (*line == '\0')
            continue;
        if (parse_word(line, &word, err) < 0)
            return hpu_error_wrap(err, "line %zu", number);
        hpu_program_append(program, word);
    }
    if (program->count == 0)
        return hpu_fail(err, "there are no instructions");
    hpu_program_close(program);
    return 0;
}

int hpu_hexfile_parse(struct hpu_text content, struct hpu_program *program, struct hpu_error *err)
{
    struct hpu_buf plain = {0};

    normalize(content, &plain);
    hpu_buf_append(&plain, "", 1);

    int status = parse_lines((char *)plain.data, program, err);
    if (status < 0)
        hpu_program_fini(program);
    hpu_buf_fini(&plain);
    return status;
}

static struct hpu_text stem(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');

    return (struct hpu_text){name, dot && dot > name ? (size_t)(dot - name) : strlen(name)};
}

int hpu_hexfile_load(const char *path, struct hpu_program *program, struct hpu_error *err)
{
    struct hpu_buf content = {0};
    int status = hpu_file_read(path, LARGEST_FILE, &content, err);

    if (status == 0 &&
        hpu_hexfile_parse((struct hpu_text){(char *)content.data, content.size}, program, err) < 0)
        status = hpu_error_wrap(err, "%s", path);
    if (status == 0)
        hpu_text_copy(program->label, sizeof program->label, stem(path));
    hpu_buf_fini(&content);
    return status;
}

void hpu_hexfile_format(const struct hpu_program *program, struct hpu_buf *out)
{
    for (size_t i = 0; i < program->count; i++)
        hpu_buf_printf(out, "%" PRIx32 "\n", program->words[i]);
}
