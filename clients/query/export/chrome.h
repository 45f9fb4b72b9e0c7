/* Writes Chrome trace events. A stream is a process, and each lane of each track a thread. */
#pragma once

#include "base/json_writer.h"
#include "base/text_table.h"
#include "clients/query/export/job.h"

/* Slices of this category repeat time that others account for, and our reader knows it. */
#define HPU_CHROME_SUMMARY "hputrace.summary"

struct hpu_chrome {
    struct hpu_export *job;
    struct hpu_json_writer json;
    const struct hpu_export_stream *stream;
    struct hpu_scale microseconds;
    uint64_t pid, tid;       /* Of the latest slice. */
    uint64_t earlier_tracks; /* Of other processes: Perfetto wants no thread id twice. */
    struct hpu_text_table tracks;
    int64_t base_ns;                    /* Taken from times that are too large for a double. */
    int64_t lead_ns;                    /* Added to every time, since viewers drop those below 0. */
    struct hpu_chrome_cluster *cluster; /* NULL unless the streams are its boards. */
};

/* What to take from a time in nanoseconds, and from those near it. */
int64_t hpu_chrome_base(struct hpu_chrome *chrome, int64_t start);

/* Tracks are shown in the order of their first mention. */
uint32_t hpu_chrome_track(struct hpu_chrome *chrome, struct hpu_text name);

struct hpu_chrome_slice {
    uint32_t track;
    struct hpu_text name, category;
    int64_t start;
    uint64_t duration; /* HPU_NONE makes it an instant. */
    uint64_t depth;
    /* Its duration is rounded so that the track's total stays true. It has no children. */
    bool summed;
};

/* An event is a begin, any number of arguments, of which null ones are left out, and an end. */
int hpu_chrome_begin(struct hpu_chrome *chrome, const struct hpu_chrome_slice *slice,
                     struct hpu_error *err);
void hpu_chrome_begin_counter(struct hpu_chrome *chrome, const char *name, int64_t time);
void hpu_chrome_argument(struct hpu_chrome *chrome, const char *key, const struct hpu_value *value);
void hpu_chrome_time_argument(struct hpu_chrome *chrome, const char *key,
                              const struct hpu_value *value);
int hpu_chrome_end(struct hpu_chrome *chrome);

/* A whole event: the tail or the head of an arrow, on the slice that is there at that time. */
void hpu_chrome_arrow_end(struct hpu_chrome *chrome, uint64_t id, bool head, uint64_t tid,
                          int64_t time);

int hpu_chrome_write_hpu(struct hpu_chrome *chrome, struct hpu_error *err);
int hpu_chrome_write_spans(struct hpu_chrome *chrome, struct hpu_error *err);
