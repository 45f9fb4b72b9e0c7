/* What the rows of `steps` and its totals share. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/spans/straggler.h"

/* The first four are always there; the rest only if there are device tasks. */
#define HPU_DEVICE_CELLS 6
#define HPU_FIXED_DEVICE_CELLS 4
extern const char *const hpu_device_cell_names[HPU_DEVICE_CELLS];

struct hpu_steps_table {
    struct hpu_query *query;
    bool by_epoch;
    bool of_iops; /* The stream is an HPU's. */
    enum hpu_column_type time;
    double ticks_per_second; /* NaN if the stream has no clock. */
    struct hpu_ranks ranks;  /* Its own, so that it can be settled. */
    bool has_tasks;
    struct hpu_straggler straggler;
};

void hpu_device_cells(const struct hpu_period *period, struct hpu_value cells[HPU_DEVICE_CELLS]);

static inline struct hpu_value hpu_samples_cell(const struct hpu_period *period)
{
    return period->samples ? hpu_uint(period->samples) : hpu_null();
}

static inline struct hpu_value hpu_rate_cell(const struct hpu_steps_table *table,
                                             struct hpu_value count, uint64_t time)
{
    return time == HPU_NONE
               ? hpu_null()
               : hpu_real(hpu_value_number(&count) * table->ticks_per_second / (double)time);
}

/* Begins the table, and returns how many rows it has. */
size_t hpu_steps_add_rows(struct hpu_steps_table *table);
/* With the warnings about them. */
void hpu_steps_add_totals(const struct hpu_steps_table *table);
