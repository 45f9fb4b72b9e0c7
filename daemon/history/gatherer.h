/* Watches a fold and makes a record of each IOp. It lets the fold keep its fast path, so that it
 * can watch ingest as well as a replay, and gives the same records in both. */
#pragma once

#include "daemon/analysis/fold.h"
#include "daemon/history/record.h"
#include "daemon/history/unclaimed.h"

struct hpu_gatherer {
    /* The caller sets these five, and leaves the rest zero. */
    const struct hpu_fold *fold;
    void *context;
    /* The record has no fingerprint yet. `words` is NULL if instructions are missing. */
    void (*settled)(void *context, struct hpu_iop_record *record, const uint32_t *words);
    uint64_t arrival_ns; /* Of the frame in hand. */
    /* If set, a record's `uses` cover only the cycles that this gives. */
    struct hpu_cycle_range (*window)(void *context, const struct hpu_iop_record *record);

    struct hpu_issued issued[HPU_IOP_SLOTS];
    struct hpu_open_iop {
        uint32_t *words; /* Up to `issued`. */
        bool spoilt;
        struct hpu_budget budget;
        bool budgeted; /* Its start is final, and `budget` has the batches since then. */
        uint64_t busy;
    } open[HPU_IOP_SLOTS];

    /* An IOp is settled once no batch can reach back into its span. These wait for that, in the
     * order in which they ended. */
    struct hpu_ended_iop {
        struct hpu_iop_record record;
        uint32_t *words; /* Owned. */
        bool claimed;    /* Its record has its uses. */
    } * ended;
    size_t ended_count, ended_capacity, ended_words;

    /* With stale Refills, the closed batches that may lie in the span of an IOp whose start is not
     * yet known. */
    struct hpu_batch *batches;
    size_t batch_count, batch_capacity;
    uint64_t kept_from; /* The position before which some may be missing. */

    uint64_t busy_until, busy_position; /* The latest end of an IOp. */

    struct hpu_unclaimed unclaimed;
    bool broken; /* Time may start again at the next event. */
};

struct hpu_observer hpu_gatherer_observer(struct hpu_gatherer *gatherer);

/* Call it after each frame, so that a record comes in the same frame however the fold got there. */
void hpu_gatherer_end_frame(struct hpu_gatherer *gatherer);
/* Gives up waiting for batches. */
void hpu_gatherer_settle_all(struct hpu_gatherer *gatherer);

/* The first position of the IOps that are open or not settled; `otherwise` if there are none. */
uint64_t hpu_gatherer_unsettled(const struct hpu_gatherer *gatherer, uint64_t otherwise);

/* Forgets all IOps and frees all memory: for the start, a jump of the fold, and the end. */
void hpu_gatherer_clear(struct hpu_gatherer *gatherer);

/* Appends all that bears on the records to come, between frames. Two gatherers of equal folds that
 * append the same bytes will go on alike. */
void hpu_gatherer_pack_state(const struct hpu_gatherer *gatherer, struct hpu_buf *state);
/* Exchanges that, and leaves each its own fold and callbacks. */
void hpu_gatherer_swap(struct hpu_gatherer *a, struct hpu_gatherer *b);
