/* What every reader of HPU events writes to. It sends them on in blocks, oldest first: it rotates
 * the dump of a ring that has wrapped, and marks where events do not continue one another. */
#pragma once

#include "clients/common/spool.h"
#include "clients/feed/events/seam.h"
#include "clients/feed/input.h"

#define HPU_TIMELINE_EVENTS (4096 + HPU_SEAM_WINDOW)

struct hpu_timeline {
    /* The reader may set these before its first event. */
    bool simulated;        /* The events never were in a ring. */
    bool exceeds_ring;     /* There are known to be too many for one. */
    struct hpu_event last; /* The file's last event if that is known already, else of kind 0. */

    struct hpu_input *input;
    struct hpu_decoder *decoder; /* Borrowed. Its guess at the SYNC format may improve. */
    enum { HPU_TIMELINE_NEW, HPU_TIMELINE_HOLDING, HPU_TIMELINE_SENDING } state;
    uint64_t total;            /* Events from the reader. */
    uint64_t sent;             /* Events to the sink, */
    struct hpu_event previous; /* and the last of them; of kind 0 after a mark. */
    uint64_t pending_loss;     /* It is marked only if an event follows. */
    struct hpu_spool held;
    struct hpu_buf held_losses;
    size_t count;
    struct hpu_event events[HPU_TIMELINE_EVENTS];
};

/* The stream begins with the first block, or in hpu_timeline_finish. */
struct hpu_timeline *hpu_timeline_new(struct hpu_input *input, struct hpu_decoder *decoder);

/* Where the reader puts its next events; there is room for one at least. */
static inline struct hpu_event *hpu_timeline_space(struct hpu_timeline *timeline, size_t *room)
{
    *room = HPU_TIMELINE_EVENTS - timeline->count;
    return timeline->events + timeline->count;
}

/* Takes `count` events from that space. */
int hpu_timeline_commit(struct hpu_timeline *timeline, size_t count, struct hpu_error *err);

/* Says that `count` events are missing before the next one. */
static inline void hpu_timeline_lose(struct hpu_timeline *timeline, uint64_t count)
{
    timeline->pending_loss += count;
}

/* Takes the reader's result, sends what is left even after a failure, and frees the timeline.
 * Returns the outcome. */
int hpu_timeline_finish(struct hpu_timeline *timeline, int result, struct hpu_error *err);
