/* The header is the first line that names some of the table's columns, under whichever delimiter
 * makes it do so. What precedes it is ignored; libcsv parses what follows.
 *
 * 1,234 is two different numbers, and each column may have its own habit, since a spreadsheet
 * rewrites only the cells that it took for numbers. So a column's decimal mark is learnt from its
 * other cells, in a trial run over the head of the file and then along the way. */
#include "clients/feed/profiles/csv.h"

#include <csv.h>
#include <ctype.h>

#include "clients/feed/json/json.h"
#include "clients/feed/profiles/decimal.h"
#include "clients/feed/reader.h"

#define TELLING_COLUMNS 3
#define HEADER_LINES 200
#define ABSENT SIZE_MAX

struct header {
    char delimiter;
    size_t end; /* Of its text, in the head. */
    uint64_t row;
    size_t width; /* Up to its last cell that is not empty. */
    size_t places[HPU_CSV_COLUMNS];
    unsigned found;
    const char *repeated;
};

struct hpu_csv {
    const struct hpu_csv_table *table;
    struct hpu_input *input;
    void *context;
    struct header header;
    unsigned marks[HPU_CSV_COLUMNS]; /* The decimal marks that each has shown. */
    bool on_trial;
    int result;
    struct hpu_error *err;

    uint64_t row;
    bool after_return;
    size_t cell_count, width;
    struct hpu_buf cells[HPU_CSV_COLUMNS];
};

/* The next letter or digit, in lower case; 0 at the end. Both Greek mu and micro count as u. */
static int next_letter(struct hpu_text *text)
{
    while (text->size > 0) {
        uint32_t code = hpu_take_plain_character(text);

        if (code == 0xb5 || code == 0x3bc)
            return 'u';
        if (code < 0x80 && isalnum((int)code))
            return tolower((int)code);
    }
    return 0;
}

static bool spells(struct hpu_text text, const char *word)
{
    if (!word)
        return false;

    struct hpu_text rest = hpu_text_of(word);
    for (int letter; (letter = next_letter(&rest)) == next_letter(&text);)
        if (letter == 0)
            return true;
    return false;
}

static bool names_column(struct hpu_text text, const struct hpu_csv_column *column)
{
    return spells(text, column->name) || spells(text, column->alias);
}

static void match_cell(const struct hpu_csv_table *table, struct hpu_text cell, size_t place,
                       struct header *header)
{
    if (hpu_json_trim(cell).size > 0 && !hpu_text_is(cell, "\"\""))
        header->width = place + 1;
    for (size_t i = 0; i < HPU_CSV_COLUMNS; i++) {
        if (!names_column(cell, &table->columns[i]))
            continue;
        if (header->places[i] == ABSENT)
            header->found++;
        else
            header->repeated = table->columns[i].name;
        header->places[i] = place;
    }
}

static bool match_line(const struct hpu_csv_table *table, struct hpu_text line, char delimiter,
                       struct header *header)
{
    bool quoted = false;

    *header = (struct header){.delimiter = delimiter};
    memset(header->places, 0xff, sizeof header->places);
    if (!memchr(line.data, delimiter, line.size))
        return false;
    for (size_t at = 0, start = 0, place = 0; at <= line.size; at++) {
        if (at < line.size && (line.data[at] != delimiter || quoted)) {
            quoted ^= line.data[at] == '"';
            continue;
        }
        match_cell(table, (struct hpu_text){line.data + start, at - start}, place++, header);
        start = at + 1;
    }
    return header->found >= TELLING_COLUMNS;
}

static bool find_header(const struct hpu_csv_table *table, const struct hpu_source *head,
                        struct header *header)
{
    const char *text = (const char *)head->data;
    size_t size = HPU_MIN(head->size, HPU_HEAD_BYTES);

    for (size_t at = 0, row = 1; at < size && text[at] && row <= HEADER_LINES; row++) {
        struct hpu_text line = {text + at, HPU_MIN(strcspn(text + at, "\r\n"), size - at)};

        at += line.size;
        for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
            if (match_line(table, line, *delimiter, header)) {
                header->end = at;
                header->row = row;
                return true;
            }
        }
        at += memcmp(text + at, "\r\n", 2) == 0 ? 2 : 1;
    }
    return false;
}

