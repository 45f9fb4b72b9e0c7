#include "clients/query/export/sql_plan.h"

#define MOST_LOOPS 16

/* SQLite reads a rowid of its own catalogue as it meets each virtual table. */
static int notice_rowid(void *uses_rowid, int action, const char *table, const char *column,
                        const char *schema, const char *view)
{
    (void)schema, (void)view;
    *(bool *)uses_rowid |= action == SQLITE_READ && column && strcmp(column, "ROWID") == 0 &&
                           strcmp(table, "sqlite_master") != 0;
    /* Some pragmas act as they are prepared, and none reads a listing. */
    return action == SQLITE_PRAGMA ? SQLITE_IGNORE : SQLITE_OK;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether SQLite's plan is a chain of plain loops, none inside another, of which one is over a
 * virtual table. Its words may change with its version, so any that are not known mean no. */
static bool reads_once(sqlite3 *database, const char *text)
{
    char *explain = hpu_format("EXPLAIN QUERY PLAN %s", text);
    int parents[MOST_LOOPS];
    size_t loops = 0, virtual_loops = 0;
    sqlite3_stmt *steps;
    bool plain = sqlite3_prepare_v2(database, explain, -1, &steps, NULL) == SQLITE_OK;

    while (plain && sqlite3_step(steps) == SQLITE_ROW) {
        const char *step = (const char *)sqlite3_column_text(steps, 3);
        const int parent = sqlite3_column_int(steps, 1);

        if (step && starts_with(step, "SCAN ") && loops < MOST_LOOPS) {
            for (size_t i = 0; i < loops; i++)
                plain &= parents[i] != parent;
            parents[loops++] = parent;
            virtual_loops += strstr(step, " VIRTUAL TABLE ") != NULL;
        } else {
            plain = step && (starts_with(step, "USE TEMP B-TREE ") ||
                             starts_with(step, "CO-ROUTINE ") || starts_with(step, "MATERIALIZE "));
        }
    }
    sqlite3_finalize(steps);
    hpu_free(explain);
    return plain && virtual_loops == 1;
}

/* Has the virtual tables note what the statement needs. Returns whether it may run on them. */
static bool find_needs(struct hpu_sql_plan *plan, struct hpu_database *database, const char *text)
{
    /* Those of all listings. The authorizer would miss a table whose only use is in USING. */
    const bool reads_warnings = strcasestr(text, "warnings");
    bool uses_rowid = false;

    sqlite3_set_authorizer(plan->virtual_database, notice_rowid, &uses_rowid);
    if (sqlite3_prepare_v2(plan->virtual_database, text, -1, &plan->virtual_statement, NULL) !=
        SQLITE_OK)
        hpu_database_need_all(database);
    sqlite3_set_authorizer(plan->virtual_database, NULL, NULL);

    for (size_t i = 0; i < HPU_LISTED_TABLES && (reads_warnings || uses_rowid); i++) {
        database->listed[i].is_needed |= reads_warnings;
        database->listed[i].need.bounds = HPU_EXPORT_UNBOUNDED;
    }
    return !uses_rowid && reads_once(plan->virtual_database, text);
}

/* NULL unless there is just one. */
static struct hpu_virtual_table *only_needed(struct hpu_database *database)
{
    struct hpu_virtual_table *found = NULL;

    for (size_t i = 0; i < HPU_LISTED_TABLES; i++) {
        if (database->listed[i].is_needed && found)
            return NULL;
        if (database->listed[i].is_needed)
            found = &database->listed[i];
    }
    return found;
}

int hpu_sql_plan_make(struct hpu_sql_plan *plan, struct hpu_database *database,
                      sqlite3_stmt *statement, struct hpu_export *job, struct hpu_error *err)
{
    if (hpu_database_open_virtual(database, &plan->virtual_database, err) < 0)
        return -1;
    if (find_needs(plan, database, sqlite3_sql(statement)))
        plan->streamed = only_needed(database);
    plan->statement = plan->streamed ? plan->virtual_statement : statement;
    if (!plan->streamed)
        return hpu_database_fill(database, job, err);
    plan->streamed->job = job;
    return 0;
}

void hpu_sql_plan_fini(struct hpu_sql_plan *plan)
{
    sqlite3_finalize(plan->virtual_statement);
    sqlite3_close(plan->virtual_database);
}

bool hpu_sql_reads_labels(const char *text)
{
    struct hpu_database database;
    struct hpu_sql_plan plan = {0};
    struct hpu_error err;
    bool reads = hpu_database_open(&database, "", &err) < 0 ||
                 hpu_database_open_virtual(&database, &plan.virtual_database, &err) < 0;

    if (!reads)
        find_needs(&plan, &database, text);
    for (size_t i = 0; i < HPU_LISTED_TABLES; i++) {
        const struct hpu_virtual_table *listed = &database.listed[i];

        for (size_t column = 0; column < listed->table.column_count; column++)
            reads |= listed->need.columns >> column & 1 &&
                     strcmp(listed->table.columns[column], "label") == 0;
    }
    hpu_sql_plan_fini(&plan);
    hpu_database_close(&database);
    return reads;
}
