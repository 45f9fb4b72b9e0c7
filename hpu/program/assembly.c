/* Each operand has a function that takes the next token and sets its fields in the word. The first
 * fault sticks and makes the later calls do nothing, so an instruction's form reads as a list. */
#include "hpu/program/assembly.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "hpu/program/program.h"

#define LONGEST_QUOTE 40
#define QUOTED(token) (int)HPU_MIN((token).size, LONGEST_QUOTE), (token).data

#define A_REGISTER "a register such as R3"
#define A_SLOT "a memory slot such as @0x40, TH.2, TS[0].1 or TD[0].1"
#define A_CONSTANT "a constant such as 3, 0x1f or TI[0].1"

static const struct {
    const char *name;
    enum hpu_opcode opcode;
} transfers[] = {{"NOTIFY", HPU_OP_NOTIFY}, {"WAIT", HPU_OP_WAIT}, {"LD_B2B", HPU_OP_LD_B2B}};

struct parser {
    struct hpu_text rest;   /* Of the line. */
    struct hpu_text token;  /* The one in hand, */
    struct hpu_text unread; /* and what is left of it. */
    const char *expected;   /* What it should be, in words. */
    const struct hpu_own_luts *own;
    uint32_t word;
    bool failed;
    struct hpu_error *err;
};

#define FAULT(parser, ...)                                               \
    do {                                                                 \
        if (!(parser)->failed)                                           \
            hpu_error_set((parser)->err, HPU_FAULT_FAILED, __VA_ARGS__); \
        (parser)->failed = true;                                         \
    } while (0)

static void skip(struct hpu_text *text, size_t count)
{
    text->data += count;
    text->size -= count;
}

static bool has_more(struct parser *parser)
{
    while (parser->rest.size > 0 && *parser->rest.data == ' ')
        skip(&parser->rest, 1);
    return parser->rest.size > 0 && !parser->failed;
}

static void next_token(struct parser *parser, const char *expected)
{
    if (parser->failed)
        return;
    if (!has_more(parser))
        FAULT(parser, "%s is missing", expected);

    const char *end = memchr(parser->rest.data, ' ', parser->rest.size);
    parser->token = parser->rest;
    if (end)
        parser->token.size = (size_t)(end - parser->rest.data);
    skip(&parser->rest, parser->token.size);
    parser->unread = parser->token;
    parser->expected = expected;
}

static void reject_token(struct parser *parser)
{
    const bool comma = memchr(parser->token.data, ',', parser->token.size);

    FAULT(parser, "'%.*s' is not %s%s", QUOTED(parser->token), parser->expected,
          comma ? "; operands take no commas" : "");
}

static bool accept(struct parser *parser, const char *prefix)
{
    const size_t length = strlen(prefix);

    if (parser->unread.size < length || strncasecmp(parser->unread.data, prefix, length) != 0)
        return false;
    skip(&parser->unread, length);
    return true;
}

static void expect(struct parser *parser, const char *prefix)
{
    if (!accept(parser, prefix))
        reject_token(parser);
}

static void end_token(struct parser *parser)
{
    if (parser->unread.size > 0)
        reject_token(parser);
}

static uint32_t digits(struct parser *parser, unsigned base, const char *what, uint32_t most)
{
    const size_t before = parser->unread.size;
    uint64_t value = 0;

    for (; parser->unread.size > 0; skip(&parser->unread, 1)) {
        const int c = tolower((unsigned char)*parser->unread.data);

        if (base == 16 ? !isxdigit(c) : !isdigit(c))
            break;
        value = HPU_MIN(value * base + (unsigned)(c >= 'a' ? c - 'a' + 10 : c - '0'), UINT32_MAX);
    }
    if (parser->unread.size == before)
        reject_token(parser);
    if (value > most)
        FAULT(parser, "'%.*s' is out of range: %s is at most %u", QUOTED(parser->token), what,
              most);
    return (uint32_t)value;
}

static uint32_t number(struct parser *parser, const char *what, uint32_t most)
{
    return digits(parser, accept(parser, "0x") ? 16 : 10, what, most);
}

