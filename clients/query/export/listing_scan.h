/* Reads a table of the database from the listing of its name: some columns of some rows, stream
 * after stream and chunk by chunk. */
#pragma once

#include "clients/query/export/job.h"

struct hpu_listing_table {
    const char *name;
    bool any_stream; /* Not only those of HPU events. */
    bool by_iop;     /* Its listing for one IOp has just the rows with that `iop`, */
    bool by_time;    /* and that for a range, those with such a `timestamp`. */
    char columns[HPU_COLUMN_LIMIT][HPU_COLUMN_NAME_SIZE]; /* The first is `stream`. */
    size_t column_count;
};

/* What a statement needs of a table. Other rows may come too; other columns are null. */
struct hpu_listing_need {
    uint64_t columns; /* A bit for each. */
    struct hpu_export_bounds bounds;
};

struct hpu_listing_scan {
    struct hpu_export *job;
    const struct hpu_listing_table *table;
    struct hpu_listing_need need;

    /* The rows in hand. */
    size_t stream_id; /* Counted from 1. */
    size_t row_count;
    const struct hpu_array *arrays[HPU_COLUMN_LIMIT]; /* By the table's columns; or NULL. */

    const char *names[HPU_COLUMN_LIMIT]; /* Of those that are asked for, */
    size_t places[HPU_COLUMN_LIMIT];     /* and where the table has them. */
    struct hpu_export_listing listing;
    struct hpu_export_reading reading;
    bool under_way;
};

/* Set the first three fields, and zero the rest. Returns 1 with the next rows, and 0 at the end. */
int hpu_listing_scan_next(struct hpu_listing_scan *scan, struct hpu_error *err);
void hpu_listing_scan_fini(struct hpu_listing_scan *scan);
