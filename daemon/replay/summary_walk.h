/* A scan's way through the summaries: from stretch to stretch, for as long as each follows the last
 * without a gap. */
#pragma once

#include "daemon/history/gatherer.h"
#include "daemon/replay/scan.h"
#include "daemon/store/summaries.h"

/* All zeros is a new one. */
struct hpu_summary_walk {
    struct hpu_summaries summaries;
    struct hpu_stretch stretch; /* In hand. */
    struct hpu_place seen;      /* The end of the latest stretch that the scan has come to. */

    const struct hpu_scan *scan;
    const uint64_t *numbers; /* Of the segments from the one in hand on. */
    size_t count;
    struct hpu_codec *codec;
};

void hpu_summary_walk_fini(struct hpu_summary_walk *summary_walk);

/* Call it for each frame of records. Returns whether that is the first of a stretch. */
bool hpu_summary_walk_arrives(struct hpu_summary_walk *summary_walk, const struct hpu_scan *scan,
                              uint64_t number, uint64_t offset);

/* These return false where there is no summary, or none that can be read. */
bool hpu_summary_walk_start(struct hpu_summary_walk *summary_walk, const struct hpu_scan *scan,
                            const uint64_t *numbers, size_t count, uint64_t offset,
                            struct hpu_codec *codec);
bool hpu_summary_walk_next(struct hpu_summary_walk *summary_walk);
bool hpu_summary_walk_load_records(struct hpu_summary_walk *summary_walk);

/* Does what a step of its scan asks of a gatherer. */
void hpu_scan_drive(const struct hpu_scan *scan, enum hpu_scan_step step,
                    struct hpu_gatherer *gatherer);