/* What follows "TS[", "TD[" or "TI[". */
static uint32_t template(struct parser *parser, enum hpu_field field)
{
    const uint32_t operand =
        digits(parser, 10, "the operand's number", hpu_template_operand(hpu_field_max(field)));

    expect(parser, "].");
    return hpu_template(operand, digits(parser, 10, "the digit", HPU_TEMPLATE_DIGITS - 1));
}

static void set(struct parser *parser, enum hpu_field field, uint32_t value)
{
    parser->word = hpu_insn_set(parser->word, field, value);
}

/* A letter or three, and a number. */
static void numbered(struct parser *parser, const char *prefix, const char *expected,
                     enum hpu_field field)
{
    next_token(parser, expected);
    expect(parser, prefix);
    set(parser, field, digits(parser, 10, "its number", hpu_field_max(field)));
    end_token(parser);
}

static void reg(struct parser *parser, enum hpu_field field)
{
    numbered(parser, "R", A_REGISTER, field);
}

static void flag(struct parser *parser, enum hpu_field field)
{
    numbered(parser, "F", "a flag such as F1", field);
}

static void node(struct parser *parser, enum hpu_field field)
{
    numbered(parser, "N", "a board such as N1", field);
}

static void constant(struct parser *parser, const char *expected, enum hpu_field field)
{
    next_token(parser, expected);
    if (field == HPU_FIELD_VALUE && accept(parser, "TI[")) {
        set(parser, HPU_FIELD_IS_TI, 1);
        set(parser, field, template(parser, field));
    } else {
        set(parser, field, number(parser, "this constant", hpu_field_max(field)));
    }
    end_token(parser);
}

static enum hpu_memory_mode slot(struct parser *parser, enum hpu_field field)
{
    enum hpu_memory_mode mode = HPU_MEMORY_ABSOLUTE;

    next_token(parser, A_SLOT);
    if (accept(parser, "@")) {
        set(parser, field, number(parser, "a slot", hpu_field_max(field)));
    } else if (accept(parser, "TH.")) {
        mode = HPU_MEMORY_HEAP;
        set(parser, field, digits(parser, 10, "a heap slot", hpu_field_max(field)));
    } else {
        mode = accept(parser, "TD[") ? HPU_MEMORY_DESTINATION : HPU_MEMORY_SOURCE;
        if (mode == HPU_MEMORY_SOURCE)
            expect(parser, "TS[");
        set(parser, field, template(parser, field));
    }
    end_token(parser);
    return mode;
}

static void table(struct parser *parser)
{
    next_token(parser, "a look-up table such as PbsMsgOnly");
    accept(parser, "Pbs"); /* zhc 0.3 leaves it out. */

    const int own = hpu_own_lut_named(parser->own, parser->unread);
    const int lut = own >= 0 ? own : hpu_lut_named(parser->unread);
    if (lut >= 0) {
        set(parser, HPU_FIELD_LUT, (uint32_t)lut);
    } else if (accept(parser, "Lut")) {
        set(parser, HPU_FIELD_LUT, digits(parser, 10, "a table's number", HPU_LUTS - 1));
        end_token(parser);
        if (hpu_own_lut(parser->own, hpu_insn_lut(parser->word)))
            FAULT(parser, "'%.*s' has a number that the preamble's tables take",
                  QUOTED(parser->token));
    } else {
        FAULT(parser, "there is no look-up table '%.*s'", QUOTED(parser->token));
    }
}

/* "SYNC" and "SYNC 0" are 1.6's, whose number upstream ignores. "SYNC iid1 [F2]" is 1.7's, and
 * "SYNC iid1 N0 F2" its successor's. */
static void sync_operands(struct parser *parser)
{
    if (!has_more(parser))
        return;
    if (isdigit((unsigned char)*parser->rest.data)) {
        constant(parser, "a number", HPU_FIELD_SID);
        parser->word = hpu_word_sync_16(0);
        return;
    }
    parser->word = HPU_WORD(HPU_OP_SYNC_17);
    numbered(parser, "iid", "an IOp's id such as iid1", HPU_FIELD_SYNC_IID);
    if (!has_more(parser))
        return;
    if (toupper((unsigned char)*parser->rest.data) == 'N') {
        parser->word = hpu_word_sync_v2(hpu_insn_get(parser->word, HPU_FIELD_SYNC_IID), true, 0, 0);
        node(parser, HPU_FIELD_SYNC2_NODE);
        flag(parser, HPU_FIELD_SYNC2_FLAG);
        if (!hpu_insn_get(parser->word, HPU_FIELD_SYNC_UNUSED))
            FAULT(parser, "with N0 and F0 the word would read as a closing SYNC of tfhe-rs 1.7");
    } else {
        set(parser, HPU_FIELD_SYNC_INNER, 1);
        flag(parser, HPU_FIELD_SYNC_FLAG);
    }
}

