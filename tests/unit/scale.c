#include "clients/common/render/scale.h"

#include <math.h>

#include "base/random.h"
#include "tests/support/answer.h"

SUITE(scale);

static const char *shown(struct hpu_value cycles, enum hpu_time_unit unit, double freq_mhz)
{
    const struct hpu_scale scale = hpu_scale_for(HPU_TYPE_CYCLES, unit, freq_mhz);
    struct hpu_buf out = {0};

    hpu_scale_put(&out, &scale, &cycles);
    hpu_buf_text(&out);
    return keep(out.data, free);
}

Test(scale, whole_figures_have_no_point_and_others_no_trailing_zeros)
{
    assert_same(shown(hpu_uint(0), HPU_IN_US, 400), "0");
    assert_same(shown(hpu_uint(40000), HPU_IN_US, 400), "100");
    assert_same(shown(hpu_uint(1), HPU_IN_S, 400), "0.0000000025");
    assert_same(shown(hpu_uint(2), HPU_IN_NS, 300), "6.6667");
    assert_same(shown(hpu_int(INT64_MIN), HPU_IN_CYCLES, 400), "-9223372036854775808");
    assert_same(shown(hpu_real(365566.5), HPU_IN_US, 400), "913.91625");
}

Test(scale, every_count_of_cycles_can_be_got_back_from_its_text)
{
    static const long double per_second[] = {0, 1e9L, 1e6L, 1e3L, 1};
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        const uint64_t cycles = hpu_random(&seed) >> (8 + hpu_random_below(&seed, 56));
        const uint64_t hz = 1000 + hpu_random_below(&seed, UINT64_C(1) << (round % 40));
        const enum hpu_time_unit unit = (enum hpu_time_unit)(1 + hpu_random_below(&seed, 4));
        const char *figure = shown(hpu_uint(cycles), unit, (double)hz / 1e6);

        if ((uint64_t)llroundl(strtold(figure, NULL) * hz / per_second[unit]) != cycles)
            cr_assert_fail("%lu cycles at %lu Hz gave %s", cycles, hz, figure);
    }
}
