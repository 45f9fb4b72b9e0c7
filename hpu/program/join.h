/* Joins templated programs into one that runs them in turn. Sources, destinations and scalars are
 * each numbered on, part by part. The parts share the registers and the heap, as they do when they
 * run one after another; the optimiser then gives every value a place of its own. */
#pragma once

#include "hpu/program/limits.h"

enum hpu_operand_role { HPU_SOURCE, HPU_DESTINATION, HPU_SCALAR, HPU_OPERAND_ROLES };

/* "TS", "TD" and "TI". */
extern const char *const hpu_operand_role_names[HPU_OPERAND_ROLES];

/* As in 2.TS[1]. */
struct hpu_part_operand {
    uint64_t part, number;
};

struct hpu_binding {
    struct hpu_part_operand source, destination;
};

struct hpu_join_request {
    const struct hpu_program *parts; /* With no SYNC, no transfer and no @ operand. */
    size_t part_count;
    const struct hpu_binding *bindings; /* Each feeds a source from an earlier part's result. */
    size_t binding_count;
    const struct hpu_part_operand *drops; /* Destinations that the caller does not want. */
    size_t drop_count;
    struct hpu_limits limits;
};

struct hpu_joined_operand {
    enum hpu_operand_role role;
    struct hpu_part_operand was;
    uint32_t digits, part_digits; /* Up to the highest that is named; and its part's widest. */
    bool passed;                  /* By the caller. Otherwise it is bound or dropped, */
    uint32_t number;              /* and has no number. */
    enum hpu_memory_mode mode;    /* Where its first digit now lies. */
    uint32_t slot;
};

struct hpu_joined {
    struct hpu_program *parts; /* With their new operands. */
    size_t part_count;
    struct hpu_joined_operand *operands; /* Part by part. */
    size_t operand_count, operand_capacity;
};

/* The caller finishes `joined` even on failure. */
int hpu_join(const struct hpu_join_request *request, struct hpu_joined *joined,
             struct hpu_error *err);
/* Appends the parts one after another, which is the joined program. */
void hpu_joined_append_to(const struct hpu_joined *joined, struct hpu_program *whole);
void hpu_joined_fini(struct hpu_joined *joined);
