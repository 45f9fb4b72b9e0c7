/* The parameters in messages and on command lines. */
#pragma once

#include "base/parse.h"
#include "hpu/params.h"
#include "proto/pack.h"
#include "proto/unpack.h"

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
