/* Programs that a board will not run, and commands that would destroy their input. */
#include <string.h>
#include <unistd.h>

#include "tests/support/answer.h"

SUITE(limits);

#define TUNE(...) RUN("hputrace-tune", __VA_ARGS__)
#define COPY "LD R0 TS[0].0\nPBS_F R1 R0 PbsMsgOnly\nST TD[0].0 R1\n"

static const char *saved(const char *name, const char *content)
{
    return write_file(name, content, strlen(content));
}

static size_t occurrences(const char *haystack, const char *needle)
{
    size_t count = 0;

    for (; (haystack = strstr(haystack, needle)); haystack++)
        count++;
    return count;
}

static const struct {
    const char *program, *breaches[5];
} cases[] = {
    {"LD R0 TS[0].0\nST TH.30000 R0\nLD R1 TH.30000\nPBS_F R2 R1 PbsMsgOnly\nST TD[0].0 R2\n",
     {"2: ST TH.30000 R0 names a slot beyond the heap's 16384", "3: LD R1 TH.30000 names"}},
    {"LD R0 TS[0].0\nPBS_ML2_F R3 R0 PbsManyCarryMsg\nST TD[0].0 R3\nLD R70 TS[0].1\n"
     "ST TD[0].1 R70\n",
     {"2: PBS_ML2_F R3 R0 PbsManyCarryMsg writes a group that does not start at a multiple of 2",
      "4: LD R70 TS[0].1 names a register beyond R63", "5: ST TD[0].1 R70 names a register"}},
    {"LD R0 TS[5].0\nMULS R1 R0 40\nADDS R2 R1 TI[6].100\nST TD[4].0 R2\nST TH.20000 R2\n"
     "LD R5 TH.20000\nST TD[0].0 R5\nST @40000 R5\n",
     {"2: MULS R1 R0 40 has a constant above 31", "3: ADDS R2 R1 TI[6].100 names a scalar",
      "5: ST TH.20000 R2", "6: LD R5 TH.20000", "8: ST @0x9c40 R5 names a slot beyond the last"}},
    {"LD R0 TS[0].0\nSSUB R1 R0 TI[6].0\nPBS_F R1 R1 PbsMsgOnly\nST TD[0].0 R1\n",
     {"2: SSUB R1 R0 TI[6].0 names a scalar", "2: SSUB R1 R0 TI[6].0 is taken for a SYNC"}},
    {"LD R0 TS[0].0\nST TD[0].0 R0\n", {"2: ST TD[0].0 R0 ends the program"}},
    {"LD R0 TS[36].0\nLD R1 TH.3\nLD R1 @0x7ffb\nST TD[36].0 R1\nNOTIFY N1 F0\n",
     {"1: LD R0 TS[36].0 names a source beyond the 36", "2: LD R1 TH.3 reads a slot of the heap",
      "3: LD R1 @0x7ffb reads", "4: ST TD[36].0 R1 names a destination", "5: NOTIFY N1 F0 @0x0"}},
};

Test(limits, every_command_names_each_breach_and_only_convert_goes_on)
{
    const char *good = saved("good.asm", COPY), *out = scratch("out.asm");

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const char *bad = saved("bad_v0.asm", cases[i].program);
        const struct process *runs[] = {
            TUNE("optimize", bad, "-o", out),
            TUNE("check", good, bad),
            TUNE("check", bad, good),
            TUNE("whatif", bad),
            TUNE("whatif", "--cluster", scratch("bad")),
            RUN("hputrace-mockup", "--program", bad, "--iops=1", "--output", out),
            RUN("hputrace-mockup", "--cluster", scratch("bad"), "--iops=1", "--output", out),
            TUNE("convert", bad, "-o", scratch("out.hex")),
        };

        for (size_t run = 0; run < HPU_COUNT(runs); run++) {
            size_t count = 0;

            cr_assert_eq(runs[run]->status, run + 1 < HPU_COUNT(runs), "%s", runs[run]->err);
            for (; count < HPU_COUNT(cases->breaches) && cases[i].breaches[count]; count++)
                assert_contains(runs[run]->err,
                                text("bad_v0.asm: line %s", cases[i].breaches[count]));
            cr_assert_eq(occurrences(runs[run]->err, ": line "), count, "%s", runs[run]->err);
        }
        cr_assert_neq(access(out, F_OK), 0);
        cr_assert_eq(unlink(scratch("out.hex")), 0);
    }
}

Test(limits, a_program_at_every_limit_runs_and_the_operands_are_a_parameter)
{
    const char *path = saved("edge.asm", "LD R63 TS[35].255\nST TH.16383 R63\nLD R0 @0x4000\n"
                                         "MULS R0 R0 31\nSSUB R0 R0 TI[3].255\nST TD[35].0 R0\n");

    cr_assert_str_empty(succeeded(TUNE("whatif", path))->err);
    assert_contains(TUNE("whatif", path, "--set=max_operands=4,36")->err, "source beyond the 4");
    succeeded(TUNE("whatif", saved("wide.asm", COPY "ST TD[63].0 R1"), "--set=max_operands=64"));
}

Test(limits, dropping_dead_work_leaves_enough_to_load)
{
    const char *dead = saved("dead.asm", "LD R0 TS[0].0\nPBS R1 R0 PbsNone\nST TD[0].0 R0\n");

    succeeded(TUNE("optimize", dead, "-o", scratch("out.asm")));
    succeeded(TUNE("check", dead, scratch("out.asm")));
}

