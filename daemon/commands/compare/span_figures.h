/* The figures that a comparison of spans sets side by side.
 *
 * A stream's total is its model's mean latency if it has one, and otherwise the time of its work,
 * nested spans counted once. With --by or a filter it is always work, and a model's is per
 * inference, so that runs of different lengths compare. Several models in a stream are groups.
 * The two parts of a split stream seldom have one length, so their work is per span. */
#pragma once

#include "daemon/commands/compare/gate.h"
#include "daemon/commands/spans/summary_rows.h"

/* A group in one stream. */
struct hpu_span_entry {
    struct hpu_value keys[HPU_SPAN_KEYS];
    size_t place; /* In `order`. */
    struct hpu_value total, self, percentile;
    double count;  /* Of its spans; a model's are per inference. */
    double change; /* The group's largest in self time, up or down; 0 if groups go by their keys. */
};

struct hpu_span_figures {
    /* The caller sets these two, and leaves the rest zero. */
    struct hpu_gate *gate;
    const char *by; /* May be NULL. */

    struct hpu_span_grouping grouping; /* With no keys unless `by` gives some, or models. */
    bool by_models; /* The track is the only key, and only because there are several models. */
    struct hpu_span_side {
        const struct hpu_view *view;
        struct hpu_summary summary;
        uint64_t work;
        bool by_latency;
        bool in_cycles;
    } * sides;
    size_t *order; /* Of the sides, as they are listed: natural, by name. */
    bool in_cycles;
    struct hpu_span_entry *entries; /* By group, the largest change first, and then by place. */
    size_t entry_count, entry_capacity;
};

bool hpu_span_figures_need_capture(const struct hpu_query *query, const char *by);

/* The caller finishes `figures` in any case. */
int hpu_span_figures_measure(struct hpu_span_figures *figures, struct hpu_error *err);
void hpu_span_figures_fini(struct hpu_span_figures *figures);

/* A time of one side, in the unit of the figures. */
struct hpu_value hpu_span_figures_convert(const struct hpu_span_figures *figures, size_t side,
                                          bool in_cycles, struct hpu_value time);

/* The first entry after those of this one's group. */
const struct hpu_span_entry *hpu_span_group_end(const struct hpu_span_figures *figures,
                                                const struct hpu_span_entry *entry);
/* The entry of one side among a group's entries. If it has none, one with no spans. */
struct hpu_span_entry hpu_span_group_entry(const struct hpu_span_figures *figures,
                                           const struct hpu_span_entry *first,
                                           const struct hpu_span_entry *end, size_t side);
