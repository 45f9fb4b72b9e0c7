#include "daemon/explain/budget.h"

uint64_t hpu_iop_overlap(const struct hpu_iop *iop, uint64_t from, uint64_t to)
{
    return hpu_overlap(iop->start, iop->end, from, to);
}

void hpu_budget_add(struct hpu_budget *budget, const struct hpu_iop *iop,
                    const struct hpu_batch *batch)
{
    hpu_budget_count(budget, batch, iop->start, iop->end);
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
    budget->unknown |= iop->first_retire == HPU_NONE;
    hpu_budget_finish(budget, hpu_iop_span(iop));
}
