/* Reads what is kept of a stream's pruned time, ahead of a scan of the rest. */
#pragma once

#include "daemon/history/periods.h"
#include "daemon/replay/query_scan.h"

/* The IOps of one kind in one period. All of it is borrowed. */
struct hpu_pruned_cell {
    uint64_t start_ns, length_ns;
    struct hpu_iop_kind kind;
    const struct hpu_iop_sums *sums;
    bool by_day; /* It is what one file has of a day, and all of that is in range. */
};

struct hpu_pruned_history {
    /* The caller sets the first three and perhaps the next three, and leaves the rest zero. */
    void *context;
    /* Gets the periods whose middle is in range. */
    void (*cell)(void *context, const struct hpu_pruned_cell *cell);
    /* Retention has changed the files meanwhile, so all of them will come again. */
    void (*restart)(void *context);
    bool with_cut; /* `cell` gets all periods that meet the range, and takes its share of each. */
    /* Learns first of the periods that `cell` is sure to get: where their first and last start. */
    void (*foresee)(void *context, uint64_t first_ns, uint64_t last_ns);
    /* Whether `cell` may get the periods from `from_ns` to before `to_ns` added up by day. */
    bool (*takes_days)(void *context, uint64_t from_ns, uint64_t to_ns);

    uint64_t blurred; /* IOps that were kept without their fingerprint, at most. */
    uint64_t last;    /* The segment that the history reached; HPU_NONE if it was not read. */
};

/* Sets the scan to take up where the history ends, and warns of what that lacks. It does nothing
 * if the scan is by IOp, by cycles or with other parameters, which the history cannot tell. */
int hpu_pruned_history_read(struct hpu_pruned_history *pruned, struct hpu_scan *scan,
                            struct hpu_error *err);

/* Whether retention has taken segments from under the scan, whose history there now is. If so,
 * the caller has been told to restart. */
bool hpu_pruned_history_was_overtaken(struct hpu_pruned_history *pruned,
                                      const struct hpu_scan *scan);

/* For an answer that tells kinds apart. */
void hpu_pruned_history_warn_of_kinds(const struct hpu_pruned_history *pruned,
                                      struct hpu_answer *answer);
