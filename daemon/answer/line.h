/* The columns and the cells of a row, made together so that they cannot differ. It suits a table
 * whose columns depend on the request or on the data. */
#pragma once

#include "proto/table.h"

struct hpu_line {
    struct hpu_column columns[HPU_COLUMN_LIMIT];
    struct hpu_value cells[HPU_COLUMN_LIMIT];
    size_t count;
};

static inline void hpu_line_put(struct hpu_line *line, const char *name, enum hpu_column_type type,
                                struct hpu_value value)
{
    stpcpy(line->columns[line->count].name, name);
    line->columns[line->count].type = type;
    line->cells[line->count++] = value;
}
