/* Where a fold must start to read a queued IOp as a fold of the whole stream does. That is where
 * the HPU last woke. On one that never rests, a few IOps are enough to pair the events again and to
 * find the place among stale Refills. */
#pragma once

#include "daemon/answer/query.h"

/* For the query's `iop`. HPU_NONE if that is not stored. */
int hpu_lead_in_find(struct hpu_query *query, uint64_t *position, struct hpu_error *err);
