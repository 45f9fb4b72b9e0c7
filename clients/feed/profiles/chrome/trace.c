#include "clients/feed/profiles/chrome/trace.h"

#include "clients/feed/profiles/chrome/launches.h"
#include "clients/feed/profiles/chrome/nest.h"
#include "clients/feed/profiles/conventions.h"

/* Kernels' times are rounded one by one, to a microsecond in older files. */
#define ROUNDING_NS 1000

struct step_in_progress {
    uint32_t step; /* The latest to have started. */
    int64_t end;
    /* Links rise in order of launch. These are the host's first and the device's last, or 0. */
    uint64_t first_launch, last_task;
    bool worked_earlier, worked_last; /* In the steps before the trace's last, and in that one. */
};

/* The kernel that ends last so far on a track. */
struct queue {
    int64_t end;
    uint32_t name;
};

struct sweep {
    struct hpu_trace *trace;
    struct hpu_nest nest;
    struct hpu_launches launches;
    struct hpu_text_table
        steps; /* A struct step_in_progress for each rank, since a file may merge them. */
    struct step_in_progress *current;
    uint32_t rank;               /* That one's. */
    struct hpu_by_name queue_of; /* By track, from 1. */
    struct queue *queues;
    size_t queue_count, queue_capacity;
};

void hpu_trace_init(struct hpu_trace *trace, struct hpu_input *input)
{
    *trace = (struct hpu_trace){.profile = hpu_profile_new(input)};
}

void hpu_trace_fini(struct hpu_trace *trace)
{
    hpu_profile_free(trace->profile);
    hpu_threads_fini(&trace->threads);
    hpu_text_table_fini(&trace->extras);
    hpu_by_name_fini(&trace->traits);
    hpu_by_name_fini(&trace->kernel_tracks);
    hpu_disk_sort_fini(&trace->spans);
    hpu_disk_sort_fini(&trace->edges);
}

static void turn_to(struct sweep *sweep, uint32_t rank)
{
    sweep->rank = rank;
    sweep->current = hpu_text_table_get(&sweep->steps, HPU_TEXT_OF_BYTES(rank), UINT32_MAX);
    if (sweep->current->end == 0 && sweep->current->step == 0)
        *sweep->current = (struct step_in_progress){.step = HPU_SPAN_NO_STEP, .end = INT64_MIN};
}

static uint32_t step_at(const struct sweep *sweep, int64_t time)
{
    return time < sweep->current->end ? sweep->current->step : HPU_SPAN_NO_STEP;
}

/* In a trace of several processes, each has its own span for the step. */
static void enter_step(struct sweep *sweep, const struct hpu_span *span)
{
    struct step_in_progress *current = sweep->current;
    int64_t end = span->start + (int64_t)span->duration;

    current->end = span->step == current->step ? HPU_MAX(end, current->end) : end;
    current->step = span->step;
}

/* Ranks number their launches alike. */
static uint64_t link_of(const struct sweep *sweep, uint64_t link)
{
    return link + ((uint64_t)sweep->rank << 40);
}

static void survey_links(struct sweep *sweep)
{
    const struct hpu_threads *threads = &sweep->trace->threads;

    for (uint32_t i = 1; i <= threads->keys.count; i++) {
        const struct hpu_thread *thread = &threads->at[i];

        if (!thread->last_link)
            continue;
        turn_to(sweep, thread->site.rank);

        struct step_in_progress *own = sweep->current;
        if (thread->has_kernels)
            own->last_task = HPU_MAX(own->last_task, thread->last_link);
        if (!thread->on_device && (!own->first_launch || thread->first_link < own->first_launch))
            own->first_launch = thread->first_link;
    }
}

/* Where links tell, only what launches a task is a step's work. The profiler's own frames and its
 * wait for the device never are. */
static bool is_batch_work(const struct sweep *sweep, const struct hpu_span *span, uint64_t link)
{
    if (span->flags & (HPU_SPAN_COMPUTES | HPU_SPAN_COMMUNICATES))
        return true;
    if (sweep->current->last_task && sweep->current->first_launch)
        return link && link <= sweep->current->last_task;
    return !hpu_trace_is_frame(sweep->trace, span);
}

