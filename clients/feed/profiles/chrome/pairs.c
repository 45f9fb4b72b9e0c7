/* Joins begins and ends. The disk sort gives those of one thread, or of one asynchronous id,
 * together and in order of time, so one stack serves them all.
 *
 * An end closes the innermost begin of its name. On a thread, one whose name fits none closes the
 * innermost of all, since writers differ in what they put there. The thread's counts tell which
 * ends are surplus ones, and whether begins have lost theirs.
 *
 * The asynchronous spans of one id are a chain, and nest only within it, by the rules of nest.c. */
#include "clients/feed/profiles/chrome/nest.h"
#include "clients/feed/profiles/chrome/trace.h"

#define SEARCH_DEPTH 256 /* How far down the stack an end looks for its name. */

#define EXTRAS_LIMIT (UINT32_C(1) << 20)

struct opening {
    struct hpu_sort_item begin;
    /* The rest is for chains. */
    uint64_t children, covered; /* The time that they cover, and up to when. */
    uint32_t crossed;           /* The name of a span that ended inside it. */
    bool has_crossed, ended;
};

struct pairing {
    struct hpu_trace *trace;
    struct opening *open;
    size_t count, capacity;
    uint32_t chain;
    /* Ends of one moment come in any order, so a chain's wait until the moment is over. */
    size_t lowest_ended; /* A level; 0 if none waits. */
    uint64_t moment;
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
        note_unmatched(pairing, &pairing->open[--pairing->count].begin);
}

/* The level, from 1, of the innermost begin with the end's name, on its thread if possible; or 0.
 */
static size_t find_namesake(const struct pairing *pairing, const struct hpu_sort_item *end)
{
    size_t found = 0;

    for (size_t level = pairing->count; level > 0 && pairing->count - level < SEARCH_DEPTH;
         level--) {
        const struct hpu_sort_item *begin = &pairing->open[level - 1].begin;

        if ((end->name && begin->name != end->name) || pairing->open[level - 1].ended)
            continue;
        if (begin->track == end->track)
            return level;
        found = found ? found : level;
    }
    return found;
}

static void nest_in_chain(struct pairing *pairing, size_t level, const struct opening *closed,
                          uint64_t end, struct hpu_sort_item *span)
{
    struct hpu_trace *trace = pairing->trace;
    struct opening *parent = level > 1 ? &pairing->open[level - 2] : NULL;
    const uint32_t extras[] = {span->type, span->step};
    const struct hpu_text key = HPU_TEXT_OF_BYTES(extras);

    span->kind = HPU_ITEM_ASYNC;
    span->flags = 0;
    span->value = end - closed->begin.minor - HPU_MIN(closed->children, end - closed->begin.minor);
    span->type = !(extras[0] | extras[1])             ? 0
                 : trace->extras.count < EXTRAS_LIMIT ? hpu_text_table_intern(&trace->extras, key)
                                                      : hpu_text_table_find(&trace->extras, key);
    span->step = pairing->chain;
    if (parent && parent->begin.track == span->track) {
        parent->children += end - HPU_MAX(closed->begin.minor, parent->covered);
        parent->covered = end;
    }
    if (closed->has_crossed)
        hpu_note_overlap(trace->profile, span->name, closed->crossed,
                         hpu_threads_track(&trace->threads, trace->profile, span->track, true),
                         HPU_OUTLASTS);
    if (level <= pairing->count && pairing->open[level - 1].begin.track == span->track &&
        pairing->open[level - 1].begin.minor < end) {
        pairing->open[level - 1].crossed = span->name;
        pairing->open[level - 1].has_crossed = true;
    }
}

/* Takes the begin at `level` off the stack, and makes a span of it. */
static int join(struct pairing *pairing, size_t level, uint64_t end, struct hpu_error *err)
{
    struct opening *slot = &pairing->open[level - 1];
    const struct opening closed = *slot;
    struct hpu_sort_item span = closed.begin;

    memmove(slot, slot + 1, (pairing->count-- - level) * sizeof *slot);
    if (end - closed.begin.minor > INT64_MAX) {
        note_unmatched(pairing, &closed.begin);
        return 0;
    }
    span.major = closed.begin.minor;
    span.minor = ~(end - closed.begin.minor);
    span.kind = HPU_ITEM_SPAN;
    span.rank = (uint16_t)(level - 1);
    if (closed.begin.kind == HPU_ITEM_ASYNC_BEGIN)
        nest_in_chain(pairing, level, &closed, end, &span);
    return hpu_disk_sort_add(&pairing->trace->spans, &span, err);
}

