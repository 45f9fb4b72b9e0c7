#include "daemon/analysis/clocks.h"

#include "daemon/analysis/analysis.h"
#include "daemon/analysis/fold.h"

/* Later clocks are retimed to the last of these, which keeps their times but not their cycles. */
#define CLOCK_LIMIT 16

void hpu_histogram_merge_retimed(struct hpu_histogram *into, const struct hpu_histogram *other,
                                 double ratio)
{
    struct hpu_histogram retimed = {0};

    if (ratio == 1) {
        hpu_histogram_merge(into, other);
        return;
    }
    for (uint32_t i = 0; i < other->length; i++) {
        if (other->buckets[i] == 0)
            continue;

        const uint64_t value = hpu_retime(hpu_histogram_value(other, other->first + i), ratio);
        hpu_histogram_add(&retimed, value);
        retimed.buckets[hpu_bucket_of(value) - retimed.first] += other->buckets[i] - 1;
    }
    retimed.count = other->count;
    retimed.sum = hpu_retime(other->sum, ratio);
    retimed.min = hpu_retime(other->min, ratio);
    retimed.max = hpu_retime(other->max, ratio);
    hpu_histogram_merge(into, &retimed);
    hpu_histogram_fini(&retimed);
}

static void retime_histogram(struct hpu_histogram *histogram, double ratio)
{
    struct hpu_histogram retimed = {0};

    hpu_histogram_merge_retimed(&retimed, histogram, ratio);
    hpu_histogram_fini(histogram);
    *histogram = retimed;
}

static void merge_retimed(struct hpu_stats *into, const struct hpu_stats *other, double ratio)
{
    struct hpu_stats copy = {0};

    hpu_stats_merge(&copy, other);
    for (size_t i = 0; i < HPU_OPCODES; i++)
        retime_histogram(&copy.opcodes[i], ratio);
    for (size_t i = 0; i < copy.lut_count; i++)
        retime_histogram(&copy.luts[i], ratio);
    for (size_t i = 0; i < copy.size_count; i++) {
        retime_histogram(&copy.sizes[i].latency, ratio);
        copy.sizes[i].service_sum = hpu_retime(copy.sizes[i].service_sum, ratio);
    }
    hpu_stats_merge(into, &copy);
    hpu_stats_fini(&copy);
}

/* Their count if it is a new one. */
static size_t index_of(const struct hpu_earlier_clocks *clocks, double mhz)
{
    size_t index = 0;

    while (index < HPU_MIN(clocks->count, CLOCK_LIMIT - 1) && clocks->all[index].mhz != mhz)
        index++;
    return index;
}

static struct hpu_clock_stats *find(struct hpu_earlier_clocks *clocks, double mhz)
{
    const size_t index = index_of(clocks, mhz);

    if (index < clocks->count)
        return &clocks->all[index];
    clocks->all = hpu_realloc(clocks->all, clocks->count + 1, sizeof *clocks->all);
    clocks->all[clocks->count] = (struct hpu_clock_stats){.mhz = mhz};
    return &clocks->all[clocks->count++];
}

void hpu_earlier_clocks_add(struct hpu_earlier_clocks *clocks, struct hpu_stats *stats,
                            double from_mhz, double to_mhz)
{
    struct hpu_clock_stats *clock = find(clocks, from_mhz);
    struct hpu_stats taken = {.sizes = stats->sizes, .size_count = stats->size_count};

    hpu_stats_swap_instructions(&taken, stats);
    stats->sizes = NULL;
    stats->size_count = 0;
    stats->slowest_span = hpu_retime(stats->slowest_span, to_mhz / from_mhz);
    merge_retimed(&clock->stats, &taken, clock->mhz / from_mhz);
    hpu_stats_fini(&taken);
}

void hpu_earlier_clocks_merge(const struct hpu_earlier_clocks *clocks, double mhz,
                              struct hpu_stats *stats)
{
    for (size_t i = 0; i < clocks->count; i++)
        merge_retimed(stats, &clocks->all[i].stats, mhz > 0 ? mhz / clocks->all[i].mhz : 1);
}

void hpu_earlier_clocks_fini(struct hpu_earlier_clocks *clocks)
{
    while (clocks->count > 0)
        hpu_stats_fini(&clocks->all[--clocks->count].stats);
    hpu_free(clocks->all);
    clocks->all = NULL;
}

void hpu_earlier_clocks_pack(struct hpu_map map, const struct hpu_earlier_clocks *clocks)
{
    hpu_pack_array(hpu_map_key(map, "earlier_clocks"), clocks->count);
    for (size_t i = 0; i < clocks->count; i++)
        hpu_pack_double(hpu_map_key(hpu_stats_pack(map.buf, &clocks->all[i].stats), "freq_mhz"),
                        clocks->all[i].mhz);
}

int hpu_earlier_clocks_unpack(const msgpack_object *map, struct hpu_earlier_clocks *clocks,
                              struct hpu_error *err)
{
    msgpack_object_array entries = {0};

    if (hpu_get_array(map, "earlier_clocks", &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.size; i++) {
        double mhz = 0;

        if (hpu_get_double(&entries.ptr[i], "freq_mhz", &mhz, err) < 0 || !(mhz > 0))
            return hpu_fail(err, "earlier clock %zu is malformed", i);
        if (hpu_stats_unpack(&entries.ptr[i], &find(clocks, mhz)->stats, err) < 0)
            return -1;
    }
    return 0;
}

void hpu_lifetime_stats_add(const struct hpu_analysis *analysis, double mhz,
                            struct hpu_stats *stats)
{
    merge_retimed(stats, &((const struct hpu_fold *)analysis->fold)->stats,
                  mhz > 0 ? mhz / analysis->params.freq_mhz : 1);
    hpu_earlier_clocks_merge(&analysis->earlier, mhz, stats);
}

const struct hpu_stats *hpu_lifetime_stats(const struct hpu_analysis *analysis, double mhz,
                                           struct hpu_stats *room)
{
    if (analysis->earlier.count == 0)
        return &((const struct hpu_fold *)analysis->fold)->stats;
    hpu_lifetime_stats_add(analysis, mhz, room);
    return room;
}

size_t hpu_lifetime_clock_count(const struct hpu_analysis *analysis)
{
    return HPU_MAX(analysis->earlier.count,
                   index_of(&analysis->earlier, analysis->params.freq_mhz) + 1);
}

double hpu_lifetime_clock_mhz(const struct hpu_analysis *analysis, size_t index)
{
    return index < analysis->earlier.count ? analysis->earlier.all[index].mhz
                                           : analysis->params.freq_mhz;
}

void hpu_lifetime_clock_add(const struct hpu_analysis *analysis, size_t index,
                            struct hpu_stats *stats)
{
    const double present_mhz = analysis->params.freq_mhz;

    if (index < analysis->earlier.count)
        hpu_stats_merge(stats, &analysis->earlier.all[index].stats);
    if (index == index_of(&analysis->earlier, present_mhz))
        merge_retimed(stats, &((const struct hpu_fold *)analysis->fold)->stats,
                      hpu_lifetime_clock_mhz(analysis, index) / present_mhz);
}
