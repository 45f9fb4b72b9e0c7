/* Aligned tables, plain or in Markdown.
 *
 * The first rows are held back and decide the widths and decimals. Later ones go straight out, and
 * widen a column if they must. A short table that is wider than the terminal is cut into panels,
 * one below the other, each of which repeats the columns that name a row. On a terminal, long
 * names are shortened. */
#include <stdio.h>

#include "clients/common/render/cell.h"
#include "clients/common/render/formats.h"
#include "clients/common/render/shorten.h"

#define HELD_ROWS 4096
#define PANEL_ROWS 100
#define GAP 2
#define WIDEST_PADDING 120 /* One very long name does not widen every other row. */
#define NARROWEST_NAME 32
#define USUAL_COLUMNS 120 /* Of a terminal that does not tell. */
#define LABEL_SIZE (HPU_COLUMN_NAME_SIZE + 16)

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

struct grid {
    struct hpu_result held;
    bool flowing; /* The held rows are out. */
    bool markdown;
    const char *unit; /* Of the first time column; another unit shows beside its column's name. */
    struct hpu_cell_form forms[HPU_COLUMN_LIMIT];
    size_t widths[HPU_COLUMN_LIMIT];
    char labels[HPU_COLUMN_LIMIT][LABEL_SIZE];
    struct hpu_value header[HPU_COLUMN_LIMIT], footer[HPU_COLUMN_LIMIT];
    bool has_footer;
    size_t panel[HPU_COLUMN_LIMIT], panel_size;        /* The columns being printed. */
    struct hpu_shortener shorteners[HPU_COLUMN_LIMIT]; /* In use if it has a width. */
    struct hpu_buf cell;
};

enum line { HEADER, BODY, FOOTER };

static void paint(struct hpu_renderer *renderer, const char *code)
{
    if (renderer->style.terminal.colour)
        hpu_buf_puts(&renderer->out, code);
}

static void repeat(struct hpu_buf *out, char c, size_t count)
{
    memset(hpu_buf_reserve(out, count), c, count);
    out->size += count;
}

static bool is_picture(const struct hpu_cell_form *form)
{
    return form->bar || form->type == HPU_TYPE_DISTRIBUTION;
}

static bool aligns_left(const struct hpu_cell_form *form)
{
    return form->type == HPU_TYPE_TEXT || form->type == HPU_TYPE_TIMESTAMP ||
           form->type == HPU_TYPE_BOOLEAN || form->type == HPU_TYPE_DISTRIBUTION;
}

/* Leaves the text in grid->cell, and returns its width. */
static size_t compose(struct hpu_renderer *renderer, size_t column, const struct hpu_value *value,
                      enum line line)
{
    struct grid *grid = renderer->state;

    struct hpu_value shortened = *value;

    if (line == BODY && value->kind == HPU_TEXT && grid->shorteners[column].width) {
        shortened.text = hpu_shorten(&grid->shorteners[column], value->text);
        value = &shortened;
    }
    grid->cell.size = 0;
    size_t width = line != BODY && value->kind == HPU_TEXT
                       ? hpu_cell_put_text(&grid->cell, &renderer->style, value->text)
                       : hpu_cell_put(&grid->cell, &renderer->style, &grid->forms[column], value);
    if (width > grid->widths[column] && width <= WIDEST_PADDING)
        grid->widths[column] = width;
    return width;
}

static void put_cell(struct hpu_renderer *renderer, size_t column, const struct hpu_value *value,
                     enum line line)
{
    struct grid *grid = renderer->state;
    const struct hpu_cell_form *form = &grid->forms[column];
    const size_t width = compose(renderer, column, value, line);
    const size_t padding = grid->widths[column] - HPU_MIN(width, grid->widths[column]);
    const bool left = aligns_left(form) || (form->bar && line == HEADER);
    const bool painted = renderer->style.terminal.colour && width > 0 &&
                         (line != BODY || is_picture(form) || value->kind == HPU_NULL);

