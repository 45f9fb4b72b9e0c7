/* A collective ends on all ranks together, so the last to come spends least time in it. Summed over
 * the same collectives, the part that moves data is the same for all ranks and cancels. So a rank's
 * lateness in a step is the others' sum less its own, which needs no common clock.
 *
 * First each step's ranks are compared. Then each rank's steps are averaged, and the average is set
 * against the length of a step and against the noise from one step to the next. */
#include "daemon/spans/straggler.h"

#include <math.h>

#include "base/sort.h"

#define LEAST_SHARE 0.015 /* Of a step. Less is never late. */
#define SURE_SHARE 0.03   /* Enough where the steps are too few to show the noise. */
#define ENOUGH_STEPS 3
#define SIGMAS 4.5
#define SLOW_FIRST_STEP 1.1 /* Times the median of the rest. */
#define MEDIAN_CHANGE 0.954 /* Between two draws of normal noise, in its deviations. */

enum figure { LATENESS, DELAY, COMPUTING, IDLE, FIGURES };

/* A rank in a step. */
struct entry {
    const struct hpu_period *step, *device;
    uint32_t rank;
    double duration;
    double own[FIGURES];
    double excess[FIGURES]; /* Over the median of the others. */
    bool compared;
};

struct judging {
    struct entry *entries;
    size_t count, capacity;
    bool has_collectives;
    double *values; /* Scratch, with room for one of each entry. */
    double step_time, noise;
    double greatest; /* The mean lateness of the straggler so far. */
};