bool hpu_csv_detect(const struct hpu_csv_table *table, const struct hpu_source *head)
{
    struct header header;

    return find_header(table, head, &header);
}

struct hpu_text hpu_csv_text(const struct hpu_csv *csv, unsigned column)
{
    return hpu_text_in(&csv->cells[column]);
}

bool hpu_csv_is(const struct hpu_csv *csv, unsigned column, const char *word)
{
    return spells(hpu_csv_text(csv, column), word);
}

uint64_t hpu_csv_row(const struct hpu_csv *csv)
{
    return csv->row;
}

int hpu_csv_skip_row(const struct hpu_csv *csv, unsigned column, const char *why)
{
    struct hpu_text text = hpu_csv_text(csv, column);

    hpu_input_note(csv->input, "invalid-row", 1, HPU_NONE,
                   "row %ju is left out: its %s, \"%.*s\", %s", (uintmax_t)csv->row,
                   csv->table->columns[column].name, (int)HPU_MIN(text.size, 40), text.data, why);
    return 0;
}

/* Both bits, or none, if there is no telling. */
static unsigned mark_for(const struct hpu_csv *csv, unsigned column)
{
    unsigned marks = csv->marks[column];

    for (size_t i = 0; !csv->marks[column] && i < HPU_CSV_COLUMNS; i++)
        marks |= csv->marks[i];
    if (!marks && csv->header.delimiter != ';' &&
        memchr(csv->cells[column].data, '.', csv->cells[column].size))
        return HPU_DECIMAL_POINT;
    return marks;
}

int hpu_csv_number(const struct hpu_csv *csv, unsigned column, int scale, int64_t *out,
                   struct hpu_error *err)
{
    struct hpu_text text = hpu_csv_text(csv, column);
    unsigned mark = 0;

    if (hpu_decimal_is_ambiguous(text)) {
        mark = mark_for(csv, column);
        /* A whole number has groups, unless it is padded as its column's others are. */
        if (csv->table->columns[column].content == HPU_CSV_WHOLE)
            mark = csv->marks[column];
        else if (mark != HPU_DECIMAL_POINT && mark != HPU_DECIMAL_COMMA)
            return hpu_fail(err,
                            "row %ju: in its %s, \"%.*s\", the separator could mark decimals or "
                            "thousands; save the file with decimal points, commas between the "
                            "cells and no thousands separators",
                            (uintmax_t)csv->row, csv->table->columns[column].name,
                            (int)HPU_MIN(text.size, 40), text.data);
    }
    return hpu_decimal_read(text, mark, scale, out);
}

static void on_cell(void *bytes, size_t size, void *context)
{
    struct hpu_csv *csv = context;
    struct hpu_text text = hpu_json_trim((struct hpu_text){bytes, size});
    size_t place = csv->cell_count++;

    if (text.size == 0)
        return;
    csv->width = place + 1;
    for (size_t i = 0; i < HPU_CSV_COLUMNS; i++)
        if (csv->header.places[i] == place)
            hpu_buf_append(&csv->cells[i], text.data, text.size);
}

static bool repeats_header(const struct hpu_csv *csv)
{
    for (unsigned i = 0; i < HPU_CSV_COLUMNS; i++)
        if (csv->table->columns[i].required &&
            !names_column(hpu_csv_text(csv, i), &csv->table->columns[i]))
            return false;
    return true;
}

static int take_row(struct hpu_csv *csv, bool terminated)
{
    for (unsigned i = 0; i < HPU_CSV_COLUMNS; i++)
        if (csv->table->columns[i].content != HPU_CSV_TEXT)
            csv->marks[i] |= hpu_decimal_mark_of(hpu_csv_text(csv, i));
    if (csv->on_trial || repeats_header(csv))
        return 0;
    if (!terminated && csv->cell_count < csv->header.width)
        hpu_input_note(csv->input, "truncated", 1, HPU_NONE,
                       "the file ends inside row %ju, or a quote there is never closed",
                       (uintmax_t)csv->row);
    else if (csv->width > csv->header.width)
        hpu_input_note(csv->input, "invalid-row", 1, HPU_NONE,
                       "row %ju is left out: it has %zu cells and the header %zu",
                       (uintmax_t)csv->row, csv->width, csv->header.width);
    else
        return csv->table->take_row(csv, csv->context, csv->err);
    return 0;
}

