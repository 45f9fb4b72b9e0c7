/* Statistics of instruction latency by opcode, unit or table, and of batch latency by size. */
#include "daemon/answer/statistics.h"
#include "daemon/commands/events/groups.h"
#include "daemon/replay/replay.h"

static const struct hpu_column batch_columns[] = {
    {"full", HPU_TYPE_INTEGER},
    {"flush", HPU_TYPE_INTEGER},
    {"timeout", HPU_TYPE_INTEGER},
    {"service_avg", HPU_TYPE_CYCLES},
};

struct table {
    struct hpu_answer *answer;
    struct hpu_size_stats total;
    uint64_t pbs;
};

static size_t batch_cells(struct hpu_value *cells, const struct hpu_size_stats *batches)
{
    for (enum hpu_cause cause = 0; cause < HPU_CAUSES; cause++)
        cells[cause] = hpu_uint(batches->causes[cause]);
    cells[HPU_CAUSES] = hpu_ratio(batches->service_sum, batches->service_count);
    return HPU_COUNT(batch_columns);
}

static void add_row(void *context, const struct hpu_group *group)
{
    struct table *table = context;
    const struct hpu_size_stats *batches = group->batches;
    struct hpu_value cells[HPU_COLUMN_LIMIT] = {group->key};
    size_t count = 1 + hpu_statistics_cells(cells + 1, group->latency);
    char bars[HPU_BARS];

    hpu_histogram_merge(&table->total.latency, group->latency);
    if (batches) {
        count += batch_cells(cells + count, batches);
        for (enum hpu_cause cause = 0; cause < HPU_CAUSES; cause++)
            table->total.causes[cause] += batches->causes[cause];
        table->total.service_sum = hpu_add_times(table->total.service_sum, batches->service_sum);
        table->total.service_count += batches->service_count;
        table->total.capacity_sum += batches->capacity_sum;
        table->total.capacity_count += batches->capacity_count;
        table->pbs += batches->size * batches->latency.count;
    }
    if (table->answer->request->distribution)
        cells[count] = hpu_distribution(group->latency, bars);
    hpu_answer_row(table->answer, cells);
}

static void begin(struct hpu_query *query, enum hpu_grouping grouping)
{
    struct hpu_column columns[HPU_COLUMN_LIMIT] = {hpu_grouping_column(grouping)};
    size_t count = 1 + hpu_statistics_columns(columns + 1, HPU_TYPE_CYCLES);

    for (size_t i = 0; grouping == HPU_BY_BATCH_SIZE && i < HPU_COUNT(batch_columns); i++)
        columns[count++] = batch_columns[i];
    if (query->request->distribution)
        columns[count++] = (struct hpu_column){"distribution", HPU_TYPE_DISTRIBUTION};
    hpu_answer_table(&query->answer, query->views, columns, count);
}

static void add_batch_totals(const struct hpu_query *query, const struct table *table)
{
    struct hpu_value cells[HPU_COUNT(batch_columns)];
    struct hpu_params params = query->views->analysis->params;

    hpu_params_apply(&params, &query->request->params);
    for (size_t i = 0, count = batch_cells(cells, &table->total); i < count; i++)
        hpu_answer_total(table->answer, batch_columns[i].name, batch_columns[i].type, cells[i]);
    hpu_answer_total(table->answer, "pbs", HPU_TYPE_INTEGER, hpu_uint(table->pbs));

    const uint64_t older = table->total.latency.count - table->total.capacity_count;
    hpu_answer_total(
        table->answer, "fill", HPU_TYPE_SHARE,
        hpu_ratio(table->pbs, table->total.capacity_sum + older * params.batch_capacity));
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    int grouping = hpu_grouping_of(query->request, HPU_BY_OPCODE, err);
    struct table table = {.answer = &query->answer};
    struct hpu_replay replay;

    if (grouping < 0)
        return -1;
    begin(query, (enum hpu_grouping)grouping);

    const struct hpu_stats *stats = hpu_replay_stats(&replay, query, query->views, err);
    if (stats) {
        hpu_groups_visit(stats, (enum hpu_grouping)grouping, query->request->batch_size, add_row,
                         &table);
        hpu_statistics_totals(table.answer, HPU_TYPE_CYCLES, &table.total.latency);
        if (grouping == HPU_BY_BATCH_SIZE)
            add_batch_totals(query, &table);
    }
    hpu_histogram_fini(&table.total.latency);
    hpu_replay_fini(&replay);
    return stats ? 0 : -1;
}

const struct hpu_command hpu_latency_command = {hpu_query_narrows, run};
