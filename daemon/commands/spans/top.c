/* The names that take the most time of their own, and a model's latency where there is one. */
#include "daemon/commands/spans/summary_rows.h"
#include "daemon/replay/spans.h"

static const struct hpu_span_grouping by_name = {{HPU_KEY_NAME}, 1};
static const struct hpu_span_grouping by_model = {{HPU_KEY_NAME, HPU_KEY_TRACK}, 2};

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
        const struct hpu_value cells[] = {
            summary->grouping.count > 1 ? hpu_summary_key(summary, row, 1) : hpu_null(),
            hpu_summary_key(summary, row, 0),
            hpu_uint(row->count),
            hpu_ratio(row->sum, row->count),
            hpu_uint(row->sum),
            hpu_uint(row->self),
            hpu_ratio(row->self, summary->whole.self),
            hpu_string(row->members->group->detail),
        };

        hpu_answer_row(answer, cells + (summary->grouping.count == 1));
    }
}

static void add_totals(struct hpu_answer *answer, const struct hpu_summary *summary,
                       enum hpu_column_type time)
{
    const struct hpu_summary_row *whole = &summary->whole;
    const uint64_t of_one_model = summary->grouping.count == 1 ? summary->inferences : 0;

    hpu_answer_total(answer, "count", HPU_TYPE_INTEGER, hpu_uint(whole->count));
    hpu_answer_total(answer, "avg", time, hpu_ratio(whole->sum, whole->count));
    hpu_answer_total(answer, "sum", time, hpu_uint(whole->sum));
    hpu_answer_total(answer, "self", time, hpu_uint(whole->self));
    hpu_answer_total(answer, "share", HPU_TYPE_SHARE, hpu_ratio(whole->self, whole->self));
    hpu_answer_total(answer, "operators", HPU_TYPE_INTEGER, hpu_uint(summary->row_count));
    if (summary->inferences == 0)
        return;
    hpu_answer_total(answer, "inferences", HPU_TYPE_INTEGER, hpu_uint(summary->inferences));
    hpu_answer_total(answer, "per_inference", time, hpu_ratio(whole->self, of_one_model));
    hpu_answer_total(answer, "latency", HPU_TYPE_NANOSECONDS,
                     hpu_ratio(summary->inference_ns, of_one_model));
}

static void add_models(struct hpu_query *query, const struct hpu_summary *summary,
                       enum hpu_column_type time)
{
    const struct hpu_column columns[] = {{"model", HPU_TYPE_TEXT},
                                         {"inferences", HPU_TYPE_INTEGER},
                                         {"latency", HPU_TYPE_NANOSECONDS},
                                         {"per_inference", time}};
    uint64_t *work = hpu_alloc(summary->models.count + 1, sizeof *work);

    for (size_t i = 0; i < summary->row_count; i++) {
        const struct hpu_value track = hpu_summary_key(summary, &summary->rows[i], 1);
        uint64_t *sum =
            &work[track.kind == HPU_TEXT ? hpu_text_table_find(&summary->models, track.text) : 0];

        *sum = hpu_add_times(*sum, summary->rows[i].self);
    }
    hpu_answer_section(&query->answer, query->views, "models", "Models", columns,
                       HPU_COUNT(columns));
    for (uint32_t id = 1; id <= summary->models.count; id++) {
        const struct hpu_summary_model *model = hpu_text_table_item(&summary->models, id);
        const struct hpu_histogram *runs = &model->latencies;

        hpu_answer_row(
            &query->answer,
            (struct hpu_value[]){hpu_string(hpu_text_table_text(&summary->models, id).data),
                                 hpu_uint(runs->count), hpu_ratio(runs->sum, runs->count),
                                 work[id] ? hpu_ratio(work[id], runs->count) : hpu_null()});
    }
    hpu_free(work);
}

static const struct hpu_span_grouping *grouping_of(const struct hpu_query *query)
{
    return hpu_summary_has_models(query->views) ? &by_model : &by_name;
}

static bool needs_capture(const struct hpu_query *query)
{
    return hpu_summary_needs_capture(query->request, query->views, grouping_of(query));
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    enum hpu_column_type time = hpu_span_time_type(query->views);
    const struct hpu_column columns[] = {
        {"model", HPU_TYPE_TEXT},
        {"name", HPU_TYPE_TEXT},
        {"count", HPU_TYPE_INTEGER},
        {"avg", time},
        {"sum", time},
        {"self", time},
        {"share", HPU_TYPE_SHARE},
        {"detail", HPU_TYPE_TEXT},
    };
    struct hpu_summary summary = {.grouping = *grouping_of(query)};
    const bool one_model = summary.grouping.count == 1;

    hpu_answer_table(&query->answer, query->views, columns + one_model,
                     HPU_COUNT(columns) - one_model - !query->request->details);

    int result = hpu_summary_build(&summary, query, query->views, err);
    if (result == 0) {
        add_rows(&query->answer, &summary);
        add_totals(&query->answer, &summary, time);
        hpu_summary_warn_if_empty(&query->answer, &summary, query->views);
        if (!one_model)
            add_models(query, &summary, time);
        hpu_summary_warn_of_model(&query->answer, &summary, query->views);
    }
    hpu_summary_fini(&summary);
    return result;
}

const struct hpu_command hpu_top_command = {needs_capture, run};
