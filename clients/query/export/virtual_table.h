/* A listing as a virtual table of SQLite. It does two jobs: while a statement is being prepared it
 * notes what that needs, and when one runs it gives just that, straight from the daemon. It has no
 * index and keeps no rows, so it suits only a statement that reads it once. */
#pragma once

#include <sqlite3.h>

#include "clients/query/export/listing_scan.h"

struct hpu_virtual_table {
    struct hpu_listing_table table;
    char *declaration; /* Owned. */

    bool is_needed;
    struct hpu_listing_need need; /* By all statements that were prepared before it had a job. */

    struct hpu_export *job; /* Set it before a statement runs. */
    struct hpu_listing_scan scan;
    bool failed;
    struct hpu_error error; /* Which SQLite reports only as "SQL logic error". */
};

/* Gives it the columns of the real table of its name. Returns SQLite's code, like the next. */
int hpu_virtual_table_init(struct hpu_virtual_table *virtual, sqlite3 *database);
/* Lets the statements of a database use it by this name. It must outlive them. */
int hpu_virtual_table_offer(struct hpu_virtual_table *virtual, sqlite3 *database, const char *name);
/* Reads what a statement has left unread, since a listing's errors and warnings come last. */
int hpu_virtual_table_finish(struct hpu_virtual_table *virtual, struct hpu_error *err);
void hpu_virtual_table_fini(struct hpu_virtual_table *virtual);
