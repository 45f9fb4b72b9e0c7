/* Time and throughput by step or by epoch, and how each device spent that time. */
#include <math.h>

#include "daemon/answer/warnings.h"
#include "daemon/commands/spans/steps_table.h"
#include "daemon/replay/span_filter.h"
#include "daemon/replay/spans.h"

static const char *const groupings[] = {"step", "epoch", NULL};

static bool must_walk(const struct hpu_query *query)
{
    const struct hpu_request *request = query->request;

    return !hpu_span_fold_of(query->views) || hpu_request_has_range(request) ||
           hpu_request_filters_spans(request) || hpu_request_picks_steps(request) ||
           request->communication.count > 0;
}

/* Whether the capture would give more than the lifetime statistics do. */
static bool lifetime_falls_short(const struct hpu_steps *steps, bool by_epoch)
{
    return !hpu_steps_are_exact(steps) || steps->whole.bubble == HPU_NONE ||
           (by_epoch ? steps->epochs.dropped : steps->steps.dropped);
}

static bool needs_capture(const struct hpu_query *query)
{
    struct hpu_error ignored;
    bool by_epoch = hpu_query_choice("--by", query->request->by, groupings, &ignored) > 0;

    if (must_walk(query))
        return true;

    const struct hpu_ranks *ranks = &hpu_span_fold_of(query->views)->ranks;
    for (size_t i = 0; query->views->directory && i < ranks->count; i++)
        if (lifetime_falls_short(&ranks->all[i].steps, by_epoch))
            return true;
    return false;
}

struct gathering {
    struct hpu_steps_table *table;
    uint64_t named; /* Tasks that --communication matches. */
};

/* --rank chooses among all spans, and the other filters among the tasks. */
static bool choose(struct gathering *gathering, struct hpu_writer_texts *writer_texts,
                   struct hpu_span *span)
{
    const struct hpu_request *request = gathering->table->query->request;
    const uint32_t rank = hpu_writer_texts_site(writer_texts, span->track).rank;

    if (span->role == HPU_SPAN_WORK
            ? !hpu_span_is_task(span) || !hpu_span_passes(request, writer_texts, span)
            : request->rank != HPU_NONE && request->rank + 1 != rank)
        return false;
    if (request->communication.count > 0 && hpu_span_is_task(span) &&
        hpu_span_communicates(request, writer_texts, span)) {
        span->flags = HPU_SPAN_HAS_START | HPU_SPAN_COMMUNICATES;
        gathering->named++;
    }
    return true;
}

static void take_span(void *context, struct hpu_writer_texts *writer_texts,
                      const struct hpu_span *span)
{
    struct gathering *gathering = context;
    struct hpu_span taken = *span;

    if (choose(gathering, writer_texts, &taken))
        hpu_ranks_add(&gathering->table->ranks, writer_texts, &taken, 1);
}

/* So that a step has the same figures whichever others are chosen. */
static void take_left_out(void *context, struct hpu_writer_texts *writer_texts,
                          const struct hpu_span *span)
{
    struct gathering *gathering = context;
    struct hpu_span taken = *span;

    if (!gathering->table->of_iops && choose(gathering, writer_texts, &taken))
        hpu_ranks_add_left_out(&gathering->table->ranks,
                               hpu_writer_texts_site(writer_texts, span->track), &taken);
}

static void take_break(void *gathering)
{
    hpu_ranks_break(&((struct gathering *)gathering)->table->ranks);
}

static int gather(struct hpu_steps_table *table, struct hpu_error *err)
{
    struct hpu_query *query = table->query;
    struct gathering gathering = {.table = table};
    bool optional = !must_walk(query);
    struct hpu_span_walk walk = {.query = query,
                                 .view = query->views,
                                 .context = &gathering,
                                 .span = take_span,
                                 .left_out = take_left_out,
                                 .interrupted = take_break,
                                 .with_iops = true,
                                 .whole_or_nothing = optional};
    int walked = 0;

    hpu_ranks_init(&table->ranks, HPU_REPLAY_STEP_LIMITS);
    table->ranks.all->steps.of_iops = table->of_iops;
    if (needs_capture(query) && (walked = hpu_span_walk(&walk, err)) < 0)
        return -1;
    if (!walked) {
        hpu_ranks_fini(&table->ranks);
        hpu_ranks_copy(&table->ranks, &hpu_span_fold_of(query->views)->ranks);
    }
    if (optional)
        hpu_warn_of_lifetime(&query->answer, query->views);
    hpu_answer_warn(&query->answer, "no-match",
                    query->request->communication.count && !gathering.named,
                    "--communication matches no device task that computes or communicates");
    hpu_ranks_finish(&table->ranks);
    hpu_straggler_find(&table->straggler, &table->ranks);
    for (const struct hpu_rank *rank = table->ranks.all;
         rank < table->ranks.all + table->ranks.count; rank++)
        table->has_tasks |= rank->steps.whole.tasks > 0 || rank->steps.counters.other_tasks > 0;
    return 0;
}

static double ticks_per_second(const struct hpu_query *query)
{
    struct hpu_params params = query->views->analysis->params;

    hpu_params_apply(&params, &query->request->params);
    if (hpu_span_time_type(query->views) == HPU_TYPE_NANOSECONDS)
        return 1e9;
    return params.freq_mhz > 0 ? params.freq_mhz * 1e6 : NAN;
}

static void explain_no_rows(const struct hpu_steps_table *table)
{
    struct hpu_query *query = table->query;

    if (table->by_epoch)
        hpu_answer_warn(&query->answer, "empty", 1, "no rows: %s",
                        table->of_iops ? "an HPU stream has IOps, not epochs"
                                       : "no whole epoch has ended");
    else
        hpu_warn_of_no_spans(&query->answer, query->views,
                             table->of_iops ? "no IOp has begun"
                                            : "the stream has neither steps nor device tasks; "
                                              "'summary --by step' lists a model's inferences");
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    int grouping = hpu_query_choice("--by", query->request->by, groupings, err);
    struct hpu_steps_table table = {.query = query,
                                    .by_epoch = grouping > 0,
                                    .of_iops = !hpu_span_fold_of(query->views),
                                    .time = hpu_span_time_type(query->views),
                                    .ticks_per_second = ticks_per_second(query)};
    int result = grouping < 0 ? -1 : gather(&table, err);

    if (result == 0) {
        if (hpu_steps_add_rows(&table) == 0)
            explain_no_rows(&table);
        else
            hpu_answer_warn(&query->answer, "no-match",
                            !table.has_tasks && hpu_request_filters_spans(query->request) &&
                                query->request->rank == HPU_NONE,
                            "the filters match no device task");
        hpu_steps_add_totals(&table);
    }
    hpu_straggler_fini(&table.straggler);
    hpu_ranks_fini(&table.ranks);
    return result;
}

const struct hpu_command hpu_steps_command = {needs_capture, run};
