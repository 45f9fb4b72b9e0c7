/* How hputrace-query renders a given answer. */
#include "tests/support/scripted.h"
#include "tests/support/tmux.h"

SUITE(output);

#define COLUMN(name, type) "{`name`: `" name "`, `type`: `" type "`}"
#define TIME(name, unit) "{`name`: `" name "`, `type`: `time`, `unit`: `" unit "`}"
#define TABLE(mhz, columns)                                                                      \
    "{`type`: `table`, `name`: `main`, `stream`: `s`, `freq_mhz`: " mhz ", `columns`: [" columns \
    "]}"
#define ROWS(rows) "{`type`: `rows`, `rows`: [" rows "]}"
#define DONE "{`type`: `done`}"
#define AND ", "

#define SHOW(...) RUN_OK("hputrace-query", "summary", __VA_ARGS__)->out

static void script_two_tables(void)
{
    SCRIPT(TABLE("400", COLUMN("name", "text") AND TIME("sum", "cycles")
                            AND COLUMN("share", "share") AND COLUMN("ok", "boolean")),
           ROWS("[`PBS`, 698776, 0.75, true], [`日本`, 22, 0.25, false], [`LD`, null, null, null]"),
           "{`type`: `totals`, `totals`: [{`name`: `sum`, `type`: `time`, `unit`: `cycles`, "
           "`value`: 698798}, {`name`: `idle`, `type`: `time`, `unit`: `cycles`, `value`: 400}]}",
           "{`type`: `table`, `name`: `advice`, `title`: `What would help`, `columns`: [" TIME(
               "saving", "cycles") "]}",
           ROWS("[-1000]"),
           "{`type`: `done`, `warnings`: [{`code`: `unmatched`, `count`: 2, `message`: `2 odd`}]}");
}

Test(output, a_table_is_aligned_and_says_its_unit_and_clock)
{
    script_two_tables();

    struct process *run = RUN_OK("hputrace-query", "summary");
    assert_same(run->out, "Stream s, times in us, clock 400 MHz\n"
                          "name        sum   share  ok\n"
                          "-----  --------  ------  ---\n"
                          "PBS    1746.940  75.00%  yes\n"
                          "日本      0.055  25.00%  no\n"
                          "LD            -       -  -\n"
                          "-----  --------  ------  ---\n"
                          "total  1746.995\n"
                          "\n"
                          "idle: 1.000 us\n"
                          "\n"
                          "What would help\n"
                          "saving\n"
                          "------\n"
                          "-2.500\n");
    assert_same(run->err, "hputrace-query: warning: 2 odd [unmatched]\n");
}

Test(output, markdown_has_a_table_under_each_title)
{
    script_two_tables();
    assert_same(SHOW("--format", "markdown", "--unit", "cycles"),
                "Stream s, times in cycles, clock 400 MHz\n\n"
                "| name  |    sum |  share | ok  |\n"
                "|-------|-------:|-------:|-----|\n"
                "| PBS   | 698776 | 75.00% | yes |\n"
                "| 日本  |     22 | 25.00% | no  |\n"
                "| LD    |      - |      - | -   |\n"
                "| total | 698798 |        |     |\n\n"
                "- idle: 400 cycles\n\n"
                "### What would help\n\n"
                "| saving |\n"
                "|-------:|\n"
                "|  -1000 |\n");
}

Test(output, json_is_one_object_with_sections_and_warnings)
{
    script_two_tables();

    yajl_val answer = QUERY("summary", "--unit", "ms");
    assert_same(scalar_text(member(answer, "schema")), "1");
    assert_same(scalar_text(member(answer, "stream")), "s");
    assert_same(scalar_text(member(answer, "freq_mhz")), "400");
    assert_same(rows_text(answer, NULL), "name=PBS sum=1.74694 share=0.75 ok=true \n"
                                         "name=日本 sum=0.000055 share=0.25 ok=false \n"
                                         "name=LD sum=null share=null ok=null \n");
    assert_same(scalar_text(member(member(answer, "totals"), "idle")), "0.001");
    assert_same(scalar_text(member(member(answer, "total_units"), "idle")), "ms");
    assert_column(member(member(answer, "sections"), "advice"), "saving", "-0.0025");
    cr_assert_eq(warning_count(answer, "unmatched"), 2);
}

Test(output, csv_holds_one_table_and_leaves_the_clock_to_stderr)
{
    script_two_tables();

    struct process *run = RUN_OK("hputrace-query", "summary", "--format", "csv");
    assert_same(run->out,
                "name,sum,share,ok\nPBS,1746.94,0.75,true\n日本,0.055,0.25,false\nLD,,,\n");
    assert_contains(run->err, "times in us at 400 MHz");
}

