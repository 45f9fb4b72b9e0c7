/* What hputrace-tune learns by running programs on clear integers, and zhc's formats. */
#include <string.h>

#include "base/random.h"
#include "tests/support/answer.h"
#include "tests/support/gates.h"

SUITE(run);

#define RUN_TUNE(...) RUN("hputrace-tune", "--format=json", __VA_ARGS__)
#define TUNE(...) parse_json(succeeded(RUN_TUNE(__VA_ARGS__))->out)
#define TRACE(...)                                                                             \
    RUN_OK("hputrace-mockup", "--iops=1", "--output-format=p28", "--output", scratch("trace"), \
           __VA_ARGS__)

static const char *saved(const char *name, const char *content)
{
    return write_file(name, content, strlen(content));
}

static const char *operation_of(yajl_val answer)
{
    return scalar_text(member(member(answer, "totals"), "operation"));
}

static yajl_val section(yajl_val answer, const char *name)
{
    return member(member(answer, "sections"), name);
}

static const char *decimal(wide value)
{
    return value < 10 ? text("%u", (unsigned)value)
                      : text("%s%u", decimal(value / 10), (unsigned)(value % 10));
}

static const char *generated(const char *workload, unsigned bits)
{
    const char *path = scratch(text("%s.asm", workload));

    RUN_OK("hputrace-mockup", "--workload", workload, text("--width=%u", bits), "--save-program",
           path);
    return path;
}

static void assert_gives(const char *path, const char *in, const char *expected)
{
    assert_column(TUNE("run", path, "--in", in), "value", expected);
}

static void assert_refused(const struct process *process, int status, const char *message)
{
    cr_assert_eq(process->status, status, "%s", process->err);
    assert_contains(process->err, message);
}

Test(run, agrees_with_cs_arithmetic_up_to_128_bits)
{
    static const unsigned widths[] = {2, 10, 64, 128};
    uint64_t seed = 1;

    for (size_t w = 0; w < HPU_COUNT(widths); w++) {
        const unsigned bits = widths[w];
        const char *add = generated("add", bits), *mul = generated("mul", bits);
        const char *div = generated("div", bits);
        const wide most = ~(wide)0 >> (128 - bits);
        const wide any = ((wide)hpu_random(&seed) << 64 | hpu_random(&seed)) & most;
        const wide pairs[][2] = {{0, 1},
                                 {most, most},
                                 {most, 1},
                                 {any, (any * 77 & most) | 1},
                                 {any, any >> bits / 2 | 1}};

        for (size_t i = 0; i < HPU_COUNT(pairs); i++) {
            const wide a = pairs[i][0], b = pairs[i][1];
            const char *in = text("%s,%s", decimal(a), decimal(b));

            assert_gives(add, in, decimal((a + b) & most));
            assert_gives(mul, in, decimal(a * b & most));
            assert_gives(div, in, text("%s %s", decimal(a / b), decimal(a % b)));
        }
    }
}

Test(run, runs_upstreams_templates_with_their_scalars)
{
    const char *subs = sample("programs/default-fast/mockup_out/dop/dop_a1.asm");
    const char *transfer = sample("zhc/erc-w64.asm.zst");
    yajl_val answer = TUNE("run", subs, "--in=5", "--scalar=0x10");

    assert_same(rows_text(answer, NULL),
                rows_text(TUNE("run", subs, "--in=0x5", "--scalar=16"), NULL));
    assert_column(answer, "operand", "TD[0]");
    assert_column(answer, "value", "4294967285");
    assert_same(operation_of(answer), "SUBS 32");
    assert_gives(transfer, "100,18446744073709551615,30", "70 29");
    assert_gives(transfer, "29,7,30", "29 7");
    assert_gives(sample("firmware/shift-l-w16.hex"), "0x8003,4", "48");

    answer = TUNE("run", sample("zhc/cmp_lt-w8.asm.zst"));
    cr_assert_eq(row_count(answer), 0);
    assert_same(operation_of(answer), "CMP_LT 8");

    assert_refused(RUN_TUNE("run", subs, "--in=5"), 2,
                   "--scalar: the program takes 1 value, not 0");
    assert_refused(RUN_TUNE("run", transfer, "--in=1,2"), 2, "--in: the program takes 3 values");
    assert_refused(RUN_TUNE("run", transfer, "--in=1,2,-3"), 2, "'-3' is not an unsigned integer");
    assert_refused(RUN_TUNE("run", transfer, "--in=1,2,0x10000000000000000"), 2,
                   "program's 64 bits");
    assert_refused(RUN_TUNE("run", transfer, text("--in=1,2,1%040d", 0)), 2,
                   "does not fit 128 bits");
}

