/* An endless, seeded sequence of programs. All zeros is one with no programs yet. */
#pragma once

#include "clients/mockup/program.h"

struct hpu_workload {
    struct hpu_program *programs; /* Owned. May be edited until the first hpu_workload_next. */
    size_t count, capacity;
    size_t turn;

    /* A generated workload deals its programs in random order, with operands at random addresses.
     */
    bool generated;
    uint64_t random;
    struct hpu_program relocated;
};

/* Takes over `program`, and closes it with a SYNC if need be. Programs run in turn. */
void hpu_workload_add(struct hpu_workload *workload, struct hpu_program program);

/* Fills an empty workload. `name` is add, cmp, mul, div or mix. A width of 0 means 16 bits, or
 * several widths for mix. */
int hpu_workload_generate(struct hpu_workload *workload, const char *name, uint64_t bits,
                          uint64_t seed, struct hpu_error *err);

/* Valid until the next call. */
const struct hpu_program *hpu_workload_next(struct hpu_workload *workload);

void hpu_workload_fini(struct hpu_workload *workload);