    repeat(&renderer->out, ' ', left ? 0 : padding);
    if (painted)
        paint(renderer, line != BODY ? BOLD : value->kind == HPU_NULL ? DIM : CYAN);
    hpu_buf_append(&renderer->out, grid->cell.data, grid->cell.size);
    if (painted)
        paint(renderer, PLAIN);
    repeat(&renderer->out, ' ', left ? padding : 0);
}

static void put_line(struct hpu_renderer *renderer, const struct hpu_value *cells, enum line line)
{
    struct grid *grid = renderer->state;
    struct hpu_buf *out = &renderer->out;
    const size_t start = out->size;

    for (size_t i = 0; i < grid->panel_size; i++) {
        if (grid->markdown)
            hpu_buf_puts(out, i ? " | " : "| ");
        else if (i > 0)
            repeat(out, ' ', GAP);
        put_cell(renderer, grid->panel[i], &cells[grid->panel[i]], line);
    }
    if (grid->markdown)
        hpu_buf_puts(out, " |");
    while (out->size > start && out->data[out->size - 1] == ' ')
        out->size--;
    hpu_buf_puts(out, "\n");
}

static void put_rule(struct hpu_renderer *renderer)
{
    const struct grid *grid = renderer->state;
    struct hpu_buf *out = &renderer->out;

    paint(renderer, DIM);
    for (size_t i = 0; i < grid->panel_size; i++) {
        const size_t column = grid->panel[i];

        if (grid->markdown)
            hpu_buf_puts(out, "|-");
        else if (i > 0)
            repeat(out, ' ', GAP);
        repeat(out, '-', grid->widths[column]);
        if (grid->markdown)
            hpu_buf_puts(out, aligns_left(&grid->forms[column]) ? "-" : ":");
    }
    paint(renderer, PLAIN);
    hpu_buf_puts(out, grid->markdown ? "|\n" : "\n");
}

static void put_title(struct hpu_renderer *renderer, const char *title)
{
    const struct grid *grid = renderer->state;

    hpu_buf_puts(&renderer->out, grid->markdown ? "### " : "");
    paint(renderer, BOLD);
    hpu_cell_put_text(&renderer->out, &renderer->style, hpu_text_of(title));
    paint(renderer, PLAIN);
    hpu_buf_puts(&renderer->out, grid->markdown ? "\n\n" : "\n");
}

/* As in "Stream fpga0, times in us, clock 400 MHz". */
static void put_caption(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    const struct grid *grid = renderer->state;
    struct hpu_buf caption = {0};

    if (*heading->stream)
        hpu_buf_printf(&caption, "Stream %s", heading->stream);
    if (grid->unit)
        hpu_buf_printf(&caption, "%s in %s", caption.size ? ", times" : "Times", grid->unit);
    if (heading->freq_mhz > 0)
        hpu_buf_printf(&caption, "%s %.10g MHz", caption.size ? ", clock" : "Clock",
                       heading->freq_mhz);
    if (caption.size > 0) {
        paint(renderer, DIM);
        hpu_cell_put_text(&renderer->out, &renderer->style, hpu_text_of(hpu_buf_text(&caption)));
        paint(renderer, PLAIN);
        hpu_buf_puts(&renderer->out, grid->markdown ? "\n\n" : "\n");
    }
    hpu_buf_fini(&caption);
}

/* The unit that the caption named, which a later table need not repeat. */
static const char *captioned_unit(const struct hpu_renderer *renderer,
                                  const struct hpu_heading *heading)
{
    const char *unit = NULL;

    if (renderer->tables_shown > 1)
        heading = &renderer->seen.tables[0].heading;
    for (size_t i = 0; !unit && i < heading->column_count; i++)
        unit = hpu_render_scale(renderer, heading, heading->columns[i].type).unit;
    return unit;
}

