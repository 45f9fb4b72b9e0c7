#include "hpu/program/insn.h"

#include <strings.h>

#include "hpu/event.h"
#include "hpu/program/lut.h"

#define LD HPU_UNIT_LD
#define ST HPU_UNIT_ST
#define AL HPU_UNIT_ALU
#define PB HPU_UNIT_PBS
#define SY HPU_UNIT_SYNC
#define NO HPU_UNIT_UNKNOWN
#define UNKNOWN(opcode) "UNKNOWN_" #opcode

/* clang-format off */
const uint8_t hpu_opcode_units[HPU_OPCODES] = {
    NO, AL, AL, NO, NO, AL, NO, NO, NO, AL, AL, AL, AL, NO, NO, NO,
    SY, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO,
    LD, ST, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, SY,
    PB, PB, PB, PB, NO, NO, NO, NO, PB, PB, PB, PB, NO, NO, NO, NO,
};

static const char *const mnemonics[HPU_OPCODES] = {
    UNKNOWN(0x00), "ADD",         "SUB",         UNKNOWN(0x03),
    UNKNOWN(0x04), "MAC",         UNKNOWN(0x06), UNKNOWN(0x07),
    UNKNOWN(0x08), "ADDS",        "SUBS",        "SSUB",
    "MULS",        UNKNOWN(0x0d), UNKNOWN(0x0e), UNKNOWN(0x0f),
    "SYNC",        UNKNOWN(0x11), UNKNOWN(0x12), UNKNOWN(0x13),
    UNKNOWN(0x14), UNKNOWN(0x15), UNKNOWN(0x16), UNKNOWN(0x17),
    UNKNOWN(0x18), UNKNOWN(0x19), UNKNOWN(0x1a), UNKNOWN(0x1b),
    UNKNOWN(0x1c), UNKNOWN(0x1d), UNKNOWN(0x1e), UNKNOWN(0x1f),
    "LD",          "ST",          UNKNOWN(0x22), UNKNOWN(0x23),
    UNKNOWN(0x24), UNKNOWN(0x25), UNKNOWN(0x26), UNKNOWN(0x27),
    UNKNOWN(0x28), UNKNOWN(0x29), UNKNOWN(0x2a), UNKNOWN(0x2b),
    UNKNOWN(0x2c), UNKNOWN(0x2d), UNKNOWN(0x2e), "SYNC",
    "PBS",         "PBS_ML2",     "PBS_ML4",     "PBS_ML8",
    UNKNOWN(0x34), UNKNOWN(0x35), UNKNOWN(0x36), UNKNOWN(0x37),
    "PBS_F",       "PBS_ML2_F",   "PBS_ML4_F",   "PBS_ML8_F",
    UNKNOWN(0x3c), UNKNOWN(0x3d), UNKNOWN(0x3e), UNKNOWN(0x3f),
};
/* clang-format on */

static uint32_t field(enum hpu_field which, uint32_t value)
{
    return hpu_insn_set(0, which, value);
}

uint32_t hpu_word_memory(enum hpu_opcode opcode, unsigned reg, unsigned slot)
{
    return hpu_word_memory_in(opcode, reg, HPU_MEMORY_ABSOLUTE, slot);
}

uint32_t hpu_word_memory_in(enum hpu_opcode opcode, unsigned reg, enum hpu_memory_mode mode,
                            unsigned slot)
{
    return HPU_WORD(opcode) | field(HPU_FIELD_REG, reg) | field(HPU_FIELD_MODE, mode) |
           field(HPU_FIELD_SLOT, slot);
}

static uint32_t with_registers(unsigned opcode, unsigned target, unsigned source)
{
    return HPU_WORD(opcode) | field(HPU_FIELD_REG, target) | field(HPU_FIELD_A, source);
}

uint32_t hpu_word_arith(enum hpu_opcode opcode, unsigned target, unsigned a, unsigned b,
                        unsigned factor)
{
    return with_registers(opcode, target, a) | field(HPU_FIELD_B, b) |
           field(HPU_FIELD_FACTOR, factor);
}

