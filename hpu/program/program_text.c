#include "hpu/program/program_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/plain_text.h"
#include "hpu/program/assembly.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define LONGEST_QUOTE 40

static const char *after_prefix(const char *line)
{
    return line[0] == '0' && tolower(line[1]) == 'x' ? line + 2 : line;
}

/* ADD is a hexadecimal number too. It is a count of words only alone, and in lower case. */
static bool looks_like_hex(const char *line)
{
    const struct hpu_text first = {line, strcspn(line, " ")};

    return isdigit((unsigned char)*line) || strcmp(line, "add") == 0 ||
           (hpu_assembly_opcode(first) < 0 && strspn(line, HEX_DIGITS) == first.size);
}

static bool is_notify(uint32_t word, enum hpu_hex_version version)
{
    const uint32_t beside_slot = hpu_insn_set(word, HPU_FIELD_TRANSFER_SLOT, 0);

    return hpu_insn_opcode(word) == HPU_OP_SYNC && version != HPU_HEX_16 &&
           (version == HPU_HEX_17 || beside_slot != HPU_WORD(HPU_OP_SYNC));
}

static int parse_word(const char *line, enum hpu_hex_version version, uint32_t *word,
                      struct hpu_error *err)
{
    const char *digits = after_prefix(line);
    size_t count = strspn(digits, HEX_DIGITS);

    if (count == 0 || digits[count] != '\0')
        return hpu_fail(err, "'%.*s' is not one hexadecimal word", LONGEST_QUOTE, line);
    if (count - strspn(digits, "0") > 8)
        return hpu_fail(err, "'%.*s' does not fit 32 bits", LONGEST_QUOTE, line);
    *word = (uint32_t)strtoul(digits, NULL, 16);

    const unsigned opcode = hpu_insn_opcode(*word);
    const bool receives = opcode == HPU_OP_WAIT || opcode == HPU_OP_LD_B2B;
    if (hpu_insn_unit(*word) == HPU_UNIT_UNKNOWN && !receives)
        return hpu_fail(err, "%08" PRIx32 " has opcode 0x%02x, which no unit runs", *word, opcode);
    if (is_notify(*word, version))
        *word = hpu_insn_set(*word, HPU_FIELD_OPCODE, HPU_OP_NOTIFY);
    return 0;
}

struct reader {
    struct hpu_program_text *listing;
    enum hpu_hex_version version;
    uint32_t number; /* Of the line in hand. */
    size_t capacity;
    bool started, hex;
    uint64_t announced; /* The words that a stream says it has, or HPU_NONE. */
};

/* zhc's stream starts with the number of words that follow. No instruction has opcode 0. */
static bool takes_count(struct reader *reader, const char *line)
{
    const char *digits = after_prefix(line);
    const unsigned long long count = strtoull(digits, NULL, 16);

    if (!*digits || digits[strspn(digits, HEX_DIGITS)] || count >= HPU_WORD(1))
        return false;
    reader->announced = count;
    return true;
}

static int read_line(struct reader *reader, char *line, struct hpu_error *err)
{
    struct hpu_program_text *listing = reader->listing;
    const bool first = !reader->started;
    size_t column;
    uint32_t word;

    if (listing->preamble.open || hpu_preamble_starts(line)) {
        if (!first)
            return hpu_fail(err, "line %" PRIu32 ": a preamble must come before the instructions",
                            reader->number);
        return hpu_preamble_add_line(&listing->preamble, line, err) < 0
                   ? hpu_error_wrap(err, "line %" PRIu32, reader->number)
                   : 0;
    }

    line = hpu_plain_text_trim(line);

    const char *start = line + strspn(line, " ");
    if (*start == '\0')
        return 0;
    reader->started = true;
    if (first && (reader->hex = looks_like_hex(start)) && takes_count(reader, start))
        return 0;
    if (reader->hex && parse_word(start, reader->version, &word, err) < 0)
        return hpu_error_wrap(err, "line %" PRIu32, reader->number);
    if (!reader->hex &&
        hpu_assemble(hpu_text_of(line), &listing->preamble.luts, &word, &column, err) < 0)
        return hpu_error_wrap(err, "line %" PRIu32 ", column %zu", reader->number, column);
    listing->lines = hpu_grow(listing->lines, &reader->capacity, listing->program.count + 1,
                              sizeof *listing->lines);
    listing->lines[listing->program.count] = reader->number;
    hpu_program_append(&listing->program, word);
    return 0;
}

