/* hputrace-mockup as a user runs it. */
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "clients/mockup/encode.h"
#include "tests/support/answer.h"

SUITE(mockup_cli);

#define MOCKUP(...) RUN_OK("hputrace-mockup", __VA_ARGS__)

static const char *reference_program(const char *folder, const char *opcode)
{
    return sample(text("programs/%s/mockup_out/dop/dop_patched_%s.hex", folder, opcode));
}

static void assert_like_reference(const char *folder, const char *trace, int64_t cycles)
{
    const char *reference = sample(text("mockup/%s/mockup_rpt/%s", folder, trace));
    yajl_val events = QUERY("--file", scratch("trace"), "events");

    assert_column(QUERY("--file", scratch("trace"), "batches"), "size",
                  column_text(QUERY("--file", reference, "batches"), "size"));
    cr_assert_leq(llabs(cell_int(events, row_count(events) - 1, "timestamp") - cycles), 12);
}

/* The cycle counts are those of upstream's reports. */
Test(mockup_cli, upstreams_programs_give_upstreams_batches_and_cycle_counts)
{
    static const struct {
        const char *folder, *opcode, *trace, *params, *flush;
        int64_t cycles;
    } runs[] = {
        {"v80-tuniform", "d0", "BW_AND  .json", .cycles = 322644},
        {"v80-tuniform", "e0", "ADD     .json", .cycles = 1313888},
        {"v80-tuniform", "c0", "CMP_GT  .json.zst", .cycles = 2889940},
        {"v80-tuniform", "e4", "MUL     .json.zst", .cycles = 4043184},
        {"v80-tuniform", "80", "ERC_7984.json.zst", .cycles = 9677240},
        {"v80-tuniform", "e5", "DIV     .json.zst", .cycles = 18554248},
        {"demo-timeouts", "c1", "CMP_GTE .json.zst", "--params=gaussian_64b_pfail64_psi64",
         "--flush=opportunistic", 3699192},
        {"default-fast", "a1", "SUBS    .json.zst", "--params=gaussian_64b_fast",
         "--flush=opportunistic", 278688},
    };

    for (size_t i = 0; i < HPU_COUNT(runs); i++) {
        MOCKUP("--program", reference_program(runs[i].folder, runs[i].opcode), "--iops=1",
               "--output", scratch("trace"), runs[i].params ? runs[i].params : SIMULATOR,
               runs[i].flush);
        assert_like_reference(runs[i].folder, runs[i].trace, runs[i].cycles);
    }
    MOCKUP("--program", reference_program("v80-queued", "cb"), "--program",
           reference_program("v80-queued", "e2"), "--queued", "--iops=2", SIMULATOR, "--output",
           scratch("trace"));
    assert_like_reference("v80-queued", "IF_THEN_ELSE.json", 1305144);
}

Test(mockup_cli, every_format_gives_the_tables_of_the_live_stream)
{
    const char *const *tables[] = {ARGS("latency", "--by=opcode"), ARGS("latency", "--batch-size"),
                                   ARGS("batches", "--unit=cycles"), ARGS("iops", "--unit=cycles")};

#define WORKLOAD "--iops=18", "--width=8", "--jitter=3", "--first-cycle=4290000000"
    DAEMON(NULL);
    MOCKUP(WORKLOAD, "--rate=max");
    for (const char *const *format = hpu_encoding_names; *format; format++) {
        MOCKUP(WORKLOAD, "--output", scratch(*format), "--output-format", *format);
        RUN_OK("hputrace-feed", "--stream", *format, scratch(*format));
        for (size_t i = 0; i < HPU_COUNT(tables); i++)
            assert_same(
                rows_text(QUERY("--stream", *format, tables[i][0], tables[i][1]), "label iid"),
                rows_text(QUERY("--stream=mockup", tables[i][0], tables[i][1]), "label iid"));
    }
}

Test(mockup_cli, streams_labels_and_the_parameters_of_its_set)
{
    DAEMON(NULL);
    MOCKUP("--workload=mul", "--width=32", "--iops=2", "--params=gaussian_44b_fast");
    assert_column(QUERY("iops"), "label", "MUL 32 MUL 32");
    assert_same(scalar_text(member(QUERY("iops"), "freq_mhz")), "300");

    yajl_val full = QUERY("latency", "--batch-size", "16");
    cr_assert_eq(cell_int(full, 0, "full"), cell_int(full, 0, "count"));

    MOCKUP("--stream=queued", "--program", write_file("one.hex", "c0004081\n4004002\n4004002", 24),
           "--program", write_file("t.w.o.hex", "4004002\n4004002\n4004002", 23), "--iops=3",
           "--queued");
    assert_column(QUERY("iops", "--stream=queued"), "label", "one t.w.o one");
}

