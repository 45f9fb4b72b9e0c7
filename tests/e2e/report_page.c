/* index.html in headless Chromium, which tests/browser/report.py drives. */
#include <stdio.h>

#include "tests/support/exported.h"

SUITE(report_page);

#define PYTHON "/usr/bin/python3" /* Debian's selenium belongs to Debian's Python. */

/* Writes the page of a file, or of the daemon's stream if that is NULL. */
static void write_page(const char *input)
{
    size_t size;

    RUN_OK("hputrace-query", "report", "--to", "none", "-o", scratch("report"), input);
    read_file(scratch("report/index.html"), &size);
    cr_assert_lt(size, 5000000);
}

/* Returns all of its text. */
static const char *browse(const char *const *options)
{
    const char *arguments[12] = {PYTHON, "tests/browser/report.py", scratch("report/index.html")};

    require_program("chromium");
    require_program("chromedriver");
    if (RUN("sh", "-c", PYTHON " -c 'import selenium'")->status != 0)
        skip_test("python3-selenium is not installed");
    for (size_t i = 0; options[i]; i++)
        arguments[3 + i] = options[i];
    return succeeded(finish(start(arguments)))->out;
}

#define BROWSE(...) browse(ARGS(__VA_ARGS__))

static void assert_shows_hostile_names(const char *page)
{
    for (size_t i = 0; i < 4; i++)
        assert_contains(page, hostile_names[i]);
    assert_contains(page, "two\\nlines 7");
    assert_contains(page, "\\x1b[31mred");
    assert_contains(page, hostile_names[6]);
    assert_contains(page, "\"DATA\" /* SCRIPT */ \\u202eé");
}

Test(report_page, zooms_sorts_and_shows_hostile_labels_as_text)
{
    DAEMON(NULL);
    send_hostile_iops("hpu");
    RUN_OK("hputrace-mockup", "--stream", "hpu", "--iops", "1", "--workload", "mul", "--rate",
           "max");
    write_page(NULL);

    const char *page = BROWSE("--zoom", "--sort", "opcodes");
    assert_shows_hostile_names(page);
    assert_contains(page, "Timelines are drawn for the 8 slowest of 25 IOps.");
}

Test(report_page, shows_hostile_span_names_as_text)
{
    write_page(hostile_profile());

    const char *page = BROWSE("--sort", "top");
    assert_shows_hostile_names(page);
    assert_contains(page, "<b id=injected>'.json · hputrace");
}

Test(report_page, explains_a_trace_from_a_board)
{
    write_page(sample("hardware/cmp-three-iops.json"));

    const char *page = BROWSE("--zoom", "--sort", "sizes", "--unit", "cycles");
    assert_contains(page, "885,461 cycles"); /* 593,768 and 291,693. */
    assert_contains(page, "2 flushes would save 200,000 cycles");
    assert_contains(page, "698,776");
}

Test(report_page, draws_all_of_the_simulators_division)
{
    write_page(sample("mockup/v80-tuniform/mockup_rpt/DIV     .json.zst"));

    const char *page = BROWSE("--zoom", "--sort", "opcodes", "--unit", "cycles");
    assert_contains(page, "4,064,396 cycles");
    cr_assert_null(strstr(page, "leaves out"));
}

Test(report_page, shows_the_operators_and_steps_of_an_ascend_profile)
{
    write_page(sample("profiles/ascend/cnn_level1_ascend_pt"));

    const char *page = BROWSE("--sort", "top", "--unit", "µs");
    assert_contains(page, "ForeachAddList");
    assert_contains(page, "Step 50");
    assert_contains(page, "8,873.7");
}

Test(report_page, stays_small_for_a_huge_iop_and_says_what_it_left_out)
{
    write_page(MOCKUP_TRACE("huge.bin", "--iops", "1", "--workload", "div", "--width", "128"));
    assert_contains(BROWSE(NULL), "The timeline of IOp 0 leaves out its last ");
}

Test(report_page, does_not_take_pruned_events_for_none)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--iops", "5", "--rate", "max");
    RUN_OK("hputrace-query", "prune", "mockup");
    write_page(NULL);

    const char *page = BROWSE(NULL);
    assert_contains(page, "no batch is stored");
    assert_contains(page, "5 IOps whose events are not stored");
}

Test(report_page, stays_small_whatever_the_names)
{
    FILE *file = fopen(scratch("long.json"), "w");
    char marks[900] = "";

    memset(marks, '<', sizeof marks - 1); /* Each takes six bytes on the page. */
    fputs("[", file);
    for (int i = 0; i < 3000; i++)
        fprintf(file, "{\"ph\":\"X\",\"name\":\"%d%s\",\"cat\":\"%s%d\",\"ts\":%d,\"dur\":1},\n", i,
                marks, marks + 700, i, i);
    fclose(file);
    write_page(scratch("long.json"));
    assert_contains(read_file(scratch("report/index.html"), NULL), "\"omitted\":2");
}
