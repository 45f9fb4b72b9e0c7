/* The columns that every table of statistics shares: count min avg p50 p90 p99 max sum. */
#pragma once

#include "daemon/analysis/histogram.h"
#include "daemon/answer/answer.h"

#define HPU_STATISTICS 8
#define HPU_BARS 12

/* Each fills HPU_STATISTICS items, and returns that number. */
size_t hpu_statistics_columns(struct hpu_column *columns, enum hpu_column_type time);
size_t hpu_statistics_cells(struct hpu_value *cells, const struct hpu_histogram *histogram);

void hpu_statistics_totals(struct hpu_answer *answer, enum hpu_column_type time,
                           const struct hpu_histogram *histogram);

/* A cell of type DISTRIBUTION, which borrows `bars`. */
struct hpu_value hpu_distribution(const struct hpu_histogram *histogram, char bars[HPU_BARS]);