/* Joins the spans that end at one moment, the innermost first. */
static int end_moment(struct pairing *pairing, struct hpu_error *err)
{
    struct opening *open = pairing->open;

    for (size_t level = pairing->count; pairing->lowest_ended && level >= pairing->lowest_ended;
         level--) {
        size_t at = level;

        if (!open[at - 1].ended)
            continue;
        /* Of those that start together, the first to end is the innermost, and has the children. */
        for (; at < pairing->count && open[at].begin.minor == open[at - 1].begin.minor; at++) {
            const struct hpu_sort_item inner = open[at - 1].begin;

            open[at - 1].begin = open[at].begin;
            open[at - 1].ended = false;
            open[at].begin = inner;
        }
        if (join(pairing, at, pairing->moment, err) < 0)
            return -1;
    }
    pairing->lowest_ended = 0;
    return 0;
}

/* What an end says of its span counts where the begin says nothing. */
static void complete(struct hpu_sort_item *begin, const struct hpu_sort_item *end)
{
    begin->name = begin->name ? begin->name : end->name;
    begin->type = begin->type ? begin->type : end->type;
    begin->step = begin->step ? begin->step : end->step;
    if (end->flags && !begin->flags) {
        begin->flags = end->flags;
        begin->value = end->value;
    }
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
    return namesake ? namesake : pairing->count;
}

static int take_edge(struct pairing *pairing, const struct hpu_sort_item *edge,
                     struct hpu_error *err)
{
    const bool other_id = pairing->count > 0 && pairing->open[0].begin.major != edge->major;

    if (pairing->lowest_ended && (other_id || edge->minor != pairing->moment) &&
        end_moment(pairing, err) < 0)
        return -1;
    if (other_id)
        abandon_above(pairing, 0);
    if (edge->kind == HPU_ITEM_BEGIN || edge->kind == HPU_ITEM_ASYNC_BEGIN) {
        if (pairing->count > HPU_NEST_DEPTH_LIMIT)
            return hpu_fail_as(err, HPU_FAULT_LIMIT,
                               "begins nest deeper than the limit of %d levels",
                               HPU_NEST_DEPTH_LIMIT);
        pairing->open =
            hpu_grow(pairing->open, &pairing->capacity, pairing->count + 1, sizeof *pairing->open);
        pairing->chain += pairing->count == 0 && edge->kind == HPU_ITEM_ASYNC_BEGIN;
        pairing->open[pairing->count++] = (struct opening){.begin = *edge};
        return 0;
    }

    size_t level =
        edge->kind == HPU_ITEM_END ? choose_on_thread(pairing, edge) : find_namesake(pairing, edge);
    if (level == 0 || level > pairing->count) {
        note_unmatched(pairing, edge);
        return 0;
    }
    complete(&pairing->open[level - 1].begin, edge);
    if (edge->kind == HPU_ITEM_END)
        return join(pairing, level, edge->minor, err);
    pairing->open[level - 1].ended = true;
    pairing->lowest_ended = pairing->lowest_ended ? HPU_MIN(pairing->lowest_ended, level) : level;
    pairing->moment = edge->minor;
    return 0;
}

int hpu_trace_pair(struct hpu_trace *trace, struct hpu_error *err)
{
    struct pairing pairing = {.trace = trace};
    struct hpu_sort_item edge;
    int result;

    while ((result = hpu_disk_sort_take(&trace->edges, &edge, err)) > 0 &&
           (result = take_edge(&pairing, &edge, err)) == 0)
        continue;
    if (result == 0 && (result = end_moment(&pairing, err)) == 0)
        abandon_above(&pairing, 0);
    hpu_free(pairing.open);
    hpu_disk_sort_fini(&trace->edges);
    return result;
}
