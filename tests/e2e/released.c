/* What was written against the first release keeps working. `make released` builds it. */
#include <unistd.h>

#include "base/file.h"
#include "tests/support/answer.h"

SUITE(released);

static const char *released(const char *path)
{
    if (access("build/released/built", F_OK) != 0)
        skip_test("the first release is not built: it needs the git history");
    return text("build/released/%s", path);
}

static const char *old(const char *name)
{
    return released(text("build/bin/%s", name));
}

static const char *built(const char *path)
{
    return keep(hpu_file_sibling(path), free);
}

/* Returns its socket. */
static const char *start_old_daemon(void)
{
    const char *socket = scratch("old.sock");

    start(ARGS(old("hputraced"), "--socket", socket, "--data-dir", scratch("old")));
    EVENTUALLY(RUN(old("hputrace-query"), "status", "--socket", socket)->status == 0);
    return socket;
}

static void write_streams(const char *(*of)(const char *name), const char *socket)
{
    const char *trace = scratch("trace.json");

    RUN_OK(old("hputrace-mockup"), "--iops=4", "--jitter=3", "--output", trace);
    RUN_OK(of("hputrace-feed"), "--socket", socket, "--stream=fed", trace);
    RUN_OK(of("hputrace-feed"), "--socket", socket, "--stream=spans",
           released("tests/fuzz/seeds/chrome/pytorch.json"));
    RUN_OK(of("hputrace-mockup"), "--socket", socket, "--stream=mock", "--iops=4", "--rate=max");
}

/* An answer may gain members and columns. Without `exact`, only one row's keys are compared. */
static void assert_keeps(yajl_val then, yajl_val now, bool exact, const char *where)
{
    if (YAJL_IS_OBJECT(then)) {
        for (size_t i = 0; i < then->u.object.len; i++) {
            const char *key = then->u.object.keys[i], *inner = text("%s.%s", where, key);
            const yajl_val kept = yajl_tree_get(now, (const char *[]){key, NULL}, yajl_t_any);

            cr_assert_not_null(kept, "%s is gone", inner);
            if (strcmp(key, "columns") != 0 && strcmp(key, "warnings") != 0)
                assert_keeps(then->u.object.values[i], kept, exact, inner);
        }
    } else if (YAJL_IS_ARRAY(then)) {
        cr_assert(YAJL_IS_ARRAY(now) && (!exact || now->u.array.len == then->u.array.len), "%s",
                  where);
        for (size_t i = 0; i < HPU_MIN(then->u.array.len, now->u.array.len) && (exact || i == 0);
             i++)
            assert_keeps(then->u.array.values[i], now->u.array.values[i], exact, where);
    } else if (exact && strcmp(scalar_text(then), scalar_text(now)) != 0) {
        cr_assert_fail("%s was %s, and is %s", where, scalar_text(then), scalar_text(now));
    }
}

/* Not exact are the answers that depend on the moment, and advice, which may get better. */
static const struct question {
    bool exact;
    const char *words;
} questions[] = {
    {false, "status"},
    {false, "streams"},
    {true, "latency --stream fed"},
    {true, "latency --stream mock --batch-size --unit cycles"},
    {true, "latency --stream fed --by unit --sort avg --limit 2"},
    {true, "histogram --stream fed"},
    {true, "batches --stream fed"},
    {true, "iops --stream mock"},
    {true, "iops --stream mock --by label"},
    {true, "instructions --stream fed --iop 1 --limit 20"},
    {true, "events --stream fed --limit 20"},
    {false, "inflight --stream fed"},
    {false, "explain --stream fed --iop 1"},
    {false, "compare fed mock"},
    {true, "summary --stream spans --by name,category"},
    {true, "top --stream spans -k 2"},
    {true, "steps --stream spans"},
    {true, "spans --stream spans"},
    {false, "watch --count 1"},
};

static yajl_val ask(const char *client, const char *socket, const char *words)
{
    const struct process *run =
        RUN("sh", "-c", "exec \"$0\" $2 --format json --socket \"$1\"", client, socket, words);

    cr_assert_eq(run->status, 0, "%s %s: %s", client, words, run->err);
    return parse_json(run->out);
}

Test(released, its_writers_and_questions_get_its_answers_from_todays_daemon)
{
    const char *then = start_old_daemon(), *now = scratch("socket");

    DAEMON(NULL);
    write_streams(old, then);
    write_streams(old, now);
    for (const struct question *q = questions; q < questions + HPU_COUNT(questions); q++) {
        const yajl_val expected = ask(old("hputrace-query"), then, q->words);

        assert_keeps(expected, ask(old("hputrace-query"), now, q->words), q->exact, q->words);
        assert_keeps(expected, ask(program("hputrace-query"), now, q->words), q->exact, q->words);
    }
}

