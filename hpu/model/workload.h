/* An endless sequence of programs. All zeros is one with no programs yet. */
#pragma once

#include "hpu/program/program.h"

struct hpu_workload {
    struct hpu_program *programs; /* Owned. May be edited until the first hpu_workload_next. */
    size_t count, capacity;
    size_t turn;

    /* If set, gives this turn's program. The fields after it are for its use. */
    const struct hpu_program *(*deal)(struct hpu_workload *workload);
    uint64_t random;
    struct hpu_program relocated;
};

/* Takes over `program`, and closes it with a SYNC if need be. Programs run in turn. */
void hpu_workload_add(struct hpu_workload *workload, struct hpu_program program);

/* Valid until the next call. */
const struct hpu_program *hpu_workload_next(struct hpu_workload *workload);

void hpu_workload_fini(struct hpu_workload *workload);
