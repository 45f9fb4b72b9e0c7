/* Builds the messages of an answer. Commands only say what the rows are; --sort, --limit,
 * --min-avg and --columns are applied here, to the main table or the section that was asked for. A
 * failure sticks, and makes later calls do nothing, so that commands need not check each row. */
#pragma once

#include "daemon/answer/row_writer.h"
#include "proto/request.h"

struct hpu_view;
struct hpu_sorter;

/* Takes what `out` holds and empties it. With nothing in it, only checks that the client is there.
 */
typedef int hpu_drain(void *context, struct hpu_buf *out, struct hpu_error *err);

struct hpu_answer {
    const struct hpu_request *request;
    hpu_drain *drain; /* NULL to keep all of it in `out`. */
    void *context;
    struct hpu_buf out;
    bool failed;
    struct hpu_error error;

    double clock_mhz; /* If not 0, the tables' cycles are of this clock and not of the stream's. */

    /* The table in hand. */
    uint8_t shown[HPU_COLUMN_LIMIT]; /* Which of the command's columns are sent, in order. */
    size_t shown_count;
    bool picks;      /* Those are not simply all of them. */
    uint64_t wanted; /* A bit for each column that is sent, or that orders or hides rows. */
    uint64_t rows_left;
    size_t average_column; /* Rows whose cell there is below `min_average` are hidden. */
    double min_average;
    struct hpu_sorter *sorter; /* NULL unless it is being sorted. */
    size_t key_column;         /* What it is sorted by. */
    hpu_speller *key_speller;
    struct hpu_row_writer *rows; /* NULL before the first table. */
    struct hpu_buf totals;
    size_t total_count;

    struct hpu_buf warnings;
    size_t warning_count;
    const char *subject; /* If set, warnings name this stream. */
};

/* Starts the main table. `view` is the stream that it is about; NULL for none or several. */
void hpu_answer_table(struct hpu_answer *answer, const struct hpu_view *view,
                      const struct hpu_column *columns, size_t count);
/* Starts a further one. */
void hpu_answer_section(struct hpu_answer *answer, const struct hpu_view *view, const char *name,
                        const char *title, const struct hpu_column *columns, size_t count);

/* Lets integers stand for the texts of a column, so that each is spelt once and not in each row.
 * They are below 2^32. Cells that are texts already may come among them. */
void hpu_answer_spell(struct hpu_answer *answer, size_t column, hpu_speller *spell);

/* Whether a column is of any use. If not, its cells may hold anything. */
static inline bool hpu_answer_wants(const struct hpu_answer *answer, size_t column)
{
    return answer->wanted >> column & 1;
}

/* A cell for each column. */
void hpu_answer_row(struct hpu_answer *answer, const struct hpu_value *cells);
/* Of the table in hand. One named like a column stands under it. */
void hpu_answer_total(struct hpu_answer *answer, const char *name, enum hpu_column_type type,
                      struct hpu_value value);
/* Does nothing if `count` is 0. */
HPU_PRINTF(4, 5)
void hpu_answer_warn(struct hpu_answer *answer, const char *code, uint64_t count,
                     const char *format, ...);
/* Bytes of a file, in place of a table. */
void hpu_answer_data(struct hpu_answer *answer, const void *bytes, size_t size);

/* Whether no further row would be shown. */
bool hpu_answer_is_full(const struct hpu_answer *answer);
/* Whether this row may be. Its texts can be left null until that is known. */
bool hpu_answer_may_show(const struct hpu_answer *answer, const struct hpu_value *cells);
/* For long work between rows: fails if the answer has, or if the client has left. */
int hpu_answer_check(struct hpu_answer *answer, struct hpu_error *err);

/* Ends it, with `error` if that is not NULL, and drains it. Only `out` is left to release. */
void hpu_answer_finish(struct hpu_answer *answer, const struct hpu_error *error);

/* An option's time, which came as nanoseconds or as cycles, in the unit of a column whose clock is
 * `mhz`. 0 if both are HPU_NONE. */
int hpu_time_in_unit(const char *option, uint64_t ns, uint64_t cycles, enum hpu_column_type unit,
                     double mhz, double *time, struct hpu_error *err);
