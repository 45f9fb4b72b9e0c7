/* A batch of PBS, as the scheduler's events show it. Times are cycles, and HPU_NONE where they are
 * not known. */
#pragma once

#include "hpu/model/batch_rule.h"
#include "hpu/params.h"

/* So long a silence with no PBS in flight means idle. Busy ones reach 2,127 cycles. */
#define HPU_IDLE_CYCLES 20000

struct hpu_batch {
    uint64_t size;     /* 0 while no batch is open. */
    uint64_t position; /* Of its first Retire. */
    uint64_t origin;   /* The previous batch's last Retire, or the first event after idle; */
    uint64_t free;     /* its first Retire, or that same event. */
    uint64_t first_issue, first_unlock, last_unlock, first_retire, last_retire;
    uint8_t slot; /* Of its first member's IOp. */
    bool after_idle;
    bool flushed;
    bool partial; /* Events are missing at an end of it, so it enters no statistic. */
    /* Set when it closes. */
    enum hpu_cause cause;
    uint64_t ready, start;
    uint64_t wall_ns; /* Of its first Retire, or 0 if it has no time of day. */
};

/* The earliest that the PBS unit can have been concerned with a batch. */
static inline uint64_t hpu_batch_opened(const struct hpu_batch *batch)
{
    return batch->first_issue == HPU_NONE ? batch->free : HPU_MAX(batch->first_issue, batch->free);
}

/* The earliest that its timer can have started. A board's PBS unit opens for a batch before the
 * previous one's first Retire, by under a twenty-fifth of a batch's time. */
static inline uint64_t hpu_batch_earliest_timer(const struct hpu_batch *batch)
{
    const uint64_t lead = HPU_MIN((batch->first_retire - batch->free) / 25, batch->free);

    return hpu_batch_deadline(batch->first_unlock, batch->free - lead, 0);
}

/* Sets `cause`, `ready` and `start` from the rest. */
void hpu_batch_settle(struct hpu_batch *batch, const struct hpu_params *params);
