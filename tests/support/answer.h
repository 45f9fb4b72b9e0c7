/* Asks hputrace-query for JSON and reads it with yajl, which shares no code with the product. */
#pragma once

#include <yajl/yajl_tree.h>

#include "tests/support/harness.h"

yajl_val parse_json(const char *json);

/* Runs hputrace-query with these arguments and --format json; it must exit 0. Times are in cycles
 * unless the arguments give a --unit. */
yajl_val query(const char *const *arguments);
#define QUERY(...) query(ARGS(__VA_ARGS__))

/* These fail the test if the member, row or column is missing. */
yajl_val member(yajl_val object, const char *key);
size_t row_count(yajl_val answer);
yajl_val cell(yajl_val answer, size_t row, const char *column);
int64_t cell_int(yajl_val answer, size_t row, const char *column);
double cell_real(yajl_val answer, size_t row, const char *column);
uint64_t timestamp_ns(yajl_val value);
uint64_t wall_ns_of(yajl_val iops, size_t row);
int64_t total_int(yajl_val answer, const char *name);
double total_real(yajl_val answer, const char *name);
size_t find_row(yajl_val answer, const char *column, const char *value);

/* Any scalar as JSON spells it, but strings without their quotes. */
const char *scalar_text(yajl_val value);
/* A column's cells joined by spaces, such as "4 2 1". */
const char *column_text(yajl_val answer, const char *column);
/* Every row on a line of its own, for comparing whole tables. `except` is NULL, or columns with
 * spaces between. */
const char *rows_text(yajl_val answer, const char *except);

/* The count of the warning with this code; 0 if there is none. */
int64_t warning_count(yajl_val answer, const char *code);
/* All codes joined by spaces. */
const char *warning_codes(yajl_val answer);

#define assert_column(answer, column, expected) \
    assert_same_at(column_text(answer, column), expected, __FILE__, __LINE__)
#define assert_same(actual, expected) assert_same_at(actual, expected, __FILE__, __LINE__)
void assert_same_at(const char *actual, const char *expected, const char *file, int line);
