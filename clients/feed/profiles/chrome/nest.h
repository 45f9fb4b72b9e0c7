/* Takes spans in order of start, the longer first, and sends them in order of end, a child before
 * its parent, with their depth and self time. All zeros but for `profile` is an empty one. */
#pragma once

#include "clients/feed/profiles/profile.h"

#define HPU_NEST_OPEN_LIMIT ((size_t)1 << 18) /* Spans under way at one time, on all tracks. */
#define HPU_NEST_DEPTH_LIMIT UINT16_MAX

struct hpu_nest {
    struct hpu_profile *profile; /* Borrowed. */
    /* Whether a crossing of these two needs no warning. May be NULL. */
    bool (*may_cross)(void *context, const struct hpu_span *a, const struct hpu_span *b);
    /* May change the role of a step that is about to be sent. May be NULL. */
    void (*end_step)(void *context, struct hpu_span *step);
    void *context;
    struct hpu_nest_node *nodes; /* Numbered from 1. */
    size_t node_count, node_capacity;
    uint32_t spare; /* The first of a list of unused nodes. */
    uint32_t *heap; /* The open ones. */
    size_t open_count, heap_capacity;
    struct hpu_by_name innermost; /* By thread. */
    uint64_t arrivals;
};

/* Spans nest by containment within a `thread`. With 0 for it they keep the depth and self time that
 * they come with. The span's end must fit 63 bits. */
int hpu_nest_add(struct hpu_nest *nest, const struct hpu_span *span, uint32_t thread,
                 struct hpu_error *err);
/* Warns that the span called `name` starts inside `other`, and `how` that is amiss. */
void hpu_note_overlap(struct hpu_profile *profile, uint32_t name, uint32_t other, uint32_t track,
                      const char *how);
#define HPU_OUTLASTS "and outlasts it"

/* Sends the spans that are still open, and flushes the profile. */
int hpu_nest_drain(struct hpu_nest *nest, struct hpu_error *err);
void hpu_nest_fini(struct hpu_nest *nest);
