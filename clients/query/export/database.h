/* The tables that `export --to sqlite` writes and `sql` reads. */
#pragma once

#include <sqlite3.h>

#include "clients/query/export/job.h"

#define HPU_DATABASE_INDEXES 3

struct hpu_database_table {
    const char *name; /* Also its listing's. */
    bool any_stream;
    const char *indexes[HPU_DATABASE_INDEXES + 1]; /* The column of each; ends with NULL. */
};

/* Those that come from listings. Ends with a NULL name. */
extern const struct hpu_database_table hpu_database_tables[];

typedef int hpu_database_sink(void *context, const struct hpu_value *cells, struct hpu_error *err);

/* Creates every table, empty and with no index. "" is a database that goes when it is closed. The
 * caller closes `*database` even on failure. */
int hpu_database_open(const char *path, sqlite3 **database, struct hpu_error *err);
int hpu_database_execute(sqlite3 *database, const char *sql, struct hpu_error *err);
/* The first page of a table or an index. */
int hpu_database_root(sqlite3 *database, const char *name, uint32_t *root, struct hpu_error *err);

/* A statement that selects all of the table's columns. The caller finalizes it. */
int hpu_database_shape(sqlite3 *database, const struct hpu_database_table *table,
                       sqlite3_stmt **shape, struct hpu_error *err);
/* Gives the sink every row that belongs in the table. */
int hpu_database_list(struct hpu_export *job, const struct hpu_database_table *table,
                      sqlite3_stmt *shape, hpu_database_sink *sink, void *context,
                      struct hpu_error *err);
/* Fills `streams` and `warnings`. It comes last, since listings add warnings. */
int hpu_database_describe(sqlite3 *database, struct hpu_export_source *source,
                          struct hpu_error *err);

/* Fills the tables that `statement` names. */
int hpu_database_fill(sqlite3 *database, struct hpu_export *job, const char *statement,
                      struct hpu_error *err);
