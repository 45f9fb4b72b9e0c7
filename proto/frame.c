#include "proto/frame.h"

#include <xxhash.h>

#include "proto/event_lists.h"

#define SMALL_PAYLOAD_BYTES (8 * HPU_KIB)
/* A shorter column does not pay for entropy tables of its own. */
#define OWN_BLOCK_BYTES 1024

static const uint8_t magic[] = {0x5b, 0x2a, 0x4d, 0x18, sizeof(struct hpu_frame) - 8, 0, 0, 0,
                                'H',  'P',  'U',  'C'};

struct hpu_draft {
    struct hpu_lists events;
    struct hpu_buf spans;
};

struct hpu_draft *hpu_draft_new(void)
{
    return hpu_alloc(1, sizeof(struct hpu_draft));
}

void hpu_draft_add(struct hpu_draft *draft, enum hpu_record_type type, const void *records,
                   size_t count)
{
    if (type == HPU_RECORD_EVENT)
        hpu_lists_add(&draft->events, records, count);
    else
        hpu_buf_append(&draft->spans, records, count * hpu_record_size(type));
}

void hpu_draft_clear(struct hpu_draft *draft)
{
    hpu_lists_clear(&draft->events, true);
    draft->spans.size = 0;
}

void hpu_draft_free(struct hpu_draft *draft)
{
    if (!draft)
        return;
    hpu_lists_clear(&draft->events, false);
    hpu_buf_fini(&draft->spans);
    hpu_free(draft);
}

void hpu_codec_fini(struct hpu_codec *codec)
{
    hpu_draft_free(codec->draft);
    ZSTD_freeCCtx(codec->packer);
    ZSTD_freeDCtx(codec->unpacker);
    hpu_buf_fini(&codec->plain);
    hpu_buf_fini(&codec->records);
    hpu_buf_fini(&codec->words);
    msgpack_unpacked_destroy(&codec->unpacked);
    hpu_meter_add(-codec->unpacked_bytes);
    *codec = (struct hpu_codec){0};
}

void hpu_extent_append(struct hpu_extent *whole, const struct hpu_extent *next)
{
    whole->end_position = next->end_position;
    whole->end_iops = next->end_iops;
    whole->wall_ns = HPU_MIN(whole->wall_ns, hpu_extent_earliest_ns(next));
    whole->end_wall_ns = HPU_MAX(whole->end_wall_ns, hpu_extent_latest_ns(next));
    whole->min_time = HPU_MIN(whole->min_time, next->min_time);
    whole->max_time = HPU_MAX(whole->max_time, next->max_time);
}

static uint64_t header_hash(const struct hpu_frame *frame)
{
    return XXH3_64bits(frame, offsetof(struct hpu_frame, header_hash));
}

static size_t size_of(const struct hpu_column_bytes *columns, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += columns[i].size;
    return size;
}

struct effort {
    int level, min_match, hash_log; /* 0 for the level's own. */
};

static const struct effort *effort_for(const struct hpu_codec *codec, enum hpu_texture texture)
{
    static const struct effort usual = {.level = 1}, long_runs = {.level = 1, .min_match = 7},
                               entropy = {.level = 1, .min_match = 7, .hash_log = 11},
                               none = {.level = -1000};

    if (texture == HPU_UNKNOWN_TEXTURE)
        return codec->mode == HPU_PACK_BARELY ? &none : &usual;
    if (texture == HPU_NOISY)
        return &entropy;
    return codec->mode < HPU_PACK_QUICKLY ? &long_runs : texture == HPU_DENSE ? &none : &entropy;
}

