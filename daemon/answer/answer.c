#include "daemon/answer/answer.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "daemon/answer/query.h"
#include "daemon/answer/sorter.h"
#include "proto/message.h"

#define MESSAGE_SIZE (64 * HPU_KIB)
#define WARNING_BYTES (HPU_MESSAGE_LIMIT / 2)

#define refuse(answer, ...) \
    ((answer)->failed = true, hpu_error_set(&(answer)->error, HPU_FAULT_USAGE, __VA_ARGS__))

static void drain(struct hpu_answer *answer)
{
    if (answer->rows)
        hpu_row_writer_flush(answer->rows, &answer->out);
    if (answer->drain && !answer->failed)
        answer->failed = answer->drain(answer->context, &answer->out, &answer->error) < 0;
}

static void send_row(struct hpu_answer *answer, const struct hpu_value *cells)
{
    if (hpu_row_writer_add(answer->rows, cells))
        drain(answer);
}

static void send_sorted(struct hpu_answer *answer)
{
    const size_t count = answer->failed ? 0 : hpu_sorter_finish(answer->sorter);
    struct hpu_value cells[HPU_COLUMN_LIMIT];

    for (size_t i = 0; i < count && !answer->failed; i++) {
        answer->failed = hpu_sorter_row(answer->sorter, i, cells, &answer->error) < 0;
        if (!answer->failed)
            send_row(answer, cells);
    }
    hpu_sorter_free(answer->sorter);
    answer->sorter = NULL;
}

static void end_table(struct hpu_answer *answer)
{
    if (answer->sorter)
        send_sorted(answer);
    if (answer->rows) {
        hpu_row_writer_flush(answer->rows, &answer->out);
        hpu_row_writer_free(answer->rows);
        answer->rows = NULL;
    }
    if (answer->total_count > 0 && !answer->failed)
        hpu_message_list(&answer->out, "totals", "totals", &answer->totals, answer->total_count);
    answer->totals.size = answer->total_count = 0;
}

static double clock_mhz(const struct hpu_answer *answer, const struct hpu_view *view)
{
    double asked = answer->clock_mhz > 0 ? answer->clock_mhz : answer->request->params.freq_mhz;

    return asked > 0 || !view ? asked
                              : hpu_lifetime_clock_mhz(view->analysis, answer->request->nth_clock);
}

static void put_heading(struct hpu_answer *answer, const struct hpu_view *view, const char *name,
                        const char *title, const struct hpu_column *columns)
{
    struct hpu_map message = hpu_message_begin(&answer->out, "table");
    hpu_map_text(message, "name", name);
    if (title)
        hpu_map_text(message, "title", title);
    if (view) {
        hpu_map_text(message, "stream", view->name);
        hpu_map_text(message, "record", hpu_record_name(view->analysis->record_type));
    }
    if (clock_mhz(answer, view) > 0)
        hpu_pack_double(hpu_map_key(message, "freq_mhz"), clock_mhz(answer, view));
    hpu_pack_array(hpu_map_key(message, "columns"), answer->shown_count);
    for (size_t i = 0; i < answer->shown_count; i++)
        hpu_column_pack(hpu_pack_map(&answer->out), &columns[answer->shown[i]]);
    hpu_message_end(message);
}

/* Notes that it is wanted. Returns 0, having failed the answer, if there is none. */
static size_t find_column(struct hpu_answer *answer, const char *option, const char *name,
                          const struct hpu_column *columns, size_t count)
{
    struct hpu_buf names = {0};

    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(columns[i].name, name) == 0) {
            answer->wanted |= UINT64_C(1) << i;
            return i;
        }
    }
    for (size_t i = 0; i < count; i++)
        hpu_buf_printf(&names, "%s%s", i ? ", " : "", columns[i].name);
    refuse(answer, "%s: there is no column '%s'; there are %s", option, name, hpu_buf_text(&names));
    hpu_buf_fini(&names);
    return 0;
}

