/* Raw dumps of the trace ring, in layout P21, P28, B16 or W32. */
#include "clients/feed/events/binary.h"

#include <inttypes.h>
#include <unistd.h>

#include "clients/feed/events/timeline.h"

#define WIDEST 32

/* The length of the unwritten records that open the window, in steps that suit every layout. */
static size_t unwritten_prefix(const struct hpu_source *source)
{
    size_t size = 0;

    while (size + WIDEST <= source->size && hpu_layout_is_unwritten(source->data + size, WIDEST))
        size += WIDEST;
    return size;
}

static bool is_blank(const struct hpu_source *source)
{
    size_t prefix = unwritten_prefix(source);

    return source->size - prefix < WIDEST &&
           (prefix == source->size ||
            hpu_layout_is_unwritten(source->data + prefix, source->size - prefix));
}

static bool detect(const struct hpu_source *head)
{
    /* A few bytes from a pipe are too few to go by. */
    if (head->size < (head->ended ? 16 : 8 * WIDEST))
        return false;
    return hpu_layout_detect(head->data, head->size) != HPU_LAYOUTS || is_blank(head);
}

static int find_layout(struct hpu_source *source, enum hpu_layout *layout, struct hpu_error *err)
{
    do {
        hpu_source_consume(source, unwritten_prefix(source));
        if (hpu_source_fill(source, 8 * WIDEST, err) < 0 ||
            hpu_source_peek(source, HPU_HEAD_BYTES, err) < 0)
            return -1;
    } while (unwritten_prefix(source) > 0);

    *layout = is_blank(source) ? HPU_LAYOUT_B16 : hpu_layout_detect(source->data, source->size);
    if (*layout == HPU_LAYOUTS)
        return hpu_fail_as(
            err, HPU_FAULT_NOT_FOUND,
            "not a trace: its records fit none of the layouts P21, P28, B16 and W32");
    return 0;
}

/* A plain file shows at once whether it can be a wrapped ring, which spares holding it back. */
static void look_at_end(struct hpu_timeline *timeline, enum hpu_layout layout)
{
    const struct hpu_source *source = timeline->input->source;
    const struct hpu_origin *origin = source->origin;
    size_t stride = hpu_layout_stride(layout);
    struct hpu_decoder decoder = {.layout = layout};
    uint8_t record[WIDEST];

    if (source->below || !origin->seekable || origin->size < stride || origin->size % stride)
        return;
    timeline->exceeds_ring = origin->size / stride > HPU_RING_RECORDS;
    if (pread(origin->fd, record, stride, (off_t)(origin->size - stride)) == (ssize_t)stride)
        hpu_decode(&decoder, record, 1, &timeline->last);
}

struct dump {
    struct hpu_input *input;
    struct hpu_timeline *timeline;
    struct hpu_decoder decoder;
    uint64_t invalid;
};

static void pass_over(struct dump *dump, size_t stride)
{
    struct hpu_source *source = dump->input->source;

    if (!hpu_layout_is_unwritten(source->data, stride)) {
        dump->invalid++;
        hpu_timeline_lose(dump->timeline, 1);
        hpu_input_note(dump->input, "invalid-record", 1, source->offset,
                       "not a %s record; such records are skipped",
                       hpu_layout_name(dump->decoder.layout));
    }
    hpu_source_consume(source, stride);
}

static int read_all(struct dump *dump, struct hpu_error *err)
{
    struct hpu_source *source = dump->input->source;
    size_t stride = hpu_layout_stride(dump->decoder.layout), room;

    while (hpu_source_fill(source, stride, err) == 0) {
        if (source->size < stride)
            return 0;

        struct hpu_event *events = hpu_timeline_space(dump->timeline, &room);
        size_t count =
            hpu_decode(&dump->decoder, source->data, HPU_MIN(room, source->size / stride), events);

        hpu_source_consume(source, count * stride);
        if (count == 0)
            pass_over(dump, stride);
        else if (hpu_timeline_commit(dump->timeline, count, err) < 0)
            break;
    }
    return -1;
}

static int conclude(const struct dump *dump, struct hpu_error *err)
{
    const struct hpu_source *source = dump->input->source;

    if (dump->invalid > 0 && dump->timeline->total == 0)
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "none of its records is of layout %s",
                           hpu_layout_name(dump->decoder.layout));
    if (source->size > 0)
        hpu_input_note(dump->input, "truncated", 1, source->offset + source->size,
                       "the file is cut inside the record that starts at byte %" PRIu64,
                       source->offset);
    if (dump->timeline->total == 0 && source->offset > 0)
        hpu_input_note(dump->input, "unwritten", 1, HPU_NONE, "no record has been written");
    return 0;
}

int hpu_read_records(struct hpu_input *input, enum hpu_layout layout, struct hpu_error *err)
{
    if (layout == HPU_LAYOUTS && find_layout(input->source, &layout, err) < 0)
        return -1;

    struct dump dump = {.input = input,
                        .decoder = {.layout = layout, .sync_format = input->feed->sync_format}};

    dump.timeline = hpu_timeline_new(input, &dump.decoder);
    look_at_end(dump.timeline, layout);

    int result = read_all(&dump, err);
    return hpu_timeline_finish(dump.timeline, result < 0 ? result : conclude(&dump, err), err);
}

#define READER(name, detector, layout)                                     \
    static int read_##name(struct hpu_input *input, struct hpu_error *err) \
    {                                                                      \
        return hpu_read_records(input, layout, err);                       \
    }                                                                      \
    const struct hpu_reader hpu_##name##_reader = {#name, detector, read_##name}

READER(binary, detect, HPU_LAYOUTS);
READER(p21, NULL, HPU_LAYOUT_P21);
READER(p28, NULL, HPU_LAYOUT_P28);
READER(b16, NULL, HPU_LAYOUT_B16);
READER(w32, NULL, HPU_LAYOUT_W32);
