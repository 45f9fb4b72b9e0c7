#include "daemon/explain/usage.h"

#include "daemon/explain/batch_times.h"
#include "hpu/model/bound.h"

/* An event is logged up to a few queries after it happens, so a step may seem this much longer. */
#define LATE_CYCLES 64
/* On a board, an instruction that runs alone takes this much longer than one in a row. */
#define PIPELINED_CYCLES 40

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

static uint64_t less(uint64_t time, uint64_t part)
{
    return time > part ? time - part : 0;
}

/* `seen` has the shortest service of each size, or HPU_NONE. A larger batch costs no less, and no
 * more for each member; and a further member adds no less than the one before it did. */
static uint64_t least_batch_cost(const uint64_t *seen, size_t capacity, size_t size)
{
    uint64_t least = 0, most = HPU_NONE;
    size_t next = 0; /* The smallest seen that is no smaller. */

    for (size_t other = 1; other <= capacity; other++) {
        if (seen[other] == HPU_NONE)
            continue;

        uint64_t cost = less(seen[other], LATE_CYCLES);
        least = HPU_MAX(least, other <= size ? cost : cost / other * size);
        if (other < size)
            continue;
        most = HPU_MIN(most, cost);
        if (!next) {
            next = other;
            continue;
        }

        uint64_t base = less(seen[next], LATE_CYCLES);
        uint64_t slope = less(seen[other] + LATE_CYCLES, base) / (other - next) + 1;
        least = HPU_MAX(least, less(base, slope * (next - size)));
    }
    return HPU_MIN(least, most);
}

/* No trace states the costs, so they come from the best that was achieved in the window. */
static struct hpu_least_costs find_costs(const struct hpu_window *window, uint64_t capacity)
{
    struct hpu_least_costs costs = {.capacity = HPU_MIN(capacity, HPU_BOUND_CAPACITY)};
    uint64_t seen[HPU_BOUND_CAPACITY + 1], shortest[HPU_UNIT_PBS];
    struct hpu_batch_times *times = hpu_batch_times_of(window);

    memset(seen, 0xff, sizeof seen);
    memset(shortest, 0xff, sizeof shortest);
    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_batch *batch = &window->batches[i].batch;

        if (batch->size <= costs.capacity)
            seen[batch->size] = HPU_MIN(seen[batch->size], times[i].cost);
    }
    hpu_free(times);
    for (size_t size = 1; size <= costs.capacity; size++)
        costs.batch[size] = least_batch_cost(seen, costs.capacity, size);
    for (size_t size = costs.capacity; size > 1; size--)
        costs.batch[size - 1] = HPU_MIN(costs.batch[size - 1], costs.batch[size]);

    const uint64_t delay = window->of_board ? PIPELINED_CYCLES : 0;
    for (size_t i = 0; i < window->life_count; i++) {
        const struct hpu_life *life = &window->lives[i];
        enum hpu_unit unit = hpu_insn_unit(life->word);

        if (unit < HPU_UNIT_PBS && life->retired != HPU_NONE && life->begun <= life->retired)
            shortest[unit] = HPU_MIN(shortest[unit], life->retired - life->begun);
    }
    for (enum hpu_unit unit = 0; unit < HPU_UNIT_PBS; unit++)
        shortest[unit] = shortest[unit] == HPU_NONE ? 0 : less(shortest[unit], LATE_CYCLES + delay);
    costs.load = shortest[HPU_UNIT_LD];
    costs.store = shortest[HPU_UNIT_ST];
    costs.alu = shortest[HPU_UNIT_ALU];
    return costs;
}

static struct hpu_bound find_bound(const struct hpu_window *window, uint64_t capacity)
{
    struct hpu_least_costs costs = find_costs(window, capacity);
    struct hpu_dataflow dataflow = {0};
    uint32_t *words = hpu_alloc(window->issued_count + 1, sizeof *words);

    for (size_t i = 0; i < window->issued_count; i++)
        words[i] = window->lives[window->issued[i] - window->first_id].word;
    hpu_dataflow_build(&dataflow, words, window->issued_count);
    hpu_free(words);

    struct hpu_bound bound = hpu_bound_of(&dataflow, &hpu_hardware_sets[0].heap, &costs);
    hpu_dataflow_fini(&dataflow);
    return bound;
}

struct hpu_pbs_usage hpu_usage_of_pbs(const struct hpu_window *window, uint64_t capacity)
{
    struct hpu_pbs_usage usage = {
        .live = HPU_NONE, .min_batches = HPU_NONE, .lower_bound = HPU_NONE};

    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_batch *batch = &window->batches[i].batch;

        capacity = HPU_MAX(capacity, batch->size);
        if (window->batches[i].own > 0 && !window->ipip) {
            usage.batches++;
            usage.members += batch->size;
        }
    }
    if (!window->settled || window->shape.fingerprint == HPU_NONE)
        return usage;

    struct hpu_bound bound = find_bound(window, capacity);
    usage.live = bound.live_pbs;
    if (!window->misread && !window->ipip)
        usage.min_batches = bound.batches;
    if (!window->misread && !window->budget.unknown)
        usage.lower_bound = bound.time;
    return usage;
}
