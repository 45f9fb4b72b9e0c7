/* Statistics of spans, in any grouping. */
#include <inttypes.h>

#include "daemon/answer/statistics.h"
#include "daemon/commands/spans/summary_rows.h"
#include "daemon/replay/spans.h"

/* Among the statistics, which then go on with self and share. */
enum { P50 = 3, P99 = 5, SELF = HPU_STATISTICS, SHARE, DISTRIBUTION };

static size_t figure_columns(const struct hpu_query *query, struct hpu_column *columns)
{
    enum hpu_column_type time = hpu_span_time_type(query->views);

    hpu_statistics_columns(columns, time);
    columns[SELF] = (struct hpu_column){"self", time};
    columns[SHARE] = (struct hpu_column){"share", HPU_TYPE_SHARE};
    columns[DISTRIBUTION] = (struct hpu_column){"distribution", HPU_TYPE_DISTRIBUTION};
    return DISTRIBUTION + query->request->distribution;
}

/* `bars` may be NULL. Returns whether the percentiles are known. */
static bool figure_cells(const struct hpu_summary *summary, const struct hpu_summary_row *row,
                         struct hpu_value *cells, char *bars)
{
    struct hpu_histogram merged = {0};
    bool rough = false;

    for (size_t i = 0; i < row->member_count; i++) {
        hpu_sparse_histogram_merge(&merged, &row->members[i].group->durations);
        rough |= row->members[i].group->durations.rough;
    }
    hpu_statistics_cells(cells, &merged);
    for (size_t i = P50; rough && i <= P99; i++)
        cells[i] = hpu_null();
    cells[SELF] = hpu_uint(row->self);
    cells[SHARE] = hpu_ratio(row->self, summary->whole.self);
    cells[DISTRIBUTION] = bars && !rough ? hpu_distribution(&merged, bars) : hpu_null();
    hpu_histogram_fini(&merged);
    return !rough;
}

static void add_rows(struct hpu_query *query, const struct hpu_summary *summary)
{
    struct hpu_value cells[HPU_COLUMN_LIMIT];
    uint64_t rough = 0;
    char bars[HPU_BARS];

    for (size_t i = 0; i < summary->row_count && !hpu_answer_is_full(&query->answer); i++) {
        for (size_t key = 0; key < summary->grouping.count; key++)
            cells[key] = hpu_summary_key(summary, &summary->rows[i], key);
        rough += !figure_cells(summary, &summary->rows[i], cells + summary->grouping.count,
                               query->request->distribution ? bars : NULL);
        hpu_answer_row(&query->answer, cells);
    }
    hpu_answer_warn(&query->answer, "no-percentiles", rough,
                    "%" PRIu64 " groups have no percentiles, since the memory for them is used "
                    "up; their other figures are exact",
                    rough);
}

static void add_totals(struct hpu_query *query, const struct hpu_summary *summary)
{
    struct hpu_column columns[DISTRIBUTION + 1];
    struct hpu_value cells[DISTRIBUTION + 1];

    figure_columns(query, columns);
    figure_cells(summary, &summary->whole, cells, NULL);
    for (size_t i = 0; i < DISTRIBUTION; i++)
        hpu_answer_total(&query->answer, columns[i].name, columns[i].type, cells[i]);
    hpu_answer_total(&query->answer, "groups", HPU_TYPE_INTEGER, hpu_uint(summary->row_count));
}

static bool needs_capture(const struct hpu_query *query)
{
    struct hpu_span_grouping grouping;
    struct hpu_error ignored;

    return hpu_span_grouping_parse(query->request->by, &grouping, &ignored) == 0 &&
           hpu_summary_needs_capture(query->request, query->views, &grouping);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct hpu_column columns[HPU_COLUMN_LIMIT];
    struct hpu_summary summary = {0};

    if (hpu_span_grouping_parse(query->request->by, &summary.grouping, err) < 0)
        return -1;

    size_t keys = hpu_summary_key_columns(&summary.grouping, columns);
    hpu_answer_table(&query->answer, query->views, columns,
                     keys + figure_columns(query, columns + keys));

    int result = hpu_summary_build(&summary, query, query->views, err);
    if (result == 0) {
        add_rows(query, &summary);
        add_totals(query, &summary);
        hpu_summary_warn_if_empty(&query->answer, &summary, query->views);
        hpu_answer_warn(&query->answer, "several-models",
                        !hpu_span_grouping_has(&summary.grouping, HPU_KEY_TRACK) &&
                            query->request->tracks.count != 1 &&
                            hpu_summary_has_models(query->views),
                        "the rows mix several models, which --by track,name keeps apart");
    }
    hpu_summary_fini(&summary);
    return result;
}

const struct hpu_command hpu_summary_command = {needs_capture, run};