static void begin(struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    struct grid *grid = renderer->state = hpu_alloc(1, sizeof *grid);
    struct hpu_error unused;

    hpu_result_receiver.heading(&grid->held, heading, &unused);
    grid->markdown = renderer->style.format == HPU_AS_MARKDOWN;
    grid->unit = captioned_unit(renderer, heading);
    for (size_t i = 0; i < heading->column_count; i++) {
        const struct hpu_column *column = &heading->columns[i];
        const char *unit = renderer->scales[i].unit;

        grid->forms[i] = (struct hpu_cell_form){.type = column->type,
                                                .scale = renderer->scales[i],
                                                .bar = column->type == HPU_TYPE_SHARE &&
                                                       renderer->style.terminal.present};
        memcpy(grid->labels[i], column->name, sizeof column->name);
        if (unit && unit != grid->unit)
            snprintf(grid->labels[i], LABEL_SIZE, "%s (%s)", column->name, unit);
        grid->header[i] = hpu_string(grid->labels[i]);
        grid->footer[i] = hpu_string(i == 0 ? "total" : "");
    }
    hpu_buf_append(&renderer->out, "\n", renderer->tables_shown > 1);
    if (*heading->title || renderer->tables_shown > 1)
        put_title(renderer, *heading->title ? heading->title : heading->name);
    if (renderer->tables_shown == 1)
        put_caption(renderer, heading);
}

static bool is_among(const char *label, const char *const *labels)
{
    while (*labels && strcmp(label, *labels) != 0)
        labels++;
    return *labels;
}

/* A name may have half of the terminal, so that it can lead every panel. */
static void shorten_names(struct hpu_renderer *renderer, size_t column)
{
    static const char *const labels[] = {"name",   "type",  "category", "track",
                                         "detail", "model", NULL};
    struct grid *grid = renderer->state;
    const struct hpu_terminal *terminal = &renderer->style.terminal;
    const struct hpu_table *held = grid->held.tables;
    struct hpu_shortener *shortener = &grid->shorteners[column];

    if (!terminal->present || grid->markdown || !is_among(grid->labels[column], labels))
        return;
    hpu_shortener_init(shortener,
                       HPU_MIN(HPU_MAX((terminal->columns ? terminal->columns : USUAL_COLUMNS) / 2,
                                       NARROWEST_NAME),
                               WIDEST_PADDING),
                       terminal->utf8);
    for (size_t r = 0; r < held->row_count; r++)
        if (held->cells[r * held->heading.column_count + column].kind == HPU_TEXT)
            hpu_shortener_add(shortener, held->cells[r * held->heading.column_count + column].text);
    hpu_shortener_settle(shortener);
}

static void measure(struct hpu_renderer *renderer)
{
    struct grid *grid = renderer->state;
    const struct hpu_table *held = grid->held.tables;
    const size_t count = held->heading.column_count;

    for (size_t c = 0; c < count; c++) {
        shorten_names(renderer, c);
        for (size_t r = 0; r < held->row_count; r++)
            hpu_cell_fit(&grid->forms[c], &held->cells[r * count + c]);
        hpu_cell_fit(&grid->forms[c], &grid->footer[c]);
        for (size_t r = 0; r < held->row_count; r++)
            compose(renderer, c, &held->cells[r * count + c], BODY);
        compose(renderer, c, &grid->header[c], HEADER);
        if (grid->has_footer)
            compose(renderer, c, &grid->footer[c], FOOTER);
    }
}

/* Chooses the panel that starts at column `next`, and returns where the one after it starts. */
static size_t choose_panel(struct grid *grid, size_t next, size_t count, size_t room)
{
    static const char *const sites[] = {"rank", "device", NULL};
    size_t used = 0, keys = 0;

    while (keys < count &&
           (keys == 0 || grid->forms[keys].type == HPU_TYPE_TEXT ||
            is_among(grid->labels[keys], sites)) &&
           used + grid->widths[keys] <= room / 2) {
        used += grid->widths[keys] + GAP;
        grid->panel[keys] = keys;
        keys++;
    }
    grid->panel_size = keys;
    for (next = HPU_MAX(next, keys); next < count; next++) {
        /* Without a key, the rows of two panels could not be matched. */
        if (keys > 0 && grid->panel_size > keys && used + grid->widths[next] > room)
            break;
        used += grid->widths[next] + GAP;
        grid->panel[grid->panel_size++] = next;
    }
    return next;
}

