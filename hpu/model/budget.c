#include "hpu/model/budget.h"

const char *hpu_part_name(enum hpu_part part)
{
    return (const char *[]){"compute", "timeout", "filling", "starved"}[part];
}

/* PBS retire in issue order, so until `free` the previous batch is in a state that wins. What is
 * added for one batch therefore never overlaps what is added for another. */
void hpu_budget_count(struct hpu_budget *budget, const struct hpu_batch *batch, uint64_t start,
                      uint64_t end)
{
    const uint64_t opened = hpu_batch_opened(batch);

    if (batch->start == HPU_NONE) {
        budget->unknown |= hpu_overlap(start, end, opened, batch->first_retire) > 0;
        return;
    }
    budget->parts[HPU_PART_FILLING] += hpu_overlap(start, end, opened, batch->ready);
    budget->parts[HPU_PART_TIMEOUT] += hpu_overlap(start, end, batch->ready, batch->start);
    budget->parts[HPU_PART_COMPUTE] += hpu_overlap(start, end, batch->start, batch->first_retire);
}

void hpu_budget_finish(struct hpu_budget *budget, uint64_t span)
{
    uint64_t taken = 0;

    for (enum hpu_part part = 0; part < HPU_PART_STARVED; part++)
        taken += budget->parts[part];
    budget->parts[HPU_PART_STARVED] = span - taken;
    budget->unknown |= span == HPU_NONE || taken > span;
    for (enum hpu_part part = 0; budget->unknown && part < HPU_PARTS; part++)
        budget->parts[part] = HPU_NONE;
}
