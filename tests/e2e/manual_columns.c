/* hputrace-query(1) defines every column and total of real answers, and none that they lack. */
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "tests/support/answer.h"

SUITE(manual_columns);

#define MANUAL "docs/man/hputrace-query.1.scd"

/* Between them these give every column. The streams and files are those of tests/examples/inputs.
 * A command that is not listed is asked with no options. */
static const struct {
    const char *command, *forms[12];
} questions[] = {
    {"latency", {"", "--by unit", "--by lut", "--batch-size"}},
    {"histogram", {"", "--by opcode", "--by lut", "--by batch-size"}},
    {"batches", {"", "--by flush"}},
    {"iops", {"", "--by label", "--by fingerprint"}},
    {"history", {"", "--by label"}},
    {"throughput", {"", "--by label", "--file board.hpuc --app app.json"}},
    {"instructions", {"", "--stage issue", "--stage refill"}},
    {"explain", {"--details", "--board 1 boards"}},
    {"cluster", {"boards --details"}},
    {"summary", {"--by name,type,category,track,rank,device,step"}},
    {"top", {"--details", "--file layers.json", "--file graphs.csv"}},
    {"streams", {"", "--file ranks"}},
    {"steps",
     {"", "--file ranks --details", "--file profile.json", "--file profile.json --by epoch"}},
    {"spans", {"--details", "--file layers.json"}},
    {"compare",
     {"after before --fail-above 1000%", "before after --by opcode", "before after --by unit",
      "before after --by lut --on p50", "before before --pair order --strict",
      "before after --by batch-size", "trace.bin queued.bin",
      "profile.json profile.json.gz --by name,type,category,track,rank,device,step"}},
    {"watch", {"--count 1"}},
    {"report", {"-o report --to none"}},
    {"prune", {"spare"}},
    {"delete", {"spare"}},
    {"export", {NULL}},
    {"sql", {NULL}},
    {"serve", {NULL}},
};

/* Lists of names have a line feed before and after each. */
static bool has(const char *names, const char *name)
{
    return strstr(names, text("\n%s\n", name));
}

static void add_keys(struct hpu_buf *names, yajl_val object)
{
    for (size_t i = 0; YAJL_IS_OBJECT(object) && i < object->u.object.len; i++)
        hpu_buf_printf(names, "%s\n", object->u.object.keys[i]);
}

static void add_names(struct hpu_buf *names, yajl_val table)
{
    yajl_val columns = yajl_tree_get(table, (const char *[]){"columns", NULL}, yajl_t_array);
    yajl_val sections = yajl_tree_get(table, (const char *[]){"sections", NULL}, yajl_t_object);

    if (!columns) {
        add_keys(names, member(table, "streams")->u.array.values[0]); /* A sample of watch. */
        return;
    }
    for (size_t i = 0; i < columns->u.array.len; i++)
        hpu_buf_printf(names, "%s\n", scalar_text(member(columns->u.array.values[i], "name")));
    add_keys(names, member(table, "totals"));
    for (size_t i = 0; sections && i < sections->u.object.len; i++)
        add_names(names, sections->u.object.values[i]);
}

static const char *answered_by(const char *command)
{
    const char *const *forms = ARGS("");
    struct hpu_buf names = {0};

    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
        if (strcmp(questions[i].command, command) == 0)
            forms = questions[i].forms;
    hpu_buf_printf(&names, "\n");
    for (; *forms; forms++)
        add_names(&names, parse_json(RUN_OK("sh", "-c", "cd \"$1\" && \"$0\" $2 $3 --format json",
                                            program("hputrace-query"), scratch(""), command, *forms)
                                         ->out));

    const char *all = text("%s", hpu_buf_text(&names));
    hpu_buf_fini(&names);
    return all;
}

/* A definition is a line of names in bold, followed by an indented one. */
static const char *defined_for(const char *command)
{
    const char *script = "/^#/ { here = $0 == \"## \" command }"
                         "here && /^\\t/ && last ~ /^\\*/ {"
                         "  gsub(/[* ]/, \"\", last); gsub(/,/, \"\\n\", last); print last }"
                         "{ last = $0 }";

    return text("\n%s", RUN_OK("awk", "-v", text("command=%s", command), script, MANUAL)->out);
}

static void expect_within(const char *some, const char *all, const char *command, const char *fault)
{
    char *rest = keep(hpu_strdup(some), free);

    for (const char *name; (name = strtok_r(rest, "\n", &rest));)
        cr_expect(has(all, name), MANUAL ", under %s: %s %s", command, name, fault);
}

static void check(const char *command)
{
    const char *answered = answered_by(command), *defined = defined_for(command);

    expect_within(answered, defined, command, "is not defined");
    expect_within(defined, answered, command, "is in no answer to the questions of " __FILE__);
}

Test(manual_columns, are_those_of_real_answers)
{
    char *commands = keep(
        hpu_strdup(RUN_OK("sh", "-c",
                          "\"$0\" --help | sed -En '/^Commands.*:/,/^$/s/^  ([a-z-]+).*/\\1/p'",
                          program("hputrace-query"))
                       ->out),
        free);

    assert_contains(commands, "latency\n");
    start_daemon(NULL);
    RUN_OK("sh", "-c",
           "PATH=$(realpath \"${0%/*}\"):$PATH; cd \"$1\" && \"$OLDPWD\"/tests/examples/inputs",
           program("hputraced"), scratch(""));
    RUN_OK("hputrace-mockup", "--stream=spare", "--iops=1", "--rate=max");
    RUN_OK("hputrace-mockup", "--stream=fpga0", "--iops=1",
           "--rate=max"); /* It stays the default. */
    for (const char *command; (command = strtok_r(commands, "\n", &commands));)
        check(command);
}
