/* IOps are named by what they compute, and a program serves as a trace. */
#include <signal.h>
#include <sys/stat.h>

#include "base/random.h"
#include "tests/support/answer.h"
#include "tests/support/gates.h"
#include "tests/support/named_samples.h"

SUITE(operations);

static struct hpu_program circuit(const char *operation, unsigned bits, unsigned scalar)
{
    const struct gates_request request = {.operation = operation,
                                          .bits = bits,
                                          .sources = {100, 200},
                                          .destinations = {300, 400},
                                          .scalar = scalar};

    return gates_program(&request, &(struct hpu_operand_map){0});
}

/* Finishes the programs. */
static const char *trace_of(const char *name, struct hpu_program *programs, size_t count)
{
    const char **arguments = keep(calloc(count + 8, sizeof *arguments), free), **next = arguments;

    *next++ = "hputrace-mockup";
    *next++ = "--output-format=p28";
    *next++ = text("--output=%s", scratch(name));
    *next++ = text("--iops=%zu", count);
    for (size_t i = 0; i < count; i++) {
        *next++ = text("--program=%s", saved_as_hex(text("%zu.hex", i), &programs[i]));
        hpu_program_fini(&programs[i]);
    }
    succeeded(finish(start(arguments)));
    return scratch(name);
}

static const char *trace_of_three(void)
{
    return trace_of("three.bin",
                    (struct hpu_program[]){circuit("ADD", 8, 0), circuit("MULS", 8, 11),
                                           circuit("MULS", 8, 29)},
                    3);
}

Test(operations, show_wherever_a_label_does_and_outlive_a_prune_and_a_restart)
{
    struct process *daemon = start_daemon(NULL);

    RUN_OK("hputrace-feed", "--stream=s", trace_of_three());
    assert_column(QUERY("name"), "label", "ADD 8 MULS 8");
    assert_column(QUERY("iops"), "label", "ADD 8 MULS 8 MULS 8");
    assert_contains(RUN_OK("hputrace-query", "explain", "--iop=1")->out, "MULS 8");
    assert_contains(RUN_OK("hputrace-query", "sql", "select label from iops where own = span")->out,
                    "ADD 8");

    QUERY("prune", "--stream=s");
    stop(daemon, SIGTERM);
    start_daemon(NULL);
    assert_column(QUERY("iops", "--by=label", "--sort=label"), "label", "ADD 8 MULS 8");
    assert_contains(column_text(QUERY("history", "--by=label"), "label"), "MULS 8");

    yajl_val names = QUERY("name");
    assert_column(names, "source", "computed computed");
    QUERY("name", scalar_text(cell(names, 0, "fingerprint")), "Mine");
    assert_contains(column_text(QUERY("iops", "--by=label"), "label"), "Mine");
}

Test(operations, a_program_with_two_addresses_swapped_has_the_fingerprint_but_not_the_name)
{
    struct hpu_program programs[] = {circuit("ADD", 8, 0), circuit("ADD", 8, 0),
                                     circuit("ADD", 8, 0)};

    for (uint32_t *word = programs[1].words; word < programs[1].words + programs[1].count; word++)
        if (hpu_insn_unit(*word) == HPU_UNIT_ST && hpu_insn_get(*word, HPU_FIELD_SLOT) / 2 == 150)
            *word ^= hpu_insn_set(0, HPU_FIELD_SLOT, 1);

    yajl_val iops = QUERY("iops", "--file", trace_of("t.bin", programs, HPU_COUNT(programs)));
    assert_column(iops, "label", "ADD 8 null ADD 8");
    assert_same(scalar_text(cell(iops, 1, "fingerprint")),
                scalar_text(cell(iops, 0, "fingerprint")));
}

Test(operations, an_iop_that_lost_events_has_no_name)
{
    size_t size;
    const char *whole = read_file(trace_of_three(), &size);
    char *cut = keep(malloc(size), free);
    const size_t from = (size_t)16 * 40, gone = (size_t)16 * 12;

    memcpy(cut, whole, from);
    memcpy(cut + from, whole + from + gone, size - from - gone);
    assert_column(QUERY("iops", "--file", write_file("cut.bin", cut, size - gone)), "label",
                  "null MULS 8 MULS 8");
}

/* The calls before them have shown which constants are the scalar's. */
Test(operations, other_scalars_vouch_for_neither_a_changed_constant_nor_a_division_by_0)
{
    enum { CALLS = 60 };
    struct hpu_program programs[CALLS + 2];
    uint64_t seed = 1;

    for (size_t i = 0; i <= CALLS; i++)
        programs[i] = circuit("DIVS", 8, 1 + (unsigned)hpu_random_below(&seed, 255));
    for (uint32_t *word = programs[CALLS].words;
         word < programs[CALLS].words + programs[CALLS].count; word++)
        if (hpu_insn_opcode(*word) == HPU_OP_SSUB)
            *word ^= hpu_insn_set(0, HPU_FIELD_VALUE, 1);
    programs[CALLS + 1] = circuit("DIVS", 8, 0);

    start_daemon(NULL);
    RUN_OK("hputrace-feed", trace_of("t.bin", programs, HPU_COUNT(programs)));

    yajl_val iops = QUERY("iops", "--limit=100");
    for (size_t i = 0; i < HPU_COUNT(programs); i++)
        assert_same(scalar_text(cell(iops, i, "label")), i < CALLS ? "DIVS 8" : "null");
    assert_column(QUERY("name"), "label", "DIVS 8");
}

