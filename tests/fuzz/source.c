/* zstd, gzip and UTF-16. */
#include "tests/fuzz/fuzz.h"

#define OUTPUT_LIMIT HPU_MIB

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hpu_source *source = hpu_source_of_memory(data, size, 1 + hpu_mix64(size) % 5000);
    struct hpu_error err;
    int result = hpu_source_decompress(&source, &err);

    while (result == 0 && !source->ended && source->offset < OUTPUT_LIMIT) {
        hpu_source_consume(source, source->size - source->size % 7);
        result = hpu_source_fill(source, source->size + 1, &err);
        for (size_t i = 0; i < HPU_SOURCE_PADDING; i++)
            assert(source->data[source->size + i] == 0);
    }
    hpu_source_close(source);
    return 0;
}
