/* What the comparisons of HPU streams share. The first stream is the baseline. */
#pragma once

#include "daemon/commands/compare/gate.h"
#include "daemon/commands/compare/sides.h"

struct hpu_comparison {
    struct hpu_query *query;
    /* Cycles if all streams have one clock, and otherwise nanoseconds. */
    enum hpu_column_type time;
    struct hpu_view clock; /* Has that clock, and no name. */
    struct hpu_gate *gate;
};

/* Starts the main table if `name` is NULL, else a section. Columns of cycles get the type `time`.
 */
void hpu_comparison_table(struct hpu_comparison *comparison, const char *name, const char *title,
                          const struct hpu_column *columns, size_t count);

/* A stream's cycles in the comparison's unit. HPU_NONE gives NaN, as does what is worked out from
 * it; that makes a null cell. */
double hpu_comparison_time(const struct hpu_comparison *comparison, size_t stream, uint64_t cycles);
struct hpu_value hpu_comparison_cell(double time);

int hpu_compare_iops(struct hpu_comparison *comparison, struct hpu_error *err);
int hpu_compare_groups(struct hpu_comparison *comparison, struct hpu_error *err);
