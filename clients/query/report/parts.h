/* The files of a report, each written by a thread of its own. */
#pragma once

#include "clients/query/export/job.h"

#define HPU_PART_LIMIT 16

struct hpu_report_part {
    const char *name; /* Of its file. */
    hpu_export_writer *write;
    uint64_t expected_rows; /* For the progress bar. */
    bool deferred;          /* The caller adds to its file, and commits it. */
    const char *format;     /* If it is an export that nobody asked for: its name in --to. */
    struct hpu_export job;

    bool failed;   /* If set beforehand, it does not run. */
    bool left_out; /* It has failed only by being too large. */
    struct hpu_error error;
    uint64_t bytes;

    pthread_t thread;
    bool running;
};

/* Returns when all have ended. Meanwhile it draws a bar, if standard error is a terminal. */
void hpu_parts_run(struct hpu_report_part *parts, size_t count, uint64_t started_ns);

void hpu_part_commit(struct hpu_report_part *part);
