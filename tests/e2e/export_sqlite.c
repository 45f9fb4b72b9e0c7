/* `export --to sqlite` holds every row of the listings, whole and in order. */
#include <stdio.h>

#include "base/buf.h"
#include "tests/support/answer.h"
#include "tests/support/exported.h"
#include "tests/support/peer.h"

SUITE(export_sqlite);

static const char *checked_export(const char *const *streams)
{
    const char *database = scratch("export.sqlite");

    RUN_OK("hputrace-query", "export", "--to", "sqlite", "-o", database, "--stream", streams[0],
           streams[1] ? "--stream" : NULL, streams[1]);
    assert_same(ask_sqlite(database, "PRAGMA integrity_check"), "ok\n");
    assert_same(ask_sqlite(database, "SELECT count(*) FROM sqlite_master WHERE type = 'index'"),
                "11\n");
    return database;
}

static void assert_holds(const char *database, const char *stream, const char *table,
                         const char *const *columns)
{
    const yajl_val listing = QUERY(table, "--stream", stream);

    cr_assert_gt(row_count(listing), 0);
    for (; *columns; columns++)
        assert_same(ask_sqlite(database,
                               text("SELECT group_concat(coalesce(%s, 'null'), ' ') FROM %s WHERE "
                                    "stream = (SELECT id FROM streams WHERE name = '%s')",
                                    *columns, table, stream)),
                    text("%s\n", column_text(listing, *columns)));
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

Test(export_sqlite, holds_the_listings_of_several_streams)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--stream=late", "--iops=2", "--first-cycle=4000000000",
           "--rate=max");
    RUN_OK("hputrace-mockup", "--stream=queued", "--iops=5", "--queued", "--jitter=3",
           "--rate=max");

    const char *const *streams = ARGS("late", "queued");
    const char *database = checked_export(streams);
    for (; *streams; streams++) {
        assert_holds(database, *streams, "events", ARGS("iop", "timestamp", "event", "insn"));
        assert_holds(database, *streams, "instructions", ARGS("opcode", "args", "latency"));
        assert_holds(database, *streams, "batches", ARGS("size", "cause", "latency"));
        assert_holds(database, *streams, "iops", ARGS("label", "fingerprint", "span"));
    }
}

Test(export_sqlite, holds_hostile_names_and_labels)
{
    DAEMON(NULL);
    send_hostile_iops("labels");
    RUN_OK("hputrace-feed", "--stream", "names", hostile_profile());

    const char *database = checked_export(ARGS("labels", "names"));
    assert_holds(database, "labels", "iops", ARGS("label"));
    assert_holds(database, "names", "spans", ARGS("name"));
}

Test(export_sqlite, may_be_empty)
{
    const char *database = scratch("export.sqlite");

    RUN_OK("hputrace-query", "export", "--to", "sqlite", "-o", database, "--iop", "9", "--file",
           MOCKUP_TRACE("trace.bin", "--iops", "1"));
    assert_same(ask_sqlite(database, "SELECT count(*) FROM events"), "0\n");
}

/* Rows are inserted 32 at a time. */
Test(export_sqlite, holds_long_names_however_many_rows_are_left_over)
{
    DAEMON(NULL);
    for (unsigned count = 31; count <= 33; count++) {
        const char *stream = text("names%u", count);

        RUN_OK("hputrace-feed", "--stream", stream, profile_of_names(count, 3000));
        assert_holds(checked_export(ARGS(stream)), stream, "spans", ARGS("name"));
    }
}
