/* `sql` gives what the sqlite3 program finds in the whole export, however little it reads. */
#include <signal.h>

#include "tests/support/answer.h"
#include "tests/support/exported.h"

SUITE(sql);

/* The rows, as sqlite3 prints them. Our CSV would quote texts, so statements give none with commas.
 */
static const char *rows_of(const char *const *streams, const char *statement)
{
    const struct process *run =
        RUN_OK("hputrace-query", "sql", "--format=csv", "--raw-text", statement, streams[0],
               streams[1], streams[1] ? streams[2] : NULL);
    char *rows = keep(hpu_strdup(strchr(run->out, '\n') + 1), free);

    for (char *comma = rows; (comma = strchr(comma, ','));)
        *comma = '|';
    return rows;
}

static void assert_as_in_export(const char *const *streams, const char *const *statements)
{
    const char *database = scratch("export.sqlite");

    RUN_OK("hputrace-query", "export", "--to", "sqlite", "-o", database, streams[0], streams[1],
           streams[1] ? streams[2] : NULL);
    for (; *statements; statements++) {
        const char *expected = ask_sqlite(database, *statements);

        cr_assert_str_not_empty(expected, "%s", *statements);
        cr_assert_str_eq(rows_of(streams, *statements), expected, "%s", *statements);
    }
}

Test(sql, agrees_with_sqlite3_on_the_export)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--stream=a", "--workload=varied", "--iops=6", "--queued",
           "--jitter=3", "--rate=max");
    RUN_OK("hputrace-mockup", "--stream=b", "--iops=3", "--first-cycle=1700000000", "--rate=max");
    RUN_OK("hputrace-feed", "--stream=c", hostile_profile());
    assert_as_in_export(
        ARGS("--stream=a", "--stream=c", "--stream=b"),
        ARGS(/* These read one table once. */
             "SELECT count(*) FROM events", "SELECT stream, count(*) FROM spans GROUP BY 1",
             "SELECT opcode, count(*), max(args), sum(latency) FROM instructions GROUP BY 1",
             "SELECT unit, iop, count(*), sum(queue_wait) FROM instructions GROUP BY unit, iop",
             "SELECT * FROM instructions WHERE iop = 2 ORDER BY stream, timestamp",
             "SELECT * FROM batches WHERE iop = '1' ORDER BY stream, timestamp",
             "SELECT iop, typeof(complete), complete, span FROM iops WHERE complete = '1'",
             "SELECT count(latency), count(name), sum(self) FROM spans",
             "SELECT * FROM events WHERE timestamp BETWEEN 900000 AND 1500000 ORDER BY 3, 5, 6",
             "SELECT count(*), sum(service) FROM instructions WHERE timestamp > 1700400000",
             "SELECT count(*) FROM events WHERE iop = 1 OR iop = 4 OR timestamp < 500",
             "SELECT count(*) FROM events WHERE iop IN (0, 2) AND timestamp > -1",
             "SELECT max(n) FROM (SELECT count(*) n FROM events GROUP BY insn)",
             "SELECT event, insn FROM events LIMIT 3 OFFSET 5000",
             /* And these do not. */
             "SELECT rowid, timestamp FROM events WHERE iop = 3 ORDER BY rowid LIMIT 2",
             "SELECT count(*) FROM batches JOIN iops USING (stream, iop)",
             "SELECT count(*) FROM batches a, batches b WHERE a.iop = 1 AND b.iop = 2",
             ("SELECT count(*), count(b.size) FROM batches b FULL JOIN iops i"
              " ON b.iop = 1 AND i.iop = b.iop"),
             "SELECT count(*) FROM batches b LEFT JOIN iops i ON b.iop = 1 AND i.iop = b.iop",
             ("SELECT iop, (SELECT max(latency) FROM instructions n WHERE n.iop = i.iop)"
              " FROM iops i ORDER BY 1, 2"),
             ("SELECT count(*) FROM events WHERE iop = 1 UNION ALL"
              " SELECT count(insn) FROM events WHERE timestamp < 9000"),
             "SELECT name, count(*) FROM streams JOIN batches ON id = stream GROUP BY 1",
             "SELECT count(*) FROM json_each('[1, 2]') j, batches WHERE iop = j.value",
             "SELECT count(*) FROM warnings", "SELECT name FROM pragma_table_info('events')"));
}

Test(sql, a_change_of_clock_does_not_change_what_a_bound_selects)
{
    DAEMON(NULL);
    for (const char *const *mhz = ARGS("300", "400"); *mhz; mhz++)
        RUN_OK("hputrace-mockup", "--stream=s", "--iops=2", "--rate=max", "--freq-mhz", *mhz);
    assert_as_in_export(ARGS("--stream=s"),
                        ARGS("SELECT sum(latency) FROM instructions WHERE iop = 1",
                             "SELECT count(*) FROM events WHERE timestamp > 900000"));
}

Test(sql, tells_what_comes_after_the_rows_that_it_reads)
{
    const char *const statements[] = {"SELECT iop FROM events LIMIT 1",
                                      "SELECT iop FROM events LIMIT 0",
                                      "SELECT count(*) FROM events WHERE iop = 0",
                                      "SELECT count(*) FROM events JOIN iops USING (iop)"};
    struct process *daemon = DAEMON(NULL);

    RUN_OK("hputrace-mockup", "--stream=s", "--iops=1", "--rate=max");
    RUN_OK("hputrace-query", "prune", "--stream=s");
    RUN_OK("hputrace-mockup", "--stream=s", "--iops=1", "--rate=max");
    for (size_t i = 0; i < HPU_COUNT(statements); i++)
        assert_contains(RUN_OK("hputrace-query", "sql", statements[i])->err, "no longer stored");
    stop(daemon, SIGTERM);

    DAEMON("--no-record");
    RUN_OK("hputrace-mockup", "--stream=s", "--iops=1", "--rate=max");
    for (size_t i = 0; i < HPU_COUNT(statements); i++) {
        const struct process *run = RUN("hputrace-query", "sql", statements[i]);

        cr_assert_neq(run->status, 0, "%s", statements[i]);
        assert_contains(run->err, "--no-record");
    }
}

/* A private daemon names IOps only if it must. */
Test(sql, a_files_iops_have_their_names_however_they_are_read)
{
    assert_as_in_export(ARGS("--file", MOCKUP_TRACE("add.bin", "--workload", "add", "--iops", "1")),
                        ARGS("SELECT label FROM iops WHERE label LIKE 'ADD%'",
                             "SELECT count(*) FROM iops NATURAL JOIN iops AS twin",
                             "SELECT count(*) FROM iops JOIN iops AS twin USING (label)"));
}
