/* The tables that `export --to sqlite` writes and `sql` reads. */
#pragma once

#include <sqlite3.h>

#include "clients/query/export/job.h"

/* Creates every table, empty and with no index. "" is a database that goes when it is closed. The
 * caller closes `*database` even on failure. */
int hpu_database_open(const char *path, sqlite3 **database, struct hpu_error *err);

/* Fills the tables that `statement` names, or all of them if it is NULL. */
int hpu_database_fill(sqlite3 *database, struct hpu_export *job, const char *statement,
                      struct hpu_error *err);
int hpu_database_index(sqlite3 *database, struct hpu_error *err);
