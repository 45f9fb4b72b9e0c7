/* What `explain` says of an IOp that is one board's share of a cluster's. */
#pragma once

#include "daemon/answer/query.h"

/* If the request names a board, leaves the query with only that stream. */
int hpu_explain_pick_board(struct hpu_query *query, struct hpu_error *err);

/* Adds the section of waits for the IOp `number` of the query's stream, which is among `boards`. */
int hpu_explain_waits(struct hpu_query *query, const struct hpu_view *boards, size_t count,
                      uint64_t number, struct hpu_error *err);
