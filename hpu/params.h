/* What the figures depend on and no trace states. A field of 0 is not set. */
#pragma once

#include "base/error.h"
#include "base/util.h"

/* In BPIP the PBS unit works in batches. In IPIP a PBS joins a running pipeline, and there is no
 * timer. */
enum hpu_pbs_mode { HPU_PBS_AUTO = 1, HPU_PBS_BPIP, HPU_PBS_IPIP };

struct hpu_params {
    double freq_mhz;
    uint64_t threshold; /* Cycles. */
    uint64_t batch_capacity;
    uint64_t batch_timeout; /* Cycles. */
    enum hpu_pbs_mode pbs_mode;
};

/* The V80's. */
extern const struct hpu_params hpu_default_params;

/* Copies the fields that `changes` sets. */
void hpu_params_apply(struct hpu_params *params, const struct hpu_params *changes);
/* Whether applying `changes` would alter how batches are found. */
bool hpu_params_change_batches(const struct hpu_params *params, const struct hpu_params *changes);
int hpu_params_check(const struct hpu_params *params, struct hpu_error *err);

const char *hpu_pbs_mode_name(enum hpu_pbs_mode mode);
/* An hpu_parser, for an enum hpu_pbs_mode. */
int hpu_parse_pbs_mode(const char *text, void *target, struct hpu_error *err);
