/* Reads the spans in the request's range from the capture of any stream.
 *
 * On an HPU stream, a retired instruction is a span: its name is its assembly text, its type its
 * opcode, and its category and track its unit. Loads and stores communicate, the rest compute, and
 * an IOp is a step. */
#pragma once

#include "daemon/replay/query_scan.h"
#include "daemon/replay/span_steps.h"
#include "daemon/spans/fold.h"

struct hpu_span_walk {
    struct hpu_query *query;
    const struct hpu_view *view;
    void *context;
    /* Gets every span in range and in the chosen steps; the other filters are the caller's to
     * apply. */
    void (*span)(void *context, struct hpu_writer_texts *writer_texts, const struct hpu_span *span);
    /* Gets those in range that --step or --warmup leaves out. May be NULL. */
    void (*left_out)(void *context, struct hpu_writer_texts *writer_texts,
                     const struct hpu_span *span);
    void (*interrupted)(void *context); /* At a break. May be NULL. */

    bool with_iops;
    bool until_full; /* End as soon as the answer takes no more rows. */
    /* For a caller that has lifetime figures to fall back on: warn of nothing, and give up if the
     * capture does not hold the whole stream. */
    bool whole_or_nothing;
};

/* Returns 1, or 0 if it gave up. */
int hpu_span_walk(const struct hpu_span_walk *walk, struct hpu_error *err);

/* Copies span number `index` of the piece in hand, and returns whether it is in range. */
bool hpu_scan_selects_span(const struct hpu_scan *scan, const struct hpu_piece *piece, size_t index,
                           struct hpu_span *span);

/* A step's or an epoch's number, or null. */
static inline struct hpu_value hpu_step_cell(uint64_t number)
{
    return number == HPU_SPAN_NO_STEP ? hpu_null() : hpu_uint(number);
}

/* A field of a site, or null. */
static inline struct hpu_value hpu_site_cell(uint64_t field)
{
    return field ? hpu_uint(field - 1) : hpu_null();
}

/* Says why an answer has no rows: the range, the steps or the filters; else `otherwise`. */
void hpu_warn_of_no_spans(struct hpu_answer *answer, const struct hpu_view *view,
                          const char *otherwise);

/* The type of the stream's durations. */
enum hpu_column_type hpu_span_time_type(const struct hpu_view *view);

/* NULL for an HPU stream. */
const struct hpu_span_fold *hpu_span_fold_of(const struct hpu_view *view);
