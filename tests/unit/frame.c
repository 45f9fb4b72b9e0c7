#include "proto/frame.h"
#include "base/random.h"
#include "proto/columns.h"
#include "tests/support/answer.h"
#include "tests/support/naive.h"

SUITE(frame);

static int read_back(struct hpu_codec *codec, const struct hpu_buf *bytes, struct hpu_frame *frame,
                     struct hpu_content *content)
{
    struct hpu_error err;

    if (hpu_frame_read_header(bytes->data, frame, &err) < 0)
        return -1;
    return hpu_frame_read_records(codec, frame, bytes->data + sizeof *frame, content, &err);
}

static void assert_round_trip(enum hpu_packing_mode mode, enum hpu_record_type type,
                              const void *records, size_t count)
{
    struct hpu_frame frame = {.type = HPU_FRAME_RECORDS,
                              .record_type = (uint8_t)type,
                              .extent = {.position = 7, .end_position = 7 + count}};
    struct hpu_codec codec = {.mode = mode};
    struct hpu_buf bytes = {0};
    struct hpu_content content = {0};
    uint64_t min = UINT64_MAX, max = 0, time;

    hpu_frame_write_records(&codec, &frame, records, &(struct hpu_buf){0}, &bytes);
    cr_assert_eq(read_back(&codec, &bytes, &frame, &content), 0);
    cr_assert(content.count == count && content.records &&
              memcmp(content.records, records, count * hpu_record_size(type)) == 0);
    for (size_t i = 0; type == HPU_RECORD_EVENT && i < count; i++) {
        time = ((const struct hpu_event *)records)[i].time;
        min = HPU_MIN(min, time), max = HPU_MAX(max, time);
    }
    cr_assert(type != HPU_RECORD_EVENT ||
              (frame.extent.min_time == min && frame.extent.max_time == max));
    hpu_codec_fini(&codec);
    hpu_buf_fini(&bytes);
}

Test(frame, any_records_come_back_unchanged)
{
    static uint64_t noise[8 * 300];

    for (uint64_t round = 0, seed = 1; round < 100; round++) {
        struct trace trace = random_trace(&seed, round % 2, hpu_random(&seed) >> 8);

        for (size_t i = 0; i < HPU_COUNT(noise); i++)
            noise[i] = hpu_random(&seed) >> hpu_random_below(&seed, 64);
        assert_round_trip(round % 3, HPU_RECORD_EVENT, trace.events, trace.count);
        assert_round_trip(round % 3, HPU_RECORD_EVENT, noise, round * 12);
        assert_round_trip(round % 3, HPU_RECORD_SPAN, noise, round * 3);
    }
}

Test(frame, marks_keep_their_places_and_every_flipped_bit_is_caught)
{
    struct hpu_event events[3] = {{.time = 1, .word = 2, .kind = HPU_ISSUE},
                                  {.time = 3, .word = 2, .kind = HPU_RETIRE},
                                  {.time = 5, .word = 6, .kind = HPU_REFILL}};
    struct hpu_frame frame = {
        .type = HPU_FRAME_RECORDS, .record_type = HPU_RECORD_EVENT, .extent = {.end_position = 3}};
    struct hpu_buf marks = {0}, bytes = {0}, seen = {0};
    struct hpu_codec codec = {0};
    struct hpu_content content;

    hpu_frame_add_mark(&marks, 0,
                       &(struct hpu_mark){.kind = HPU_MARK_LABEL, .text = hpu_text_of("a")});
    hpu_frame_add_mark(&marks, 2, &(struct hpu_mark){HPU_MARK_LOSS, .count = 9});
    hpu_frame_add_mark(&marks, 2, &(struct hpu_mark){.kind = HPU_MARK_BREAK});
    hpu_frame_add_mark(&marks, 3, &(struct hpu_mark){.kind = HPU_MARK_END});
    hpu_frame_write_records(&codec, &frame, events, &marks, &bytes);
    cr_assert_eq(read_back(&codec, &bytes, &frame, &content), 0);
    for (struct hpu_piece piece; hpu_content_next(&content, &piece);)
        hpu_buf_printf(&seen, "%s%zu ", piece.count ? "" : hpu_mark_type(piece.mark.kind),
                       piece.count ? piece.count : piece.mark.count);
    assert_same(hpu_buf_text(&seen), "label0 2 loss9 break0 1 end0 ");

    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        cr_assert_eq(read_back(&codec, &bytes, &frame, &content), -1, "bit %zu", bit);
        bytes.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    hpu_codec_fini(&codec);
    hpu_buf_fini(&marks);
    hpu_buf_fini(&bytes);
    hpu_buf_fini(&seen);
}

/* Worked out by hand from docs/development/capture.md. */
Test(frame, event_columns_are_laid_out_as_documented)
{
    static const uint8_t plain[16 + 4 + 2 + 4 + 8 + HPU_COLUMNS_SLACK] = {
        2,    0,    0, 0,    4, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0, /* Sizes. */
        0xe2, 0x84,                                              /* Tags. */
        0x34, 0x10,                                              /* Low. */
        0x12, 0,                                                 /* High. */
        0,    0x28, 0, 0x80,             /* Words: the second is predicted. */
        2,    0,    7, 0,    4, 0, 7, 0, /* Rest. */
    };
    const struct hpu_event expected[] = {
        {.time = 0x1234, .word = 0x80002800, .kind = HPU_ISSUE, .sync_id = 7},
        {.time = 0x1244, .word = 0x80002800, .kind = HPU_RETIRE, .sync_id = 7}};
    struct hpu_event events[2];

    cr_assert(hpu_columns_to_events(plain, sizeof plain - HPU_COLUMNS_SLACK, events, 2));
    cr_assert_arr_eq(events, expected, sizeof events);
}
