/* The direct writing and reading of rows, against msgpack-c. */
#include "base/random.h"
#include "proto/table.h"
#include "tests/support/harness.h"

SUITE(rows);

static struct hpu_value random_cell(uint64_t *seed)
{
    static const char letters[(1 << 16) + 1] = "some text";
    const uint64_t edge = (UINT64_C(1) << hpu_random_below(seed, 64)) - hpu_random_below(seed, 2);
    const size_t size = (1U << hpu_random_below(seed, 17)) - hpu_random_below(seed, 2);
    const struct hpu_value kinds[] = {
        hpu_uint(edge),     hpu_int((int64_t)~edge),    hpu_null(),
        hpu_bool(edge & 1), hpu_real((double)edge / 3), {HPU_TEXT, .text = {letters, size}},
    };

    return kinds[hpu_random_below(seed, HPU_COUNT(kinds))];
}

static struct hpu_buf pack_by_library(const struct hpu_value *cells, size_t count)
{
    struct hpu_buf bytes = {0};

    hpu_pack_array(&bytes, count);
    for (size_t i = 0; i < count; i++)
        hpu_value_pack(&bytes, &cells[i]);
    return bytes;
}

static void assert_bytes(struct hpu_buf got, const struct hpu_buf *expected)
{
    cr_assert(got.size == expected->size && memcmp(got.data, expected->data, got.size) == 0);
    hpu_buf_fini(&got);
}

Test(rows, are_written_and_read_as_the_library_does)
{
    for (uint64_t round = 0, seed = 1; round < 600; round++) {
        const size_t count = round % 20;
        struct hpu_value cells[HPU_COLUMN_LIMIT] = {0}, read[HPU_COLUMN_LIMIT];
        struct hpu_buf ours = {0};

        for (size_t i = 0; i < count; i++)
            cells[i] = random_cell(&seed);

        struct hpu_buf bytes = pack_by_library(cells, count);
        const uint8_t *end = bytes.data + bytes.size;

        hpu_row_pack(&ours, cells, count);
        assert_bytes(ours, &bytes);
        cr_assert_eq(hpu_row_read(bytes.data, end, read, count), end);
        assert_bytes(pack_by_library(read, count), &bytes);
        cr_assert_null(hpu_row_read(bytes.data, end, read, count + 1));
        cr_assert_null(
            hpu_row_read(bytes.data, end - 1 - seed % HPU_MIN(bytes.size, 12), read, count));
        hpu_buf_fini(&bytes);
    }
}

Test(rows, whatever_is_read_directly_means_the_same_to_the_library)
{
    msgpack_unpacked unpacked = {0};
    struct hpu_error err;
    size_t accepted = 0;

    for (uint64_t round = 0, seed = 2; round < 20000; round++) {
        const uint64_t noise[] = {0x91 | round % 256 << 8 | hpu_random(&seed) << 16,
                                  hpu_random(&seed)};
        const size_t size = 1 + hpu_random_below(&seed, sizeof noise);
        uint8_t *bytes = memcpy(hpu_alloc(size, 1), noise, size);
        struct hpu_value ours;
        const uint8_t *end = hpu_row_read(bytes, bytes + size, &ours, 1);

        if (end) {
            cr_assert_eq(hpu_unpack(&unpacked, bytes, (size_t)(end - bytes), &err), 0);

            const struct hpu_value theirs = hpu_value_unpack(unpacked.data.via.array.ptr);
            struct hpu_buf expected = pack_by_library(&theirs, 1);

            assert_bytes(pack_by_library(&ours, 1), &expected);
            hpu_buf_fini(&expected);
            accepted++;
        }
        free(bytes);
    }
    cr_assert_gt(accepted, 1000);
    msgpack_unpacked_destroy(&unpacked);
}
