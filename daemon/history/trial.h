/* One run of hpu_recognize on an IOp's words. */
#pragma once

#include "daemon/history/record.h"
#include "hpu/program/dataflow.h"

struct hpu_trial {
    uint64_t owner; /* Of the stream. */
    uint64_t key;   /* Stands for all that the outcome depends on. Never 0. */
    bool scalar_built_in;
    char operation[HPU_OPERATION_SIZE]; /* Empty if it is none. */
};

/* Where outcomes are remembered. An implementation embeds this table. */
struct hpu_trial_memory {
    bool (*find)(struct hpu_trial_memory *memory, struct hpu_trial *trial);
    void (*keep)(struct hpu_trial_memory *memory, const struct hpu_trial *trial,
                 const struct hpu_shape *shape);
    bool disabled; /* Nobody will ask for a name, so no trial is run. */
};

/* Fills in the rest of `trial` from its first two fields, by running the words if need be. `memory`
 * may be NULL. */
void hpu_trial_run(struct hpu_trial *trial, struct hpu_trial_memory *memory, const uint32_t *words,
                   size_t count, const struct hpu_shape *shape);
