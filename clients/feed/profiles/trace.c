#include "clients/feed/profiles/trace.h"

#include "clients/feed/profiles/conventions.h"
#include "clients/feed/profiles/launches.h"
#include "clients/feed/profiles/nest.h"

struct sweep {
    struct hpu_trace *trace;
    struct hpu_nest nest;
    struct hpu_by_name traits;
    struct hpu_launches launches;
    uint32_t step; /* The latest to have started. */
    int64_t step_end;
};

void hpu_trace_init(struct hpu_trace *trace, struct hpu_input *input)
{
    *trace = (struct hpu_trace){hpu_profile_new(input)};
}

void hpu_trace_fini(struct hpu_trace *trace)
{
    hpu_profile_free(trace->profile);
    hpu_threads_fini(&trace->threads);
    hpu_disk_sort_fini(&trace->spans);
    hpu_disk_sort_fini(&trace->edges);
}

static uint32_t step_at(const struct sweep *sweep, int64_t time)
{
    return time < sweep->step_end ? sweep->step : HPU_SPAN_NO_STEP;
}

/* In a trace of several processes, each has its own span for the step. */
static void enter_step(struct sweep *sweep, const struct hpu_span *span)
{
    int64_t end = span->start + (int64_t)span->duration;

    sweep->step_end = span->step == sweep->step ? HPU_MAX(end, sweep->step_end) : end;
    sweep->step = span->step;
}

static void assign_step(struct sweep *sweep, struct hpu_span *span, enum hpu_task_place place,
                        uint64_t link)
{
    if (span->role == HPU_SPAN_STEP)
        enter_step(sweep, span);
    if (span->role != HPU_SPAN_WORK)
        return;
    span->step = step_at(sweep, span->start);
    if (place == HPU_ON_DEVICE)
        hpu_launches_find(&sweep->launches, link ? link : (uint64_t)span->start, &span->step);
    else if (link)
        hpu_launches_add(&sweep->launches, link, span->step);
}

static int take_event(struct sweep *sweep, const struct hpu_sort_item *item, struct hpu_span *span,
                      struct hpu_error *err)
{
    struct hpu_trace *trace = sweep->trace;
    enum hpu_task_place place = hpu_trace_interpret(trace, &sweep->traits, item->track, span);
    bool async = item->kind == HPU_ITEM_ASYNC;

    if (trace->has_kernel_table && span->flags & (HPU_SPAN_COMPUTES | HPU_SPAN_COMMUNICATES))
        return 0;
    if (trace->has_steps)
        assign_step(sweep, span, place, async ? 0 : item->value);
    if (async) {
        span->self = item->value;
        span->depth = item->rank;
    }
    span->track = hpu_threads_track(&trace->threads, trace->profile, item->track, async);
    if (__builtin_add_overflow(span->start, trace->base_ns, &span->start) ||
        !hpu_times_fit(span->start, (int64_t)span->duration))
        return hpu_fail(err, "baseTimeNanoseconds puts a span beyond the year 2262");

    bool nests = !async && place == HPU_ON_HOST && span->role != HPU_SPAN_SUMMARY;
    return hpu_nest_add(&sweep->nest, span, nests ? item->track : 0, err);
}

static int take_item(struct sweep *sweep, const struct hpu_sort_item *item, struct hpu_error *err)
{
    struct hpu_span span = hpu_span_lasting(~item->minor);

    span.start = hpu_time_of_key(item->major);
    span.name = item->name;
    span.category = item->category;
    span.flags = HPU_SPAN_HAS_START;
    if (item->kind == HPU_ITEM_LAUNCH) {
        hpu_launches_add(&sweep->launches, item->value, step_at(sweep, span.start));
        return 0;
    }
    if (item->kind != HPU_ITEM_KERNEL)
        return take_event(sweep, item, &span, err);
    span.type = item->type;
    span.track = item->track;
    span.step = item->step;
    span.flags = item->flags;
    if (!(span.flags & HPU_SPAN_HAS_START))
        return hpu_profile_send(sweep->trace->profile, &span, err);
    return hpu_nest_add(&sweep->nest, &span, 0, err);
}

int hpu_trace_send(struct hpu_trace *trace, struct hpu_error *err)
{
    struct sweep sweep = {trace, {trace->profile}, .step = HPU_SPAN_NO_STEP};
    struct hpu_sort_item item;
    int result = hpu_trace_pair(trace, err);

    while (result == 0 && (result = hpu_disk_sort_take(&trace->spans, &item, err)) > 0)
        result = take_item(&sweep, &item, err) < 0 ? -1 : 0;
    if (result == 0)
        result = hpu_nest_drain(&sweep.nest, err);
    hpu_nest_fini(&sweep.nest);
    hpu_by_name_fini(&sweep.traits);
    hpu_launches_fini(&sweep.launches);
    return result;
}

int hpu_trace_read(struct hpu_input *input, hpu_trace_loader *load, struct hpu_error *err)
{
    struct hpu_trace trace;

    hpu_trace_init(&trace, input);

    int result = load(&trace, err);
    if (result == 0)
        result = hpu_profile_begin(trace.profile, HPU_RECORD_SPAN, NULL, err);
    if (result == 0)
        result = hpu_trace_send(&trace, err);
    hpu_trace_fini(&trace);
    return result;
}
