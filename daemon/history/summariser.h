/* Makes the stretches of a stream as its fold runs, at ingest or over the capture. It adds no work
 * to a routine event: a stretch's statistics are the fold's own, less what they were before it. */
#pragma once

#include "daemon/analysis/analysis.h"
#include "daemon/history/gatherer.h"
#include "daemon/history/stretch.h"

struct hpu_summariser {
    struct hpu_gatherer gatherer; /* The caller keeps its `arrival_ns`, and ends its frames. */
    /* A queue of shapes.h, with an entry for each record. The caller empties it. */
    struct hpu_buf words;
    /* Likewise a struct hpu_iop_times for each. Its span is -1 unless it is complete and has no
     * label. */
    struct hpu_buf spans;

    const struct hpu_analysis *analysis;
    struct hpu_observer observer, inner;
    struct hpu_stretch *stretch;
    struct hpu_iop_record previous;
    struct hpu_stats before;
    uint64_t position, lost, losses, clock_changes; /* Where the stretch began. */
    uint64_t watched_from;
    bool whole; /* It has seen the start of every IOp that the stretch may hold. */
};

/* Becomes the observer of an HPU stream's fold, which must not run once this is freed. */
struct hpu_summariser *hpu_summariser_new(struct hpu_analysis *analysis);
void hpu_summariser_free(struct hpu_summariser *summariser);

/* Must see each run of events between marks, before or after the fold does. */
void hpu_summariser_events(struct hpu_summariser *summariser, const void *events, size_t count);

bool hpu_summariser_is_full(const struct hpu_summariser *summariser);

/* Ends the stretch and starts the next. The caller gives it its offsets, its extent and its shapes,
 * and frees it. */
struct hpu_stretch *hpu_summariser_cut(struct hpu_summariser *summariser);
