/* The text of `hputil memory dump`: lines of hexadecimal digits, each a run of memory with its most
 * significant byte first. A layer turns it back into that memory for the binary reader. */
#include <inttypes.h>

#include "clients/common/bytes/unicode.h"
#include "clients/feed/events/binary.h"
#include "clients/feed/json/json.h"

#define LINE_BYTES 1024 /* Of memory on one line. */
#define LINE_LIMIT (4 * LINE_BYTES)
#define NARROWEST 16
/* Fills the place of a bad line with records that no layout accepts, so that they count as lost. */
#define FILLER 0xee

struct hex {
    struct hpu_input *input;
    size_t width; /* Bytes on the first line. */
    uint64_t line;
};

struct line {
    size_t size;               /* Bytes spelt out, */
    size_t absent;             /* and those shown as XX before them, on the last line of a dump. */
    uint8_t bytes[LINE_BYTES]; /* As written. */
};

/* A line may be blank, and may have a comment, a 0x and spaces between bytes. */
static bool parse_line(struct hpu_text text, struct line *line)
{
    line->size = line->absent = 0;
    for (const char *at = text.data, *end = at + text.size; at < end && *at != '#'; at++) {
        if (hpu_json_is_space(*at) || *at == '_')
            continue;
        if (end - at < 2 || line->size == LINE_BYTES)
            return false;

        int high = hpu_hex_digit(at[0]), low = hpu_hex_digit(at[1]);
        if (high >= 0 && low >= 0)
            line->bytes[line->size++] = (uint8_t)(high << 4 | low);
        else if (line->size > 0 || (at[1] | 0x20) != 'x' || (high != 0 && (at[0] | 0x20) != 'x'))
            return false;
        else
            line->absent += high != 0;
        at++;
    }
    return true;
}

/* Without its end, which is LF or CR. It is the whole text if that has no end of line. */
static struct hpu_text first_line(const char *text, size_t size)
{
    size_t length = 0;

    while (length < size && text[length] != '\n' && text[length] != '\r')
        length++;
    return (struct hpu_text){text, length};
}

/* Narrower lines are not told from a program or a list of numbers, and need --input-format. */
static bool detect(const struct hpu_source *head)
{
    struct hpu_text all = hpu_source_text(head);
    unsigned records = 0, others = 0;
    struct line line;

    for (size_t at = 0; at < all.size && records + others < 8;) {
        struct hpu_text text = first_line(all.data + at, all.size - at);
        bool parsed = parse_line(text, &line);

        at += text.size + 1;
        if (parsed && line.size >= NARROWEST && line.size % NARROWEST == 0)
            records++;
        else if ((!parsed || line.size > 0) && at <= all.size)
            others++;
    }
    return records > others;
}

/* Returns how many bytes the line at the start of `below` stands for. */
static size_t decode_line(struct hex *hex, const struct hpu_source *below, struct hpu_text text,
                          uint8_t *out)
{
    struct line line;
    bool parsed = parse_line(text, &line);

    if (parsed && line.size == 0)
        return 0;
    if (parsed && hex->width == 0 && line.size + line.absent <= LINE_BYTES)
        hex->width = line.size + line.absent;
    if (parsed && line.size + line.absent == hex->width) {
        for (size_t i = 0; i < line.size; i++)
            out[i] = line.bytes[line.size - 1 - i];
        return line.size;
    }
    if (text.size == below->size) {
        hpu_input_note(hex->input, "truncated", 1, HPU_NONE,
                       "byte %" PRIu64 ": the file is cut inside line %" PRIu64,
                       below->offset + below->size, hex->line);
        return 0;
    }
    hpu_input_note(hex->input, "malformed", 1, HPU_NONE,
                   "line %" PRIu64
                   ": not a line of hexadecimal bytes like the others; such lines are skipped",
                   hex->line);
    memset(out, FILLER, hex->width);
    return hex->width;
}

static ssize_t produce(struct hpu_source *source, uint8_t *out, size_t room, struct hpu_error *err)
{
    struct hex *hex = source->state;
    struct hpu_source *below = source->below;
    size_t made = 0;

    while (room - made >= LINE_BYTES && (below->size > 0 || !below->ended)) {
        struct hpu_text text = first_line((const char *)below->data, below->size);

        if (text.size > LINE_LIMIT)
            return hpu_fail_as(err, HPU_FAULT_LIMIT,
                               "line %" PRIu64 ": longer than the limit of %d characters",
                               hex->line, LINE_LIMIT);
        if (text.size < below->size || below->ended) {
            made += decode_line(hex, below, text, out + made);
            hex->line += text.data[text.size] == '\n';
            hpu_source_consume(below, HPU_MIN(text.size + 1, below->size));
        } else if (made > 0) {
            break;
        } else if (hpu_source_fill(below, below->size + 1, err) < 0) {
            return -1;
        }
    }
    return (ssize_t)made;
}

static int read_hex(struct hpu_input *input, struct hpu_error *err)
{
    static const struct hpu_layer layer = {.name = "hex", .produce = produce, .release = free};
    struct hex *hex = hpu_alloc(1, sizeof *hex);

    *hex = (struct hex){.input = input, .line = 1};
    hpu_source_push(&input->source, &layer, hex);
    if (hpu_source_fill(input->source, 1, err) < 0)
        return -1;
    if (input->source->size == 0)
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "it has no line of hexadecimal bytes");
    return hpu_read_records(input, HPU_LAYOUTS, err);
}

const struct hpu_reader hpu_hex_reader = {"hex", detect, read_hex};
