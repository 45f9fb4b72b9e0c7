/* The time budget of an IOp that the fold follows. */
#pragma once

#include "daemon/analysis/machine.h"
#include "hpu/model/budget.h"

/* The most instructions that are held in order to explain or to fingerprint an IOp. */
#define HPU_INSTRUCTION_LIMIT ((size_t)1 << 20)

/* How much of `from` to `to` lies in the IOp's span so far. */
uint64_t hpu_iop_overlap(const struct hpu_iop *iop, uint64_t from, uint64_t to);

/* Takes any IOp's batch. */
void hpu_budget_add(struct hpu_budget *budget, const struct hpu_iop *iop,
                    const struct hpu_batch *batch);

/* Whether a batch that has yet to close may reach back into the span of this ended IOp. */
bool hpu_budget_is_open(const struct hpu_machine *machine, const struct hpu_iop *iop);

/* Gives the rest of the span to `starved`, or makes every part HPU_NONE. */
void hpu_budget_close(struct hpu_budget *budget, const struct hpu_iop *iop);
