/* Writes the program for an order of steps: gives values registers, and adds loads and spills. */
#pragma once

#include "hpu/optimize/order.h"
#include "hpu/optimize/values.h"
#include "hpu/program/program.h"

/* Replaces the words of `out`. Returns false if the heap cannot hold the spills. There must be two
 * registers, and as many as any PBS writes. */
bool hpu_assign_registers(struct hpu_program *out, const struct hpu_values *values,
                          const struct hpu_step *steps, unsigned style, uint32_t registers,
                          const struct hpu_heap *heap);
