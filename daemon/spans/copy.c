#include "daemon/spans/copy.h"

/* For a group, its smallest allocations; for a period, its place in an index. */
#define ITEM_OVERHEAD 64

size_t hpu_span_copy_bytes(const struct hpu_span_fold *fold)
{
    const struct hpu_span_groups *groups = &fold->groups;
    const struct hpu_ranks *ranks = &fold->ranks;
    size_t periods = 0;

    for (size_t i = 0; i < ranks->count; i++)
        periods += ranks->all[i].steps.steps.count + ranks->all[i].steps.epochs.count +
                   ranks->all[i].steps.timelines.count;
    return groups->names.texts.size + groups->names.count * sizeof *groups->names.ends +
           groups->detail_bytes + groups->count * (sizeof *groups->all + ITEM_OVERHEAD) +
           groups->spent * sizeof(uint64_t) + ranks->tasks * sizeof(struct hpu_task) +
           ranks->count * sizeof *ranks->all +
           periods * (sizeof(struct hpu_period) + ITEM_OVERHEAD);
}

static void *duplicate(const void *items, size_t count, size_t size)
{
    return items ? memcpy(hpu_realloc(NULL, count, size), items, count * size) : NULL;
}

struct hpu_analysis *hpu_span_copy_begin(const struct hpu_analysis *analysis)
{
    struct hpu_analysis *copy = duplicate(analysis, 1, sizeof *analysis);

    copy->notes = duplicate(analysis->notes, analysis->note_count, sizeof *analysis->notes);
    analysis->type->create(copy);
    return copy;
}

void hpu_span_copy_fill(struct hpu_span_fold *copy, const struct hpu_span_fold *fold)
{
    const struct hpu_span_groups *from = &fold->groups;
    struct hpu_span_groups *to = &copy->groups;

    /* Without the indexes, which only a new span would need. */
    hpu_buf_append(&to->names.texts, from->names.texts.data, from->names.texts.size);
    to->names.ends = duplicate(from->names.ends, from->names.count + 1, sizeof *from->names.ends);
    to->names.count = from->names.count;
    to->all = duplicate(from->all, from->count, sizeof *from->all);
    to->count = to->capacity = from->count;
    for (size_t i = 0; i < to->count; i++) {
        struct hpu_span_group *group = &to->all[i];
        struct hpu_histogram *histogram = &group->durations.histogram;

        histogram->buckets = duplicate(histogram->buckets, histogram->length, sizeof(uint64_t));
        group->durations.few = duplicate(group->durations.few, histogram->count, sizeof(uint16_t));
        group->detail = group->detail ? hpu_strdup(group->detail) : NULL;
    }
    hpu_ranks_fini(&copy->ranks);
    hpu_ranks_copy(&copy->ranks, &fold->ranks);
}
