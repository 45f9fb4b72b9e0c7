/* The capture format: a run of frames, each a fixed header and a zstd frame. The header is itself a
 * skippable zstd frame, so `zstd -t` and `zstd -d` accept a capture. docs/development/capture.md
 * has the layout.
 *
 * A capture, whether a segment of the store or an exported file, is a BEGIN frame, then RECORDS
 * frames with the daemon's STATE and CHECKPOINT frames among them, then an END frame. A reader
 * passes over types that it has no use for. */
#pragma once

#include <zstd.h>

#include "proto/mark.h"
#include "proto/record.h"

#define HPU_CAPTURE_VERSION 2               /* A frame has the lowest version that can hold it. */
#define HPU_FRAME_RECORD_BYTES HPU_MIB      /* The most that a frame's records come to. */
#define HPU_FRAME_SIZE_LIMIT (64 * HPU_MIB) /* Of a payload, packed or not. */

enum hpu_frame_type {
    HPU_FRAME_BEGIN = 1,  /* A map: stream, owner, and the parameters in force. */
    HPU_FRAME_RECORDS,    /* Records, and the marks among them. */
    HPU_FRAME_STATE,      /* A map: lifetime statistics, writers and a checkpoint. */
    HPU_FRAME_CHECKPOINT, /* A map: a checkpoint alone. */
    HPU_FRAME_END,        /* No payload; its extent covers the whole capture. */
    /* Maps that only the store has, in files beside its segments. */
    HPU_FRAME_SUMMARY,
    HPU_FRAME_LATENCIES,
    HPU_FRAME_PERIODS,
    HPU_FRAME_IOPS,
};

/* Where a run of records lies in its stream. Each pair is first and last, or before and after. */
struct hpu_extent {
    uint64_t position, end_position; /* Records of the stream that precede its start and end. */
    uint64_t iops, end_iops;         /* IOps begun. */
    uint64_t wall_ns, end_wall_ns;   /* Cover when it arrived, and when ties say that it ran. */
    uint64_t min_time, max_time;     /* Of its records; min is above max if there are none. */
};

/* The clock may have been set back between an extent's first record and its last. */
static inline uint64_t hpu_extent_earliest_ns(const struct hpu_extent *extent)
{
    return HPU_MIN(extent->wall_ns, extent->end_wall_ns);
}

static inline uint64_t hpu_extent_latest_ns(const struct hpu_extent *extent)
{
    return HPU_MAX(extent->wall_ns, extent->end_wall_ns);
}

/* An END frame's `sequence`, if its `wall_ns` is the earliest of all. 1.0.0 wrote the first. */
#define HPU_END_HAS_EARLIEST 1

struct hpu_frame {
    uint8_t magic[12]; /* Skippable frame, its length, "HPUC". */
    uint16_t version;
    uint8_t type;
    uint8_t record_type;
    uint16_t record_size;
    uint16_t encoding;
    uint32_t packed_size; /* The payload that follows the header, */
    uint32_t plain_size;  /* and what it unpacks to. */
    uint32_t marks_size;  /* The part of that, at its end, which holds marks. */
    struct hpu_extent extent;
    uint64_t writer, sequence; /* The last message that it holds. */
    uint64_t payload_hash;
    uint64_t header_hash;
};

_Static_assert(sizeof(struct hpu_frame) == 128, "the stored format");

enum hpu_packing_mode {
    HPU_PACK_TIGHTLY,
    HPU_PACK_QUICKLY,
    HPU_PACK_BARELY, /* For what is about to be removed. */
};

/* The records of a frame that is still to be written. Events are sorted into their lists as they
 * come, while they are in the cache, and then take under half the room. */
struct hpu_draft;

struct hpu_draft *hpu_draft_new(void);
void hpu_draft_add(struct hpu_draft *draft, enum hpu_record_type type, const void *records,
                   size_t count);
void hpu_draft_clear(struct hpu_draft *draft);
void hpu_draft_free(struct hpu_draft *draft); /* It may be NULL. */

/* Compression state and scratch space for one thread. All zeros is a new one. */
struct hpu_codec {
    enum hpu_packing_mode mode;
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    struct hpu_buf plain, records, words;
    struct hpu_draft *draft;
    msgpack_unpacked unpacked;
    ptrdiff_t unpacked_bytes; /* What that is counted as on the thread's meter. */
};

void hpu_codec_fini(struct hpu_codec *codec);

/* Grows `whole` to cover `next`, which follows it. */
void hpu_extent_append(struct hpu_extent *whole, const struct hpu_extent *next);

/* Writing. The caller sets the frame's type, record type, extent, writer and sequence; these set
 * the rest, the extent's times included, and append header and payload to `out`. */

/* Adds to `marks` one that precedes record number `index` of its frame. */
void hpu_frame_add_mark(struct hpu_buf *marks, size_t index, const struct hpu_mark *mark);
void hpu_frame_write_records(struct hpu_codec *codec, struct hpu_frame *frame, const void *records,
                             const struct hpu_buf *marks, struct hpu_buf *out);
/* `draft` is NULL if the frame has only marks. */
void hpu_frame_write_draft(struct hpu_codec *codec, struct hpu_frame *frame,
                           struct hpu_draft *draft, const struct hpu_buf *marks,
                           struct hpu_buf *out);
/* `map` is empty for an END frame. */
void hpu_frame_write_map(struct hpu_codec *codec, struct hpu_frame *frame,
                         const struct hpu_buf *map, struct hpu_buf *out);

/* Reading. */

/* The offset of the first thing in `bytes` that looks like a header, or `size` if there is none.
 * A capture has one at 0. */
size_t hpu_frame_find(const uint8_t *bytes, size_t size);

/* Checks the sizeof(struct hpu_frame) bytes of a header. The fault is LIMIT if it is intact but
 * from a later release. */
int hpu_frame_read_header(const void *bytes, struct hpu_frame *frame, struct hpu_error *err);

/* What a RECORDS frame holds. Borrows from the codec until its next use. */
struct hpu_content {
    const uint8_t *records;
    size_t count, record_size;
    msgpack_object_array marks;
    size_t next_record, next_mark;
};

/* One step through a frame: a mark if `count` is 0, else records. */
struct hpu_piece {
    const void *records;
    size_t count;
    struct hpu_mark mark;
};

/* Both verify the payload, so that a flipped bit is an error and never a wrong figure. */
int hpu_frame_read_records(struct hpu_codec *codec, const struct hpu_frame *frame,
                           const void *payload, struct hpu_content *content, struct hpu_error *err);
int hpu_frame_read_map(struct hpu_codec *codec, const struct hpu_frame *frame, const void *payload,
                       const msgpack_object **map, struct hpu_error *err);

/* Returns false after the last piece. */
bool hpu_content_next(struct hpu_content *content, struct hpu_piece *piece);
