/* An answer as the page reads it: what `--format json --unit cycles` prints, within a size. Only
 * two things can differ. A table that lost rows has the total `rows_left_out`, and one with a text
 * that was cut short has the total `texts_cut`. */
#pragma once

#include "base/json_writer.h"
#include "clients/common/result.h"

struct hpu_page_answer {
    /* The caller gives these. Rows are left out once the JSON, or one table of it, is so large. */
    size_t bytes, table_bytes;
    bool keeps_rows;

    struct hpu_buf json;
    struct hpu_result result; /* Headings, totals and warnings; and the rows, if it keeps them. */
};

/* Replaces what the answer held. The caller finishes it even on failure. */
int hpu_page_answer_fetch(struct hpu_page_answer *answer, struct hpu_client *client,
                          const struct hpu_request *request, struct hpu_error *err);
void hpu_page_answer_fini(struct hpu_page_answer *answer);

/* What stands in for an answer: {"error": {"fault": ..., "message": ...}}. */
void hpu_page_answer_put_error(struct hpu_buf *out, const struct hpu_error *error);

/* Appends the bytes in gzip's format, at a level from 1 to 9. */
void hpu_page_answer_compress(struct hpu_buf *out, const struct hpu_buf *bytes, int level);
