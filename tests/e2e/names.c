#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/exported.h"
#include "tests/support/peer.h"

SUITE(names);

#define ADD_THEN(constant) \
    "LD R0 TS[0].0\nADDS R1 R0 " constant "\nPBS R2 R1 PbsMsgOnly\nST TD[0].0 R2\n"
#define DOUBLE "LD R0 TS[0].0\nADD R1 R0 R0\nST TD[0].0 R1\n"
#define TIMES(constant) "LD R0 @0x4\nMULS R1 R0 " constant "\nST @0x8 R1\n"

static const char *put(const char *name, const char *content)
{
    mkdir(scratch("programs"), 0755);
    return write_file(name, content, strlen(content));
}

/* A trace with no labels, of an IOp for each of the programs. */
static const char *trace_of(const char *const *programs)
{
    const char *arguments[32] = {"hputrace-mockup", "--output", scratch("t.bin")};
    size_t count = 3, i = 0;

    for (; programs[i]; i++)
        arguments[count++] = text("--program=%s", put(text("run%zu.asm", i), programs[i]));
    arguments[count] = text("--iops=%zu", i);
    succeeded(finish(start(arguments)));
    return scratch("t.bin");
}

Test(names, show_wherever_a_label_does_and_outlive_a_kill)
{
    struct process *daemon = start_daemon(NULL);
    const char *trace = trace_of(ARGS(DOUBLE, TIMES("2"), DOUBLE));

    RUN_OK("hputrace-feed", "--stream=s", trace);

    const char *fingerprint = scalar_text(cell(QUERY("iops"), 0, "fingerprint"));
    QUERY("name", fingerprint, "first");
    assert_column(QUERY("name", fingerprint, "twice"), "label", "twice");
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--stream=later", trace);
    RUN_MOCKUP("--stream=own", "--program", put("mine.asm", DOUBLE), "--iops=1");

    assert_column(QUERY("iops", "--stream=s"), "label", "twice null twice");
    assert_column(QUERY("iops", "--stream=later"), "label", "twice null twice");
    assert_column(QUERY("iops", "--stream=own"), "label", "mine");
    assert_column(QUERY("iops", "--stream=s", "--by=label"), "count", "2 1");
    assert_column(QUERY("iops", "--stream=s", "--by=fingerprint"), "label", "twice null");
    assert_contains(RUN_OK("hputrace-query", "explain", "--stream=s", "--iop=2")->out, "twice");
    assert_contains(RUN_OK("hputrace-query", "compare", "s", "later")->out, "twice");
    assert_contains(RUN_OK("hputrace-query", "sql", "--stream=s", "select label from iops")->out,
                    "twice");

    cr_assert_eq(row_count(QUERY("name", "--remove", fingerprint)), 0);
    assert_column(QUERY("iops", "--stream=s"), "label", "null null null");
    cr_assert_eq(RUN("hputrace-query", "name", "--remove", "twice")->status, 1);
    cr_assert_eq(RUN("hputrace-query", "name", "abc", "short")->status, 2);
    cr_assert_eq(RUN("hputrace-query", "name", fingerprint)->status, 2);
    cr_assert_eq(RUN("hputrace-query", "name", fingerprint, text("%0128d", 1))->status, 2);
}

Test(names, a_template_fits_any_scalar_and_a_constant_only_itself)
{
    const char *trace =
        trace_of(ARGS(ADD_THEN("0"), ADD_THEN("3"), TIMES("2"), TIMES("3"), TIMES("4")));

    put("programs/ADDS.asm", ADD_THEN("TI[0].0"));
    put("programs/twice.asm", TIMES("2"));
    put("programs/thrice.asm", TIMES("3"));
    put("programs/notes.asm", "not a program\n");
    assert_column(QUERY("iops", "--file", trace, "--programs", scratch("programs")), "label",
                  "ADDS ADDS twice thrice null");
    assert_contains(
        RUN_OK("hputrace-query", "iops", "--file", trace, "--programs", scratch("programs"))->err,
        "notes.asm: line 1");
    cr_assert_eq(
        RUN("hputrace-query", "iops", "--file", trace, "--programs", scratch("none"))->status, 1);
}

