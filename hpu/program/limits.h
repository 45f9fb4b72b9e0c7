/* What a board will not run. It checks almost none of this itself, so a program that breaks a limit
 * damages other data, or stops the host's loader. */
#pragma once

#include "hpu/program/heap_slots.h"
#include "hpu/program/program.h"

#define HPU_LEAST_INSTRUCTIONS 3
#define HPU_MOST_SCALARS 4
#define HPU_V80_OPERANDS 36 /* The most that a shipped program has. */

struct hpu_limits {
    uint64_t registers;
    uint64_t operands; /* Sources, and as many destinations. */
    struct hpu_heap heap;
    bool any_slot; /* Leaves memory unchecked. */
};

/* `index` is the instruction's. `why` starts with its text, and lasts for the call. */
typedef void hpu_breach_handler(void *context, size_t index, const char *why);

/* Hands over each breach, in the program's order, and returns how many there are. A read of a heap
 * slot that nothing wrote is one too. */
size_t hpu_limits_check(const struct hpu_program *program, const struct hpu_limits *limits,
                        hpu_breach_handler *handler, void *context);
