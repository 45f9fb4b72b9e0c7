/* What the optimiser could win on a captured IOp. */
#pragma once

#include "clients/query/report/gather.h"

/* Puts the member "gain" on the page: the model's schedule of the IOp's program and of an optimised
 * one, or else why there is none. `subject` selects the IOp, and `iop` is its row of `iops`.
 * `params` are those that it was analysed with, as far as they are known. */
void hpu_page_add_gain(struct hpu_page *page, const struct hpu_request *subject,
                       const struct hpu_table *iop, const struct hpu_params *params);
