/* The request's filters on a span's keys, and its --by. */
#pragma once

#include "daemon/spans/groups.h"
#include "proto/request.h"

/* "name", "type" and so on; ends with NULL. */
extern const char *const hpu_span_key_names[];

struct hpu_span_grouping {
    enum hpu_span_key keys[HPU_SPAN_KEYS];
    size_t count;
};

/* From keys joined by commas; by name if `by` is NULL. */
int hpu_span_grouping_parse(const char *by, struct hpu_span_grouping *grouping,
                            struct hpu_error *err);
bool hpu_span_grouping_has(const struct hpu_span_grouping *grouping, enum hpu_span_key key);

/* A bit for each of its keys. */
unsigned hpu_span_grouping_bits(const struct hpu_span_grouping *grouping);

bool hpu_request_filters_key(const struct hpu_request *request, enum hpu_span_key key);
/* By any key but the step, which the walk sees to. */
bool hpu_request_filters_spans(const struct hpu_request *request);

/* Whether --communication names a task. Uses the verdicts of the writer's texts. */
bool hpu_span_communicates(const struct hpu_request *request,
                           const struct hpu_writer_texts *writer_texts,
                           const struct hpu_span *span);

/* Whether the filters let a span through. Uses the verdicts of the writer's texts. */
bool hpu_span_passes(const struct hpu_request *request, const struct hpu_writer_texts *writer_texts,
                     const struct hpu_span *span);
bool hpu_span_group_passes(const struct hpu_request *request, const struct hpu_span_groups *groups,
                           const struct hpu_span_group *group);

/* Whether statistics count a span that passes: work does, and the rest only if asked for. */
bool hpu_span_role_counts(const struct hpu_request *request, unsigned role, bool in_cycles);
