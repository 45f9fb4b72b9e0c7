#include "daemon/analysis/uses.h"

const char *hpu_use_name(enum hpu_use use)
{
    return (const char *[]){"idle", "timeout", "waiting", "empty", "useful", "unknown"}[use];
}

uint64_t hpu_uses_total(const struct hpu_uses *uses)
{
    uint64_t total = 0;

    for (enum hpu_use use = 0; use < HPU_USES; use++)
        total += uses->time[use];
    return total;
}

void hpu_uses_add(struct hpu_uses *into, const struct hpu_uses *other)
{
    for (enum hpu_use use = 0; use < HPU_USES; use++)
        into->time[use] += other->time[use];
}

/* The running sum is what is rounded, so the errors do not add up. */
struct hpu_uses hpu_uses_fitted(const struct hpu_uses *uses, uint64_t total)
{
    const uint64_t whole = hpu_uses_total(uses);
    struct hpu_uses fitted = {0};
    uint64_t sum = 0, given = 0;

    if (whole == total || whole == 0)
        return *uses;

    const double ratio = (double)total / (double)whole;
    for (enum hpu_use use = 0; use < HPU_USES; use++) {
        const double scaled = (double)(sum += uses->time[use]) * ratio + 0.5;
        const uint64_t reached = sum == whole || scaled >= (double)total ? total : (uint64_t)scaled;

        fitted.time[use] = reached - HPU_MIN(given, reached);
        given += fitted.time[use];
    }
    return fitted;
}