static int compare_values(const void *left, const void *right)
{
    const double *a = left, *b = right;

    return HPU_ORDER(*a, *b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

/* The median of sorted values, without one that equals `own`. */
static double median_of_others(const double *sorted, size_t count, double own)
{
    const size_t low = (count - 2) / 2, high = (count - 1) / 2;

    return (sorted[low + (own <= sorted[low])] + sorted[high + (own <= sorted[high])]) / 2;
}

/* A rank's devices in one step: the one that stands for the rank comes first. */
static int compare_by_step(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    const int order = hpu_period_compare(a->step, b->step);

    if (order || a->rank != b->rank)
        return order ? order : a->rank < b->rank ? -1 : 1;
    if (a->device->collectives != b->device->collectives)
        return a->device->collectives > b->device->collectives ? -1 : 1;
    return a->own[LATENESS] != b->own[LATENESS]
               ? compare_values(&b->own[LATENESS], &a->own[LATENESS])
               : compare_values(&b->own[COMPUTING], &a->own[COMPUTING]);
}

static int compare_by_collectives(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return (a->device->collectives > b->device->collectives) -
           (a->device->collectives < b->device->collectives);
}

static int compare_by_rank(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return a->rank == b->rank ? hpu_period_compare(a->step, b->step) : a->rank < b->rank ? -1 : 1;
}

static void collect(struct judging *judging, const struct hpu_rank *rank)
{
    const struct hpu_steps *steps = &rank->steps;

    for (size_t i = 0; i < steps->steps.count; i++) {
        const struct hpu_period *device = &steps->steps.all[i];
        const struct hpu_period *step = hpu_period_step(&steps->steps, device);
        const double duration = (double)hpu_steps_duration(steps, step, device);

        if (hpu_period_is_left_out(step) || (!step->batches && steps->whole.batches > 0) ||
            (hpu_period_is_remainder(step) && steps->counters.steps > 0) ||
            (judging->has_collectives && !device->collectives))
            continue;

        struct entry entry = {.step = step,
                              .device = device,
                              .rank = rank->rank,
                              .duration = duration,
                              .own = {[LATENESS] = duration,
                                      [DELAY] = duration,
                                      [COMPUTING] = (double)device->computing,
                                      [IDLE] = duration - (double)device->busy}};
        if (judging->has_collectives) {
            entry.own[LATENESS] = -(double)device->collective_time;
            entry.own[DELAY] = (double)device->computing - (double)device->busy;
        }
        HPU_APPEND(judging->entries, judging->count, judging->capacity, entry);
    }
}

/* Leaves an entry for each step and rank, in that order. */
static void gather(struct judging *judging, const struct hpu_ranks *ranks)
{
    size_t kept = 0, communicating = 0;

    for (const struct hpu_rank *rank = ranks->all + 1; rank < ranks->all + ranks->count; rank++) {
        size_t i = 0;

        while (i < rank->steps.steps.count && !rank->steps.steps.all[i].collectives)
            i++;
        communicating += rank->steps.counters.steps ? rank->steps.whole.collectives > 0
                                                    : i < rank->steps.steps.count;
    }
    judging->has_collectives = communicating > 1;
    for (size_t i = 1; i < ranks->count; i++)
        collect(judging, &ranks->all[i]);
    hpu_sort(judging->entries, judging->count, sizeof *judging->entries, compare_by_step);
    for (const struct entry *entry = judging->entries; entry < judging->entries + judging->count;
         entry++)
        if (kept == 0 || entry->rank != judging->entries[kept - 1].rank ||
            hpu_period_compare(entry->step, judging->entries[kept - 1].step) != 0)
            judging->entries[kept++] = *entry;
    judging->count = kept;
}

/* Sets the entries from `from` to `to` against all that come before `to`. */
static void set_against_peers(struct entry *entries, size_t from, size_t to, double *values)
{
    for (enum figure figure = 0; figure < FIGURES && to > 1; figure++) {
        for (size_t i = 0; i < to; i++)
            values[i] = entries[i].own[figure];
        qsort(values, to, sizeof *values, compare_values);
        for (struct entry *entry = entries + from; entry < entries + to; entry++) {
            entry->excess[figure] =
                entry->own[figure] - median_of_others(values, to, entry->own[figure]);
            entry->compared = true;
        }
    }
}

/* A rank that computes on during a collective keeps its lead, and waits it out again in the next.
 * So the delay is only the part of the lateness in which the others computed nothing, or the share
 * of one collective if that is more. */
static void count_delay_once(struct entry *entry)
{
    const double all = entry->excess[LATENESS];
    const double one = all / (double)HPU_MAX(entry->device->collectives, 1);

    entry->excess[DELAY] = fmax(fmin(one, all), fmin(entry->excess[DELAY], fmax(one, all)));
}

/* A rank with fewer collectives, such as one whose profile is cut short, spends less time in them
 * without being late. So none is set against a rank that has more. */
static struct hpu_late_rank compare_step(struct entry *entries, size_t count, double *values)
{
    const struct entry *latest = NULL;

    qsort(entries, count, sizeof *entries, compare_by_collectives);
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && compare_by_collectives(&entries[from], &entries[to]) == 0)
            to++;
        set_against_peers(entries, from, to, values);
    }
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        count_delay_once(entry);
        if (entry->excess[LATENESS] > LEAST_SHARE * entry->duration &&
            (!latest || entry->excess[LATENESS] > latest->excess[LATENESS]))
            latest = entry;
    }
    return (struct hpu_late_rank){.step = entries->step,
                                  .rank = latest ? latest->rank : 0,
                                  .by = latest ? (uint64_t)fmin(latest->excess[DELAY], 0x1p63) : 0};
}

static size_t end_of_step(const struct judging *judging, size_t first)
{
    size_t end = first;

    while (end < judging->count &&
           hpu_period_compare(judging->entries[first].step, judging->entries[end].step) == 0)
        end++;
    return end;
}

static double median_duration(const struct judging *judging, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        judging->values[i - first] = judging->entries[i].duration;
    return median(judging->values, end - first);
}

/* Leaves the entries that count for the verdict. A slow first step is a warm-up, and does not. */
static void compare_steps(struct judging *judging, struct hpu_straggler *straggler)
{
    const size_t second = end_of_step(judging, 0);
    const bool warms_up = second < judging->count &&
                          median_duration(judging, 0, second) >
                              SLOW_FIRST_STEP * median_duration(judging, second, judging->count);
    size_t kept = 0, capacity = 0;

    for (size_t first = 0, end; first < judging->count; first = end) {
        const size_t before = kept;

        end = end_of_step(judging, first);
        HPU_APPEND(straggler->steps, straggler->step_count, capacity,
                   compare_step(&judging->entries[first], end - first, judging->values));
        for (size_t i = first; i < end; i++)
            if (judging->entries[i].compared && !(warms_up && first == 0))
                judging->entries[kept++] = judging->entries[i];
        straggler->compared += kept > before;
    }
    judging->count = kept;
    judging->step_time = median_duration(judging, 0, kept);
}

