/* One object, a row to a line. An answer that breaks off leaves it open, so no parser takes it for
 * whole. */
#include <inttypes.h>

#include "clients/common/render/formats.h"
#include "clients/common/render/quote.h"

/* Each column's key with its punctuation, quoted once for all rows. */
struct keys {
    struct hpu_buf text;
    size_t offsets[HPU_COLUMN_LIMIT + 1];
};

static void put_string(struct hpu_buf *out, const char *before, const char *string)
{
    hpu_buf_puts(out, before);
    hpu_quote_json(out, hpu_text_of(string));
}

static void open_answer(struct hpu_buf *out, const struct hpu_heading *heading)
{
    const struct hpu_scale plain = {1, 1};
    const struct hpu_value stream = hpu_string(*heading->stream ? heading->stream : NULL);
    const struct hpu_value clock = heading->freq_mhz > 0 ? hpu_real(heading->freq_mhz) : hpu_null();

    hpu_buf_puts(out, "{\"schema\": 1, \"stream\": ");
    hpu_quote_json_value(out, &plain, &stream);
    hpu_buf_puts(out, ", \"freq_mhz\": ");
    hpu_quote_json_value(out, &plain, &clock);
    hpu_buf_puts(out, ",");
}

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    struct hpu_buf *out = &renderer->out;
    struct keys *keys = renderer->state = hpu_alloc(1, sizeof *keys);

    if (renderer->tables_shown == 1) {
        open_answer(out, heading);
    } else {
        put_string(out, renderer->tables_shown == 2 ? ",\n \"sections\": {\n " : ",\n ",
                   heading->name);
        hpu_buf_puts(out, ": {");
    }
    if (*heading->title) {
        put_string(out, "\n \"title\": ", heading->title);
        hpu_buf_puts(out, ",");
    }
    hpu_buf_puts(out, "\n \"columns\": [");
    for (size_t i = 0; i < heading->column_count; i++) {
        const struct hpu_column *column = &heading->columns[i];

        put_string(out, i ? ", {\"name\": " : "{\"name\": ", column->name);
        put_string(out, ", \"type\": ", hpu_column_type_name(column->type));
        if (renderer->scales[i].unit)
            put_string(out, ", \"unit\": ", renderer->scales[i].unit);
        hpu_buf_puts(out, "}");

        put_string(&keys->text, i ? ", " : "", column->name);
        hpu_buf_puts(&keys->text, ": ");
        keys->offsets[i + 1] = keys->text.size;
    }
    hpu_buf_puts(out, "],\n \"rows\": [");
}

static void row(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                const struct hpu_value *cells)
{
    struct hpu_buf *out = &renderer->out;
    const struct keys *keys = renderer->state;

    hpu_buf_append(out, ",", renderer->rows_shown > 0);
    hpu_buf_puts(out, "\n  {");
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_buf_append(out, keys->text.data + keys->offsets[i],
                       keys->offsets[i + 1] - keys->offsets[i]);
        hpu_quote_json_value(out, &renderer->scales[i], &cells[i]);
    }
    hpu_buf_puts(out, "}");
}

static void end(struct hpu_renderer *renderer, const struct hpu_table *table)
{
    struct hpu_buf *out = &renderer->out, units = {0};

    hpu_buf_puts(out, "],\n \"totals\": {");
    for (size_t i = 0; i < table->total_count; i++) {
        const struct hpu_total *total = &table->totals[i];
        const struct hpu_scale scale =
            hpu_render_scale(renderer, &table->heading, total->column.type);

        put_string(out, i ? ", " : "", total->column.name);
        hpu_buf_puts(out, ": ");
        hpu_quote_json_value(out, &scale, &total->value);
        if (scale.unit && hpu_heading_find(&table->heading, total->column.name) < 0) {
            put_string(&units, units.size ? ", " : "", total->column.name);
            put_string(&units, ": ", scale.unit);
        }
    }
    hpu_buf_puts(out, "}");
    if (units.size > 0)
        hpu_buf_printf(out, ",\n \"total_units\": {%s}", hpu_buf_text(&units));
    hpu_buf_append(out, "}", renderer->tables_shown > 1);
    hpu_buf_fini(&units);
}

static void release(void *state)
{
    hpu_buf_fini(&((struct keys *)state)->text);
    free(state);
}

static void finish(struct hpu_renderer *renderer)
{
    struct hpu_buf *out = &renderer->out;

    hpu_buf_append(out, "}", renderer->tables_shown > 1);
    hpu_buf_puts(out, ",\n \"warnings\": [");
    for (size_t i = 0; i < renderer->seen.warning_count; i++) {
        const struct hpu_warning *warning = &renderer->seen.warnings[i];

        put_string(out, i ? ",\n  {\"code\": " : "\n  {\"code\": ", warning->code);
        hpu_buf_printf(out, ", \"count\": %" PRIu64, warning->count);
        put_string(out, ", \"message\": ", warning->message);
        hpu_buf_puts(out, "}");
    }
    hpu_buf_puts(out, "]}\n");
}

const struct hpu_output_format hpu_output_json = {begin, row, end, release, finish};
