/* hputrace-tune convert, and assembly in the mockup, as a user runs them. */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/answer.h"

SUITE(convert);

#define CONVERT(...) \
    parse_json(      \
        RUN_OK("hputrace-tune", "convert", "--format=json", "--unit=cycles", __VA_ARGS__)->out)
#define MOCKUP(...) RUN_OK("hputrace-mockup", "--output", scratch("trace"), __VA_ARGS__)
#define TRACED(command) QUERY("--file", scratch("trace"), command)

static const char *saved(const char *name, const char *content)
{
    return write_file(name, content, strlen(content));
}

static const char *converted(const char *path, const char *name)
{
    CONVERT(path, "-o", scratch(name));
    return read_file(scratch(name), NULL);
}

static const char *without(const char *pattern, const char *path)
{
    return RUN_OK("grep", "-Ev", pattern, path)->out;
}

static void assert_refused(const struct process *process, int status, const char *message)
{
    cr_assert_eq(process->status, status, "%s", process->err);
    assert_contains(process->err, message);
}

Test(convert, upstreams_pairs_convert_both_ways_byte_for_byte)
{
    glob_t found;

    cr_assert_eq(glob(text("%s/*/mockup_out/dop/*.asm", sample("programs")), 0, NULL, &found), 0);
    cr_assert_eq(found.gl_pathc, 20);
    for (char **path = found.gl_pathv; *path; path++) {
        const char *hex = text("%.*shex", (int)strlen(*path) - 3, *path);

        assert_same(converted(*path, "out.hex"), without("^40000000$", hex));
        assert_same(converted(hex, "out.asm"), without("^SYNC", *path));
    }
    globfree(&found);
}

/* The parser test of 1.6 has a MUL, for which there is no opcode. */
Test(convert, upstreams_assembly_prints_back_to_the_same_words)
{
    glob_t found;

    cr_assert_eq(glob(text("%s/*.asm*", sample("asm")), 0, NULL, &found), 0);
    for (char **path = found.gl_pathv; *path; path++) {
        const char *input = strstr(*path, "dop-1.6") ? saved("in", without("^MUL ", *path)) : *path;
        const char *words = converted(input, "first.hex");

        converted(scratch("first.hex"), "printed.asm");
        assert_same(converted(scratch("printed.asm"), "second.hex"), words);
    }
    globfree(&found);
    assert_same(converted(sample("asm/cust_7_v0.asm.zst"), "a.hex"),
                converted(sample("asm/cust_7_v0.hex.zst"), "b.hex"));
    assert_refused(RUN("hputrace-tune", "convert", sample("asm/dop-1.6.asm"), "-o-"), 1,
                   "dop-1.6.asm: line 20, column 1: the HPU has no MUL");
}

Test(convert, the_mockup_runs_upstreams_assembly)
{
    MOCKUP("--iops=1", "--params=TUniform64bPFail128Psi64", "--program",
           sample("asm/cust_3_v0.asm"));
    cr_assert_eq((cell_int(TRACED("iops"), 0, "span") + 200) / 400, 3867);

    converted(sample("asm/mhmul64f2_v0.asm"), "sender.hex");
    MOCKUP("--iops=2", "--program", sample("asm/mhmul64f2_v0.asm"), "--program",
           scratch("sender.hex"));
    assert_column(TRACED("iops"), "pbs", "861 861");
}

Test(convert, notify_ends_no_iop_and_the_other_transfers_are_refused)
{
    const char *sender = saved("s.asm", "PBS R0 R0 PbsNone\nNOTIFY N1 F1\nNOTIFY N1 F2\n");

    MOCKUP("--iops=2", "--program", sender);
    assert_column(TRACED("iops"), "pbs", "1 1");
    assert_column(TRACED("iops"), "complete", "true true");
    assert_refused(RUN("hputrace-tune", "convert", "--file", scratch("trace"), "-o-"), 1,
                   "other boards");
    assert_refused(RUN("hputrace-mockup", "--program", sender, "--iops=1", "--output=-",
                       "--output-format=p28"),
                   1, "line 2: this runs as an inner SYNC");
    assert_refused(RUN("hputrace-mockup", "--program", saved("w.asm", "\nWAIT F1 TH.0")), 1,
                   "w.asm: line 2: WAIT F1 TH.0 needs another board");
    assert_refused(RUN("hputrace-mockup", "--program", saved("r.hex", "4004042")), 1,
                   "line 1: ADD R66 R0 R1 names a register beyond R63");
}

