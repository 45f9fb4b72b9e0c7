/* `watch --every N`: a line for each Nth epoch, as it ends. */
#include "clients/common/render/quote.h"
#include "clients/query/watch/watch.h"

static const char *const figures[] = {"epoch",     "duration", "batches",
                                      "batch_avg", "samples",  "samples_per_second"};

static struct hpu_scale scale_of(const struct hpu_watch *watch, const struct hpu_heading *heading,
                                 const char *column)
{
    const int index = hpu_heading_find(heading, column);

    return hpu_scale_for(index < 0 ? HPU_TYPE_INTEGER : heading->columns[index].type,
                         watch->session->style.unit, heading->freq_mhz);
}

static void put_text(struct hpu_buf *out, const struct hpu_watch *watch, const char *stream,
                     const struct hpu_table *table, size_t row)
{
    hpu_quote_plain(out, hpu_text_of(stream));
    for (size_t i = 0; i < HPU_COUNT(figures); i++) {
        const struct hpu_value value = hpu_table_cell(table, row, figures[i]);
        const struct hpu_scale scale = scale_of(watch, &table->heading, figures[i]);

        if (value.kind == HPU_NULL)
            continue;
        hpu_buf_printf(out, " %s=", figures[i]);
        hpu_scale_put_rounded(out, &scale, &value,
                              scale.unit ? scale.decimals : value.kind == HPU_REAL);
        hpu_buf_puts(out, scale.unit ? scale.unit : "");
    }
    hpu_buf_puts(out, "\n");
}

static void put_json(struct hpu_buf *out, const struct hpu_watch *watch, const char *stream,
                     const struct hpu_table *table, size_t row)
{
    struct hpu_json_writer json = {.out = out, .layout = HPU_JSON_SPACED};

    hpu_json_open_object(&json, NULL);
    hpu_json_put_uint(&json, "schema", 1);
    hpu_json_put_string(&json, "stream", stream);
    for (size_t i = 0; i < HPU_COUNT(figures); i++) {
        const struct hpu_value value = hpu_table_cell(table, row, figures[i]);
        const struct hpu_scale scale = scale_of(watch, &table->heading, figures[i]);

        hpu_quote_json_value(hpu_json_put(&json, figures[i]), &scale, &value);
    }
    hpu_json_put_string(&json, "unit", scale_of(watch, &table->heading, "duration").unit);
    hpu_json_close(&json);
    hpu_buf_puts(out, "\n");
}

static void put_new_epochs(struct hpu_buf *out, const struct hpu_watch *watch,
                           struct hpu_watched *stream, const struct hpu_table *table,
                           uint64_t every)
{
    const struct hpu_value total = hpu_table_total(table, "epochs");
    const uint64_t ended = total.kind == HPU_UINT ? total.uint : 0;
    /* A count that steps back is that of a new stream under the old name. */
    const uint64_t fresh = ended - (ended < stream->epochs ? 0 : stream->epochs);

    for (size_t row = table->row_count - HPU_MIN(fresh, table->row_count); row < table->row_count;
         row++) {
        const struct hpu_value number = hpu_table_cell(table, row, "epoch");
        const uint64_t ordinal = ended - (table->row_count - 1 - row);

        if ((number.kind == HPU_UINT ? number.uint : ordinal) % every == 0)
            (watch->session->style.format == HPU_AS_JSON ? put_json : put_text)(
                out, watch, stream->name, table, row);
    }
    stream->epochs = ended;
}

void hpu_watch_put_epochs(struct hpu_buf *out, struct hpu_watch *watch, uint64_t every)
{
    for (size_t i = 0; i < watch->count && hpu_watch_is_up(watch) && watch->client.fd >= 0; i++) {
        struct hpu_watched *stream = watch->streams[i];
        struct hpu_request request;
        struct hpu_result result;

        if (strcmp(stream->record, "hpu") == 0 || stream->counts.events == stream->epochs_at)
            continue;
        hpu_request_init(&request, "steps");
        request.streams.items[request.streams.count++] = stream->name;
        request.by = "epoch";
        if (hpu_result_fetch(&result, &watch->client, &request, &watch->problem) < 0)
            continue;
        put_new_epochs(out, watch, stream, result.tables, every);
        stream->epochs_at = stream->counts.events;
        hpu_result_fini(&result);
    }
}
