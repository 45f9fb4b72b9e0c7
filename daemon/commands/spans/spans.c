/* Every span, in the order in which it was stored. */
#include "daemon/replay/spans.h"
#include "daemon/replay/span_filter.h"

struct listing {
    struct hpu_query *query;
    bool with_latency, has_rows;
};

enum { LATENCY = 13, SITE_CELLS = 3 };

static void add_row(void *context, struct hpu_writer_texts *writer_texts,
                    const struct hpu_span *span)
{
    static const char *const roles[] = {"work", "summary", "run", "epoch", "step", "model"};
    struct listing *listing = context;
    struct hpu_query *query = listing->query;
    const struct hpu_site site = hpu_writer_texts_site(writer_texts, span->track);
    const bool in_chain = span->flags & HPU_SPAN_IN_CHAIN;
    bool other_unit =
        span->role == HPU_SPAN_MODEL && hpu_span_time_type(query->views) == HPU_TYPE_CYCLES;

    if (!hpu_span_passes(query->request, writer_texts, span))
        return;

    struct hpu_value cells[] = {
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
        hpu_uint(span->items && !in_chain ? span->items : HPU_NONE),
        hpu_string(span->role < HPU_COUNT(roles) ? roles[span->role] : NULL),
        hpu_string(hpu_writer_texts_text(writer_texts, span->detail)),
        hpu_uint(other_unit ? span->duration : HPU_NONE),
        hpu_site_cell(site.rank),
        hpu_site_cell(site.device),
        hpu_uint(in_chain ? span->items : HPU_NONE),
    };
    if (!listing->with_latency)
        memmove(&cells[LATENCY], &cells[LATENCY + 1], SITE_CELLS * sizeof *cells);
    hpu_answer_row(&query->answer, cells);
    listing->has_rows = true;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    enum hpu_column_type time = hpu_span_time_type(query->views);
    struct hpu_column columns[] = {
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
        {"rank", HPU_TYPE_INTEGER},
        {"device", HPU_TYPE_INTEGER},
        {"chain", HPU_TYPE_INTEGER},
    };
    struct listing listing = {.query = query,
                              .with_latency =
                                  query->views->analysis->record_type == HPU_RECORD_CYCLE_SPAN};
    struct hpu_span_walk walk = {.query = query,
                                 .view = query->views,
                                 .context = &listing,
                                 .span = add_row,
                                 .until_full = true};

    if (!listing.with_latency)
        memmove(&columns[LATENCY], &columns[LATENCY + 1], SITE_CELLS * sizeof *columns);
    hpu_answer_table(&query->answer, query->views, columns,
                     HPU_COUNT(columns) - !listing.with_latency -
                         (query->request->details ? 0U : SITE_CELLS));
    if (hpu_span_walk(&walk, err) < 0)
        return -1;
    if (!listing.has_rows)
        hpu_warn_of_no_spans(&query->answer, query->views, "the capture holds no span");
    return 0;
}

const struct hpu_command hpu_spans_command = {hpu_query_always, run};
