#include "daemon/explain/usage.h"

/* The length of a union of intervals, which come in the order of their starts. */
struct cover {
    uint64_t length, end;
};

static void extend(struct cover *cover, uint64_t from, uint64_t to)
{
    if (to <= cover->end)
        return;
    cover->length += to - HPU_MAX(from, cover->end);
    cover->end = to;
}

struct hpu_unit_usage hpu_usage_of_unit(const struct hpu_window *window, enum hpu_unit unit)
{
    struct cover busy = {0}, working = {0};
    uint64_t count = 0;
    bool known = true;

    for (size_t i = 0; i < window->issued_count; i++) {
        const struct hpu_life *life = hpu_window_life(window, window->issued[i]);

        if (!life || hpu_insn_unit(life->word) != unit)
            continue;
        count++;
        if (life->retired == HPU_NONE)
            continue;
        extend(&busy, life->issued, life->retired);
        if (life->begun <= life->retired)
            extend(&working, life->begun, life->retired);
        else
            known = false;
    }
    return (struct hpu_unit_usage){count, busy.length, known ? working.length : HPU_NONE};
}

/* No trace states what a batch costs, so the bound takes the best that the IOp's own achieved: the
 * shortest service for each batch that it needs, or the best rate for each of its PBS. */
struct hpu_pbs_usage hpu_usage_of_pbs(const struct hpu_window *window, uint64_t capacity)
{
    struct hpu_pbs_usage usage = {.min_batches = HPU_NONE, .lower_bound = HPU_NONE};
    uint64_t pbs = window->iop.pbs, shortest = HPU_NONE, per_pbs = HPU_NONE;

    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_batch *batch = &window->batches[i].batch;
        uint64_t service = hpu_batch_service(batch);

        if (window->batches[i].own == 0)
            continue;
        usage.batches++;
        usage.members += batch->size;
        capacity = HPU_MAX(capacity, batch->size);
        if (service != HPU_NONE) {
            shortest = HPU_MIN(shortest, service);
            per_pbs = HPU_MIN(per_pbs, service / batch->size);
        }
    }
    if (window->shape.pbs_depth == HPU_NONE)
        return usage;
    usage.min_batches = HPU_MAX(window->shape.pbs_depth, (pbs + capacity - 1) / capacity);
    if (!window->budget.unknown && (shortest != HPU_NONE || pbs == 0))
        usage.lower_bound = HPU_MAX(usage.min_batches * shortest, pbs * per_pbs);
    return usage;
}
