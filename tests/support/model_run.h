#pragma once

#include "hpu/model/model.h"

/* A whole run of `config->iops` IOps in one array, which the caller frees; or NULL. */
struct hpu_event *hpu_model_run(const struct hpu_model_config *config,
                                struct hpu_workload *workload, size_t *count,
                                struct hpu_error *err);
