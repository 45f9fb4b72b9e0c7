/* A table is filled from the listing of its name, column by column of the same name, so the schema
 * below is all that there is to say about one. SQLite keeps its comments, and `.schema` shows them.
 */
#include "clients/query/export/database.h"

/* Starting and ending a statement costs more than inserting a row. */
#define ROWS_AT_ONCE 32

static const char schema[] =
    /* A failure discards the whole file, so there is nothing to roll back to. */
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
    "PRAGMA cache_size = -8192; PRAGMA temp_store = FILE; PRAGMA threads = 2;"
    "PRAGMA user_version = 1;"
    "CREATE TABLE streams (\n"
    "  id INTEGER PRIMARY KEY, -- what the other tables call stream\n"
    "  name TEXT,\n"
    "  kind TEXT,              -- hpu or spans\n"
    "  time_unit TEXT,         -- of all its times: cycles or ns\n"
    "  freq_mhz REAL           -- cycles in a microsecond, if known\n);"
    "CREATE TABLE warnings (   -- what was lost, cut off or assumed\n"
    "  code TEXT, count INTEGER, message TEXT\n);"
    "CREATE TABLE events (     -- the scheduler's log, in rowid order\n"
    "  stream INTEGER, iop INTEGER,\n"
    "  timestamp INTEGER,\n"
    "  reltime INTEGER,        -- since the IOp's first event\n"
    "  event TEXT,             -- Refill, Issue, RdUnlock, Retire...\n"
    "  insn TEXT\n);"
    "CREATE TABLE instructions ( -- a row for each Retire\n"
    "  stream INTEGER, iop INTEGER, unit TEXT, opcode TEXT, args TEXT,\n"
    "  timestamp INTEGER,      -- of the Retire\n"
    "  latency INTEGER,        -- Retire - Issue; NULL if the Issue is missing\n"
    "  delta INTEGER,          -- since the IOp's previous Retire\n"
    "  reltime INTEGER,\n"
    "  issued INTEGER,         -- the time of its Issue\n"
    "  dependency_wait INTEGER, dispatch_wait INTEGER, queue_wait INTEGER, service INTEGER\n);"
    "CREATE TABLE batches (    -- of PBS\n"
    "  stream INTEGER, iop INTEGER, size INTEGER,\n"
    "  cause TEXT,             -- full, flush or timeout; NULL if events are missing\n"
    "  start INTEGER,\n"
    "  timestamp INTEGER,      -- of its last Retire\n"
    "  reltime INTEGER,\n"
    "  latency INTEGER,        -- since the previous batch's last Retire, or since idle\n"
    "  service INTEGER,        -- from its start to its first Retire\n"
    "  timeout_lost INTEGER    -- from being ready to its start\n);"
    "CREATE TABLE iops (\n"
    "  stream INTEGER, iop INTEGER, label TEXT,\n"
    "  fingerprint TEXT,       -- a hash of its dataflow\n"
    "  start INTEGER,\n"
    "  span INTEGER,           -- from its first event to its SYNC\n"
    "  runtime INTEGER,        -- from its first Retire to its last\n"
    "  instructions INTEGER, pbs INTEGER, batches INTEGER, timeouts INTEGER,\n"
    "  complete INTEGER,       -- 1 or 0\n"
    "  wall_time TEXT,         -- the time of day of its start, in UTC\n"
    "  gap INTEGER,            -- the idle time before it\n"
    "  iid INTEGER,            -- the id in its SYNC\n"
    "  own INTEGER             -- its span less what IOps that ended earlier have had\n);"
    "CREATE TABLE spans (      -- of an HPU stream: its retired instructions\n"
    "  stream INTEGER, name TEXT, type TEXT, category TEXT, track TEXT,\n"
    "  start INTEGER,          -- NULL if the source has none\n"
    "  duration INTEGER,\n"
    "  self INTEGER,           -- the duration less that of its direct children\n"
    "  depth INTEGER, step INTEGER, epoch INTEGER, items INTEGER,\n"
    "  role TEXT,              -- only 'work' counts in sums\n"
    "  detail TEXT,\n"
    "  latency INTEGER,        -- a whole model's, in ns, where the rest is in cycles\n"
    "  rank INTEGER, device INTEGER, chain INTEGER\n);";

/* Those that come from listings. */
static const struct table {
    const char *name; /* Also its listing's. */
    bool any_stream;
    const char *indexes[4]; /* The column of each; ends with NULL. */
} tables[] = {
    {.name = "events", .indexes = {"iop", "timestamp"}},
    {.name = "instructions", .indexes = {"iop", "opcode"}},
    {.name = "batches", .indexes = {"iop", "size"}},
    {.name = "iops", .indexes = {"iop", "label", "fingerprint"}},
    {.name = "spans", .any_stream = true, .indexes = {"name", "start"}},
};

