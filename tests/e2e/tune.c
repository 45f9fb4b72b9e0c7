/* hputrace-tune optimize, check and whatif, as a user runs them. Expected times come from the
 * mockup's traces, read by the daemon. */
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/answer.h"

SUITE(tune);

#define RUN_TUNE(...) RUN("hputrace-tune", "--format=json", "--unit=cycles", __VA_ARGS__)
#define TUNE(...) parse_json(succeeded(RUN_TUNE(__VA_ARGS__))->out)
#define OPTIMIZE(...) TUNE("optimize", "--effort=0.05", "-o", scratch("out.asm"), __VA_ARGS__)
#define TRACE(...) RUN_OK("hputrace-mockup", "--iops=1", "--output", scratch("trace"), __VA_ARGS__)
#define TRACED(...) QUERY("--file", scratch("trace"), __VA_ARGS__)

static const char *saved(const char *name, const char *content)
{
    return write_file(name, content, strlen(content));
}

static const char *generated(const char *workload, const char *width, bool flushes)
{
    const char *path = scratch(text("%s.asm", workload));

    RUN_OK("hputrace-mockup", "--workload", workload, "--width", width, "--save-program", path,
           flushes ? NULL : "--no-flush");
    return path;
}

static int64_t mockup_span(const char *path)
{
    TRACE("--program", path);
    return cell_int(TRACED("iops"), 0, "span");
}

static void assert_refused(const struct process *process, int status, const char *message)
{
    cr_assert_eq(process->status, status, "%s", process->err);
    assert_contains(process->err, message);
    cr_assert_neq(access(scratch("out.asm"), F_OK), 0);
}

static const char *message_of(yajl_val answer, const char *code)
{
    yajl_val warnings = member(answer, "warnings");

    for (size_t i = 0; i < warnings->u.array.len; i++)
        if (strcmp(scalar_text(member(warnings->u.array.values[i], "code")), code) == 0)
            return scalar_text(member(warnings->u.array.values[i], "message"));
    return "";
}

Test(tune, the_budgets_are_those_that_explain_finds)
{
    static const char *const machines[][3] = {
        {"--params=v80_published", "--set=pool_size=64", "--batch-capacity=12"},
        {"--set=batch_capacity=5", "--set=pool_size=20", "--batch-capacity=5"},
        {"--flush=opportunistic", "--set=alu_cycles=9000", "--batch-capacity=12"},
    };
    const char *input = generated("mul", "16", false);

    for (size_t i = 0; i < HPU_COUNT(machines); i++) {
        const char *const *machine = machines[i];
        yajl_val answer = OPTIMIZE(input, machine[0], machine[1]);
        yajl_val counts = member(member(answer, "sections"), "counts");

        for (int after = 0; after < 2; after++) {
            const char *column = after ? "after" : "before";

            TRACE("--program", after ? scratch("out.asm") : input, machine[0], machine[1]);

            yajl_val explained = TRACED("explain", machine[2]);
            assert_column(answer, column, column_text(explained, "time"));
            cr_assert_eq(total_int(answer, column), total_int(explained, "span"));
            for (const char *const *name = ARGS("batches", "timeouts", "pbs", "instructions");
                 *name; name++)
                cr_assert_eq(cell_int(counts, find_row(counts, "count", *name), column),
                             total_int(explained, *name), "%s", *name);
        }
        cr_assert_gt(total_real(answer, "saving"), 0);
        cr_assert_leq(total_int(answer, "lower_bound"), total_int(answer, "after"));
        TUNE("check", "--in-place", input, scratch("out.asm"));
    }
    assert_contains(read_file(scratch("out.asm"), NULL), "; alu_cycles = 9000\n");
}

/* The full effort, and with it the means, is in the benchmarks. */
Test(tune, upstreams_firmware_gains_and_its_divisions_halve)
{
    glob_t found;
    double logs = 0;

    cr_assert_eq(glob(text("%s/*.hex", sample("firmware")), 0, NULL, &found), 0);
    cr_assert_eq(found.gl_pathc, 13);
    for (char **path = found.gl_pathv; *path; path++) {
        yajl_val answer = OPTIMIZE(*path);
        const int64_t after = mockup_span(scratch("out.asm"));
        const double left = (double)after / (double)mockup_span(*path);

        cr_assert_eq(total_int(answer, "after"), after, "%s", *path);
        cr_assert_leq(left, strstr(*path, "/div-") ? 0.51 : 1, "%s", *path);
        logs += log(left);
    }
    globfree(&found);
    cr_assert_leq(exp(logs / 13), 0.85);
}

