/* What `compare` sets side by side: the streams, or under --split the two parts of one. */
#pragma once

#include "daemon/answer/query.h"

typedef int hpu_comparer(struct hpu_query *query, struct hpu_error *err);
typedef int hpu_side_visitor(void *context, size_t side, struct hpu_error *err);

/* Runs `compare` with a view for each side. Those of a split are called before and after. */
int hpu_sides_compare(struct hpu_query *query, hpu_comparer *compare, struct hpu_error *err);

/* Visits each side until one fails. Meanwhile the query's request has that side's range, and
 * warnings name it. */
int hpu_sides_visit(struct hpu_query *query, hpu_side_visitor *visit, void *context,
                    struct hpu_error *err);

/* The clock by which a side's cycles become time; 0 if it has none. */
double hpu_side_mhz(const struct hpu_query *query, size_t side);
