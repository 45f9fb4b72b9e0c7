/* All that the HPU did during one IOp's span, the work of other IOps included. */
#pragma once

#include "daemon/analysis/fold.h"
#include "daemon/explain/budget.h"
#include "daemon/explain/tracker.h"
#include "hpu/program/dataflow.h"

struct hpu_window_batch {
    struct hpu_batch batch;
    uint64_t iop;        /* That it counts for. */
    uint64_t own;        /* How many members are the window's IOp's. */
    uint64_t least_id;   /* Of its members; */
    uint64_t highest_id; /* 0 if none is known. */
    uint64_t silence;    /* How long nothing else had happened, or been under way, when it ended. */
};

struct hpu_window {
    const struct hpu_machine *machine; /* Borrowed while it fills. */
    uint64_t number;
    /* The position at which it began. A queued IOp with stale Refills starts before it shows
     * itself: the caller may then fill another window, having set this to the IOp's position. */
    uint64_t from;

    bool begun, ended, settled;
    bool too_large;    /* It stopped at HPU_INSTRUCTION_LIMIT. */
    bool shared;       /* Another IOp ran in it. */
    bool cut_short;    /* A PBS that was issued in it never retired. */
    bool misread;      /* Set by the caller if the events contradict the parameters. */
    bool ipip;         /* Likewise, if the PBS unit ran so; */
    bool timer_unseen; /* and if nothing says whether it did. */
    uint64_t early;    /* Instructions that were issued against a lock. */

    struct hpu_iop iop; /* Set once it has ended, and the next two once it is settled. */
    struct hpu_shape shape;
    struct hpu_budget budget;

    uint64_t first_id;
    struct hpu_life *lives; /* By id, from that one on. */
    size_t life_count, life_capacity;
    uint64_t *issued; /* The ids of the IOp's own, in Issue order, SYNCs included. */
    size_t issued_count, issued_capacity;
    struct hpu_window_batch *batches;
    size_t batch_count, batch_capacity;

    bool of_board; /* The events are a board's, or its model's, and not the simulator's. */

    uint64_t time, silence; /* Of the latest event, and of the open batch. */
    struct hpu_tracker *tracker;
    uint64_t spoilt_slots; /* A bit for each open IOp that lacks an Issue or a Retire; */
    bool spoilt;           /* and whether the window's own did, once it has ended. */
};

/* Returns what must observe the machine's fold, from the IOp's first event or before. */
struct hpu_observer hpu_window_init(struct hpu_window *window, const struct hpu_machine *machine,
                                    uint64_t number);
void hpu_window_fini(struct hpu_window *window);

/* Whether later events may still bear on it. */
bool hpu_window_is_open(const struct hpu_window *window);
/* There are no more events. */
void hpu_window_close(struct hpu_window *window);

/* NULL if it is outside the window. */
const struct hpu_life *hpu_window_life(const struct hpu_window *window, uint64_t id);

/* The IOp's instructions but its SYNCs, in Issue order, which the caller frees. NULL if some are
 * missing. */
uint32_t *hpu_window_words(const struct hpu_window *window);

/* Whether it counts for the IOp, holds one of its PBS, or waited or ran during its span. */
bool hpu_window_batch_is_in_span(const struct hpu_window *window,
                                 const struct hpu_window_batch *entry);

/* Whether the IOp is complete and has Retires, without which it cannot be explained. */
bool hpu_window_is_whole(const struct hpu_window *window);
