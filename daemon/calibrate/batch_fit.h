/* Finds every capacity, timeout, floor and slope that the batches' readings allow. */
#pragma once

#include "daemon/calibrate/readings.h"

struct hpu_batch_fit {
    struct hpu_interval ranges[HPU_BATCH_TERMS];
    /* One choice that fits as a whole, which the ranges' middles need not. It keeps as many of
     * the defaults as it can. */
    double chosen[HPU_BATCH_TERMS];
    double slack; /* The share by which a batch's time had to be let differ from the model's. */
};

/* `read` is the PBS read, which is a part of each batch's time in the simulator. Returns false if
 * there is no batch, or if the model fits them nowhere near. */
bool hpu_batch_fit(const struct hpu_readings *readings, const struct hpu_resolution *pace,
                   struct hpu_interval read, const struct hpu_hardware *defaults,
                   struct hpu_batch_fit *fit);
