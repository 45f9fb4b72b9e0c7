/* Runs programs in the mockup's model and explains them, without a daemon. */
#pragma once

#include "clients/mockup/workload.h"
#include "daemon/explain/window.h"
#include "hpu/model/model.h"
#include "tests/support/harness.h"

struct modelled {
    struct hpu_params params;
    struct hpu_event *events;
    size_t count;
};

/* Runs each program once. The caller frees `events`. */
struct modelled model_programs(struct hpu_model_config config, const struct hpu_program *programs,
                               size_t count);
/* Runs the program alone, or between two others if `config` is queued. Either way, its IOp's number
 * is `config.queued`. */
struct modelled model_in_company(struct hpu_model_config config, const struct hpu_program *program);
/* Makes the events what a board would log. */
void model_as_board(struct modelled *run);

/* Empty if the model cannot run it. The caller finishes it. */
struct hpu_program sample_program(const char *path);

/* The caller finishes the window. */
void model_window(const struct modelled *run, uint64_t iop, struct hpu_window *window);
