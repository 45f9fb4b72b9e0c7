/* Some rows of a table, held and sent column by column. One struct serves all of a table's chunks
 * in turn, since its dictionaries last from one to the next. */
#pragma once

#include "base/text_table.h"
#include "proto/table.h"

/* One column. */
struct hpu_array {
    uint8_t *kinds;   /* An enum hpu_value_kind for each row. */
    uint64_t *values; /* The bits of a number, a text's id, or 0 for null. */
    unsigned seen;    /* A bit for each kind that occurs. */
    struct hpu_text_table texts;
    uint32_t old_texts; /* Ids up to this mean what they did in the last chunk. */
};

struct hpu_chunk {
    struct hpu_array *columns;
    size_t column_count;
    size_t row_count, row_capacity;
    size_t text_cost, new_text_cost; /* Roughly the bytes of all dictionaries, and their growth. */
};

/* For a table of at least one column. All zeros may be finished too. */
void hpu_chunk_init(struct hpu_chunk *chunk, size_t column_count);
void hpu_chunk_fini(struct hpu_chunk *chunk);

static inline struct hpu_value hpu_array_cell(const struct hpu_array *array, size_t row)
{
    const enum hpu_value_kind kind = array->kinds[row];
    const uint64_t bits = array->values[row];

    if (kind == HPU_TEXT)
        return (struct hpu_value){.kind = kind,
                                  .text = hpu_text_table_at(&array->texts, (uint32_t)bits)};
    return kind == HPU_BOOL ? hpu_bool(bits) : (struct hpu_value){.kind = kind, .uint = bits};
}

/* A cell for each column. Texts hold until the chunk changes. */
void hpu_chunk_row(const struct hpu_chunk *chunk, size_t row, struct hpu_value *cells);

/* Filling: add rows until it is full, use it, and clear it. */
void hpu_chunk_add(struct hpu_chunk *chunk, const struct hpu_value *cells);
bool hpu_chunk_is_full(const struct hpu_chunk *chunk);
/* Forgets the rows, and the dictionaries too once they are large. */
void hpu_chunk_clear(struct hpu_chunk *chunk);

/* Puts a text in a column's dictionary without looking whether it is there. Returns its id. */
uint32_t hpu_chunk_define(struct hpu_chunk *chunk, size_t column, struct hpu_text text);

/* Appends a whole `chunk` message. */
void hpu_chunk_pack(struct hpu_buf *buf, const struct hpu_chunk *chunk);
/* Replaces the rows with those of the table's next message. Further columns are ignored. */
int hpu_chunk_unpack(struct hpu_chunk *chunk, const msgpack_object *message, struct hpu_error *err);