static void transfer_operands(struct parser *parser, unsigned opcode)
{
    if (opcode == HPU_OP_NOTIFY)
        node(parser, HPU_FIELD_TRANSFER_NODE);
    flag(parser, HPU_FIELD_TRANSFER_FLAG);
    if (opcode != HPU_OP_LD_B2B && !has_more(parser))
        return;
    if (opcode != HPU_OP_NOTIFY)
        set(parser, HPU_FIELD_TRANSFER_NODE, 1);

    const enum hpu_memory_mode mode = slot(parser, HPU_FIELD_TRANSFER_SLOT);
    if (mode == HPU_MEMORY_DESTINATION)
        FAULT(parser, "a transfer between boards cannot name a destination, TD");
    set(parser, HPU_FIELD_TRANSFER_MODE, mode != HPU_MEMORY_ABSOLUTE);
}

static void operands(struct parser *parser)
{
    const enum hpu_unit unit = hpu_insn_unit(parser->word);

    if (hpu_insn_is_transfer(parser->word)) {
        transfer_operands(parser, hpu_insn_opcode(parser->word));
    } else if (unit == HPU_UNIT_SYNC) {
        sync_operands(parser);
    } else if (unit == HPU_UNIT_LD) {
        reg(parser, HPU_FIELD_REG);
        set(parser, HPU_FIELD_MODE, slot(parser, HPU_FIELD_SLOT));
    } else if (unit == HPU_UNIT_ST) {
        set(parser, HPU_FIELD_MODE, slot(parser, HPU_FIELD_SLOT));
        reg(parser, HPU_FIELD_REG);
    } else {
        reg(parser, HPU_FIELD_REG);
        reg(parser, HPU_FIELD_A);
        if (unit == HPU_UNIT_PBS) {
            table(parser);
        } else if (hpu_insn_is_scalar(parser->word)) {
            constant(parser, A_CONSTANT, HPU_FIELD_VALUE);
        } else {
            reg(parser, HPU_FIELD_B);
            if (has_more(parser))
                constant(parser, "a factor such as 4", HPU_FIELD_FACTOR);
        }
    }
}

static bool is_named(struct hpu_text text, const char *name)
{
    return strlen(name) == text.size && strncasecmp(name, text.data, text.size) == 0;
}

int hpu_assembly_opcode(struct hpu_text mnemonic)
{
    for (size_t i = 0; i < HPU_COUNT(transfers); i++)
        if (is_named(mnemonic, transfers[i].name))
            return (int)transfers[i].opcode;
    return hpu_opcode_named(mnemonic);
}

int hpu_assemble(struct hpu_text line, const struct hpu_own_luts *own, uint32_t *word,
                 size_t *column, struct hpu_error *err)
{
    struct parser parser = {.rest = line, .own = own, .err = err};

    next_token(&parser, "an instruction");

    const int opcode = hpu_assembly_opcode(parser.token);
    if (is_named(parser.token, "MUL"))
        FAULT(&parser, "the HPU has no MUL: MULS multiplies by a constant, and a PBS by a digit");
    if (opcode < 0) {
        reject_token(&parser);
    } else {
        parser.word = HPU_WORD(opcode);
        operands(&parser);
    }
    if (has_more(&parser)) {
        next_token(&parser, "");
        FAULT(&parser, "'%.*s' is one operand too many", QUOTED(parser.token));
    }
    *word = parser.word;
    *column = (size_t)(parser.token.data - line.data) + 1;
    return parser.failed ? -1 : 0;
}

static bool waits_for_notice_alone(uint32_t word)
{
    return hpu_insn_opcode(word) == HPU_OP_WAIT && !hpu_insn_get(word, HPU_FIELD_TRANSFER_NODE);
}