static void pick_columns(struct hpu_answer *answer, const struct hpu_column *columns, size_t count)
{
    char *names = hpu_strdup(answer->request->columns);

    answer->picks = true;
    answer->wanted = answer->shown_count = 0;
    for (char *rest = names, *name; !answer->failed && (name = strsep(&rest, ","));) {
        const uint64_t before = answer->wanted;
        const size_t column =
            find_column(answer, "--columns", name + strspn(name, " "), columns, count);

        if (answer->wanted != before)
            answer->shown[answer->shown_count++] = (uint8_t)column;
        else if (!answer->failed)
            refuse(answer, "--columns: '%s' is there twice", columns[column].name);
    }
    hpu_free(names);
}

int hpu_time_in_unit(const char *option, uint64_t ns, uint64_t cycles, enum hpu_column_type unit,
                     double mhz, double *time, struct hpu_error *err)
{
    const bool in_cycles = unit == HPU_TYPE_CYCLES;
    const uint64_t same = in_cycles ? cycles : ns, other = in_cycles ? ns : cycles;

    if (same != HPU_NONE || other == HPU_NONE || other == 0)
        *time = same != HPU_NONE ? (double)same : 0;
    else if (mhz > 0)
        *time = in_cycles ? (double)other * mhz / 1e3 : (double)other * 1e3 / mhz;
    else
        return hpu_fail_as(err, HPU_FAULT_USAGE, "%s: with no clock, give it in %s", option,
                           in_cycles ? "cycles" : "time");
    return 0;
}

/* --min-avg in the unit of `column`. */
static double min_average(struct hpu_answer *answer, const struct hpu_column *column, double mhz)
{
    const struct hpu_request *request = answer->request;
    double least = request->min_avg_bare; /* It stays if the conversion fails. */

    answer->failed = hpu_time_in_unit("--min-avg", request->min_avg_ns, request->min_avg_cycles,
                                      column->type, mhz, &least, &answer->error) < 0 &&
                     least == 0;
    return least;
}

/* Applies the options that order and hide rows and columns. */
static void arrange(struct hpu_answer *answer, const struct hpu_view *view,
                    const struct hpu_column *columns, size_t count)
{
    const struct hpu_request *request = answer->request;

    if (request->columns && *request->columns)
        pick_columns(answer, columns, count);
    if (request->sort)
        answer->key_column = find_column(answer, "--sort", request->sort, columns, count);
    if ((request->min_avg_ns & request->min_avg_cycles) != HPU_NONE) {
        answer->average_column = find_column(answer, "--min-avg", "avg", columns, count);
        if (!answer->failed)
            answer->min_average =
                min_average(answer, &columns[answer->average_column], clock_mhz(answer, view));
    }
    if (request->sort || request->reverse)
        answer->sorter =
            hpu_sorter_new(answer->shown_count, request->sort, request->reverse, request->limit);
    else
        answer->rows_left = request->limit;
}

void hpu_answer_section(struct hpu_answer *answer, const struct hpu_view *view, const char *name,
                        const char *title, const struct hpu_column *columns, size_t count)
{
    const struct hpu_request *request = answer->request;

    end_table(answer);
    if (answer->failed)
        return;
    for (answer->shown_count = 0; answer->shown_count < count; answer->shown_count++)
        answer->shown[answer->shown_count] = (uint8_t)answer->shown_count;
    answer->picks = false;
    answer->wanted = answer->rows_left = UINT64_MAX;
    answer->min_average = 0;
    answer->key_column = 0;
    answer->key_speller = NULL;
    if (strcmp(name, request->section ? request->section : request->command) == 0)
        arrange(answer, view, columns, count);
    if (answer->failed)
        return;
    put_heading(answer, view, name, title, columns);
    answer->rows = hpu_row_writer_new(answer->shown_count, request->chunks);
}

void hpu_answer_table(struct hpu_answer *answer, const struct hpu_view *view,
                      const struct hpu_column *columns, size_t count)
{
    hpu_answer_section(answer, view, answer->request->command, NULL, columns, count);
}

