/* Which instruction's result each instruction reads. Any order that respects the locks gives each
 * source the same producer, so Issue order serves as well as the program's. */
#pragma once

#include "hpu/program/insn.h"

#define HPU_FINGERPRINT_SIZE 17

/* One result of one instruction. Nodes count from 1; 0 stands for what the program was given. */
struct hpu_product {
    uint32_t node : 29, output : 3;
};

struct hpu_dataflow_node {
    uint32_t word;
    uint32_t source_count;
    struct hpu_product sources[2]; /* In operand order. */
};

/* All zeros is an empty one. Loads and stores are nodes too. */
struct hpu_dataflow {
    struct hpu_dataflow_node *nodes; /* From 1 to `count`, each after its producers. */
    size_t count, capacity;
    struct hpu_product *places; /* What each register and memory slot holds at the end. */
};

/* Replaces the graph with that of `words`, of which there are fewer than 2^29. */
void hpu_dataflow_build(struct hpu_dataflow *dataflow, const uint32_t *words, size_t count);
void hpu_dataflow_fini(struct hpu_dataflow *dataflow);

struct hpu_shape {
    uint64_t fingerprint; /* The same in every release, and never HPU_NONE. */
    uint64_t pbs_depth;   /* The longest chain of PBS that each need the one before. */
    /* The fingerprint with every scalar operand taken as 0, so that a templated program has one
     * whatever its scalar. It is stored, and so is as fixed as the other. */
    uint64_t family;
};

struct hpu_shape hpu_dataflow_shape(const struct hpu_dataflow *dataflow);

/* Sixteen hex digits in `out`; NULL for HPU_NONE. */
const char *hpu_fingerprint_text(uint64_t fingerprint, char out[HPU_FINGERPRINT_SIZE]);
