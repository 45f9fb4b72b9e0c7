/* What ties an HPU stream's cycles to the time of day. A producer sends one ahead of the events
 * that it dates, and it holds until the next one, a break or a loss. */
#pragma once

#include "base/util.h"

/* Times of day are nanoseconds since the Unix epoch, and this where they are not known. */
#define HPU_UNDATED 0

struct hpu_tie {
    uint64_t time;     /* This cycle */
    uint64_t wall_ns;  /* ran at this time of day, or HPU_UNDATED, */
    uint64_t error_ns; /* give or take this much. */
    uint64_t hz;       /* Cycles a second. */
};

/* The time of day of a cycle before or after the tie's; HPU_UNDATED if there is none. */
static inline uint64_t hpu_tie_wall_ns(const struct hpu_tie *tie, uint64_t time)
{
    if (tie->wall_ns == HPU_UNDATED || tie->hz == 0 || time == HPU_NONE)
        return HPU_UNDATED;

    __extension__ __int128 wall_ns =
        tie->wall_ns + ((__int128)time - tie->time) * 1000000000 / tie->hz;
    return wall_ns > 0 && wall_ns <= INT64_MAX ? (uint64_t)wall_ns : HPU_UNDATED;
}
