/* A program that takes a scalar has other constants in each call, and trials of every call would
 * hold ingest up. So the calls that passed their trials teach which constants are the scalar's
 * digits, and a call that differs from them only in its scalar has their operation. */
#pragma once

#include "daemon/history/trial.h"

#define HPU_SCALAR_PROGRAMS 64

/* All zeros is a new one. */
struct hpu_scalar_calls {
    struct hpu_scalar_program {
        uint64_t owner, key;
        uint64_t used; /* When it last was. */
        char operation[HPU_OPERATION_SIZE];
        struct hpu_constant *constants; /* Owned; NULL if the entry is free. */
        size_t count;
    } programs[HPU_SCALAR_PROGRAMS];
    uint64_t uses;
};

/* Like hpu_trial_run. `layout` stands for how the program's addresses lie to each other. */
void hpu_scalar_calls_name(struct hpu_scalar_calls *calls, struct hpu_trial_memory *trials,
                           struct hpu_trial *trial, const uint32_t *words, size_t count,
                           const struct hpu_shape *shape, uint64_t layout);
void hpu_scalar_calls_fini(struct hpu_scalar_calls *calls);
