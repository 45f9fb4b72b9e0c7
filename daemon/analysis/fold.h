/* The analysis of an HPU stream: events in, statistics out, in bounded state and constant time an
 * event. The result does not depend on where the blocks are cut. docs/figures.md has the rules. */
#pragma once

#include "daemon/analysis/activity.h"
#include "daemon/analysis/stats.h"

/* Room for the words that one IOp issues. */
struct hpu_issued {
    uint32_t *next, *end;
};

/* Sees what the statistics are made of. Arguments are borrowed for the call; any function may be
 * NULL. An `iop` is NULL where the trace does not tell whose an event is. */
struct hpu_observer {
    void *context;
    /* Every event, before it enters `iop`. `flight` is its instruction's, if that was issued and
     * this is its Issue, RdUnlock or Retire. */
    void (*event)(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                  const struct hpu_flight *flight);
    /* A batch has closed. Its members are the PBS Retires since the last one did. */
    void (*batch)(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop);
    /* An IOp's figures are final. Queued IOps may come out of order. */
    void (*iop)(void *context, const struct hpu_iop *iop);
    /* An Issue will get no Retire. */
    void (*dropped)(void *context, const struct hpu_flight *flight, const struct hpu_iop *iop);
    void (*anomaly)(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop);
    /* An inner SYNC shows that `from` is a part of `into`. See hpu_number_merged. */
    void (*merged)(void *context, const struct hpu_iop *into, const struct hpu_iop *from);
    void (*mark)(void *context, const struct hpu_mark *mark); /* Before it takes effect. */

    /* `event` may miss routine events, which keeps the fold quick. If `issued` is set, it has an
     * entry for each slot, and an Issue is missed only if its word has been put there. */
    bool hurried;
    struct hpu_issued *issued;
    bool without_latencies; /* The fold's statistics of instructions need not be whole. */
};

/* What becomes of an IOp's number when those two are merged: later ones close the gap. */
static inline uint64_t hpu_number_merged(uint64_t number, const struct hpu_iop *into,
                                         const struct hpu_iop *from)
{
    const uint64_t gone = HPU_MAX(into->number, from->number);

    if (number == gone)
        return HPU_MIN(into->number, from->number);
    return number - (number > gone && number != HPU_NONE);
}

struct hpu_fold {
    const struct hpu_params *params;     /* Borrowed. */
    const struct hpu_observer *observer; /* Borrowed; may be NULL. */
    /* If set, it is told of each anomaly, whoever the observer is. */
    void (*on_anomaly)(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop);
    void *anomaly_context;
    struct hpu_stats stats;
    struct hpu_activity activity;
    struct hpu_machine machine;
};

void hpu_fold_init(struct hpu_fold *fold, const struct hpu_params *params);
void hpu_fold_fini(struct hpu_fold *fold);

/* `events` need not be aligned. `position` counts the stream's events before them. */
void hpu_fold_events(struct hpu_fold *fold, uint64_t position, const void *events, size_t count);
void hpu_fold_mark(struct hpu_fold *fold, const struct hpu_mark *mark);
