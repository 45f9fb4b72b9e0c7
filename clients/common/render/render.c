#include <errno.h>

#include "base/file.h"
#include "clients/common/render/formats.h"

#define WRITE_SIZE (60 * HPU_KIB)

int hpu_parse_output_format(const char *text, void *target, struct hpu_error *err)
{
    static const char *const offered[] = {"table", "json", "csv", "markdown", NULL};
    const int index =
        strcmp(text, "arrays") == 0 ? HPU_AS_ARRAYS : hpu_parse_choice(text, offered, err);

    *(enum hpu_output *)target = (enum hpu_output)HPU_MAX(index, 0);
    return index;
}

int hpu_parse_time_unit(const char *text, void *target, struct hpu_error *err)
{
    const int index = hpu_parse_choice(text, hpu_time_unit_names, err);

    *(enum hpu_time_unit *)target = (enum hpu_time_unit)HPU_MAX(index, 0);
    return index;
}

struct hpu_renderer *hpu_render_new(const struct hpu_style *style, int fd)
{
    static const struct hpu_output_format *const formats[] = {
        &hpu_output_grid, &hpu_output_json, &hpu_output_csv, &hpu_output_grid, &hpu_output_arrays};
    struct hpu_renderer *renderer = hpu_alloc(1, sizeof *renderer);

    *renderer = (struct hpu_renderer){.style = *style, .format = formats[style->format], .fd = fd};
    renderer->json = (struct hpu_json_writer){.out = &renderer->out, .layout = HPU_JSON_SPACED};
    if (style->format != HPU_AS_TABLE)
        renderer->style.terminal = (struct hpu_terminal){0};
    return renderer;
}

static void release_state(struct hpu_renderer *renderer)
{
    if (renderer->state)
        renderer->format->release(renderer->state);
    renderer->state = NULL;
    hpu_chunk_fini(&renderer->gathered);
}

void hpu_render_free(struct hpu_renderer *renderer)
{
    release_state(renderer);
    hpu_result_fini(&renderer->seen);
    hpu_buf_fini(&renderer->out);
    hpu_buf_fini(&renderer->outline);
    hpu_free(renderer);
}

bool hpu_render_abandoned(const struct hpu_renderer *renderer)
{
    return renderer->abandoned;
}

struct hpu_buf *hpu_render_output(struct hpu_renderer *renderer)
{
    return &renderer->out;
}

static int flush(struct hpu_renderer *renderer, struct hpu_error *err)
{
    if (renderer->fd == HPU_RENDER_IN_MEMORY)
        return 0;
    if (hpu_file_write_all(renderer->fd, renderer->out.data, renderer->out.size) < 0) {
        renderer->abandoned = errno == EPIPE;
        return hpu_fail_errno(err, "cannot write the output");
    }
    renderer->out.size = 0;
    return 0;
}

static struct hpu_table *current(struct hpu_renderer *renderer)
{
    return &renderer->seen.tables[renderer->seen.table_count - 1];
}

static void show_chunk(struct hpu_renderer *renderer, const struct hpu_chunk *chunk)
{
    renderer->format->chunk(renderer, &current(renderer)->heading, chunk);
    renderer->rows_shown += chunk->row_count;
}

static void end_table(struct hpu_renderer *renderer)
{
    if (renderer->gathered.row_count > 0)
        show_chunk(renderer, &renderer->gathered);
    if (renderer->showing)
        renderer->format->end(renderer, current(renderer));
    release_state(renderer);
    renderer->showing = false;
}

static bool is_wanted(const struct hpu_renderer *renderer, const struct hpu_heading *heading)
{
    if (renderer->style.section)
        return renderer->tables_shown == 0 && strcmp(heading->name, renderer->style.section) == 0;
    return renderer->tables_shown == 0 || renderer->style.format != HPU_AS_CSV;
}

static int take_heading(void *context, const struct hpu_heading *given, struct hpu_error *err)
{
    struct hpu_renderer *renderer = context;

    end_table(renderer);
    if (hpu_result_receiver.heading(&renderer->seen, given, err) < 0)
        return -1;

    struct hpu_heading *heading = &current(renderer)->heading;
    const struct hpu_heading *first = &renderer->seen.tables[0].heading;
    if (heading != first && !*heading->stream && heading->freq_mhz == 0) {
        memcpy(heading->stream, first->stream, sizeof heading->stream);
        heading->freq_mhz = first->freq_mhz;
    }
    renderer->showing = is_wanted(renderer, heading);
    if (!renderer->showing)
        return 0;
    for (size_t i = 0; i < heading->column_count; i++)
        renderer->scales[i] = hpu_render_scale(renderer, heading, heading->columns[i].type);
    renderer->tables_shown++;
    renderer->rows_shown = 0;
    renderer->format->begin(renderer, heading);
    return 0;
}

