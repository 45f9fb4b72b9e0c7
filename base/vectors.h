/* AVX2, where the processor has it. Each use has a plain twin that gives the same result. */
#pragma once

#include "base/util.h"

#ifdef __x86_64__
#define HPU_HAS_VECTOR_CODE 1
/* For a function that is called only if hpu_vectors is set. */
#define HPU_VECTOR_CODE __attribute__((target("avx2,bmi,popcnt")))
#define HPU_WITH_VECTORS(call, otherwise) (hpu_vectors ? (call) : (otherwise))
#else
#define HPU_WITH_VECTORS(call, otherwise) (otherwise)
#endif

/* Set before main, unless HPUTRACE_VECTORS is "no". Tests may clear it. */
extern bool hpu_vectors;
