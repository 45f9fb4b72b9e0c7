/* Where the mockup's events go: a live stream, a file, or a file that stands in for a board's ring.
 */
#pragma once

#include "clients/common/pace.h"
#include "clients/mockup/encode.h"
#include "proto/params.h"

struct hpu_event_output {
    /* `label`, unless NULL or empty, names the IOp that starts with the first event. */
    int (*write)(struct hpu_event_output *output, const char *label, const struct hpu_event *events,
                 size_t count, struct hpu_error *err);
    /* Completes the output, unless the run was `abandoned`, and frees it either way. */
    int (*close)(struct hpu_event_output *output, bool abandoned, struct hpu_error *err);
};

/* These return NULL on failure. A stream borrows `pace`, and is dated if that is real time. The
 * events' times are `origin` ahead of the pace's. */
struct hpu_event_output *hpu_output_stream(const char *socket, const char *name,
                                           const struct hpu_params *params,
                                           const struct hpu_pace *pace, uint64_t origin,
                                           struct hpu_error *err);

/* A path of "-" is standard output. */
struct hpu_event_output *hpu_output_file(const char *path, enum hpu_record_layout encoding,
                                         struct hpu_error *err);

/* Starts at slot 0 and, like a board after a reset, clears nothing that the file already holds. */
struct hpu_event_output *hpu_output_ring(const char *path, enum hpu_record_layout layout,
                                         uint64_t size, struct hpu_error *err);
