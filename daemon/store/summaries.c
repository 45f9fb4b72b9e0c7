#include "daemon/store/summaries.h"

/* Returns the position at its end, or HPU_NONE if it does not say. The size of one that is there
 * but cannot be opened is HPU_NONE too. */
static uint64_t measure_segment(struct hpu_summaries *summaries, const char *directory)
{
    struct hpu_segment segment;
    struct hpu_error err;
    uint64_t end_position = HPU_NONE;

    if (hpu_segment_open(&segment, directory, summaries->number, UINT64_MAX, &err) < 0)
        return summaries->segment_size = err.fault == HPU_FAULT_NOT_FOUND ? 0 : HPU_NONE;
    summaries->segment_size = segment.size;
    if (hpu_segment_summary(&segment)) {
        summaries->first_position = segment.frame.extent.position;
        end_position = segment.frame.extent.end_position;
    } else if (hpu_segment_next(&segment, &err) == HPU_SEGMENT_FRAME) {
        summaries->first_position = segment.frame.extent.position;
    }
    hpu_segment_close(&segment);
    return end_position;
}

void hpu_summaries_open(struct hpu_summaries *summaries, const char *directory, uint64_t number)
{
    struct hpu_segment *file = &summaries->file;
    const struct hpu_frame *frame = &file->frame;
    struct hpu_error ignored;

    hpu_summaries_close(summaries);
    summaries->number = number;

    /* In this order, the segment is never seen to be shorter than what is summarised. */
    const bool exists =
        hpu_segment_open_path(file, hpu_numbered_path(directory, number, HPU_SUMMARIES_SUFFIX),
                              UINT64_MAX, &ignored) == 0;
    const uint64_t end_position = measure_segment(summaries, directory);

    for (enum hpu_segment_step step; exists && (step = hpu_segment_next(file, &ignored));) {
        /* One that reaches past the segment is of frames that a crash took back, and one that
         * starts before it is of another segment. */
        if (step != HPU_SEGMENT_FRAME || frame->writer >= frame->sequence ||
            frame->sequence > summaries->segment_size ||
            frame->extent.position < summaries->first_position ||
            frame->extent.end_position > end_position) {
            summaries->damaged = true;
        } else if (frame->type == HPU_FRAME_SUMMARY)
            HPU_APPEND(summaries->stretches, summaries->count, summaries->capacity,
                       (struct hpu_listed_stretch){frame->writer, frame->sequence, file->offset,
                                                   frame->extent});
        if (step == HPU_SEGMENT_FAILED)
            break;
    }
    if (summaries->segment_size == HPU_NONE && summaries->count > 0) {
        summaries->first_position = summaries->stretches->extent.position;
        summaries->segment_size = summaries->stretches[summaries->count - 1].end;
    }
}

void hpu_summaries_close(struct hpu_summaries *summaries)
{
    if (summaries->number)
        hpu_segment_close(&summaries->file);
    hpu_free(summaries->stretches);
    *summaries = (struct hpu_summaries){0};
}

const struct hpu_listed_stretch *hpu_summaries_find(const struct hpu_summaries *summaries,
                                                    uint64_t offset)
{
    const struct hpu_listed_stretch *found = NULL;

    for (size_t i = 0; i < summaries->count; i++)
        if (summaries->stretches[i].end > offset &&
            (!found || summaries->stretches[i].begin < found->begin))
            found = &summaries->stretches[i];
    return found;
}

int hpu_summaries_load(struct hpu_summaries *summaries, const struct hpu_listed_stretch *listed,
                       unsigned parts, struct hpu_codec *codec, struct hpu_stretch *stretch,
                       struct hpu_error *err)
{
    struct hpu_segment *file = &summaries->file;
    const msgpack_object *map;

    file->next = listed->offset;
    for (enum hpu_stretch_part part = 0; parts >> part; part++) {
        if (hpu_segment_next(file, err) != HPU_SEGMENT_FRAME || file->frame.writer != listed->begin)
            return hpu_fail(err, "%s: a frame is missing", file->path);
        if (!(parts >> part & 1))
            continue;
        if (hpu_segment_map(file, codec, &map, err) < 0)
            return -1;
        if (hpu_stretch_read(stretch, part, &file->frame, map, err) < 0)
            return hpu_error_wrap(err, "%s", file->path);
    }
    return 0;
}