/* With room for the worst case, zstd fails only for lack of memory, which is fatal everywhere. */
static void compress(struct hpu_codec *codec, const struct hpu_column_bytes *columns, size_t count,
                     const struct effort *effort, struct hpu_buf *out)
{
    size_t plain_size = size_of(columns, count), room = ZSTD_compressBound(plain_size) + HPU_KIB;
    ZSTD_outBuffer packed = {hpu_buf_reserve(out, room), room, 0};

    if (plain_size == 0)
        return;
    if (!codec->packer && !(codec->packer = ZSTD_createCCtx()))
        abort();
    ZSTD_CCtx_setParameter(codec->packer, ZSTD_c_compressionLevel, effort->level);
    ZSTD_CCtx_setParameter(codec->packer, ZSTD_c_minMatch, effort->min_match);
    ZSTD_CCtx_setParameter(codec->packer, ZSTD_c_hashLog, effort->hash_log);
    ZSTD_CCtx_setParameter(codec->packer, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(codec->packer, plain_size);
    for (size_t i = 0; i < count; i++) {
        ZSTD_inBuffer column = {columns[i].data, columns[i].size, 0};
        ZSTD_EndDirective then = column.size < OWN_BLOCK_BYTES ? ZSTD_e_continue : ZSTD_e_flush;

        if (ZSTD_isError(ZSTD_compressStream2(codec->packer, &packed, &column,
                                              i + 1 == count ? ZSTD_e_end : then)))
            abort();
    }
    out->size += packed.pos;
}

/* zstd changes its effort only between frames of its own, so a payload may be several. */
static void compress_all(struct hpu_codec *codec, const struct hpu_columns *columns,
                         struct hpu_buf *out)
{
    const size_t size = size_of(columns->at, columns->count);
    const bool small = size < SMALL_PAYLOAD_BYTES;

    if (size == 0) /* Then there need be no codec. */
        return;
    for (size_t first = 0, end = 1; first < columns->count; first = end++) {
        const struct effort *effort =
            effort_for(codec, small ? HPU_UNKNOWN_TEXTURE : columns->at[first].texture);

        while (end < columns->count &&
               (small || effort_for(codec, columns->at[end].texture) == effort))
            end++;
        compress(codec, columns->at + first, end - first, effort, out);
    }
}

static void write_frame(struct hpu_codec *codec, struct hpu_frame *frame,
                        const struct hpu_columns *columns, struct hpu_buf *out)
{
    size_t header = out->size, payload = header + sizeof *frame;

    hpu_buf_append(out, frame, sizeof *frame);
    compress_all(codec, columns, out);

    memcpy(frame->magic, magic, sizeof magic);
    frame->version = frame->encoding == HPU_ENCODING_EVENT_LISTS ? 2 : 1;
    frame->record_size = (uint16_t)hpu_record_size(frame->record_type);
    frame->plain_size = (uint32_t)size_of(columns->at, columns->count);
    frame->packed_size = (uint32_t)(out->size - payload);
    frame->payload_hash = XXH3_64bits(out->data + payload, frame->packed_size);
    frame->header_hash = header_hash(frame);
    memcpy(out->data + header, frame, sizeof *frame);
}

/* `marks` is kept a whole MessagePack array, of maps that each say where they stand. */
void hpu_frame_add_mark(struct hpu_buf *marks, size_t index, const struct hpu_mark *mark)
{
    static const uint8_t empty_array32[] = {0xdd, 0, 0, 0, 0};

    if (marks->size == 0)
        hpu_buf_append(marks, empty_array32, sizeof empty_array32);
    for (uint8_t *digit = marks->data + 4; ++*digit == 0;)
        digit--;

    struct hpu_map map = hpu_pack_map(marks);
    hpu_map_text(map, "type", hpu_mark_type(mark->kind));
    hpu_map_uint(map, "at", index);
    hpu_mark_pack(map, mark);
}

static struct hpu_draft *empty_draft(struct hpu_codec *codec)
{
    if (!codec->draft)
        codec->draft = hpu_draft_new();
    hpu_draft_clear(codec->draft);
    return codec->draft;
}

void hpu_frame_write_draft(struct hpu_codec *codec, struct hpu_frame *frame,
                           struct hpu_draft *draft, const struct hpu_buf *marks,
                           struct hpu_buf *out)
{
    const size_t count = frame->extent.end_position - frame->extent.position;
    struct hpu_columns columns;

    if (!draft)
        draft = empty_draft(codec);
    if (frame->record_type != HPU_RECORD_EVENT) {
        frame->encoding = HPU_ENCODING_SPAN_PLANES;
        hpu_columns_from_spans(draft->spans.data, count, &codec->plain, &columns, &frame->extent);
    } else {
        frame->encoding = HPU_ENCODING_EVENT_LISTS;
        hpu_lists_to_columns(&draft->events, &codec->plain, &columns, &frame->extent);
    }
    columns.at[columns.count++] =
        (struct hpu_column_bytes){.data = marks->data, .size = marks->size};

    frame->marks_size = (uint32_t)marks->size;
    write_frame(codec, frame, &columns, out);
}

void hpu_frame_write_records(struct hpu_codec *codec, struct hpu_frame *frame, const void *records,
                             const struct hpu_buf *marks, struct hpu_buf *out)
{
    hpu_draft_add(empty_draft(codec), frame->record_type, records,
                  frame->extent.end_position - frame->extent.position);
    hpu_frame_write_draft(codec, frame, codec->draft, marks, out);
}

void hpu_frame_write_map(struct hpu_codec *codec, struct hpu_frame *frame,
                         const struct hpu_buf *map, struct hpu_buf *out)
{
    frame->encoding = HPU_ENCODING_NONE;
    frame->marks_size = 0;
    write_frame(codec, frame, &(struct hpu_columns){{{.data = map->data, .size = map->size}}, 1},
                out);
}

size_t hpu_frame_find(const uint8_t *bytes, size_t size)
{
    const uint8_t *found = size ? memmem(bytes, size, magic, sizeof magic) : NULL;

    return found ? (size_t)(found - bytes) : size;
}

int hpu_frame_read_header(const void *bytes, struct hpu_frame *frame, struct hpu_error *err)
{
    memcpy(frame, bytes, sizeof *frame);
    if (memcmp(frame->magic, magic, sizeof magic) != 0)
        return hpu_fail(err, "no frame starts here");
    if (frame->header_hash != header_hash(frame))
        return hpu_fail(err, "the frame's header fails its checksum");
    if (frame->version > HPU_CAPTURE_VERSION || frame->record_type >= HPU_RECORD_TYPES)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "written by a later release (format %u); this one reads format %d",
                           frame->version, HPU_CAPTURE_VERSION);

    uint64_t count = frame->extent.end_position - frame->extent.position;
    if (frame->record_type == HPU_RECORD_NONE ||
        frame->record_size != hpu_record_size(frame->record_type) ||
        frame->packed_size > HPU_FRAME_SIZE_LIMIT || frame->plain_size > HPU_FRAME_SIZE_LIMIT ||
        frame->marks_size > frame->plain_size ||
        frame->extent.end_position < frame->extent.position ||
        (frame->type == HPU_FRAME_RECORDS && count > HPU_FRAME_RECORD_BYTES / frame->record_size))
        return hpu_fail(err, "the frame's header gives impossible sizes");
    return 0;
}

