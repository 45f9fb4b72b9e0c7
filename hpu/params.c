#include "hpu/params.h"

#include "base/parse.h"

/* Keeps a time plus a parameter far from overflow. */
#define LARGEST (UINT64_C(1) << 48)

const struct hpu_params hpu_default_params = {
    .freq_mhz = 400,
    .threshold = 5000,
    .batch_capacity = 12,
    .batch_timeout = 100000,
    .pbs_mode = HPU_PBS_AUTO,
};

static const char *const mode_names[] = {"auto", "bpip", "ipip", NULL};

void hpu_params_apply(struct hpu_params *params, const struct hpu_params *changes)
{
    if (changes->freq_mhz > 0)
        params->freq_mhz = changes->freq_mhz;
    if (changes->threshold)
        params->threshold = changes->threshold;
    if (changes->batch_capacity)
        params->batch_capacity = changes->batch_capacity;
    if (changes->batch_timeout)
        params->batch_timeout = changes->batch_timeout;
    if (changes->pbs_mode)
        params->pbs_mode = changes->pbs_mode;
}

bool hpu_params_change_batches(const struct hpu_params *params, const struct hpu_params *changes)
{
    struct hpu_params changed = *params;

    hpu_params_apply(&changed, changes);
    return changed.threshold != params->threshold ||
           changed.batch_capacity != params->batch_capacity ||
           changed.batch_timeout != params->batch_timeout || changed.pbs_mode != params->pbs_mode;
}

int hpu_params_check(const struct hpu_params *params, struct hpu_error *err)
{
    if (params->freq_mhz != 0 && !(params->freq_mhz >= 1e-3 && params->freq_mhz <= 1e6))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the clock must be from 0.001 to 1000000 MHz");
    if ((params->threshold | params->batch_capacity | params->batch_timeout) >= LARGEST)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "the threshold, batch capacity and batch timeout must be below 2^48");
    return 0;
}

const char *hpu_pbs_mode_name(enum hpu_pbs_mode mode)
{
    return mode_names[mode - HPU_PBS_AUTO];
}

int hpu_parse_pbs_mode(const char *text, void *target, struct hpu_error *err)
{
    const int index = hpu_parse_choice(text, mode_names, err);

    if (index < 0)
        return -1;
    *(enum hpu_pbs_mode *)target = HPU_PBS_AUTO + (unsigned)index;
    return 0;
}
