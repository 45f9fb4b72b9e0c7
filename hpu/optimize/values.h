/* A program as the values that it computes, free of registers, loads, spills and dead work. */
#pragma once

#include "hpu/optimize/graph.h"
#include "hpu/optimize/optimize.h"

struct hpu_program_value {
    /* An LD or a SUB that gives it, into R0; 0 for one that is computed or starts in a register. */
    uint32_t remake;
    bool may_change;    /* The slot that `remake` loads is not the program's own. */
    uint32_t alias;     /* An earlier such value whose slot may be the same, or HPU_NO_INDEX. */
    uint32_t transfers; /* How many must come before it can be had. */
};

/* Value r, below HPU_REGISTERS, is what register r holds at the start. */
#define HPU_ZERO_VALUE HPU_REGISTERS

struct hpu_node_values {
    uint32_t sources[2], source_count;
    /* The values that an ALU operation or a PBS makes. For a barrier, those first seen since the
     * one before, whose slots it may change. For an ST, `first` heads the aliases that it
     * overwrites. */
    uint32_t first, count;
};

struct hpu_values {
    struct hpu_graph graph;
    struct hpu_node_values *nodes;
    struct hpu_program_value *values;
    uint32_t count;
    bool *heap_taken; /* By the n of TH.n: an input or a transfer's, so no place for a spill. */
    bool templated;
    uint64_t dead; /* ALU operations and PBS that no result needs. */
};

void hpu_values_init(struct hpu_values *values, const uint32_t *words, size_t count,
                     const struct hpu_heap *heap, enum hpu_crossing crossing);
void hpu_values_fini(struct hpu_values *values);