/* In one step, into a buffer of the declared size: zstd then needs no window. */
static int decompress(struct hpu_codec *codec, const struct hpu_frame *frame, const void *payload,
                      struct hpu_error *err)
{
    uint8_t *plain = hpu_buf_reserve(&codec->plain, frame->plain_size + HPU_COLUMNS_SLACK);

    if (XXH3_64bits(payload, frame->packed_size) != frame->payload_hash)
        return hpu_fail(err, "the frame fails its checksum");
    if (!codec->unpacker && !(codec->unpacker = ZSTD_createDCtx()))
        return hpu_fail(err, "out of memory");
    if (ZSTD_decompressDCtx(codec->unpacker, plain, frame->plain_size, payload,
                            frame->packed_size) != frame->plain_size)
        return hpu_fail(err, "the frame does not unpack to its declared size");
    memset(plain + frame->plain_size, 0, HPU_COLUMNS_SLACK);
    return 0;
}

/* msgpack-c allocates for itself, many times the size of a large state. */
static int unpack(struct hpu_codec *codec, const uint8_t *bytes, size_t size, struct hpu_error *err)
{
    ptrdiff_t needed = (ptrdiff_t)hpu_unpacked_size(bytes, size);

    msgpack_unpacked_destroy(&codec->unpacked);
    hpu_meter_add(needed - codec->unpacked_bytes);
    codec->unpacked_bytes = needed;
    return hpu_unpack(&codec->unpacked, bytes, size, err);
}

