/* What can be done about each timeout in an IOp's span. */
#pragma once

#include "daemon/explain/window.h"

enum hpu_remedy {
    HPU_REMEDY_FLUSH,
    HPU_REMEDY_REORDER,
    HPU_REMEDY_ELSEWHERE, /* The batch's last PBS is another IOp's. */
};

struct hpu_timeout {
    const struct hpu_window_batch *batch;
    uint64_t number;             /* Among the batches of the span, from 0. */
    uint64_t lost;               /* In the span; HPU_NONE if the batch's start is not known. */
    const struct hpu_life *last; /* Its last PBS in program order; NULL if that is not known. */
    enum hpu_remedy remedy;
};

struct hpu_advice {
    struct hpu_timeout *timeouts; /* In order of time, until they are ranked. */
    size_t count;
    bool verified; /* Program order is known, and the IOp ran alone and lost no event. */
};

/* It borrows from the window. */
struct hpu_advice hpu_advise(const struct hpu_window *window);
void hpu_advice_fini(struct hpu_advice *advice);

/* Flushes first, and then by the cycles lost. */
void hpu_advice_rank(struct hpu_advice *advice);
