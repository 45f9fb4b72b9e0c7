/* A replay that gives each selected IOp with its name and fingerprint, or with its time budget too.
 */
#pragma once

#include "daemon/explain/budget.h"
#include "daemon/explain/iop_words.h"
#include "daemon/replay/replay.h"

struct hpu_iops_replay {
    /* The caller sets these, and leaves the rest zero. Either function may be NULL. */
    void *context;
    void (*ended)(void *context, const struct hpu_iop *iop, uint64_t fingerprint);
    /* Comes later: a batch of a queued IOp may close after the one before it has ended. */
    void (*budgeted)(void *context, const struct hpu_iop *iop, uint64_t fingerprint,
                     const struct hpu_budget *budget);

    struct hpu_replay replay;
    struct hpu_iop_words *words;
    struct hpu_account {
        struct hpu_iop iop;
        uint64_t fingerprint;
        struct hpu_budget budget;
    } * unsettled;
    size_t unsettled_count, unsettled_capacity;
    struct {
        uint64_t position;
        struct hpu_budget budget;
    } running[HPU_IOP_SLOTS];
};

int hpu_iops_replay_run(struct hpu_iops_replay *iops, struct hpu_query *query,
                        const struct hpu_view *view, struct hpu_error *err);
