/* A stream's spans, filtered and grouped as a request asks: what summary, top and compare show.
 *
 * Lifetime statistics answer where they can. The capture is read for a range, for the names of an
 * HPU stream's instructions, and where the lifetime statistics have met a bound that bears on the
 * answer and the capture still holds the whole stream. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/replay/span_filter.h"

struct hpu_summary_member {
    uint32_t keys[HPU_SPAN_KEYS]; /* In the grouping's order; the rest are 0. */
    const struct hpu_span_group *group;
};

struct hpu_summary_row {
    const struct hpu_summary_member *members; /* In order of appearance. */
    size_t member_count;
    uint64_t count, sum, self;
};

/* A model's inferences. Where a stream has several models, each has a track of its own name. */
struct hpu_summary_model {
    struct hpu_histogram latencies;
    bool rough;
};

struct hpu_summary {
    struct hpu_span_grouping grouping; /* The caller sets it, and leaves the rest zero. */

    struct hpu_summary_row *rows; /* By the first key if that is a number, and by descending sum. */
    size_t row_count;
    struct hpu_summary_row whole;

    /* In range, whatever the filters. */
    uint64_t inferences, inference_ns;
    bool has_work;                /* Some took time. */
    struct hpu_text_table models; /* By name; "" for one that has no track. */

    const struct hpu_span_groups *groups; /* The stream's, or `own`. */
    struct hpu_span_groups own;
    struct hpu_summary_member *members;
};

bool hpu_summary_needs_capture(const struct hpu_request *request, const struct hpu_view *view,
                               const struct hpu_span_grouping *grouping);

/* Adds the warnings too. The caller finishes `summary` in any case. */
int hpu_summary_build(struct hpu_summary *summary, struct hpu_query *query,
                      const struct hpu_view *view, struct hpu_error *err);
void hpu_summary_fini(struct hpu_summary *summary);

/* Whether the stream holds several models, whose figures must not be mixed. */
bool hpu_summary_has_models(const struct hpu_view *view);
/* NULL if it did not run. */
const struct hpu_summary_model *hpu_summary_model(const struct hpu_summary *summary,
                                                  struct hpu_text name);

/* The grouping's key number `index`; null if the row's spans have none. */
struct hpu_value hpu_summary_key(const struct hpu_summary *summary,
                                 const struct hpu_summary_row *row, size_t index);
/* A column for each key. Returns how many. */
size_t hpu_summary_key_columns(const struct hpu_span_grouping *grouping,
                               struct hpu_column *columns);

/* Orders two rows by their figures, descending, and ties as they appeared. */
int hpu_summary_rank(const struct hpu_summary_row *a, uint64_t a_figure,
                     const struct hpu_summary_row *b, uint64_t b_figure);

/* Says why no row is shown, if none is. */
void hpu_summary_warn_if_empty(struct hpu_answer *answer, const struct hpu_summary *summary,
                               const struct hpu_view *view);
/* Says if the stream's first inference or step took far longer than the rest, and is counted. */
void hpu_summary_warn_of_warmup(struct hpu_answer *answer, const struct hpu_summary *summary,
                                const struct hpu_view *view);

/* Of a model profiled in cycles, says which cannot be trusted: its latency, or the cycles. */
void hpu_summary_warn_of_model(struct hpu_answer *answer, const struct hpu_summary *summary,
                               const struct hpu_view *view);
