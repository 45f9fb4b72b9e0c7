/* SplitMix64: a seed gives the same sequence on every machine and in every release. */
#pragma once

#include "base/util.h"

static inline uint64_t hpu_mix64(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t hpu_random(uint64_t *state)
{
    return hpu_mix64(*state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint64_t hpu_random_below(uint64_t *state, uint64_t bound)
{
    return hpu_random(state) % bound;
}