/* A daemon runs on after an upgrade until it is restarted. */
Test(released, its_daemon_serves_todays_writers_and_is_asked_nothing_by_todays_client)
{
    const char *then = start_old_daemon();

    write_streams(program, then);
    assert_column(ask(old("hputrace-query"), then, "iops --stream mock"), "complete",
                  "true true true true");

    const struct process *refused = RUN("hputrace-query", "iops", "--socket", then);
    cr_assert_eq(refused->status, 1);
    assert_contains(refused->err, "the daemon is release 1.0.0, older than this program");
}

Test(released, its_client_exports_reports_prunes_and_deletes)
{
    const char *client = old("hputrace-query");

    DAEMON(NULL);
    write_streams(old, scratch("socket"));
    for (const char *const *stream = ARGS("fed", "spans"); *stream; stream++) {
        for (const char *const *to = ARGS("chrome", "sqlite", "csv", "folded", "capture"); *to;
             to++)
            RUN_OK(client, "export", "--stream", *stream, "--to", *to, "-o",
                   scratch(text("%s.%s", *stream, *to)));
        RUN_OK(client, "report", "--stream", *stream, "-o", scratch(*stream));
    }
    assert_same(rows_text(QUERY("iops", "--file", scratch("fed.capture")), NULL),
                rows_text(QUERY("iops", "--stream=fed"), NULL));
    assert_column(parse_json(RUN_OK(client, "sql", "--stream=fed", "--format=json",
                                    "select count(*) as n from iops")
                                 ->out),
                  "n", "4");
    RUN_OK(client, "prune", "--stream=fed");
    RUN_OK(client, "delete", "--stream=mock");
    assert_column(QUERY("streams", "--sort=name"), "name", "fed spans");
    cr_assert_eq(RUN(client, "latency", "--stream=mock")->status, 1);
}

Test(released, its_exporter_serves_todays_daemon_and_every_series_stays)
{
    static const char scrape[] =
        "import sys, urllib.request as r\n"
        "page = r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode()\n"
        "print(*(l.rpartition(' ')[0] for l in page.splitlines() if l[0] != '#'), '', sep='\\n')";
    const char *pages[2], *url;

    require_program("python3");
    DAEMON(NULL);
    write_streams(old, scratch("socket"));
    for (size_t i = 0; i < 2; i++) {
        const struct process *exporter = start(
            ARGS((i ? program : old)("hputrace-exporter"), "--listen=127.0.0.1:0", "--timeout=1m"));

        EVENTUALLY((url = strstr(read_file(exporter->err_path, NULL), "http://")) &&
                   strchr(url, '\n'));
        pages[i] =
            RUN_OK("python3", "-c", scrape, text("%.*s", (int)strcspn(url, " \n"), url))->out;
    }
    assert_contains(pages[0], "hputrace_instruction_latency_seconds_bucket{stream=\"fed\"");
    for (const char *line = pages[0]; *line; line += strcspn(line, "\n") + 1)
        assert_contains(pages[1], text("%.*s\n", (int)strcspn(line, "\n"), line));
}

static void assert_trained(const struct process *example, const char *stream, const char *batches)
{
    assert_same(example->err, "");
    assert_column(QUERY("steps", "--by=epoch", "--stream", stream), "batches",
                  text("%s %s %s %s %s", batches, batches, batches, batches, batches));
}

static const char *symbols_of(const char *library)
{
    return RUN_OK("nm", "--dynamic", "--defined-only", "--just-symbols", library)->out;
}

Test(released, its_c_example_runs_on_todays_library_which_has_all_its_symbols)
{
    const char *then = symbols_of(released("build/lib/libhputrace.so.1"));
    const char *now = symbols_of(built("../lib/libhputrace.so.1"));
    const char *path = text("LD_LIBRARY_PATH=%s", built("../lib"));

    assert_contains(then, "hputrace_open");
    for (const char *line = then; *line; line += strcspn(line, "\n") + 1)
        assert_contains(now, text("%.*s\n", (int)strcspn(line, "\n"), line));
    DAEMON(NULL);
    assert_contains(RUN_OK("env", path, "ldd", built("released-train"))->out, built("../lib"));
    assert_trained(RUN_OK("env", path, built("released-train"), "c"), "c", "25");
}

Test(released, its_python_example_runs_on_its_module_and_on_todays)
{
    const char *example = released("examples/train.py"), *python = python_with("msgpack");

    DAEMON(NULL);
    assert_trained(RUN_OK("env", text("PYTHONPATH=%s", released("clients/python")), python, "-B",
                          example, "then"),
                   "then", "20");
    assert_trained(RUN_OK("env", "PYTHONPATH=clients/python", python, "-B", example, "now"), "now",
                   "20");
}

Test(released, its_daemon_takes_a_stream_with_ties_and_ours_one_without)
{
    const char *then = start_old_daemon();

    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--socket", then, "--iops=3", "--rate=realtime");
    assert_column(ask(old("hputrace-query"), then, "iops"), "complete", "true true true");
    RUN_OK(old("hputrace-mockup"), "--iops=3", "--rate=realtime");
    assert_column(QUERY("iops", "--since", "1h"), "wall_time", "null null null");
}
