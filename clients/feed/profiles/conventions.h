/* What the writers of Chrome traces mean by their names, categories and processes. */
#pragma once

#include "clients/feed/profiles/trace.h"

enum hpu_task_place {
    HPU_ON_HOST,
    HPU_ON_DEVICE, /* Its tasks may overlap, and do not nest. */
};

/* Sets the span's role and flags, and a step's number. `traits` is a cache that starts empty. */
enum hpu_task_place hpu_trace_interpret(const struct hpu_trace *trace, struct hpu_by_name *traits,
                                        uint32_t thread, struct hpu_span *span);
