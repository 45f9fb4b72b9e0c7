/* Spans as planes: the first byte of every span, then the second, and so on. Most planes are then
 * constant. A start is stored as its difference from the previous one, and self time as what it
 * lacks of the duration. */
#include "proto/columns.h"

#include "proto/span.h"

/* Spans taken at a time, a plane after another: few enough to stay in the first-level cache. In the
 * payload, planes are often a power of two apart, and would evict one another from it. */
#define TILE ((size_t)128)

void hpu_columns_from_spans(const void *spans, size_t count, struct hpu_buf *scratch,
                            struct hpu_columns *out, struct hpu_extent *extent)
{
    struct hpu_span tile[TILE];
    uint8_t *planes = hpu_buf_reserve(scratch, count * sizeof *tile);
    uint64_t previous = 0;

    extent->min_time = UINT64_MAX;
    extent->max_time = 0;
    for (size_t first = 0; first < count; first += TILE) {
        size_t length = HPU_MIN(TILE, count - first);

        memcpy(tile, (const uint8_t *)spans + first * sizeof *tile, length * sizeof *tile);
        for (struct hpu_span *span = tile; span < tile + length; span++) {
            uint64_t start = (uint64_t)span->start, time = span->start < 0 ? 0 : start;

            extent->min_time = HPU_MIN(extent->min_time, time);
            extent->max_time = HPU_MAX(extent->max_time, time);
            span->start = (int64_t)(start - previous);
            span->self = span->duration - span->self;
            previous = start;
        }
        for (size_t plane = 0; plane < sizeof *tile; plane++)
#pragma GCC unroll 8
            for (size_t i = 0; i < length; i++)
                planes[plane * count + first + i] = ((const uint8_t *)&tile[i])[plane];
    }
    *out = (struct hpu_columns){.at = {{.data = planes, .size = count * sizeof *tile}}, .count = 1};
}

bool hpu_columns_to_spans(const uint8_t *plain, size_t size, void *spans, size_t count)
{
    struct hpu_span tile[TILE];
    uint64_t start = 0;

    if (size != count * sizeof *tile)
        return false;
    for (size_t first = 0; first < count; first += TILE) {
        size_t length = HPU_MIN(TILE, count - first);

        for (size_t plane = 0; plane < sizeof *tile; plane++)
#pragma GCC unroll 8
            for (size_t i = 0; i < length; i++)
                ((uint8_t *)&tile[i])[plane] = plain[plane * count + first + i];
        for (struct hpu_span *span = tile; span < tile + length; span++) {
            start += (uint64_t)span->start;
            span->start = (int64_t)start;
            span->self = span->duration - span->self;
        }
        memcpy((uint8_t *)spans + first * sizeof *tile, tile, length * sizeof *tile);
    }
    return true;
}
