/* Joins begins and ends. The disk sort gives those of one thread, or of one asynchronous id,
 * together and in order of time, so one stack serves them all.
 *
 * On a thread, an end closes the innermost begin whatever its name, since writers differ in what
 * they put there. Names are consulted only where the thread's counts show that something is amiss:
 * to tell which ends are the surplus ones, or which begins lost theirs. */
#include "clients/feed/profiles/nest.h"
#include "clients/feed/profiles/trace.h"

#define SEARCH_DEPTH 256 /* How far down the stack an end looks for its name. */

struct pairing {
    struct hpu_trace *trace;
    struct hpu_sort_item *open; /* Begins. An asynchronous one's `value` is its children's time. */
    size_t count, capacity;
};

static void note_unmatched(const struct pairing *pairing, const struct hpu_sort_item *edge)
{
    struct hpu_profile *profile = pairing->trace->profile;
    const char *name = hpu_text_table_text(&profile->names, edge->name).data;

    if (edge->kind == HPU_ITEM_BEGIN || edge->kind == HPU_ITEM_ASYNC_BEGIN)
        hpu_input_note(profile->input, "unmatched-begin", 1, HPU_NONE,
                       "\"%.60s\" begins and never ends; it is left out", name);
    else
        hpu_input_note(profile->input, "unmatched-end", 1, HPU_NONE,
                       "\"%.60s\" ends without having begun; it is left out", name);
}

static void abandon_above(struct pairing *pairing, size_t count)
{
    while (pairing->count > count)
        note_unmatched(pairing, &pairing->open[--pairing->count]);
}

/* The level, from 1, of the innermost begin with the end's name, on its thread if possible; or 0.
 */
static size_t find_namesake(const struct pairing *pairing, const struct hpu_sort_item *end)
{
    size_t found = 0;

    for (size_t level = pairing->count; level > 0 && pairing->count - level < SEARCH_DEPTH;
         level--) {
        const struct hpu_sort_item *begin = &pairing->open[level - 1];

        if (end->name && begin->name != end->name)
            continue;
        if (begin->track == end->track)
            return level;
        found = found ? found : level;
    }
    return found;
}

/* Takes the begin at `level` off the stack, and makes a span of it. */
static int join(struct pairing *pairing, size_t level, const struct hpu_sort_item *end,
                struct hpu_error *err)
{
    struct hpu_sort_item *slot = &pairing->open[level - 1], begin = *slot;
    uint64_t duration = end->minor - begin.minor;
    struct hpu_sort_item span =
        hpu_sort_item_at(HPU_ITEM_SPAN, hpu_time_of_key(begin.minor), duration);

    memmove(slot, slot + 1, (pairing->count-- - level) * sizeof *slot);
    if (duration > INT64_MAX) {
        note_unmatched(pairing, &begin);
        return 0;
    }
    span.name = begin.name ? begin.name : end->name;
    span.category = begin.category;
    span.track = begin.track;
    span.rank = (uint16_t)(level - 1);
    span.value = begin.value;
    if (end->kind == HPU_ITEM_ASYNC_END) {
        span.kind = HPU_ITEM_ASYNC;
        span.value = duration - HPU_MIN(begin.value, duration);
        if (level > 1 && slot[-1].track == begin.track)
            slot[-1].value += duration;
    }
    return hpu_disk_sort_add(&pairing->trace->spans, &span, err);
}

/* The level of the begin that an E event closes, or 0. */
static size_t choose_on_thread(struct pairing *pairing, const struct hpu_sort_item *end)
{
    int64_t *surplus = &pairing->trace->threads.at[end->track].surplus_ends;
    size_t namesake = find_namesake(pairing, end);

    if (pairing->count == 0 || (namesake == 0 && *surplus > 0)) {
        --*surplus;
        return 0;
    }
    if (namesake > 0 && *surplus < 0) {
        *surplus += (int64_t)(pairing->count - namesake);
        abandon_above(pairing, namesake);
    }
    return pairing->count;
}

static int take_edge(struct pairing *pairing, const struct hpu_sort_item *edge,
                     struct hpu_error *err)
{
    if (pairing->count > 0 && pairing->open[0].major != edge->major)
        abandon_above(pairing, 0);
    if (edge->kind == HPU_ITEM_BEGIN || edge->kind == HPU_ITEM_ASYNC_BEGIN) {
        if (pairing->count > HPU_NEST_DEPTH_LIMIT)
            return hpu_fail_as(err, HPU_FAULT_LIMIT,
                               "begins nest deeper than the limit of %d levels",
                               HPU_NEST_DEPTH_LIMIT);
        pairing->open =
            hpu_grow(pairing->open, &pairing->capacity, pairing->count + 1, sizeof *edge);
        pairing->open[pairing->count++] = *edge;
        return 0;
    }

    size_t level =
        edge->kind == HPU_ITEM_END ? choose_on_thread(pairing, edge) : find_namesake(pairing, edge);
    if (level > 0 && level <= pairing->count)
        return join(pairing, level, edge, err);
    note_unmatched(pairing, edge);
    return 0;
}

int hpu_trace_pair(struct hpu_trace *trace, struct hpu_error *err)
{
    struct pairing pairing = {trace};
    struct hpu_sort_item edge;
    int result;

    while ((result = hpu_disk_sort_take(&trace->edges, &edge, err)) > 0 &&
           (result = take_edge(&pairing, &edge, err)) == 0)
        continue;
    if (result == 0)
        abandon_above(&pairing, 0);
    free(pairing.open);
    hpu_disk_sort_fini(&trace->edges);
    return result;
}
