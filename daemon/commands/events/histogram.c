/* The buckets behind `latency`. */
#include "daemon/commands/events/groups.h"
#include "daemon/replay/replay.h"

static void add_rows(void *answer, const struct hpu_group *group)
{
    const struct hpu_histogram *latency = group->latency;

    for (uint32_t i = 0; i < latency->length; i++) {
        uint64_t bound = hpu_bucket_high(latency->first + i);

        if (latency->buckets[i] > 0)
            hpu_answer_row(answer,
                           (struct hpu_value[]){group->key, hpu_uint(HPU_MIN(bound, latency->max)),
                                                hpu_uint(latency->buckets[i])});
    }
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    int grouping = hpu_grouping_of(query->request, HPU_BY_UNIT, err);
    struct hpu_replay replay;

    if (grouping < 0)
        return -1;

    const struct hpu_column columns[] = {
        hpu_grouping_column((enum hpu_grouping)grouping),
        {"le", HPU_TYPE_CYCLES},
        {"count", HPU_TYPE_INTEGER},
    };
    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns));

    const struct hpu_stats *stats = hpu_replay_stats(&replay, query, query->views, err);
    if (stats)
        hpu_groups_visit(stats, (enum hpu_grouping)grouping, query->request->batch_size, add_rows,
                         &query->answer);
    hpu_replay_fini(&replay);
    return stats ? 0 : -1;
}

const struct hpu_command hpu_histogram_command = {hpu_query_narrows, run};