static int parse_lines(struct hpu_program_text *listing, char *rest, enum hpu_hex_version version,
                       struct hpu_error *err)
{
    struct reader reader = {.listing = listing, .version = version, .announced = HPU_NONE};

    for (reader.number = 1; rest; reader.number++)
        if (read_line(&reader, strsep(&rest, "\n"), err) < 0)
            return -1;
    if (reader.announced != HPU_NONE && reader.announced != listing->program.count)
        return hpu_fail(err,
                        "its first word, %" PRIx64
                        ", is no instruction, and as zhc's count of words "
                        "it is wrong: %zu follow, not %" PRIu64,
                        reader.announced, listing->program.count, reader.announced);
    if (reader.hex && listing->preamble.luts.count > 0)
        return hpu_fail(err, "words name tables by number, so the preamble's cannot be found");
    return listing->program.count > 0 ? 0 : hpu_fail(err, "there are no instructions");
}

int hpu_program_text_parse(struct hpu_program_text *listing, struct hpu_text content,
                           enum hpu_hex_version version, struct hpu_error *err)
{
    char *plain = hpu_plain_text(content);
    const int status = parse_lines(listing, plain, version, err);

    if (status < 0)
        hpu_program_text_fini(listing);
    hpu_free(plain);
    return status;
}

void hpu_program_text_fini(struct hpu_program_text *listing)
{
    hpu_program_fini(&listing->program);
    hpu_free(listing->lines);
    listing->lines = NULL;
    hpu_preamble_fini(&listing->preamble);
}

char *hpu_program_text_place(const struct hpu_program_text *listing, size_t index,
                             char out[HPU_PLACE_TEXT_SIZE])
{
    if (listing->lines)
        snprintf(out, HPU_PLACE_TEXT_SIZE, "line %" PRIu32, listing->lines[index]);
    else
        snprintf(out, HPU_PLACE_TEXT_SIZE, "instruction %zu", index);
    return out;
}

static uint32_t as_in_files(uint32_t word)
{
    return hpu_insn_opcode(word) == HPU_OP_NOTIFY
               ? hpu_insn_set(word, HPU_FIELD_OPCODE, HPU_OP_SYNC)
               : word;
}

void hpu_program_text_put_hex(struct hpu_buf *out, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hpu_buf_printf(out, "%" PRIx32 "\n", as_in_files(words[i]));
}

int hpu_program_text_put_assembly(struct hpu_buf *out, const uint32_t *words, size_t count,
                                  const struct hpu_own_luts *own, struct hpu_error *err)
{
    char text[HPU_INSN_TEXT_SIZE + HPU_OWN_LUT_NAME_SIZE];

    for (size_t i = 0; i < count; i++) {
        hpu_assembly_text(words[i], text);
        if (hpu_assembly_spelt_bits(words[i]) != words[i])
            return hpu_fail(err,
                            "instruction %zu: %08" PRIx32 " has bits that '%s' does not stand for",
                            i, as_in_files(words[i]), text);

        const struct hpu_own_lut *table = hpu_own_lut(own, hpu_insn_lut(words[i]));
        if (table && hpu_insn_unit(words[i]) == HPU_UNIT_PBS)
            sprintf(strrchr(text, ' '), " Pbs%s", table->name);
        hpu_assembly_pad(out, text);
        hpu_buf_puts(out, "\n");
    }
    return 0;
}

int hpu_program_text_check_hex(const struct hpu_program *program, const struct hpu_own_luts *own,
                               struct hpu_error *err)
{
    for (size_t i = 0; i < program->count; i++) {
        const struct hpu_own_lut *table = hpu_own_lut(own, hpu_insn_lut(program->words[i]));

        if (table && hpu_insn_unit(program->words[i]) == HPU_UNIT_PBS)
            return hpu_fail(err, "hex cannot hold the preamble's table %s; write assembly",
                            table->name);
    }
    return 0;
}
