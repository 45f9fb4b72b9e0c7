/* The names that take the most time of their own, and a model's latency where there is one. */
#include "daemon/commands/summary_rows.h"
#include "daemon/replay/spans.h"

static const struct hpu_span_grouping by_name = {{HPU_KEY_NAME}, 1};

static int compare_self(const void *left, const void *right)
{
    const struct hpu_summary_row *a = left, *b = right;

    return hpu_summary_rank(a, a->self, b, b->self);
}

static void add_rows(struct hpu_answer *answer, struct hpu_summary *summary)
{
    qsort(summary->rows, summary->row_count, sizeof *summary->rows, compare_self);
    for (size_t i = 0; i < summary->row_count; i++) {
        const struct hpu_summary_row *row = &summary->rows[i];

        hpu_answer_row(answer, (struct hpu_value[]){
                                   hpu_string(hpu_summary_key(summary, row, 0)),
                                   hpu_uint(row->count),
                                   hpu_ratio(row->sum, row->count),
                                   hpu_uint(row->sum),
                                   hpu_uint(row->self),
                                   hpu_ratio(row->self, summary->whole.self),
                                   hpu_string(row->members->group->detail),
                               });
    }
}

static void add_totals(struct hpu_answer *answer, const struct hpu_summary *summary,
                       enum hpu_column_type time)
{
    const struct hpu_summary_row *whole = &summary->whole;

    hpu_answer_total(answer, "count", HPU_TYPE_INTEGER, hpu_uint(whole->count));
    hpu_answer_total(answer, "avg", time, hpu_ratio(whole->sum, whole->count));
    hpu_answer_total(answer, "sum", time, hpu_uint(whole->sum));
    hpu_answer_total(answer, "self", time, hpu_uint(whole->self));
    hpu_answer_total(answer, "share", HPU_TYPE_SHARE, hpu_ratio(whole->self, whole->self));
    hpu_answer_total(answer, "operators", HPU_TYPE_INTEGER, hpu_uint(summary->row_count));
    if (summary->inferences == 0)
        return;
    hpu_answer_total(answer, "inferences", HPU_TYPE_INTEGER, hpu_uint(summary->inferences));
    hpu_answer_total(answer, "per_inference", time, hpu_ratio(whole->self, summary->inferences));
    hpu_answer_total(answer, "latency", HPU_TYPE_NANOSECONDS,
                     hpu_ratio(summary->inference_ns, summary->inferences));
}

static bool needs_capture(const struct hpu_query *query)
{
    return hpu_summary_needs_capture(query->request, query->views, &by_name);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    enum hpu_column_type time = hpu_span_time_type(query->views);
    const struct hpu_column columns[] = {
        {"name", HPU_TYPE_TEXT},
        {"count", HPU_TYPE_INTEGER},
        {"avg", time},
        {"sum", time},
        {"self", time},
        {"share", HPU_TYPE_SHARE},
        {"detail", HPU_TYPE_TEXT},
    };
    struct hpu_summary summary = {by_name};

    hpu_answer_table(&query->answer, query->views, columns,
                     HPU_COUNT(columns) - !query->request->details);

    int result = hpu_summary_build(&summary, query, query->views, err);
    if (result == 0) {
        add_rows(&query->answer, &summary);
        add_totals(&query->answer, &summary, time);
        hpu_summary_warn_of_model(&query->answer, &summary, query->views);
    }
    hpu_summary_fini(&summary);
    return result;
}

const struct hpu_command hpu_top_command = {needs_capture, run};
