/* A small compiler from dataflow to instructions, in the manner of the HPU's firmware: PBS that do
 * not depend on one another go together, the last of them flushes, and values that do not fit the
 * registers spill to the heap. */
#pragma once

#include "hpu/program/program.h"

/* The memory below this slot is for operands; the heap grows down towards it. */
#define HPU_CIRCUIT_OPERAND_SLOTS 16384

/* One encrypted digit. */
typedef uint32_t hpu_digit;

struct hpu_circuit;

struct hpu_circuit *hpu_circuit_new(void);

hpu_digit hpu_circuit_input(struct hpu_circuit *circuit, unsigned slot);
void hpu_circuit_output(struct hpu_circuit *circuit, unsigned slot, hpu_digit digit);

/* `constant` is MAC's factor or a scalar operation's value. A scalar operation ignores `b`. */
hpu_digit hpu_circuit_alu(struct hpu_circuit *circuit, enum hpu_opcode opcode, hpu_digit a,
                          hpu_digit b, unsigned constant);

/* If the table has a second output, that is the result plus 1. */
hpu_digit hpu_circuit_pbs(struct hpu_circuit *circuit, unsigned lut, hpu_digit source);

/* Leaves out what no output needs. Frees the circuit. */
struct hpu_program hpu_circuit_compile(struct hpu_circuit *circuit);
