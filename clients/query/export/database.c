/* A table is filled from the listing of its name, column by column of the same name, so the schema
 * below is all that there is to say about one. SQLite keeps its comments, and `.schema` shows them.
 */
#include "clients/query/export/database.h"

static const char schema[] =
    /* A failure discards the whole file, so there is nothing to roll back to. */
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
    "PRAGMA cache_size = -8192; PRAGMA temp_store = FILE; PRAGMA user_version = 1;"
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
    "  iid INTEGER             -- the id in its SYNC\n);"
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

const struct hpu_database_table hpu_database_tables[] = {
    {"events", false, {"iop", "timestamp"}}, {"instructions", false, {"iop", "opcode"}},
    {"batches", false, {"iop", "size"}},     {"iops", false, {"iop", "label", "fingerprint"}},
    {"spans", true, {"name", "start"}},      {.name = NULL},
};

struct inserter {
    sqlite3 *database;
    sqlite3_stmt *statement;
    int count;
};

struct numberer {
    hpu_database_sink *sink;
    void *context;
    size_t count;
    struct hpu_value cells[HPU_COLUMN_LIMIT]; /* The first is the stream's number. */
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

int hpu_database_execute(sqlite3 *database, const char *sql, struct hpu_error *err)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(database, err);
}

int hpu_database_root(sqlite3 *database, const char *name, uint32_t *root, struct hpu_error *err)
{
    sqlite3_stmt *statement;

    if (prepare(database, "SELECT rootpage FROM sqlite_master WHERE name = ?", &statement, err) < 0)
        return -1;
    sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);

    const int status = sqlite3_step(statement) == SQLITE_ROW ? 0 : fail(database, err);
    *root = (uint32_t)sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return status;
}

int hpu_database_open(const char *path, sqlite3 **database, struct hpu_error *err)
{
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    char *not_a_uri = hpu_format("%s%s", *path && *path != '/' ? "./" : "", path);
    const int opened = sqlite3_open_v2(not_a_uri, database, flags, "unix-none");

    hpu_free(not_a_uri);
    return opened == SQLITE_OK ? hpu_database_execute(*database, schema, err)
                               : fail(*database, err);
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

static int insert(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    const struct inserter *inserter = context;

    for (int i = 0; i < inserter->count; i++)
        bind_cell(inserter->statement, i + 1, &cells[i]);
    if (sqlite3_step(inserter->statement) != SQLITE_DONE)
        return fail(inserter->database, err);
    sqlite3_reset(inserter->statement);
    return 0;
}

static int begin_inserting(struct inserter *inserter, const char *table, struct hpu_error *err)
{
    struct hpu_buf sql = {0};

    hpu_buf_printf(&sql, "INSERT INTO %s VALUES (?", table);
    for (int i = 1; i < inserter->count; i++)
        hpu_buf_puts(&sql, ",?");
    hpu_buf_puts(&sql, ")");

    const int status = prepare(inserter->database, hpu_buf_text(&sql), &inserter->statement, err);
    hpu_buf_fini(&sql);
    return status;
}

static int number_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct numberer *numberer = context;

    memcpy(numberer->cells + 1, cells, numberer->count * sizeof *cells);
    return numberer->sink(numberer->context, numberer->cells, err);
}

int hpu_database_shape(sqlite3 *database, const struct hpu_database_table *table,
                       sqlite3_stmt **shape, struct hpu_error *err)
{
    char *sql = hpu_format("SELECT * FROM %s", table->name);
    const int status = prepare(database, sql, shape, err);

    hpu_free(sql);
    return status;
}

int hpu_database_list(struct hpu_export *job, const struct hpu_database_table *table,
                      sqlite3_stmt *shape, hpu_database_sink *sink, void *context,
                      struct hpu_error *err)
{
    struct numberer numberer = {
        .sink = sink, .context = context, .count = (size_t)sqlite3_column_count(shape) - 1};
    const char *columns[HPU_COLUMN_LIMIT] = {NULL};
    const struct hpu_export_listing listing = {.command = table->name,
                                               .columns = columns,
                                               .details = table->any_stream,
                                               .receiver.row = number_row};

    for (size_t i = 0; i < numberer.count; i++)
        columns[i] = sqlite3_column_name(shape, (int)i + 1);
    for (size_t i = 0; i < job->source->stream_count; i++) {
        const struct hpu_export_stream *stream = &job->source->streams[i];

        numberer.cells[0] = hpu_uint(i + 1);
        if ((stream->hpu || table->any_stream) &&
            hpu_export_list(job, stream, &listing, &numberer, err) < 0)
            return -1;
    }
    return 0;
}

static int fill_table(sqlite3 *database, struct hpu_export *job,
                      const struct hpu_database_table *table, struct hpu_error *err)
{
    sqlite3_stmt *shape;

    if (hpu_database_shape(database, table, &shape, err) < 0)
        return -1;

    struct inserter inserter = {database, NULL, sqlite3_column_count(shape)};
    int status = begin_inserting(&inserter, table->name, err);
    if (status == 0)
        status = hpu_database_list(job, table, shape, insert, &inserter, err);
    sqlite3_finalize(inserter.statement);
    sqlite3_finalize(shape);
    return status;
}

static int insert_one(sqlite3 *database, const char *table, const struct hpu_value *cells,
                      int count, struct hpu_error *err)
{
    struct inserter inserter = {database, NULL, count};
    const int status =
        begin_inserting(&inserter, table, err) < 0 ? -1 : insert(&inserter, cells, err);

    sqlite3_finalize(inserter.statement);
    return status;
}

int hpu_database_describe(sqlite3 *database, struct hpu_export_source *source,
                          struct hpu_error *err)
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

        status = insert_one(database, "streams", cells, HPU_COUNT(cells), err);
    }
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; status == 0 && i < source->said.warning_count; i++) {
        const struct hpu_warning *warning = &source->said.warnings[i];
        const struct hpu_value cells[] = {hpu_string(warning->code), hpu_uint(warning->count),
                                          hpu_string(warning->message)};

        status = insert_one(database, "warnings", cells, HPU_COUNT(cells), err);
    }
    pthread_mutex_unlock(&source->lock);
    return status;
}

/* There are no views, so a statement that reads a table has its name in it. The authorizer cannot
 * be asked instead: it misses a table whose only use is in a USING clause. */
static bool is_needed(const char *statement, const char *table)
{
    return strcasestr(statement, table) || strcasestr(statement, "warnings");
}

int hpu_database_fill(sqlite3 *database, struct hpu_export *job, const char *statement,
                      struct hpu_error *err)
{
    if (hpu_database_execute(database, "BEGIN", err) < 0)
        return -1;
    for (const struct hpu_database_table *table = hpu_database_tables; table->name; table++)
        if (is_needed(statement, table->name) && fill_table(database, job, table, err) < 0)
            return -1;
    return hpu_database_describe(database, job->source, err) < 0
               ? -1
               : hpu_database_execute(database, "COMMIT", err);
}
