/* Which part of a stream is wanted, and the rules by which a frame, a stretch or one record is
 * found to lie in it. A record goes by its time of day; one that has none goes by when its frame
 * arrived. */
#pragma once

#include "daemon/history/stretch.h"

/* Both ends are included. */
struct hpu_range {
    uint64_t first_iop, last_iop;
    uint64_t lead_in; /* A position before `first_iop` opens from which to read, or HPU_NONE. */
    uint64_t since_wall_ns, until_wall_ns;
    uint64_t since_time, until_time;
    uint64_t since_record, until_record; /* The first position in it, and the first past it. */

    bool loaded; /* The stream is from a file, so the time of arrival means nothing. */
    bool dated;  /* Some of an HPU stream has a time of day. */
    uint64_t now_ns;
    uint64_t future_ns; /* What is dated after this counts as now, if the range ends now. */
    uint64_t from, to;  /* The positions of the frames that arrived in range, so far. */
};

/* All of a stream. */
struct hpu_range hpu_range_all(void);

/* Says what time it is, once the ends are chosen. */
void hpu_range_set_now(struct hpu_range *range, uint64_t now_ns);

static inline bool hpu_range_limits_iops(const struct hpu_range *range)
{
    return range->first_iop > 0 || range->last_iop < UINT64_MAX;
}

static inline bool hpu_range_limits_wall(const struct hpu_range *range)
{
    return range->since_wall_ns > 0 || range->until_wall_ns < UINT64_MAX;
}

/* The time of loading must not stand in for a time of day. */
static inline bool hpu_range_goes_by_arrival(const struct hpu_range *range)
{
    return !range->loaded || !hpu_range_limits_wall(range);
}

/* Whether a record at this position, time and time of day is in range, IOps aside. */
static inline bool hpu_range_selects(const struct hpu_range *range, uint64_t position,
                                     uint64_t time, uint64_t wall_ns)
{
    if (time < range->since_time || time > range->until_time || position < range->since_record ||
        position >= range->until_record)
        return false;
    if (wall_ns == HPU_UNDATED || !hpu_range_limits_wall(range))
        return position >= range->from && position < range->to;
    return wall_ns >= range->since_wall_ns &&
           (wall_ns <= range->until_wall_ns || wall_ns > range->future_ns);
}

/* A span's start is a time of day if, read as one, it lies after 2001. */
static inline uint64_t hpu_span_wall_ns(enum hpu_record_type type, uint64_t start)
{
    return type == HPU_RECORD_SPAN && start >= UINT64_C(1000000000000000000) && start <= INT64_MAX
               ? start
               : HPU_UNDATED;
}

/* Whether a run of frames may hold something that is in range. */
bool hpu_range_wants(const struct hpu_range *range, enum hpu_record_type type,
                     const struct hpu_extent *extent);

/* Takes in what has no time of day in a run of frames, if that arrived in range. With `and_earlier`
 * it takes all that came before too. */
void hpu_range_admit(struct hpu_range *range, const struct hpu_extent *extent, bool and_earlier);

/* Whether all of a run of frames arrived in range. */
bool hpu_range_has_arrivals(const struct hpu_range *range, const struct hpu_extent *extent);

/* Whether it is dated in the future, since the clock was set back; and whether it is left out for
 * that reason. */
bool hpu_range_is_postdated(const struct hpu_range *range, const struct hpu_extent *extent);
bool hpu_range_misses_postdated(const struct hpu_range *range, const struct hpu_extent *extent);

/* Whether it may start before `oldest`, the first frame that is still stored. No record before that
 * is dated after `latest_ns`. */
bool hpu_range_reaches_before(const struct hpu_range *range, const struct hpu_extent *oldest,
                              uint64_t latest_ns);

enum hpu_overlap { HPU_WITHIN, HPU_APART, HPU_CUT };

/* Whether it would select all that is in a stretch, or nothing. */
enum hpu_overlap hpu_range_overlap(const struct hpu_range *range,
                                   const struct hpu_stretch *stretch);
