/* Numbers as text, and times in the unit asked for. An integer never passes through a double. */
#pragma once

#include "base/parse.h"
#include "proto/chunk.h"

enum hpu_time_unit { HPU_IN_CYCLES, HPU_IN_NS, HPU_IN_US, HPU_IN_MS, HPU_IN_S };

extern const char *const hpu_time_unit_names[]; /* Ends with NULL. */

/* A value times multiplier / divisor is the figure to show, times 10 to the `decimals`. */
struct hpu_scale {
    uint64_t multiplier, divisor;
    unsigned decimals; /* Enough to get the value back. */
    const char *unit;  /* NULL if the column holds no time. */
    bool uses_clock;
};

/* A time that needs a clock and has none (`freq_mhz` is 0) keeps its own unit. */
struct hpu_scale hpu_scale_for(enum hpu_column_type type, enum hpu_time_unit unit, double freq_mhz);

/* The figure, approximately. NaN for null and text. */
double hpu_scale_apply(const struct hpu_scale *scale, const struct hpu_value *value);

/* For an array of whole numbers and nulls: each figure times 10 to the `decimals`, or 0 for null.
 * False if one does not fit. */
bool hpu_scale_figures(const struct hpu_scale *scale, const struct hpu_array *array, size_t count,
                       int64_t *figures);

/* These take a number. The first loses nothing and is valid JSON; the second rounds. */
void hpu_scale_put(struct hpu_buf *out, const struct hpu_scale *scale,
                   const struct hpu_value *value);
void hpu_scale_put_rounded(struct hpu_buf *out, const struct hpu_scale *scale,
                           const struct hpu_value *value, unsigned decimals);

/* hpu_scale_put, for a value of the kind HPU_UINT. */
void hpu_scale_put_uint(struct hpu_buf *out, const struct hpu_scale *scale, uint64_t value);
