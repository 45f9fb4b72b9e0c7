/* Tables in CSV, as a profiler writes them or as a spreadsheet saves them again. */
#pragma once

#include "clients/feed/input.h"

#define HPU_CSV_COLUMNS 9
#define HPU_CSV_CELL_LIMIT (8 * HPU_MIB)

/* Names are compared by their letters and digits, in any case. */
struct hpu_csv_column {
    const char *name, *alias;
    bool required;
    enum { HPU_CSV_TEXT, HPU_CSV_WHOLE, HPU_CSV_DECIMAL } content;
};

struct hpu_csv;

struct hpu_csv_table {
    struct hpu_csv_column columns[HPU_CSV_COLUMNS]; /* Unused ones have no name. */
    /* Called for each row that is neither empty nor a header. */
    int (*take_row)(struct hpu_csv *csv, void *context, struct hpu_error *err);
};

/* Whether an early line names three of the table's columns. */
bool hpu_csv_detect(const struct hpu_csv_table *table, const struct hpu_source *head);
int hpu_csv_read(const struct hpu_csv_table *table, struct hpu_input *input, void *context,
                 struct hpu_error *err);

/* The rest is for take_row. */

/* Without the space around it; empty if the file lacks the column. */
struct hpu_text hpu_csv_text(const struct hpu_csv *csv, unsigned column);
/* Whether the cell is `word`, compared as the names of columns are. */
bool hpu_csv_is(const struct hpu_csv *csv, unsigned column, const char *word);
/* The cell times 10^`scale`. Returns 1; 0 if it is no number; or -1 if it could be two numbers. */
int hpu_csv_number(const struct hpu_csv *csv, unsigned column, int scale, int64_t *out,
                   struct hpu_error *err);
/* Notes that the row is left out because of this cell, and returns 0. */
int hpu_csv_skip_row(const struct hpu_csv *csv, unsigned column, const char *why);
/* Counted from 1, as a spreadsheet does. */
uint64_t hpu_csv_row(const struct hpu_csv *csv);