Test(operations, upstreams_programs_are_named_in_a_trace_before_and_after_optimising)
{
    glob_t files = sample_programs();
    struct hpu_program *programs = keep(calloc(2 * files.gl_pathc, sizeof *programs), free);
    const char **names = keep(calloc(files.gl_pathc, sizeof *names), free);
    uint64_t seed = 5;

    for (size_t i = 0; i < files.gl_pathc; i++) {
        unsigned bits;
        const char *operation = operation_of_file(files.gl_pathv[i], &bits);

        names[i] = as_traced(operation, bits);
        programs[2 * i] = templated_sample(files.gl_pathv[i]);
        programs[2 * i + 1] = optimized_copy(&programs[2 * i]);
        patch(&programs[2 * i], &seed, bits / 2, false);
        patch(&programs[2 * i + 1], &seed, bits / 2, false);
    }

    yajl_val iops =
        QUERY("iops", "--limit=1000", "--file", trace_of("t.bin", programs, 2 * files.gl_pathc));
    cr_assert_eq(row_count(iops), 2 * files.gl_pathc);
    for (size_t i = 0; i < row_count(iops); i++)
        assert_same(scalar_text(cell(iops, i, "label")), names[i / 2]);
    globfree(&files);
}

Test(operations, a_real_boards_comparisons_are_named)
{
    assert_column(QUERY("iops", "--file", sample("hardware/cmp-three-iops.json")), "label",
                  "CMP_GT/LT 8 CMP_GT/LT 8 CMP_GTE/LTE 8");
}

Test(operations, the_rtls_traces_are_named)
{
    static const char *const runs[] = {"add-w64", "cmp-gt-w64",   "div-w32",
                                       "div-w8",  "erc-7984-w32", "ilog2-w16",
                                       "mul-w16", "mul-w32",      "shift-l-w16"};

    for (size_t i = 0; i < 2 * HPU_COUNT(runs); i++) {
        const char *path = sample(text("rtl/%s%s.bin.zst", runs[i / 2], i % 2 ? "-opt" : ""));
        unsigned bits;
        const char *operation = operation_of_file(path, &bits);

        assert_column(QUERY("iops", "--by=label", "--file", path), "label",
                      as_traced(operation, bits));
    }
}

/* Their files' names would label them, so they are read under another. */
Test(operations, the_simulators_traces_are_named)
{
    glob_t files;

    cr_assert_eq(
        glob(text("%s/*.json*", sample("mockup/v80-tuniform/mockup_rpt")), 0, NULL, &files), 0);
    for (char **path = files.gl_pathv; *path; path++) {
        const char *name = strrchr(*path, '/') + 1;
        const char *operation = text("%.*s", (int)strcspn(name, " ."), name);
        yajl_val iops = parse_json(RUN_OK("sh", "-c", "\"$0\" iops --format=json --file - <\"$1\"",
                                          program("hputrace-query"), *path)
                                       ->out);
        const char *label = scalar_text(cell(iops, 0, "label"));

        assert_same(label,
                    as_traced(operation, (unsigned)strtoul(label + strcspn(label, " "), NULL, 10)));
    }
    globfree(&files);
}

static const char *saved(const char *name, const char *workload, const char *option)
{
    RUN_OK("hputrace-mockup", "--workload", workload, option, "--save-program", scratch(name));
    return scratch(name);
}

Test(operations, a_program_is_one_run_of_it_on_the_model)
{
    const char *program = saved("sum.asm", "add", "--width=16");
    yajl_val iops = QUERY("iops", "--file", program);

    RUN_OK("hputrace-mockup", "--program", program, "--iops=1", "--output", scratch("t.bin"));
    assert_column(iops, "label", "sum");
    assert_column(iops, "span", column_text(QUERY("iops", "--file", scratch("t.bin")), "span"));
    cr_assert_eq(warning_count(QUERY("explain", "--file", program), "modelled"), 1);

    const char *bad = text("; A comment\nLD R0 TS[0].0\nLOAD R1\n");
    struct process *refused =
        RUN("hputrace-query", "iops", "--file", write_file("bad.asm", bad, strlen(bad)));
    cr_assert_eq(refused->status, 1);
    assert_contains(refused->err, "bad.asm: line 3");
}

Test(operations, zhcs_stream_of_words_is_a_program_too)
{
    assert_column(QUERY("iops", "--file", sample("zhc/formats/add-w8.stream.hex")), "instructions",
                  "30");
}

Test(operations, folders_of_programs_are_compared_by_their_files_names)
{
    mkdir(scratch("old"), 0755);
    mkdir(scratch("new"), 0755);
    saved("old/b.hex", "mul", "--width=8");
    saved("old/a.asm", "add", "--width=8");
    saved("new/a.asm", "add", "--width=16");
    saved("new/b.asm", "mul", "--width=8");
    assert_column(QUERY("iops", "--file", scratch("old")), "label", "a b");
    cr_assert_gt(warning_count(QUERY("compare", scratch("old"), scratch("new")), "modelled"), 0);
    cr_assert_eq(
        RUN("hputrace-query", "compare", scratch("old"), scratch("new"), "--fail-above=2%")->status,
        3);

    RUN_OK("hputrace-mockup", "--workload=add", "--iops=1", "--output", scratch("old/t.bin"));
    assert_column(QUERY("iops", "--file", scratch("old")), "label", "ADD 16");
}
