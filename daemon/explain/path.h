/* The critical path: back from an IOp's SYNC, through whichever constraint ended last. */
#pragma once

#include "daemon/explain/window.h"

enum hpu_leg_kind {
    HPU_LEG_COMPUTE,  /* A PBS's batch runs. */
    HPU_LEG_TIMEOUT,  /* It is ready, and waits for the timer. */
    HPU_LEG_READ,     /* A PBS reads its source. */
    HPU_LEG_SERVICE,  /* Another unit is at work. */
    HPU_LEG_DISPATCH, /* Nothing holds the instruction but the scheduler. */
    HPU_LEG_REFILL,   /* It has yet to enter the pool. */
    HPU_LEG_UNKNOWN,  /* Events are missing. */
    HPU_LEG_KINDS,
};

struct hpu_leg {
    uint64_t start, duration;
    enum hpu_leg_kind kind;
    const struct hpu_life *life; /* The window's; NULL for an unknown leg. */
};

/* Legs of one kind that ran the same table or opcode. */
struct hpu_leg_group {
    enum hpu_leg_kind kind;
    const struct hpu_life *example; /* NULL for the kinds that are not divided. */
    uint64_t count, time;
    uint64_t queued; /* The part of `time` that is in other IOps' instructions. */
};

struct hpu_path {
    struct hpu_leg *legs; /* In order of time, end to end, and none empty. */
    size_t count, capacity;
    struct hpu_leg_group *groups; /* The longest first. */
    size_t group_count;
};

const char *hpu_leg_kind_name(enum hpu_leg_kind kind);

/* Empty unless the window is whole. */
struct hpu_path hpu_path_find(const struct hpu_window *window);
void hpu_path_fini(struct hpu_path *path);
