/* `compare`, where spans are what is compared. */
#pragma once

#include "daemon/commands/compare/gate.h"

/* Whether the query is one for these: some stream holds spans, or it asks about spans' keys. */
bool hpu_compare_spans_applies(const struct hpu_query *query);

bool hpu_compare_spans_needs_capture(const struct hpu_query *query);
int hpu_compare_spans(struct hpu_query *query, struct hpu_gate *gate, struct hpu_error *err);
