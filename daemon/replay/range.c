#include "daemon/replay/range.h"

/* A range that ends this close to the present asks for all that has come. */
#define PRESENT_NS UINT64_C(60000000000)

/* An IOp is dated when it shows itself, which may be under a later tie than its first event's. */
#define RETIE_NS UINT64_C(2000000000)

struct hpu_range hpu_range_all(void)
{
    return (struct hpu_range){.last_iop = HPU_NONE,
                              .lead_in = HPU_NONE,
                              .until_wall_ns = HPU_NONE,
                              .until_time = HPU_NONE,
                              .until_record = HPU_NONE,
                              .now_ns = HPU_NONE,
                              .future_ns = HPU_NONE,
                              .from = HPU_NONE};
}

void hpu_range_set_now(struct hpu_range *range, uint64_t now_ns)
{
    range->now_ns = now_ns;
    if (range->until_wall_ns <= now_ns && now_ns - range->until_wall_ns < PRESENT_NS)
        range->future_ns = now_ns;
}

static bool meets_wall(const struct hpu_range *range, const struct hpu_extent *extent)
{
    return hpu_extent_latest_ns(extent) >= range->since_wall_ns &&
           (hpu_extent_earliest_ns(extent) <= range->until_wall_ns ||
            hpu_extent_latest_ns(extent) > range->future_ns);
}

static bool may_have_run_in(const struct hpu_range *range, enum hpu_record_type type,
                            const struct hpu_extent *extent)
{
    struct hpu_extent ran = {.wall_ns = extent->min_time,
                             .end_wall_ns = hpu_span_wall_ns(type, extent->max_time)};

    if (range->dated) {
        ran.wall_ns = HPU_MAX(hpu_extent_earliest_ns(extent), RETIE_NS) - RETIE_NS;
        ran.end_wall_ns = HPU_MIN(hpu_extent_latest_ns(extent) + RETIE_NS,
                                  HPU_MAX(hpu_extent_latest_ns(extent), range->now_ns));
    }
    return ran.end_wall_ns != HPU_UNDATED && meets_wall(range, &ran);
}

bool hpu_range_wants(const struct hpu_range *range, enum hpu_record_type type,
                     const struct hpu_extent *extent)
{
    if (hpu_range_limits_iops(range) &&
        ((extent->end_iops <= range->first_iop && extent->end_position <= range->lead_in) ||
         extent->iops > range->last_iop))
        return false;
    return (meets_wall(range, extent) || may_have_run_in(range, type, extent)) &&
           extent->end_position >= range->since_record && extent->position <= range->until_record &&
           extent->max_time >= range->since_time && extent->min_time <= range->until_time;
}

void hpu_range_admit(struct hpu_range *range, const struct hpu_extent *extent, bool and_earlier)
{
    if (hpu_range_goes_by_arrival(range) && meets_wall(range, extent)) {
        range->from = and_earlier ? 0 : HPU_MIN(range->from, extent->position);
        range->to = HPU_MAX(range->to, extent->end_position);
    }
}

bool hpu_range_has_arrivals(const struct hpu_range *range, const struct hpu_extent *extent)
{
    return hpu_range_goes_by_arrival(range) && extent->wall_ns >= range->since_wall_ns &&
           extent->end_wall_ns <= range->until_wall_ns;
}

bool hpu_range_is_postdated(const struct hpu_range *range, const struct hpu_extent *extent)
{
    return hpu_extent_latest_ns(extent) > range->now_ns;
}

bool hpu_range_misses_postdated(const struct hpu_range *range, const struct hpu_extent *extent)
{
    return hpu_range_is_postdated(range, extent) && !meets_wall(range, extent) &&
           range->since_wall_ns <= range->now_ns;
}

/* A record's own time may be 0 or step back, so only the number of an IOp and the time of arrival
 * can show that a range lies after what is gone. */
bool hpu_range_reaches_before(const struct hpu_range *range, const struct hpu_extent *oldest,
                              uint64_t latest_ns)
{
    return range->since_wall_ns <= HPU_MAX(latest_ns, oldest->wall_ns) &&
           (range->first_iop < oldest->iops || !hpu_range_limits_iops(range));
}

enum hpu_overlap hpu_range_overlap(const struct hpu_range *range, const struct hpu_stretch *stretch)
{
    const struct hpu_reach *reach = &stretch->reach;
    const uint64_t least_time = HPU_MIN(reach->least_time, stretch->extent.min_time);
    const uint64_t most_time = HPU_MAX(reach->most_time, stretch->extent.max_time);
    const bool by_wall = hpu_range_limits_wall(range);

    if (least_time > most_time && stretch->losses == 0)
        return HPU_WITHIN; /* There is nothing in it. */
    if (most_time < range->since_time || least_time > range->until_time ||
        (by_wall && !reach->undated && reach->most_wall_ns <= range->future_ns &&
         (reach->most_wall_ns < range->since_wall_ns ||
          reach->least_wall_ns > range->until_wall_ns)))
        return HPU_APART;

    const bool all_undated =
        hpu_range_has_arrivals(range, &stretch->extent) && reach->least_position >= range->from;
    const bool all_dated =
        reach->least_wall_ns >= range->since_wall_ns && reach->most_wall_ns <= range->until_wall_ns;
    return least_time >= range->since_time && most_time <= range->until_time &&
                   reach->least_position >= range->since_record &&
                   stretch->extent.end_position <= range->until_record && all_dated &&
                   (all_undated || (by_wall && !reach->undated))
               ? HPU_WITHIN
               : HPU_CUT;
}
