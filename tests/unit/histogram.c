#include "daemon/analysis/histogram.h"
#include "base/random.h"
#include "tests/support/harness.h"

SUITE(histogram);

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void assert_describes(const struct hpu_histogram *histogram, const uint64_t *sorted,
                             size_t count)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum = sorted[i] > UINT64_MAX - sum ? HPU_NONE : sum + sorted[i];
    cr_assert(histogram->count == count && histogram->sum == sum);
    cr_assert(histogram->min == sorted[0] && histogram->max == sorted[count - 1]);
    for (unsigned percent = 1; percent <= 100; percent += 7) {
        uint64_t exact = sorted[(percent * count + 99) / 100 - 1];
        uint64_t found = hpu_histogram_percentile(histogram, percent);

        cr_assert(found >= sorted[0] && found <= sorted[count - 1] &&
                  HPU_MAX(found, exact) - HPU_MIN(found, exact) <= exact / 100);
    }
}

Test(histogram, percentiles_are_within_one_percent_after_merging_and_storing)
{
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct hpu_histogram halves[2] = {0}, restored = {0};
        size_t count = 1 + hpu_random_below(&seed, 500);
        uint64_t values[500];
        struct hpu_buf packed = {0};
        msgpack_unpacked unpacked = {0};
        struct hpu_error err;

        for (size_t i = 0; i < count; i++) {
            values[i] = hpu_random(&seed) >> (round % 54 + hpu_random_below(&seed, 10));
            hpu_histogram_add(&halves[hpu_random(&seed) & 1], values[i]);
        }
        qsort(values, count, sizeof *values, ascending);
        hpu_histogram_merge(&halves[0], &halves[1]);
        assert_describes(&halves[0], values, count);

        hpu_histogram_pack(&packed, &halves[0], NULL);
        cr_assert_eq(hpu_unpack(&unpacked, packed.data, packed.size, &err), 0);
        cr_assert(hpu_histogram_unpack(&unpacked.data, &restored));
        assert_describes(&restored, values, count);

        msgpack_unpacked_destroy(&unpacked);
        hpu_buf_fini(&packed);
        hpu_histogram_fini(&halves[0]);
        hpu_histogram_fini(&halves[1]);
        hpu_histogram_fini(&restored);
    }
}

Test(histogram, a_sum_that_does_not_fit_is_unknown_and_spoils_no_later_stretch)
{
    struct hpu_histogram whole = {0}, before = {0}, merged = {0}, recent[3] = {0};
    const uint64_t added[3][2] = {{UINT64_MAX - 10, 4}, {5, 7}, {UINT64_MAX / 2, UINT64_MAX - 1}};

    for (size_t i = 0; i < HPU_COUNT(added); i++) {
        hpu_histogram_add(&whole, added[i][0]);
        hpu_histogram_add(&whole, added[i][1]);
        hpu_histogram_take_recent(&whole, &before, &recent[i]);
        hpu_histogram_merge(&merged, &recent[i]);
        cr_assert_eq(whole.sum, i == 0 ? UINT64_MAX - 6 : HPU_NONE);
        cr_assert_eq(merged.sum, whole.sum);
    }
    cr_assert(recent[1].sum == 12 && recent[2].sum == HPU_NONE);
    for (size_t i = 0; i < HPU_COUNT(recent); i++)
        hpu_histogram_fini(&recent[i]);
    hpu_histogram_fini(&whole);
    hpu_histogram_fini(&before);
    hpu_histogram_fini(&merged);
}
