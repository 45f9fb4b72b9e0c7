/* The manual, the completion and the sample configuration keep up with the programs. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/support/answer.h"

SUITE(manuals);

#define OPTIONS "s/^  (-., )?(--[a-z-]+).*/\\2/p"
#define COMMANDS "/^Commands.*:/,/^$/s/^  ([a-z-]+).*/\\1/p"

/* Ends with NULL. */
static char **lines_of(const char *lines)
{
    char **all = keep(hpu_alloc(strlen(lines) + 1, sizeof *all), free);
    char *rest = keep(hpu_strdup(lines), free);

    for (char **line = all; (*line = strtok_r(rest, "\n", &rest));)
        line++;
    return all;
}

/* `command` may be empty. */
static const char *from_help(const char *name, const char *command, const char *script)
{
    return RUN_OK("sh", "-c", "\"$0\" $1 --help | sed -En \"$2\"", program(name), command, script)
        ->out;
}

/* The offers, a line each, for the last of the words. */
static const char *complete(const char *const *words)
{
    const char *arguments[16] = {
        "bash", "-c",
        ". scripts/completion.bash; complete -p \"${0##*/}\" >/dev/null || exit;"
        "COMP_WORDS=(\"$0\" \"$@\") COMP_CWORD=$#;"
        "_hputrace \"$0\" \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\";"
        "for offer in \"${COMPREPLY[@]}\"; do echo \"$offer\"; done",
        program(words[0])};

    for (size_t i = 1; words[i]; i++)
        arguments[3 + i] = words[i];
    return succeeded(finish(start(arguments)))->out;
}
#define COMPLETE(...) complete(ARGS(__VA_ARGS__))

/* With the options filled in, as the build does it. */
static const char *manual_of(const char *name)
{
    return RUN_OK("sh", "-c", "cat docs/man/\"$0\".[0-9].scd | docs/man/expand \"${1%/*}\"", name,
                  program("hputraced"))
        ->out;
}

static void assert_documented(const char *manual, const char *name, const char *command)
{
    const char *options = from_help(name, command, OPTIONS);

    assert_contains(options, "--version\n");
    if (*command)
        assert_same(COMPLETE(name, command, "--"), options);
    else if (strcmp(name, "hputrace-query") != 0) /* It offers those of all its commands. */
        assert_same(COMPLETE(name, "--"), options);
    for (char **option = lines_of(options); *option; option++)
        cr_expect(strstr(manual, text("%s*", *option)), "docs/man/%s lacks %s", name, *option);
}

