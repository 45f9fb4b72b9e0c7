#include "clients/query/export/lanes.h"

#include "base/random.h"
#include "tests/support/harness.h"

SUITE(lanes);

#define SLICES 120

static bool contains(struct hpu_slice outer, struct hpu_slice inner)
{
    return outer.depth < inner.depth && outer.start <= inner.start && inner.end <= outer.end;
}

static int by_end(const void *a, const void *b)
{
    return (int)(((const struct hpu_slice *)a)->end - ((const struct hpu_slice *)b)->end);
}

Test(lanes, slices_of_a_lane_stay_apart_or_nest_by_depth)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct hpu_slice slices[SLICES];
        struct hpu_lanes lanes = {0};
        uint64_t random = seed;
        int lane[SLICES];

        for (size_t i = 0; i < SLICES; i++) {
            const int64_t start = (int64_t)hpu_random_below(&random, 300) - 100;

            slices[i] = (struct hpu_slice){start, start + (int64_t)hpu_random_below(&random, 40),
                                           hpu_random_below(&random, 1 + seed % 4)};
        }
        if (seed % 3 > 0)
            qsort(slices, SLICES, sizeof *slices, by_end);
        for (size_t i = 0; i < SLICES; i++) {
            const struct hpu_slice a = slices[i];

            lane[i] = hpu_lanes_place(&lanes, a);
            for (size_t j = 0; j < i; j++)
                if (lane[j] == lane[i] && a.end > slices[j].start && slices[j].end > a.start &&
                    !contains(a, slices[j]) && !contains(slices[j], a))
                    cr_assert_fail("seed %ju: %zu and %zu overlap", (uintmax_t)seed, i, j);
        }
        hpu_lanes_fini(&lanes);
    }
}

/* Places a random tree, children first. */
static void place_tree(struct hpu_lanes *lanes, uint64_t *random, int64_t *time, uint64_t depth)
{
    const int64_t start = *time;

    for (uint64_t children = depth < 6 ? hpu_random_below(random, 4) : 0; children > 0; children--)
        place_tree(lanes, random, time, depth + 1);
    *time += (int64_t)hpu_random_below(random, 2);
    if (hpu_lanes_place(lanes, (struct hpu_slice){start, *time, depth}) != 0)
        cr_assert_fail("a slice at depth %ju left the first lane", (uintmax_t)depth);
    *time += (int64_t)hpu_random_below(random, 2);
}

Test(lanes, true_nesting_takes_one_lane_and_no_more_memory_than_its_depth)
{
    struct hpu_lanes lanes = {0};
    uint64_t random = 1;
    int64_t time = 0;

    for (int i = 0; i < 1000; i++)
        place_tree(&lanes, &random, &time, 0);
    cr_assert_eq(lanes.count, 1);
    cr_assert_leq(lanes.lanes->capacity, 16);
    hpu_lanes_fini(&lanes);
}

Test(lanes, are_refused_past_the_limit)
{
    struct hpu_lanes lanes = {0};
    int last = 0;

    for (int i = 0; i < HPU_LANE_LIMIT; i++)
        last = hpu_lanes_place(&lanes, (struct hpu_slice){.end = 1});
    cr_assert_eq(last, HPU_LANE_LIMIT - 1);
    cr_assert_eq(hpu_lanes_place(&lanes, (struct hpu_slice){.end = 1}), -1);
    hpu_lanes_fini(&lanes);
}
