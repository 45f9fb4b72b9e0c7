#include "clients/query/report/page_data.h"

#include <inttypes.h>

#include "clients/common/render/quote.h"

#define TEXT_BYTES 1000

static const struct hpu_scale as_it_is = {1, 1};

size_t hpu_page_data_size(const struct hpu_page_data *page_data)
{
    return page_data->json.size + page_data->quoted.size;
}

void hpu_page_data_fini(struct hpu_page_data *page_data)
{
    hpu_buf_fini(&page_data->json);
    hpu_buf_fini(&page_data->quoted);
    hpu_text_table_fini(&page_data->strings);
}

bool hpu_page_data_quote(struct hpu_buf *out, struct hpu_text text)
{
    char shorter[TEXT_BYTES + sizeof "…"];
    const bool cut = text.size > TEXT_BYTES;

    if (cut) {
        stpcpy(shorter + hpu_text_copy(shorter, TEXT_BYTES, text), "…");
        text = hpu_text_of(shorter);
    }
    hpu_quote_json(out, text);
    return cut;
}

static void put_column(struct hpu_buf *out, const char *before, const struct hpu_column *column)
{
    const char *unit = column->type == HPU_TYPE_CYCLES ? "cycles" : "ns";
    const char *type = hpu_column_type_name(column->type);

    hpu_buf_puts(out, before);
    hpu_quote_json(out, hpu_text_of(column->name));
    hpu_buf_printf(out, ",\"%s\"", strcmp(type, "time") == 0 ? unit : type);
}

static void end_rows(struct hpu_page_data *page_data)
{
    if (page_data->in_rows)
        hpu_buf_printf(&page_data->json, "],\"omitted\":%" PRIu64 ",\"totals\":[",
                       page_data->omitted);
    page_data->in_rows = false;
}

static void end_table(struct hpu_page_data *page_data)
{
    end_rows(page_data);
    if (page_data->table_count > 0)
        hpu_buf_puts(&page_data->json, "]}");
}

static bool is_listed(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static int put_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct hpu_page_data *page_data = context;
    const bool first = page_data->table_count == 0;
    const struct hpu_page_answer *wanted = page_data->wanted;
    const char *const *columns = first ? wanted->columns : NULL;
    const bool is_long = wanted->long_table && strcmp(wanted->long_table, heading->name) == 0;
    struct hpu_buf *json = &page_data->json;

    (void)err;
    end_table(page_data);
    hpu_buf_append(json, ",", !first);
    hpu_quote_json(json, hpu_text_of(first ? "main" : heading->name));
    hpu_buf_puts(json, ":{\"title\":");
    hpu_quote_json(json, hpu_text_of(heading->title));
    hpu_buf_puts(json, ",\"columns\":[");
    page_data->column_count = page_data->total_count = page_data->rows = page_data->omitted = 0;
    page_data->most_rows = wanted->rows == 0 || is_long ? UINT64_MAX : wanted->rows;
    page_data->readings = 0;
    for (size_t i = 0; i < heading->column_count; i++) {
        if (columns && !is_listed(columns, heading->columns[i].name))
            continue;
        put_column(json, page_data->column_count ? ",[" : "[", &heading->columns[i]);
        hpu_buf_puts(json, "]");
        if (is_listed((const char *[]){"start", "issued", NULL}, heading->columns[i].name))
            page_data->readings |= UINT64_C(1) << page_data->column_count;
        page_data->places[page_data->column_count++] = i;
    }
    hpu_buf_puts(json, "],\"rows\":[");
    page_data->table_count++;
    page_data->in_rows = true;
    return 0;
}

static struct hpu_value index_of(struct hpu_page_data *page_data, struct hpu_text text)
{
    const size_t fresh = page_data->strings.count;
    const uint32_t index = hpu_number_of(&page_data->strings, text);

    if (index == fresh) {
        hpu_buf_append(&page_data->quoted, ",", fresh > 0);
        page_data->cut_texts += hpu_page_data_quote(&page_data->quoted, text);
    }
    return hpu_uint(index);
}

static int put_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct hpu_page_data *page_data = context;

    (void)err;
    if (page_data->rows == page_data->most_rows ||
        hpu_page_data_size(page_data) > page_data->size_limit) {
        page_data->omitted++;
        return 0;
    }
    hpu_buf_puts(&page_data->json, page_data->rows++ ? ",[" : "[");
    for (size_t i = 0; i < page_data->column_count; i++) {
        struct hpu_value cell = cells[page_data->places[i]];

        if (cell.kind == HPU_TEXT)
            cell = index_of(page_data, cell.text);
        else if (cell.kind == HPU_UINT && page_data->readings >> i & 1)
            cell = hpu_int((int64_t)(cell.uint - page_data->wanted->origin));
        hpu_buf_append(&page_data->json, ",", i > 0);
        hpu_quote_json_value(&page_data->json, &as_it_is, &cell);
    }
    hpu_buf_puts(&page_data->json, "]");
    return 0;
}

static int put_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    struct hpu_page_data *page_data = context;

    (void)err;
    end_rows(page_data);
    put_column(&page_data->json, page_data->total_count++ ? ",[" : "[", &total->column);
    hpu_buf_puts(&page_data->json, ",");
    if (total->value.kind == HPU_TEXT)
        hpu_page_data_quote(&page_data->json, total->value.text);
    else
        hpu_quote_json_value(&page_data->json, &as_it_is, &total->value);
    hpu_buf_puts(&page_data->json, "]");
    return 0;
}

static int note_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    struct hpu_export_source *source = ((struct hpu_page_data *)context)->job->source;

    (void)err;
    hpu_export_note(source, source->streams, warning);
    return 0;
}

const struct hpu_receiver hpu_page_data_receiver = {put_heading, put_row, put_total, note_warning};

void hpu_page_data_begin(struct hpu_page_data *page_data, const struct hpu_page_answer *wanted)
{
    page_data->wanted = wanted;
    page_data->size_limit = hpu_page_data_size(page_data) + wanted->bytes;
    page_data->table_count = 0;
    hpu_buf_printf(&page_data->json, ",\n\"%s\":{", wanted->key);
}

void hpu_page_data_end(struct hpu_page_data *page_data)
{
    end_table(page_data);
    hpu_buf_puts(&page_data->json, "}");
}

void hpu_page_data_add(struct hpu_page_data *page_data, const struct hpu_page_answer *wanted,
                       const struct hpu_table *table)
{
    hpu_page_data_begin(page_data, wanted);
    put_heading(page_data, &table->heading, NULL);
    for (size_t i = 0; i < table->row_count; i++)
        put_row(page_data, table->cells + i * table->heading.column_count, NULL);
    for (size_t i = 0; i < table->total_count; i++)
        put_total(page_data, &table->totals[i], NULL);
    hpu_page_data_end(page_data);
}
