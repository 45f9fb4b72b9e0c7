/* The tables that `export --to sqlite` writes and `sql` reads. */
#pragma once

#include "clients/query/export/virtual_table.h"

#define HPU_LISTED_TABLES 5

struct hpu_database {
    sqlite3 *sqlite;
    struct hpu_virtual_table listed[HPU_LISTED_TABLES]; /* Where those tables get their rows. */
};

/* Creates every table, empty and with no index. "" is a database that goes when it is closed. The
 * caller closes it even on failure. */
int hpu_database_open(struct hpu_database *database, const char *path, struct hpu_error *err);
void hpu_database_close(struct hpu_database *database);

/* A second connection, in which the virtual tables stand in place of the real ones. The caller
 * closes it first, even on failure. */
int hpu_database_open_virtual(struct hpu_database *database, sqlite3 **sqlite,
                              struct hpu_error *err);

void hpu_database_need_all(struct hpu_database *database);
/* Fills in what is needed. */
int hpu_database_fill(struct hpu_database *database, struct hpu_export *job, struct hpu_error *err);
int hpu_database_index(struct hpu_database *database, struct hpu_error *err);
