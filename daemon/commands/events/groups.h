/* The ways to group an HPU stream's latencies. */
#pragma once

#include "daemon/analysis/stats.h"
#include "daemon/answer/query.h"

enum hpu_grouping { HPU_BY_OPCODE, HPU_BY_UNIT, HPU_BY_LUT, HPU_BY_BATCH_SIZE };

struct hpu_group {
    struct hpu_value key;
    const struct hpu_histogram *latency;
    const struct hpu_size_stats *batches; /* NULL unless by batch size. */
};

typedef void hpu_group_visitor(void *context, const struct hpu_group *group);

/* What the request's `by` and `batch_size` ask for; -1 if that is no grouping. */
int hpu_grouping_of(const struct hpu_request *request, enum hpu_grouping fallback,
                    struct hpu_error *err);
struct hpu_column hpu_grouping_column(enum hpu_grouping grouping);

/* Visits the groups that are not empty. `only_size` is a batch size, or HPU_NONE for all. */
void hpu_groups_visit(const struct hpu_stats *stats, enum hpu_grouping grouping, uint64_t only_size,
                      hpu_group_visitor *visit, void *context);
