/* What the figures depend on and no trace states. A field of 0 is not set. */
#pragma once

#include "base/error.h"
#include "base/util.h"

struct hpu_params {
    double freq_mhz;
    uint64_t threshold; /* Cycles. */
    uint64_t batch_capacity;
    uint64_t batch_timeout; /* Cycles. */
};

/* The V80's. */
extern const struct hpu_params hpu_default_params;

/* Copies the fields that `changes` sets. */
void hpu_params_apply(struct hpu_params *params, const struct hpu_params *changes);
/* Whether applying `changes` would alter how batches are found. */
bool hpu_params_change_batches(const struct hpu_params *params, const struct hpu_params *changes);
int hpu_params_check(const struct hpu_params *params, struct hpu_error *err);
