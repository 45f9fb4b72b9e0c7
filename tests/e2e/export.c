/* The formats other than Chrome's, `sql`, and how files come to be. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/exported.h"

SUITE(export);

static const char *const formats[] = {"chrome", "sqlite", "csv", "folded", "mantis", "capture"};

static const char nested_json[] =
    "[{\"ph\":\"X\",\"name\":\"main\",\"cat\":\"a\",\"ts\":0,\"dur\":100},"
    "{\"ph\":\"X\",\"name\":\"load\",\"cat\":\"a\",\"ts\":10,\"dur\":30},"
    "{\"ph\":\"X\",\"name\":\"read\",\"cat\":\"b\",\"ts\":15,\"dur\":5},"
    "{\"ph\":\"X\",\"name\":\"read\",\"cat\":\"b\",\"ts\":25,\"dur\":6},"
    "{\"ph\":\"X\",\"name\":\"save\",\"cat\":\"c\",\"ts\":50,\"dur\":20},"
    "{\"ph\":\"X\",\"name\":\"read\",\"cat\":\"b\",\"ts\":55,\"dur\":7},"
    "{\"ph\":\"X\",\"name\":\"all\",\"cat\":\"Trace\",\"ts\":0,\"dur\":200},"
    "{\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":\"t\"}}]";

static const char *nested_profile(void)
{
    return write_file("nested.json", nested_json, strlen(nested_json));
}

static const char *mixed_trace(void)
{
    return MOCKUP_TRACE("trace.bin", "--iops", "5", "--jitter", "3");
}

/* As the sqlite3 program prints rows. */
static const char *lines_of(yajl_val answer, const char *const *columns)
{
    const char *lines = "";

    for (size_t row = 0; row < row_count(answer); row++)
        for (size_t i = 0; columns[i]; i++)
            lines = text("%s%s%c", lines, scalar_text(cell(answer, row, columns[i])),
                         columns[i + 1] ? '|' : '\n');
    return lines;
}

static void assert_database_gives_latency(const char *trace)
{
    const char *database = export_file(trace, "sqlite");

    assert_same(ask_sqlite(database, "SELECT opcode, count(latency), min(latency), max(latency), "
                                     "sum(latency) FROM instructions GROUP BY 1 ORDER BY 1"),
                lines_of(QUERY("latency", "--sort", "opcode", "--file", trace),
                         ARGS("opcode", "count", "min", "max", "sum")));
    assert_same(ask_sqlite(database, "SELECT size, count(*), sum(latency), sum(cause = 'timeout') "
                                     "FROM batches GROUP BY 1 ORDER BY 1"),
                lines_of(QUERY("latency", "--batch-size", "--file", trace),
                         ARGS("batch_size", "count", "sum", "timeout")));
    assert_same(
        ask_sqlite(database, "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM "
                             "spans), (SELECT count(*) FROM iops WHERE complete)"),
        lines_of(QUERY("streams", "--file", trace), ARGS("events", "instructions", "iops")));
}

Test(export, the_sqlite3_program_gives_the_figures_of_latency)
{
    assert_database_gives_latency(mixed_trace());
    assert_same(ask_sqlite(scratch("export.sqlite"), "PRAGMA integrity_check"), "ok\n");
    assert_same(ask_sqlite(scratch("export.sqlite"), "SELECT * FROM streams"),
                "1|trace.bin|hpu|cycles|400.0\n");
    assert_contains(ask_sqlite(scratch("export.sqlite"),
                               "EXPLAIN QUERY PLAN SELECT * FROM events WHERE iop = 2"),
                    "USING INDEX");
}

Test(export, the_database_of_a_real_trace_has_the_published_batches)
{
    assert_database_gives_latency(sample("hardware/cmp-three-iops.json"));
    assert_same(
        ask_sqlite(scratch("export.sqlite"), "SELECT sum(latency) FROM batches WHERE size = 2"),
        "698776\n");
}

Test(export, sql_answers_in_one_step)
{
    const char *trace = mixed_trace();
    const yajl_val iops = QUERY("iops", "--file", trace);
    const char *statement =
        "SELECT count(*) n, count(*) n, NULL nothing_at_all, 0.5 half, -1 less FROM Batches "
        "JOIN iops USING (iop); -- end";
    const struct process *joined =
        RUN_OK("hputrace-query", "sql", "--file", trace, "--format", "json", statement);
    const yajl_val answer = parse_json(joined->out);

    cr_assert_eq(cell_int(answer, 0, "n"), total_int(iops, "batches"));
    cr_assert_eq(cell_int(answer, 0, "n:2"), total_int(iops, "batches"));
    cr_assert(YAJL_IS_NULL(cell(answer, 0, "nothing_at_all")));
    assert_column(answer, "half", "0.5");
    assert_column(answer, "less", "-1");
    assert_same(RUN_OK("hputrace-query", "sql", "--file", trace, "--iop", "3", "--format", "csv",
                       "SELECT DISTINCT iop FROM events")
                    ->out,
                "iop\n3\n");
}

