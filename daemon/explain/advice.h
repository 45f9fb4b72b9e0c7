/* What can be done about each timeout in an IOp's span. */
#pragma once

#include "daemon/explain/window.h"

enum hpu_remedy {
    HPU_REMEDY_FLUSH,
    HPU_REMEDY_REORDER, /* A flush there would change other batches. */
    HPU_REMEDY_UNSURE,  /* It would not, but other work overlaps the wait. */
    HPU_REMEDY_UNKNOWN, /* The trace does not tell whether it would. */
    HPU_REMEDY_NONE,    /* The PBS is another IOp's, or the wait is not known. */
};

/* NULL for HPU_REMEDY_NONE. */
const char *hpu_remedy_name(enum hpu_remedy remedy);

struct hpu_timeout {
    const struct hpu_window_batch *batch;
    uint64_t number;             /* Among the batches of the span, from 0. */
    uint64_t lost;               /* In the span; HPU_NONE if the batch's start is not known. */
    uint64_t saving;             /* Of a flush, if that is the remedy. */
    const struct hpu_life *last; /* Its last PBS, by id; NULL if that is not known. */
    uint64_t occurrence;         /* Of that PBS's word in the program, from 1; or HPU_NONE. */
    enum hpu_remedy remedy;
};

struct hpu_advice {
    struct hpu_timeout *timeouts; /* In order of time, until they are ranked. */
    size_t count;
};

/* Whether the IOp ran alone and lost no event. */
bool hpu_advice_is_possible(const struct hpu_window *window);

/* It borrows from the window. */
struct hpu_advice hpu_advise(const struct hpu_window *window);
void hpu_advice_fini(struct hpu_advice *advice);

/* Flushes first, and then by the cycles lost. */
void hpu_advice_rank(struct hpu_advice *advice);