Test(run, says_what_it_does_not_know)
{
    const char *path = saved("a.asm", "LD R0 TS[0].0\nADD R1 R0 R9\nST TD[0].0 R1\n"
                                      "MULS R1 R0 3\nST TD[1].0 R1\nST TD[2].1 R0\n");
    yajl_val answer = TUNE("run", path, "--in=3");

    assert_column(answer, "value", "null 9 null");
    assert_same(warning_codes(answer), "unknown-result unclean-digits unknown-result");
    assert_same(operation_of(answer), "null");

    path = saved("b.asm", "LD R0 @1\nPBS R1 R0 PbsBwAnd\nST @2 R1\n");
    assert_refused(RUN_TUNE("run", path, "--in=3"), 1, "give --operands");
    assert_column(TUNE("run", path, "--in=3", "--operands=<I2@2> <I2@1>"), "value", "0");
    assert_refused(RUN_TUNE("run",
                            saved("c.asm", "LD R0 TS[0].0\nPBS R1 R0 PbsLut200\nST TD[0].0 R1"),
                            "--in=1"),
                   1, "c.asm: line 2: PBS R1 R0 PbsLut200 has a table whose values are not known");
}

Test(run, captures_of_the_board_the_rtl_and_the_simulator_are_named)
{
    static const char *const captures[][3] = {
        {"hardware/cmp-three-iops.json", "--iop=0", "CMP_GT/LT 8"},
        {"hardware/cmp-three-iops.json", "--iop=1", "CMP_GT/LT 8"},
        {"hardware/cmp-three-iops.json", "--iop=2", "CMP_GTE/LTE 8"},
        {"rtl/div-w8-opt.bin.zst", NULL, "DIV 8"},
        {"rtl/erc-7984-w32.bin.zst", NULL, "ERC_7984 32"},
        {"rtl/ilog2-w16.bin.zst", NULL, "ILOG2 16"},
        {"rtl/shift-l-w16-opt.bin.zst", NULL, "SHIFT_L 16"},
        {"mockup/default-fast/mockup_rpt/SUBS    .json.zst", NULL, "SUBS 32"},
        {"mockup/demo-timeouts/mockup_rpt/CMP_GTE .json.zst", NULL, "CMP_GTE/LTE 64"},
        {"mockup/v80-queued/mockup_rpt/IF_THEN_ELSE.json", "--iop=0", "IF_THEN_ELSE 8"},
        {"mockup/v80-queued/mockup_rpt/IF_THEN_ELSE.json", "--iop=1", "SUB 8"},
    };

    for (size_t i = 0; i < HPU_COUNT(captures); i++)
        assert_same(operation_of(TUNE("run", "--file", sample(captures[i][0]), captures[i][1])),
                    captures[i][2]);
}

static const char *optimized_trace(const char *codes, const char *option)
{
    assert_same(warning_codes(TUNE("optimize", "--effort=0", "--file", scratch("trace"), "-o",
                                   scratch("out.asm"), option)),
                codes);
    return read_file(scratch("out.asm"), NULL);
}

