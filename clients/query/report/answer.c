#include "clients/query/report/answer.h"

#include <zlib.h>

#include "clients/common/render/render.h"

#define TEXT_BYTES 4000
#define GZIP_WINDOW (16 + MAX_WBITS)

/* Stands between the daemon and the renderer. */
struct limiter {
    struct hpu_page_answer *answer;
    struct hpu_renderer *renderer;
    struct hpu_buf *out;

    /* Of the table in hand. */
    size_t column_count, size_limit;
    uint64_t rows_left_out, texts_cut;
    char (*shorter)[TEXT_BYTES + sizeof "…"]; /* For each column. */
};

static int put_count(struct limiter *limiter, struct hpu_column column, uint64_t *count,
                     struct hpu_error *err)
{
    const struct hpu_total total = {.column = column, .value = hpu_uint(*count)};

    *count = 0;
    return total.value.uint > 0 ? hpu_render_receiver.total(limiter->renderer, &total, err) : 0;
}

static int end_table(struct limiter *limiter, struct hpu_error *err)
{
    static const struct hpu_column rows = {.name = "rows_left_out", .type = HPU_TYPE_INTEGER},
                                   texts = {.name = "texts_cut", .type = HPU_TYPE_INTEGER};

    if (put_count(limiter, rows, &limiter->rows_left_out, err) < 0)
        return -1;
    return put_count(limiter, texts, &limiter->texts_cut, err);
}

static int take_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct limiter *limiter = context;
    struct hpu_page_answer *answer = limiter->answer;

    if (end_table(limiter, err) < 0 ||
        hpu_result_receiver.heading(&answer->result, heading, err) < 0)
        return -1;
    limiter->column_count = heading->column_count;
    limiter->size_limit = HPU_MIN(answer->bytes, limiter->out->size + answer->table_bytes);
    return hpu_render_receiver.heading(limiter->renderer, heading, err);
}

static struct hpu_value shortened(struct limiter *limiter, size_t column, struct hpu_value value)
{
    char *shorter = limiter->shorter[column];

    if (value.kind != HPU_TEXT || value.text.size <= TEXT_BYTES)
        return value;
    stpcpy(shorter + hpu_text_copy(shorter, TEXT_BYTES, value.text), "…");
    limiter->texts_cut++;
    return hpu_string(shorter);
}

static int take_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct limiter *limiter = context;
    struct hpu_page_answer *answer = limiter->answer;
    struct hpu_value shown[HPU_COLUMN_LIMIT];

    if (limiter->out->size > limiter->size_limit) {
        limiter->rows_left_out++;
        return 0;
    }
    if (answer->keeps_rows && hpu_result_receiver.row(&answer->result, cells, err) < 0)
        return -1;
    for (size_t i = 0; i < limiter->column_count; i++)
        shown[i] = shortened(limiter, i, cells[i]);
    return hpu_render_receiver.row(limiter->renderer, shown, err);
}

static int take_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    struct limiter *limiter = context;
    const struct hpu_total shown = {.column = total->column,
                                    .value = shortened(limiter, 0, total->value)};

    if (hpu_result_receiver.total(&limiter->answer->result, total, err) < 0)
        return -1;
    return hpu_render_receiver.total(limiter->renderer, &shown, err);
}

static int take_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    struct limiter *limiter = context;

    if (hpu_result_receiver.warning(&limiter->answer->result, warning, err) < 0)
        return -1;
    return hpu_render_receiver.warning(limiter->renderer, warning, err);
}

int hpu_page_answer_fetch(struct hpu_page_answer *answer, struct hpu_client *client,
                          const struct hpu_request *request, struct hpu_error *err)
{
    static const struct hpu_receiver receiver = {
        .heading = take_heading, .row = take_row, .total = take_total, .warning = take_warning};
    static const struct hpu_style style = {.format = HPU_AS_JSON, .unit = HPU_IN_CYCLES};
    struct limiter limiter = {.answer = answer,
                              .renderer = hpu_render_new(&style, HPU_RENDER_IN_MEMORY),
                              .shorter = hpu_alloc(HPU_COLUMN_LIMIT, sizeof *limiter.shorter)};

    hpu_page_answer_fini(answer);
    limiter.out = hpu_render_output(limiter.renderer);

    const bool whole = hpu_client_query(client, request, &receiver, &limiter, err) == 0 &&
                       end_table(&limiter, err) == 0 &&
                       hpu_render_finish(limiter.renderer, err) == 0;
    if (whole) {
        answer->json = *limiter.out;
        *limiter.out = (struct hpu_buf){0};
    } else {
        hpu_page_answer_fini(answer);
    }
    hpu_render_free(limiter.renderer);
    hpu_free(limiter.shorter);
    return whole ? 0 : -1;
}

void hpu_page_answer_fini(struct hpu_page_answer *answer)
{
    hpu_buf_fini(&answer->json);
    hpu_result_fini(&answer->result);
}

void hpu_page_answer_put_error(struct hpu_buf *out, const struct hpu_error *error)
{
    struct hpu_json_writer json = {.out = out};

    hpu_json_open_object(&json, NULL);
    hpu_json_open_object(&json, "error");
    hpu_json_put_string(&json, "fault", hpu_fault_name(error->fault));
    hpu_json_put_string(&json, "message", error->message);
    hpu_json_close_to(&json, 0);
}

void hpu_page_answer_compress(struct hpu_buf *out, const struct hpu_buf *bytes, int level)
{
    z_stream stream = {.next_in = bytes->data, .avail_in = (uInt)bytes->size};

    if (deflateInit2(&stream, level, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        abort(); /* It is out of memory. */
    do {
        stream.next_out = hpu_buf_reserve(out, 64 * HPU_KIB);
        stream.avail_out = 64 * HPU_KIB;
        deflate(&stream, Z_FINISH);
        out->size = (size_t)(stream.next_out - out->data);
    } while (stream.avail_out == 0);
    deflateEnd(&stream);
}
