/* A header line and the rows, and nothing else that a CSV reader would trip over. */
#include "base/log.h"
#include "clients/common/render/formats.h"
#include "clients/common/render/quote.h"

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    for (size_t i = 0; i < heading->column_count; i++) {
        hpu_quote_csv(&renderer->out, hpu_text_of(heading->columns[i].name),
                      renderer->style.raw_text);
        hpu_buf_append(&renderer->out, i + 1 < heading->column_count ? "," : "\n", 1);
    }
}

static void row(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                const struct hpu_value *cells)
{
    struct hpu_buf *out = &renderer->out;

    for (size_t i = 0; i < heading->column_count; i++) {
        if (cells[i].kind == HPU_TEXT)
            hpu_quote_csv(out, cells[i].text, renderer->style.raw_text);
        else if (cells[i].kind == HPU_BOOL)
            hpu_buf_puts(out, cells[i].boolean ? "true" : "false");
        else if (cells[i].kind != HPU_NULL)
            hpu_scale_put(out, &renderer->scales[i], &cells[i]);
        hpu_buf_append(out, i + 1 < heading->column_count ? "," : "\n", 1);
    }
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

const struct hpu_output_format hpu_output_csv = {.begin = begin, .row = row, .end = end};
