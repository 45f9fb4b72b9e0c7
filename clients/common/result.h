/* A whole answer in memory, for clients that look figures up instead of passing them on. */
#pragma once

#include "clients/common/client.h"

struct hpu_table {
    struct hpu_heading heading;
    struct hpu_value *cells; /* Row by row. Texts are owned and terminated, here and in totals. */
    size_t row_count, cell_capacity;
    struct hpu_total *totals;
    size_t total_count;
};

struct hpu_result {
    struct hpu_table *tables; /* The main one first. */
    size_t table_count;
    struct hpu_warning *warnings;
    size_t warning_count;
};

/* Collects into the zeroed struct hpu_result that is its context. */
extern const struct hpu_receiver hpu_result_receiver;

/* On success there is at least one table. On failure `result` is empty. */
int hpu_result_fetch(struct hpu_result *result, struct hpu_client *client,
                     const struct hpu_request *request, struct hpu_error *err);
void hpu_result_fini(struct hpu_result *result);

/* -1 if there is none of that name. */
int hpu_heading_find(const struct hpu_heading *heading, const char *column);

/* Null if there is no such row or name. */
struct hpu_value hpu_table_cell(const struct hpu_table *table, size_t row, const char *column);
struct hpu_value hpu_table_total(const struct hpu_table *table, const char *name);

/* The same as hpu_table_cell, but 0 and "" stand for whatever is not of the kind. */
uint64_t hpu_table_count(const struct hpu_table *table, size_t row, const char *column);
const char *hpu_table_text(const struct hpu_table *table, size_t row, const char *column);

/* On standard error, with the code under which the manual lists it. */
void hpu_warning_log(const struct hpu_warning *warning);