Test(manuals, every_option_of_every_program_is_in_its_manual_and_completes)
{
    const char *bin = keep(hpu_file_sibling("../bin"), free);
    glob_t found;

    cr_assert_eq(glob(text("%s/*", bin), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = strrchr(found.gl_pathv[i], '/') + 1;

        assert_documented(manual_of(name), name, "");
    }
    globfree(&found);
}

Test(manuals, every_command_is_in_the_manual_and_completes_with_its_own_options)
{
    const char *commands = from_help("hputrace-query", "", COMMANDS);
    const char *manual = manual_of("hputrace-query");

    assert_contains(commands, "latency\n");
    assert_same(COMPLETE("hputrace-query", ""), commands);
    for (char **command = lines_of(commands); *command; command++) {
        cr_expect(strstr(manual, text("\n## %s\n", *command)), "the manual lacks %s", *command);
        assert_documented(manual, "hputrace-query", *command);
    }
}

Test(manuals, every_function_of_the_library_is_in_its_manual)
{
    const char *manual = manual_of("libhputrace");
    const char *names =
        RUN_OK("sh", "-c", "grep ^HPUTRACE_API \"$0\" | grep -o 'hputrace_[a-z_]*(' | tr -d '('",
               "clients/lib/hputrace.h")
            ->out;

    assert_contains(names, "hputrace_open\n");
    for (char **name = lines_of(names); *name; name++)
        cr_expect(strstr(manual, text("*%s*(", *name)), "the manual lacks %s", *name);
}

Test(manuals, every_setting_is_in_the_sample_and_its_manual)
{
    const char *names = from_help("hputraced", "", "/--config/q; s/^  --([a-z-]+).*/\\1/p");

    assert_contains(names, "retain-size\n");
    for (char **name = lines_of(names); *name; name++) {
        assert_contains(read_file("systemd/hputraced.conf", NULL), text("\n#%s = ", *name));
        assert_contains(manual_of("hputraced.conf"), text("\n*%s* = ", *name));
    }
}

/* Prints the codes that are given to any function with a parameter `code`, or to such a field. */
#define CODES_IN_SOURCE                                                                      \
    "find() { grep -rPzoh --include='*.[ch]' --include='*.py' \"$1\" base hpu proto daemon " \
    "clients; };"                                                                            \
    "takers=$(find '\\w+(?=\\([^()]*const char \\*code\\b)' | sort -zu | tr '\\0' '|');"     \
    "code='\"[a-z][a-z0-9-]*\"';"                                                            \
    "find \"(\\b(${takers%|})\\([^;\\\"]*|\\bcode ?[=,] ?)\\K$code(\\s*:\\s*$code)?\" |"     \
    "grep -zoE '[a-z0-9-]+' | tr '\\0' '\\n' | sort -u"

Test(manuals, the_index_of_warnings_has_every_code_of_the_source_and_no_other)
{
    const char *source = RUN_OK("sh", "-c", CODES_IN_SOURCE)->out;
    const char *index =
        RUN_OK("sh", "-c", "sed -En 's/^\\| `([^`]+)` \\|.*/\\1/p' docs/warnings.md")->out;

    assert_contains(source, "\nunmatched\n");
    for (char **code = lines_of(source); *code; code++)
        cr_expect(strstr(text("\n%s", index), text("\n%s\n", *code)), "docs/warnings.md lacks %s",
                  *code);
    for (char **code = lines_of(index); *code; code++) {
        cr_expect(strstr(text("\n%s", source), text("\n%s\n", *code)), "nothing warns of %s",
                  *code);
        for (char **later = code + 1; *later; later++)
            cr_expect_str_neq(*code, *later, "docs/warnings.md has %s twice", *code);
    }
}

Test(manuals, links_and_paths_lead_somewhere)
{
    require_program("python3");
    assert_same(RUN_OK("python3", "tests/examples/links.py")->out, "");
}

Test(manuals, values_complete)
{
    assert_same(COMPLETE("hputrace-query", "latency", "--format", "m"), "markdown\n");
    assert_same(COMPLETE("hputrace-query", "latency", "--unit", "=", "c"), "cycles\n");
    assert_same(COMPLETE("hputrace-query", "iops", "--by", ""), "label\nfingerprint\n");
    assert_same(COMPLETE("hputrace-query", "instructions", "--stage", "re"), "retire\nrefill\n");
    assert_same(COMPLETE("hputrace-feed", "--seam", ""), "auto\nnone\n");
    assert_same(COMPLETE("hputrace-query", "--fail"), "--fail-above\n");
    assert_same(COMPLETE("hputrace-query", "--format", "m"), "markdown\n");
    assert_same(COMPLETE("hputrace-query", "--reverse", "lat"), "latency\n");
    assert_same(COMPLETE("hputrace-query", "latency", "--input-format", "p2"), "p21\np28\n");
    assert_same(COMPLETE("hputrace-query", "export", "--to", "cap"), "capture\n");
    assert_same(COMPLETE("hputrace-mockup", "--params", "gaussian_64b_f"), "gaussian_64b_fast\n");
    assert_same(COMPLETE("hputrace-bench", "ing"), "ingest\n");
    assert_same(COMPLETE("hputrace-query", "--file", "lat"), "");
}

Test(manuals, stream_names_complete_as_text)
{
    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--iops", "1", "--stream", "a $(echo b), \"c\"");
    RUN_OK("hputrace-mockup", "--iops", "1", "--stream", "fpga0");
    assert_same(COMPLETE("hputrace-query", "delete", "f"), "fpga0\n");
    assert_same(COMPLETE("hputrace-feed", "--stream", "a"),
                "a\\ \\$\\(echo\\ b\\)\\,\\ \\\"c\\\"\n");
}
