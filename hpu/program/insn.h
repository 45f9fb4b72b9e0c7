/* The 32-bit instruction word (DOp): its fields, what it reads and writes, and its text. This is
 * the one place that knows where the bits lie. */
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
    HPU_OP_WAIT = 0x11,
    HPU_OP_LD_B2B = 0x18,
    /* In files NOTIFY has the opcode of 1.6's SYNC. In memory it has this reserved one instead, so
     * that a word says what it is without a version. */
    HPU_OP_NOTIFY = 0x1f,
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

#define HPU_BITS(high, low) (((high) - (low) + 1) << 8 | (low))

enum hpu_field {
    HPU_FIELD_OPCODE = HPU_BITS(31, 26),
    HPU_FIELD_TYPE = HPU_BITS(31, 30), /* Upstream splits the opcode into these two. */
    HPU_FIELD_SUBTYPE = HPU_BITS(29, 26),
    HPU_FIELD_REG = HPU_BITS(6, 0), /* The register written; for ST, the one read. */
    HPU_FIELD_A = HPU_BITS(13, 7),  /* The first source of an ALU operation or a PBS. */
    /* ADD, SUB and MAC. */
    HPU_FIELD_B = HPU_BITS(20, 14),
    HPU_FIELD_FACTOR = HPU_BITS(25, 21),
    /* ADDS, SUBS, SSUB and MULS. */
    HPU_FIELD_IS_TI = HPU_BITS(14, 14), /* The value is a template. */
    HPU_FIELD_VALUE = HPU_BITS(25, 15),
    /* LD and ST. */
    HPU_FIELD_MODE = HPU_BITS(9, 8),
    HPU_FIELD_SLOT = HPU_BITS(25, 10),
    HPU_FIELD_ADDRESS = HPU_BITS(25, 8), /* The two together. */
    HPU_FIELD_BANK = HPU_BITS(25, 24),   /* Before the first release, the top of the slot. */
    /* PBS. */
    HPU_FIELD_LUT = HPU_BITS(25, 14),
    HPU_FIELD_LOG_OUTPUTS = HPU_BITS(27, 26),
    /* SYNC: up to tfhe-rs 1.6, in 1.7, and after it. */
    HPU_FIELD_SID = HPU_BITS(25, 0),
    HPU_FIELD_SYNC_UNUSED = HPU_BITS(10, 0),
    HPU_FIELD_SYNC_FLAG = HPU_BITS(16, 11),
    HPU_FIELD_SYNC_INNER = HPU_BITS(17, 17),
    HPU_FIELD_SYNC_IID = HPU_BITS(25, 18),
    HPU_FIELD_SYNC2_FLAG = HPU_BITS(5, 0),
    HPU_FIELD_SYNC2_NODE = HPU_BITS(10, 8),
    HPU_FIELD_SYNC2_IID = HPU_BITS(23, 16),
    HPU_FIELD_SYNC2_INNER = HPU_BITS(24, 24),
    HPU_FIELD_SYNC2_UNUSED = HPU_BITS(15, 11),
    HPU_FIELD_SYNC2_TOP = HPU_BITS(25, 25), /* Unused too. */
    /* Transfers between boards: NOTIFY, WAIT and LD_B2B. */
    HPU_FIELD_TRANSFER_SLOT = HPU_BITS(15, 0),
    HPU_FIELD_TRANSFER_MODE = HPU_BITS(16, 16), /* HPU_MEMORY_ABSOLUTE or HPU_MEMORY_HEAP. */
    HPU_FIELD_TRANSFER_FLAG = HPU_BITS(22, 17),
    HPU_FIELD_TRANSFER_NODE = HPU_BITS(25, 23), /* For WAIT, 1 if it waits for data too. */
};

/* @, TH, TS and TD. The slot of the last two is a template. */
enum hpu_memory_mode {
    HPU_MEMORY_ABSOLUTE,
    HPU_MEMORY_HEAP,
    HPU_MEMORY_SOURCE,
    HPU_MEMORY_DESTINATION,
};

/* For constants and vectors, which the functions below cannot serve. */
#define HPU_OPCODE_SHIFT (HPU_FIELD_OPCODE & 0xff)
#define HPU_WORD(opcode) ((uint32_t)(opcode) << HPU_OPCODE_SHIFT)

#define HPU_FLUSH_BIT HPU_WORD(HPU_OP_FLUSH)
#define HPU_LUTS 4096
#define HPU_INSN_TEXT_SIZE 80

extern const uint8_t hpu_opcode_units[HPU_OPCODES];

static inline unsigned hpu_field_low(enum hpu_field field)
{
    return field & 0xff;
}

static inline unsigned hpu_field_width(enum hpu_field field)
{
    return field >> 8;
}

static inline uint32_t hpu_field_max(enum hpu_field field)
{
    return (UINT32_C(1) << hpu_field_width(field)) - 1;
}

static inline uint32_t hpu_insn_get(uint32_t word, enum hpu_field field)
{
    return word >> hpu_field_low(field) & hpu_field_max(field);
}

/* Keeps only the bits of `value` that fit. */
static inline uint32_t hpu_insn_set(uint32_t word, enum hpu_field field, uint32_t value)
{
    uint32_t mask = hpu_field_max(field) << hpu_field_low(field);

    return (word & ~mask) | (value << hpu_field_low(field) & mask);
}

