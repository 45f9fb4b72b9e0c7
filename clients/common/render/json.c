/* One object, a row to a line. An answer that breaks off leaves it open, so no parser takes it for
 * whole. */
#include "clients/common/render/formats.h"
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

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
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

static void row(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                const struct hpu_value *cells)
{
    struct hpu_json_writer *json = &renderer->json;

    hpu_json_break(json, 2);
    hpu_json_open_object(json, NULL);
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_json_put_key(json, hpu_text_of(heading->columns[i].name));
        hpu_quote_json_value(hpu_json_put(json, NULL), &renderer->scales[i], &cells[i]);
    }
    hpu_json_close(json);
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
    .begin = begin, .row = row, .end = end, .finish = finish};
