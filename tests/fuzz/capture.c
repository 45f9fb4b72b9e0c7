/* The capture reader. Checksums would stop nearly every mutation at the door, so the input is also
 * made into a capture whose frames are edited before they are packed and sealed. */
#include "proto/columns.h"
#include "tests/fuzz/fuzz.h"

#define EDITS 8

struct plan {
    uint8_t record_type;
    struct edit {
        uint8_t frame, place[2], change;
    } edits[EDITS];
};

/* Appends the frame in `sealed` with the edits for frame `number`, and checksums to suit. */
static void tamper(const struct plan *plan, unsigned number, struct hpu_buf *sealed,
                   struct hpu_buf *out)
{
    struct hpu_frame *frame = (struct hpu_frame *)sealed->data;
    size_t plain_size = frame->plain_size, size = sizeof *frame + plain_size;
    uint8_t *open = hpu_alloc(size, 1);

    memcpy(open, frame, sizeof *frame);
    ZSTD_decompress(open + sizeof *frame, plain_size, frame + 1, frame->packed_size);
    for (const struct edit *edit = plan->edits; edit < plan->edits + EDITS; edit++)
        if (edit->frame % 8 == number)
            open[(size_t)(edit->place[0] | edit->place[1] << 8) % size] ^= edit->change;

    size_t room = ZSTD_compressBound(plain_size);
    uint8_t *packed = hpu_buf_reserve(out, sizeof *frame + room) + sizeof *frame;

    frame = (struct hpu_frame *)open;
    frame->packed_size = (uint32_t)ZSTD_compress(packed, room, frame + 1, plain_size, -5);
    frame->payload_hash = XXH3_64bits(packed, frame->packed_size);
    frame->header_hash = XXH3_64bits(frame, offsetof(struct hpu_frame, header_hash));
    hpu_buf_append(out, frame, sizeof *frame);
    out->size += frame->packed_size;
    sealed->size = 0;
    free(open);
}

static void build(const struct plan *plan, const void *records, size_t size, struct hpu_buf *out)
{
    static struct hpu_codec codec;
    uint8_t type = (uint8_t)(HPU_RECORD_EVENT + plan->record_type % (HPU_RECORD_TYPES - 1));
    size_t count = size / hpu_record_size(type);
    struct hpu_frame frame = {.type = HPU_FRAME_BEGIN, .record_type = type};
    struct hpu_buf sealed = {0}, map = {0}, marks = {0};
    struct hpu_map fields = hpu_pack_map(&map);

    codec.mode = plan->record_type / HPU_RECORD_TYPES % (HPU_PACK_QUICKLY + 1);
    hpu_map_text(fields, "stream", "fuzz");
    hpu_params_pack(fields, &hpu_default_params);
    hpu_frame_write_map(&codec, &frame, &map, &sealed);
    tamper(plan, 0, &sealed, out);

    hpu_frame_add_mark(&marks, 0,
                       &(struct hpu_mark){.kind = HPU_MARK_LABEL, .text = hpu_text_of("ADD")});
    hpu_frame_add_mark(&marks, count / 2, &(struct hpu_mark){HPU_MARK_LOSS, .count = 3});
    for (unsigned number = 1; number <= 2; number++) {
        frame.type = HPU_FRAME_RECORDS;
        frame.extent =
            (struct hpu_extent){.position = (number - 1) * count, .end_position = number * count};
        hpu_frame_write_records(&codec, &frame, records, &marks, &sealed);
        tamper(plan, number, &sealed, out);
    }

    frame.type = HPU_FRAME_END;
    frame.extent.position = map.size = 0;
    hpu_frame_write_map(&codec, &frame, &map, &sealed);
    tamper(plan, 3, &sealed, out);
    hpu_buf_fini(&sealed);
    hpu_buf_fini(&map);
    hpu_buf_fini(&marks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hpu_buf capture = {0};
    struct plan plan;

    fuzz_reader("capture", data, size);
    if (size < sizeof plan)
        return 0;
    /* Nothing writes event columns any more, so the input itself must stand for them. */
    hpu_columns_to_events(data + 1, size - 1 - HPU_COLUMNS_SLACK, (uint64_t[2 * 256]){0}, data[0]);
    size -= sizeof plan;
    memcpy(&plan, data + size, sizeof plan);
    build(&plan, data, size, &capture);
    fuzz_reader("capture", capture.data, capture.size);
    hpu_buf_fini(&capture);
    return 0;
}
