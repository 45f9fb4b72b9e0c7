/* What a board's ring held when its stream ended, so that the next feed can tell what is new in it.
 *
 * A feed sends a map when it starts, and whenever the board goes on at another place. Between two
 * maps the daemon writes each event into its own copy, which is therefore never ahead of the stream
 * or behind it, whoever is killed. */
#pragma once

#include "proto/mark.h"

#define HPU_RING_SAMPLES 4096

/* A sample is an odd hash of a record, or one of these. */
enum { HPU_SAMPLE_BLANK = 0, HPU_SAMPLE_UNKNOWN = 2 };

struct hpu_ring_map {
    uint64_t slots;
    uint64_t head; /* The slot of the next event, */
    bool adrift;   /* unless this is set. The map then follows only `behind`. */

    /* These three are a mark's `data`. */
    uint32_t behind, ahead;             /* The latest event, and what the head holds. */
    uint32_t samples[HPU_RING_SAMPLES]; /* Slot 0, and one in each stride from there. */
};

uint64_t hpu_ring_map_stride(uint64_t slots);
uint32_t hpu_ring_sample(const struct hpu_event *event);

/* `events` need not be aligned. */
void hpu_ring_map_advance(struct hpu_ring_map *map, const void *events, size_t count);

/* Borrows from the map. */
struct hpu_mark hpu_ring_map_mark(const struct hpu_ring_map *map);
/* Returns false if the mark holds no map. */
bool hpu_ring_map_read(struct hpu_ring_map *map, const struct hpu_mark *mark);
