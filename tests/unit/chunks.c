/* Chunks of columns: what is read is what was written, and no bytes can lead a reader astray. */
#include "base/random.h"
#include "proto/chunk.h"
#include "proto/message.h"
#include "tests/support/harness.h"

SUITE(chunks);

#define COLUMNS 7

static const char letters[] = "the quick brown fox jumps over the lazy dog";

/* Columns 0 to 3 need 1, 2, 4 and 8 bytes. Each text of column 4 is new, and 5 has few. */
static void make_row(uint64_t row, struct hpu_value cells[COLUMNS], char unique[200])
{
    uint64_t seed = row;
    const uint64_t noise = hpu_random(&seed);
    const struct hpu_value few = {HPU_TEXT, .text = {letters, noise % sizeof letters}};
    const struct hpu_value any[] = {hpu_uint(noise),     hpu_int((int64_t)noise),  hpu_null(), few,
                                    hpu_bool(noise & 1), hpu_real((double)row / 3)};

    for (unsigned i = 0; i < 4; i++)
        cells[i] = row % 5000 == 17 ? hpu_null() : hpu_uint(noise >> (64 - (8U << i)));
    snprintf(unique, 200, "%180llu", (unsigned long long)row);
    cells[4] = hpu_string(unique);
    cells[5] = few;
    cells[6] = any[hpu_random_below(&seed, HPU_COUNT(any))];
}

static bool same(struct hpu_value a, struct hpu_value b)
{
    if (a.kind != b.kind || a.kind == HPU_NULL)
        return a.kind == b.kind;
    if (a.kind == HPU_TEXT)
        return a.text.size == b.text.size && memcmp(a.text.data, b.text.data, a.text.size) == 0;
    return a.kind == HPU_BOOL ? a.boolean == b.boolean : a.uint == b.uint;
}

static int read_chunk(struct hpu_chunk *chunk, const struct hpu_buf *bytes)
{
    struct hpu_message message = {0};
    struct hpu_error err;
    const bool read =
        hpu_message_next(&message, bytes->data, bytes->size, HPU_MESSAGE_LIMIT, &err) == 1 &&
        hpu_chunk_unpack(chunk, message.body, &err) == 0;

    hpu_message_fini(&message);
    return read ? 0 : -1;
}

Test(chunks, carry_every_cell_with_bounded_dictionaries)
{
    enum { ROWS = 50000 };
    struct hpu_chunk sent, got;
    struct hpu_value cells[COLUMNS], read[COLUMNS];
    struct hpu_buf bytes = {0};
    uint64_t checked = 0, fresh_starts = 0, wrong = 0;
    char unique[200];

    hpu_chunk_init(&sent, COLUMNS);
    hpu_chunk_init(&got, COLUMNS);
    for (uint64_t row = 0; row < ROWS; row++) {
        make_row(row, cells, unique);
        hpu_chunk_add(&sent, cells);
        if (!hpu_chunk_is_full(&sent) && row + 1 < ROWS)
            continue;
        bytes.size = 0;
        hpu_chunk_pack(&bytes, &sent);
        hpu_chunk_clear(&sent);
        cr_assert_eq(read_chunk(&got, &bytes), 0);
        cr_assert_lt(got.columns[4].texts.texts.size, 9 * HPU_MIB);
        fresh_starts += got.columns[5].old_texts == 0;
        for (size_t i = 0; i < got.row_count; i++) {
            make_row(checked++, cells, unique);
            hpu_chunk_row(&got, i, read);
            for (size_t column = 0; column < COLUMNS; column++)
                wrong += !same(read[column], cells[column]);
        }
    }
    cr_assert(checked == ROWS && wrong == 0);
    cr_assert_eq(fresh_starts, 2); /* Ten MiB of texts, eight at a time. */
    hpu_chunk_fini(&sent);
    hpu_chunk_fini(&got);
    hpu_buf_fini(&bytes);
}

Test(chunks, a_damaged_one_is_refused_or_safe_to_read)
{
    struct hpu_value cells[COLUMNS];
    struct hpu_chunk chunk;
    struct hpu_buf bytes = {0};
    size_t refused = 0;
    char unique[200];

    hpu_chunk_init(&chunk, COLUMNS);
    for (uint64_t row = 15; row < 20; row++) {
        make_row(row, cells, unique);
        cells[4].text.size = 3;
        hpu_chunk_add(&chunk, cells);
    }
    hpu_chunk_pack(&bytes, &chunk);
    for (uint64_t round = 0, seed = 1; round < 5000; round++) {
        uint8_t *byte = &bytes.data[round % bytes.size];
        const uint8_t change = (uint8_t)(1 + hpu_random_below(&seed, 255));

        *byte ^= change;
        refused += read_chunk(&chunk, &bytes) < 0;
        for (size_t row = 0; row < chunk.row_count; row++) {
            hpu_chunk_row(&chunk, row, cells);
            for (size_t i = 0; i < COLUMNS; i++)
                cr_assert(cells[i].kind < HPU_TEXT ||
                          (cells[i].kind == HPU_TEXT && cells[i].text.size < bytes.size));
        }
        *byte ^= change;
    }
    cr_assert_gt(refused, 1000);
    hpu_chunk_fini(&chunk);
    hpu_buf_fini(&bytes);
}
