/* Spans as planes: the first byte of every span, then the second, and so on. Most planes are then
 * constant. A start is stored as its difference from the previous one, and self time as what it
 * lacks of the duration. */
#include "proto/columns.h"

#include "proto/span.h"

/* Spans turned at a time: few enough to stay in the first-level cache. */
#define TILE ((size_t)128)

HPU_INLINE void exchange(uint64_t *low, uint64_t *high, unsigned shift, uint64_t mask)
{
    uint64_t moved = (*low >> shift ^ *high) & mask;

    *high ^= moved;
    *low ^= moved << shift;
}

/* Turns 8 by 8 bytes, by exchanging the corners of ever larger squares. */
HPU_INLINE void turn_square(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride)
{
    uint64_t rows[8];

#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        memcpy(&rows[i], from + i * from_stride, sizeof *rows);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        exchange(&rows[2 * i], &rows[2 * i + 1], 8, UINT64_C(0x00ff00ff00ff00ff));
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        exchange(&rows[i + (i & 2)], &rows[i + (i & 2) + 2], 16, UINT64_C(0x0000ffff0000ffff));
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        exchange(&rows[i], &rows[i + 4], 32, UINT64_C(0x00000000ffffffff));
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        memcpy(to + i * to_stride, &rows[i], sizeof *rows);
}

/* A whole tile into its planes, or back. They are then copied one at a time: in the payload they
 * are often a power of two apart, and would evict one another from the cache. */
HPU_INLINE void turn(void *to, const void *from, size_t rows, size_t columns)
{
    for (size_t row = 0; row < rows; row += 8)
        for (size_t column = 0; column < columns; column += 8)
            turn_square((uint8_t *)to + column * rows + row, rows,
                        (const uint8_t *)from + row * columns + column, columns);
}

/* With a constant size, the usual case is a few vector moves. */
HPU_INLINE void copy_plane(uint8_t *to, const uint8_t *from, size_t length)
{
    if (HPU_LIKELY(length == TILE))
        memcpy(to, from, TILE);
    else
        memmove(to, from, length);
}

void hpu_columns_from_spans(const void *spans, size_t count, struct hpu_buf *scratch,
                            struct hpu_columns *out, struct hpu_extent *extent)
{
    struct hpu_span tile[TILE] = {0};
    uint8_t turned[sizeof *tile][TILE];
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
        turn(turned, tile, TILE, sizeof *tile);
        for (size_t plane = 0; plane < sizeof *tile; plane++)
            copy_plane(planes + plane * count + first, turned[plane], length);
    }
    *out = (struct hpu_columns){.at = {{.data = planes, .size = count * sizeof *tile}}, .count = 1};
}

bool hpu_columns_to_spans(const uint8_t *plain, size_t size, void *spans, size_t count)
{
    struct hpu_span tile[TILE];
    uint8_t turned[sizeof *tile][TILE] = {0};
    uint64_t start = 0;

    if (size != count * sizeof *tile)
        return false;
    for (size_t first = 0; first < count; first += TILE) {
        size_t length = HPU_MIN(TILE, count - first);

        for (size_t plane = 0; plane < sizeof *tile; plane++)
            copy_plane(turned[plane], plain + plane * count + first, length);
        turn(tile, turned, sizeof *tile, TILE);
        for (struct hpu_span *span = tile; span < tile + length; span++) {
            start += (uint64_t)span->start;
            span->start = (int64_t)start;
            span->self = span->duration - span->self;
        }
        memcpy((uint8_t *)spans + first * sizeof *tile, tile, length * sizeof *tile);
    }
    return true;
}
