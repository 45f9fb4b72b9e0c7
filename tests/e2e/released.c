/* What was written against a release keeps working. `make released` builds them. */
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/answer.h"

SUITE(released);

static const char *release; /* The one under test. */

#define TEST_OF(version, name, prefix) \
    Test(released, prefix##_##name)    \
    {                                  \
        release = version;             \
        name();                        \
    }

#define TEST_OF_EACH_RELEASE(name) \
    static void name(void);        \
    TEST_OF("1.0.0", name, of_1_0) \
    TEST_OF("1.1.0", name, of_1_1) \
    static void name(void)

static const char *released(const char *path)
{
    if (access(text("build/released/%s/built", release), F_OK) != 0)
        skip_test("the release is not built: it needs the git history");
    return text("build/released/%s/%s", release, path);
}

static const char *old(const char *name)
{
    return released(text("build/bin/%s", name));
}

static const char *built(const char *path)
{
    return keep(hpu_file_sibling(path), free);
}

static struct process *start_old_daemon(const char *socket, const char *data)
{
    struct process *daemon = start(ARGS(old("hputraced"), "--socket", socket, "--data-dir", data));

    EVENTUALLY(RUN(old("hputrace-query"), "status", "--socket", socket)->status == 0);
    return daemon;
}

/* Beside today's. Returns its socket. */
static const char *old_socket(void)
{
    start_old_daemon(scratch("old.sock"), scratch("old"));
    return scratch("old.sock");
}

/* Its kernel ends within the step. One that ends later now lengthens the step, on purpose. */
static const char *profile(void)
{
    const char *json =
        RUN_OK("sed", "s/\"ts\":95,/\"ts\":80,/", released("tests/fuzz/seeds/chrome/pytorch.json"))
            ->out;

    return write_file("profile.json", json, strlen(json));
}

static void write_streams(const char *(*of)(const char *name), const char *socket)
{
    const char *trace = scratch("trace.json");

    RUN_OK(old("hputrace-mockup"), "--iops=4", "--jitter=3", "--output", trace);
    RUN_OK(of("hputrace-feed"), "--socket", socket, "--stream=fed", trace);
    RUN_OK(of("hputrace-feed"), "--socket", socket, "--stream=spans", profile());
    RUN_OK(of("hputrace-mockup"), "--socket", socket, SIMULATOR, "--stream=mock", "--iops=4",
           "--rate=max");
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
    const char *since; /* The first release that has it; NULL for all. */
} questions[] = {
    {.words = "status"},
    {.words = "streams"},
    {.exact = true, .words = "latency --stream fed"},
    {.exact = true, .words = "latency --stream mock --batch-size --unit cycles"},
    {.exact = true, .words = "latency --stream fed --by unit --sort avg --limit 2"},
    {.exact = true, .words = "histogram --stream fed"},
    {.exact = true, .words = "batches --stream fed"},
    {.exact = true, .words = "iops --stream mock"},
    {.exact = true, .words = "iops --stream mock --by label"},
    {.exact = true, .words = "instructions --stream fed --iop 1 --limit 20"},
    {.exact = true, .words = "events --stream fed --limit 20"},
    {.words = "inflight --stream fed"},
    {.words = "explain --stream fed --iop 1"},
    {.words = "compare fed mock"},
    {.exact = true, .words = "summary --stream spans --by name,category"},
    {.exact = true, .words = "top --stream spans -k 2"},
    {.exact = true, .words = "steps --stream spans"},
    {.exact = true, .words = "spans --stream spans"},
    {.words = "watch --count 1"},
    {.words = "history --stream mock", .since = "1.1.0"},
    {.words = "calibrate --stream fed", .since = "1.1.0"},
    {.words = "steps --stream spans --details", .since = "1.1.0"},
    {.exact = true, .words = "batches --stream fed --by cause", .since = "1.1.0"},
};

static bool is_known(const struct question *question)
{
    return !question->since || strverscmp(release, question->since) >= 0;
}

static yajl_val ask(const char *client, const char *socket, const char *words)
{
    const struct process *run =
        RUN("sh", "-c", "exec \"$0\" $2 --format json --socket \"$1\"", client, socket, words);

    cr_assert_eq(run->status, 0, "%s %s: %s", client, words, run->err);
    return parse_json(run->out);
}

TEST_OF_EACH_RELEASE(writers_and_questions_get_its_answers_from_todays_daemon)
{
    const char *then = old_socket(), *now = scratch("socket");

    DAEMON(NULL);
    write_streams(old, then);
    write_streams(old, now);
    for (const struct question *q = questions; q < questions + HPU_COUNT(questions); q++) {
        if (!is_known(q))
            continue;

        const yajl_val expected = ask(old("hputrace-query"), then, q->words);

        assert_keeps(expected, ask(old("hputrace-query"), now, q->words), q->exact, q->words);
        assert_keeps(expected, ask(program("hputrace-query"), now, q->words), q->exact, q->words);
    }
}

static void assert_answers_kept(const yajl_val *expected, const char *socket)
{
    for (size_t i = 0; i < HPU_COUNT(questions); i++)
        if (expected[i])
            assert_keeps(expected[i], ask(program("hputrace-query"), socket, questions[i].words),
                         true, questions[i].words);
}

TEST_OF_EACH_RELEASE(store_and_captures_open_with_the_answers_that_it_gave)
{
    const char *socket = scratch("socket");
    struct process *daemon = start_old_daemon(socket, scratch("data"));
    yajl_val expected[HPU_COUNT(questions)] = {NULL};

    write_streams(old, socket);
    for (size_t i = 0; i < HPU_COUNT(questions); i++)
        if (questions[i].exact && is_known(&questions[i]))
            expected[i] = ask(old("hputrace-query"), socket, questions[i].words);
    for (const char *const *stream = ARGS("fed", "mock", "spans"); *stream; stream++)
        RUN_OK(old("hputrace-query"), "export", "--to=capture", "--stream", *stream, "-o",
               scratch(text("%s.hpuc", *stream)));
    succeeded(stop(daemon, SIGTERM));

    DAEMON(NULL);
    assert_answers_kept(expected, socket);
    for (const char *const *stream = ARGS("fed", "mock", "spans"); *stream; stream++) {
        RUN_OK("hputrace-query", "delete", *stream);
        RUN_OK("hputrace-feed", "--stream", *stream, scratch(text("%s.hpuc", *stream)));
    }
    assert_answers_kept(expected, socket);
}

/* A daemon runs on after an upgrade until it is restarted. */
TEST_OF_EACH_RELEASE(daemon_serves_todays_writers_and_is_asked_nothing_by_todays_client)
{
    const char *then = old_socket();

    write_streams(program, then);
    assert_column(ask(old("hputrace-query"), then, "iops --stream mock"), "complete",
                  "true true true true");

    const struct process *refused = RUN("hputrace-query", "iops", "--socket", then);
    cr_assert_eq(refused->status, 1);
    assert_contains(refused->err,
                    text("the daemon is release %s, older than this program", release));

    RUN_OK("hputrace-mockup", "--iops=4", "--rate=max", "--ring", scratch("ring"));
    refused = RUN("hputrace-feed", "--device", scratch("ring"), "--socket", then);
    cr_assert_eq(refused->status, 1);
    assert_contains(refused->err, "the daemon is older than this program");
}

TEST_OF_EACH_RELEASE(client_exports_reports_prunes_and_deletes)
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

TEST_OF_EACH_RELEASE(exporter_serves_todays_daemon_and_every_series_stays)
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

TEST_OF_EACH_RELEASE(c_example_runs_on_todays_library_which_has_all_its_symbols)
{
    const char *then = symbols_of(released("build/lib/libhputrace.so.1"));
    const char *now = symbols_of(built("../lib/libhputrace.so.1"));
    const char *example = built(text("train-%s", release));
    const char *path = text("LD_LIBRARY_PATH=%s", built("../lib"));

    assert_contains(then, "hputrace_open");
    for (const char *line = then; *line; line += strcspn(line, "\n") + 1)
        assert_contains(now, text("%.*s\n", (int)strcspn(line, "\n"), line));
    DAEMON(NULL);
    assert_contains(RUN_OK("env", path, "ldd", example)->out, built("../lib"));
    assert_trained(RUN_OK("env", path, example, "c"), "c", "25");
}

TEST_OF_EACH_RELEASE(python_example_runs_on_its_module_and_on_todays)
{
    const char *example = released("examples/train.py"), *python = python_with("msgpack");

    DAEMON(NULL);
    assert_trained(RUN_OK("env", text("PYTHONPATH=%s", released("clients/python")), python, "-B",
                          example, "then"),
                   "then", "20");
    assert_trained(RUN_OK("env", "PYTHONPATH=clients/python", python, "-B", example, "now"), "now",
                   "20");
}

Test(released, of_1_1_tuner_takes_an_iop_from_todays_daemon)
{
    release = "1.1.0";

    const char *then = old_socket(), *now = scratch("socket"), *tune = old("hputrace-tune");
    DAEMON(NULL);
    write_streams(old, then);
    write_streams(old, now);

    const char *expected =
        RUN_OK(tune, "convert", "--socket", then, "--stream=fed", "--iop=1", "-o", "-")->out;
    assert_contains(expected, "PBS");
    assert_same(RUN_OK(tune, "convert", "--stream=fed", "--iop=1", "-o", "-")->out, expected);
}

Test(released, of_1_1_notebook_runs_on_its_package_and_on_todays)
{
    release = "1.1.0";

    const char *notebook = released("examples/notebook.py"), *python = python_with("pandas");
    const char *path = text("PATH=%s:%s", built("../bin"), getenv("PATH"));
    RUN_OK(old("hputrace-mockup"), "--output", scratch("trace.bin"), "--iops=3");
    for (const char *const *package = ARGS(released("clients/python"), "clients/python"); *package;
         package++)
        assert_contains(RUN_OK("env", path, text("PYTHONPATH=%s", *package), python, "-B", notebook,
                               scratch("trace.bin"))
                            ->out,
                        "starved");
}

Test(released, of_1_0_daemon_takes_a_stream_with_ties_and_ours_one_without)
{
    release = "1.0.0";

    const char *then = old_socket();

    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--socket", then, "--iops=3", "--rate=realtime");
    assert_column(ask(old("hputrace-query"), then, "iops"), "complete", "true true true");
    RUN_OK(old("hputrace-mockup"), "--iops=3", "--rate=realtime");
    assert_column(QUERY("iops", "--since", "1h"), "wall_time", "null null null");
}
