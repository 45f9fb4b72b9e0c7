/* Says which of upstream's operations a program computes, by running it on clear digits. That is
 * evidence and no proof: a program that is wrong for very few inputs can pass.
 *
 *     executor.c     runs a program
 *     operations.c   what each operation should give
 *     hypothesis.c   tries one operation, with its operands in given slots
 *     recognize.c    deals the program's slots to each operation's operands, in every order */
#pragma once

#include "hpu/program/lut.h"
#include "hpu/program/operands.h"

#define HPU_RECOGNIZE_LIMIT ((size_t)1 << 19) /* Instructions. A longer program gets no name. */

struct hpu_recognized {
    char name[HPU_LABEL_SIZE]; /* "ADD 64". It never holds a scalar's value. */

    /* In upstream's order. For a templated program, `first` is an address of executor.h. */
    struct hpu_operand_map operands;
    bool templated;
    bool order_unknown;   /* As in "CMP_GT/LT 8". The lower address is then the first source. */
    bool scalar_built_in; /* The words hold one call's scalar. */
    bool source_repeated; /* As in a + a. It is listed once. */
};

/* The program is patched or templated, in any order that gives its results; its SYNC is passed
 * over. `own` may be NULL. Returns false, with an empty name, if it is no known operation of up to
 * 128 bits. It is pure, any thread may call it, and its time is in proportion to the program's
 * length.
 */
bool hpu_recognize(const struct hpu_program *program, const struct hpu_own_luts *own,
                   const struct hpu_heap *heap, struct hpu_recognized *recognized);