Test(limits, only_a_program_that_is_safe_says_how_to_load_it)
{
    const char *fixed = saved("fixed.asm", "LD R0 @1\nADDS R1 R0 2\nST @2 R1\n");
    const char *head = succeeded(TUNE("optimize", fixed, "-o-"))->out;

    assert_contains(head, "; It is NOT SAFE TO LOAD.\n;   Its @ operands");
    cr_assert_null(strstr(head, "To load it"));
    head = succeeded(TUNE("optimize", fixed, "-o-", "--operands=<I2@2> <I2@1>"))->out;
    assert_contains(head, "; It is NOT SAFE TO LOAD.\n;   If the IOp takes a scalar");
    cr_assert_null(strstr(head, "To load it"));
    head = succeeded(TUNE("optimize", saved("good.asm", COPY), "-o-"))->out;
    assert_contains(head, "To load it");
    cr_assert_null(strstr(head, "NOT SAFE"));
}

/* Each board has 11 words before its WAIT, of which the optimiser would like to drop two. */
static void save_swap(const char *base, const char *spill, const char *reload)
{
    for (int id = 0; id < 2; id++)
        saved(
            text("%s_v%d.asm", base, id),
            text("LD R0 TS[0].%d\nLD R2 TS[1].%d\nPBS_F R1 R0 PbsMsgOnly\nPBS_F R2 R2 PbsMsgOnly\n"
                 "ADD R1 R1 R2\n%sPBS_F R1 R1 PbsMsgOnly\nST TH.0 R1\nNOTIFY N%d F1 TH.0\n%s"
                 "LD_B2B F1 TH.1\nWAIT F1 TH.1\nLD R3 TH.1\nADD R3 R3 R4\n"
                 "PBS_F R3 R3 PbsMsgOnly\nST TD[0].%d R3\n",
                 id, id, spill, 1 - id, reload, id));
}

Test(limits, optimising_a_cluster_brings_no_deadlock_about)
{
    const char *count = "sed -e '/^WAIT/,$d' -e '/^;/d' -e '/^LD_B2B/d' \"$0\" | wc -l";
    long most = 0;

    save_swap("swap", "ST TH.5 R2\n", "LD R4 TH.5\nADDS R4 R4 1\n");
    succeeded(TUNE("optimize", "--cluster", scratch("swap"), "-o", scratch("fast")));
    for (int id = 0; id < 2; id++) {
        const char *path = scratch(text("fast_v%d.asm", id));
        const long words = strtol(RUN_OK("sh", "-c", count, path)->out, NULL, 10);

        most = HPU_MAX(most, words);
    }
    cr_assert_gt(most, 10); /* One board that sends its notice frees the other. */
    succeeded(TUNE("check", "--cluster", scratch("swap"), scratch("fast")));

    save_swap("short", "", "ADDS R4 R2 1\n");

    const struct process *check = TUNE("check", "--cluster", scratch("swap"), scratch("short"));
    cr_assert_eq(check->status, 3);
    cr_assert_eq(occurrences(check->out, "same"), 2);
    assert_contains(check->err, "board 1 can hold its NOTIFY, at line 8, in a short buffer");
    assert_contains(TUNE("optimize", "--cluster", scratch("short"), "-o/dev/null")->err,
                    "may never finish");

    save_swap("wrong", "ST TH.5 R2\n", "LD R4 TH.5\nADDS R4 R4 2\n");
    check = TUNE("check", "--cluster", scratch("swap"), scratch("wrong"));
    cr_assert_eq(check->status, 3);
    cr_assert_eq(occurrences(check->out, "slot differs"), 2);
}

Test(limits, no_command_destroys_its_input)
{
    const char *asm_path = saved("a_v0.asm", COPY), *link = scratch("0.bin");
    const char *params = saved("params.asm", "registers = 32\n"), *trace = scratch("trace.bin");

    cr_assert_eq(symlink(asm_path, link), 0);
    RUN_OK("hputrace-mockup", "--iops=1", "--output", trace);

    const struct process *runs[] = {
        RUN("hputrace-mockup", "--iops=1", "--program", asm_path, "--output", asm_path),
        RUN("hputrace-mockup", "--iops=1", "--program", asm_path, "--output", link),
        RUN("hputrace-mockup", "--iops=1", "--program", asm_path, "--ring", asm_path),
        RUN("hputrace-mockup", "--program", asm_path, "--save-program", asm_path),
        RUN("hputrace-mockup", "--iops=1", "--params", params, "--output", params),
        RUN("hputrace-mockup", "--iops=1", "--cluster", scratch("a"), "--output", scratch("")),
        TUNE("convert", asm_path, "--params", params, "-o", params),
        RUN("hputrace-query", "export", "--to=chrome", "--file", trace, "--programs", asm_path,
            "-o", asm_path),
        RUN("hputrace-query", "report", "--file", trace, "--programs", asm_path, "-o", link),
    };
    for (size_t i = 0; i < HPU_COUNT(runs); i++) {
        cr_assert_eq(runs[i]->status, 2, "%zu: %s", i, runs[i]->err);
        assert_contains(runs[i]->err, "would change the input");
    }
    assert_same(read_file(asm_path, NULL), COPY);
    assert_same(read_file(params, NULL), "registers = 32\n");
}

Test(limits, endless_text_is_refused_in_little_more_memory_than_the_limit)
{
#ifdef __SANITIZE_ADDRESS__
    skip_test("ASan needs more address space than this allows");
#endif
    const struct process *run =
        RUN("sh", "-c", "ulimit -v 400000; exec \"$0\" convert /dev/zero -o-",
            program("hputrace-tune"));

    cr_assert_eq(run->status, 1, "%s", run->err);
    assert_contains(run->err, "larger than the limit of 256 MiB");
}
