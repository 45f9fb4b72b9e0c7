/* A table is filled from the listing of its name, column by column of the same name, so the schema
 * below is all that there is to say about one. SQLite keeps its comments, and `.schema` shows them.
 */
#include "clients/query/export/database.h"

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
    bool any_stream, by_iop, by_time;
    const char *indexes[4]; /* The column of each; ends with NULL. */
} tables[HPU_LISTED_TABLES] = {
    {.name = "events", .by_iop = true, .by_time = true, .indexes = {"iop", "timestamp"}},
    {.name = "instructions", .by_iop = true, .by_time = true, .indexes = {"iop", "opcode"}},
    {.name = "batches", .by_iop = true, .indexes = {"iop", "size"}},
    {.name = "iops", .indexes = {"iop", "label", "fingerprint"}},
    {.name = "spans", .any_stream = true, .indexes = {"name", "start"}},
};

static int fail(sqlite3 *database, struct hpu_error *err)
{
    return hpu_fail(err, "cannot write the database: %s", sqlite3_errmsg(database));
}

static int execute(sqlite3 *database, const char *sql, struct hpu_error *err)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(database, err);
}

/* For the statements that sqlite3_mprintf makes, which it frees. */
static int execute_made(sqlite3 *database, char *sql, struct hpu_error *err)
{
    const int status = sql ? execute(database, sql, err) : hpu_fail(err, "out of memory");

    sqlite3_free(sql);
    return status;
}

static int create(const char *path, sqlite3 **database, struct hpu_error *err)
{
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    char *not_a_uri = hpu_format("%s%s", *path && *path != '/' ? "./" : "", path);

    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* It takes a lock for each allocation. */

    const int opened = sqlite3_open_v2(not_a_uri, database, flags, "unix-none");
    hpu_free(not_a_uri);
    return opened == SQLITE_OK ? execute(*database, schema, err) : fail(*database, err);
}

int hpu_database_open(struct hpu_database *database, const char *path, struct hpu_error *err)
{
    memset(database, 0, sizeof *database);
    if (create(path, &database->sqlite, err) < 0)
        return -1;
    for (size_t i = 0; i < HPU_LISTED_TABLES; i++) {
        struct hpu_virtual_table *listed = &database->listed[i];

        listed->table = (struct hpu_listing_table){.name = tables[i].name,
                                                   .any_stream = tables[i].any_stream,
                                                   .by_iop = tables[i].by_iop,
                                                   .by_time = tables[i].by_time};
        if (hpu_virtual_table_init(listed, database->sqlite) != SQLITE_OK)
            return fail(database->sqlite, err);
    }
    return 0;
}

void hpu_database_close(struct hpu_database *database)
{
    sqlite3_close(database->sqlite);
    for (size_t i = 0; i < HPU_LISTED_TABLES; i++)
        hpu_virtual_table_fini(&database->listed[i]);
}

int hpu_database_open_virtual(struct hpu_database *database, sqlite3 **sqlite,
                              struct hpu_error *err)
{
    if (create("", sqlite, err) < 0)
        return -1;
    for (size_t i = 0; i < HPU_LISTED_TABLES; i++) {
        if (execute_made(*sqlite, sqlite3_mprintf("DROP TABLE %s", tables[i].name), err) < 0)
            return -1;
        if (hpu_virtual_table_offer(&database->listed[i], *sqlite, tables[i].name) != SQLITE_OK)
            return fail(*sqlite, err);
    }
    return 0;
}

void hpu_database_need_all(struct hpu_database *database)
{
    for (size_t i = 0; i < HPU_LISTED_TABLES; i++) {
        database->listed[i].is_needed = true;
        database->listed[i].need =
            (struct hpu_listing_need){.columns = UINT64_MAX, .bounds = HPU_EXPORT_UNBOUNDED};
    }
}

static int fill_table(sqlite3 *database, struct hpu_virtual_table *listed, struct hpu_error *err)
{
    const struct hpu_listing_table *table = &listed->table;
    char *source = hpu_format("listed_%s", table->name);
    struct hpu_buf columns = {0};

    for (size_t i = 0; i < table->column_count; i++)
        hpu_buf_printf(&columns, "%s%s", i ? ", " : "",
                       listed->need.columns >> i & 1 ? table->columns[i] : "NULL");

    /* OR FAIL spares SQLite the means of undoing half a statement. */
    const int status =
        hpu_virtual_table_offer(listed, database, source) != SQLITE_OK
            ? fail(database, err)
            : execute_made(database,
                           sqlite3_mprintf("INSERT OR FAIL INTO %s SELECT %s FROM %s", table->name,
                                           hpu_buf_text(&columns), source),
                           err);
    if (listed->failed)
        *err = listed->error;
    hpu_buf_fini(&columns);
    hpu_free(source);
    return status;
}

static int add_stream(sqlite3 *database, const struct hpu_export_stream *stream,
                      struct hpu_error *err)
{
    sqlite3_stmt *insert;

    if (sqlite3_prepare_v2(database, "INSERT INTO streams VALUES (NULL, ?, ?, ?, ?)", -1, &insert,
                           NULL) != SQLITE_OK)
        return fail(database, err);
    sqlite3_bind_text(insert, 1, stream->name, -1, SQLITE_STATIC);
    sqlite3_bind_text(insert, 2, stream->hpu ? "hpu" : "spans", -1, SQLITE_STATIC);
    sqlite3_bind_text(insert, 3, stream->time_type == HPU_TYPE_CYCLES ? "cycles" : "ns", -1,
                      SQLITE_STATIC);
    if (stream->freq_mhz > 0)
        sqlite3_bind_double(insert, 4, stream->freq_mhz);
    sqlite3_step(insert);
    return sqlite3_finalize(insert) == SQLITE_OK ? 0 : fail(database, err);
}

/* Fills `streams` and `warnings`. It comes last, since listings add warnings. */
static int describe(sqlite3 *database, struct hpu_export_source *source, struct hpu_error *err)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < source->stream_count; i++)
        status = add_stream(database, &source->streams[i], err);
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; status == 0 && i < source->said.warning_count; i++) {
        const struct hpu_warning *warning = &source->said.warnings[i];

        status = execute_made(database,
                              sqlite3_mprintf("INSERT INTO warnings VALUES (%Q, %llu, %Q)",
                                              warning->code, (unsigned long long)warning->count,
                                              warning->message),
                              err);
    }
    pthread_mutex_unlock(&source->lock);
    return status;
}

int hpu_database_fill(struct hpu_database *database, struct hpu_export *job, struct hpu_error *err)
{
    sqlite3 *sqlite = database->sqlite;

    if (execute(sqlite, "BEGIN", err) < 0)
        return -1;
    for (size_t i = 0; i < HPU_LISTED_TABLES; i++) {
        database->listed[i].job = job;
        if (database->listed[i].is_needed && fill_table(sqlite, &database->listed[i], err) < 0)
            return -1;
    }
    return describe(sqlite, job->source, err) < 0 ? -1 : execute(sqlite, "COMMIT", err);
}

int hpu_database_index(struct hpu_database *database, struct hpu_error *err)
{
    struct hpu_buf sql = {0};

    for (const struct table *table = tables; table < tables + HPU_COUNT(tables); table++)
        for (const char *const *column = table->indexes; *column; column++)
            hpu_buf_printf(&sql, "CREATE INDEX %s_by_%s ON %s (%s);", table->name, *column,
                           table->name, *column);

    const int status = execute(database->sqlite, hpu_buf_text(&sql), err);
    hpu_buf_fini(&sql);
    return status;
}
