#include "clients/common/render/lines.h"

/* Copying so many bytes, a constant, is quicker than copying fewer. Sources have them to spare. */
#define SHORT 32

static void put_bytes(struct hpu_buf *out, const uint8_t *bytes, size_t size)
{
    if (HPU_UNLIKELY(size > SHORT)) {
        hpu_buf_append(out, bytes, size);
        return;
    }
    memcpy(hpu_buf_reserve(out, SHORT), bytes, SHORT);
    out->size += size;
}

static void quote_new_texts(const struct hpu_lines *lines, struct hpu_quoted *quoted,
                            const struct hpu_array *array)
{
    quoted->ends =
        hpu_grow(quoted->ends, &quoted->capacity, array->texts.count + 1, sizeof *quoted->ends);
    quoted->ends[0] = 0;
    quoted->texts.size = quoted->ends[array->old_texts];
    for (uint32_t id = array->old_texts + 1; id <= array->texts.count; id++) {
        lines->quote(lines, &quoted->texts, hpu_text_table_at(&array->texts, id));
        quoted->ends[id] = (uint32_t)quoted->texts.size;
    }
    hpu_buf_reserve(&quoted->texts, SHORT);
}

static void put_cell(const struct hpu_lines *lines, struct hpu_buf *out,
                     const struct hpu_scale *scale, const struct hpu_quoted *quoted,
                     enum hpu_value_kind kind, uint64_t bits)
{
    if (HPU_LIKELY(kind == HPU_UINT))
        hpu_scale_put_uint(out, scale, bits);
    else if (kind == HPU_TEXT)
        put_bytes(out, quoted->texts.data + quoted->ends[bits - 1],
                  quoted->ends[bits] - quoted->ends[bits - 1]);
    else if (kind == HPU_NULL)
        hpu_buf_append(out, lines->null.data, lines->null.size);
    else if (kind == HPU_BOOL)
        hpu_buf_puts(out, bits ? "true" : "false");
    else
        hpu_scale_put(out, scale, &(struct hpu_value){.kind = kind, .uint = bits});
}

void hpu_lines_put(struct hpu_lines *lines, struct hpu_buf *out, const struct hpu_scale *scales,
                   const struct hpu_chunk *chunk)
{
    for (size_t i = 0; i < chunk->column_count; i++) {
        quote_new_texts(lines, &lines->quoted[i], &chunk->columns[i]);
        hpu_buf_reserve(&lines->before[i], SHORT);
    }
    for (size_t row = 0; row < chunk->row_count; row++) {
        for (size_t i = 0; i < chunk->column_count; i++) {
            const struct hpu_array *array = &chunk->columns[i];

            put_bytes(out, lines->before[i].data, lines->before[i].size);
            put_cell(lines, out, &scales[i], &lines->quoted[i], array->kinds[row],
                     array->values[row]);
        }
        hpu_buf_append(out, lines->end.data, lines->end.size);
    }
}

void hpu_lines_free(void *state)
{
    struct hpu_lines *lines = state;

    for (size_t i = 0; i < HPU_COLUMN_LIMIT; i++) {
        hpu_buf_fini(&lines->before[i]);
        hpu_buf_fini(&lines->quoted[i].texts);
        hpu_free(lines->quoted[i].ends);
    }
    hpu_free(lines);
}
