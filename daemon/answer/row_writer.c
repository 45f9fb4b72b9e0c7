#include "daemon/answer/row_writer.h"

#include "proto/chunk.h"
#include "proto/message.h"

#define ROWS_MESSAGE_SIZE (64 * HPU_KIB)
#define CODE_LIMIT 65536 /* Many codes may stand for one text, so the dictionary is no bound. */

/* The codes of a column that have been spelt, each with its id in the dictionary. */
struct codes {
    hpu_speller *spell;
    struct hpu_hash_index index;
    struct known {
        uint64_t code;
        uint32_t id;
    } * known;
    size_t count, capacity;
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

static void forget(struct codes *codes)
{
    hpu_hash_index_fini(&codes->index);
    hpu_free(codes->known);
    *codes = (struct codes){.spell = codes->spell};
}

void hpu_row_writer_free(struct hpu_row_writer *writer)
{
    for (size_t i = 0; i < writer->column_count; i++)
        forget(&writer->codes[i]);
    hpu_chunk_fini(&writer->chunk);
    hpu_buf_fini(&writer->rows);
    hpu_free(writer);
}

void hpu_row_writer_spell(struct hpu_row_writer *writer, size_t column, hpu_speller *spell)
{
    writer->codes[column].spell = spell;
}

__attribute__((noinline)) static uint32_t learn(struct hpu_row_writer *writer, size_t column,
                                                uint64_t code)
{
    struct codes *codes = &writer->codes[column];
    char text[HPU_SPELLING_SIZE];
    const uint32_t id =
        hpu_chunk_intern(&writer->chunk, column, hpu_text_of(codes->spell(code, text)));

    hpu_hash_index_add(&codes->index, hpu_hash_pair(code, 0), (uint32_t)codes->count);
    HPU_APPEND(codes->known, codes->count, codes->capacity, (struct known){.code = code, .id = id});
    return id;
}

static uint32_t id_of(struct hpu_row_writer *writer, size_t column, uint64_t code)
{
    const struct codes *codes = &writer->codes[column];
    const uint32_t hash = hpu_hash_pair(code, 0);

    for (uint32_t at, probes = 0;
         (at = hpu_hash_index_next(&codes->index, hash, &probes)) != HPU_NO_ITEM;)
        if (codes->known[at].code == code)
            return codes->known[at].id;
    return learn(writer, column, code);
}

static bool add_to_chunk(struct hpu_row_writer *writer, const struct hpu_value *cells)
{
    struct hpu_chunk *chunk = &writer->chunk;
    struct hpu_array *arrays = chunk->columns;
    const size_t row = chunk->row_count++, count = writer->column_count;

    for (size_t i = 0; i < count; i++) {
        if (writer->codes[i].spell && cells[i].kind == HPU_UINT)
            hpu_array_put(&arrays[i], row, HPU_TEXT, id_of(writer, i, cells[i].uint));
        else
            hpu_array_put(&arrays[i], row, cells[i].kind, hpu_chunk_bits(chunk, i, &cells[i]));
    }
    return hpu_chunk_is_full(chunk);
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
    return writer->as_chunks ? add_to_chunk(writer, cells) : add_to_rows(writer, cells);
}

void hpu_row_writer_flush(struct hpu_row_writer *writer, struct hpu_buf *out)
{
    if (writer->row_count > 0) {
        hpu_message_list(out, "rows", "rows", &writer->rows, writer->row_count);
        writer->rows.size = writer->row_count = 0;
    } else if (writer->chunk.row_count > 0) {
        hpu_chunk_pack(out, &writer->chunk);
        hpu_chunk_clear(&writer->chunk);
        for (size_t i = 0; i < writer->column_count; i++)
            if (writer->chunk.columns[i].old_texts == 0 || writer->codes[i].count > CODE_LIMIT)
                forget(&writer->codes[i]);
    }
}
