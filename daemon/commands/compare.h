/* What the comparisons of HPU streams share. The first stream is the baseline. */
#pragma once

#include "daemon/answer/query.h"

struct hpu_comparison {
    struct hpu_query *query;
    /* Cycles if all streams have one clock, and otherwise nanoseconds. */
    enum hpu_column_type time;
    struct hpu_view clock; /* Has that clock, and no name. */
    uint64_t regressions;
};

/* Starts the main table if `name` is NULL, else a section. Columns of cycles get the type `time`.
 */
void hpu_comparison_table(struct hpu_comparison *comparison, const char *name, const char *title,
                          const struct hpu_column *columns, size_t count);

/* A stream's cycles in the comparison's unit. HPU_NONE gives NaN, as does what is worked out from
 * it; that makes a null cell. */
double hpu_comparison_time(const struct hpu_comparison *comparison, size_t stream, uint64_t cycles);
struct hpu_value hpu_comparison_cell(double time);

/* Whether the change is beyond --fail-above. */
bool hpu_comparison_regressed(const struct hpu_comparison *comparison, double before, double after);
/* Adds `regressions` to the totals, if the request has a gate. */
void hpu_comparison_verdict(struct hpu_comparison *comparison);

int hpu_compare_iops(struct hpu_comparison *comparison, struct hpu_error *err);
int hpu_compare_groups(struct hpu_comparison *comparison, struct hpu_error *err);
