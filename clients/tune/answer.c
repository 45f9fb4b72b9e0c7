/* A command's tables and warnings. They are small, so they are collected and then shown. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "clients/tune/tune.h"

void hpu_tune_table(struct hpu_tune *tune, const char *name, const char *title,
                    const struct hpu_column *columns, size_t count)
{
    struct hpu_heading heading = {.column_count = count};
    struct hpu_error unused;

    for (size_t i = 0; i < count; i++)
        if (columns[i].type == HPU_TYPE_CYCLES)
            heading.freq_mhz = tune->model.machine.params.freq_mhz;
    hpu_text_copy(heading.name, sizeof heading.name, hpu_text_of(name));
    hpu_text_copy(heading.title, sizeof heading.title, hpu_text_of(title ? title : ""));
    memcpy(heading.columns, columns, count * sizeof *columns);
    hpu_result_receiver.heading(&tune->answer, &heading, &unused);
}

void hpu_tune_row(struct hpu_tune *tune, const struct hpu_value *cells)
{
    struct hpu_error unused;

    hpu_result_receiver.row(&tune->answer, cells, &unused);
}

void hpu_tune_total(struct hpu_tune *tune, const char *name, enum hpu_column_type type,
                    struct hpu_value value)
{
    struct hpu_total total = {{.type = type}, value};
    struct hpu_error unused;

    hpu_text_copy(total.column.name, sizeof total.column.name, hpu_text_of(name));
    hpu_result_receiver.total(&tune->answer, &total, &unused);
}

void hpu_tune_warn(struct hpu_tune *tune, const char *code, uint64_t count, const char *format, ...)
{
    struct hpu_warning warning = {.count = count};
    struct hpu_error unused;
    va_list arguments;

    hpu_text_copy(warning.code, sizeof warning.code, hpu_text_of(code));
    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    hpu_result_receiver.warning(&tune->answer, &warning, &unused);
}

void hpu_tune_put_warnings(const struct hpu_tune *tune, struct hpu_buf *comment)
{
    for (size_t i = 0; i < tune->answer.warning_count; i++)
        hpu_buf_printf(comment, "Warning: %s\n", tune->answer.warnings[i].message);
}

struct order {
    const struct hpu_table *table;
    int column; /* -1: as the rows came. */
    bool reverse;
};

/* Numbers descend and texts ascend. Nulls come last either way, and equal rows keep their order. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const size_t i = *(const size_t *)left, j = *(const size_t *)right;
    const int by_place = (i > j) - (i < j);

    if (order->column < 0)
        return order->reverse ? -by_place : by_place;

    const size_t width = order->table->heading.column_count;
    const struct hpu_value *column = order->table->cells + order->column;
    const struct hpu_value *a = &column[i * width], *b = &column[j * width];
    const double x = hpu_value_number(a), y = hpu_value_number(b);

    if ((a->kind == HPU_NULL) != (b->kind == HPU_NULL))
        return a->kind == HPU_NULL ? 1 : -1;

    const int by_value = a->kind == HPU_TEXT && b->kind == HPU_TEXT
                             ? hpu_text_compare_natural(a->text, b->text)
                             : (x < y) - (x > y);
    return !by_value ? by_place : order->reverse ? -by_value : by_value;
}

/* The one that --section names, or else the first. */
static struct hpu_table *find_table(const struct hpu_tune *tune, struct hpu_error *err)
{
    const struct hpu_result *answer = &tune->answer;
    const char **names = hpu_alloc(answer->table_count + 1, sizeof *names);

    for (size_t i = 0; i < answer->table_count; i++)
        names[i] = answer->tables[i].heading.name;

    const int index = tune->style.section ? hpu_parse_choice(tune->style.section, names, err) : 0;
    hpu_free(names);
    if (index >= 0)
        return &answer->tables[index];
    hpu_error_prefix(err, "--section");
    return NULL;
}

static int find_sort_column(const struct hpu_tune *tune, const struct hpu_table *table,
                            struct hpu_error *err)
{
    const char *names[HPU_COLUMN_LIMIT + 1] = {0};

    for (size_t i = 0; i < table->heading.column_count; i++)
        names[i] = table->heading.columns[i].name;

    const int column = hpu_parse_choice(tune->sort, names, err);
    return column < 0 ? hpu_error_wrap(err, "--sort") : column;
}

int hpu_tune_check_showing(const struct hpu_tune *tune, struct hpu_error *err)
{
    const struct hpu_table *table = find_table(tune, err);

    return !table || (tune->sort && find_sort_column(tune, table, err) < 0) ? -1 : 0;
}

static int sort(const struct hpu_tune *tune, struct hpu_table *table, struct hpu_error *err)
{
    const size_t width = table->heading.column_count;
    struct order order = {table, -1, tune->reverse};

    if (tune->sort && (order.column = find_sort_column(tune, table, err)) < 0)
        return -1;

    size_t *rows = hpu_alloc(table->row_count + 1, sizeof *rows);
    struct hpu_value *cells = hpu_alloc(table->cell_capacity + 1, sizeof *cells);
    for (size_t i = 0; i < table->row_count; i++)
        rows[i] = i;
    qsort_r(rows, table->row_count, sizeof *rows, compare_rows, &order);
    for (size_t i = 0; i < table->row_count; i++)
        memcpy(cells + i * width, table->cells + rows[i] * width, width * sizeof *cells);
    hpu_free(table->cells);
    hpu_free(rows);
    table->cells = cells;
    return 0;
}

int hpu_tune_show(struct hpu_tune *tune, struct hpu_error *err)
{
    struct hpu_result *answer = &tune->answer;

    if (answer->table_count == 0 || (tune->output && strcmp(tune->output, "-") == 0)) {
        for (size_t i = 0; i < answer->warning_count; i++)
            hpu_warning_log(&answer->warnings[i]);
        return 0;
    }

    struct hpu_table *table = find_table(tune, err);
    if (!table || sort(tune, table, err) < 0)
        return -1;

    const size_t rows = table->row_count;
    table->row_count = HPU_MIN(rows, tune->limit);

    const int status = hpu_render_result(&tune->style, STDOUT_FILENO, answer, err);
    table->row_count = rows;
    return status;
}
