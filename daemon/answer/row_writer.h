/* Gathers a table's rows into messages: chunks of columns, or rows for a client that wants those.
 */
#pragma once

#include "proto/table.h"

#define HPU_SPELLING_SIZE 80

/* Returns the text that a code stands for, which it may write into `out`. A chunk's message has
 * room for one column in which every row's text is new and of this size. */
typedef const char *hpu_speller(uint32_t code, char out[HPU_SPELLING_SIZE]);

/* A cell as it is shown: an integer is a code if there is a speller. */
static inline struct hpu_value hpu_spelt(struct hpu_value cell, hpu_speller *spell,
                                         char out[HPU_SPELLING_SIZE])
{
    return spell && cell.kind == HPU_UINT ? hpu_string(spell((uint32_t)cell.uint, out)) : cell;
}

struct hpu_row_writer;

struct hpu_row_writer *hpu_row_writer_new(size_t column_count, bool as_chunks);
void hpu_row_writer_free(struct hpu_row_writer *writer);

void hpu_row_writer_spell(struct hpu_row_writer *writer, size_t column, hpu_speller *spell);

/* Returns whether it must be flushed before the next. */
bool hpu_row_writer_add(struct hpu_row_writer *writer, const struct hpu_value *cells);
/* Appends a message, if it has any rows. */
void hpu_row_writer_flush(struct hpu_row_writer *writer, struct hpu_buf *out);
