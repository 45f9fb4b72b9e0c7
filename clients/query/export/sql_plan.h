/* Gets a statement its rows. It is first prepared on the virtual tables, which shows what it needs.
 * If it reads one table once, it also runs there, and no row is stored. Any other runs on real
 * tables that hold what it needs, where SQLite can make indexes for joins and subqueries. */
#pragma once

#include "clients/query/export/database.h"

struct hpu_sql_plan {
    sqlite3_stmt *statement;            /* The one to step. */
    struct hpu_virtual_table *streamed; /* The table that it reads as it goes, or NULL. */

    sqlite3 *virtual_database;
    sqlite3_stmt *virtual_statement;
};

/* `statement` is prepared on the database, whose tables are still empty. The plan starts zeroed,
 * and the caller finishes it even on failure. */
int hpu_sql_plan_make(struct hpu_sql_plan *plan, struct hpu_database *database,
                      sqlite3_stmt *statement, struct hpu_export *job, struct hpu_error *err);
void hpu_sql_plan_fini(struct hpu_sql_plan *plan);

/* Whether a statement may read the labels of IOps. It needs no daemon to tell. */
bool hpu_sql_reads_labels(const char *text);
