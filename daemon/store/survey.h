/* What a stream's directory holds at start-up, from frame headers alone. */
#pragma once

#include "daemon/store/archive.h"

/* Records that lie between one segment's last whole frame and the next segment's first. */
struct hpu_gap {
    uint64_t segment;        /* Where they start to be missing. */
    uint64_t from, to;       /* Positions; `from` is HPU_NONE if nothing shows where they began. */
    uint64_t from_ns, to_ns; /* The times of the frames on either side; the first may be 0. */
    bool clean;              /* A disk that refused them would have left the same. */
};

struct hpu_survey {
    struct hpu_gap *gaps;
    size_t gap_count, gap_capacity;
    uint64_t *empty; /* Segments too short to hold a frame, which the archive is not given. */
    size_t empty_count, empty_capacity;
};

/* Adds the segments to a new archive. The caller finishes the zeroed `survey` in any case. */
int hpu_survey_take(struct hpu_survey *survey, struct hpu_archive *archive, struct hpu_error *err);
void hpu_survey_fini(struct hpu_survey *survey);
