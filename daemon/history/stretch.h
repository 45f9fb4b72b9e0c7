/* The summary of a stretch of one segment: all that the fold reported while it took those frames.
 * Stretches do not overlap, so each IOp, batch and instruction is in exactly one. */
#pragma once

#include "daemon/analysis/stats.h"
#include "daemon/history/periods.h"
#include "proto/frame.h"

/* A stretch ends at the first chance after this many events, or records. */
#define HPU_STRETCH_EVENTS (UINT64_C(1) << 20)
#define HPU_STRETCH_RECORDS 16384

/* Bounds on where a range would look for the things in it, which may have begun before it. */
struct hpu_reach {
    uint64_t least_position;
    uint64_t least_time, most_time;
    uint64_t least_wall_ns, most_wall_ns; /* Of those that have a time of day; */
    bool undated;                         /* and whether some have none. */
};

/* Which IOps a summary adds up as one kind, to keep the kinds few. Stored by number. */
enum hpu_pooling { HPU_POOLED_NONE, HPU_POOLED_UNNAMED, HPU_POOLED_ALL };

/* All zeros is one that may be finished. */
struct hpu_stretch {
    uint64_t begin, end;      /* It has the frames that start from this offset to before that. */
    struct hpu_extent extent; /* Of their records. */
    struct hpu_reach reach;
    uint64_t unsettled; /* The first position of any IOp that is left for a later stretch. */
    uint64_t flaws;     /* Frames or records were missing when it was made. */

    struct hpu_record_list records;
    bool has_records; /* They have been read. */

    /* The records added up, when it is written. `kinds` has one period, or else no length. Their
     * starts and busy time lie from `first_ns` to `last_ns`. */
    struct hpu_periods kinds;
    uint64_t first_ns, last_ns, instructions;
    uint64_t pooled; /* An enum hpu_pooling. */
    bool in_turn;    /* No IOp overtook another, so each kind's busy time is its own time. */

    double freq_mhz; /* 0 if the clock changed in it, and then only its records are of use. */
    uint64_t lost, losses;
    struct hpu_stats stats;
    struct hpu_buf batches; /* Their statistics as they were read, until they are in `stats`. */
};

/* Whether its `kinds` tell each IOp's label, given whether there is a catalogue of names. */
static inline bool hpu_stretch_tells_labels(const struct hpu_stretch *stretch, bool has_names)
{
    return stretch->pooled <= (has_names ? HPU_POOLED_NONE : HPU_POOLED_UNNAMED);
}

void hpu_stretch_fini(struct hpu_stretch *stretch);
/* Finishes it too. Takes NULL. */
void hpu_stretch_free(struct hpu_stretch *stretch);

/* Adds its statistics to those of what came before. */
void hpu_stretch_add_to(const struct hpu_stretch *stretch, struct hpu_stats *stats);

/* Its frames, in order. Few queries need the last two. */
enum hpu_stretch_part {
    HPU_STRETCH_SUMMARY,
    HPU_STRETCH_LATENCIES,
    HPU_STRETCH_IOPS,
    HPU_STRETCH_PARTS
};

/* Appends all three. */
void hpu_stretch_write(const struct hpu_stretch *stretch, struct hpu_codec *codec,
                       struct hpu_buf *out);
/* Takes the summary and then any others, into a stretch that starts as all zeros. */
int hpu_stretch_read(struct hpu_stretch *stretch, enum hpu_stretch_part part,
                     const struct hpu_frame *frame, const msgpack_object *map,
                     struct hpu_error *err);
/* Adds those of its batches to its statistics. They are half of a summary, and most queries on IOps
 * can do without them. Returns false if they are malformed. */
bool hpu_stretch_unpack_batches(struct hpu_stretch *stretch);