static int read_marks(struct hpu_codec *codec, const uint8_t *bytes, size_t size,
                      struct hpu_content *content, struct hpu_error *err)
{
    uint64_t at = 0;

    if (unpack(codec, bytes, size, err) < 0)
        return -1;
    if (codec->unpacked.data.type != MSGPACK_OBJECT_ARRAY)
        return hpu_fail(err, "not an array");
    content->marks = codec->unpacked.data.via.array;
    for (size_t i = 0; i < content->marks.size; i++) {
        uint64_t previous = at;
        struct hpu_mark mark;

        if (hpu_get_uint(&content->marks.ptr[i], "at", &at, err) < 0 ||
            hpu_mark_unpack(&content->marks.ptr[i], &mark, err) < 0)
            return -1;
        if (at < previous || at > content->count)
            return hpu_fail(err, "out of order");
    }
    return 0;
}

static bool decode(struct hpu_codec *codec, const struct hpu_frame *frame, size_t size,
                   void *records, size_t count)
{
    const uint8_t *plain = codec->plain.data;

    if (frame->record_type != HPU_RECORD_EVENT)
        return frame->encoding == HPU_ENCODING_SPAN_PLANES &&
               hpu_columns_to_spans(plain, size, records, count);
    if (frame->encoding == HPU_ENCODING_EVENT_LISTS)
        return hpu_lists_to_events(plain, size, records, count, &codec->words);
    return frame->encoding == HPU_ENCODING_EVENT_COLUMNS &&
           hpu_columns_to_events(plain, size, records, count);
}

int hpu_frame_read_records(struct hpu_codec *codec, const struct hpu_frame *frame,
                           const void *payload, struct hpu_content *content, struct hpu_error *err)
{
    size_t count = frame->extent.end_position - frame->extent.position;
    size_t size = frame->plain_size - frame->marks_size;
    uint8_t *records = hpu_buf_reserve(&codec->records, count * frame->record_size);

    *content =
        (struct hpu_content){.records = records, .count = count, .record_size = frame->record_size};
    if (decompress(codec, frame, payload, err) < 0)
        return -1;
    if (!decode(codec, frame, size, records, count))
        return hpu_fail(err, "the frame's records are malformed");
    if (frame->marks_size > 0 &&
        read_marks(codec, codec->plain.data + size, frame->marks_size, content, err) < 0)
        return hpu_error_wrap(err, "the frame's marks");
    return 0;
}

int hpu_frame_read_map(struct hpu_codec *codec, const struct hpu_frame *frame, const void *payload,
                       const msgpack_object **map, struct hpu_error *err)
{
    if (decompress(codec, frame, payload, err) < 0 ||
        unpack(codec, codec->plain.data, frame->plain_size, err) < 0)
        return -1;
    *map = &codec->unpacked.data;
    return 0;
}

bool hpu_content_next(struct hpu_content *content, struct hpu_piece *piece)
{
    struct hpu_error checked_already;
    uint64_t end = content->count;

    /* A mark of a later release is passed over. */
    for (; content->next_mark < content->marks.size; end = content->count) {
        const msgpack_object *map = &content->marks.ptr[content->next_mark];

        end = content->next_record;
        hpu_get_uint(map, "at", &end, &checked_already);
        if (end > content->next_record)
            break;
        content->next_mark++;
        piece->count = 0;
        if (hpu_mark_unpack(map, &piece->mark, &checked_already) > 0)
            return true;
    }
    piece->records = content->records + content->next_record * content->record_size;
    piece->count = end - content->next_record;
    content->next_record = end;
    return piece->count > 0;
}