Test(tune, upstreams_custom_programs_meet_their_times)
{
    OPTIMIZE(sample("asm/cust_3_v0.asm"));
    cr_assert_lt(mockup_span(scratch("out.asm")), 800 * 400);
    assert_contains(read_file(scratch("out.asm"), NULL), "TD[0].");
    TUNE("optimize", "--effort=0", "-o", scratch("out.asm"), sample("asm/cust_7_v0.asm.zst"));
    cr_assert_lt(mockup_span(scratch("out.asm")), INT64_C(2060000) * 400);
}

Test(tune, a_boards_trace_of_a_division_is_enough_to_halve_it)
{
    const char *source = sample("firmware/div-w8.hex");
    const int64_t before = mockup_span(source);

    TRACE("--program", source, "--output-format=p28");
    assert_contains(
        scalar_text(member(
            member(member(member(TRACED("explain"), "sections"), "advice"), "totals"), "hint")),
        "hputrace-tune optimize");
    cr_assert_geq(total_real(OPTIMIZE("--file", scratch("trace")), "saving"), 0.5);
    cr_assert_leq(2 * mockup_span(scratch("out.asm")), before);
    TUNE("check", source, scratch("out.asm"));
}

Test(tune, keeping_registers_only_reorders_and_flushes)
{
    const char *script = "sed -e '/^;/d' -e 's/_F / /' \"$0\" | tr -s ' ' | sort";
    const char *input = generated("div", "4", false);

    cr_assert_gt(total_real(OPTIMIZE(input, "--keep-registers"), "saving"), 0);
    assert_same(RUN_OK("sh", "-c", script, scratch("out.asm"))->out,
                RUN_OK("sh", "-c", script, input)->out);
}

Test(tune, doubtful_dataflow_warns_with_its_line)
{
    yajl_val answer =
        OPTIMIZE(saved("in.asm", "SUB R1 R1 R1\n; R9 is an input.\nADD R2 R1 R9\nST TD[0].0 R2\n"
                                 "ST @0x4001 R2\nLD R3 @0x4001\nST @0x4002 R3\nST TH.0 R3\n"));

    assert_same(warning_codes(answer), "unwritten-register unread-store");
    assert_contains(message_of(answer, "unwritten-register"), "in.asm: line 3: ADD R2 R1 R9");
    assert_contains(message_of(answer, "unread-store"), "in.asm: line 7: ST @0x4002 R3");
    cr_assert_eq(
        warning_count(answer, "unwritten-register") + warning_count(answer, "unread-store"), 2);

    assert_same(warning_codes(OPTIMIZE(scratch("in.asm"), "--set=heap_size=100")),
                "unwritten-register");
    assert_contains(read_file(scratch("out.asm"), NULL), "@0x4002");

    answer = OPTIMIZE(saved("in.asm", "LD R0 TS[0].0\nPBS_F R1 R0 PbsNone\nST TD[0].0 R1\n"));
    assert_same(warning_codes(answer), "no-faster");
    cr_assert_eq(total_int(answer, "after"), mockup_span(scratch("in.asm")));
}

