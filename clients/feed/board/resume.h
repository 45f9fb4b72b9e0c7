/* Which records of a ring its stream lacks, when a feed takes over from another. No I/O. */
#pragma once

#include "clients/feed/board/ring_diff.h"
#include "proto/ring_map.h"

/* Where a stream ends, as the daemon tells a feed that resumes it. */
struct hpu_stream_end {
    struct hpu_ring_map map; /* Of no slots if the last writer left none. */
    uint64_t time;           /* Of its latest event; 0 after a break. */
    struct hpu_tie tie;      /* In force. */
    uint64_t watched_ns;     /* The time of day up to which it is whole. */
};

struct hpu_ring_image {
    const struct hpu_ring_record *records;
    size_t slots;
    enum hpu_layout layout; /* HPU_LAYOUTS if it holds no trace. */
    size_t oldest;          /* Where the board seems to write next, */
    bool at_work;           /* and whether it was seen to. */
};

/* In the order in which the board wrote them. */
struct hpu_missing {
    bool joins;                          /* The stream's latest event is still there, just before */
    struct hpu_ring_run onward;          /* these. */
    bool reset;                          /* Then the board started again: */
    struct hpu_ring_run remains, latest; /* what is left of earlier runs, and the one in hand. */
    bool lapped;                         /* Or else all of the ring is new. */
};

struct hpu_missing hpu_find_missing(const struct hpu_stream_end *end,
                                    const struct hpu_ring_image *image);

/* Of an image whose records up to `head` have been sent. */
void hpu_map_ring(struct hpu_ring_map *map, const struct hpu_ring_image *image, size_t head);

/* The event in a slot, with the counter for its time. Returns false if it holds none. */
bool hpu_ring_event(const struct hpu_ring_image *image, size_t slot, struct hpu_event *event);