uint32_t hpu_word_scalar(enum hpu_opcode opcode, unsigned target, unsigned source, unsigned value)
{
    return with_registers(opcode, target, source) | field(HPU_FIELD_VALUE, value);
}

uint32_t hpu_word_pbs(unsigned target, unsigned source, unsigned lut)
{
    unsigned opcode = HPU_OP_PBS + (unsigned)__builtin_ctz(HPU_MAX(hpu_lut_outputs(lut), 1));

    return with_registers(opcode, target, source) | field(HPU_FIELD_LUT, lut);
}

uint32_t hpu_word_sync_16(unsigned sid)
{
    return HPU_WORD(HPU_OP_SYNC) | field(HPU_FIELD_SID, sid);
}

uint32_t hpu_word_sync_17(unsigned iid, bool inner, unsigned flag)
{
    return HPU_WORD(HPU_OP_SYNC_17) | field(HPU_FIELD_SYNC_IID, iid) |
           field(HPU_FIELD_SYNC_INNER, inner) | field(HPU_FIELD_SYNC_FLAG, flag);
}

uint32_t hpu_word_sync_v2(unsigned iid, bool inner, unsigned node, unsigned flag)
{
    return HPU_WORD(HPU_OP_SYNC_17) | field(HPU_FIELD_SYNC2_IID, iid) |
           field(HPU_FIELD_SYNC2_INNER, inner) | field(HPU_FIELD_SYNC2_NODE, node) |
           field(HPU_FIELD_SYNC2_FLAG, flag);
}

uint32_t hpu_word_transfer(enum hpu_opcode opcode, unsigned node, unsigned flag,
                           enum hpu_memory_mode mode, unsigned slot)
{
    return HPU_WORD(opcode) | field(HPU_FIELD_TRANSFER_NODE, node) |
           field(HPU_FIELD_TRANSFER_FLAG, flag) | field(HPU_FIELD_TRANSFER_MODE, mode) |
           field(HPU_FIELD_TRANSFER_SLOT, slot);
}

struct hpu_operands hpu_insn_operands(uint32_t word)
{
    uint32_t first = hpu_insn_get(word, HPU_FIELD_REG), second = hpu_insn_get(word, HPU_FIELD_A);
    uint32_t slot = HPU_REGISTERS + hpu_insn_get(word, HPU_FIELD_ADDRESS);

    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_LD:
        return (struct hpu_operands){{slot}, 1, first, 1};
    case HPU_UNIT_ST:
        return (struct hpu_operands){{first}, 1, slot, 1};
    case HPU_UNIT_ALU:
        if (hpu_insn_is_scalar(word))
            return (struct hpu_operands){{second}, 1, first, 1};
        return (struct hpu_operands){{second, hpu_insn_get(word, HPU_FIELD_B)}, 2, first, 1};
    case HPU_UNIT_PBS: {
        uint32_t outputs = hpu_lut_outputs(hpu_insn_lut(word));

        if (outputs == 0)
            outputs = 1U << hpu_insn_get(word, HPU_FIELD_LOG_OUTPUTS);
        return (struct hpu_operands){{second}, 1, first & ~(outputs - 1), outputs};
    }
    default:
        return (struct hpu_operands){0};
    }
}

const char *hpu_opcode_name(unsigned opcode)
{
    return mnemonics[opcode % HPU_OPCODES];
}

int hpu_opcode_named(struct hpu_text name)
{
    for (int opcode = 0; opcode < HPU_OPCODES; opcode++)
        if (hpu_opcode_units[opcode] != HPU_UNIT_UNKNOWN &&
            strlen(mnemonics[opcode]) == name.size &&
            strncasecmp(mnemonics[opcode], name.data, name.size) == 0)
            return opcode;
    return -1;
}

const char *hpu_unit_name(enum hpu_unit unit)
{
    static const char *const names[] = {"LD", "ST", "ALU", "PBS", "UNKNOWN", "SYNC"};

    return names[unit];
}

