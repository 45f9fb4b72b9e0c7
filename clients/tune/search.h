/* Runs the optimiser as the options ask, with its progress on a terminal. */
#pragma once

#include "clients/tune/input.h"
#include "hpu/optimize/cluster.h"

/* This is search number `index` of the command's `count`. Errors name the input. */
int hpu_tune_search(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                    const struct hpu_model_config *model, size_t index, size_t count,
                    struct hpu_optimized *result, struct hpu_error *err);
int hpu_tune_search_cluster(const struct hpu_tune *tune, const struct hpu_cluster_program *input,
                            const struct hpu_cluster_config *config, size_t index, size_t count,
                            struct hpu_optimized_cluster *result, struct hpu_error *err);