static void assign_step(struct sweep *sweep, struct hpu_span *span, enum hpu_task_place place,
                        uint64_t link)
{
    struct step_in_progress *current = sweep->current;

    if (span->role == HPU_SPAN_STEP)
        enter_step(sweep, span);
    if (span->role != HPU_SPAN_WORK)
        return;
    span->step = step_at(sweep, span->start);
    if (place == HPU_ON_HOST && link)
        hpu_launches_add(&sweep->launches, link_of(sweep, link), span->step);
    if (place == HPU_ON_DEVICE &&
        !hpu_launches_find(&sweep->launches, link ? link_of(sweep, link) : (uint64_t)span->start,
                           &span->step) &&
        link && link < current->first_launch)
        span->step = HPU_SPAN_NO_STEP; /* It was launched before the profile began. */

    bool *worked =
        span->step == sweep->trace->last_step ? &current->worked_last : &current->worked_earlier;
    if (!*worked && span->step != HPU_SPAN_NO_STEP)
        *worked = is_batch_work(sweep, span, link);
}

/* PyTorch's last call of step() opens a step that the profiler's exit closes at once. */
static void end_step(void *context, struct hpu_span *step)
{
    struct sweep *sweep = context;
    struct hpu_profile *profile = sweep->trace->profile;

    if (step->step != sweep->trace->last_step ||
        !hpu_text_starts(hpu_text_table_text(&profile->names, step->name), HPU_STEP_PREFIX))
        return;

    const uint32_t rank = sweep->rank;
    turn_to(sweep, *hpu_by_name(&profile->ranks, step->track));
    if (sweep->current->worked_earlier && !sweep->current->worked_last) {
        step->role = HPU_SPAN_SUMMARY;
        step->step = HPU_SPAN_NO_STEP;
    }
    turn_to(sweep, rank);
}

/* A profiler that misses a task's start writes 0 for it. */
static bool lost_its_start(const struct sweep *sweep, const struct hpu_span *task)
{
    struct hpu_profile *profile = sweep->trace->profile;

    if (task->start > 0 || sweep->trace->first < HPU_HOST_CLOCK_NS)
        return false;
    hpu_input_note(profile->input, "zero-start", 1, HPU_NONE,
                   "the device task \"%.60s\" starts at time 0, long before all else, so steps "
                   "leave it out",
                   hpu_text_table_text(&profile->names, task->name).data);
    return true;
}

/* Its duration is of use, unless that was reckoned from 0 too. */
static int send_startless(struct sweep *sweep, struct hpu_span *task, struct hpu_error *err)
{
    task->start = 0;
    task->flags &= (uint8_t)~HPU_SPAN_HAS_START;
    return task->duration < HPU_HOST_CLOCK_NS ? hpu_profile_send(sweep->trace->profile, task, err)
                                              : 0;
}

/* A device's queue runs one kernel at a time. */
static void check_queue(struct sweep *sweep, const struct hpu_span *span)
{
    uint32_t *number = hpu_by_name(&sweep->queue_of, span->track);
    const int64_t end = span->start + (int64_t)span->duration;

    if (!*number) {
        sweep->queues = hpu_grow(sweep->queues, &sweep->queue_capacity, sweep->queue_count + 1,
                                 sizeof *sweep->queues);
        sweep->queues[sweep->queue_count] = (struct queue){.end = INT64_MIN};
        *number = (uint32_t)++sweep->queue_count;
    }

    struct queue *queue = &sweep->queues[*number - 1];
    if (queue->end > span->start && HPU_MIN(queue->end, end) - span->start > ROUNDING_NS)
        hpu_note_overlap(sweep->trace->profile, span->name, queue->name, span->track,
                         "though both are kernels");
    if (end > queue->end)
        *queue = (struct queue){end, span->name};
}

static void take_chain(const struct hpu_trace *trace, const struct hpu_sort_item *item,
                       struct hpu_span *span)
{
    uint32_t extras[2] = {0};

    if (item->type)
        memcpy(extras, hpu_text_table_text(&trace->extras, item->type).data, sizeof extras);
    span->type = extras[0];
    span->detail = extras[1];
    span->self = item->value;
    span->depth = item->rank;
    span->items = item->step;
    span->flags |= HPU_SPAN_IN_CHAIN;
}

static int take_event(struct sweep *sweep, const struct hpu_sort_item *item, struct hpu_span *span,
                      struct hpu_error *err)
{
    struct hpu_trace *trace = sweep->trace;
    enum hpu_task_place place = hpu_trace_interpret(trace, item->track, span);
    const bool async = item->kind == HPU_ITEM_ASYNC, numbered = item->flags & HPU_ITEM_IS_STEP;
    const bool is_task = span->flags & (HPU_SPAN_COMPUTES | HPU_SPAN_COMMUNICATES);

