/* Reading captures, whole and damaged. */
#include "proto/frame.h"
#include "proto/span.h"
#include "tests/support/feeding.h"

SUITE(feed_capture);

#define FRAMES 3
#define PER_FRAME 20
#define FIRST 1000 /* Retention has taken what came before. */

struct capture {
    struct hpu_buf bytes;
    size_t ends[FRAMES + 1]; /* Of the BEGIN frame, and of each frame of records. */
};

static struct capture write_capture(enum hpu_record_type type, const void *records)
{
    struct hpu_frame frame = {.type = HPU_FRAME_BEGIN,
                              .record_type = (uint8_t)type,
                              .extent = {.position = FIRST, .end_position = FIRST}};
    struct hpu_buf map = {0}, marks = {0};
    struct hpu_map fields = hpu_pack_map(&map);
    struct hpu_codec codec = {0};
    struct capture capture = {0};

    hpu_map_text(fields, "stream", "fpga0");
    hpu_params_pack(fields, &(struct hpu_params){.freq_mhz = 350});
    hpu_frame_write_map(&codec, &frame, &map, &capture.bytes);
    capture.ends[0] = capture.bytes.size;
    hpu_frame_add_mark(&marks, 5,
                       &(struct hpu_mark){.kind = HPU_MARK_LABEL, .text = hpu_text_of("ADD")});
    hpu_frame_add_mark(&marks, PER_FRAME, &(struct hpu_mark){.kind = HPU_MARK_END});
    for (size_t i = 0; i < FRAMES; i++) {
        frame.type = HPU_FRAME_RECORDS;
        frame.extent = (struct hpu_extent){.position = FIRST + i * PER_FRAME,
                                           .end_position = FIRST + (i + 1) * PER_FRAME};
        hpu_frame_write_records(&codec, &frame,
                                (const char *)records + i * PER_FRAME * hpu_record_size(type),
                                &marks, &capture.bytes);
        capture.ends[i + 1] = capture.bytes.size;
    }
    frame.type = HPU_FRAME_END;
    frame.extent.position = FIRST;
    hpu_frame_write_map(&codec, &frame, &(struct hpu_buf){0}, &capture.bytes);
    hpu_codec_fini(&codec);
    hpu_buf_fini(&map);
    hpu_buf_fini(&marks);
    keep(capture.bytes.data, free);
    return capture;
}

Test(feed_capture, passes_on_the_name_parameters_records_and_marks)
{
    struct events events = {few_events().at, FRAMES * PER_FRAME};
    struct capture capture = write_capture(HPU_RECORD_EVENT, events.at);
    struct reading *reading = read_bytes(capture.bytes.data, capture.bytes.size);

    assert_read(reading, events, "");
    assert_same(reading->name, "fpga0");
    assert_same(hpu_buf_text(&reading->marks),
                "params@0=350 label@5=ADD label@25=ADD label@45=ADD ");
}

Test(feed_capture, holds_spans_too)
{
    struct hpu_span spans[FRAMES * PER_FRAME];

    for (uint32_t i = 0; i < HPU_COUNT(spans); i++)
        spans[i] = (struct hpu_span){.start = 100 * i, .duration = i, .name = i % 3};

    struct capture capture = write_capture(HPU_RECORD_CYCLE_SPAN, spans);
    struct reading *reading = read_bytes(capture.bytes.data, capture.bytes.size);

    cr_assert_eq(reading->type, HPU_RECORD_CYCLE_SPAN);
    cr_assert_eq(reading->records.size, sizeof spans);
    cr_assert_arr_eq(reading->records.data, spans, sizeof spans);
}

static size_t frames_before(const struct capture *capture, size_t offset)
{
    size_t count = 0;

    while (count <= FRAMES && capture->ends[count] <= offset)
        count++;
    return count;
}

Test(feed_capture, cut_at_any_byte_gives_its_whole_frames_and_a_warning)
{
    struct events events = few_events();
    struct capture capture = write_capture(HPU_RECORD_EVENT, events.at);

    for (size_t size = 0; size < capture.bytes.size; size++) {
        struct reading *reading = read_bytes(capture.bytes.data, size);
        size_t frames = frames_before(&capture, size);

        if (size == 1) /* Which is '[', and so an empty trace that was cut. */
            assert_read(reading, (struct events){0}, "truncated ");
        else if (frames == 0)
            cr_assert(reading->result < 0 && reading->events.count == 0, "cut at %zu", size);
        else
            assert_read(reading, (struct events){events.at, (frames - 1) * PER_FRAME},
                        "truncated ");
    }
}

Test(feed_capture, any_flipped_bit_costs_its_frame_and_is_reported)
{
    struct events events = few_events();
    struct capture capture = write_capture(HPU_RECORD_EVENT, events.at);
    struct hpu_event rest[FRAMES * PER_FRAME];

    for (size_t bit = 0; bit < 8 * capture.bytes.size; bit++) {
        size_t frame = frames_before(&capture, bit / 8), count = 0;
        const char *codes = frame == 0       ? "corrupt headless "
                            : frame > FRAMES ? "corrupt truncated "
                                             : "corrupt ";
        struct reading reading;

        for (size_t i = 0; i < HPU_COUNT(rest); i++)
            if (i / PER_FRAME + 1 != frame)
                rest[count++] = events.at[i];
        capture.bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        read_bytes_into(&reading, (struct hpu_feed){0}, capture.bytes.data, capture.bytes.size,
                        SIZE_MAX);
        capture.bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_read(&reading, (struct events){rest, count}, codes);
        if (reading.lost != HPU_COUNT(rest) - count)
            cr_assert_fail("bit %zu: %ju lost", bit, (uintmax_t)reading.lost);
        reading_fini(&reading);
    }
}

Test(feed_capture, a_frame_that_is_missing_or_repeated_is_reported)
{
    struct events events = {few_events().at, FRAMES * PER_FRAME};
    struct capture capture = write_capture(HPU_RECORD_EVENT, events.at);

    for (size_t resumed = 0; resumed <= 2; resumed += 2) {
        struct hpu_buf spliced = {0};

        hpu_buf_append(&spliced, capture.bytes.data, capture.ends[1]);
        hpu_buf_append(&spliced, capture.bytes.data + capture.ends[resumed],
                       capture.bytes.size - capture.ends[resumed]);

        struct reading *reading = read_bytes(keep(spliced.data, free), spliced.size);
        assert_same(hpu_buf_text(&reading->codes), "corrupt ");
        cr_assert_eq(reading->lost, resumed ? PER_FRAME : 0);
        cr_assert_eq(reading->events.count + reading->lost, events.count);
    }
}
