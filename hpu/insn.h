/* The 32-bit instruction word (DOp): its fields, what it reads and writes, and its text. */
#pragma once

#include "base/text.h"

enum hpu_opcode {
    HPU_OP_ADD = 0x01,
    HPU_OP_SUB = 0x02,
    HPU_OP_MAC = 0x05,
    HPU_OP_ADDS = 0x09,
    HPU_OP_SUBS = 0x0a,
    HPU_OP_SSUB = 0x0b,
    HPU_OP_MULS = 0x0c,
    HPU_OP_SYNC = 0x10, /* Up to tfhe-rs 1.6. */
    HPU_OP_LD = 0x20,
    HPU_OP_ST = 0x21,
    HPU_OP_SYNC_17 = 0x2f, /* From tfhe-rs 1.7. */
    HPU_OP_PBS = 0x30,     /* Plus log2 of the outputs, plus HPU_OP_FLUSH. */
    HPU_OP_FLUSH = 0x08,
    HPU_OPCODES = 64,
};

/* Each of the first four retires in issue order. */
enum hpu_unit {
    HPU_UNIT_LD,
    HPU_UNIT_ST,
    HPU_UNIT_ALU,
    HPU_UNIT_PBS,
    HPU_UNIT_UNKNOWN,
    HPU_UNITS,
    HPU_UNIT_SYNC = HPU_UNITS, /* A SYNC uses no unit. */
};

#define HPU_FLUSH_BIT ((uint32_t)HPU_OP_FLUSH << 26)
#define HPU_LUTS 4096
#define HPU_INSN_TEXT_SIZE 80

extern const uint8_t hpu_opcode_units[HPU_OPCODES];

static inline unsigned hpu_insn_opcode(uint32_t word)
{
    return word >> 26;
}

static inline enum hpu_unit hpu_insn_unit(uint32_t word)
{
    return hpu_opcode_units[word >> 26];
}

static inline bool hpu_insn_flushes(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_PBS && (word & HPU_FLUSH_BIT);
}

/* The look-up table of a PBS. */
static inline unsigned hpu_insn_lut(uint32_t word)
{
    return word >> 14 & (HPU_LUTS - 1);
}

/* Registers and memory slots are numbered in one space, since both lock alike. */
#define HPU_REGISTERS 128
#define HPU_PLACES (HPU_REGISTERS + (1 << 18))

struct hpu_operands {
    uint32_t sources[2]; /* In operand order. */
    uint32_t source_count;
    uint32_t target; /* The first of `target_count` consecutive places. */
    uint32_t target_count;
};

struct hpu_operands hpu_insn_operands(uint32_t word);

/* The mnemonic, or "UNKNOWN_0x3f". */
const char *hpu_opcode_name(unsigned opcode);
/* Any letter case. "SYNC" gives HPU_OP_SYNC; no such mnemonic, -1. */
int hpu_opcode_named(struct hpu_text name);
const char *hpu_unit_name(enum hpu_unit unit);

/* "R2 R0 R1" and "ADD R2 R0 R1". `flags` are the event's. Both return `out`. */
char *hpu_insn_args(uint32_t word, unsigned flags, char out[HPU_INSN_TEXT_SIZE]);
char *hpu_insn_text(uint32_t word, unsigned flags, char out[HPU_INSN_TEXT_SIZE]);
