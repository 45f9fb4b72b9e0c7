/* The outcomes of hpu_recognize, which all of a daemon's threads share so that a program is tried
 * once. Its size is fixed. What was found in one user's streams is never used for another's. */
#pragma once

#include <pthread.h>

#include "daemon/history/record.h"
#include "hpu/program/dataflow.h"

#define HPU_KEPT_TRIALS 4096
#define HPU_LISTED_PROGRAMS 1024

struct hpu_trial {
    uint64_t owner;
    uint64_t key; /* Stands for all that the outcome depends on. Never 0. */
    bool scalar_built_in;
    char operation[HPU_OPERATION_SIZE]; /* Empty if it is none. */
};

struct hpu_named_program {
    uint64_t owner;
    uint64_t fingerprint; /* Its family, if it holds a scalar. */
    char operation[HPU_OPERATION_SIZE];
};

struct hpu_trials {
    pthread_mutex_t lock;
    struct hpu_trial kept[HPU_KEPT_TRIALS];

    /* The latest that got a name, in a ring. They are only shown: no IOp is named by them. */
    struct hpu_named_program listed[HPU_LISTED_PROGRAMS];
    _Atomic uint64_t listings;
};

struct hpu_trials *hpu_trials_new(void);
void hpu_trials_free(struct hpu_trials *trials); /* Takes NULL too. */

/* Fills in the rest of `trial` from its first two fields, by running the words if need be. With
 * NULL for `trials`, nothing is remembered. */
void hpu_trials_run(struct hpu_trials *trials, struct hpu_trial *trial, const uint32_t *words,
                    size_t count, const struct hpu_shape *shape);

void hpu_trials_list(struct hpu_trials *trials, const struct hpu_named_program *program);
/* Oldest first. Returns how many. */
size_t hpu_trials_listed(struct hpu_trials *trials,
                         struct hpu_named_program out[HPU_LISTED_PROGRAMS]);
