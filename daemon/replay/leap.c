#include "daemon/replay/leap.h"

void hpu_leaper_fini(struct hpu_leaper *leaper)
{
    hpu_summaries_close(&leaper->summaries);
    hpu_stretch_fini(&leaper->stretch);
}

static const struct hpu_listed_stretch *find(struct hpu_leaper *leaper, const struct hpu_scan *scan,
                                             uint64_t number, uint64_t offset)
{
    if (leaper->summaries.number != number)
        hpu_summaries_open(&leaper->summaries, scan->view->directory, number);

    const struct hpu_listed_stretch *listed = hpu_summaries_find(&leaper->summaries, offset);
    return listed && listed->begin <= offset &&
                   !hpu_place_precedes(scan->view->end, (struct hpu_place){number, listed->end})
               ? listed
               : NULL;
}

bool hpu_leaper_arrives(struct hpu_leaper *leaper, const struct hpu_scan *scan, uint64_t number,
                        uint64_t offset)
{
    const struct hpu_listed_stretch *listed =
        hpu_place_precedes((struct hpu_place){number, offset}, leaper->seen)
            ? NULL
            : find(leaper, scan, number, offset);

    if (listed)
        leaper->seen = (struct hpu_place){number, listed->end};
    return listed;
}

static bool load(struct hpu_leaper *leaper, const struct hpu_listed_stretch *listed)
{
    struct hpu_error ignored;

    hpu_stretch_fini(&leaper->stretch);
    if (!listed)
        return false;
    leaper->seen = (struct hpu_place){*leaper->numbers, listed->end};
    return hpu_summaries_load(&leaper->summaries, listed,
                              1U << HPU_STRETCH_SUMMARY |
                                  (leaper->scan->with_latencies ? 1U << HPU_STRETCH_LATENCIES : 0),
                              leaper->codec, &leaper->stretch, &ignored) == 0 &&
           leaper->stretch.flaws == 0;
}

bool hpu_leaper_start(struct hpu_leaper *leaper, const struct hpu_scan *scan,
                      const uint64_t *numbers, size_t count, uint64_t offset,
                      struct hpu_codec *codec)
{
    leaper->scan = scan;
    leaper->numbers = numbers;
    leaper->count = count;
    leaper->codec = codec;
    return load(leaper, find(leaper, scan, *numbers, offset));
}

bool hpu_leaper_next(struct hpu_leaper *leaper)
{
    const uint64_t position = leaper->stretch.extent.end_position;
    uint64_t offset = leaper->stretch.end;

    if (offset >= leaper->summaries.segment_size) {
        if (leaper->count == 1)
            return false;
        leaper->numbers++;
        leaper->count--;
        offset = 0;
    }
    return load(leaper, find(leaper, leaper->scan, *leaper->numbers, offset)) &&
           leaper->stretch.extent.position == position;
}

bool hpu_leaper_load_records(struct hpu_leaper *leaper)
{
    struct hpu_error ignored;

    return hpu_summaries_load(
               &leaper->summaries, hpu_summaries_find(&leaper->summaries, leaper->stretch.begin),
               1U << HPU_STRETCH_IOPS, leaper->codec, &leaper->stretch, &ignored) == 0;
}

enum hpu_overlap hpu_leap_overlap(const struct hpu_scan *scan, const struct hpu_stretch *stretch,
                                  bool arrived)
{
    const struct hpu_range *range = &scan->range;
    const struct hpu_reach *reach = &stretch->reach;
    const uint64_t least_time = HPU_MIN(reach->least_time, stretch->extent.min_time);
    const uint64_t most_time = HPU_MAX(reach->most_time, stretch->extent.max_time);
    const bool by_wall = hpu_range_limits_wall(range);

    if (least_time > most_time && stretch->losses == 0)
        return HPU_WITHIN; /* There is nothing in it. */
    if (most_time < range->since_time || least_time > range->until_time ||
        (by_wall && !reach->undated && reach->most_wall_ns <= scan->future_ns &&
         (reach->most_wall_ns < range->since_wall_ns ||
          reach->least_wall_ns > range->until_wall_ns)))
        return HPU_APART;

    const bool all_undated = arrived && reach->least_position >= scan->from;
    const bool all_dated =
        reach->least_wall_ns >= range->since_wall_ns && reach->most_wall_ns <= range->until_wall_ns;
    return least_time >= range->since_time && most_time <= range->until_time &&
                   stretch->extent.end_position <= range->until_record && all_dated &&
                   (all_undated || (by_wall && !reach->undated))
               ? HPU_WITHIN
               : HPU_CUT;
}

void hpu_scan_drive(const struct hpu_scan *scan, enum hpu_scan_step step,
                    struct hpu_gatherer *gatherer)
{
    if (step == HPU_SCAN_JUMPED)
        hpu_gatherer_clear(gatherer);
    else if (step == HPU_SCAN_FRAME_BEGINS)
        gatherer->arrival_ns = scan->extent.wall_ns;
    else
        hpu_gatherer_end_frame(gatherer);
}
