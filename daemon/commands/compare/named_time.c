#include "daemon/commands/compare/named_time.h"

#include "daemon/replay/spans.h"

#define TRACK_LIMIT 65536

/* A span whose parent has yet to come, and how much of it has been counted. Children come before
 * their parent, so each track has a stack of these. */
struct child {
    int64_t start;
    uint64_t counted;
    uint16_t depth;
};

struct counter {
    const struct hpu_request *request;
    struct hpu_text_table tracks; /* A struct hpu_buf of children for each track and chain. */
    uint64_t twice;
};

bool hpu_named_time_needs_capture(const struct hpu_request *request, const struct hpu_view *view)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);

    if (!fold || !view->directory || !hpu_request_filters_key(request, HPU_KEY_NAME))
        return false;
    for (size_t i = 0; i < fold->groups.count; i++) {
        const struct hpu_span_group *group = &fold->groups.all[i];

        if (group->self < group->durations.histogram.sum &&
            hpu_span_group_passes(request, &fold->groups, group))
            return true;
    }
    return false;
}

/* Returns what has been counted of the children of `parent`. */
static uint64_t pop_children(struct hpu_buf *stack, const struct hpu_span *parent)
{
    uint64_t counted = 0;

    for (struct child top; stack->size > 0; stack->size -= sizeof top) {
        memcpy(&top, stack->data + stack->size - sizeof top, sizeof top);
        if (top.depth <= parent->depth)
            break;
        if (top.start >= parent->start) /* Else a range has left its parent out. */
            counted = hpu_add_times(counted, top.counted);
    }
    return HPU_MIN(counted, parent->duration);
}

static void take_span(void *context, struct hpu_writer_texts *writer_texts,
                      const struct hpu_span *span)
{
    struct counter *counter = context;
    const uint64_t key[] = {span->track, span->flags & HPU_SPAN_IN_CHAIN ? span->items : HPU_NONE};
    struct hpu_buf *stack = hpu_text_table_get(
        &counter->tracks, (struct hpu_text){(const char *)key, sizeof key}, TRACK_LIMIT);

    if (!stack)
        return;

    struct child child = {
        .start = span->start, .counted = pop_children(stack, span), .depth = span->depth};
    if (hpu_span_role_counts(counter->request, span->role, false) &&
        hpu_span_passes(counter->request, writer_texts, span)) {
        counter->twice = hpu_add_times(counter->twice, child.counted);
        child.counted = span->duration;
    }
    if (child.depth > 0 && (child.counted > 0 || stack->size > 0))
        hpu_buf_append(stack, &child, sizeof child);
}

int hpu_named_time(uint64_t *time, struct hpu_query *query, const struct hpu_view *view,
                   const struct hpu_summary *summary, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;
    struct counter counter = {.request = request, .tracks.item_size = sizeof(struct hpu_buf)};
    const struct hpu_span_walk walk = {.query = query,
                                       .view = view,
                                       .context = &counter,
                                       .span = take_span,
                                       .whole_or_nothing = !hpu_request_has_range(request) &&
                                                           !hpu_request_picks_steps(request)};
    const int walked = hpu_named_time_needs_capture(request, view) ? hpu_span_walk(&walk, err) : 0;

    *time = summary->whole.sum;
    if (walked > 0 && *time != HPU_NONE)
        *time -= HPU_MIN(counter.twice, *time);
    for (uint32_t id = 1; id <= counter.tracks.count; id++)
        hpu_buf_fini(hpu_text_table_item(&counter.tracks, id));
    hpu_text_table_fini(&counter.tracks);
    return HPU_MIN(walked, 0);
}
