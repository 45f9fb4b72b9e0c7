/* Every span, in the order in which it was stored. */
#include "daemon/replay/spans.h"
#include "daemon/replay/span_filter.h"

static void add_row(void *context, struct hpu_writer_texts *writer_texts,
                    const struct hpu_span *span)
{
    static const char *const roles[] = {"work", "summary", "run", "epoch", "step", "model"};
    struct hpu_query *query = context;
    bool other_unit =
        span->role == HPU_SPAN_MODEL && hpu_span_time_type(query->views) == HPU_TYPE_CYCLES;

    if (!hpu_span_passes(query->request, writer_texts, span))
        return;
    hpu_answer_row(
        &query->answer,
        (struct hpu_value[]){
            hpu_string(hpu_writer_texts_text(writer_texts, span->name)),
            hpu_string(hpu_writer_texts_text(writer_texts, span->type)),
            hpu_string(hpu_writer_texts_text(writer_texts, span->category)),
            hpu_string(hpu_writer_texts_text(writer_texts, span->track)),
            span->flags & HPU_SPAN_HAS_START && !other_unit ? hpu_int(span->start) : hpu_null(),
            hpu_uint(other_unit ? HPU_NONE : span->duration),
            hpu_uint(other_unit ? HPU_NONE : HPU_MIN(span->self, span->duration)),
            hpu_uint(span->depth),
            hpu_step_cell(span->step),
            hpu_step_cell(span->epoch),
            hpu_uint(span->items ? span->items : HPU_NONE),
            hpu_string(span->role < HPU_COUNT(roles) ? roles[span->role] : NULL),
            hpu_string(hpu_writer_texts_text(writer_texts, span->detail)),
            hpu_uint(other_unit ? span->duration : HPU_NONE),
        });
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    enum hpu_column_type time = hpu_span_time_type(query->views);
    const struct hpu_column columns[] = {
        {"name", HPU_TYPE_TEXT},
        {"type", HPU_TYPE_TEXT},
        {"category", HPU_TYPE_TEXT},
        {"track", HPU_TYPE_TEXT},
        {"start", time},
        {"duration", time},
        {"self", time},
        {"depth", HPU_TYPE_INTEGER},
        {"step", HPU_TYPE_INTEGER},
        {"epoch", HPU_TYPE_INTEGER},
        {"items", HPU_TYPE_INTEGER},
        {"role", HPU_TYPE_TEXT},
        {"detail", HPU_TYPE_TEXT},
        {"latency", HPU_TYPE_NANOSECONDS}, /* A model's, where the rest is in cycles. */
    };
    bool with_latency = query->views->analysis->record_type == HPU_RECORD_CYCLE_SPAN;
    struct hpu_span_walk walk = {query, query->views, query, add_row, .until_full = true};

    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns) - !with_latency);
    return hpu_span_walk(&walk, err) < 0 ? -1 : 0;
}

const struct hpu_command hpu_spans_command = {hpu_query_always, run};