Test(tune, bad_input_names_its_place_and_leaves_no_output)
{
    static const char *const cases[][2] = {
        {"LD R0 @0\nPBS_ML2 R3 R0 PbsManyCarryMsg\nST @1 R3", "in: line 2: PBS_ML2 R3"},
        {"LD R0 @0\n\nADD R64 R0 R0\nST @1 R64",
         "in: line 3: ADD R64 R0 R0 names a register beyond R63"},
        {"80000000\n0c000000\n", "in: line 2: 0c000000 has opcode 0x03"},
        {"LD R0 @0\nSYNC\nST @1 R0", "in: line 2: a SYNC ends the IOp here"},
        {"LD R0 @0\nST TH.0 R0\nST TH.1 R0", "in: it stores nothing new outside the heap"},
    };
    const char *out = text("-o%s", scratch("out.asm")), *good = generated("add", "8", true);

    for (size_t i = 0; i < HPU_COUNT(cases); i++)
        assert_refused(RUN_TUNE("optimize", saved("in", cases[i][0]), out), 1, cases[i][1]);
    RUN_OK("sh", "-c", "yes 80000000 | head -n 1048577 > \"$0\"", scratch("in"));
    assert_refused(RUN_TUNE("optimize", scratch("in"), out), 1, "the limit is 1048576");
    assert_refused(RUN_TUNE("optimize", good, out, "--effort=-1"), 2, "from 0 to 1000");
    assert_refused(RUN_TUNE("optimize", good, out, "--set=registers=8,9"), 2, "several values");
    assert_refused(RUN_TUNE("optimize", good, out, "--set=registers=4", "--keep-registers"), 1,
                   "beyond R3");
    assert_refused(RUN_TUNE("optimize", good, out, "--effort=0", "--section=x"), 2, "counts");
    assert_refused(RUN_TUNE("optimize", good, out, "--effort=0", "--sort=x"), 2, "--sort");
    assert_refused(RUN_TUNE("optimize", good, "-o", good), 2, "would change the input");
    assert_refused(RUN_TUNE("optimize", good, "-o", scratch("no/out.asm")), 1, "cannot write");
}

Test(tune, a_terminal_shows_progress_and_an_interrupt_leaves_nothing)
{
    const char *input = generated("div", "16", true), *directory = scratch("results");

    require_program("script");
    RUN_OK("mkdir", directory);
    setenv("TERM", "xterm", 1);

    const char *command =
        text("echo $$ > '%s'; exec '%s' optimize --effort 1000 '%s' -o '%s/out.asm'",
             scratch("pid"), program("hputrace-tune"), input, directory);
    struct process *terminal = start(ARGS("script", "-qec", command, "/dev/null"));
    EVENTUALLY(strstr(read_file(terminal->out_path, NULL), "optimising:   0%, best "));
    kill((pid_t)strtol(read_file(scratch("pid"), NULL), NULL, 10), SIGINT);
    cr_assert_eq(finish(terminal)->status, 128 + SIGINT);
    cr_assert_eq(rmdir(directory), 0);
}

#define FILLER "\nSUB R9 R9 R9\nSUB R9 R9 R9" /* To be long enough for the loader. */

static yajl_val checked(int status, const char *first, const char *second, const char *option)
{
    const struct process *run = RUN_TUNE("check", saved("a.asm", text("%s" FILLER, first)),
                                         saved("b.asm", text("%s" FILLER, second)), option);

    cr_assert_eq(run->status, status, "%s", run->err);
    return parse_json(run->out);
}

