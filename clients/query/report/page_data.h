/* Answers as the page's script reads them, within a budget of bytes:
 *
 *     {"TABLE": {"title": ..., "columns": [[name, type]...], "rows": [[cell...]...],
 *                "omitted": rows, "totals": [[name, type, value]...]}, ...}
 *
 * The main table is called "main". A cell of text is an index into one list of strings, and times
 * stay in the stream's unit. */
#pragma once

#include "base/json_writer.h"
#include "base/text_table.h"
#include "clients/common/render/quote.h"
#include "clients/query/export/job.h"

struct hpu_page_data {
    struct hpu_export *job;
    struct hpu_text_table strings;
    struct hpu_buf answers, quoted; /* Members of the page's object; items of its strings. */
    struct hpu_json_writer json, quoted_json; /* Into those two. */
    uint64_t cut_texts;

    /* Of the answer in hand. */
    const struct hpu_page_answer *wanted;
    size_t size_limit, table_limit, table_count;
    unsigned depth;
    size_t places[HPU_COLUMN_LIMIT], column_count;
    uint64_t readings; /* A bit for each column that the origin applies to. */
    uint64_t cycles;   /* Likewise for those that count cycles. */
    double ratio;      /* The page's clock over the table's, which may be an earlier one. */
    uint64_t origin, rows, most_rows, omitted;
    bool in_rows;
    struct hpu_buf warnings; /* Quoted, and joined by commas. */
};

/* What is picked out of an answer as it passes. */
struct hpu_page_sought {
    const char *section;
    bool has_section;
    struct hpu_params params; /* From totals of their names. */
};

struct hpu_page_answer {
    const char *key;
    size_t bytes;               /* Rows are left out once it has taken this many, */
    uint64_t rows;              /* or a table has this many, if that is not 0. */
    const char *const *columns; /* Of the main table; ends with NULL. NULL for all. */
    /* Taken from readings of the clock, which may not fit in a script's doubles. HPU_NONE stands
     * for the first of them. */
    uint64_t origin;
    size_t table_bytes;  /* For any one of its tables, so that the last gets some; 0 for all. */
    bool keeps_warnings; /* They go in its "warnings", not with those of the whole report. */
    struct hpu_page_sought *sought; /* May be NULL. */
};

void hpu_page_data_init(struct hpu_page_data *data, struct hpu_export *job);
size_t hpu_page_data_size(const struct hpu_page_data *data);
void hpu_page_data_fini(struct hpu_page_data *data);

/* Between these two, the receiver takes an answer, which becomes a member of `json`. */
void hpu_page_data_begin(struct hpu_page_data *data, const struct hpu_page_answer *wanted);
void hpu_page_data_end(struct hpu_page_data *data);
extern const struct hpu_receiver hpu_page_data_receiver;

/* All three steps, for tables that are in memory. */
void hpu_page_data_add(struct hpu_page_data *data, const struct hpu_page_answer *wanted,
                       const struct hpu_table *tables, size_t count);

/* Puts a text on the page, cut short if it is long. Returns whether it was. */
bool hpu_page_put_text(struct hpu_json_writer *json, const char *key, struct hpu_text text);
