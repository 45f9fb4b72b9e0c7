/* One program, timed on the scheduler's model. */
#pragma once

#include "hpu/model/budget.h"
#include "hpu/model/model.h"

/* The span of one IOp on an idle machine; HPU_NONE if it cannot run. WAIT and LD_B2B take no time,
 * as if the other boards were always ahead. */
uint64_t hpu_model_span(const struct hpu_model_config *config, const struct hpu_program *program,
                        struct hpu_error *err);
/* The same for several IOps that are all sent at once. */
uint64_t hpu_model_queued_span(const struct hpu_model_config *config,
                               const struct hpu_program *programs, size_t count,
                               struct hpu_error *err);

/* What `explain` would find in the trace of that same run. */
struct hpu_model_timing {
    uint64_t span;
    struct hpu_budget budget;
    uint64_t pbs, batches;
    uint64_t causes[HPU_CAUSES]; /* Batches, by what started them. */
};

/* Appends each settled struct hpu_batch to `batches`, unless that is NULL. */
int hpu_model_time_batches(const struct hpu_model_config *config, const struct hpu_program *program,
                           struct hpu_model_timing *timing, struct hpu_buf *batches,
                           struct hpu_error *err);

static inline int hpu_model_time(const struct hpu_model_config *config,
                                 const struct hpu_program *program, struct hpu_model_timing *timing,
                                 struct hpu_error *err)
{
    return hpu_model_time_batches(config, program, timing, NULL, err);
}
