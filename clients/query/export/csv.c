/* One listing, as `--format csv` prints it. */
#include "clients/common/render/formats.h"
#include "clients/query/export/writers.h"

struct sheet {
    struct hpu_export *job;
    struct hpu_heading heading;
    struct hpu_renderer
        renderer; /* Only its scales, its state and its buffer, which holds a chunk's lines. */
};

static int pass_lines(struct sheet *sheet)
{
    struct hpu_buf *lines = &sheet->renderer.out;

    hpu_buf_append(&sheet->job->file.out, lines->data, lines->size);
    lines->size = 0;
    return 0;
}

static int put_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct sheet *sheet = context;

    (void)err;
    sheet->heading = *heading;
    for (size_t i = 0; i < heading->column_count; i++)
        sheet->renderer.scales[i] =
            hpu_render_scale(&sheet->renderer, heading, heading->columns[i].type);
    hpu_output_csv.begin(&sheet->renderer, heading);
    return pass_lines(sheet);
}

static int put_chunk(void *context, const struct hpu_chunk *chunk, struct hpu_error *err)
{
    struct sheet *sheet = context;

    (void)err;
    hpu_output_csv.chunk(&sheet->renderer, &sheet->heading, chunk);
    return pass_lines(sheet);
}

int hpu_export_csv(struct hpu_export *job, struct hpu_error *err)
{
    const struct hpu_export_stream *stream = job->source->streams;
    const char *usual = stream->hpu ? "instructions" : "spans";
    const struct hpu_export_listing listing = {
        .command = job->table ? job->table : usual,
        .details = !stream->hpu,
        .receiver = {.heading = put_heading, .chunk = put_chunk}};
    struct sheet sheet = {.job = job, .renderer.style = job->source->session->style};

    const int status = hpu_export_list(job, stream, &listing, &sheet, err);
    if (sheet.renderer.state)
        hpu_output_csv.release(sheet.renderer.state);
    hpu_buf_fini(&sheet.renderer.out);
    return status;
}
