/* The parameters in messages and on command lines. */
#pragma once

#include "base/parse.h"
#include "hpu/params.h"
#include "proto/pack.h"
#include "proto/unpack.h"

/* As entries of a larger map. */
void hpu_params_pack(struct hpu_map map, const struct hpu_params *params);
int hpu_params_unpack(const msgpack_object *map, struct hpu_params *params, struct hpu_error *err);
int hpu_pbs_mode_unpack(const msgpack_object *map, enum hpu_pbs_mode *mode, struct hpu_error *err);

/* Appends what applying `changes` would alter, as "freq_mhz from 400 to 300", or nothing. */
void hpu_params_describe_change(struct hpu_buf *text, const struct hpu_params *params,
                                const struct hpu_params *changes);

/* Rows for a program's table of options, and for the keys of a query. */
/* clang-format off */
#define HPU_PARAMS_ROWS(X, at) \
    X(at, freq_mhz, REAL, "freq-mhz", "MHZ", hpu_parse_number, "the HPU's clock (default 400)"), \
    X(at, threshold, POSITIVE, "threshold", "CYCLES", hpu_parse_positive, \
      "the gap between PBS Retires that ends a batch (default 5000)"), \
    X(at, batch_capacity, POSITIVE, "batch-capacity", "N", hpu_parse_positive, \
      "PBS in a full batch (default 12)"), \
    X(at, batch_timeout, POSITIVE, "batch-timeout", "CYCLES", hpu_parse_positive, \
      "how long a partial batch waits (default 100000); to predict another, see hputrace-tune whatif")
/* Apart, since the model knows only BPIP. */
#define HPU_PBS_MODE_ROW(X, at) \
    X(at, pbs_mode, PBS_MODE, "pbs-mode", "MODE", hpu_parse_pbs_mode, \
      "how the PBS unit runs, by default as the trace shows: auto, bpip or ipip")
#define HPU_PARAMS_OPTION(params, member, type, option, argument, parse, help) \
    HPU_OPTION(option, argument, parse, &(params)->member, help)
#define HPU_PARAMS_OPTIONS(params) HPU_PARAMS_ROWS(HPU_PARAMS_OPTION, params)
/* clang-format on */
