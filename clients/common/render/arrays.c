/* For the Python package, which wraps each column's bytes as they are. It is private to the two.
 *
 * The output is a series of records, each a line with a size, and then that many bytes of JSON.
 * The last is the answer in the JSON format, but with no rows; the first is as much of that as is
 * known before the rows. Each of the others is a chunk, with its `table`, counted from 0, its
 * `count` of rows, and in `arrays` these for each column:
 *
 *     kind      null; fixed, a whole number with `decimals`; real; boolean; text, a place in the
 *               dictionary; or mixed, for which `values` lists the cells as the JSON format does
 *     code      if present, the type of the array, as Python's struct spells it
 *     nulls     whether a byte for each row follows the array, which is 1 if it is null
 *     texts     what the column's dictionary gains; if `afresh`, it holds only null before that
 *
 * The arrays follow the chunk's JSON, in the machine's byte order. */
#include "clients/common/render/formats.h"
#include "clients/common/render/quote.h"

#define KIND(kind) (1u << (kind))

struct scratch {
    struct hpu_buf record, arrays, numbers;
};

static void put_record(struct hpu_renderer *renderer, const struct hpu_buf *json)
{
    hpu_buf_printf(&renderer->out, "%zu\n", json->size);
    hpu_buf_append(&renderer->out, json->data, json->size);
}

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    struct scratch *scratch = renderer->state = hpu_alloc(1, sizeof *scratch);

    renderer->json.out = &renderer->outline;
    hpu_render_json_heading(renderer, heading);
    if (renderer->tables_shown > 1)
        return;

    struct hpu_json_writer start = renderer->json;
    start.out = &scratch->record;
    hpu_buf_append(start.out, renderer->outline.data, renderer->outline.size);
    hpu_json_close_to(&start, 0);
    put_record(renderer, start.out);
}

HPU_INLINE void narrow(uint8_t *out, const int64_t *numbers, size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, &numbers[i], width);
}

/* In as few bytes each as will do. Returns their format. */
static const char *put_integers(struct hpu_buf *arrays, const int64_t *numbers, size_t count)
{
    uint8_t *out = hpu_buf_reserve(arrays, count * sizeof *numbers);
    int64_t bits = 0;

    for (size_t i = 0; i < count; i++)
        bits |= numbers[i] < 0 ? ~numbers[i] : numbers[i];

    const size_t width = bits <= INT8_MAX ? 1 : bits <= INT16_MAX ? 2 : bits <= INT32_MAX ? 4 : 8;
    arrays->size += count * width;
    switch (width) {
    case 1:
        narrow(out, numbers, count, 1);
        return "b";
    case 2:
        narrow(out, numbers, count, 2);
        return "h";
    case 4:
        narrow(out, numbers, count, 4);
        return "i";
    default:
        narrow(out, numbers, count, 8);
        return "q";
    }
}

static void put_reals(struct hpu_buf *arrays, const struct hpu_scale *scale,
                      const struct hpu_array *array, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        const struct hpu_value cell = hpu_array_cell(array, row);
        const double real = cell.kind == HPU_NULL ? 0 : hpu_scale_apply(scale, &cell);

        hpu_buf_append(arrays, &real, sizeof real);
    }
}

static void put_cells(struct hpu_json_writer *json, const struct hpu_scale *scale,
                      const struct hpu_array *array, size_t count)
{
    hpu_json_open_array(json, "values");
    for (size_t row = 0; row < count; row++) {
        const struct hpu_value cell = hpu_array_cell(array, row);

        hpu_quote_json_value(hpu_json_put(json, NULL), scale, &cell);
    }
    hpu_json_close(json);
}

static void put_texts(struct hpu_json_writer *json, const struct hpu_array *array)
{
    hpu_json_put_bool(json, "afresh", array->old_texts == 0);
    hpu_json_open_array(json, "texts");
    for (uint32_t id = array->old_texts + 1; id <= array->texts.count; id++)
        hpu_json_put_text(json, NULL, hpu_text_table_text(&array->texts, id));
    hpu_json_close(json);
}

static void put_array(struct hpu_json_writer *json, struct scratch *scratch,
                      const struct hpu_scale *scale, const struct hpu_array *array, size_t count)
{
    int64_t *figures = (int64_t *)hpu_buf_reserve(&scratch->numbers, count * sizeof *figures);
    const unsigned known = array->seen & ~KIND(HPU_NULL);
    const char *kind = "null", *format = NULL;

    if (known == KIND(HPU_TEXT)) {
        kind = "text";
        format = put_integers(&scratch->arrays, (const int64_t *)array->values, count);
    } else if (known == KIND(HPU_BOOL)) {
        kind = "boolean";
        put_integers(&scratch->arrays, (const int64_t *)array->values, count);
        format = "?";
    } else if (known == KIND(HPU_REAL)) {
        kind = "real";
        put_reals(&scratch->arrays, scale, array, count);
        format = "d";
    } else if (known && !(known & ~(KIND(HPU_UINT) | KIND(HPU_NEGATIVE))) &&
               hpu_scale_figures(scale, array, count, figures)) {
        kind = "fixed";
        format = put_integers(&scratch->arrays, figures, count);
    } else if (known) {
        kind = "mixed";
        put_cells(json, scale, array, count);
    }
    hpu_json_put_string(json, "kind", kind);
    hpu_json_put_uint(json, "decimals", scale->decimals);
    if (array->texts.count > array->old_texts)
        put_texts(json, array);
    if (!format)
        return;
    hpu_json_put_string(json, "code", format);
    hpu_json_put_bool(json, "nulls", array->seen != known);
    if (array->seen != known) {
        uint8_t *nulls = hpu_buf_reserve(&scratch->arrays, count);

        for (size_t row = 0; row < count; row++)
            nulls[row] = array->kinds[row] == HPU_NULL;
        scratch->arrays.size += count;
    }
}

static void put_chunk(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                      const struct hpu_chunk *chunk)
{
    struct scratch *scratch = renderer->state;
    struct hpu_json_writer json = {.out = &scratch->record};

    scratch->record.size = scratch->arrays.size = 0;
    hpu_json_open_object(&json, NULL);
    hpu_json_put_uint(&json, "table", renderer->tables_shown - 1);
    hpu_json_put_uint(&json, "count", chunk->row_count);
    hpu_json_open_array(&json, "arrays");
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_json_open_object(&json, NULL);
        put_array(&json, scratch, &renderer->scales[i], &chunk->columns[i], chunk->row_count);
        hpu_json_close(&json);
    }
    hpu_json_close_to(&json, 0);
    put_record(renderer, &scratch->record);
    hpu_buf_append(&renderer->out, scratch->arrays.data, scratch->arrays.size);
}

static void end(struct hpu_renderer *renderer, const struct hpu_table *table)
{
    hpu_output_json.end(renderer, table);
}

static void release(void *state)
{
    struct scratch *scratch = state;

    hpu_buf_fini(&scratch->record);
    hpu_buf_fini(&scratch->arrays);
    hpu_buf_fini(&scratch->numbers);
    hpu_free(scratch);
}

static void finish(struct hpu_renderer *renderer)
{
    hpu_output_json.finish(renderer);
    put_record(renderer, &renderer->outline);
}

const struct hpu_output_format hpu_output_arrays = {
    .begin = begin, .chunk = put_chunk, .end = end, .release = release, .finish = finish};
