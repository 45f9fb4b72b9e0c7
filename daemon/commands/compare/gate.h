/* The verdict of `compare`. Each kind of comparison shows the gate every group of every stream
 * beside the baseline's, so that it knows what it could not judge as well as what it did. */
#pragma once

#include "daemon/analysis/histogram.h"
#include "daemon/answer/query.h"

#define HPU_GROUP_NAME_SIZE 96

/* A group in one stream. */
struct hpu_figure {
    bool present;
    double value; /* NaN if it is not known. */
};

/* A group in the baseline and in one stream, which may be the baseline itself. */
struct hpu_change {
    size_t stream;
    struct hpu_figure before, after;
};

struct hpu_gate {
    struct hpu_query *query;
    unsigned percent;        /* The percentile that --on names, with 100 for max; 0 without it. */
    bool by_order;           /* --pair order. */
    double min_change;       /* In the unit of the figures. */
    const char *how_to_pair; /* For when a group has no partner. */

    uint64_t regressions, incomplete;
    struct hpu_tally {
        uint64_t judged;
        uint64_t absent, added; /* Only the baseline has the group; only this stream has. */
        uint64_t unknown;       /* Both have it, and a figure is not known. */
        uint64_t timeless;      /* Both have it, and here it took no time: nothing measured it. */
        char first_absent[HPU_GROUP_NAME_SIZE];
    } streams[HPU_LIST_LIMIT];
};

/* Fails if the request's keys for the gate make no sense. */
int hpu_gate_init(struct hpu_gate *gate, struct hpu_query *query, struct hpu_error *err);
/* Says what the figures are in. `mhz` is the baseline's clock, or 0. */
int hpu_gate_set_unit(struct hpu_gate *gate, enum hpu_column_type time, double mhz,
                      struct hpu_error *err);

/* Whether it is beyond both --fail-above and --min-change. */
bool hpu_gate_regressed(const struct hpu_gate *gate, struct hpu_change change);
/* Counts a group, whose time the caller judges as a part of a sum. Returns whether both have a time
 * for it. `name` is for messages. */
bool hpu_gate_pair(struct hpu_gate *gate, const char *name, struct hpu_change change);
/* Counts a group, and judges its time. */
void hpu_gate_judge(struct hpu_gate *gate, const char *name, struct hpu_change change);
/* The cell of the column `status`. Only what is `judged` can be a regression. */
struct hpu_value hpu_gate_status(const struct hpu_gate *gate, struct hpu_change change,
                                 bool judged);

/* Under --strict, counts a stream's incomplete IOps, for a comparison that does not visit them. */
int hpu_gate_count_incomplete(struct hpu_gate *gate, const struct hpu_view *view,
                              struct hpu_error *err);

/* Appends the columns for the figure of --on, its change and its ratio, if that was given. Returns
 * the new count. */
size_t hpu_gate_columns(const struct hpu_gate *gate, enum hpu_column_type time,
                        struct hpu_column *columns, size_t count);
/* That figure; HPU_NONE without --on, or if the histogram is empty. */
uint64_t hpu_gate_percentile(const struct hpu_gate *gate, const struct hpu_histogram *histogram);

/* Adds the totals and warnings. Fails if the gate would pass what it could not judge: as an error,
 * no client can take that for a pass. */
int hpu_gate_verdict(const struct hpu_gate *gate, struct hpu_error *err);
