/* Statistics of a stream whose clock has changed. Latencies are counted in cycles, so those of each
 * clock are kept apart, and are added up only for an answer: as they were counted, or retimed, that
 * is, as the cycles of one clock that take the same time. */
#pragma once

#include "daemon/analysis/stats.h"

/* All zeros is a stream with one clock. */
struct hpu_earlier_clocks {
    struct hpu_clock_stats {
        double mhz;
        struct hpu_stats stats; /* Only the instructions and the batches. */
    } * all;                    /* In order of first use. */
    size_t count;
};

/* `ratio` is the new clock over the old. To the nearest cycle; HPU_NONE stays. */
static inline uint64_t hpu_retime(uint64_t cycles, double ratio)
{
    if (ratio == 1 || cycles == HPU_NONE)
        return cycles;

    const long double retimed = (long double)cycles * ratio + 0.5L;
    return retimed < HPU_NONE ? (uint64_t)retimed : HPU_NONE - 1;
}

/* Adds `other`, retimed. Each of its buckets goes whole to the one that has its middle. */
void hpu_histogram_merge_retimed(struct hpu_histogram *into, const struct hpu_histogram *other,
                                 double ratio);

/* Takes the latencies out of `stats`, whose clock changes from one frequency to another. */
void hpu_earlier_clocks_add(struct hpu_earlier_clocks *clocks, struct hpu_stats *stats,
                            double from_mhz, double to_mhz);

/* Adds all their latencies to `stats`: retimed to `mhz`, or as counted if that is 0. */
void hpu_earlier_clocks_merge(const struct hpu_earlier_clocks *clocks, double mhz,
                              struct hpu_stats *stats);
void hpu_earlier_clocks_fini(struct hpu_earlier_clocks *clocks);

/* As an entry of a larger map. A stored format, which the capture page describes. */
void hpu_earlier_clocks_pack(struct hpu_map map, const struct hpu_earlier_clocks *clocks);
int hpu_earlier_clocks_unpack(const msgpack_object *map, struct hpu_earlier_clocks *clocks,
                              struct hpu_error *err);

struct hpu_analysis;

/* Adds all the latencies that an HPU stream has counted to `stats`, with `mhz` as above. */
void hpu_lifetime_stats_add(const struct hpu_analysis *analysis, double mhz,
                            struct hpu_stats *stats);
/* Its clocks, the present one included, keep their order of first use. */
size_t hpu_lifetime_clock_count(const struct hpu_analysis *analysis);
double hpu_lifetime_clock_mhz(const struct hpu_analysis *analysis, size_t index);
/* Adds the latencies of one of them to `stats`, in its cycles. No change of clock lowers these. */
void hpu_lifetime_clock_add(const struct hpu_analysis *analysis, size_t index,
                            struct hpu_stats *stats);

/* As hpu_lifetime_stats_add without a copy, if it has had one clock. Else they are added up in the
 * empty `room`, which the caller finishes in any case. */
const struct hpu_stats *hpu_lifetime_stats(const struct hpu_analysis *analysis, double mhz,
                                           struct hpu_stats *room);
