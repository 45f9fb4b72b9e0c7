/* The outcomes of hpu_recognize, which all of a daemon's threads share so that a program is tried
 * once. Its size is fixed. What was found in one user's streams is never used for another's. */
#pragma once

#include <pthread.h>

#include "daemon/history/trial.h"

#define HPU_KEPT_TRIALS 4096
#define HPU_LISTED_PROGRAMS 1024

struct hpu_named_program {
    uint64_t owner;
    uint64_t fingerprint; /* Its family, if it holds a scalar. */
    char operation[HPU_OPERATION_SIZE];
};

struct hpu_trials {
    struct hpu_trial_memory memory;
    pthread_mutex_t lock;
    struct hpu_trial kept[HPU_KEPT_TRIALS];

    /* The latest that got a name, in a ring. They are only shown: no IOp is named by them. */
    struct hpu_named_program listed[HPU_LISTED_PROGRAMS];
    _Atomic uint64_t listings;
};

struct hpu_trials *hpu_trials_new(void);
void hpu_trials_free(struct hpu_trials *trials); /* Takes NULL too. */

void hpu_trials_list(struct hpu_trials *trials, const struct hpu_named_program *program);
/* Oldest first. Returns how many. */
size_t hpu_trials_listed(struct hpu_trials *trials,
                         struct hpu_named_program out[HPU_LISTED_PROGRAMS]);
