/* The time of a step on each side of a comparison of spans. The work may stay the same while the
 * steps grow longer, as when a device waits for its data. */
#pragma once

#include "daemon/commands/compare/gate.h"

struct hpu_step_time {
    uint64_t steps;
    double time; /* Their average, or the figure of --on; NaN if there are none. */
};

bool hpu_step_time_needs_capture(const struct hpu_request *request, const struct hpu_view *view);

/* In the stream's own unit. An HPU stream has no steps here. */
int hpu_step_time_measure(struct hpu_step_time *time, const struct hpu_gate *gate,
                          const struct hpu_view *view, struct hpu_error *err);
