#include "daemon/answer/row_writer.h"

#include "proto/chunk.h"
#include "proto/message.h"

#define ROWS_MESSAGE_SIZE (64 * HPU_KIB)
#define CACHED_CODES 1024
#define ROWS_AHEAD 16

struct codes {
    hpu_speller *spell;
    struct hpu_hash_index ids; /* In the column's dictionary, of those that have been spelt. */
};

struct hpu_row_writer {
    size_t column_count;
    bool as_chunks;
    struct hpu_chunk chunk;
    struct hpu_buf rows; /* Packed, */
    size_t row_count;    /* so many. */
    struct codes codes[];
};

struct hpu_row_writer *hpu_row_writer_new(size_t column_count, bool as_chunks)
{
    struct hpu_row_writer *writer =
        hpu_alloc(1, sizeof *writer + column_count * sizeof *writer->codes);

    writer->column_count = column_count;
    writer->as_chunks = as_chunks;
    if (as_chunks)
        hpu_chunk_init(&writer->chunk, column_count);
    return writer;
}

void hpu_row_writer_free(struct hpu_row_writer *writer)
{
    for (size_t i = 0; i < writer->column_count; i++)
        hpu_hash_index_fini(&writer->codes[i].ids);
    hpu_chunk_fini(&writer->chunk);
    hpu_buf_fini(&writer->rows);
    hpu_free(writer);
}

void hpu_row_writer_spell(struct hpu_row_writer *writer, size_t column, hpu_speller *spell)
{
    writer->codes[column].spell = spell;
}

/* No two codes have the same, so the index need not hold the codes. */
static uint32_t hash_of(uint32_t code)
{
    code = (code ^ (uint32_t)((uintptr_t)hpu_hash_seed >> 12)) * 0x9e3779b1;
    code = (code ^ code >> 15) * 0x85ebca6b;
    return code ^ code >> 16;
}

/* A whole column at once, so that the look-ups in a large index overlap. */
static void spell_column(struct hpu_chunk *chunk, size_t column, struct codes *codes)
{
    struct hpu_array *array = &chunk->columns[column];
    char text[HPU_SPELLING_SIZE];

    for (size_t row = 0; row < chunk->row_count; row++) {
        if (codes->ids.count > CACHED_CODES && row + ROWS_AHEAD < chunk->row_count)
            hpu_hash_index_prefetch(&codes->ids,
                                    hash_of((uint32_t)array->values[row + ROWS_AHEAD]));
        if (array->kinds[row] != HPU_UINT)
            continue;

        const uint32_t code = (uint32_t)array->values[row], hash = hash_of(code);
        uint32_t id = hpu_hash_index_next(&codes->ids, hash, &(uint32_t){0});
        if (HPU_UNLIKELY(id == HPU_NO_ITEM)) {
            id = hpu_chunk_define(chunk, column, hpu_text_of(codes->spell(code, text)));
            hpu_hash_index_add(&codes->ids, hash, id);
        }
        array->values[row] = id;
        array->kinds[row] = HPU_TEXT;
    }
    array->seen = (array->seen & ~(1U << HPU_UINT)) | 1U << HPU_TEXT;
}

static void flush_chunk(struct hpu_row_writer *writer, struct hpu_buf *out)
{
    struct hpu_chunk *chunk = &writer->chunk;

    for (size_t i = 0; i < writer->column_count; i++)
        if (writer->codes[i].spell && chunk->columns[i].seen & 1U << HPU_UINT)
            spell_column(chunk, i, &writer->codes[i]);
    hpu_chunk_pack(out, chunk);
    hpu_chunk_clear(chunk);
    for (size_t i = 0; i < writer->column_count; i++)
        if (chunk->columns[i].old_texts == 0)
            hpu_hash_index_fini(&writer->codes[i].ids);
}

static bool add_to_rows(struct hpu_row_writer *writer, const struct hpu_value *cells)
{
    char text[HPU_SPELLING_SIZE];

    hpu_pack_array(&writer->rows, writer->column_count);
    for (size_t i = 0; i < writer->column_count; i++) {
        const struct hpu_value cell = hpu_spelt(cells[i], writer->codes[i].spell, text);

        hpu_value_pack(&writer->rows, &cell);
    }
    writer->row_count++;
    return writer->rows.size >= ROWS_MESSAGE_SIZE;
}

bool hpu_row_writer_add(struct hpu_row_writer *writer, const struct hpu_value *cells)
{
    if (!writer->as_chunks)
        return add_to_rows(writer, cells);
    hpu_chunk_add(&writer->chunk, cells);
    return hpu_chunk_is_full(&writer->chunk);
}

void hpu_row_writer_flush(struct hpu_row_writer *writer, struct hpu_buf *out)
{
    if (writer->row_count > 0) {
        hpu_message_list(out, "rows", "rows", &writer->rows, writer->row_count);
        writer->rows.size = writer->row_count = 0;
    } else if (writer->chunk.row_count > 0) {
        flush_chunk(writer, out);
    }
}
