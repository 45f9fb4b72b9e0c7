#include "daemon/cluster/bounds.h"

/* NOLINTBEGIN(*-parentheses) */
#define EACH_PAIR(a, b)                           \
    for (int a = 0; (a) < HPU_BOARD_LIMIT; (a)++) \
        for (int b = 0; (b) < HPU_BOARD_LIMIT; (b)++)
/* NOLINTEND(*-parentheses) */

void hpu_bounds_init(struct hpu_bounds *bounds)
{
    EACH_PAIR (a, b)
        bounds->most[a][b] = a == b ? 0 : INFINITY;
}

static void limit(struct hpu_bounds *bounds, int a, int b, double most)
{
    if (most >= bounds->most[a][b])
        return;

    double onward[HPU_BOARD_LIMIT]; /* A copy, so that the compiler may use vectors. */
    memcpy(onward, bounds->most[b], sizeof onward);
    for (int from = 0; from < HPU_BOARD_LIMIT; from++) {
        double *row = bounds->most[from];
        const double to_b = row[a] + most;

        if (to_b < row[b])
            for (int to = 0; to < HPU_BOARD_LIMIT; to++)
                row[to] = HPU_MIN(row[to], to_b + onward[to]);
    }
}

bool hpu_bounds_add(struct hpu_bounds *bounds, int a, int b, double least, double most)
{
    if (!hpu_bounds_allow(bounds, a, b, least, most))
        return false;
    limit(bounds, a, b, most);
    limit(bounds, b, a, -least);
    return true;
}

bool hpu_bounds_meet(struct hpu_bounds *bounds, const struct hpu_bounds *other)
{
    EACH_PAIR (a, b)
        if (!hpu_bounds_add(bounds, a, b, -INFINITY, other->most[a][b]))
            return false;
    return true;
}

void hpu_bounds_join(struct hpu_bounds *bounds, const struct hpu_bounds *other)
{
    EACH_PAIR (a, b)
        bounds->most[a][b] = HPU_MAX(bounds->most[a][b], other->most[a][b]);
}

bool hpu_bounds_contain(const struct hpu_bounds *bounds, const struct hpu_bounds *other)
{
    EACH_PAIR (a, b)
        if (other->most[a][b] > bounds->most[a][b])
            return false;
    return true;
}

void hpu_bounds_loosen(struct hpu_bounds *bounds, int board, double cycles)
{
    for (int other = 0; other < HPU_BOARD_LIMIT; other++) {
        if (other != board) {
            bounds->most[board][other] += cycles;
            bounds->most[other][board] += cycles;
        }
    }
}