Test(run, optimize_gives_a_known_operation_its_templates_back)
{
    TRACE("--program", sample("firmware/div-w8.hex"));

    const char *program = optimized_trace("", NULL);
    assert_contains(program, "To load it");
    cr_assert_null(strchr(program, '@'));
    assert_gives(scratch("out.asm"), "200,7", "28 4");
    TUNE("check", "--file", scratch("trace"), scratch("out.asm"));
    TUNE("check", sample("programs/v80-tuniform/mockup_out/dop/dop_e5.asm"), scratch("out.asm"));
    assert_contains(optimized_trace("absolute-slots", "--operands=none"), "NOT SAFE");

    TRACE("--program", sample("firmware/muls-w16.hex"));
    assert_contains(optimized_trace("built-in-scalar", NULL), "NOT SAFE");
    TRACE("--program", sample("firmware/cmp-gt-w64.hex"));
    assert_contains(optimized_trace("argument-order", NULL), "the wrong way round");
    assert_contains(optimized_trace("", "--operands=<I2@0x191> <I64@0x151 I64@0x171>"),
                    "To load it");
}

Test(run, a_call_in_place_gives_a_program_for_any_call)
{
    const char *in_place = saved("in.asm", "LD R0 @7\nLD R1 @3\nMAC R0 R0 R1 4\nPBS R0 R0 PbsBwOr\n"
                                           "LD R2 @8\nLD R3 @4\nMAC R2 R2 R3 4\nPBS R2 R2 PbsBwOr\n"
                                           "ST @7 R0\nST @8 R2\n");

    TRACE("--program", in_place);
    assert_contains(optimized_trace("", NULL), "To load it");
    assert_gives(scratch("out.asm"), "9,3", "11");
}

Test(run, operands_may_be_vectors_and_have_their_boards)
{
    const char *path = saved("a.asm", "LD R0 @1\nLD R1 @6\nST @0x23 R0\nST @0x24 R1\n");
    const char *request = "--operands=IOP[0x5] <I8 I8> <I8[2]@0x20{Hpu0@7}> "
                          "<I8@0x00{Hpu1@0} I4[3]@0x04{Hpu0@2}> <0xaf>";

    TUNE("convert", path, "-o", scratch("b.asm"), request);
    assert_same(RUN_OK("grep", "-oE", "T[SD]\\[.*\\]\\.[0-9]", scratch("b.asm"))->out,
                "TS[0].1\nTS[2].0\nTD[0].3\nTD[1].0\n");
    assert_refused(RUN_TUNE("convert", path, "-o-", "--operands=<I8[999]@0> <I8@0>"), 2,
                   "more than");
    assert_refused(RUN_TUNE("convert", path, "-o-", "--operands=<I8[2@0> <I8@0>"), 2,
                   "not an operand");
}

static yajl_val differing(const char *first, const char *second)
{
    const struct process *run = RUN_TUNE("check", first, second);

    cr_assert_eq(run->status, 3, "%s", run->err);
    return parse_json(run->out);
}

