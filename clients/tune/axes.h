/* The values of each --set as the axes of a grid, whose points are the rows of whatif. */
#pragma once

#include "clients/tune/tune.h"

#define HPU_MOST_AXES 20

struct hpu_axes {
    struct {
        const struct hpu_setting *values;
        size_t count;
    } items[HPU_MOST_AXES];
    size_t count, rows;
};

/* Borrows the settings. Fails if there are too many keys or rows. */
int hpu_axes_init(struct hpu_axes *axes, const struct hpu_tune *tune, struct hpu_error *err);

/* The row's value on each axis. The last --set varies fastest. */
void hpu_axes_pick(const struct hpu_axes *axes, size_t row, struct hpu_setting *settings);

/* Starts a table that has a column for each axis, and then these. */
void hpu_axes_table(const struct hpu_axes *axes, struct hpu_tune *tune, const char *name,
                    const char *title, const struct hpu_column *figures, size_t count);
/* Fills in the row's cells of those columns, and returns the next cell. */
struct hpu_value *hpu_axes_cells(const struct hpu_axes *axes, size_t row, struct hpu_value *cells);

/* A table has one clock, so a time on another is restated in the cycles of that one. */
struct hpu_value hpu_axes_time(const struct hpu_tune *tune, const struct hpu_hardware *machine,
                               uint64_t cycles);
/* The share of `baseline`, on the machine of --params, that is saved; null for HPU_NONE. */
struct hpu_value hpu_axes_saving(const struct hpu_tune *tune, const struct hpu_hardware *machine,
                                 uint64_t cycles, uint64_t baseline);
