#include "daemon/explain/budget.h"

const char *hpu_part_name(enum hpu_part part)
{
    return (const char *[]){"compute", "timeout", "filling", "starved"}[part];
}

uint64_t hpu_iop_overlap(const struct hpu_iop *iop, uint64_t from, uint64_t to)
{
    from = HPU_MAX(from, iop->start);
    to = HPU_MIN(to, iop->end);
    return from < to ? to - from : 0;
}

/* PBS retire in issue order, so until `free` the previous batch is in a state that wins. What is
 * added for one batch therefore never overlaps what is added for another. */
void hpu_budget_add(struct hpu_budget *budget, const struct hpu_iop *iop,
                    const struct hpu_batch *batch)
{
    uint64_t opened =
        batch->first_issue == HPU_NONE ? batch->free : HPU_MAX(batch->first_issue, batch->free);

    if (batch->start == HPU_NONE) {
        budget->unknown |= hpu_iop_overlap(iop, opened, batch->first_retire) > 0;
        return;
    }
    budget->parts[HPU_PART_FILLING] += hpu_iop_overlap(iop, opened, batch->ready);
    budget->parts[HPU_PART_TIMEOUT] += hpu_iop_overlap(iop, batch->ready, batch->start);
    budget->parts[HPU_PART_COMPUTE] += hpu_iop_overlap(iop, batch->start, batch->first_retire);
}

bool hpu_budget_is_open(const struct hpu_machine *machine, const struct hpu_iop *iop)
{
    const struct hpu_queue *queue = &machine->queues[HPU_UNIT_PBS];

    if (!hpu_iop_complete(iop) || machine->time < iop->end)
        return false;
    if (machine->batch.size > 0)
        return machine->batch.first_issue < iop->end || machine->batch.first_retire <= iop->end;
    return hpu_queue_length(queue) > 0 && hpu_queue_at(queue, 0)->issued < iop->end;
}

void hpu_budget_close(struct hpu_budget *budget, const struct hpu_iop *iop)
{
    uint64_t span = hpu_iop_span(iop), taken = 0;

    for (enum hpu_part part = 0; part < HPU_PART_STARVED; part++)
        taken += budget->parts[part];
    budget->parts[HPU_PART_STARVED] = span - taken;
    budget->unknown |= span == HPU_NONE || iop->first_retire == HPU_NONE || taken > span;
    for (enum hpu_part part = 0; budget->unknown && part < HPU_PARTS; part++)
        budget->parts[part] = HPU_NONE;
}