Test(output, a_section_can_be_picked_in_any_format)
{
    script_two_tables();
    assert_same(SHOW("--format", "csv", "--section", "advice"), "saving\n-2.5\n");
    assert_column(QUERY("summary", "--section", "advice"), "saving", "-1000");
    cr_assert_null(strstr(SHOW("--section", "advice"), "PBS"));

    struct process *run = RUN("hputrace-query", "summary", "--section", "nope");
    cr_assert_eq(run->status, 2);
    assert_contains(run->err, "only main, advice");
}

Test(output, large_times_are_converted_exactly)
{
    SCRIPT(TABLE("400", TIME("epoch", "ns") AND TIME("counter", "cycles")),
           ROWS("[1766640000123456789, 18446744073709551613]"), DONE);
    assert_contains(SHOW("--format", "csv"), "1766640000123456.789,46116860184273879.0325\n");
    assert_contains(SHOW("--format", "csv", "--unit", "ns"),
                    "1766640000123456789,46116860184273879032.5\n");
    assert_contains(SHOW("--format", "csv", "--unit", "cycles"),
                    "706656000049382715.6,18446744073709551613\n");
    assert_contains(SHOW("--unit", "s"), "1766640000.123  46116860184.274\n");
}

Test(output, without_a_clock_a_time_keeps_its_own_unit)
{
    SCRIPT(TABLE("0", TIME("wall", "ns") AND TIME("work", "cycles")), ROWS("[1500, 7]"), DONE);
    assert_same(SHOW("--unit", "us"), "Stream s, times in us\n"
                                      " wall  work (cycles)\n"
                                      "-----  -------------\n"
                                      "1.500              7\n");

    yajl_val answer = QUERY("summary", "--unit", "cycles");
    assert_same(rows_text(answer, NULL), "wall=1500 work=7 \n");
    assert_same(scalar_text(member(member(answer, "columns")->u.array.values[0], "unit")), "ns");
    assert_same(scalar_text(member(answer, "freq_mhz")), "null");
    assert_same(RUN_OK("hputrace-query", "summary", "--format", "csv", "--unit", "ms")->err,
                "hputrace-query: in cycles, for lack of a clock: work\n");
}

Test(output, an_average_of_equal_times_is_rounded_as_they_are)
{
    SCRIPT(TABLE("400", TIME("min", "cycles") AND TIME("avg", "cycles")),
           ROWS("[2346755, 2346755.0]"), DONE);
    assert_contains(SHOW("--unit", "us"), "5866.888  5866.888\n");
}

Test(output, names_stay_text_in_every_format)
{
    SCRIPT(
        TABLE("0", COLUMN("name", "text")),
        ROWS(
            "[`</script><b>`], [`=1+1`], [`a\\`,b\\nc`], [`\\u001b[2J\\u009b`], [`a_b|*c*`], [``]"),
        DONE);
    assert_same(SHOW("--format", "csv"),
                "name\n</script><b>\n'=1+1\n\"a\"\",b\nc\"\n\\x1b[2J\\u009b\na_b|*c*\n\"\"\n");
    assert_contains(SHOW("--format", "table"), "\na\",b\\nc\n\\x1b[2J\\u009b\n");

    const char *markdown = SHOW("--format", "markdown");
    assert_contains(markdown, "| &lt;/script&gt;&lt;b&gt; |");
    assert_contains(markdown, "| a_b\\|\\*c\\* ");
    assert_contains(markdown, "| \\x1b\\[2J\\u009b ");

    const char *json = SHOW("--format", "json");
    cr_assert_null(strpbrk(json, "\033\x9b<"));
    assert_column(parse_json(json), "name", "</script><b> =1+1 a\",b\nc \033[2J\xc2\x9b a_b|*c* ");
}

Test(output, no_rows_make_an_empty_table)
{
    SCRIPT(TABLE("0", COLUMN("n", "integer")), DONE);
    cr_assert_eq(row_count(QUERY("summary")), 0);
    assert_same(SHOW("--format", "csv"), "n\n");
    assert_same(SHOW("--format", "table"), "Stream s\nn\n-\n");
    SCRIPT(DONE);
    cr_assert_eq(row_count(QUERY("delete", "s")), 0);
}

#define MANY_ROWS "{`type`: `rows`, `repeat`: 20000, `rows`: [[1], [2], [3], [4], [5]]}"