static void put_transfer(uint32_t word, char *out)
{
    const unsigned opcode = hpu_insn_opcode(word);
    const uint32_t which = hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG);
    const uint32_t where = hpu_insn_get(word, HPU_FIELD_TRANSFER_SLOT);

    for (size_t i = 0; i < HPU_COUNT(transfers); i++)
        if (transfers[i].opcode == opcode)
            out = stpcpy(out, transfers[i].name);
    if (opcode == HPU_OP_NOTIFY)
        out += sprintf(out, " N%u", hpu_insn_get(word, HPU_FIELD_TRANSFER_NODE));
    out += sprintf(out, " F%u", which);
    if (waits_for_notice_alone(word))
        return;
    if (hpu_insn_get(word, HPU_FIELD_TRANSFER_MODE) == HPU_MEMORY_ABSOLUTE)
        sprintf(out, " @0x%x", where);
    else if (opcode == HPU_OP_LD_B2B && which == 0) /* Flag 0 is kept for fetching a source. */
        sprintf(out, " TS[%u].%u", hpu_template_operand(where), hpu_template_digit(where));
    else
        sprintf(out, " TH.%u", where);
}

char *hpu_assembly_text(uint32_t word, char out[HPU_INSN_TEXT_SIZE])
{
    const unsigned flags = hpu_program_word_flags(word);

    if (hpu_insn_is_transfer(word))
        put_transfer(word, out);
    else if (flags == (HPU_EVENT_INNER | HPU_EVENT_SYNC_V2))
        sprintf(out, "SYNC iid%u N%u F%u", hpu_insn_get(word, HPU_FIELD_SYNC2_IID),
                hpu_insn_get(word, HPU_FIELD_SYNC2_NODE), hpu_insn_get(word, HPU_FIELD_SYNC2_FLAG));
    else if (flags == HPU_EVENT_INNER)
        sprintf(out, "SYNC iid%u F%u", hpu_insn_get(word, HPU_FIELD_SYNC_IID),
                hpu_insn_get(word, HPU_FIELD_SYNC_FLAG));
    else
        hpu_insn_text(word, flags, out);
    return out;
}

uint32_t hpu_assembly_spelt_bits(uint32_t word)
{
    const unsigned opcode = hpu_insn_opcode(word);

    if (hpu_insn_unit(word) <= HPU_UNIT_ST)
        return hpu_word_memory_in(opcode, hpu_insn_get(word, HPU_FIELD_REG),
                                  hpu_insn_get(word, HPU_FIELD_MODE),
                                  hpu_insn_get(word, HPU_FIELD_SLOT));
    if (waits_for_notice_alone(word))
        return hpu_word_transfer(opcode, 0, hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG), 0, 0);
    if (opcode == HPU_OP_WAIT || opcode == HPU_OP_LD_B2B)
        return hpu_insn_set(word, HPU_FIELD_TRANSFER_NODE, 1);
    if (hpu_program_word_flags(word) == (HPU_EVENT_INNER | HPU_EVENT_SYNC_V2))
        return hpu_word_sync_v2(hpu_insn_get(word, HPU_FIELD_SYNC2_IID), true,
                                hpu_insn_get(word, HPU_FIELD_SYNC2_NODE),
                                hpu_insn_get(word, HPU_FIELD_SYNC2_FLAG));
    return word;
}

/* The mnemonic in 10 columns, then each operand in 16 and a space. */
void hpu_assembly_pad(struct hpu_buf *out, const char *text)
{
    for (bool first = true; *text; first = false) {
        const size_t length = strcspn(text, " "), width = HPU_MAX(first ? 10U : 17U, length + 1);

        memcpy(memset(hpu_buf_reserve(out, width), ' ', width), text, length);
        out->size += width;
        text += length + (text[length] == ' ');
    }
}

const char *hpu_assembly_objection(uint32_t word)
{
    if (hpu_insn_unit(word) == HPU_UNIT_SYNC)
        return "a program to be loaded holds no SYNC";
    if (hpu_insn_unit(word) == HPU_UNIT_PBS && hpu_lut_outputs(hpu_insn_lut(word)) == 0)
        return "the table is none of upstream's, so only a loader that knows it will take it";
    return waits_for_notice_alone(word) ? "upstream's loader needs a slot after the flag" : NULL;
}
