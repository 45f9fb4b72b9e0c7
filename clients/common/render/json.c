/* One object, a row to a line. An answer that breaks off leaves it open, so no parser takes it for
 * whole. */
#include "clients/common/render/formats.h"
#include "clients/common/render/lines.h"
#include "clients/common/render/quote.h"

static void open_table(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    struct hpu_json_writer *json = &renderer->json;

    if (renderer->tables_shown == 1) {
        hpu_json_open_object(json, NULL);
        hpu_json_put_uint(json, "schema", 1);
        hpu_json_put_string(json, "stream", *heading->stream ? heading->stream : NULL);
        hpu_json_put_value(json, "freq_mhz",
                           heading->freq_mhz > 0 ? hpu_real(heading->freq_mhz) : hpu_null());
        return;
    }
    if (renderer->tables_shown == 2) {
        hpu_json_break(json, 1);
        hpu_json_open_object(json, "sections");
    }
    hpu_json_break(json, 1);
    hpu_json_put_key(json, hpu_text_of(heading->name));
    hpu_json_open_object(json, NULL);
}

static void quote(const struct hpu_lines *lines, struct hpu_buf *out, struct hpu_text text)
{
    (void)lines;
    hpu_json_quote(out, text);
}

/* Each line starts with the comma that ends the one before. */
static struct hpu_lines *lay_out_rows(const struct hpu_heading *heading)
{
    struct hpu_lines *lines = hpu_alloc(1, sizeof *lines);

    lines->end = hpu_text_of("}");
    lines->null = hpu_text_of("null");
    lines->quote = quote;
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_buf_puts(&lines->before[i], i > 0 ? ", " : ",\n  {");
        hpu_json_quote(&lines->before[i], hpu_text_of(heading->columns[i].name));
        hpu_buf_puts(&lines->before[i], ": ");
    }
    return lines;
}

void hpu_render_json_heading(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    struct hpu_json_writer *json = &renderer->json;

    open_table(renderer, heading);
    hpu_json_break(json, 1);
    if (*heading->title)
        hpu_json_put_string(json, "title", heading->title);
    hpu_json_break(json, 1);
    hpu_json_open_array(json, "columns");
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_json_open_object(json, NULL);
        hpu_json_put_string(json, "name", heading->columns[i].name);
        hpu_json_put_string(json, "type", hpu_column_type_name(heading->columns[i].type));
        if (renderer->scales[i].unit)
            hpu_json_put_string(json, "unit", renderer->scales[i].unit);
        hpu_json_close(json);
    }
    hpu_json_close(json);
    hpu_json_break(json, 1);
    hpu_json_open_array(json, "rows");
}

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    hpu_render_json_heading(renderer, heading);
    renderer->state = lay_out_rows(heading);
}

static void put_chunk(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                      const struct hpu_chunk *chunk)
{
    struct hpu_buf *out = &renderer->out;
    const size_t start = out->size;

    (void)heading;
    hpu_lines_put(renderer->state, out, renderer->scales, chunk);
    if (renderer->rows_shown == 0) /* The first has no line before it. */
        memmove(out->data + start, out->data + start + 1, --out->size - start);
}

/* Of the totals that have no column to give it. */
static void put_total_units(struct hpu_renderer *renderer, const struct hpu_table *table)
{
    struct hpu_json_writer *json = &renderer->json;
    const unsigned depth = json->depth;

    for (size_t i = 0; i < table->total_count; i++) {
        const struct hpu_column *total = &table->totals[i].column;
        const char *unit = hpu_render_scale(renderer, &table->heading, total->type).unit;

        if (!unit || hpu_heading_find(&table->heading, total->name) >= 0)
            continue;
        if (json->depth == depth) {
            hpu_json_break(json, 1);
            hpu_json_open_object(json, "total_units");
        }
        hpu_json_put_key(json, hpu_text_of(total->name));
        hpu_json_put_string(json, NULL, unit);
    }
    hpu_json_close_to(json, depth);
}

static void end(struct hpu_renderer *renderer, const struct hpu_table *table)
{
    struct hpu_json_writer *json = &renderer->json;

    hpu_json_close(json);
    hpu_json_break(json, 1);
    hpu_json_open_object(json, "totals");
    for (size_t i = 0; i < table->total_count; i++) {
        const struct hpu_total *total = &table->totals[i];
        const struct hpu_scale scale =
            hpu_render_scale(renderer, &table->heading, total->column.type);

        hpu_json_put_key(json, hpu_text_of(total->column.name));
        hpu_quote_json_value(hpu_json_put(json, NULL), &scale, &total->value);
    }
    hpu_json_close(json);
    put_total_units(renderer, table);
    if (renderer->tables_shown > 1)
        hpu_json_close(json);
}

static void finish(struct hpu_renderer *renderer)
{
    struct hpu_json_writer *json = &renderer->json;

    hpu_json_close_to(json, 1);
    hpu_json_break(json, 1);
    hpu_json_open_array(json, "warnings");
    for (size_t i = 0; i < renderer->seen.warning_count; i++) {
        const struct hpu_warning *warning = &renderer->seen.warnings[i];

        hpu_json_break(json, 2);
        hpu_json_open_object(json, NULL);
        hpu_json_put_string(json, "code", warning->code);
        hpu_json_put_uint(json, "count", warning->count);
        hpu_json_put_string(json, "message", warning->message);
        hpu_json_close(json);
    }
    hpu_json_close_to(json, 0);
    hpu_buf_puts(json->out, "\n");
}

const struct hpu_output_format hpu_output_json = {
    .begin = begin, .chunk = put_chunk, .end = end, .release = hpu_lines_free, .finish = finish};
