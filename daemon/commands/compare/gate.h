/* The verdict of `compare`. Each kind of comparison shows the gate every group of every stream
 * beside the baseline's, so that it knows what it could not judge as well as what it did. */
#pragma once

#include "daemon/analysis/histogram.h"
#include "daemon/answer/query.h"

/* A group in one stream. */
struct hpu_figure {
    bool present;
    double value; /* NaN if it is not known. */
};

struct hpu_gate {
    struct hpu_query *query;
    unsigned percent;        /* The percentile that --on names, with 100 for max; 0 without it. */
    bool by_order;           /* --pair order. */
    const char *how_to_pair; /* For when streams have groups and share none. */

    uint64_t regressions, incomplete;
    struct hpu_tally {
        uint64_t judged;
        uint64_t absent, added; /* Only the baseline has the group; only this stream has. */
        uint64_t unknown;       /* Both have it, and a figure is not known. */
        uint64_t timeless;      /* Both have it, and here it took no time: nothing measured it. */
    } streams[HPU_LIST_LIMIT];
};

/* Fails if the request's keys for the gate make no sense. */
int hpu_gate_init(struct hpu_gate *gate, struct hpu_query *query, struct hpu_error *err);

/* Whether the change is beyond --fail-above. */
bool hpu_gate_regressed(const struct hpu_gate *gate, double before, double after);
void hpu_gate_judge(struct hpu_gate *gate, size_t stream, struct hpu_figure before,
                    struct hpu_figure after);

/* Under --strict, counts incomplete IOps for a comparison that does not visit them itself. */
int hpu_gate_count_incomplete(struct hpu_gate *gate, struct hpu_error *err);

/* Appends the columns for the figure of --on, its change and its ratio, if that was given. Returns
 * the new count. */
size_t hpu_gate_columns(const struct hpu_gate *gate, enum hpu_column_type time,
                        struct hpu_column *columns, size_t count);
/* That figure; HPU_NONE without --on, or if the histogram is empty. */
uint64_t hpu_gate_percentile(const struct hpu_gate *gate, const struct hpu_histogram *histogram);

/* Adds the totals and warnings. Fails if the gate would pass a stream that it could not judge: as
 * an error, no client can take that for a pass. */
int hpu_gate_verdict(const struct hpu_gate *gate, struct hpu_error *err);
