#include "daemon/commands/compare/step_times.h"

#include <math.h>

#include "daemon/replay/spans.h"

static bool must_walk(const struct hpu_request *request)
{
    return hpu_request_has_range(request) || hpu_request_picks_steps(request);
}

bool hpu_step_time_needs_capture(const struct hpu_request *request, const struct hpu_view *view)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);
    bool has_steps = false, dropped = false, outdated = false;

    for (size_t i = 0; fold && i < fold->ranks.count; i++) {
        has_steps |= fold->ranks.all[i].steps.whole.batches > 0;
        dropped |= fold->ranks.all[i].steps.steps.dropped > 0;
        outdated |= fold->ranks.all[i].steps.counters.outdated > 0;
    }
    return has_steps &&
           (must_walk(request) || (view->directory && (outdated || (dropped && request->on))));
}

static void take_span(void *ranks, struct hpu_writer_texts *writer_texts,
                      const struct hpu_span *span)
{
    hpu_ranks_add(ranks, writer_texts, span, 1);
}

static void take_left_out(void *ranks, struct hpu_writer_texts *writer_texts,
                          const struct hpu_span *span)
{
    hpu_ranks_add_left_out(ranks, hpu_writer_texts_site(writer_texts, span->track), span);
}

static void take_break(void *ranks)
{
    hpu_ranks_break(ranks);
}

static struct hpu_step_time time_of(const struct hpu_gate *gate, const struct hpu_ranks *ranks)
{
    const uint64_t chosen = gate->query->request->rank;
    struct hpu_histogram listed = {0};
    uint64_t count = 0, sum = 0;

    for (const struct hpu_rank *rank = ranks->all; rank < ranks->all + ranks->count; rank++) {
        const struct hpu_period_list *steps = &rank->steps.steps;

        if (chosen != HPU_NONE && chosen + 1 != rank->rank)
            continue;
        count += rank->steps.whole.batches;
        sum = hpu_add_times(sum, rank->steps.whole.batch_time);
        for (size_t step = 0; step < steps->count; step++)
            if (steps->all[step].batches > 0)
                hpu_histogram_add(&listed, steps->all[step].duration);
    }

    const struct hpu_value time =
        gate->percent ? hpu_uint(hpu_gate_percentile(gate, &listed)) : hpu_ratio(sum, count);
    hpu_histogram_fini(&listed);
    return (struct hpu_step_time){.steps = count, .time = hpu_value_number(&time)};
}

int hpu_step_time_measure(struct hpu_step_time *time, const struct hpu_gate *gate,
                          const struct hpu_view *view, struct hpu_error *err)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);
    struct hpu_ranks ranks;
    const struct hpu_span_walk walk = {.query = gate->query,
                                       .view = view,
                                       .context = &ranks,
                                       .span = take_span,
                                       .left_out = take_left_out,
                                       .interrupted = take_break,
                                       .whole_or_nothing = !must_walk(gate->query->request)};

    *time = (struct hpu_step_time){.time = NAN};
    if (!fold)
        return 0;
    hpu_ranks_init(&ranks, HPU_REPLAY_STEP_LIMITS);

    const int walked =
        hpu_step_time_needs_capture(gate->query->request, view) ? hpu_span_walk(&walk, err) : 0;
    if (walked == 0) {
        hpu_ranks_fini(&ranks);
        hpu_ranks_copy(&ranks, &fold->ranks);
    }
    if (walked >= 0) {
        hpu_ranks_finish(&ranks);
        *time = time_of(gate, &ranks);
    }
    hpu_ranks_fini(&ranks);
    return HPU_MIN(walked, 0);
}
