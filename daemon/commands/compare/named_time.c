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

/* Whether a chosen span may lie within another: on its track, one with children is less deep. */
static bool may_nest(const struct hpu_request *request, const struct hpu_span_groups *groups)
{
    struct {
        uint32_t all, parents;
    } *depths = hpu_alloc(HPU_POOLED_NAME + groups->names.count + 1, sizeof *depths);
    bool nests = false;

    for (size_t i = 0; i < groups->count && !nests; i++) {
        const struct hpu_span_group *group = &groups->all[i];
        const uint32_t track = group->keys[HPU_KEY_TRACK];

        if (!hpu_span_group_passes(request, groups, group))
            continue;
        depths[track].all |= group->depths;
        if (group->self < group->durations.histogram.sum)
            depths[track].parents |= group->depths;

        const uint32_t outermost = depths[track].parents & -depths[track].parents;
        nests = outermost && (depths[track].all / 2 >= outermost || outermost >> 31);
    }
    hpu_free(depths);
    return nests;
}

bool hpu_named_time_needs_capture(const struct hpu_request *request, const struct hpu_view *view)
{
    const struct hpu_span_fold *fold = hpu_span_fold_of(view);

    return fold && view->directory && hpu_request_filters_key(request, HPU_KEY_NAME) &&
           may_nest(request, &fold->groups);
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
    struct hpu_buf *stack =
        hpu_text_table_get(&counter->tracks, HPU_TEXT_OF_BYTES(key), TRACK_LIMIT);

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
    const bool nests = may_nest(request, &hpu_span_fold_of(view)->groups);
    const int walked = nests && view->directory ? hpu_span_walk(&walk, err) : 0;

    *time = nests && walked == 0 ? HPU_NONE : summary->whole.sum;
    if (*time != HPU_NONE)
        *time -= HPU_MIN(counter.twice, *time);
    for (uint32_t id = 1; id <= counter.tracks.count; id++)
        hpu_buf_fini(hpu_text_table_item(&counter.tracks, id));
    hpu_text_table_fini(&counter.tracks);
    return HPU_MIN(walked, 0);
}
