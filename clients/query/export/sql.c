/* `sql`: one read-only statement. sql_plan.h says where it gets its rows. */
#include <stdio.h>
#include <unistd.h>

#include "clients/query/cli/commands.h"
#include "clients/query/export/sql_plan.h"
#include "clients/query/export/writers.h"

#define READ_ONLY "sql runs one statement that only reads, such as SELECT"

static int authorize(void *context, int action, const char *name, const char *argument,
                     const char *schema, const char *view)
{
    (void)context, (void)argument, (void)schema, (void)view;
    if (action == SQLITE_PRAGMA)
        return strcasecmp(name, "table_info") == 0 ? SQLITE_OK : SQLITE_DENY;
    return action == SQLITE_ATTACH || action == SQLITE_DETACH ? SQLITE_DENY : SQLITE_OK;
}

/* Comments and semicolons prepare as no statement at all. */
static bool has_statement(sqlite3 *database, const char *text)
{
    sqlite3_stmt *statement;
    const int result = sqlite3_prepare_v2(database, text, -1, &statement, NULL);
    const bool found = result != SQLITE_OK || statement;

    sqlite3_finalize(statement);
    return found;
}

static int prepare(sqlite3 *database, const char *text, sqlite3_stmt **statement,
                   struct hpu_error *err)
{
    const char *rest;

    sqlite3_set_authorizer(database, authorize, NULL);

    const int result = sqlite3_prepare_v2(database, text, -1, statement, &rest);
    if (result != SQLITE_OK && result != SQLITE_AUTH)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "sql: %s", sqlite3_errmsg(database));
    if (!*statement || !sqlite3_stmt_readonly(*statement) ||
        sqlite3_column_count(*statement) == 0 || has_statement(database, rest))
        return hpu_fail_as(err, HPU_FAULT_USAGE, READ_ONLY);
    if (sqlite3_column_count(*statement) > HPU_COLUMN_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "sql: more than %d columns", HPU_COLUMN_LIMIT);
    return 0;
}

/* SQLite types values, not columns, so the first row has the say if the schema has none. */
static enum hpu_column_type type_of(sqlite3_stmt *statement, int column)
{
    const char *declared = sqlite3_column_decltype(statement, column);
    const int type = sqlite3_column_type(statement, column);

    if (type == SQLITE_NULL && declared && strcmp(declared, "TEXT") != 0)
        return strcmp(declared, "REAL") == 0 ? HPU_TYPE_NUMBER : HPU_TYPE_INTEGER;
    if (type == SQLITE_INTEGER)
        return HPU_TYPE_INTEGER;
    return type == SQLITE_FLOAT ? HPU_TYPE_NUMBER : HPU_TYPE_TEXT;
}

/* Names become the keys of JSON objects, so a repeated one gets a number. */
static void add_column(struct hpu_heading *heading, sqlite3_stmt *statement, int index)
{
    struct hpu_column column = {.type = type_of(statement, index)};
    const size_t length = hpu_text_copy(column.name, sizeof column.name - 4,
                                        hpu_text_of(sqlite3_column_name(statement, index)));

    for (uint8_t suffix = 2; hpu_heading_find(heading, column.name) >= 0; suffix++)
        snprintf(column.name + length, sizeof column.name - length, ":%u", suffix);
    heading->columns[heading->column_count++] = column;
}

static struct hpu_value cell_of(sqlite3_stmt *statement, int column)
{
    const int type = sqlite3_column_type(statement, column);

    if (type == SQLITE_INTEGER)
        return hpu_int(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return hpu_real(sqlite3_column_double(statement, column));

    struct hpu_value cell = hpu_string((const char *)sqlite3_column_text(statement, column));
    if (cell.kind == HPU_TEXT)
        cell.text.size = (size_t)sqlite3_column_bytes(statement, column);
    return cell;
}

static int fail_statement(const struct hpu_sql_plan *plan, struct hpu_error *err)
{
    if (plan->streamed && plan->streamed->failed)
        return hpu_virtual_table_finish(plan->streamed, err);
    return hpu_fail(err, "sql: %s", sqlite3_errmsg(sqlite3_db_handle(plan->statement)));
}

static int send_rows(const struct hpu_sql_plan *plan, const struct hpu_export_source *source,
                     struct hpu_renderer *renderer, struct hpu_error *err)
{
    sqlite3_stmt *statement = plan->statement;
    struct hpu_heading heading = {.name = "sql"};
    struct hpu_value cells[HPU_COLUMN_LIMIT];
    int result = sqlite3_step(statement);
    const int count = sqlite3_column_count(statement);

    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return fail_statement(plan, err); /* Asking for a column would replace the error. */
    if (source->stream_count == 1) {
        hpu_text_copy(heading.stream, sizeof heading.stream, hpu_text_of(source->streams->name));
        heading.freq_mhz = source->streams->freq_mhz;
    }
    for (int i = 0; i < count; i++)
        add_column(&heading, statement, i);
    if (hpu_render_receiver.heading(renderer, &heading, err) < 0)
        return -1;
    for (; result == SQLITE_ROW; result = sqlite3_step(statement)) {
        for (int i = 0; i < count; i++)
            cells[i] = cell_of(statement, i);
        if (hpu_render_receiver.row(renderer, cells, err) < 0)
            return -1;
    }
    if (result != SQLITE_DONE)
        return fail_statement(plan, err);
    if (plan->streamed && hpu_virtual_table_finish(plan->streamed, err) < 0)
        return -1;
    for (size_t i = 0; i < source->said.warning_count; i++)
        hpu_render_receiver.warning(renderer, &source->said.warnings[i], err);
    return hpu_render_finish(renderer, err);
}

static int answer(struct hpu_database *database, sqlite3_stmt *statement, struct hpu_export *job,
                  struct hpu_error *err)
{
    struct hpu_renderer *renderer = hpu_render_new(&job->source->session->style, STDOUT_FILENO);
    struct hpu_sql_plan plan = {0};
    int status = hpu_export_check_filters(job->source, err);

    if (status == 0)
        status = hpu_sql_plan_make(&plan, database, statement, job, err);
    if (status == 0)
        status = send_rows(&plan, job->source, renderer, err);
    hpu_sql_plan_fini(&plan);
    if (hpu_render_abandoned(renderer))
        status = 0;
    hpu_render_free(renderer);
    return status;
}

const struct hpu_option hpu_sql_options[] = {{.name = NULL}};

int hpu_sql_run(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_export_source source = {0};
    sqlite3_stmt *statement = NULL;
    struct hpu_database database;
    struct hpu_export job;

    if (session->operand_count != 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "sql needs one statement, in quotes");
    hpu_export_init(&job, &source);

    int status = hpu_database_open(&database, "", err);
    if (status == 0)
        status = prepare(database.sqlite, session->operands[0], &statement, err);
    if (status == 0)
        status = hpu_export_source_open(&source, session, err);
    if (status == 0)
        status = answer(&database, statement, &job, err);
    sqlite3_finalize(statement);
    hpu_database_close(&database);
    hpu_export_fini(&job);
    hpu_export_source_close(&source);
    return status;
}
