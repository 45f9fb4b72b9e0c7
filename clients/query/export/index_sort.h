/* Sorts the values of one column, in bounded memory, into an index of its table.
 *
 * It takes nulls with either integers or short texts. At anything else it gives
 * up, and leaves the index empty for SQLite's REINDEX. */
#pragma once

#include "base/text_table.h"
#include "clients/common/spool.h"
#include "clients/query/export/btree.h"

/* The caller sets the first three fields, and zeroes the rest. */
struct hpu_index_sort {
    bool of_text;
    size_t text_limit; /* Bytes of one key. */
    size_t run_rows;   /* Sorted at a time. */

    bool given_up;
    uint64_t rows;
    size_t longest; /* Text so far. */
    struct hpu_spool spool;
    struct hpu_index_run *runs;
    size_t run_count, run_capacity;

    /* The run in hand. */
    struct hpu_index_entry *entries, *scratch;
    size_t count;
    struct hpu_text_table texts;
    size_t text_bytes; /* With repeats. */
    struct hpu_buf packed;
};

/* Takes the value of the table's next row. */
int hpu_index_sort_add(struct hpu_index_sort *sort, const struct hpu_value *cell,
                       struct hpu_error *err);
/* Adds every entry to the index, or none if it has given up. */
int hpu_index_sort_drain(struct hpu_index_sort *sort, struct hpu_btree *index,
                         struct hpu_error *err);
void hpu_index_sort_fini(struct hpu_index_sort *sort);
