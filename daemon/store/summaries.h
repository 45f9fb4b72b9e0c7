/* Reads the file of stretches that lies beside a segment. It is only ever a quicker way to what the
 * segment holds, so whatever is wrong with it, a reader can do without. */
#pragma once

#include "daemon/history/stretch.h"
#include "daemon/store/segment.h"

#define HPU_SUMMARIES_SUFFIX ".hpus"

struct hpu_summaries {
    uint64_t number;                       /* Of the segment; 0 while it is closed. */
    uint64_t segment_size, first_position; /* By the summaries, if the segment cannot be opened. */
    struct hpu_segment file;
    struct hpu_listed_stretch {
        uint64_t begin, end;
        uint64_t offset; /* In the file. */
        struct hpu_extent extent;
    } * stretches;
    size_t count, capacity;
    bool damaged;
};

/* Reads the headers. `summaries` is all zeros, or open on another segment. */
void hpu_summaries_open(struct hpu_summaries *summaries, const char *directory, uint64_t number);
void hpu_summaries_close(struct hpu_summaries *summaries);

/* The stretch that has this offset of the segment, or else the first after it; NULL if none. */
const struct hpu_listed_stretch *hpu_summaries_find(const struct hpu_summaries *summaries,
                                                    uint64_t offset);

/* `parts` has a bit for each enum hpu_stretch_part to read. The caller finishes the zeroed
 * `stretch` in any case. */
int hpu_summaries_load(struct hpu_summaries *summaries, const struct hpu_listed_stretch *listed,
                       unsigned parts, struct hpu_codec *codec, struct hpu_stretch *stretch,
                       struct hpu_error *err);
