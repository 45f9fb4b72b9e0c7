/* The rank that the others wait for. docs/spans.md has the rules. */
#pragma once

#include "daemon/spans/ranks.h"

struct hpu_late_rank {
    const struct hpu_period *step; /* Borrowed, of any rank. */
    uint32_t rank;                 /* As in a site, so 0 if none is late. */
    uint64_t by;
};

struct hpu_straggler {
    uint32_t rank; /* Likewise. */
    uint64_t by;   /* In a step. */
    uint64_t late_steps, compared;
    const char *cause; /* "computing", "idle", or NULL if that is not known. */

    struct hpu_late_rank *steps; /* In order. */
    size_t step_count;
};

/* `ranks` has been finished, and outlives the result. */
void hpu_straggler_find(struct hpu_straggler *straggler, const struct hpu_ranks *ranks);
struct hpu_late_rank hpu_straggler_of_step(const struct hpu_straggler *straggler,
                                           const struct hpu_period *step);
void hpu_straggler_fini(struct hpu_straggler *straggler);