Test(tune, check_names_the_first_difference)
{
    static const char *const cases[][5] = {
        {"LD R0 TS[0].0\nST TD[1].2 R0", "LD R0 TS[0].1\n\nST TD[1].2 R0", "TD[1].2", "line 1",
         "line 1"},
        {"LD R0 @1\nST @2 R0", "LD R0 @1\nST @2 R0\nST @0x30 R0", "@0x30", "null", "line 3"},
        {"LD R0 @1\nST @0x7fff R0\nNOTIFY N1 F2 TH.0", "LD R0 @2\nST TH.0 R0\nNOTIFY N1 F2 TH.0",
         "@0x7fff", "line 1", "line 1"},
        {"NOTIFY N1 F1\nNOTIFY N1 F2", "NOTIFY N1 F1\nNOTIFY N1 F3", "NOTIFY N1 F2", "line 2",
         "line 2"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        yajl_val answer = checked(3, cases[i][0], cases[i][1], NULL);

        assert_contains(column_text(answer, "difference"), cases[i][2]);
        assert_column(answer, "in_first", cases[i][3]);
        assert_column(answer, "in_second", cases[i][4]);
        assert_column(checked(0, cases[i][0], cases[i][0], NULL), "verdict", "same");
    }
    assert_refused(
        RUN_TUNE("check", saved("a.asm", "LD R0 @1" FILLER), saved("b.asm", "LD R0 @2" FILLER)), 1,
        "nothing to compare");
}

Test(tune, check_fails_on_an_in_place_difference)
{
    const char *safe = "LD R0 TS[0].0\nLD R1 TS[0].1\nST TD[0].1 R0\nST TD[0].0 R1";
    const char *unsafe = "LD R0 TS[0].0\nST TD[0].1 R0\nLD R1 TS[0].1\nST TD[0].0 R1";

    assert_contains(message_of(checked(3, safe, unsafe, NULL), "unsafe-in-place"),
                    "TS[0] and TD[0]");
    assert_column(checked(3, safe, unsafe, "--in-place"), "difference", "TD[0].0");
    assert_same(warning_codes(checked(0, unsafe, safe, "--in-place")), "");
}

Test(tune, whatif_gives_the_mockups_figures_for_every_combination)
{
    const char *input = generated("mul", "8", false);
    yajl_val answer =
        TUNE("whatif", input, "--set=batch_capacity=4,16", "--set=batch_timeout=30000,100000");

    assert_column(answer, "batch_capacity", "4 4 16 16");
    assert_column(answer, "batch_timeout", "30000 100000 30000 100000");
    cr_assert_eq(total_int(answer, "baseline"), mockup_span(input));
    for (size_t row = 0; row < 4; row++) {
        const char *capacity =
            text("--batch-capacity=%s", scalar_text(cell(answer, row, "batch_capacity")));
        const char *timeout =
            text("--batch-timeout=%s", scalar_text(cell(answer, row, "batch_timeout")));

        TRACE("--program", input, capacity, timeout);

        yajl_val explained = TRACED("explain", capacity, timeout);
        for (const char *const *name = ARGS("span", "batches", "timeouts", "fill"); *name; name++)
            assert_same(scalar_text(cell(answer, row, *name)),
                        scalar_text(member(member(explained, "totals"), *name)));
    }

    answer = TUNE("whatif", input, "--set=freq_mhz=400,200", "--unit=us");
    cr_assert_float_eq(cell_real(answer, 0, "span"), (double)mockup_span(input) / 400, 0.01);
    cr_assert_float_eq(cell_real(answer, 1, "span"), (double)mockup_span(input) / 200, 0.01);
    cr_assert_float_eq(cell_real(answer, 1, "saving"), -1, 1e-9);
    assert_refused(RUN_TUNE("whatif", input, "--optimize", "--set=pool_size=1,2,3,4,5,6,7,8,9",
                            "--set=queue_size=1,2,3,4,5,6,7,8"),
                   2, "more than 64 combinations");
}

Test(tune, takes_the_parameters_of_a_trace_as_a_query_does)
{
#define PARAMETERS "--freq-mhz=300", "--batch-timeout=20000", "--batch-capacity=8"
    const char *trace = scratch("other.bin");

    RUN_OK("hputrace-mockup", "--output", trace, "--iops=1", "--no-flush", PARAMETERS);

    const double span =
        cell_real(QUERY("iops", "--file", trace, "--unit=us", PARAMETERS), 0, "span");
    const yajl_val answer =
        TUNE("whatif", "--file", trace, "--set=pool_size=64", "--unit=us", PARAMETERS);

    cr_assert_float_eq(cell_real(answer, 0, "span"), span, 0.1);
    assert_refused(RUN_TUNE("whatif", saved("one.asm", "LD R0 @0"), "--freq-mhz=300"), 2,
                   "--set changes the model");
}

Test(tune, whatif_says_why_a_change_gains_nothing)
{
    const char *chain =
        saved("chain.asm", "LD R0 @0\nPBS_F R1 R0 PbsNone\nPBS_F R2 R1 PbsNone\nST @1 R2");
    const char *pairs = saved("pairs.asm", "LD R0 @0\nPBS R1 R0 PbsNone\nPBS_F R2 R0 PbsMsgOnly\n"
                                           "LD R3 @1\nPBS R4 R3 PbsNone\nPBS_F R5 R3 PbsMsgOnly\n"
                                           "ST @2 R1\nST @3 R2\nST @4 R4\nST @5 R5");
    const char *narrow = text("--params=%s", saved("narrow", "batch_capacity = 2"));
    yajl_val answer = TUNE("whatif", pairs, narrow, "--set=batch_capacity=2,4");

    assert_column(answer, "batches", "2 2");
    assert_column(answer, "note", "null no gain from batch_capacity: flushes fix the batches");
    assert_same(warning_codes(answer), "no-gain");
    answer = TUNE("whatif", pairs, narrow, "--set=batch_capacity=2,4", "--optimize");
    assert_column(answer, "batches", "2 1");
    assert_column(answer, "note", "null null");

    assert_contains(column_text(TUNE("whatif", chain, "--set=batch_capacity=24"), "note"),
                    "dependencies fix");
    assert_contains(column_text(TUNE("whatif", chain, "--set=batch_timeout=9"), "note"),
                    "no batch times out");
}

Test(tune, fewer_registers_need_the_optimiser)
{
    const char *input = generated("mul", "8", true), *few = "--set=registers=8";

    assert_refused(RUN_TUNE("whatif", input, few), 1, "names a register beyond R7");

    yajl_val predicted = TUNE("whatif", input, few, "--optimize", "--effort=0.05");
    cr_assert(YAJL_IS_NULL(member(member(OPTIMIZE(input, few), "totals"), "before")));
    TUNE("check", input, scratch("out.asm"), few);
    TRACE("--program", scratch("out.asm"), few);
    assert_column(predicted, "span", column_text(TRACED("iops"), "span"));
}

Test(tune, whatif_compares_the_schedulers)
{
    const char *input = generated("cmp", "16", true);
    yajl_val answer = TUNE("whatif", input, "--set=scheduler=board,simulator");

    assert_column(answer, "scheduler", "board simulator");
    cr_assert_eq(cell_int(answer, 0, "span"), mockup_span(input));
    TRACE("--program", input, "--set=scheduler=simulator");
    cr_assert_eq(cell_int(answer, 1, "span"), cell_int(TRACED("iops"), 0, "span"));
    cr_assert_neq(cell_int(answer, 1, "span"), cell_int(answer, 0, "span"));
}

Test(tune, whatif_holds_the_model_against_a_trace)
{
    const char *input = generated("cmp", "16", true), *file = text("--file=%s", scratch("trace"));
    const double usual = (double)mockup_span(input);

    TRACE("--program", input, SIMULATOR);

    const int64_t measured = cell_int(TRACED("iops"), 0, "span");
    yajl_val answer = TUNE("whatif", file);
    cr_assert_eq(total_int(answer, "measured"), measured);
    cr_assert_float_eq(total_real(answer, "model_error"), usual / (double)measured - 1, 1e-6);
    assert_same(warning_codes(answer), "model-error");
    answer = TUNE("whatif", file, SIMULATOR);
    cr_assert_eq(cell_int(answer, 0, "span"), measured);
    assert_same(warning_codes(answer), "");

    TRACE("--program", input, "--iops=3", "--queued");
    assert_same(warning_codes(TUNE("whatif", file, "--iop=1")), "overlapped-iop");
}

Test(tune, a_streams_capacity_and_timeout_are_the_models_unless_given)
{
    const char *input = generated("mul", "8", false);
    const int64_t usual = mockup_span(input);

    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--iops=1", "--program", input, "--stream=s",
           "--set=batch_capacity=5", "--set=batch_timeout=30000");

    const int64_t measured = cell_int(QUERY("iops"), 0, "span");
    cr_assert_neq(measured, usual);
    cr_assert_eq(total_int(TUNE("whatif", "--stream=s"), "baseline"), measured);
    cr_assert_eq(total_int(OPTIMIZE("--stream=s"), "before"), measured);
    assert_contains(read_file(scratch("out.asm"), NULL), "30000");

#define USUAL "--stream=s", "--set=batch_capacity=12", "--set=batch_timeout=100000"
    cr_assert_eq(cell_int(TUNE("whatif", USUAL), 0, "span"), usual);
    cr_assert_eq(total_int(OPTIMIZE(USUAL), "before"), usual);
    cr_assert_eq(total_int(TUNE("whatif", "--stream=s", "--params=v80"), "baseline"), usual);
}

Test(tune, an_outlier_is_an_input_after_its_events_are_pruned)
{
    DAEMON("--retain-time=1s");
    RUN_OK("hputrace-mockup", "--iops=24", "--rate=max", "--stream=s");
    EVENTUALLY(row_count(QUERY("iops")) == 0);

    const char *iop = text("--iop=%jd", (intmax_t)total_int(QUERY("history"), "slowest"));
    cr_assert_eq(total_int(TUNE("whatif", "--stream=s", iop), "measured"),
                 total_int(QUERY("explain", iop), "span"));
    assert_refused(RUN_TUNE("whatif", "--stream=s", "--iop=99"), 1, "has no IOp 99");
}
