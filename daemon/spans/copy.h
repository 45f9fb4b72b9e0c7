/* A copy of a span stream's analysis for a query: its figures, but not what it needs to go on. */
#pragma once

#include "daemon/spans/fold.h"

/* About what a copy takes, found quickly. */
size_t hpu_span_copy_bytes(const struct hpu_span_fold *fold);

/* The quick part: all but the fold, which is left empty. */
struct hpu_analysis *hpu_span_copy_begin(const struct hpu_analysis *analysis);
/* The slow part, which may be done on another thread. */
void hpu_span_copy_fill(struct hpu_span_fold *copy, const struct hpu_span_fold *fold);
