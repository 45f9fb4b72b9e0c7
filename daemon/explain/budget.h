/* An IOp's span, divided among the states of the PBS unit. */
#pragma once

#include "daemon/analysis/machine.h"

enum hpu_part { HPU_PART_COMPUTE, HPU_PART_TIMEOUT, HPU_PART_FILLING, HPU_PART_STARVED, HPU_PARTS };

/* All zeros is one that no batch has entered. */
struct hpu_budget {
    uint64_t parts[HPU_PARTS];
    bool unknown;
};

const char *hpu_part_name(enum hpu_part part);

/* How much of `from` to `to` lies in the IOp's span so far. */
uint64_t hpu_iop_overlap(const struct hpu_iop *iop, uint64_t from, uint64_t to);

/* Takes any IOp's batch. */
void hpu_budget_add(struct hpu_budget *budget, const struct hpu_iop *iop,
                    const struct hpu_batch *batch);

/* Whether a batch that has yet to close may reach back into the span of this ended IOp. */
bool hpu_budget_is_open(const struct hpu_machine *machine, const struct hpu_iop *iop);

/* Gives the rest of the span to `starved`, or makes every part HPU_NONE. */
void hpu_budget_close(struct hpu_budget *budget, const struct hpu_iop *iop);