Test(export, sql_gives_the_cause_of_an_error_at_its_first_row)
{
    RUN_OK("hputrace-mockup", "--iops", "1", "--output", scratch("one.bin"));

    const struct process *run = RUN("hputrace-query", "sql", "--file", scratch("one.bin"),
                                    "SELECT json_extract('{' || iop, '$.x') FROM iops");
    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "malformed JSON");
    assert_same(run->out, "");
}

Test(export, sql_only_reads)
{
    const char *outside = scratch("outside.db");
    const char *const statements[] = {
        "DROP TABLE spans",
        "DELETE FROM events RETURNING iop",
        "SELECT 1; DELETE FROM iops",
        "PRAGMA user_version = 2",
        "BEGIN",
        " ; ",
        "SELECT * FROM nowhere",
        text("ATTACH '%s' AS other", outside),
        text("VACUUM INTO '%s'", outside),
    };

    for (size_t i = 0; i < HPU_COUNT(statements); i++) {
        const struct process *refused = RUN("hputrace-query", "sql", statements[i]);

        cr_assert_eq(refused->status, 2, "%s: %s", statements[i], refused->err);
        assert_contains(refused->err, "sql");
    }
    cr_assert_neq(access(outside, F_OK), 0);
}

Test(export, csv_is_the_listing)
{
    const char *trace = mixed_trace();

    assert_same(read_file(export_file(trace, "csv"), NULL),
                RUN_OK("hputrace-query", "instructions", "--format", "csv", "--file", trace)->out);
    assert_same(RUN_OK("hputrace-query", "export", "--to", "csv", "--table", "batches", "--unit",
                       "cycles", "--iop", "2", "-o", "-", trace)
                    ->out,
                RUN_OK("hputrace-query", "batches", "--format", "csv", "--unit", "cycles", "--iop",
                       "2", "--file", trace)
                    ->out);
}

Test(export, folds_stacks_by_self_time)
{
    const char *profile = nested_profile();
    const char *track = scalar_text(cell(QUERY("spans", "--file", profile), 0, "track"));

    assert_same(read_file(export_file(profile, "folded"), NULL),
                text("%1$s;main 50000\n%1$s;main;load 19000\n%1$s;main;load;read 11000\n"
                     "%1$s;main;save 13000\n%1$s;main;save;read 7000\n",
                     track));
    /* The first reads have lost their parent, and must not be given to the one that is left. */
    assert_same(RUN_OK("hputrace-query", "export", "--to", "folded", "--exclude-category", "a",
                       "-o", "-", profile)
                    ->out,
                text("%1$s;read 11000\n%1$s;save 13000\n%1$s;save;read 7000\n", track));
}

