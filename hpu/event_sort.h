/* The kernels that sort events into lists, for the fold and for the recorder. Which list comes next
 * is too irregular for a branch predictor, and appending one event at a time waits for the last
 * append, so these take eight or sixteen at a step.
 *
 * They work on a tile of events. An event's place is its offset there in bytes, and its entry is
 * that plus its class: 4 times its unit, plus its kind less HPU_REFILL, modulo 4. An unknown opcode
 * gets the unit of its neighbours. */
#pragma once

#include "hpu/event.h"

#define HPU_TILE_EVENTS 2048
#define HPU_CLASSES 16
#define HPU_LONG_STEP INT16_MAX
#define HPU_SORT_SLACK 64 /* Items past its end that any array here needs room for. */

struct hpu_classifying {
    /* Given. */
    const uint8_t *events; /* They need not be aligned. */
    size_t count;
    size_t place;          /* Of the first, */
    uint64_t time;         /* and the time of the one before it. */
    uint16_t usual_step;   /* At most HPU_LONG_STEP. */
    const uint32_t *rests; /* If set, an event's usual last four bytes, by its kind modulo 4. */

    /* For each event. A step is its time less the previous one's; if that is HPU_LONG_STEP or more,
     * modulo 2^64, it is given as any number that is. */
    uint16_t *entries, *steps;
    /* The indexes of the SYNCs, and of those with a longer step or other last bytes than usual. */
    uint16_t *unusual;
};

/* Returns how many are unusual. */
size_t hpu_events_classify(const struct hpu_classifying *job);

enum hpu_sort_key { HPU_BY_KIND = 0, HPU_BY_UNIT = 2 }; /* Where its bits lie in an entry. */

/* Appends each entry, less that part of its class, to one of four lists. */
void hpu_entries_sort(const uint16_t *entries, size_t count, enum hpu_sort_key key,
                      uint16_t *ends[4]);

/* Copies the numbers that are `least` or more, and returns their end. */
uint16_t *hpu_keep_at_least(const uint16_t *numbers, size_t count, uint16_t least, uint16_t *kept);
