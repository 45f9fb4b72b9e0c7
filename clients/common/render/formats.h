/* Between the renderer and its formats. */
#pragma once

#include "base/json_writer.h"
#include "clients/common/render/render.h"

struct hpu_renderer {
    struct hpu_style style;
    const struct hpu_output_format *format;
    struct hpu_buf out; /* Formats append; the renderer writes it out. */
    int fd;
    bool abandoned;

    /* Every heading and total so far, and the warnings. The last table is the current one. */
    struct hpu_result seen;
    bool showing;        /* The current table. */
    size_t tables_shown; /* The current one included. */
    uint64_t rows_shown; /* Of the current table. */
    struct hpu_scale scales[HPU_COLUMN_LIMIT];
    struct hpu_chunk gathered; /* Rows that came singly, for a format that takes chunks. */
    struct hpu_json_writer json;
    struct hpu_buf outline; /* Where the arrays format has `json` write instead of `out`. */
    void *state;            /* The format's own, from `begin` until `release`. */
};

/* For each table: begin, any number of rows, end, release. A format takes its rows either singly or
 * in chunks. The last two members may be NULL. */
struct hpu_output_format {
    void (*begin)(struct hpu_renderer *renderer, const struct hpu_heading *heading);
    void (*row)(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                const struct hpu_value *cells);
    void (*chunk)(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                  const struct hpu_chunk *chunk);
    void (*end)(struct hpu_renderer *renderer, const struct hpu_table *table);
    void (*release)(void *state);
    void (*finish)(struct hpu_renderer *renderer);
};

extern const struct hpu_output_format hpu_output_grid, hpu_output_json, hpu_output_csv,
    hpu_output_arrays;

/* What the JSON format writes before a table's rows. It leaves `state` alone. */
void hpu_render_json_heading(struct hpu_renderer *renderer, const struct hpu_heading *heading);

static inline struct hpu_scale hpu_render_scale(const struct hpu_renderer *renderer,
                                                const struct hpu_heading *heading,
                                                enum hpu_column_type type)
{
    return hpu_scale_for(type, renderer->style.unit, heading->freq_mhz);
}
