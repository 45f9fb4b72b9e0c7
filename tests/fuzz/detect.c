/* Every format's detector, and the reader that it leads to. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader("auto", data, size);
}
