/* Integer operations on 2-bit encrypted digits. They are the textbook algorithms, and right on
 * clear digits. They have not run on ciphertexts, and take no account of noise. */
#pragma once

#include "hpu/program/program.h"

enum hpu_integer_op {
    HPU_INTEGER_ADD,
    HPU_INTEGER_CMP,
    HPU_INTEGER_MUL,
    HPU_INTEGER_DIV,
    HPU_INTEGER_CMP_GTE,
    HPU_INTEGER_IF_THEN_ZERO,
    HPU_INTEGER_SUB,
};

#define HPU_INTEGER_MAX_BITS 128
#define HPU_INTEGER_MAX_DIGITS (HPU_INTEGER_MAX_BITS / 2)

/* Two operands, the result, and a division's remainder. Number n starts at slot n * MAX_DIGITS. */
#define HPU_INTEGER_OPERANDS 4

/* `bits` is even, from 2 to HPU_INTEGER_MAX_BITS. The label is like "ADD 16". */
struct hpu_program hpu_integer_program(enum hpu_integer_op op, unsigned bits);