static void assert_stacks_sum_to_self_time(const char *input)
{
    char *stacks = (char *)read_file(export_file(input, "folded"), NULL), *rest;
    int64_t total = 0;

    for (char *line = strtok_r(stacks, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        total += strtoll(strrchr(line, ' '), NULL, 10);
    cr_assert_eq(total, total_int(QUERY("summary", "--by", "category", "--file", input), "self"));
}

Test(export, stacks_sum_to_the_self_time)
{
    assert_stacks_sum_to_self_time(mixed_trace());
    assert_stacks_sum_to_self_time(sample("profiles/chrome/pytorch_two_steps.json.gz"));
    assert_stacks_sum_to_self_time(sample("profiles/qnn/ort_resnet50.csv"));
}

/* More stacks, and more text of durations, than are held in memory. */
Test(export, spills_without_losing_a_span)
{
    const char *profile = scratch("large.json");
    FILE *file = fopen(profile, "w");

    fputs("[", file);
    for (int64_t i = 0; i < 260000; i++)
        for (int64_t depth = 0, name = i; depth < 3; depth++, name /= 100)
            fprintf(file,
                    "{\"ph\":\"X\",\"name\":\"n%" PRId64 "\",\"ts\":%" PRId64 ",\"dur\":%" PRId64
                    ".%03" PRId64 "},\n",
                    name % 100, 10 * i, 3 - depth, 1 + i % 999);
    fclose(file);
    DAEMON(NULL);
    RUN_OK("hputrace-feed", "--stream", "large", profile);
    RUN_OK("hputrace-query", "export", "--to", "capture", "-o", scratch("large.hpuc"));
    assert_stacks_sum_to_self_time(scratch("large.hpuc"));
    RUN_OK("hputrace-query", "export", "--to", "mantis", "-o", scratch("mantis.json"));
    assert_same(lines_of(QUERY("summary", "--by", "name", "--file", scratch("mantis.json")),
                         ARGS("name", "count", "sum")),
                lines_of(QUERY("summary", "--by", "name"), ARGS("name", "count", "sum")));
}

Test(export, mantis_has_the_shape_that_its_loader_reads)
{
    const yajl_val saved = parse_json(read_file(export_file(nested_profile(), "mantis"), NULL));
    const yajl_val run = member(saved, "nested.json"), node = member(member(run, "nodes"), "read");
    const yajl_val pass = member(member(node, "passes"), "b"),
                   durations = member(pass, "durations");

    assert_same(scalar_text(member(run, "name")), "nested.json");
    cr_assert_eq(member(run, "nodes")->u.object.len, 4);
    assert_same(scalar_text(member(node, "node_type")), "read");
    cr_assert(YAJL_IS_ARRAY(member(node, "node_id")));
    assert_same(scalar_text(member(pass, "pass_name")), "b");
    cr_assert_eq(durations->u.array.len, 3);
    cr_assert_eq(durations->u.array.values[2]->u.number.d, 7e-6);
}

Test(export, mantis_and_captures_read_back)
{
    const char *trace = mixed_trace(), *profile = sample("profiles/made-up/mantis_profile.json");

    assert_same(rows_text(QUERY("iops", "--file", export_file(trace, "capture")), NULL),
                rows_text(QUERY("iops", "--file", trace), NULL));
    assert_same(
        lines_of(QUERY("summary", "--by", "type", "--file", export_file(trace, "mantis")),
                 ARGS("type", "count")),
        lines_of(QUERY("latency", "--sort", "sum", "--file", trace), ARGS("opcode", "count")));
    assert_same(rows_text(QUERY("summary", "--by", "name,type,category", "--file",
                                export_file(profile, "mantis")),
                          NULL),
                rows_text(QUERY("summary", "--by", "name,type,category", "--file", profile), NULL));
}

Test(export, writes_the_same_to_standard_output)
{
    const char *profile = nested_profile();

    for (size_t i = 0; i < HPU_COUNT(formats) - 1; i++) { /* A capture has the time of day in it. */
        const struct process *piped =
            RUN_OK("hputrace-query", "export", "--to", formats[i], "-o", "-", profile);

        RUN_OK("cmp", piped->out_path, export_file(profile, formats[i]));
    }
}

Test(export, never_writes_onto_its_input)
{
    const char *profile = nested_profile(), *directory = scratch("dumps");

    cr_assert(link(profile, scratch("hard")) == 0 && symlink(profile, scratch("soft")) == 0);
    cr_assert(mkdir(directory, 0700) == 0 && rename(mixed_trace(), scratch("dumps/a.bin")) == 0);

    const char *const pairs[][2] = {{profile, profile},
                                    {profile, scratch("hard")},
                                    {profile, scratch("soft")},
                                    {directory, scratch("dumps/a.bin")},
                                    {directory, scratch("dumps/new")}};
    for (size_t i = 0; i < HPU_COUNT(pairs); i++) {
        const struct process *refused = RUN("hputrace-query", "export", "--to", "csv", "--file",
                                            pairs[i][0], "-o", pairs[i][1]);

        cr_assert_eq(refused->status, 2);
        assert_contains(refused->err, "would change the input");
    }
    assert_same(read_file(profile, NULL), nested_json);
    assert_same(names_in(directory), "a.bin ");
}

Test(export, a_failed_write_leaves_the_old_file_and_nothing_else)
{
    const char *directory = scratch("out");

    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--iops", "3", "--rate", "max");
    cr_assert_eq(mkdir(directory, 0700), 0);

    const char *path = write_file("out/file", "old", 3);
    for (size_t i = 0; i < HPU_COUNT(formats); i++) {
        /* The message goes through a pipe, since no file may grow. */
        const struct process *failed =
            RUN("sh", "-c", "(ulimit -f 0; \"$@\"; echo \"exit $?\") 2>&1 | cat", "sh",
                program("hputrace-query"), "export", "--to", formats[i], "-o", path);

        assert_contains(failed->out, "cannot write");
        assert_contains(failed->out, "exit 1");
        assert_same(read_file(path, NULL), "old");
        assert_same(names_in(directory), "file ");
    }
}

Test(export, a_signal_leaves_nothing)
{
    const char *directory = scratch("out");
    const struct process *daemon = DAEMON(NULL);

    RUN_OK("hputrace-mockup", "--iops", "1000", "--rate", "max");
    cr_assert_eq(mkdir(directory, 0700), 0);

    struct process *export =
        start(ARGS("hputrace-query", "export", "--to", "sqlite", "-o", scratch("out/db")));
    EVENTUALLY(*names_in(directory));
    kill(daemon->pid, SIGSTOP);
    stop(export, SIGTERM);
    kill(daemon->pid, SIGCONT);
    cr_assert_eq(export->status, 128 + SIGTERM);
    assert_same(names_in(directory), "");
}

Test(export, refuses_options_that_it_could_not_honour)
{
    const char *trace = mixed_trace();
    const char *const cases[][4] = {
        {"svg", "--iop", "0", "chrome"},
        {"chrome", "--type", "PBS", "holds HPU events"},
        {"sqlite", "--unit", "ms", "only to --to csv"},
        {"capture", "--file", nested_profile(), "takes one stream"},
        {"folded", "--file", nested_profile(), "different units"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const struct process *refused =
            RUN("hputrace-query", "export", "--file", trace, "--to", cases[i][0], cases[i][1],
                cases[i][2], "-o", scratch("out"));

        cr_assert_eq(refused->status, 2, "%s", refused->err);
        assert_contains(refused->err, cases[i][3]);
        cr_assert_neq(access(scratch("out"), F_OK), 0);
    }
}
