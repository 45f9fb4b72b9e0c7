/* A scan of an HPU stream, which passes on what the range selects: an event by its own time, a
 * batch by its first Retire, an IOp by its first event, and each of them by its IOp's number. */
#pragma once

#include "daemon/analysis/fold.h"
#include "daemon/replay/helpers.h"
#include "daemon/replay/query_scan.h"

#define HPU_LEAD_IOPS 20 /* More than a board's pool can hold. */

struct hpu_replay {
    struct hpu_scan scan; /* Its `context` and `is_busy` are the replay's. */
    const struct hpu_machine *machine;
    struct hpu_stats stats; /* Of what is selected. */

    /* The caller may set these before the run. */
    struct hpu_observer selected; /* IOps unfinished at the end come last, in order. */
    struct hpu_observer all;      /* Sees all that is replayed, before `selected` does. */
    /* Whether to read on though nothing selected is open. Gets `all.context`. */
    bool (*wants_more)(void *context);
    /* If the range is one IOp, `all` needs only the events near it, and the rest are hurried. */
    bool only_near;

    /* As the scan's own. They get `all.context`. */
    bool (*stretch)(void *context, const struct hpu_stretch *stretch);
    void (*step)(void *context, enum hpu_scan_step step);

    struct hpu_observer tap;
    double stats_mhz; /* During the run `stats` has the latest clock, and these the others. */
    struct hpu_earlier_clocks earlier;
};

void hpu_replay_init(struct hpu_replay *replay, struct hpu_query *query,
                     const struct hpu_view *view);
void hpu_replay_fini(struct hpu_replay *replay);

/* Lets summaries stand in for frames where they can, and else helpers with such twins. `stats` is
 * then all that is sure to be whole. It has the batches only if `scan.with_batches` is set. Without
 * `with_latencies` it leaves out the instructions, and is much quicker. */
void hpu_replay_take_summaries(struct hpu_replay *replay, bool with_latencies,
                               const struct hpu_twin_type *twin_type);

/* What every struct hpu_twin_type does for the replay's own part. */
void hpu_replay_init_twin(struct hpu_replay *twin, const struct hpu_replay *replay);
void hpu_replay_take_over(struct hpu_replay *replay, const struct hpu_replay *twin);

/* Adds the warnings that bear on what is selected. */
int hpu_replay_run(struct hpu_replay *replay, struct hpu_error *err);

/* For `scan.piece`: ends the run as soon as the answer takes no more rows. */
void hpu_replay_stop_when_full(void *replay, const struct hpu_piece *piece);

/* The statistics that the request asks for, with their warnings: the lifetime ones unless
 * hpu_query_narrows, else a replay's. NULL on failure. The caller finishes `replay` in any case. */
const struct hpu_stats *hpu_replay_stats(struct hpu_replay *replay, struct hpu_query *query,
                                         const struct hpu_view *view, struct hpu_error *err);

/* By which to retime what the fold has in hand. `stats` comes retimed already. */
static inline double hpu_replay_ratio(const struct hpu_replay *replay)
{
    const struct hpu_scan *scan = &replay->scan;

    return hpu_query_ratio(scan->query, scan->view, scan->analysis->params.freq_mhz);
}

/* Sets `*mhz` to the clock of the IOps that the query selects: 0 if there are none, and NAN if they
 * ran under several. */
int hpu_replay_find_clock(struct hpu_query *query, const struct hpu_view *view, double *mhz,
                          struct hpu_error *err);

/* Whether the event in hand, which has this time, is in range, IOps aside. */
bool hpu_replay_selects_time(const struct hpu_replay *replay, uint64_t time);
bool hpu_replay_selects_iop(const struct hpu_replay *replay, const struct hpu_iop *iop);
