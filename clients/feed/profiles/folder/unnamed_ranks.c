#include "clients/feed/listing.h"
#include "clients/feed/profiles/folder/folder.h"

/* One process's profiles may touch, and those that count from their own start all seem to meet. */
static bool ran_together(const struct hpu_run_extent *a, const struct hpu_run_extent *b)
{
    const int64_t shared = HPU_MIN(a->end, b->end) - HPU_MAX(a->start, b->start);

    return shared > HPU_MIN(a->end - a->start, b->end - b->start) / 2 &&
           (a->process != b->process || (a->on_host_clock && b->on_host_clock));
}

static bool needs_numbers(const struct hpu_run_extent *runs, size_t count)
{
    for (const struct hpu_run_extent *a = runs; a < runs + count; a++)
        for (const struct hpu_run_extent *b = runs; b < a; b++)
            if (!(a->stated && b->stated) && (a->rank == b->rank || !a->rank || !b->rank) &&
                ran_together(a, b))
                return true;
    return false;
}

/* Those that state their ranks come first. */
static int compare_runs(const void *left, const void *right)
{
    const struct hpu_run_extent *a = left, *b = right;

    return a->stated != b->stated
               ? b->stated - a->stated
               : hpu_text_compare_natural(hpu_text_of(a->first->path), hpu_text_of(b->first->path));
}

/* The rank that its process had before, or else the lowest that is free at the time. `busy` is
 * scratch, with room for one more than there are runs before it. */
static uint32_t choose_rank(const struct hpu_run_extent *runs, size_t index, bool *busy)
{
    const struct hpu_run_extent *run = &runs[index];
    uint32_t rank = 1;

    memset(busy, false, index + 1);
    for (size_t i = 0; i < index; i++)
        if (runs[i].rank <= index + 1 && ran_together(run, &runs[i]))
            busy[runs[i].rank - 1] = true;
    for (size_t i = 0; i < index; i++)
        if (runs[i].process == run->process && runs[i].rank <= index && !busy[runs[i].rank - 1])
            return runs[i].rank;
    while (busy[rank - 1])
        rank++;
    return rank;
}

bool hpu_number_ranks(struct hpu_run_extent *runs, size_t count)
{
    if (!needs_numbers(runs, count))
        return false;

    bool *busy = hpu_alloc(count, sizeof *busy);
    qsort(runs, count, sizeof *runs, compare_runs);
    for (size_t i = 0; i < count; i++)
        if (!runs[i].stated)
            runs[i].rank = choose_rank(runs, i, busy);
    hpu_free(busy);
    return true;
}
