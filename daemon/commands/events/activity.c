/* The counters behind the exporter's and the watcher's view of utilisation. */
#include "daemon/analysis/fold.h"
#include "daemon/answer/query.h"

static void add_rows(struct hpu_answer *answer, const struct hpu_labelled_spans *spans,
                     const char *source, bool with_unlabelled)
{
    for (const struct hpu_span_row *row = spans->rows; row < spans->rows + spans->count; row++) {
        uint64_t count = 0;

        if (!*row->label && !with_unlabelled)
            continue;
        for (size_t i = 0; i <= HPU_SPAN_BOUNDS; i++) {
            const bool last = i == HPU_SPAN_BOUNDS;

            count += row->counts[i];
            hpu_answer_row(answer, (struct hpu_value[]){
                                       hpu_string(row->label), hpu_string(source),
                                       last ? hpu_null() : hpu_uint(hpu_span_bound_ns(i)),
                                       hpu_uint(count), last ? hpu_real(row->sum_ns) : hpu_null(),
                                       last ? hpu_real(row->own_ns) : hpu_null()});
        }
    }
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    static const struct hpu_column columns[] = {
        {"label", HPU_TYPE_TEXT},    {"source", HPU_TYPE_TEXT},     {"le", HPU_TYPE_NANOSECONDS},
        {"count", HPU_TYPE_INTEGER}, {"sum", HPU_TYPE_NANOSECONDS}, {"own", HPU_TYPE_NANOSECONDS},
    };
    const struct hpu_fold *fold = query->views->analysis->fold;
    const struct hpu_activity *activity = &fold->activity;
    struct hpu_answer *answer = &query->answer;

    (void)err;
    hpu_answer_table(answer, query->views, columns, HPU_COUNT(columns));
    if (query->request->details) {
        /* Only the recorder works out fingerprints. */
        add_rows(answer, &activity->spans, "producer", !query->views->directory);
        add_rows(answer, &activity->named, "name", true);
    }
    hpu_answer_total(answer, "busy", HPU_TYPE_NANOSECONDS,
                     hpu_real(hpu_activity_busy_ns(activity, &fold->machine, fold->params)));
    hpu_answer_total(answer, "timeout_lost", HPU_TYPE_NANOSECONDS,
                     hpu_real(activity->timeout_lost_ns));
    for (enum hpu_use use = HPU_USE_TIMEOUT; use < HPU_USES; use++)
        hpu_answer_total(answer, hpu_use_name(use), HPU_TYPE_NANOSECONDS,
                         hpu_real(hpu_activity_use_ns(activity, use)));
    return 0;
}

const struct hpu_command hpu_activity_command = {NULL, run};
