/* The tables that `export --to sqlite` writes and `sql` reads. */
#pragma once

#include <sqlite3.h>

#include "clients/query/export/job.h"

/* Creates every table, empty. "" is a database that goes when it is closed. The caller closes
 * `*database` even on failure. */
int hpu_database_open(const char *path, sqlite3 **database, struct hpu_error *err);

/* Fills and indexes them all. For a `statement`, fills only those that it names. */
int hpu_database_fill(sqlite3 *database, struct hpu_export *job, const char *statement,
                      struct hpu_error *err);