/* The deviation of lateness, from its changes between a rank's steps: a steady delay has none. */
static double noise_of(const struct judging *judging)
{
    size_t count = 0;

    for (const struct entry *entry = judging->entries + 1;
         entry < judging->entries + judging->count; entry++)
        if (entry->rank == entry[-1].rank)
            judging->values[count++] = fabs(entry->excess[LATENESS] - entry[-1].excess[LATENESS]);
    return median(judging->values, count) / MEDIAN_CHANGE;
}

/* Without the highest and the lowest, so that no single step decides. */
static double mean_excess(const struct entry *entries, size_t count, enum figure figure)
{
    double sum = 0, lowest = INFINITY, highest = -INFINITY;

    for (size_t i = 0; i < count; i++) {
        sum += entries[i].excess[figure];
        lowest = fmin(lowest, entries[i].excess[figure]);
        highest = fmax(highest, entries[i].excess[figure]);
    }
    return count < ENOUGH_STEPS ? sum / (double)count
                                : (sum - lowest - highest) / (double)(count - 2);
}

static size_t count_above(const struct entry *entries, size_t count, double least)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += entries[i].excess[LATENESS] > least;
    return found;
}

/* A straggler is late in most steps, or else has most of the job's delays that stand out. */
static void judge_rank(struct judging *judging, const struct entry *entries, size_t count,
                       size_t all_delays, struct hpu_straggler *straggler)
{
    const double least = LEAST_SHARE * judging->step_time, sure = SURE_SHARE * judging->step_time;
    const double by = mean_excess(entries, count, LATENESS);
    const double chance = judging->noise * SIGMAS / sqrt((double)count);
    const size_t late = count_above(entries, count, least);
    const size_t delays = count_above(entries, count, fmax(sure, SIGMAS * judging->noise));

    if (by <= fmax(least, count < ENOUGH_STEPS ? sure : chance) || by <= judging->greatest ||
        (2 * late <= count && (delays < 2 || 3 * delays <= 2 * all_delays)) ||
        (count < ENOUGH_STEPS && 2 * count <= straggler->compared))
        return;
    straggler->rank = entries->rank;
    judging->greatest = by;
    straggler->by = (uint64_t)fmin(round(fmax(mean_excess(entries, count, DELAY), 0)), 0x1p63);
    straggler->late_steps = late;
    straggler->cause = !entries->device->tasks ? NULL
                       : mean_excess(entries, count, COMPUTING) >= mean_excess(entries, count, IDLE)
                           ? "computing"
                           : "idle";
}

static void judge(struct judging *judging, struct hpu_straggler *straggler)
{
    struct entry *entries = judging->entries;

    qsort(entries, judging->count, sizeof *entries, compare_by_rank);
    judging->noise = noise_of(judging);

    const size_t delays = count_above(
        entries, judging->count, fmax(SURE_SHARE * judging->step_time, SIGMAS * judging->noise));
    for (size_t first = 0, end = 0; first < judging->count; first = end) {
        while (end < judging->count && entries[end].rank == entries[first].rank)
            end++;
        judge_rank(judging, &entries[first], end - first, delays, straggler);
    }
}

void hpu_straggler_find(struct hpu_straggler *straggler, const struct hpu_ranks *ranks)
{
    struct judging judging = {0};

    *straggler = (struct hpu_straggler){0};
    if (ranks->count > 2)
        gather(&judging, ranks);
    if (judging.count > 0) {
        judging.values = hpu_alloc(judging.count, sizeof *judging.values);
        compare_steps(&judging, straggler);
        judge(&judging, straggler);
    }
    hpu_free(judging.entries);
    hpu_free(judging.values);
}

static int compare_with_step(const void *step, const void *late)
{
    return hpu_period_compare(step, ((const struct hpu_late_rank *)late)->step);
}

struct hpu_late_rank hpu_straggler_of_step(const struct hpu_straggler *straggler,
                                           const struct hpu_period *step)
{
    const struct hpu_late_rank *found = straggler->steps
                                            ? bsearch(step, straggler->steps, straggler->step_count,
                                                      sizeof *straggler->steps, compare_with_step)
                                            : NULL;

    return found ? *found : (struct hpu_late_rank){0};
}

void hpu_straggler_fini(struct hpu_straggler *straggler)
{
    hpu_free(straggler->steps);
}