    if (trace->has_kernel_table && is_task)
        return 0;
    span->type = item->type;
    span->detail = item->step;
    if (numbered && place == HPU_ON_HOST && span->role == HPU_SPAN_WORK) {
        span->role = HPU_SPAN_STEP;
        span->step = (uint32_t)item->value;
    }
    if (trace->threads.at[item->track].site.rank != sweep->rank)
        turn_to(sweep, trace->threads.at[item->track].site.rank);
    if (trace->has_steps)
        assign_step(sweep, span, place, async || item->flags ? 0 : item->value);
    if (trace->states_steps && place == HPU_ON_DEVICE && !async)
        span->step = item->flags & HPU_ITEM_IN_STEP ? (uint32_t)item->value : HPU_SPAN_NO_STEP;
    if (async)
        take_chain(trace, item, span);
    span->track = hpu_threads_track(&trace->threads, trace->profile, item->track, async);
    if (place == HPU_ON_DEVICE && lost_its_start(sweep, span))
        return send_startless(sweep, span, err);
    if (__builtin_add_overflow(span->start, trace->base_ns, &span->start) ||
        !hpu_times_fit(span->start, (int64_t)span->duration))
        return hpu_fail(err, "baseTimeNanoseconds puts a span beyond the year 2262");

    if (is_task && !async)
        check_queue(sweep, span);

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
    if (lost_its_start(sweep, &span))
        return send_startless(sweep, &span, err);
    if (item->value)
        check_queue(sweep, &span);
    return hpu_nest_add(&sweep->nest, &span, 0, err);
}

static bool may_cross(void *sweep, const struct hpu_span *a, const struct hpu_span *b)
{
    return hpu_trace_may_cross(((struct sweep *)sweep)->trace, a, b);
}

static void place_tracks(struct hpu_trace *trace)
{
    if (trace->profile->input->feed->rank)
        trace->site.rank = trace->profile->input->feed->rank;
    hpu_trace_survey(trace);
    for (uint32_t track = 1; track < trace->kernel_tracks.capacity; track++)
        if (trace->kernel_tracks.values[track])
            hpu_profile_place(
                trace->profile, track,
                (struct hpu_site){trace->site.rank, trace->kernel_tracks.values[track] - 1});
}

int hpu_trace_send(struct hpu_trace *trace, struct hpu_error *err)
{
    struct sweep sweep = {.trace = trace,
                          .nest = {.profile = trace->profile,
                                   .may_cross = may_cross,
                                   .end_step = end_step,
                                   .context = &sweep},
                          .steps.item_size = sizeof *sweep.current};
    struct hpu_sort_item item;
    const char *argument = trace->profile->input->feed->type_from;

    if (argument && !trace->has_type_argument)
        hpu_input_note(trace->profile->input, "no-match", 1, HPU_NONE,
                       "no span has \"%.60s\", which --type-from names", argument);
    place_tracks(trace);
    survey_links(&sweep);
    turn_to(&sweep, trace->site.rank);

    int result = hpu_trace_pair(trace, err);
    while (result == 0 && (result = hpu_disk_sort_take(&trace->spans, &item, err)) > 0)
        result = take_item(&sweep, &item, err) < 0 ? -1 : 0;
    if (result == 0)
        result = hpu_nest_drain(&sweep.nest, err);
    hpu_nest_fini(&sweep.nest);
    hpu_text_table_fini(&sweep.steps);
    hpu_by_name_fini(&sweep.queue_of);
    hpu_free(sweep.queues);
    hpu_launches_fini(&sweep.launches);
    return result;
}

int hpu_trace_read(struct hpu_input *input, hpu_trace_loader *load, struct hpu_error *err)
{
    struct hpu_trace trace;

    hpu_trace_init(&trace, input);
    trace.site.rank = hpu_rank_in_name(basename(input->path));

    int result = load(&trace, err);
    if (result == 0)
        result = hpu_profile_begin(trace.profile, HPU_RECORD_SPAN, NULL, err);
    if (result == 0)
        result = hpu_trace_send(&trace, err);
    hpu_trace_fini(&trace);
    return result;
}
