#include "daemon/replay/summary_walk.h"

void hpu_summary_walk_fini(struct hpu_summary_walk *summary_walk)
{
    hpu_summaries_close(&summary_walk->summaries);
    hpu_stretch_fini(&summary_walk->stretch);
}

static const struct hpu_listed_stretch *find(struct hpu_summary_walk *summary_walk,
                                             const struct hpu_scan *scan, uint64_t number,
                                             uint64_t offset)
{
    if (summary_walk->summaries.number != number)
        hpu_summaries_open(&summary_walk->summaries, scan->directory, number);

    const struct hpu_listed_stretch *listed = hpu_summaries_find(&summary_walk->summaries, offset);
    return listed && listed->begin <= offset &&
                   !hpu_place_precedes(scan->end, (struct hpu_place){number, listed->end})
               ? listed
               : NULL;
}

bool hpu_summary_walk_arrives(struct hpu_summary_walk *summary_walk, const struct hpu_scan *scan,
                              uint64_t number, uint64_t offset)
{
    const struct hpu_listed_stretch *listed =
        hpu_place_precedes((struct hpu_place){number, offset}, summary_walk->seen)
            ? NULL
            : find(summary_walk, scan, number, offset);

    if (listed)
        summary_walk->seen = (struct hpu_place){number, listed->end};
    return listed;
}

static bool load(struct hpu_summary_walk *summary_walk, const struct hpu_listed_stretch *listed)
{
    struct hpu_error ignored;

    hpu_stretch_fini(&summary_walk->stretch);
    if (!listed)
        return false;
    summary_walk->seen = (struct hpu_place){*summary_walk->numbers, listed->end};
    return hpu_summaries_load(
               &summary_walk->summaries, listed,
               1U << HPU_STRETCH_SUMMARY |
                   (summary_walk->scan->with_latencies ? 1U << HPU_STRETCH_LATENCIES : 0),
               summary_walk->codec, &summary_walk->stretch, &ignored) == 0 &&
           summary_walk->stretch.flaws == 0 &&
           (!summary_walk->scan->with_batches ||
            hpu_stretch_unpack_batches(&summary_walk->stretch));
}

bool hpu_summary_walk_start(struct hpu_summary_walk *summary_walk, const struct hpu_scan *scan,
                            const uint64_t *numbers, size_t count, uint64_t offset,
                            struct hpu_codec *codec)
{
    summary_walk->scan = scan;
    summary_walk->numbers = numbers;
    summary_walk->count = count;
    summary_walk->codec = codec;
    return load(summary_walk, find(summary_walk, scan, *numbers, offset));
}

bool hpu_summary_walk_next(struct hpu_summary_walk *summary_walk)
{
    const uint64_t position = summary_walk->stretch.extent.end_position;
    uint64_t offset = summary_walk->stretch.end;

    if (offset >= summary_walk->summaries.segment_size) {
        if (summary_walk->count == 1)
            return false;
        summary_walk->numbers++;
        summary_walk->count--;
        offset = 0;
    }
    return load(summary_walk,
                find(summary_walk, summary_walk->scan, *summary_walk->numbers, offset)) &&
           summary_walk->stretch.extent.position == position;
}

bool hpu_summary_walk_load_records(struct hpu_summary_walk *summary_walk)
{
    struct hpu_error ignored;

    return hpu_summaries_load(
               &summary_walk->summaries,
               hpu_summaries_find(&summary_walk->summaries, summary_walk->stretch.begin),
               1U << HPU_STRETCH_IOPS, summary_walk->codec, &summary_walk->stretch, &ignored) == 0;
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
