/* What the fuzz targets share: running a reader into a sink that checks its manners. */
#pragma once

#include <assert.h>
#include <xxhash.h>

#include "base/random.h"
#include "clients/feed/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct fuzz_sink {
    struct hpu_sink sink;
    enum hpu_record_type type;
    uint64_t digest; /* Of the records, however they were grouped. */
};

static inline int fuzz_begin(struct hpu_sink *sink, const struct hpu_target *target,
                             struct hpu_error *err)
{
    (void)err;
    assert(target->type > HPU_RECORD_NONE && target->type < HPU_RECORD_TYPES);
    HPU_OWNER(sink, struct fuzz_sink, sink)->type = target->type;
    return 0;
}

static inline int fuzz_records(struct hpu_sink *sink, const void *records, size_t count,
                               struct hpu_error *err)
{
    struct fuzz_sink *self = HPU_OWNER(sink, struct fuzz_sink, sink);
    size_t size = hpu_record_size(self->type);
    uint8_t record[256];

    (void)err;
    assert(self->type != HPU_RECORD_NONE && size <= sizeof record);
    for (size_t i = 0; i < count; i++) {
        memcpy(record, (const char *)records + i * size, size); /* The sanitizer sees this. */
        self->digest = XXH3_64bits_withSeed(record, size, self->digest);
    }
    return 0;
}

static inline int fuzz_mark(struct hpu_sink *sink, const struct hpu_mark *mark,
                            struct hpu_error *err)
{
    struct hpu_buf packed = {0};

    (void)err;
    assert(HPU_OWNER(sink, struct fuzz_sink, sink)->type != HPU_RECORD_NONE);
    assert(mark->kind < HPU_MARK_END);
    hpu_mark_pack(hpu_pack_map(&packed), mark);
    hpu_buf_fini(&packed);
    return 0;
}

/* Reads the bytes, `step` at a time, in the named format or "auto". Returns the records' digest. */
static inline uint64_t fuzz_read(const char *format, const uint8_t *data, size_t size, size_t step)
{
    struct fuzz_sink sink = {.sink = {fuzz_begin, fuzz_records, fuzz_mark}};
    struct hpu_feed feed = {.sink = &sink.sink};
    struct hpu_error err = {0};
    int known = hpu_parse_input_format(format, &feed.format, &err);

    assert(known == 0);
    if (hpu_feed_source(&feed, "ADD.json", hpu_source_of_memory(data, size, step), &err) < 0)
        assert(strncmp(err.message, "ADD.json: ", 10) == 0);
    return sink.digest;
}

/* The records must not depend on how the bytes arrive. Compressed input is left to its own target,
 * since a little of it can take any time. */
static inline int fuzz_reader(const char *format, const uint8_t *data, size_t size)
{
    if (size > 0 && (data[0] == 0x1f || data[0] == 0x28 || (size > 1 && data[1] == 0x2a)))
        return 0;

    uint64_t at_once = fuzz_read(format, data, size, SIZE_MAX);
    uint64_t piecemeal = fuzz_read(format, data, size, 1 + hpu_mix64(size) % 200);

    assert(at_once == piecemeal);
    return 0;
}
