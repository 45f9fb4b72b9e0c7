/* What a stream's readings say of each of the model's parameters. */
#pragma once

#include "daemon/calibrate/readings.h"

struct hpu_estimate {
    uint64_t value;     /* Within 2% of the truth; HPU_NONE if the readings cannot tell. */
    uint64_t low, high; /* HPU_NONE where they set no bound. */
    uint64_t samples;
    /* The value, or else the default, or else what fits the readings with the other choices. */
    uint64_t chosen;
    const char *note; /* Why there is no value, or what to know of it. May be NULL. */
};

/* These take a reader that has ended its last pass. */

/* The V80 with the scheduler that the stream shows, or the default if it shows none. */
const struct hpu_hardware *hpu_estimate_defaults(const struct hpu_cost_reader *reader);

/* Fills one for each of hpu_hardware_keys, in that order. */
void hpu_estimate_all(const struct hpu_cost_reader *reader, struct hpu_estimate *estimates);

size_t hpu_estimate_count(void);
