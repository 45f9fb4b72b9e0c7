/* A sweep through time. The open spans are in a heap by their ends, and those of a thread also form
 * a chain from the innermost outwards.
 *
 * A span that starts inside another and outlasts it takes that one's place in the chain: whatever
 * else the older one contains, the newer one contains too. The two are then siblings, and their
 * parent loses the time that they cover, so self time is never negative. */
#include "clients/feed/profiles/chrome/nest.h"

#include "base/min_heap.h"

struct hpu_nest_node {
    struct hpu_span span;
    int64_t end;
    int64_t covered; /* Up to here, its children's time has been taken off. */
    uint64_t arrival;
    uint32_t thread;
    uint32_t parent; /* Of an unused node, the next one. */
};

HPU_INLINE bool ends_first(const void *context, uint32_t a, uint32_t b)
{
    const struct hpu_nest_node *nodes = context;

    return nodes[a].end != nodes[b].end ? nodes[a].end < nodes[b].end
                                        : nodes[a].arrival > nodes[b].arrival;
}

static int send_until(struct hpu_nest *nest, int64_t time, struct hpu_error *err)
{
    while (nest->open_count > 0 && nest->nodes[nest->heap[0]].end <= time) {
        uint32_t index = nest->heap[0];
        struct hpu_nest_node *node = &nest->nodes[index];
        uint32_t *innermost = hpu_by_name(&nest->innermost, node->thread);

        nest->open_count--;
        hpu_min_heap_replace(nest->heap, nest->open_count, nest->heap[nest->open_count], ends_first,
                             nest->nodes);
        if (*innermost == index)
            *innermost = node->parent;
        node->parent = nest->spare;
        nest->spare = index;
        if (node->span.role == HPU_SPAN_STEP && nest->end_step)
            nest->end_step(nest->context, &node->span);
        if (hpu_profile_send(nest->profile, &node->span, err) < 0)
            return -1;
    }
    return 0;
}

static uint32_t new_node(struct hpu_nest *nest)
{
    uint32_t index = nest->spare;

    if (index) {
        nest->spare = nest->nodes[index].parent;
        return index;
    }
    index = (uint32_t)++nest->node_count;
    nest->nodes = hpu_grow(nest->nodes, &nest->node_capacity, index + 1, sizeof *nest->nodes);
    nest->heap = hpu_grow(nest->heap, &nest->heap_capacity, index, sizeof *nest->heap);
    return index;
}

void hpu_note_overlap(struct hpu_profile *profile, uint32_t name, uint32_t other, uint32_t track,
                      const char *how)
{
    const struct hpu_text_table *names = &profile->names;

    hpu_input_note(
        profile->input, "overlap", 1, HPU_NONE,
        "\"%.60s\" starts inside \"%.60s\" on track \"%.60s\" %s; neither is the other's child",
        hpu_text_table_text(names, name).data, hpu_text_table_text(names, other).data,
        hpu_text_table_text(names, track).data, how);
}

static int adopt(struct hpu_nest *nest, uint32_t index, struct hpu_error *err)
{
    struct hpu_nest_node *nodes = nest->nodes, *node = &nodes[index];
    uint32_t *innermost = hpu_by_name(&nest->innermost, node->thread);

    node->parent = *innermost;
    *innermost = index;
    for (bool noted = false; node->parent && nodes[node->parent].end < node->end;
         node->parent = nodes[node->parent].parent) {
        const struct hpu_span *crossed = &nodes[node->parent].span;

        if (noted || (nest->may_cross && nest->may_cross(nest->context, &node->span, crossed)))
            continue;
        hpu_note_overlap(nest->profile, node->span.name, crossed->name, node->span.track,
                         HPU_OUTLASTS);
        noted = true;
    }
    node->span.depth = 0;
    node->span.self = node->span.duration;
    if (!node->parent)
        return 0;

    struct hpu_nest_node *parent = &nodes[node->parent];
    if (parent->span.depth == HPU_NEST_DEPTH_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "spans nest deeper than the limit of %d levels",
                           HPU_NEST_DEPTH_LIMIT);
    node->span.depth = parent->span.depth + 1;
    parent->span.self -= (uint64_t)(node->end - HPU_MAX(node->span.start, parent->covered));
    parent->covered = node->end;
    return 0;
}

int hpu_nest_add(struct hpu_nest *nest, const struct hpu_span *span, uint32_t thread,
                 struct hpu_error *err)
{
    if (send_until(nest, span->start, err) < 0)
        return -1;
    if (nest->open_count == HPU_NEST_OPEN_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "more spans are under way at one time than the limit of %zu",
                           HPU_NEST_OPEN_LIMIT);

    uint32_t index = new_node(nest);
    nest->nodes[index] = (struct hpu_nest_node){.span = *span,
                                                .end = span->start + (int64_t)span->duration,
                                                .covered = span->start,
                                                .arrival = nest->arrivals++,
                                                .thread = thread};
    hpu_min_heap_push(nest->heap, nest->open_count++, index, ends_first, nest->nodes);
    return thread ? adopt(nest, index, err) : 0;
}

int hpu_nest_drain(struct hpu_nest *nest, struct hpu_error *err)
{
    return send_until(nest, INT64_MAX, err) < 0 ? -1 : hpu_profile_flush(nest->profile, err);
}

void hpu_nest_fini(struct hpu_nest *nest)
{
    hpu_free(nest->nodes);
    hpu_free(nest->heap);
    hpu_by_name_fini(&nest->innermost);
}
