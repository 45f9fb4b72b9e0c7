/* What the optimiser could win on a captured IOp. */
#pragma once

#include "clients/common/result.h"
#include "hpu/model/hardware.h"

struct hpu_gain_options {
    uint64_t optimize_ns; /* For all IOps of a search together. */
    const char *params;   /* As --params gave the model's machine; NULL if it did not. */
    struct hpu_hardware machine;
};

hpu_parser hpu_gain_parse_params; /* struct hpu_gain_options */

/* The caller gives the first two fields, and leaves the rest zero. */
struct hpu_gain_search {
    const struct hpu_gain_options *options;
    struct hpu_client *client;
    uint64_t spent_ns;
    struct hpu_gain_outcome *outcomes; /* Of the programs so far. */
    size_t outcome_count, outcome_capacity;
};

void hpu_gain_search_fini(struct hpu_gain_search *search);

/* The parameters that an IOp was analysed with, as far as its `explain` tells them. */
struct hpu_params hpu_gain_params(const struct hpu_result *explained);

/* Appends a JSON object: the model's schedule of the IOp's program and of an optimised one, or else
 * why there is none. `subject` selects the IOp, and `iop` is its row of `iops`. */
void hpu_gain_put(struct hpu_buf *out, struct hpu_gain_search *search,
                  const struct hpu_request *subject, const struct hpu_table *iop,
                  const struct hpu_params *params);
