#include "clients/query/report/page_data.h"

#include <math.h>

#define TEXT_BYTES 4000
#define WARNING_BYTES 2000 /* Of one answer. */

void hpu_page_data_init(struct hpu_page_data *data, struct hpu_export *job)
{
    *data = (struct hpu_page_data){.job = job,
                                   .json = {.out = &data->answers, .depth = 1, .comma_due = true},
                                   .quoted_json = {.out = &data->quoted}};
}

size_t hpu_page_data_size(const struct hpu_page_data *data)
{
    return data->answers.size + data->quoted.size;
}

void hpu_page_data_fini(struct hpu_page_data *data)
{
    hpu_buf_fini(&data->answers);
    hpu_buf_fini(&data->quoted);
    hpu_buf_fini(&data->warnings);
    hpu_text_table_fini(&data->strings);
}

bool hpu_page_put_text(struct hpu_json_writer *json, const char *key, struct hpu_text text)
{
    char shorter[TEXT_BYTES + sizeof "…"];
    const bool cut = text.size > TEXT_BYTES;

    if (cut) {
        stpcpy(shorter + hpu_text_copy(shorter, TEXT_BYTES, text), "…");
        text = hpu_text_of(shorter);
    }
    hpu_json_put_text(json, key, text);
    return cut;
}

/* Leaves its array open. */
static void put_column(struct hpu_json_writer *json, const struct hpu_column *column)
{
    const char *unit = column->type == HPU_TYPE_CYCLES ? "cycles" : "ns";
    const char *type = hpu_column_type_name(column->type);

    if (column->type == HPU_TYPE_TIMESTAMP)
        type = "timestamp";
    hpu_json_open_array(json, NULL);
    hpu_json_put_string(json, NULL, column->name);
    hpu_json_put_string(json, NULL, strcmp(type, "time") == 0 ? unit : type);
}

static void end_rows(struct hpu_page_data *data)
{
    if (!data->in_rows)
        return;
    hpu_json_close(&data->json);
    hpu_json_put_uint(&data->json, "omitted", data->omitted);
    hpu_json_open_array(&data->json, "totals");
    data->in_rows = false;
}

static void end_table(struct hpu_page_data *data)
{
    end_rows(data);
    hpu_json_close_to(&data->json, data->depth);
}

static bool is_listed(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static int put_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct hpu_page_data *data = context;
    const bool first = data->table_count == 0;
    const struct hpu_page_answer *wanted = data->wanted;
    const char *const *columns = first ? wanted->columns : NULL;
    struct hpu_json_writer *json = &data->json;

    (void)err;
    if (wanted->sought)
        wanted->sought->has_section |= strcmp(wanted->sought->section, heading->name) == 0;
    end_table(data);
    hpu_json_put_key(json, hpu_text_of(first ? "main" : heading->name));
    hpu_json_open_object(json, NULL);
    hpu_json_put_string(json, "title", heading->title);
    hpu_json_open_array(json, "columns");
    data->column_count = data->rows = data->omitted = 0;
    data->most_rows = wanted->rows == 0 ? UINT64_MAX : wanted->rows;
    data->table_limit = data->size_limit;
    if (wanted->table_bytes > 0)
        data->table_limit =
            HPU_MIN(data->size_limit, hpu_page_data_size(data) + wanted->table_bytes);
    data->readings = data->cycles = 0;

    const double page_mhz = data->job->source->streams->freq_mhz;
    data->ratio = page_mhz > 0 && heading->freq_mhz > 0 ? page_mhz / heading->freq_mhz : 1;
    for (size_t i = 0; i < heading->column_count; i++) {
        if (columns && !is_listed(columns, heading->columns[i].name))
            continue;
        put_column(json, &heading->columns[i]);
        hpu_json_close(json);
        if (is_listed((const char *[]){"start", "issued", "notified", "released", NULL},
                      heading->columns[i].name))
            data->readings |= UINT64_C(1) << data->column_count;
        data->cycles |= (uint64_t)(heading->columns[i].type == HPU_TYPE_CYCLES)
                        << data->column_count;
        data->places[data->column_count++] = i;
    }
    hpu_json_close(json);
    hpu_json_open_array(json, "rows");
    data->table_count++;
    data->in_rows = true;
    return 0;
}

static struct hpu_value index_of(struct hpu_page_data *data, struct hpu_text text)
{
    const size_t known = data->strings.count;
    const uint32_t id = hpu_text_table_intern(&data->strings, text);