void hpu_answer_spell(struct hpu_answer *answer, size_t column, hpu_speller *spell)
{
    if (column == answer->key_column)
        answer->key_speller = spell;
    for (size_t i = 0; !answer->failed && i < answer->shown_count; i++)
        if (answer->shown[i] == column)
            hpu_row_writer_spell(answer->rows, i, spell);
}

void hpu_answer_row(struct hpu_answer *answer, const struct hpu_value *cells)
{
    struct hpu_value picked[HPU_COLUMN_LIMIT];
    const struct hpu_value *shown = answer->picks ? picked : cells;

    if (!hpu_answer_may_show(answer, cells) ||
        (answer->min_average > 0 &&
         hpu_value_number(&cells[answer->average_column]) < answer->min_average))
        return;
    for (size_t i = 0; answer->picks && i < answer->shown_count; i++)
        picked[i] = cells[answer->shown[i]];
    if (answer->sorter) {
        char text[HPU_SPELLING_SIZE];
        const struct hpu_value key =
            hpu_spelt(cells[answer->key_column], answer->key_speller, text);

        hpu_meter_wait(0);
        answer->failed = hpu_sorter_add(answer->sorter, key, shown, &answer->error) < 0;
        return;
    }
    answer->rows_left--;
    send_row(answer, shown);
}

void hpu_answer_total(struct hpu_answer *answer, const char *name, enum hpu_column_type type,
                      struct hpu_value value)
{
    struct hpu_map total = hpu_pack_map(&answer->totals);
    struct hpu_column column = {.type = type};

    hpu_text_copy(column.name, sizeof column.name, hpu_text_of(name));
    hpu_column_pack(total, &column);
    hpu_value_pack(hpu_map_key(total, "value"), &value);
    answer->total_count++;
}

void hpu_answer_warn(struct hpu_answer *answer, const char *code, uint64_t count,
                     const char *format, ...)
{
    char text[sizeof(((struct hpu_warning *)NULL)->message)], valid[sizeof text];
    va_list arguments;

    if (count == 0 || answer->warnings.size > WARNING_BYTES)
        return;

    int used = answer->subject ? snprintf(text, sizeof text, "%.255s: ", answer->subject) : 0;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    hpu_text_copy(valid, sizeof valid, hpu_text_of(text));

    struct hpu_map warning = hpu_pack_map(&answer->warnings);
    hpu_map_text(warning, "code", code);
    hpu_map_uint(warning, "count", count);
    hpu_map_text(warning, "message", valid);
    answer->warning_count++;
}

void hpu_answer_data(struct hpu_answer *answer, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size && !answer->failed; at += MESSAGE_SIZE) {
        struct hpu_map message = hpu_message_begin(&answer->out, "data");

        hpu_pack_bin(hpu_map_key(message, "data"), (const uint8_t *)bytes + at,
                     HPU_MIN(size - at, MESSAGE_SIZE));
        hpu_message_end(message);
        drain(answer);
    }
}

bool hpu_answer_is_full(const struct hpu_answer *answer)
{
    return answer->failed || answer->rows_left == 0;
}

bool hpu_answer_may_show(const struct hpu_answer *answer, const struct hpu_value *cells)
{
    return !hpu_answer_is_full(answer) &&
           !(answer->sorter && hpu_sorter_rejects(answer->sorter, &cells[answer->key_column]));
}

int hpu_answer_check(struct hpu_answer *answer, struct hpu_error *err)
{
    drain(answer);
    if (!answer->failed)
        return 0;
    *err = answer->error;
    return -1;
}

void hpu_answer_finish(struct hpu_answer *answer, const struct hpu_error *error)
{
    if (error && !answer->failed) {
        answer->error = *error;
        answer->failed = true;
    }
    end_table(answer);
    if (answer->failed)
        hpu_message_error(&answer->out, &answer->error);
    else
        hpu_message_list(&answer->out, "done", "warnings", &answer->warnings,
                         answer->warning_count);
    if (answer->drain)
        answer->drain(answer->context, &answer->out, &answer->error);
    hpu_buf_fini(&answer->totals);
    hpu_buf_fini(&answer->warnings);
}
