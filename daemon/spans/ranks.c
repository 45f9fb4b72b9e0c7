#include "daemon/spans/ranks.h"

#define FEWEST_PERIODS 8

void hpu_ranks_init(struct hpu_ranks *ranks, struct hpu_step_limits limits)
{
    *ranks = (struct hpu_ranks){
        .limits = limits, .all = hpu_alloc(1, sizeof *ranks->all), .count = 1, .capacity = 1};
    ranks->all->steps.limits = limits;
}

void hpu_ranks_fini(struct hpu_ranks *ranks)
{
    for (size_t i = 0; i < ranks->count; i++)
        hpu_steps_fini(&ranks->all[i].steps);
    hpu_free(ranks->all);
    *ranks = (struct hpu_ranks){0};
}

void hpu_ranks_copy(struct hpu_ranks *copy, const struct hpu_ranks *ranks)
{
    *copy = *ranks;
    copy->all = hpu_alloc(copy->capacity = ranks->count, sizeof *copy->all);
    for (size_t i = 0; i < ranks->count; i++) {
        copy->all[i].rank = ranks->all[i].rank;
        hpu_steps_copy(&copy->all[i].steps, &ranks->all[i].steps);
    }
}

/* Each rank's share halves whenever their number doubles. */
static void share_limits(struct hpu_ranks *ranks)
{
    const size_t shares = (size_t)1 << (63 - __builtin_clzll(ranks->count - 1));

    ranks->tasks = 0;
    for (struct hpu_rank *rank = ranks->all; rank < ranks->all + ranks->count; rank++) {
        rank->steps.limits.periods = HPU_MAX(ranks->limits.periods / shares, FEWEST_PERIODS);
        hpu_steps_trim(&rank->steps);
        ranks->tasks += rank->steps.task_count;
    }
}

struct hpu_steps *hpu_ranks_get(struct hpu_ranks *ranks, uint32_t rank)
{
    size_t low = 0;

    for (size_t high = ranks->count; low < high;) {
        const size_t middle = (low + high) / 2;

        if (ranks->all[middle].rank == rank)
            return &ranks->all[middle].steps;
        if (ranks->all[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    if (ranks->count > HPU_RANK_LIMIT)
        return NULL;
    ranks->all = hpu_grow(ranks->all, &ranks->capacity, ranks->count + 1, sizeof *ranks->all);
    memmove(&ranks->all[low + 1], &ranks->all[low], (ranks->count++ - low) * sizeof *ranks->all);
    ranks->all[low] = (struct hpu_rank){rank, {.limits = ranks->limits}};
    share_limits(ranks);
    return &ranks->all[low].steps;
}

/* Gives the tasks' memory back too, or each rank would keep as much as it ever needed. */
static void settle(struct hpu_ranks *ranks, struct hpu_steps *steps)
{
    ranks->tasks -= steps->task_count;
    hpu_steps_settle(steps);
    hpu_free(steps->tasks);
    steps->tasks = NULL;
    steps->task_capacity = 0;
}

void hpu_ranks_finish(struct hpu_ranks *ranks)
{
    for (size_t i = 0; i < ranks->count; i++) {
        settle(ranks, &ranks->all[i].steps);
        hpu_steps_finish(&ranks->all[i].steps);
    }
}

static void add(struct hpu_ranks *ranks, struct hpu_site site, const struct hpu_span *span,
                bool receives, bool left_out)
{
    struct hpu_steps *steps = site.rank ? hpu_ranks_get(ranks, site.rank) : &ranks->all->steps;

    if (!steps) {
        ranks->refused++;
        return;
    }
    if (ranks->count > 1 && ranks->tasks >= ranks->limits.tasks)
        for (size_t i = 0; i < ranks->count; i++)
            settle(ranks, &ranks->all[i].steps);
    ranks->tasks -= steps->task_count;
    if (left_out)
        hpu_steps_add_left_out(steps, span, site.device);
    else
        hpu_steps_add(steps, span, site.device, receives);
    ranks->tasks += steps->task_count;
}

void hpu_ranks_add_left_out(struct hpu_ranks *ranks, struct hpu_site site,
                            const struct hpu_span *span)
{
    add(ranks, site, span, false, true);
}

void hpu_ranks_add(struct hpu_ranks *ranks, const struct hpu_writer_texts *writer_texts,
                   const void *spans, size_t count)
{
    for (const uint8_t *bytes = spans; count > 0; count--, bytes += sizeof(struct hpu_span)) {
        struct hpu_span span;

        if (bytes[offsetof(struct hpu_span, role)] == HPU_SPAN_WORK &&
            !(bytes[offsetof(struct hpu_span, flags)] &
              (HPU_SPAN_COMPUTES | HPU_SPAN_COMMUNICATES)))
            continue;
        memcpy(&span, bytes, sizeof span);
        add(ranks, hpu_writer_texts_site(writer_texts, span.track), &span,
            span.name < writer_texts->count && writer_texts->by_id[span.name].receives, false);
    }
}

static bool ends_in_run(const struct hpu_period_list *periods, uint64_t run)
{
    return periods->count > 0 && periods->all[periods->count - 1].run == run;
}

/* A break between the files of two other ranks is nothing to this one. */
void hpu_ranks_break(struct hpu_ranks *ranks)
{
    for (size_t i = 0; i < ranks->count; i++) {
        struct hpu_steps *steps = &ranks->all[i].steps;

        if (ends_in_run(&steps->steps, steps->counters.run) ||
            ends_in_run(&steps->epochs, steps->counters.run)) {
            settle(ranks, steps);
            hpu_steps_break(steps);
        }
    }
}
