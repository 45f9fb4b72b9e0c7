/* A stream's directory holds numbered segments, each a capture. This reads them. */
#pragma once

#include "proto/frame.h"

/* A byte of a stream's history. */
struct hpu_place {
    uint64_t segment;
    uint64_t offset;
};

static inline bool hpu_place_precedes(struct hpu_place place, struct hpu_place other)
{
    return place.segment != other.segment ? place.segment < other.segment
                                          : place.offset < other.offset;
}

/* The caller frees these. */
char *hpu_numbered_path(const char *directory, uint64_t number, const char *suffix);
char *hpu_segment_path(const char *directory, uint64_t number);

/* The numbers of the entries named NUMBER`suffix`, ascending. The caller frees `*numbers`. */
int hpu_list_numbered(const char *directory, const char *suffix, uint64_t **numbers, size_t *count,
                      struct hpu_error *err);

#define HPU_SEGMENT_SUFFIX ".hpuc"
#define HPU_OUTLIER_SUFFIX ".hpuo" /* A capture too; see outliers.h. */

struct hpu_segment {
    char *path;
    int fd;
    uint64_t size;
    uint64_t offset; /* Of `frame`. */
    uint64_t next;   /* Where the next one is looked for; the caller may move it. */
    struct hpu_frame frame;
    struct hpu_buf payload;
};

enum hpu_segment_step {
    HPU_SEGMENT_FAILED = -1, /* It cannot be read, or is from a later release. */
    HPU_SEGMENT_END,
    HPU_SEGMENT_FRAME,
    HPU_SEGMENT_DAMAGE, /* From `offset` to `next` there is no frame; `err` says why. */
    HPU_SEGMENT_TORN,   /* From `offset` on there is only the start of one. */
};

/* Reads no further than `limit` bytes. The fault is NOT_FOUND if the file is gone. */
int hpu_segment_open(struct hpu_segment *segment, const char *directory, uint64_t number,
                     uint64_t limit, struct hpu_error *err);
/* The same for any file of frames. Takes over `path`. */
int hpu_segment_open_path(struct hpu_segment *segment, char *path, uint64_t limit,
                          struct hpu_error *err);
void hpu_segment_close(struct hpu_segment *segment);

/* Reads only the header. */
enum hpu_segment_step hpu_segment_next(struct hpu_segment *segment, struct hpu_error *err);

/* Reads bytes into `payload`. */
int hpu_segment_read(struct hpu_segment *segment, uint64_t offset, size_t size,
                     struct hpu_error *err);

/* The current frame's content. The fault is PROTOCOL if it is damaged. */
int hpu_segment_records(struct hpu_segment *segment, struct hpu_codec *codec,
                        struct hpu_content *content, struct hpu_error *err);
int hpu_segment_map(struct hpu_segment *segment, struct hpu_codec *codec,
                    const msgpack_object **map, struct hpu_error *err);

/* Reads the END frame into `frame`. Returns false if the segment does not end in one. */
bool hpu_segment_summary(struct hpu_segment *segment);