Test(names, programs_that_a_trace_cannot_tell_apart_name_nothing)
{
    start_daemon(NULL);
    RUN_OK("hputrace-feed", trace_of(ARGS(DOUBLE, ADD_THEN("1"), ADD_THEN("2"))));
    put("programs/a.asm", DOUBLE);
    put("programs/ADDS.asm", ADD_THEN("TI[0].0"));
    put("programs/INC.asm", ADD_THEN("1"));
    QUERY("name", "--programs", scratch("programs"));

    yajl_val names =
        QUERY("name", "--programs", put("b.asm", "LD R7 @0x1\nADD R3 R7 R7\nST @0x9 R3\n"));
    assert_same(scalar_text(cell(names, find_row(names, "label", "a"), "same_as")), "b");
    assert_same(scalar_text(cell(names, find_row(names, "label", "INC"), "same_as")), "ADDS");
    cr_assert_eq(warning_count(names, "ambiguous-name"), 3);
    assert_column(QUERY("iops"), "label", "null ADDS 2 ADDS"); /* The second by its operation. */

    QUERY("name", "--remove", "b");
    names = QUERY("name", scalar_text(cell(QUERY("iops"), 1, "fingerprint")), "one more");
    assert_same(warning_codes(names), "");
    assert_column(QUERY("iops"), "label", "a one more ADDS");
}

Test(names, upstreams_dump_names_its_patched_programs_by_their_calls)
{
    const char *dump = sample("programs/v80-tuniform/mockup_out"), *trace = scratch("t.bin");

    RUN_OK("cp", "-r", dump, scratch("dump"));
    RUN_OK("sh", "-c", "chmod -R u+w \"$0\" && rm \"$0\"/dop/dop_patched_*", scratch("dump"));
    RUN_OK("hputrace-mockup", "--output", trace, "--iops=3", "--program",
           text("%s/dop/dop_patched_e5.hex", dump), "--program",
           text("%s/dop/dop_patched_80.hex", dump), "--program",
           text("%s/dop/dop_patched_c0.hex", dump));
    assert_column(QUERY("iops", "--file", trace, "--programs", scratch("dump")), "label",
                  "DIV ERC_7984 CMP_GT");
    assert_same(RUN_OK("hputrace-query", "iops", "--file", trace, "--programs", dump)->err, "");
}

Test(names, a_ring_shows_its_programs_names_and_when_they_ran)
{
    const char *ring = scratch("ring");

    start_daemon(NULL);
    put("programs/DOUBLE.asm", DOUBLE);
    put("programs/cust_4.asm", ADD_THEN("TI[0].0"));
    QUERY("name", "--programs", scratch("programs"));
    RUN_OK("hputrace-mockup", "--ring", ring, "--ring-size=2MiB", "--iops=0");

    struct process *feed = start(ARGS("hputrace-feed", "--stream=board", "--device", ring));
    EVENTUALLY(*stream_cell("streams", "board", "state"));

    const uint64_t began_ns = hpu_wall_ns();
    RUN_OK("hputrace-mockup", "--ring", ring, "--rate=realtime", "--iops=6", "--gap=100000000",
           "--program", scratch("programs/DOUBLE.asm"), "--program", put("p.asm", ADD_THEN("2")));
    const uint64_t ended_ns = hpu_wall_ns();
    succeeded(stop(feed, SIGTERM));

    /* The mockup began no sooner than it was started, and has ended: those bound each IOp. */
    yajl_val iops = QUERY("iops");
    const int64_t first = cell_int(iops, 0, "start"), last = cell_int(iops, 5, "start");
    assert_column(iops, "label", "DOUBLE cust_4 DOUBLE cust_4 DOUBLE cust_4");
    for (size_t row = 0; row < 6; row++) {
        const int64_t start = cell_int(iops, row, "start");

        cr_assert_geq(wall_ns_of(iops, row) + 100 * HPU_MS,
                      began_ns + (uint64_t)(start - first) * 5 / 2);
        cr_assert_leq(wall_ns_of(iops, row) - 100 * HPU_MS,
                      ended_ns - (uint64_t)(last - start) * 5 / 2);
    }
}

