/* `export --to sqlite` writes pages itself, whereas `sql` inserts through the library. */
#include <stdio.h>

#include "base/buf.h"
#include "tests/support/exported.h"
#include "tests/support/peer.h"

SUITE(export_sqlite);

/* Asks for each row's rowid, and the type and bytes of each of its values. */
static const char *every_byte_of(const char *database, const char *table)
{
    const char *cells = ask_sqlite(
        database, text("SELECT group_concat(printf('typeof(%%s) || hex(%%s)', name, name), ' || ') "
                       "FROM pragma_table_info('%s')",
                       table));

    return text("SELECT rowid || %s AS cells FROM %s", cells, table);
}

/* Exports with these options, compares every table, and returns the database. */
static const char *checked_export(const char *a, const char *b, const char *c, const char *d)
{
    const char *database = scratch("export.sqlite");

    RUN_OK("hputrace-query", "export", "--to", "sqlite", "-o", database, a, b, c, d);
    assert_same(ask_sqlite(database, "PRAGMA integrity_check"), "ok\n");
    assert_same(ask_sqlite(database, "SELECT count(*) FROM sqlite_master WHERE type = 'index'"),
                "11\n");
    for (const char *const *table =
             ARGS("streams", "events", "instructions", "batches", "iops", "spans");
         *table; table++) {
        const char *statement = every_byte_of(database, *table);
        const char *inserted =
            RUN_OK("hputrace-query", "sql", "--format", "csv", statement, a, b, c, d)->out;

        cr_assert(strcmp(text("cells\n%s", ask_sqlite(database, statement)), inserted) == 0, "%s",
                  *table);
    }
    return database;
}

static const char *profile_of_names(unsigned count, int width)
{
    struct hpu_buf json = {0};

    for (unsigned i = 0; i < count; i++)
        hpu_buf_printf(&json, "%c{\"ph\":\"X\",\"name\":\"%0*u\",\"ts\":%d,\"dur\":1}",
                       i ? ',' : '[', width, i * 7919 % count, 2 * (int)i - 100);
    hpu_buf_puts(&json, "]");
    return write_file("names.json", keep(json.data, hpu_free), json.size);
}

Test(export_sqlite, holds_what_the_library_would_of_several_streams)
{
    const char *queued = MOCKUP_TRACE("queued.bin", "--iops", "12", "--queued", "--jitter", "3");
    const char *late = MOCKUP_TRACE("late.bin", "--iops", "2", "--first-cycle", "4000000000");
    const char *database = checked_export("--file", late, "--file", queued);

    assert_same(ask_sqlite(database, "SELECT count(DISTINCT stream), count(*) > 5000 FROM events"),
                "2|1\n");
}

Test(export_sqlite, holds_hostile_names_and_labels)
{
    DAEMON(NULL);
    send_hostile_iops("labels");
    RUN_OK("hputrace-feed", "--stream", "names", hostile_profile());
    checked_export("--stream", "labels", "--stream", "names");
}

Test(export_sqlite, may_be_empty)
{
    const char *trace = MOCKUP_TRACE("trace.bin", "--iops", "1");
    const char *database = checked_export("--file", trace, "--iop", "9");

    assert_same(ask_sqlite(database, "SELECT count(*) FROM events"), "0\n");
}

Test(export_sqlite, indexes_more_names_than_one_run_of_the_sort)
{
    const char *database = checked_export("--file", profile_of_names(25000, 100), NULL, NULL);

    assert_same(ask_sqlite(database, "SELECT count(*) FROM spans INDEXED BY spans_by_name "
                                     "WHERE name >= printf('%0100d', 24000)"),
                "1000\n");
}

Test(export_sqlite, indexes_long_names)
{
    checked_export("--file", profile_of_names(20, 3000), NULL, NULL);
}
