#include "clients/common/result.h"

#include "base/log.h"

static struct hpu_value own(struct hpu_value value)
{
    if (value.kind == HPU_TEXT) {
        char *copy = hpu_alloc(value.text.size + 1, 1);

        value.text.data = memcpy(copy, value.text.data, value.text.size);
    }
    return value;
}

static void disown(const struct hpu_value *value)
{
    if (value->kind == HPU_TEXT)
        hpu_free((char *)value->text.data);
}

static struct hpu_table *last_table(struct hpu_result *result, struct hpu_error *err)
{
    if (result->table_count > 0)
        return &result->tables[result->table_count - 1];
    hpu_error_set(err, HPU_FAULT_PROTOCOL, "the answer has no table");
    return NULL;
}

static int add_table(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct hpu_result *result = context;

    (void)err;
    result->tables = hpu_realloc(result->tables, result->table_count + 1, sizeof *result->tables);
    result->tables[result->table_count++] = (struct hpu_table){.heading = *heading};
    return 0;
}

static int add_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct hpu_table *table = last_table(context, err);

    if (!table)
        return -1;
    size_t width = table->heading.column_count, first = table->row_count++ * width;
    table->cells = hpu_grow(table->cells, &table->cell_capacity, first + width, sizeof *cells);
    for (size_t i = 0; i < width; i++)
        table->cells[first + i] = own(cells[i]);
    return 0;
}

static int add_total(void *context, const struct hpu_total *total, struct hpu_error *err)
{
    struct hpu_table *table = last_table(context, err);

    if (!table)
        return -1;
    table->totals = hpu_realloc(table->totals, table->total_count + 1, sizeof *total);
    table->totals[table->total_count++] = (struct hpu_total){total->column, own(total->value)};
    return 0;
}

static int add_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    struct hpu_result *result = context;

    (void)err;
    result->warnings = hpu_realloc(result->warnings, result->warning_count + 1, sizeof *warning);
    result->warnings[result->warning_count++] = *warning;
    return 0;
}

const struct hpu_receiver hpu_result_receiver = {
    .heading = add_table, .row = add_row, .total = add_total, .warning = add_warning};

int hpu_result_fetch(struct hpu_result *result, struct hpu_client *client,
                     const struct hpu_request *request, struct hpu_error *err)
{
    *result = (struct hpu_result){0};
    if (hpu_client_query(client, request, &hpu_result_receiver, result, err) == 0) {
        if (result->table_count > 0)
            return 0;
        hpu_error_set(err, HPU_FAULT_PROTOCOL, "the answer has no table");
    }
    hpu_result_fini(result);
    return -1;
}

void hpu_result_fini(struct hpu_result *result)
{
    for (size_t t = 0; t < result->table_count; t++) {
        struct hpu_table *table = &result->tables[t];

        for (size_t i = 0; i < table->row_count * table->heading.column_count; i++)
            disown(&table->cells[i]);
        for (size_t i = 0; i < table->total_count; i++)
            disown(&table->totals[i].value);
        hpu_free(table->cells);
        hpu_free(table->totals);
    }
    hpu_free(result->tables);
    hpu_free(result->warnings);
    *result = (struct hpu_result){0};
}

int hpu_heading_find(const struct hpu_heading *heading, const char *column)
{
    for (size_t i = 0; i < heading->column_count; i++)
        if (strcmp(heading->columns[i].name, column) == 0)
            return (int)i;
    return -1;
}

struct hpu_value hpu_table_cell(const struct hpu_table *table, size_t row, const char *column)
{
    int index = hpu_heading_find(&table->heading, column);

    if (index < 0 || row >= table->row_count)
        return hpu_null();
    return table->cells[row * table->heading.column_count + (size_t)index];
}

struct hpu_value hpu_table_total(const struct hpu_table *table, const char *name)
{
    for (size_t i = 0; i < table->total_count; i++)
        if (strcmp(table->totals[i].column.name, name) == 0)
            return table->totals[i].value;
    return hpu_null();
}

uint64_t hpu_table_count(const struct hpu_table *table, size_t row, const char *column)
{
    const struct hpu_value value = hpu_table_cell(table, row, column);

    return value.kind == HPU_UINT ? value.uint : 0;
}

const char *hpu_table_text(const struct hpu_table *table, size_t row, const char *column)
{
    const struct hpu_value value = hpu_table_cell(table, row, column);

    return value.kind == HPU_TEXT ? value.text.data : "";
}

void hpu_warning_log(const struct hpu_warning *warning)
{
    hpu_warn("%s [%s]", warning->message, warning->code);
}