Test(run, check_points_to_an_edit_and_gives_inputs_that_show_it)
{
    const char *right = scratch("right.asm"), *wrong = scratch("wrong.asm");
    size_t shown = 0;

    TUNE("convert", sample("zhc/add-w64.asm.zst"), "-o", right);
    for (unsigned line = 5; line < 300; line += 12) {
        const char *edit =
            line / 12 % 2 ? "s/R[0-9]+/R62/" : "s/R[0-9]+ /R62 /2;t;s/TS.[01]./TS[2]/";

        saved("wrong.asm", RUN_OK("sed", "-E", text("%u{%s}", line, edit), right)->out);
        if (RUN_TUNE("check", right, wrong)->status != 3)
            continue;

        yajl_val answer = differing(right, wrong);
        assert_column(answer, "in_first", text("line %u", line));
        assert_column(answer, "in_second", text("line %u", line));
        if (warning_count(answer, "no-example") || row_count(section(answer, "inputs")) != 2)
            continue;

        const char *in = column_text(section(answer, "inputs"), "value");
        const char *second = column_text(section(answer, "results"), "second");
        char *rest;
        const uint64_t a = strtoull(in, &rest, 10), b = strtoull(rest, NULL, 10);

        assert_column(section(answer, "results"), "first", decimal((uint64_t)(a + b)));
        assert_gives(wrong, in, text("%.*s", (int)strcspn(second, " "), second));
        cr_assert_str_neq(second, decimal((uint64_t)(a + b)));
        shown++;
    }
    cr_assert_geq(shown, 5);

    yajl_val answer =
        differing(sample("zhc/cmp_gt-w32.asm.zst"), sample("zhc/cmp_gte-w32.asm.zst"));
    assert_same(scalar_text(cell(section(answer, "inputs"), 0, "value")),
                scalar_text(cell(section(answer, "inputs"), 1, "value")));
    answer = differing(sample("zhc/add-w64.asm.zst"), sample("firmware/add-w64.hex"));
    assert_same(warning_codes(answer), "programs-differ no-example");
}

Test(run, zhcs_assembly_and_stream_are_read_as_it_writes_them)
{
    const char *stream = sample("zhc/formats/add-w8.stream.hex");

    for (const char *const *path = ARGS(sample("zhc/formats/add-w8.as-emitted.asm"), stream); *path;
         path++)
        TUNE("check", sample("zhc/add-w8.asm.zst"), *path);
    assert_refused(RUN_TUNE("run", saved("cut.hex", RUN_OK("head", "-n", "20", stream)->out)), 1,
                   "19 follow, not 30");
}

static const char *with_table(const char *file, const char *name, const char *first_values)
{
    return saved(file, text("; !preamble {\n; [signature]\n; A -> B\n; [lut]\n"
                            "; %s: [%s,0,1,2,3,0,1,2,3,0,1,2,3]\n; } ---\n"
                            "LD R0 TS[0].0\nPBS R1 R0 Pbs%s\nST TD[0].0 R1\n",
                            name, first_values, name));
}

Test(run, a_preambles_tables_are_honoured_and_kept)
{
    const char *usual = with_table("usual.asm", "MsgOnly", "0,1,2,3");
    const char *other = with_table("other.asm", "MsgOnly", "3,2,1,0");
    const char *own = with_table("own.asm", "Mine", "0,1,2,3"), *out = scratch("out.asm");

    assert_gives(other, "1", "2");
    assert_same(operation_of(TUNE("run", other)), "BW_NOT 2");
    assert_column(differing(usual, other), "in_second", "line 8");
    differing(other, with_table("third.asm", "MsgOnly", "3,2,1,1"));
    TUNE("check", usual, own);
    TUNE("check", other, with_table("renamed.asm", "Not", "3, 2, 1, 0"));
    for (const char *const *path = ARGS(usual, other, own); *path; path++) {
        const char *source = read_file(*path, NULL);
        const size_t head = (size_t)(strstr(source, "LD R0") - source);

        TUNE("optimize", *path, "-o", out);
        cr_assert_arr_eq(read_file(out, NULL), source, head);
        TUNE("check", *path, out);
        RUN_OK("hputrace-mockup", "--program", *path, "--save-program", out);
        TUNE("check", *path, out);
    }
    assert_contains(read_file(out, NULL), "PbsMine");
    assert_refused(RUN_TUNE("convert", other, "-o", scratch("a.hex")), 1, "hex cannot hold");
    assert_refused(RUN_TUNE("run", with_table("bad.asm", "Mine", "0,1,2")), 1,
                   "line 5: a table of");
    assert_refused(RUN_TUNE("run", saved("open.asm", "; !preamble {\nLD R0 @0\n")), 1,
                   "line 2: the preamble must end");
}
