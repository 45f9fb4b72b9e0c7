#include "base/vectors.h"

#include <stdlib.h>
#include <string.h>

bool hpu_vectors;

#ifdef HPU_HAS_VECTOR_CODE
__attribute__((constructor)) static void choose(void)
{
    const char *wanted = getenv("HPUTRACE_VECTORS");

    __builtin_cpu_init();
    hpu_vectors = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                  !(wanted && strcmp(wanted, "no") == 0);
}
#endif
