/* Runs a program on numbers, as a board would after patching it, and makes programs to run. This is
 * what the optimiser and the checker are tested against, so it uses neither. */
#pragma once

#include "hpu/model/hardware.h"
#include "hpu/program/program.h"

#define NUMERIC_OPERANDS 2 /* Sources, and as many destinations. */

struct numeric_call {
    uint64_t seed;           /* Of the registers, the memory and the scalars. */
    int source, destination; /* Two operands that start alike, or -1. */
    bool in_place;           /* They are one operand. */
};

/* A digest of all that the caller and other boards can see: at each transfer, and at the end. */
uint64_t numeric_run(const struct hpu_program *program, const struct hpu_hardware *machine,
                     struct numeric_call call);

/* Most of its work is live. Programs differ in their mix, in being templated, and in having
 * transfers, PBS of many outputs, reads of unwritten registers and stores to their sources. */
struct hpu_program numeric_random_program(uint64_t *seed, const struct hpu_hardware *machine,
                                          size_t length);
struct hpu_hardware numeric_random_hardware(uint64_t *seed);