struct inserter {
    sqlite3 *database;
    sqlite3_stmt *statement; /* Of ROWS_AT_ONCE rows. */
    size_t columns;
    uint64_t stream;

    /* The rows that wait. Their texts are in `texts`, one after another. */
    struct hpu_value *cells;
    size_t cell_count;
    struct hpu_buf texts;
};

static int fail(sqlite3 *database, struct hpu_error *err)
{
    return hpu_fail(err, "cannot write the database: %s", sqlite3_errmsg(database));
}

static int prepare(sqlite3 *database, const char *sql, sqlite3_stmt **statement,
                   struct hpu_error *err)
{
    return sqlite3_prepare_v2(database, sql, -1, statement, NULL) == SQLITE_OK
               ? 0
               : fail(database, err);
}

static int execute(sqlite3 *database, const char *sql, struct hpu_error *err)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(database, err);
}

int hpu_database_open(const char *path, sqlite3 **database, struct hpu_error *err)
{
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    char *not_a_uri = hpu_format("%s%s", *path && *path != '/' ? "./" : "", path);

    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* It takes a lock for each allocation. */

    const int opened = sqlite3_open_v2(not_a_uri, database, flags, "unix-none");
    hpu_free(not_a_uri);
    return opened == SQLITE_OK ? execute(*database, schema, err) : fail(*database, err);
}

static void bind_cell(sqlite3_stmt *statement, int place, const struct hpu_value *cell)
{
    if (cell->kind == HPU_NULL)
        sqlite3_bind_null(statement, place);
    else if (cell->kind == HPU_TEXT)
        sqlite3_bind_text(statement, place, cell->text.data, (int)cell->text.size, SQLITE_STATIC);
    else if (cell->kind == HPU_NEGATIVE || (cell->kind == HPU_UINT && cell->uint <= INT64_MAX))
        sqlite3_bind_int64(statement, place, cell->negative);
    else
        sqlite3_bind_double(statement, place, hpu_value_number(cell));
}

static int prepare_insert(sqlite3 *database, const char *table, size_t rows, size_t columns,
                          sqlite3_stmt **statement, struct hpu_error *err)
{
    struct hpu_buf sql = {0};

    /* OR FAIL spares SQLite the means of undoing half a statement. */
    hpu_buf_printf(&sql, "INSERT OR FAIL INTO %s VALUES ", table);
    for (size_t i = 0; i < rows * columns; i++)
        hpu_buf_puts(&sql, i == 0 ? "(?" : i % columns == 0 ? "),(?" : ",?");
    hpu_buf_puts(&sql, ")");

    const int status = prepare(database, hpu_buf_text(&sql), statement, err);
    hpu_buf_fini(&sql);
    return status;
}

static int insert(sqlite3_stmt *statement, const struct hpu_value *cells, size_t count,
                  struct hpu_error *err)
{
    for (size_t i = 0; i < count; i++)
        bind_cell(statement, (int)i + 1, &cells[i]);
    if (sqlite3_step(statement) != SQLITE_DONE)
        return fail(sqlite3_db_handle(statement), err);
    sqlite3_reset(statement);
    return 0;
}

static int insert_once(sqlite3 *database, const char *table, const struct hpu_value *cells,
                       size_t rows, size_t columns, struct hpu_error *err)
{
    sqlite3_stmt *statement;

    if (prepare_insert(database, table, rows, columns, &statement, err) < 0)
        return -1;

    const int status = insert(statement, cells, rows * columns, err);
    sqlite3_finalize(statement);
    return status;
}

/* Points the waiting cells at their texts, and starts anew. They hold until the next row. */
static const struct hpu_value *take_cells(struct inserter *inserter)
{
    const char *text = hpu_buf_text(&inserter->texts);

    for (struct hpu_value *cell = inserter->cells; cell < inserter->cells + inserter->cell_count;
         cell++) {
        if (cell->kind == HPU_TEXT) {
            cell->text.data = text;
            text += cell->text.size;
        }
    }
    inserter->cell_count = inserter->texts.size = 0;
    return inserter->cells;
}

static int add_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct inserter *inserter = context;
    const size_t full = ROWS_AT_ONCE * inserter->columns;

    inserter->cells[inserter->cell_count++] = hpu_uint(inserter->stream);
    for (const struct hpu_value *cell = cells; cell < cells + inserter->columns - 1; cell++) {
        inserter->cells[inserter->cell_count++] = *cell;
        if (cell->kind == HPU_TEXT)
            hpu_buf_append(&inserter->texts, cell->text.data, cell->text.size);
    }
    return inserter->cell_count < full
               ? 0
               : insert(inserter->statement, take_cells(inserter), full, err);
}