#define HPU_DIGIT_BITS 2 /* Of an integer, in one slot. */

/* A template stands for one digit of one of the IOp's operands, as in TS[operand].digit. */
#define HPU_TEMPLATE_DIGIT_BITS 8
#define HPU_TEMPLATE_DIGITS (1 << HPU_TEMPLATE_DIGIT_BITS)

static inline uint32_t hpu_template(uint32_t operand, uint32_t digit)
{
    return operand * HPU_TEMPLATE_DIGITS + digit;
}

static inline uint32_t hpu_template_operand(uint32_t value)
{
    return value / HPU_TEMPLATE_DIGITS;
}

static inline uint32_t hpu_template_digit(uint32_t value)
{
    return value % HPU_TEMPLATE_DIGITS;
}

static inline unsigned hpu_insn_opcode(uint32_t word)
{
    return hpu_insn_get(word, HPU_FIELD_OPCODE);
}

static inline enum hpu_unit hpu_insn_unit(uint32_t word)
{
    return hpu_opcode_units[hpu_insn_opcode(word)];
}

static inline bool hpu_insn_flushes(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_PBS && (word & HPU_FLUSH_BIT);
}

/* The look-up table of a PBS. */
static inline unsigned hpu_insn_lut(uint32_t word)
{
    return hpu_insn_get(word, HPU_FIELD_LUT);
}

/* ADDS, SUBS, SSUB or MULS. */
static inline bool hpu_insn_is_scalar(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_ALU && hpu_insn_opcode(word) >= HPU_OP_ADDS;
}

/* SUB of a register from itself, which is how firmware makes a zero, whatever that holds. */
static inline bool hpu_insn_makes_zero(uint32_t word)
{
    return hpu_insn_opcode(word) == HPU_OP_SUB && hpu_insn_get(word, HPU_FIELD_FACTOR) == 0 &&
           hpu_insn_get(word, HPU_FIELD_A) == hpu_insn_get(word, HPU_FIELD_B);
}

/* A load or a store with an @ operand. */
static inline bool hpu_insn_is_absolute(uint32_t word)
{
    return hpu_insn_unit(word) <= HPU_UNIT_ST &&
           hpu_insn_get(word, HPU_FIELD_MODE) == HPU_MEMORY_ABSOLUTE;
}

/* NOTIFY, WAIT or LD_B2B. The microcontroller runs these, so they have no unit, and no trace holds
 * them. */
static inline bool hpu_insn_is_transfer(uint32_t word)
{
    unsigned opcode = hpu_insn_opcode(word);

    return opcode == HPU_OP_NOTIFY || opcode == HPU_OP_WAIT || opcode == HPU_OP_LD_B2B;
}

/* Builders. The slot of hpu_word_memory is absolute, and a PBS has as many outputs as its table. */
uint32_t hpu_word_memory(enum hpu_opcode opcode, unsigned reg, unsigned slot);
uint32_t hpu_word_memory_in(enum hpu_opcode opcode, unsigned reg, enum hpu_memory_mode mode,
                            unsigned slot);
uint32_t hpu_word_arith(enum hpu_opcode opcode, unsigned target, unsigned a, unsigned b,
                        unsigned factor);
uint32_t hpu_word_scalar(enum hpu_opcode opcode, unsigned target, unsigned source, unsigned value);
uint32_t hpu_word_pbs(unsigned target, unsigned source, unsigned lut);
uint32_t hpu_word_sync_16(unsigned sid);
uint32_t hpu_word_sync_17(unsigned iid, bool inner, unsigned flag);
uint32_t hpu_word_sync_v2(unsigned iid, bool inner, unsigned node, unsigned flag);
uint32_t hpu_word_transfer(enum hpu_opcode opcode, unsigned node, unsigned flag,
                           enum hpu_memory_mode mode, unsigned slot);

/* Registers and memory slots are numbered in one space, since both lock alike. */
#define HPU_REGISTERS 128
#define HPU_PLACES (HPU_REGISTERS + (1 << 18))

struct hpu_operands {
    uint32_t sources[2]; /* In operand order. */
    uint32_t source_count;
    uint32_t target; /* The first of `target_count` consecutive places. */
    uint32_t target_count;
};

static inline uint32_t hpu_memory_place(enum hpu_memory_mode mode, unsigned slot)
{
    return HPU_REGISTERS +
           hpu_insn_get(hpu_insn_set(hpu_insn_set(0, HPU_FIELD_MODE, mode), HPU_FIELD_SLOT, slot),
                        HPU_FIELD_ADDRESS);
}

/* A SYNC or a transfer has none. */
struct hpu_operands hpu_insn_operands(uint32_t word);

/* The mnemonic, or "UNKNOWN_0x3f". */
const char *hpu_opcode_name(unsigned opcode);
/* Any letter case. "SYNC" gives HPU_OP_SYNC; no such mnemonic, -1. */
int hpu_opcode_named(struct hpu_text name);
const char *hpu_unit_name(enum hpu_unit unit);

/* "R2 R0 R1" and "ADD R2 R0 R1". `flags` are the event's. Both return `out`. */
char *hpu_insn_args(uint32_t word, unsigned flags, char out[HPU_INSN_TEXT_SIZE]);
char *hpu_insn_text(uint32_t word, unsigned flags, char out[HPU_INSN_TEXT_SIZE]);
