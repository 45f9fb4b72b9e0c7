/* Names stay text in the four output formats and in every export. report_page.c has the page. */
#include <csv.h>

#include "tests/support/exported.h"

SUITE(hostile_names);

static const char *const spelt_out[HOSTILE_NAMES] = {
    [4] = "two\\nlines 7",
    [5] = "\\x1b[31mred\\x1b]0;title\\x07",
};

static void assert_cannot_steer_a_terminal(const char *output)
{
    for (const char *at = output; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n')
            cr_assert_fail("a control character in %s", output);
    cr_assert_null(strstr(output, "\342\200\256"));
}

static size_t count_lines(const char *output)
{
    size_t lines = 0;

    for (; (output = strchr(output, '\n')); output++)
        lines++;
    return lines;
}

static void assert_exact(yajl_val answer, const char *column)
{
    for (size_t i = 0; i < HOSTILE_NAMES; i++)
        find_row(answer, column, hostile_names[i]);
}

struct sheet {
    size_t fields, width, rows, found;
};

static void take_field(void *field, size_t size, void *context)
{
    struct sheet *sheet = context;

    cr_assert(size == 0 || !strchr("=+@", *(char *)field), "a formula: %s", (char *)field);
    sheet->fields++;
    sheet->found +=
        size > 0 && (strcmp(field, hostile_names[3]) == 0 || strcmp(field, hostile_names[4]) == 0 ||
                     strcmp(field, "'=1+1") == 0);
}

static void take_row(int end, void *context)
{
    struct sheet *sheet = context;

    (void)end;
    sheet->width = sheet->rows++ ? sheet->width : sheet->fields;
    cr_assert_eq(sheet->fields, sheet->width * sheet->rows);
}

static void assert_safe_csv(const char *csv)
{
    struct csv_parser parser;
    struct sheet sheet = {0};

    assert_cannot_steer_a_terminal(csv);
    csv_init(&parser, CSV_STRICT | CSV_APPEND_NULL);
    cr_assert_eq(csv_parse(&parser, csv, strlen(csv), take_field, take_row, &sheet), strlen(csv));
    csv_free(&parser);
    cr_assert_geq(sheet.found, 3, "%s", csv);
}

static void assert_safe_in_four_formats(const char *const *command, const char *column)
{
    const char *outputs[4];

    for (size_t i = 0; i < HPU_COUNT(outputs); i++) {
        const char *format = ARGS("table", "markdown", "json", "csv")[i];
        const struct process *run =
            RUN_OK("hputrace-query", "--format", format, command[0], command[1], command[2]);

        assert_cannot_steer_a_terminal(outputs[i] = run->out);
        assert_cannot_steer_a_terminal(run->err);
    }
    assert_contains(outputs[0], hostile_names[0]);
    assert_contains(outputs[0], spelt_out[4]);
    assert_contains(outputs[0], spelt_out[5]);
    assert_contains(outputs[1], "&lt;/script&gt;&lt;b id=injected&gt;");
    assert_contains(outputs[1], "\\| \\`x\\`");
    cr_assert_null(strchr(outputs[1], '<'));
    cr_assert_null(strchr(outputs[2], '<'));
    assert_exact(parse_json(outputs[2]), column);
    assert_safe_csv(outputs[3]);
}

Test(hostile_names, stay_text_in_the_four_formats)
{
    DAEMON(NULL);
    RUN_OK("hputrace-feed", "--stream", "spans", hostile_profile());
    assert_safe_in_four_formats(ARGS("spans", NULL, NULL), "name");
    assert_safe_in_four_formats(ARGS("top", NULL, NULL), "name");
    assert_safe_in_four_formats(ARGS("summary", "--by", "category"), "category");
    assert_safe_in_four_formats(ARGS("sql", "SELECT name AS \"=\033<\", name FROM spans", NULL),
                                "name");
    send_hostile_iops("hpu");
    assert_safe_in_four_formats(ARGS("iops", NULL, NULL), "label");
}

Test(hostile_names, come_back_unchanged_from_chrome_mantis_and_captures)
{
    const char *profile = hostile_profile();

    for (size_t i = 0; i < 3; i++) {
        const char *path = export_file(profile, ARGS("chrome", "mantis", "capture")[i]);
        const yajl_val spans = QUERY("spans", "--file", path);

        assert_exact(spans, "name");
        assert_exact(spans, "category");
        if (i < 2) {
            parse_json(read_file(path, NULL));
            assert_cannot_steer_a_terminal(read_file(path, NULL));
            cr_assert_null(strchr(read_file(path, NULL), '<'));
        }
    }
}

Test(hostile_names, stay_text_in_a_database)
{
    const char *database = export_file(hostile_profile(), "sqlite");

    for (size_t i = 0; i < HOSTILE_NAMES; i++)
        assert_same(
            ask_sqlite(database, text("SELECT name FROM spans WHERE duration = %zu000", i + 1)),
            text("%s\n", hostile_names[i]));
    assert_same(ask_sqlite(database, "SELECT name FROM streams"), "<b id=injected>'.json\n");
}

Test(hostile_names, stay_in_their_field_and_their_frame)
{
    const char *profile = hostile_profile(),
               *stacks = read_file(export_file(profile, "folded"), NULL);

    assert_safe_csv(read_file(export_file(profile, "csv"), NULL));
    assert_cannot_steer_a_terminal(stacks);
    cr_assert_eq(count_lines(stacks), HOSTILE_NAMES);
    assert_contains(stacks, ";': DROP TABLE spans: -- 3000\n");
    assert_contains(stacks, text(";%s 5000\n", spelt_out[4]));
}

Test(hostile_names, stay_text_as_labels_of_iops)
{
    DAEMON(NULL);
    send_hostile_iops("hpu");
    RUN_OK("hputrace-query", "report", "-o", scratch("report"));
    assert_safe_csv(read_file(scratch("report/iops.csv"), NULL));
    assert_exact(QUERY("spans", "--file", scratch("report/trace.json")), "name");
    assert_contains(ask_sqlite(scratch("report/trace.sqlite"), "SELECT label FROM iops"),
                    hostile_names[2]);
}

Test(hostile_names, stay_text_in_the_tables_for_ascend)
{
    static const char kernels[] = "Name,Type,Accelerator Core,Start Time(us),Duration(us)\n"
                                  "a,=1+1,\"\033[31m\",10,1\n"
                                  "b,\"say \"\"hi\"\", \\ | `x`\",\"two\nlines 7\",20,2\n";

    RUN_OK("hputrace-query", "report", "--to", "none", "-o", scratch("report"),
           write_file("kernel_details.csv", kernels, strlen(kernels)));
    assert_safe_csv(read_file(scratch("report/op_statistic.csv"), NULL));
}
