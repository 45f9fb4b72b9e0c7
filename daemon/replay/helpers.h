/* Threads that fold the stretches ahead of a scan, so that a long replay uses every core.
 *
 * A helper starts at a checkpoint, which was made under the parameters of ingest and so is only a
 * guess. It folds without reporting until all that was open there has ended. That place is the
 * stretch's *seam*, and the helper notes its state there. The scan folds up to the seam itself. If
 * its state is then the same in every bit, the helper has done just what the scan would, and the
 * scan takes over its findings and its last state. If not, the scan folds the stretch itself. So
 * the answer never depends on the helpers. */
#pragma once

#include "daemon/replay/scan.h"

/* How a helper stands in for the owner of a scan. It does so with a *twin*: a second scan, whose
 * owner keeps what the first one's would pass on. */
struct hpu_twin_type {
    struct hpu_scan *(*create)(struct hpu_scan *scan);
    void (*destroy)(struct hpu_scan *twin);
    /* These two are for an owner with a state of its own, and run on either thread. The first gives
     * the position of the earliest thing that it holds. The second appends all that bears on later
     * frames. */
    uint64_t (*unsettled)(struct hpu_scan *scan);
    void (*pack_state)(struct hpu_scan *scan, struct hpu_buf *state);
    /* Adds what the twin has found since the seam. The fold is still at the seam. */
    void (*take_over)(struct hpu_scan *scan, struct hpu_scan *twin);
    uint64_t stretch_events; /* What a twin keeps of this many must fit in a few MiB. */
};

/* All zeros is a new one. */
struct hpu_helpers {
    struct hpu_helper *first, *last; /* In the order of their stretches. */
    size_t running;
    struct hpu_course course;  /* Its `here` is how far the stretches are planned. */
    bool course_ends;          /* There is nothing to plan past that. */
    struct hpu_place taken_to; /* The end of the latest stretch that was taken over. */
    unsigned refused;          /* Stretches in a row that were not. */
};

/* Call it on coming to each frame. Returns true if a helper has done that already. */
bool hpu_helpers_have_folded(struct hpu_helpers *helpers, struct hpu_scan *scan,
                             const struct hpu_course *course);

/* Call it before folding each frame of records, to start as many helpers as there may be. */
void hpu_helpers_send_ahead(struct hpu_helpers *helpers, struct hpu_scan *scan,
                            const struct hpu_course *course);

/* Stops the threads, each within a frame, and waits for them. */
void hpu_helpers_dismiss(struct hpu_helpers *helpers);
