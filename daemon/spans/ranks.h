/* The steps of each rank of a distributed job. Ranks run side by side, whether their spans come
 * interleaved or one rank after another, so each counts its own runs. They share one set of limits.
 */
#pragma once

#include "daemon/spans/steps.h"
#include "daemon/spans/writer_texts.h"

#define HPU_RANK_LIMIT 4096

struct hpu_rank {
    uint32_t rank; /* As in a site. */
    struct hpu_steps steps;
};

struct hpu_ranks {
    struct hpu_step_limits limits;
    struct hpu_rank *all; /* By ascending rank; the first is for spans that have none. */
    size_t count, capacity;
    size_t tasks;     /* That wait to be settled, in all of them. */
    uint64_t refused; /* Spans of the ranks past the limit. */
};

void hpu_ranks_init(struct hpu_ranks *ranks, struct hpu_step_limits limits);
void hpu_ranks_fini(struct hpu_ranks *ranks);
void hpu_ranks_copy(struct hpu_ranks *copy, const struct hpu_ranks *ranks);

/* `spans` need not be aligned. */
void hpu_ranks_add(struct hpu_ranks *ranks, const struct hpu_writer_texts *writer_texts,
                   const void *spans, size_t count);
/* Any span of a step that the query leaves out. */
void hpu_ranks_add_left_out(struct hpu_ranks *ranks, struct hpu_site site,
                            const struct hpu_span *span);
void hpu_ranks_break(struct hpu_ranks *ranks);
/* As hpu_steps_finish. */
void hpu_ranks_finish(struct hpu_ranks *ranks);

/* Adds the rank if it is new. NULL past the limit. Valid until the next call. */
struct hpu_steps *hpu_ranks_get(struct hpu_ranks *ranks, uint32_t rank);