static void clear_row(struct hpu_csv *csv)
{
    csv->cell_count = csv->width = 0;
    for (size_t i = 0; i < HPU_CSV_COLUMNS; i++)
        csv->cells[i].size = 0;
}

/* `terminator` is -1 at the end of the file. */
static void on_row(int terminator, void *context)
{
    struct hpu_csv *csv = context;

    if (csv->width > 0 && csv->result == 0)
        csv->result = take_row(csv, terminator >= 0);
    csv->row += !(terminator == '\n' && csv->after_return && csv->cell_count == 0);
    csv->after_return = terminator == '\r';
    clear_row(csv);
}

static int parse(struct hpu_csv *csv, struct csv_parser *parser)
{
    struct hpu_source *source = csv->input->source;

    if (csv_parse(parser, source->data, source->size, on_cell, on_row, csv) != source->size)
        return hpu_fail(csv->err, "row %ju: %s", (uintmax_t)csv->row,
                        csv_strerror(csv_error(parser)));
    if (csv_get_buffer_size(parser) > HPU_CSV_CELL_LIMIT)
        return hpu_fail_as(csv->err, HPU_FAULT_LIMIT,
                           "row %ju: a cell is longer than the limit of %zu MiB; is a quote not "
                           "closed?",
                           (uintmax_t)csv->row, HPU_CSV_CELL_LIMIT / HPU_MIB);
    return csv->result;
}

/* A trial looks only at what is in the source's window, and consumes nothing. */
static int run(struct hpu_csv *csv, bool on_trial)
{
    struct hpu_source *source = csv->input->source;
    struct csv_parser parser;
    int result;

    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)csv->header.delimiter);
    csv_set_blk_size(&parser, 64 * HPU_KIB);
    csv->on_trial = on_trial;
    csv->row = csv->header.row;
    csv->after_return = false;
    clear_row(csv);
    while ((result = parse(csv, &parser)) == 0 && !on_trial && !source->ended) {
        hpu_source_consume(source, source->size);
        if ((result = hpu_source_fill(source, 1, csv->err)) < 0)
            break;
    }
    if (result == 0 && source->ended)
        csv_fini(&parser, on_cell, on_row, csv);
    csv_free(&parser);
    return result < 0 ? -1 : csv->result;
}

static int check_header(const struct hpu_csv *csv)
{
    const struct header *header = &csv->header;

    if (header->repeated)
        return hpu_fail(csv->err, "row %ju: two columns are named %s", (uintmax_t)header->row,
                        header->repeated);
    for (size_t i = 0; i < HPU_CSV_COLUMNS; i++)
        if (csv->table->columns[i].required && header->places[i] == ABSENT)
            return hpu_fail_as(csv->err, HPU_FAULT_NOT_FOUND, "row %ju: no column is named %s",
                               (uintmax_t)header->row, csv->table->columns[i].name);
    return 0;
}

int hpu_csv_read(const struct hpu_csv_table *table, struct hpu_input *input, void *context,
                 struct hpu_error *err)
{
    struct hpu_csv csv = {.table = table, .input = input, .context = context, .err = err};

    if (hpu_source_fill(input->source, 2 * HPU_HEAD_BYTES, err) < 0)
        return -1;
    if (!find_header(table, input->source, &csv.header))
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                           "none of its first %d lines is a header with the column %s",
                           HEADER_LINES, table->columns[0].name);
    if (check_header(&csv) < 0)
        return -1;
    hpu_source_consume(input->source, csv.header.end);

    int result = run(&csv, true) < 0 ? -1 : run(&csv, false);
    for (size_t i = 0; i < HPU_CSV_COLUMNS; i++)
        hpu_buf_fini(&csv.cells[i]);
    return result;
}