Test(output, a_long_table_keeps_every_row_and_its_footer)
{
    SCRIPT(TABLE("0", COLUMN("n", "integer")), MANY_ROWS, ROWS("[123456]"),
           "{`type`: `totals`, `totals`: [{`name`: `rows`, `type`: `integer`, `value`: 9}]}", DONE);

    const char *table = SHOW("--format", "table");
    assert_same(table + strlen("Stream s\nn\n-\n") + 2 * 99999, "5\n123456\n\nrows: 9\n");
}

static struct process *run_into(const char *destination)
{
    return RUN("bash", "-c", text("set -o pipefail; \"$0\" events %s", destination),
               program("hputrace-query"));
}

Test(output, a_closed_pipe_ends_quietly_and_a_full_disk_fails)
{
    SCRIPT(TABLE("0", COLUMN("n", "integer")), MANY_ROWS, DONE);
    assert_same(succeeded(run_into("| head -1"))->err, "");

    struct process *full = run_into(">/dev/full");
    cr_assert_eq(full->status, 1);
    assert_contains(full->err, "No space left on device");
}

Test(output, an_answer_that_breaks_off_fails_and_is_no_valid_json)
{
    SCRIPT(TABLE("0", COLUMN("n", "integer")), MANY_ROWS);

    struct process *run = RUN("hputrace-query", "events", "--format", "json");
    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "closed the connection");
    assert_contains(RUN("jq", "empty", run->out_path)->err, "parse error");

    SCRIPT(TABLE("0", COLUMN("n", "integer")), ROWS("[1]"),
           "{`type`: `error`, `code`: `failed`, `message`: `bad frame`}");
    run = RUN("hputrace-query", "events");
    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "bad frame");
}

Test(output, a_regression_exits_3_only_under_fail_above)
{
    for (int count = 0; count < 2; count++) {
        SCRIPT(TABLE("0", COLUMN("n", "integer")),
               text("{`type`: `totals`, `totals`: [{`name`: `regressions`, `value`: %d}]}", count),
               DONE);
        cr_assert_eq(RUN("hputrace-query", "compare", "a", "b", "--fail-above", "2%")->status,
                     3 * count);
        RUN_OK("hputrace-query", "compare", "a", "b");
    }
}

static void script_pictures(void)
{
    SCRIPT(TABLE("0", COLUMN("name", "text") AND COLUMN("share", "share")
                          AND COLUMN("distribution", "distribution")),
           ROWS("[`a`, 0.25, `1408`]"), DONE);
}

Test(output, a_terminal_gets_pictures_in_its_own_character_set)
{
    script_pictures();
    tmux_run(80, 24, "hputrace-query latency");
    assert_contains(tmux_await("[exit 0]"), "a     25.00% ██▌         ▁▄ █");
    assert_contains(scripted_query(), "\"distribution\"=>true");
    assert_contains(TMUX("capture-pane", "-pe"), "\033[36m");

    tmux_run(80, 24, "LC_ALL=C NO_COLOR=1 hputrace-query latency");
    assert_contains(tmux_await("[exit 0]"), "a     25.00% ###         .= #");
    cr_assert_null(strchr(TMUX("capture-pane", "-pe"), '\033'));

    RUN_OK("hputrace-query", "latency");
    cr_assert_null(strstr(scripted_query(), "distribution"));
}

Test(output, a_narrow_terminal_gets_panels_that_repeat_the_key)
{
    script_pictures();
    tmux_run(30, 24, "hputrace-query latency");
    assert_contains(tmux_await("[exit 0]"), "a     25.00% ██▌\n"
                                            "\n"
                                            "name  distribution\n"
                                            "----  ------------\n"
                                            "a     ▁▄ █\n");
}

Test(output, raw_text_leaves_the_guard_out_of_csv)
{
    const char *trace = scratch("trace.bin"), *source = "LD R2 @0\nLD R1 @8\nST @9 R1\n";

    RUN_OK("hputrace-mockup", "--program", write_file("copy.asm", source, strlen(source)),
           "--iops=1", "--output", trace);
    assert_contains(RUN_OK("hputrace-query", "instructions", "--file", trace, "--format=csv")->out,
                    ",'@0x9 R1");
    assert_contains(
        RUN_OK("hputrace-query", "instructions", "--file", trace, "--format=csv", "--raw-text")
            ->out,
        ",@0x9 R1");
    assert_contains(
        RUN_OK("hputrace-query", "export", "--file", trace, "--to=csv", "-o-", "--raw-text")->out,
        ",@0x9 R1");
}
