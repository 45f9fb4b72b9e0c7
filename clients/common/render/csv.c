/* A header line and the rows, and nothing else that a CSV reader would trip over. */
#include "base/log.h"
#include "clients/common/render/formats.h"
#include "clients/common/render/lines.h"
#include "clients/common/render/quote.h"

static void quote(const struct hpu_lines *lines, struct hpu_buf *out, struct hpu_text text)
{
    hpu_quote_csv(out, text, lines->raw_text);
}

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    struct hpu_lines *lines = renderer->state = hpu_alloc(1, sizeof *lines);

    lines->end = hpu_text_of("\n");
    lines->quote = quote;
    lines->raw_text = renderer->style.raw_text;
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_buf_puts(&lines->before[i], i > 0 ? "," : "");
        quote(lines, &renderer->out, hpu_text_of(heading->columns[i].name));
        hpu_buf_append(&renderer->out, i + 1 < heading->column_count ? "," : "\n", 1);
    }
}

static void put_chunk(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                      const struct hpu_chunk *chunk)
{
    (void)heading;
    hpu_lines_put(renderer->state, &renderer->out, renderer->scales, chunk);
}

static void name_unconverted(const struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    const char *own = NULL;
    struct hpu_buf names = {0};

    for (size_t i = 0; i < heading->column_count; i++) {
        const char *unit = renderer->scales[i].unit;

        if (unit && strcmp(unit, hpu_time_unit_names[renderer->style.unit]) != 0) {
            hpu_buf_printf(&names, "%s%s", own ? ", " : "", heading->columns[i].name);
            own = unit;
        }
    }
    if (own)
        hpu_log("in %s, for lack of a clock: %s", own, hpu_buf_text(&names));
    hpu_buf_fini(&names);
}

/* The file has no place for its units, nor for the clock that its figures depend on. */
static void end(struct hpu_renderer *renderer, const struct hpu_table *table)
{
    name_unconverted(renderer, &table->heading);
    for (size_t i = 0; i < table->heading.column_count; i++) {
        if (renderer->scales[i].uses_clock) {
            hpu_log("times in %s at %.10g MHz", renderer->scales[i].unit, table->heading.freq_mhz);
            return;
        }
    }
}

const struct hpu_output_format hpu_output_csv = {
    .begin = begin, .chunk = put_chunk, .end = end, .release = hpu_lines_free};
