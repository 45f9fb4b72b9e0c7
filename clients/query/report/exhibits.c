#include "clients/query/report/exhibits.h"

#include <inttypes.h>

#include "clients/query/quote.h"

#define TEXT_BYTES 1000

static const struct hpu_scale as_it_is = {1, 1};

size_t hpu_exhibits_size(const struct hpu_exhibits *exhibits)
{
    return exhibits->json.size + exhibits->quoted.size;
}

void hpu_exhibits_fini(struct hpu_exhibits *exhibits)
{
    hpu_buf_fini(&exhibits->json);
    hpu_buf_fini(&exhibits->quoted);
    hpu_glossary_fini(&exhibits->strings);
}

bool hpu_exhibits_quote(struct hpu_buf *out, struct hpu_text text)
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

static void end_rows(struct hpu_exhibits *exhibits)
{
    if (exhibits->in_rows)
        hpu_buf_printf(&exhibits->json, "],\"omitted\":%" PRIu64 ",\"totals\":[",
                       exhibits->omitted);
    exhibits->in_rows = false;
}

static void end_table(struct hpu_exhibits *exhibits)
{
    end_rows(exhibits);
    if (exhibits->table_count > 0)
        hpu_buf_puts(&exhibits->json, "]}");
}

static bool is_listed(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static int put_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct hpu_exhibits *exhibits = context;
    const bool first = exhibits->table_count == 0;
    const struct hpu_exhibit *exhibit = exhibits->exhibit;
    const char *const *wanted = first ? exhibit->columns : NULL;
    const bool is_long = exhibit->long_table && strcmp(exhibit->long_table, heading->name) == 0;
    struct hpu_buf *json = &exhibits->json;

    (void)err;
    end_table(exhibits);
    hpu_buf_append(json, ",", !first);
    hpu_quote_json(json, hpu_text_of(first ? "main" : heading->name));
    hpu_buf_puts(json, ":{\"title\":");
    hpu_quote_json(json, hpu_text_of(heading->title));
    hpu_buf_puts(json, ",\"columns\":[");
    exhibits->column_count = exhibits->total_count = exhibits->rows = exhibits->omitted = 0;
    exhibits->most_rows = exhibit->rows == 0 || is_long ? UINT64_MAX : exhibit->rows;
    exhibits->readings = 0;
    for (size_t i = 0; i < heading->column_count; i++) {
        if (wanted && !is_listed(wanted, heading->columns[i].name))
            continue;
        put_column(json, exhibits->column_count ? ",[" : "[", &heading->columns[i]);
        hpu_buf_puts(json, "]");
        if (is_listed((const char *[]){"start", "issued", NULL}, heading->columns[i].name))
            exhibits->readings |= UINT64_C(1) << exhibits->column_count;
        exhibits->places[exhibits->column_count++] = i;
    }
    hpu_buf_puts(json, "],\"rows\":[");
    exhibits->table_count++;
    exhibits->in_rows = true;
    return 0;
}

static struct hpu_value index_of(struct hpu_exhibits *exhibits, struct hpu_text text)
{
    const size_t fresh = exhibits->strings.count;
    const uint32_t index = hpu_number_of(&exhibits->strings, text);

    if (index == fresh) {
        hpu_buf_append(&exhibits->quoted, ",", fresh > 0);
        exhibits->cut_texts += hpu_exhibits_quote(&exhibits->quoted, text);
    }
    return hpu_uint(index);
}

static int put_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct hpu_exhibits *exhibits = context;

    (void)err;
    if (exhibits->rows == exhibits->most_rows ||
        hpu_exhibits_size(exhibits) > exhibits->size_limit) {
        exhibits->omitted++;
        return 0;
    }
    hpu_buf_puts(&exhibits->json, exhibits->rows++ ? ",[" : "[");
    for (size_t i = 0; i < exhibits->column_count; i++) {
        struct hpu_value cell = cells[exhibits->places[i]];

        if (cell.kind == HPU_TEXT)
            cell = index_of(exhibits, cell.text);
        else if (cell.kind == HPU_UINT && exhibits->readings >> i & 1)
            cell = hpu_int((int64_t)(cell.uint - exhibits->exhibit->origin));
        hpu_buf_append(&exhibits->json, ",", i > 0);
        hpu_quote_json_value(&exhibits->json, &as_it_is, &cell);
    }
    hpu_buf_puts(&exhibits->json, "]");
    return 0;
}

static int put_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    struct hpu_exhibits *exhibits = context;

    (void)err;
    end_rows(exhibits);
    put_column(&exhibits->json, exhibits->total_count++ ? ",[" : "[", &total->column);
    hpu_buf_puts(&exhibits->json, ",");
    if (total->value.kind == HPU_TEXT)
        hpu_exhibits_quote(&exhibits->json, total->value.text);
    else
        hpu_quote_json_value(&exhibits->json, &as_it_is, &total->value);
    hpu_buf_puts(&exhibits->json, "]");
    return 0;
}

static int note_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    struct hpu_export_source *source = ((struct hpu_exhibits *)context)->job->source;

    (void)err;
    hpu_export_note(source, source->streams, warning);
    return 0;
}

const struct hpu_receiver hpu_exhibits_receiver = {put_heading, put_row, put_total, note_warning};

void hpu_exhibits_begin(struct hpu_exhibits *exhibits, const struct hpu_exhibit *exhibit)
{
    exhibits->exhibit = exhibit;
    exhibits->size_limit = hpu_exhibits_size(exhibits) + exhibit->bytes;
    exhibits->table_count = 0;
    hpu_buf_printf(&exhibits->json, ",\n\"%s\":{", exhibit->key);
}

void hpu_exhibits_end(struct hpu_exhibits *exhibits)
{
    end_table(exhibits);
    hpu_buf_puts(&exhibits->json, "}");
}

void hpu_exhibits_add(struct hpu_exhibits *exhibits, const struct hpu_exhibit *exhibit,
                      const struct hpu_table *table)
{
    hpu_exhibits_begin(exhibits, exhibit);
    put_heading(exhibits, &table->heading, NULL);
    for (size_t i = 0; i < table->row_count; i++)
        put_row(exhibits, table->cells + i * table->heading.column_count, NULL);
    for (size_t i = 0; i < table->total_count; i++)
        put_total(exhibits, &table->totals[i], NULL);
    hpu_exhibits_end(exhibits);
}
