/* Looks for inputs on which two programs give different results. */
#pragma once

#include "hpu/compute/numbers.h"
#include "hpu/program/operands.h"

/* An operand, or 128 bits of a wider one. */
struct hpu_counterexample_operand {
    uint32_t address; /* Of its first digit. */
    bool read, differs;
    hpu_number given, results[2];
    bool clean[2]; /* Each digit of that result is from 0 to 3. */
};

struct hpu_counterexample {
    uint64_t trials;
    struct hpu_counterexample_operand *operands; /* By address; the caller frees it. */
    size_t count;                                /* 0 if no trial showed a difference. */
};

/* `known` says where operands start among @ slots, and may be empty. Slots that lie side by side
 * are otherwise taken as one. Neither program may read what nothing has written. */
struct hpu_counterexample hpu_counterexample_find(struct hpu_executor executors[2],
                                                  const struct hpu_operand_map *known);