    if (id > known)
        data->cut_texts += hpu_page_put_text(&data->quoted_json, NULL, text);
    return hpu_uint(id - 1);
}

/* A cluster's common clock can be below zero, which the subtraction's wrap allows for. */
static struct hpu_value since_origin(struct hpu_page_data *data, uint64_t reading)
{
    if (data->origin == HPU_NONE)
        data->origin = reading;
    return hpu_int((int64_t)(reading - data->origin));
}

static struct hpu_value retimed(const struct hpu_page_data *data, struct hpu_value cell)
{
    return data->ratio == 1 || cell.kind == HPU_NULL
               ? cell
               : hpu_int(llround(hpu_value_number(&cell) * data->ratio));
}

static int put_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct hpu_page_data *data = context;

    (void)err;
    if (data->rows == data->most_rows || hpu_page_data_size(data) > data->table_limit) {
        data->omitted++;
        return 0;
    }
    data->rows++;
    hpu_json_open_array(&data->json, NULL);
    for (size_t i = 0; i < data->column_count; i++) {
        struct hpu_value cell = cells[data->places[i]];

        if (cell.kind == HPU_TEXT)
            cell = index_of(data, cell.text);
        else if ((cell.kind == HPU_UINT || cell.kind == HPU_NEGATIVE) && data->readings >> i & 1)
            cell = since_origin(data, cell.uint);
        hpu_json_put_value(&data->json, NULL, data->cycles >> i & 1 ? retimed(data, cell) : cell);
    }
    hpu_json_close(&data->json);
    return 0;
}

static int put_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    struct hpu_page_data *data = context;
    struct hpu_page_sought *sought = data->wanted->sought;

    (void)err;
    if (sought && strcmp(total->column.name, "batch_capacity") == 0)
        sought->params.batch_capacity = hpu_cell_count(&total->value);
    if (sought && strcmp(total->column.name, "batch_timeout") == 0)
        sought->params.batch_timeout = hpu_cell_count(&total->value);
    end_rows(data);
    put_column(&data->json, &total->column);
    if (total->value.kind == HPU_TEXT)
        hpu_page_put_text(&data->json, NULL, total->value.text);
    else
        hpu_json_put_value(&data->json, NULL,
                           total->column.type == HPU_TYPE_CYCLES ? retimed(data, total->value)
                                                                 : total->value);
    hpu_json_close(&data->json);
    return 0;
}

static int note_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    struct hpu_page_data *data = context;

    (void)err;
    /* The page asks whatever might have an answer, and leaves out what has none. */
    if ((strcmp(warning->code, "empty") == 0 || strcmp(warning->code, "several-models") == 0) &&
        !(data->wanted->key && strcmp(data->wanted->key, "top") == 0))
        return 0;
    if (!data->wanted->keeps_warnings) {
        hpu_export_note(data->job->source, NULL, warning);
    } else if (data->warnings.size < WARNING_BYTES) {
        hpu_buf_puts(&data->warnings, data->warnings.size ? "," : "");
        hpu_json_quote(&data->warnings, hpu_text_of(warning->message));
    }
    return 0;
}

const struct hpu_receiver hpu_page_data_receiver = {
    .heading = put_heading, .row = put_row, .total = put_total, .warning = note_warning};

void hpu_page_data_begin(struct hpu_page_data *data, const struct hpu_page_answer *wanted)
{
    data->wanted = wanted;
    data->origin = wanted->origin;
    data->size_limit = hpu_page_data_size(data) + wanted->bytes;
    data->table_count = data->warnings.size = 0;
    hpu_json_break(&data->json, 0);
    hpu_json_open_object(&data->json, wanted->key);
    data->depth = data->json.depth;
}

void hpu_page_data_end(struct hpu_page_data *data)
{
    end_table(data);
    if (data->warnings.size > 0)
        hpu_buf_printf(hpu_json_put(&data->json, "warnings"), "[%s]",
                       hpu_buf_text(&data->warnings));
    hpu_json_close(&data->json);
}

void hpu_page_data_add(struct hpu_page_data *data, const struct hpu_page_answer *wanted,
                       const struct hpu_table *tables, size_t count)
{
    hpu_page_data_begin(data, wanted);
    for (const struct hpu_table *table = tables; table < tables + count; table++) {
        put_heading(data, &table->heading, NULL);
        for (size_t i = 0; i < table->row_count; i++)
            put_row(data, table->cells + i * table->heading.column_count, NULL);
        for (size_t i = 0; i < table->total_count; i++)
            put_total(data, &table->totals[i], NULL);
    }
    hpu_page_data_end(data);
}
