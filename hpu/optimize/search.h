/* The optimiser's search. */
#pragma once

#include "hpu/optimize/optimize.h"

enum hpu_freedom {
    HPU_MAY_RENAME,
    HPU_MAY_REORDER,
    HPU_MAY_REORDER_BUT_OPERANDS, /* Uses of one digit of the operands keep their order too. */
};

/* Replaces what `best` holds with anything faster that it finds. */
void hpu_search(const struct hpu_program *input, const struct hpu_optimize_options *options,
                enum hpu_freedom freedom, struct hpu_optimized *best);

/* The span by which a search compares programs. Adds what finding it cost to `work`. */
uint64_t hpu_search_judge(const struct hpu_optimize_options *options,
                          const struct hpu_program *program, uint64_t *work);
