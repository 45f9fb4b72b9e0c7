/* The manual's shell examples work, and the script that runs them notices when one does not. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/support/answer.h"

SUITE(examples);

static const char *programs(void)
{
    return keep(hpu_file_sibling("../bin"), free);
}

static struct process *run_page(const char *page)
{
    return RUN("tests/examples/run", programs(), write_file("page.md", page, strlen(page)));
}

static void assert_refused(const char *page, const char *reason)
{
    const struct process *run = run_page(page);

    cr_assert_eq(run->status, 1, "%s", page);
    assert_contains(run->err, reason);
}

Test(examples, of_every_page_run)
{
    require_program("jq");
    const struct process *run =
        RUN("sh", "-c",
            "ls README.md docs/*.md docs/*/*.md docs/man/*.scd | xargs -n1 -P4 \"$0\" \"$1\"",
            "tests/examples/run", programs());

    cr_assert_eq(run->status, 0, "%s", run->err);
    assert_contains(run->out, "README.md:");
    assert_contains(run->out, "docs/mockup.md:");
    assert_contains(run->out, "docs/man/hputrace-query.1.scd:");
}

Test(examples, that_fail_are_named_by_their_line)
{
    assert_refused("```sh\nls\n```\n\n```sh\nhputrace-query nonsense | cat\nls\n```\n",
                   "page.md:6: this example fails");
    assert_refused(
        "```sh\nhputrace-mockup --nonsense &\nwhile kill -0 $!; do sleep 0.1; done\n```\n",
        "this example fails");
}

Test(examples, are_left_out_only_by_the_mark)
{
    assert_same(succeeded(run_page("```sh\n# Not run by the tests: why.\nfalse\n```\n"))->out, "");
    assert_refused("```sh\n# Not run\nfalse\n```\n", "this example fails");
    assert_refused("```\n$ false\n```\n", "belongs in an sh block");
}

/* Each would only print, if it were let through. */
Test(examples, cannot_name_another_place_or_socket)
{
    const char *const words[] = {"/elsewhere", "'/elsewhere'", "x=/elsewhere",     "../up",
                                 "~/home",     "--socket",     "HPUTRACE_SOCKET=s"};

    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        assert_refused(text("```sh\necho %s\n```\n", words[i]), "reaches outside");
}

Test(examples, have_their_own_daemon_and_no_tool_that_changes_the_machine)
{
    start_daemon(NULL);
    succeeded(run_page("```sh\nhputrace-mockup --iops 1 --stream example\n"
                       "test -z \"$(type -P sudo systemctl make apt ssh curl)\"\n```\n"));
    cr_assert_eq(row_count(QUERY("streams")), 0);
}
