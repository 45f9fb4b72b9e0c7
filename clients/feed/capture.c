/* hputrace's own captures, of any record type.
 *
 * Every frame has checksums and says which records of its stream it holds. A damaged frame is
 * therefore stepped over, and the next good one tells exactly how many records went with it. Only
 * an END frame shows that the file is whole. */
#include <inttypes.h>

#include "clients/feed/reader.h"
#include "proto/frame.h"

#define HEADER sizeof(struct hpu_frame)

struct capture {
    struct hpu_input *input;
    struct hpu_codec codec;
    enum hpu_record_type type; /* HPU_RECORD_NONE until the stream has begun. */
    uint64_t position;         /* Of the next record. */
    bool damaged;              /* Something was stepped over since the latest good frame. */
    bool ended;
};

static bool detect(const struct hpu_source *head)
{
    return hpu_frame_find(head->data, head->size) < head->size;
}

/* Leaves the source at the next thing that looks like a frame, or at its end. */
static int step_over(struct capture *capture, const char *cause, struct hpu_error *err)
{
    struct hpu_source *source = capture->input->source;

    hpu_input_note(capture->input, "corrupt", !capture->damaged, source->offset,
                   "%s; damaged frames are skipped", cause);
    capture->damaged = true;
    for (hpu_source_consume(source, 1);;) {
        size_t found = hpu_frame_find(source->data, source->size);

        if (found < source->size || source->ended) {
            hpu_source_consume(source, found);
            return 0;
        }
        hpu_source_consume(source, found - HPU_MIN(found, HEADER));
        if (hpu_source_fill(source, source->size + 1, err) < 0)
            return -1;
    }
}

static int begin(struct capture *capture, const struct hpu_frame *frame, const char *name,
                 struct hpu_error *err)
{
    capture->type = frame->record_type;
    capture->position = frame->extent.position;
    capture->damaged = capture->ended = false;
    return hpu_input_begin(capture->input, (struct hpu_target){.type = capture->type, .name = name},
                           err);
}

/* Accounts for whatever is missing before record `position` of a good frame. */
static int catch_up(struct capture *capture, const struct hpu_frame *frame, uint64_t position,
                    struct hpu_error *err)
{
    struct hpu_input *input = capture->input;

    if (capture->type != frame->record_type || capture->ended) {
        if (begin(capture, frame, NULL, err) < 0)
            return -1;
        hpu_input_note(input, "headless", 1, input->source->offset,
                       "the capture's start is missing, with its parameters and perhaps records");
    }

    uint64_t missing = position - HPU_MIN(position, capture->position);
    struct hpu_mark mark = {.kind = missing ? HPU_MARK_LOSS : HPU_MARK_BREAK, .count = missing};
    bool interrupted = missing > 0 || capture->damaged;

    if (missing > 0 && !capture->damaged)
        hpu_input_note(input, "corrupt", 1, input->source->offset,
                       "%" PRIu64 " records are missing before this frame", missing);
    capture->damaged = false;
    return interrupted ? hpu_input_mark(input, mark, err) : 0;
}

static void note_cut(const struct capture *capture, uint64_t offset)
{
    hpu_input_note(capture->input, "truncated", 1, offset,
                   "the capture has no end: it was cut, or is still being written");
}

/* These two return 1 if the frame is damaged, with the cause in `err`. */

static int read_begin(struct capture *capture, const struct hpu_frame *frame, const void *payload,
                      struct hpu_error *err)
{
    struct hpu_mark params = {.kind = HPU_MARK_PARAMS};
    char name[HPU_STREAM_NAME_SIZE] = "";
    const msgpack_object *map;

    if (hpu_frame_read_map(&capture->codec, frame, payload, &map, err) < 0 ||
        hpu_get_string(map, "stream", name, sizeof name, err) < 0 ||
        hpu_params_unpack(map, &params.params, err) < 0)
        return 1;
    if (capture->type && !capture->ended)
        note_cut(capture, capture->input->source->offset);
    /* The segments of one stream, joined end to end, go on without a break. */
    if (capture->type == frame->record_type && capture->position == frame->extent.position &&
        capture->position > 0 && !capture->damaged)
        capture->ended = false;
    else if (begin(capture, frame, *name ? name : NULL, err) < 0)
        return -1;
    return hpu_input_mark(capture->input, params, err);
}

static int read_records(struct capture *capture, const struct hpu_frame *frame, const void *payload,
                        struct hpu_error *err)
{
    struct hpu_content content;
    struct hpu_piece piece;

    if (hpu_frame_read_records(&capture->codec, frame, payload, &content, err) < 0)
        return 1;
    if (!capture->ended && frame->extent.position < capture->position) {
        hpu_error_set(err, HPU_FAULT_FAILED, "the frame repeats earlier records");
        return 1;
    }
    if (catch_up(capture, frame, frame->extent.position, err) < 0)
        return -1;
    capture->position = frame->extent.end_position;
    while (hpu_content_next(&content, &piece)) {
        if (piece.count == 0 && hpu_mark_is_local(&piece.mark))
            continue;
        if ((piece.count ? hpu_input_records(capture->input, piece.records, piece.count, err)
                         : hpu_input_mark(capture->input, piece.mark, err)) < 0)
            return -1;
    }
    return 0;
}

/* The source holds a header's worth of bytes. */
static int read_frame(struct capture *capture, struct hpu_error *err)
{
    struct hpu_source *source = capture->input->source;
    struct hpu_frame frame;

    if (hpu_frame_read_header(source->data, &frame, err) < 0)
        return err->fault == HPU_FAULT_LIMIT ? -1 : step_over(capture, err->message, err);

    size_t size = HEADER + frame.packed_size;
    if (frame.type == HPU_FRAME_END) {
        if (catch_up(capture, &frame, frame.extent.end_position, err) < 0)
            return -1;
        capture->position = frame.extent.end_position;
        capture->ended = true;
    }
    if (frame.type != HPU_FRAME_BEGIN && frame.type != HPU_FRAME_RECORDS)
        return hpu_source_skip(source, size, err);
    if (hpu_source_fill(source, size, err) < 0)
        return -1;
    if (source->size < size &&
        hpu_frame_find(source->data + 1, source->size - 1) + 1 == source->size) {
        capture->ended = false;
        return hpu_source_skip(source, size, err);
    }
    if (source->size < size)
        return step_over(capture, "the frame is cut short", err);

    int result = (frame.type == HPU_FRAME_BEGIN ? read_begin : read_records)(
        capture, &frame, source->data + HEADER, err);
    if (result > 0)
        return step_over(capture, err->message, err);
    hpu_source_consume(source, size);
    return result;
}

static int read_capture(struct hpu_input *input, struct hpu_error *err)
{
    struct capture capture = {.input = input};
    struct hpu_source *source = input->source;
    int result;

    do
        result = hpu_source_fill(source, HEADER, err);
    while (result == 0 && source->size >= HEADER && (result = read_frame(&capture, err)) == 0);
    hpu_codec_fini(&capture.codec);
    if (result < 0)
        return -1;
    if (!input->begun)
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                           "the capture ends at byte %" PRIu64 " without one whole frame",
                           source->offset + source->size);
    if (!capture.ended || source->size > 0)
        note_cut(&capture, source->offset + source->size);
    return 0;
}

const struct hpu_reader hpu_capture_reader = {"capture", detect, read_capture};
