/* The IOps whose events are kept when retention takes their segment: each day's slowest, and its
 * longest stalls, which are IOps that never reached their SYNC. Each has a small capture of its
 * own, named after its number, which a scan for that IOp reads in place of the segments. */
#pragma once

#include "daemon/history/record.h"
#include "daemon/store/archive.h"

struct hpu_outlier {
    uint64_t iop;
    uint64_t day, span; /* Since the Unix epoch; and cycles, to a stall's latest event. */
    bool stall;
    uint64_t position, end_position;
    uint64_t size; /* Of its file. */
};

/* The best so far of the IOps that start in one segment. The caller sets the first three fields. */
struct hpu_outlier_candidates {
    uint64_t position, end_position;
    uint64_t share;
    struct hpu_outlier *entries;
    size_t count, capacity;
};

hpu_record_visitor hpu_outlier_candidates_add;

void hpu_outliers_load(struct hpu_archive *archive);
/* Keeps those that are among their day's best, drops those that they displace, and finishes the
 * candidates. Their segment is the archive's oldest. */
int hpu_outliers_add(struct hpu_archive *archive, struct hpu_codec *codec,
                     struct hpu_outlier_candidates *candidates, struct hpu_error *err);
void hpu_outliers_remove_all(struct hpu_archive *archive);

/* Drops the least remarkable until a list of archives is within `share`. */
void hpu_outliers_enforce(struct hpu_archive *archives, uint64_t share);
