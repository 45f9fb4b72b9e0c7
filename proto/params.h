/* What the figures depend on and no trace states. A field of 0 is not set. */
#pragma once

#include "base/parse.h"
#include "proto/pack.h"
#include "proto/unpack.h"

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

/* As entries of a larger map. */
void hpu_params_pack(struct hpu_map map, const struct hpu_params *params);
int hpu_params_unpack(const msgpack_object *map, struct hpu_params *params, struct hpu_error *err);

/* Rows for a program's table of options. */
/* clang-format off */
#define HPU_PARAMS_OPTIONS(params) \
    {"freq-mhz", "MHZ", hpu_parse_number, &(params)->freq_mhz, "the HPU's clock (default 400)"}, \
    {"threshold", "CYCLES", hpu_parse_positive, &(params)->threshold, \
     "the gap between PBS Retires that ends a batch (default 5000)"}, \
    {"batch-capacity", "N", hpu_parse_positive, &(params)->batch_capacity, \
     "PBS in a full batch (default 12)"}, \
    {"batch-timeout", "CYCLES", hpu_parse_positive, &(params)->batch_timeout, \
     "how long a partial batch waits (default 100000)"}
/* clang-format on */
