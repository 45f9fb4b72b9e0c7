/* Runs the feed's readers with no daemon, and makes traces for them with the mockup's encoder. */
#pragma once

#include "clients/feed/reader.h"
#include "clients/mockup/encode.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "tests/support/answer.h"

struct events {
    struct hpu_event *at;
    size_t count;
};

/* What a reader sent. */
struct reading {
    struct hpu_sink sink;
    int result;
    struct hpu_error err;
    struct hpu_buf records;
    struct events events; /* The same, if they are events. */
    enum hpu_record_type type;
    struct hpu_buf marks; /* As "label@0=ADD loss@17=2 break@30 ", by the records before each. */
    struct hpu_buf codes; /* Of the notes, as "truncated malformed ". */
    struct hpu_buf notes; /* Their texts, a line each. */
    char name[HPU_STREAM_NAME_SIZE];
    uint64_t lost;
};

/* `options` gives all of the feed but its sink. The caller ends it with reading_fini. */
void read_bytes_into(struct reading *reading, struct hpu_feed options, const void *bytes,
                     size_t size, size_t step);
void reading_fini(struct reading *reading);

/* These belong to the test. */
struct reading *read_bytes(const void *bytes, size_t size);
struct reading *read_bytes_with(struct hpu_feed options, const void *bytes, size_t size);
struct reading *read_string(const char *string);
struct reading *read_path(const char *path);

/* The read must have succeeded, with these events and notes of these codes. */
void assert_read(struct reading *reading, struct events expected, const char *codes);

/* A run of a generated workload. */
struct events model_events(struct hpu_model_config config, const char *name, uint64_t bits,
                           uint64_t iops);
struct hpu_text encode_events(struct events events, enum hpu_record_layout encoding);

/* Three IOps of a few dozen events that cross a wrap of the counter. */
struct events few_events(void);