static void put_footer(struct hpu_renderer *renderer)
{
    const struct grid *grid = renderer->state;
    bool any = false;

    for (size_t i = 0; i < grid->panel_size; i++)
        any |= grid->footer[grid->panel[i]].kind != HPU_TEXT;
    if (any && !grid->markdown)
        put_rule(renderer);
    if (any)
        put_line(renderer, grid->footer, FOOTER);
}

static void put_held(struct hpu_renderer *renderer)
{
    struct grid *grid = renderer->state;
    const struct hpu_table *held = grid->held.tables;
    const size_t count = held->heading.column_count, columns = renderer->style.terminal.columns;
    const size_t room = columns > 0 && held->row_count <= PANEL_ROWS ? columns : SIZE_MAX;

    measure(renderer);
    for (size_t next = 0; next < count;) {
        hpu_buf_append(&renderer->out, "\n", next > 0);
        next = choose_panel(grid, next, count, room);
        put_line(renderer, grid->header, HEADER);
        put_rule(renderer);
        for (size_t r = 0; r < held->row_count; r++)
            put_line(renderer, &held->cells[r * count], BODY);
        put_footer(renderer);
    }
    grid->flowing = true;
}

static void row(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                const struct hpu_value *cells)
{
    struct grid *grid = renderer->state;
    struct hpu_error unused;

    (void)heading;
    if (grid->flowing) {
        put_line(renderer, cells, BODY);
        return;
    }
    hpu_result_receiver.row(&grid->held, cells, &unused);
    if (grid->held.tables->row_count == HELD_ROWS)
        put_held(renderer);
}

/* The column under which a total goes, or -1. The footer holds figures, after its label. */
static int footer_column(const struct hpu_heading *heading, const struct hpu_total *total)
{
    int column = hpu_heading_find(heading, total->column.name);

    if (total->value.kind == HPU_TEXT || total->value.kind == HPU_BOOL)
        return -1;
    return column > 0 && heading->columns[column].type == total->column.type ? column : -1;
}

static void put_total(struct hpu_renderer *renderer, const struct hpu_heading *heading,
                      const struct hpu_total *total)
{
    const struct grid *grid = renderer->state;
    struct hpu_buf *out = &renderer->out;
    struct hpu_cell_form form = {.type = total->column.type,
                                 .scale = hpu_render_scale(renderer, heading, total->column.type)};

    hpu_buf_puts(out, grid->markdown ? "- " : "");
    hpu_cell_put_text(out, &renderer->style, hpu_text_of(total->column.name));
    hpu_buf_puts(out, ": ");
    hpu_cell_fit(&form, &total->value);
    hpu_cell_put(out, &renderer->style, &form, &total->value);
    if (form.scale.unit && total->value.kind != HPU_NULL)
        hpu_buf_printf(out, " %s", form.scale.unit);
    hpu_buf_puts(out, "\n");
}

static void end(struct hpu_renderer *renderer, const struct hpu_table *table)
{
    struct grid *grid = renderer->state;
    size_t lines = 0;

    for (size_t i = 0; i < table->total_count; i++) {
        int column = footer_column(&table->heading, &table->totals[i]);

        if (column >= 0) {
            grid->footer[column] = table->totals[i].value;
            grid->has_footer = true;
        }
    }
    (grid->flowing ? put_footer : put_held)(renderer);
    for (size_t i = 0; i < table->total_count; i++) {
        if (footer_column(&table->heading, &table->totals[i]) >= 0)
            continue;
        hpu_buf_append(&renderer->out, "\n", lines++ == 0 && table->heading.column_count > 0);
        put_total(renderer, &table->heading, &table->totals[i]);
    }
}

static void release(void *state)
{
    struct grid *grid = state;

    hpu_result_fini(&grid->held);
    for (size_t i = 0; i < HPU_COLUMN_LIMIT; i++)
        hpu_shortener_fini(&grid->shorteners[i]);
    hpu_buf_fini(&grid->cell);
    hpu_free(grid);
}

const struct hpu_output_format hpu_output_grid = {
    .begin = begin, .row = row, .end = end, .release = release};
