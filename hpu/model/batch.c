#include "hpu/model/batch.h"

static void infer_start(struct hpu_batch *batch, uint64_t timeout)
{
    bool timed_out = batch->cause == HPU_CAUSE_TIMEOUT;

    batch->start = batch->ready = HPU_MAX(batch->last_unlock, batch->free);
    if (timed_out)
        batch->start =
            HPU_MAX(batch->ready, hpu_batch_deadline(batch->first_unlock, batch->free, timeout));
    if (batch->partial || batch->start > batch->first_retire ||
        (timed_out && batch->first_unlock == HPU_NONE))
        batch->start = batch->ready = HPU_NONE;
}

void hpu_batch_settle(struct hpu_batch *batch, const struct hpu_params *params)
{
    batch->cause = hpu_batch_cause(batch->size, params->batch_capacity, batch->flushed);
    infer_start(batch, params->batch_timeout);
}
