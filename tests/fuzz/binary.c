#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const layouts[] = {"p21", "p28", "b16", "w32"};

    fuzz_read("binary", data, size, SIZE_MAX);
    return fuzz_reader(layouts[hpu_mix64(size) % HPU_COUNT(layouts)], data, size);
}