Test(convert, a_boards_iops_keep_their_fingerprints_and_batches_in_the_mockup)
{
    const char *board = sample("hardware/cmp-three-iops.json");

    for (size_t i = 0; i < 3; i++) {
        const char *iop = text("--iop=%zu", i);

        assert_column(CONVERT("--file", board, iop, "-o", scratch("iop.asm")), "order", "issue");
        MOCKUP("--iops=1", "--program", scratch("iop.asm"));
        assert_column(TRACED("iops"), "fingerprint",
                      column_text(QUERY("--file", board, "iops", iop), "fingerprint"));
        assert_column(TRACED("batches"), "size",
                      column_text(QUERY("--file", board, "batches", iop), "size"));
    }
    assert_column(CONVERT("--file", board, "-o", scratch("iop.asm")), "iop", "1");
}

Test(convert, operands_give_back_upstreams_templated_program)
{
    const char *folder = sample("programs/v80-tuniform/mockup_out");
    yajl_val answer =
        CONVERT("--file", sample("mockup/v80-tuniform/mockup_rpt/DIV     .json.zst"), "--operands",
                without("^;|^$", text("%s/iop/iop_11.asm", folder)), "-o", scratch("div.hex"));

    assert_column(answer, "order", "refill");
    assert_same(warning_codes(answer), "");
    assert_same(read_file(scratch("div.hex"), NULL),
                read_file(text("%s/dop/dop_e5.hex", folder), NULL));
}

Test(convert, operands_that_overlap_or_are_missing_draw_warnings)
{
    const char *in_place =
        saved("a.asm", "LD R0 @1\nST @1 R0\nLD R0 @1\nLD R0 @32760\nST @32766 R0");
    yajl_val answer = CONVERT(in_place, "--operands=<I4@0> <I4@0 I2@9>", "-o", scratch("a.hex"));

    assert_same(warning_codes(answer), "shared-slots unused-operands absolute-slots beyond-limit");
    assert_same(read_file(scratch("a.hex"), NULL),
                converted(saved("b.asm", "LD R0 TS[0].1\nST TD[0].1 R0\nLD R0 TD[0].1\n"
                                         "LD R0 @32760\nST TH.1 R0"),
                          "b.hex"));
}

Test(convert, a_queued_iop_of_a_stream_comes_back_as_it_was_sent)
{
    const char *sent = scratch("cmp.asm");

    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--workload=cmp", "--save-program", sent);
    RUN_OK("hputrace-mockup", "--program", sent, "--iops=3", "--queued", "--rate=max");

    yajl_val answer = CONVERT("--stream=mockup", "--iop=1", "-o", scratch("back.asm"));
    assert_column(answer, "overlapped", "true");
    assert_same(without("^;", scratch("back.asm")), read_file(sent, NULL));
    assert_refused(RUN("hputrace-tune", "convert", "--stream=mockup", "--iop=3", "-o-"), 1,
                   "has no IOp 3");
}

Test(convert, a_failure_writes_nothing_and_spares_the_input)
{
    const char *good = saved("good.asm", "LD R0 @1"), *out = scratch("out.asm");

    MOCKUP("--stall-after-iops=0");
    assert_refused(
        RUN("hputrace-tune", "convert", "--file", scratch("trace"), "--iop=0", "-o", out), 1,
        "is incomplete");
    assert_refused(RUN("hputrace-tune", "convert", saved("bad", "LD R0"), "-o", out), 1, "line 1");
    assert_refused(RUN("hputrace-tune", "convert", good, "-o", good), 2, "would change the input");
    assert_refused(RUN("hputrace-tune", "convert", good, "-o", scratch("a.txt")), 2,
                   ".asm or .hex");
    cr_assert_neq(access(out, F_OK), 0);
    assert_same(read_file(good, NULL), "LD R0 @1");
}