/* A listing prints millions of these, and snprintf would be most of its time. */
static char *put_number(char *out, const char *prefix, uint32_t value, uint32_t base)
{
    char digits[10];
    size_t count = 0;

    out = stpcpy(out, prefix);
    do
        digits[count++] = "0123456789abcdef"[value % base];
    while ((value /= base) > 0);
    while (count > 0)
        *out++ = digits[--count];
    *out = '\0';
    return out;
}

static char *put_template(char *out, const char *prefix, uint32_t value)
{
    return put_number(put_number(out, prefix, hpu_template_operand(value), 10), "].",
                      hpu_template_digit(value), 10);
}

static char *put_memory(char *out, uint32_t word)
{
    uint32_t mode = hpu_insn_get(word, HPU_FIELD_MODE), slot = hpu_insn_get(word, HPU_FIELD_SLOT);

    if (mode == HPU_MEMORY_ABSOLUTE)
        return put_number(out, "@0x", slot, 16);
    if (mode == HPU_MEMORY_HEAP)
        return put_number(out, "TH.", slot, 10);
    return put_template(out, mode == HPU_MEMORY_SOURCE ? "TS[" : "TD[", slot);
}

static char *put_registers(char *out, uint32_t word)
{
    return put_number(put_number(out, "R", hpu_insn_get(word, HPU_FIELD_REG), 10), " R",
                      hpu_insn_get(word, HPU_FIELD_A), 10);
}

static void put_alu(char *out, uint32_t word)
{
    out = put_registers(out, word);
    if (!hpu_insn_is_scalar(word)) {
        out = put_number(out, " R", hpu_insn_get(word, HPU_FIELD_B), 10);
        if (hpu_insn_get(word, HPU_FIELD_FACTOR))
            put_number(out, " ", hpu_insn_get(word, HPU_FIELD_FACTOR), 10);
    } else if (hpu_insn_get(word, HPU_FIELD_IS_TI)) {
        put_template(out, " TI[", hpu_insn_get(word, HPU_FIELD_VALUE));
    } else {
        put_number(out, " ", hpu_insn_get(word, HPU_FIELD_VALUE), 10);
    }
}

static void put_sync(char *out, uint32_t word, unsigned flags)
{
    if (hpu_insn_opcode(word) == HPU_OP_SYNC) {
        put_number(out, "", hpu_insn_get(word, HPU_FIELD_SID), 10);
    } else if (flags & HPU_EVENT_SYNC_V2) {
        out = put_number(out, "iid", hpu_insn_get(word, HPU_FIELD_SYNC2_IID), 10);
        if (hpu_insn_get(word, HPU_FIELD_SYNC2_INNER))
            put_number(out, " F", hpu_insn_get(word, HPU_FIELD_SYNC2_FLAG), 10);
    } else {
        put_number(out, "iid", hpu_insn_get(word, HPU_FIELD_SYNC_IID), 10);
    }
}

static void put_args(char *out, uint32_t word, unsigned flags)
{
    char name[HPU_LUT_NAME_SIZE];

    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_LD:
        put_memory(stpcpy(put_number(out, "R", hpu_insn_get(word, HPU_FIELD_REG), 10), " "), word);
        break;
    case HPU_UNIT_ST:
        put_number(put_memory(out, word), " R", hpu_insn_get(word, HPU_FIELD_REG), 10);
        break;
    case HPU_UNIT_ALU:
        put_alu(out, word);
        break;
    case HPU_UNIT_PBS:
        stpcpy(stpcpy(put_registers(out, word), " Pbs"), hpu_lut_name(hpu_insn_lut(word), name));
        break;
    case HPU_UNIT_SYNC:
        put_sync(out, word, flags);
        break;
    default:
        put_number(out, "0x", word, 16);
    }
}

char *hpu_insn_args(uint32_t word, unsigned flags, char out[HPU_INSN_TEXT_SIZE])
{
    put_args(out, word, flags);
    return out;
}

char *hpu_insn_text(uint32_t word, unsigned flags, char out[HPU_INSN_TEXT_SIZE])
{
    put_args(stpcpy(stpcpy(out, mnemonics[hpu_insn_opcode(word)]), " "), word, flags);
    return out;
}