static void gather(struct hpu_renderer *renderer, const struct hpu_value *cells)
{
    struct hpu_chunk *chunk = &renderer->gathered;

    if (!chunk->columns)
        hpu_chunk_init(chunk, current(renderer)->heading.column_count);
    hpu_chunk_add(chunk, cells);
    if (hpu_chunk_is_full(chunk)) {
        show_chunk(renderer, chunk);
        hpu_chunk_clear(chunk);
    }
}

static int take_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct hpu_renderer *renderer = context;

    if (!renderer->showing)
        return 0;
    if (renderer->format->chunk) {
        gather(renderer, cells);
    } else {
        renderer->format->row(renderer, &current(renderer)->heading, cells);
        renderer->rows_shown++;
    }
    return renderer->out.size >= WRITE_SIZE ? flush(renderer, err) : 0;
}

static int take_chunk(void *context, const struct hpu_chunk *chunk, struct hpu_error *err)
{
    struct hpu_renderer *renderer = context;

    if (!renderer->showing)
        return 0;
    if (!renderer->format->chunk)
        return hpu_receive_chunk(&(struct hpu_receiver){.row = take_row}, renderer, chunk, err);
    show_chunk(renderer, chunk);
    return renderer->out.size >= WRITE_SIZE ? flush(renderer, err) : 0;
}

static int take_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    return hpu_result_receiver.total(&((struct hpu_renderer *)context)->seen, total, err);
}

static int take_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    return hpu_result_receiver.warning(&((struct hpu_renderer *)context)->seen, warning, err);
}

const struct hpu_receiver hpu_render_receiver = {.heading = take_heading,
                                                 .chunk = take_chunk,
                                                 .row = take_row,
                                                 .total = take_total,
                                                 .warning = take_warning};

static int refuse_section(const struct hpu_renderer *renderer, struct hpu_error *err)
{
    struct hpu_buf names = {0};

    for (size_t i = 0; i < renderer->seen.table_count; i++)
        hpu_buf_printf(&names, "%s%s", i ? ", " : "", renderer->seen.tables[i].heading.name);
    hpu_error_set(err, HPU_FAULT_USAGE, "--section: the answer has no '%s', only %s",
                  renderer->style.section, hpu_buf_text(&names));
    hpu_buf_fini(&names);
    return -1;
}

int hpu_render_finish(struct hpu_renderer *renderer, struct hpu_error *err)
{
    if (renderer->seen.table_count == 0 &&
        take_heading(renderer, &(struct hpu_heading){0}, err) < 0)
        return -1;
    end_table(renderer);
    if (renderer->tables_shown == 0)
        return refuse_section(renderer, err);
    if (renderer->format->finish)
        renderer->format->finish(renderer);

    int result = flush(renderer, err);
    for (size_t i = 0; renderer->fd != HPU_RENDER_IN_MEMORY && i < renderer->seen.warning_count;
         i++)
        hpu_warning_log(&renderer->seen.warnings[i]);
    return result;
}

static int replay(struct hpu_renderer *renderer, const struct hpu_table *table,
                  struct hpu_error *err)
{
    int status = take_heading(renderer, &table->heading, err);

    for (size_t i = 0; status == 0 && i < table->row_count; i++)
        status = take_row(renderer, table->cells + i * table->heading.column_count, err);
    for (size_t i = 0; status == 0 && i < table->total_count; i++)
        status = take_total(renderer, &table->totals[i], err);
    return status;
}

int hpu_render_result(const struct hpu_style *style, int fd, const struct hpu_result *result,
                      struct hpu_error *err)
{
    struct hpu_renderer *renderer = hpu_render_new(style, fd);
    int status = 0;

    for (size_t i = 0; status == 0 && i < result->table_count; i++)
        status = replay(renderer, &result->tables[i], err);
    for (size_t i = 0; status == 0 && i < result->warning_count; i++)
        status = take_warning(renderer, &result->warnings[i], err);
    if (status == 0)
        status = hpu_render_finish(renderer, err);
    if (renderer->abandoned)
        status = 0;
    hpu_render_free(renderer);
    return status;
}
