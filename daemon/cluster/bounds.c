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
    EACH_PAIR (from, to) {
        const double through = bounds->most[from][a] + most + bounds->most[b][to];

        bounds->most[from][to] = HPU_MIN(bounds->most[from][to], through);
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
