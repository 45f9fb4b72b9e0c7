/* The dialects H0, H1, H2 and M. An element that arrives in pieces fits no stencil, so this also
 * checks the stencils against the scanner. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader("json", data, size);
}