Test(names, version_1_opens_and_a_damaged_file_is_left_alone)
{
    mkdir(scratch("data"), 0755);
    RUN_OK("cp", "tests/fixtures/names-1", scratch("data/names"));

    struct process *daemon = start_daemon(NULL);
    RUN_OK("hputrace-feed", trace_of(ARGS(DOUBLE, ADD_THEN("3"), TIMES("2"))));
    assert_column(QUERY("name"), "source", "template computed program given");
    assert_column(QUERY("iops"), "label", "DOUBLE ADDS twice");
    succeeded(stop(daemon, SIGTERM));

    cr_assert_eq(truncate(scratch("data/names"), 40), 0);
    start_daemon(NULL);
    cr_assert_eq(warning_count(QUERY("name"), "damaged"), 1);
    assert_contains(RUN("hputrace-query", "name", "0123456789abcdef", "x")->err, "checksum");
    cr_assert_eq(size_of(scratch("data/names")), 40);
    unlink(scratch("data/names"));
    assert_same(warning_codes(QUERY("name", "0123456789abcdef", "x")), "");
}

Test(names, show_only_on_streams_that_their_author_may_prune)
{
    if (geteuid() != 0)
        skip_test("acting as other users takes root");
    require_program("setpriv");

    const char *trace = trace_of(ARGS(DOUBLE)), *source = put("programs/twice.asm", DOUBLE);
    RUN_OK("cp", program("hputrace-feed"), program("hputrace-query"), scratch(""));
    RUN_OK("chmod", "-R", "a+rX", scratch(""));
    start_daemon(NULL);
    succeeded(as_user("61001", ARGS("hputrace-feed", "--stream=a", trace)));
    assert_contains(as_user("61002", ARGS("hputrace-query", "name", "--programs", source))->err,
                    "belongs to user 61001");
    succeeded(as_user("61002", ARGS("hputrace-feed", "--stream=b", trace)));
    assert_contains(
        succeeded(as_user("61002", ARGS("hputrace-query", "name", "--programs", source)))->err,
        "other users'");
    assert_column(QUERY("iops", "--stream=a"), "label", "null");
    assert_column(QUERY("iops", "--stream=b"), "label", "twice");
    assert_contains(as_user("61001", ARGS("hputrace-query", "name", "--remove", "twice"))->err,
                    "belongs to another user");
    cr_assert_eq(row_count(QUERY("name", "--remove", "twice")), 0);
}

Test(names, are_saved_one_after_another_while_the_daemon_goes_on_answering)
{
    const char *slow = scratch("slow");

    use_faulty_disk();
    setenv("FAULT_SLOW", slow, 1);
    struct process *daemon = start_daemon(NULL);
    cr_assert_eq(truncate(write_file("slow", "", 0), 1000000), 0);

    struct process *first = start(ARGS("hputrace-query", "name", "00000000000000a1", "first"));
    EVENTUALLY(access(scratch("data/names.new"), F_OK) == 0);
    struct process *second = start(ARGS("hputrace-query", "name", "00000000000000a2", "second"));
    cr_assert_eq(row_count(QUERY("streams")), 0);
    cr_assert_eq(row_count(QUERY("name")), 0, "a name shows before the disk has it");

    unlink(slow);
    succeeded(finish(first));
    succeeded(finish(second));
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    assert_column(QUERY("name", "--sort", "label"), "label", "first second");
}
