/* Keeps the store within its size and age by removing whole segments, oldest first. A stream's last
 * segment holds its lifetime statistics, so it goes only once a roll has copied them to a new one.
 *
 * With many span names that state can outweigh the records. It never fills a segment, and is copied
 * only for the sake of records that outweigh it. A large one does not count toward the size, since
 * removing records would not shrink it; its older copies do, and are the first to go. */
#pragma once

#include "daemon/recorder/derived_files.h"

/* 0 means no limit. */
struct hpu_retention {
    uint64_t size_bytes;
    uint64_t age_ns;
};

/* The parts of the size, in bytes, that what outlives the segments may take. */
uint64_t hpu_retention_history_share(const struct hpu_retention *retention);
uint64_t hpu_retention_outlier_share(const struct hpu_retention *retention);

/* Takes a list of archives. Sets `wants_roll` on those whose last segment is full or due to go.
 * Returns false if at `deadline_ns`, on the monotonic clock, it is still making the summaries of a
 * segment that is to go. Nothing else makes it pause, so writers cannot outrun it. */
bool hpu_retention_enforce(const struct hpu_retention *retention, struct hpu_derived_files *derived,
                           struct hpu_archive *archives, uint64_t deadline_ns);
