#include "hpu/insn.h"

#include <strings.h>

#include "hpu/event.h"
#include "hpu/lut.h"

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

static uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((UINT32_C(2) << (high - low)) - 1);
}

static bool has_immediate(uint32_t word)
{
    return hpu_insn_opcode(word) >= HPU_OP_ADDS;
}

struct hpu_operands hpu_insn_operands(uint32_t word)
{
    uint32_t first = bits(word, 6, 0), second = bits(word, 13, 7);
    uint32_t slot = HPU_REGISTERS + bits(word, 25, 8);

    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_LD:
        return (struct hpu_operands){{slot}, 1, first, 1};
    case HPU_UNIT_ST:
        return (struct hpu_operands){{first}, 1, slot, 1};
    case HPU_UNIT_ALU:
        if (has_immediate(word))
            return (struct hpu_operands){{second}, 1, first, 1};
        return (struct hpu_operands){{second, bits(word, 20, 14)}, 2, first, 1};
    case HPU_UNIT_PBS: {
        uint32_t outputs = hpu_lut_outputs(hpu_insn_lut(word));

        if (outputs == 0)
            outputs = 1U << bits(word, 27, 26);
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
    return put_number(put_number(out, prefix, value >> 8, 10), "].", value & 0xff, 10);
}

static char *put_memory(char *out, uint32_t word)
{
    uint32_t mode = bits(word, 9, 8), slot = bits(word, 25, 10);

    if (mode == 0)
        return put_number(out, "@0x", slot, 16);
    if (mode == 1)
        return put_number(out, "TH.", slot, 10);
    return put_template(out, mode == 2 ? "TS[" : "TD[", slot);
}

static char *put_registers(char *out, uint32_t word)
{
    return put_number(put_number(out, "R", bits(word, 6, 0), 10), " R", bits(word, 13, 7), 10);
}

static void put_alu(char *out, uint32_t word)
{
    out = put_registers(out, word);
    if (!has_immediate(word)) {
        out = put_number(out, " R", bits(word, 20, 14), 10);
        if (bits(word, 25, 21))
            put_number(out, " ", bits(word, 25, 21), 10);
    } else if (bits(word, 14, 14)) {
        put_template(out, " TI[", bits(word, 25, 15));
    } else {
        put_number(out, " ", bits(word, 25, 15), 10);
    }
}

static void put_sync(char *out, uint32_t word, unsigned flags)
{
    if (hpu_insn_opcode(word) == HPU_OP_SYNC) {
        put_number(out, "", bits(word, 25, 0), 10);
    } else if (flags & HPU_EVENT_SYNC_V2) {
        out = put_number(out, "iid", bits(word, 23, 16), 10);
        if (bits(word, 24, 24))
            put_number(out, " F", bits(word, 5, 0), 10);
    } else {
        put_number(out, "iid", bits(word, 25, 18), 10);
    }
}

static void put_args(char *out, uint32_t word, unsigned flags)
{
    char name[HPU_LUT_NAME_SIZE];

    switch (hpu_insn_unit(word)) {
    case HPU_UNIT_LD:
        put_memory(stpcpy(put_number(out, "R", bits(word, 6, 0), 10), " "), word);
        break;
    case HPU_UNIT_ST:
        put_number(put_memory(out, word), " R", bits(word, 6, 0), 10);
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