/* `shape` selects all of the table's columns. */
static int add_streams(struct inserter *inserter, struct hpu_export *job, const struct table *table,
                       sqlite3_stmt *shape, struct hpu_error *err)
{
    const char *columns[HPU_COLUMN_LIMIT] = {NULL};
    const struct hpu_export_listing listing = {.command = table->name,
                                               .columns = columns,
                                               .details = table->any_stream,
                                               .receiver.row = add_row};

    for (size_t i = 1; i < inserter->columns; i++)
        columns[i - 1] = sqlite3_column_name(shape, (int)i);
    for (size_t i = 0; i < job->source->stream_count; i++) {
        const struct hpu_export_stream *stream = &job->source->streams[i];

        inserter->stream = i + 1;
        if ((stream->hpu || table->any_stream) &&
            hpu_export_list(job, stream, &listing, inserter, err) < 0)
            return -1;
    }

    const size_t rows = inserter->cell_count / inserter->columns;
    return rows == 0 ? 0
                     : insert_once(inserter->database, table->name, take_cells(inserter), rows,
                                   inserter->columns, err);
}

static int fill_table(sqlite3 *database, struct hpu_export *job, const struct table *table,
                      struct hpu_error *err)
{
    char *sql = hpu_format("SELECT * FROM %s", table->name);
    sqlite3_stmt *shape;
    int status = prepare(database, sql, &shape, err);

    hpu_free(sql);
    if (status < 0)
        return -1;

    struct inserter inserter = {.database = database,
                                .columns = (size_t)sqlite3_column_count(shape)};
    inserter.cells = hpu_alloc(ROWS_AT_ONCE * inserter.columns, sizeof *inserter.cells);
    status = prepare_insert(database, table->name, ROWS_AT_ONCE, inserter.columns,
                            &inserter.statement, err);
    if (status == 0)
        status = add_streams(&inserter, job, table, shape, err);
    sqlite3_finalize(inserter.statement);
    sqlite3_finalize(shape);
    hpu_free(inserter.cells);
    hpu_buf_fini(&inserter.texts);
    return status;
}

/* Fills `streams` and `warnings`. It comes last, since listings add warnings. */
static int describe(sqlite3 *database, struct hpu_export_source *source, struct hpu_error *err)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < source->stream_count; i++) {
        const struct hpu_export_stream *stream = &source->streams[i];
        const struct hpu_value cells[] = {
            hpu_uint(i + 1),
            hpu_string(stream->name),
            hpu_string(stream->hpu ? "hpu" : "spans"),
            hpu_string(stream->time_type == HPU_TYPE_CYCLES ? "cycles" : "ns"),
            stream->freq_mhz > 0 ? hpu_real(stream->freq_mhz) : hpu_null(),
        };

        status = insert_once(database, "streams", cells, 1, HPU_COUNT(cells), err);
    }
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; status == 0 && i < source->said.warning_count; i++) {
        const struct hpu_warning *warning = &source->said.warnings[i];
        const struct hpu_value cells[] = {hpu_string(warning->code), hpu_uint(warning->count),
                                          hpu_string(warning->message)};

        status = insert_once(database, "warnings", cells, 1, HPU_COUNT(cells), err);
    }
    pthread_mutex_unlock(&source->lock);
    return status;
}

/* There are no views, so a statement that reads a table has its name in it. The authorizer cannot
 * be asked instead: it misses a table whose only use is in a USING clause. */
static bool is_needed(const char *statement, const char *table)
{
    return !statement || strcasestr(statement, table) || strcasestr(statement, "warnings");
}

int hpu_database_fill(sqlite3 *database, struct hpu_export *job, const char *statement,
                      struct hpu_error *err)
{
    if (execute(database, "BEGIN", err) < 0)
        return -1;
    for (const struct table *table = tables; table < tables + HPU_COUNT(tables); table++)
        if (is_needed(statement, table->name) && fill_table(database, job, table, err) < 0)
            return -1;
    return describe(database, job->source, err) < 0 ? -1 : execute(database, "COMMIT", err);
}

int hpu_database_index(sqlite3 *database, struct hpu_error *err)
{
    struct hpu_buf sql = {0};

    for (const struct table *table = tables; table < tables + HPU_COUNT(tables); table++)
        for (const char *const *column = table->indexes; *column; column++)
            hpu_buf_printf(&sql, "CREATE INDEX %s_by_%s ON %s (%s);", table->name, *column,
                           table->name, *column);

    const int status = execute(database, hpu_buf_text(&sql), err);
    hpu_buf_fini(&sql);
    return status;
}
