/* The guess that a program computes one operation, with its operands in given places, and the
 * trials that can refute it. */
#pragma once

#include "hpu/compute/operations.h"

/* Consecutive ports. */
struct hpu_port_range {
    struct hpu_port *first;
    unsigned digits;
};

struct hpu_hypothesis {
    struct hpu_executor *executor;
    const struct hpu_operation *operation;
    unsigned bits;
    struct hpu_port_range sources[HPU_MOST_SOURCES], destinations[HPU_MOST_DESTINATIONS];
    hpu_number scalar; /* If the operation has one and the program has no TI. */
};

static inline bool hpu_hypothesis_has_scalar_built_in(const struct hpu_hypothesis *hypothesis)
{
    return hypothesis->operation->scalar && hypothesis->executor->scalars.count == 0;
}

/* Finds a built-in scalar, and then tries inputs until one gives a wrong result. The inputs are the
 * same on every machine. */
bool hpu_hypothesis_holds(struct hpu_hypothesis *hypothesis);

/* With its scalar built in, a - 1 is also a + 255, and a * 4 a shift. But a board copies the
 * scalar's digits into the words as they are. So this changes constants, and gives each hypothesis,
 * all of which hold, the number of digits of its scalar that follow. */
void hpu_hypotheses_find_digits(const struct hpu_hypothesis *hypotheses, size_t count,
                                unsigned *found);