Test(mockup_cli, a_saved_program_runs_as_its_workload_did_and_flushes_can_be_put_back)
{
    const char *saved = scratch("cmp.hex"), *indexes = "";
    const char *expected =
        MOCKUP("--workload=cmp", "--iops=1", "--output=-", "--output-format=hex")->out;
    const char *line = MOCKUP("--workload=cmp", "--save-program=-")->out;

    for (unsigned index = 0; *line; index++, line = strchr(line, '\n') + 1)
        if (*line == 'e')
            indexes = text("%s,%u", indexes, index);
    MOCKUP("--workload=cmp", "--no-flush", "--save-program", saved);
    cr_assert_str_neq(
        MOCKUP("--program", saved, "--iops=1", "--output=-", "--output-format=hex")->out, expected);
    assert_same(MOCKUP("--program", saved, "--add-flush", indexes + 1, "--iops=1", "--output=-",
                       "--output-format=hex")
                    ->out,
                expected);
}

static const char *only_stream(const char *column)
{
    return column_text(QUERY("streams"), column);
}

Test(mockup_cli, an_interrupted_run_ends_on_a_whole_iop_and_closes_its_stream)
{
    DAEMON(NULL);

    struct process *mockup = start(ARGS("hputrace-mockup", "--workload=div", "--rate=1000"));
    EVENTUALLY(strtol(only_stream("events"), NULL, 10) > 0);
    succeeded(stop(mockup, SIGINT));
    assert_same(only_stream("state"), "closed");
    cr_assert_null(strstr(column_text(QUERY("iops"), "complete"), "false"));
}

Test(mockup_cli, an_interrupted_json_file_is_whole)
{
    struct process *mockup =
        start(ARGS("hputrace-mockup", "--output", scratch("trace"), "--output-format=h1"));
    struct stat status;

    EVENTUALLY(stat(scratch("trace"), &status) == 0 && status.st_size > 0);
    succeeded(stop(mockup, SIGTERM));
    cr_assert(YAJL_IS_ARRAY(parse_json(read_file(scratch("trace"), NULL))));
}

Test(mockup_cli, a_stalled_run_stays_alive_until_it_is_told_to_stop)
{
    DAEMON("--stall-after", "200ms");

    struct process *mockup = start(ARGS("hputrace-mockup", "--stall-after-iops=2"));
    EVENTUALLY(strcmp(only_stream("state"), "stalled") == 0);
    assert_column(QUERY("iops"), "complete", "true true false");
    succeeded(stop(mockup, SIGTERM));
    assert_same(only_stream("state"), "closed");
}

static void assert_refused(const struct process *process, int status, const char *reason)
{
    assert_contains(process->err, reason);
    cr_assert_eq(process->status, status, "%s", reason);
}

Test(mockup_cli, says_what_is_wrong_and_overwrites_nothing)
{
    const char *bad = write_file("bad.hex", "4004002\nfc000000\n", 17);

    assert_refused(RUN("hputrace-mockup", "--program", bad, "--output=-"), 1,
                   "bad.hex: line 2: fc000000 has opcode 0x3f");
    assert_refused(RUN("hputrace-mockup", "--ring", bad), 1, "holds 17 bytes");
    assert_same(read_file(bad, NULL), "4004002\nfc000000\n");

    const uint64_t asked_ns = hpu_now_ns();
    assert_refused(RUN("hputrace-mockup"), 1, "no daemon at");
    cr_assert_geq(hpu_now_ns() - asked_ns, 500 * HPU_MS, "a daemon may be starting");
    assert_refused(RUN("hputrace-mockup", "--output=/dev/full", "--iops=1"), 1, "No space left");
    assert_refused(RUN("hputrace-mockup", "--workload=sqrt"), 2, "mix");
    assert_refused(RUN("hputrace-mockup", "--width=7"), 2, "must be even");
    assert_refused(RUN("hputrace-mockup", "--batch-capacity=65"), 2, "from 1 to 64");
    assert_refused(RUN("hputrace-mockup", "--add-flush=3"), 2, "other than mix");
    assert_refused(RUN("hputrace-mockup", "--workload=add", "--add-flush=0"), 2, "not a PBS");
    assert_refused(RUN("hputrace-mockup", "--ring", bad, "--output-format=h1"), 2, "a ring holds");
    assert_refused(RUN("hputrace-mockup", "--ring", bad, "--stream=a"), 2, "exclude each other");
}
