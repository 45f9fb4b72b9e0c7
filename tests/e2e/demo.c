#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/harness.h"

SUITE(demo);

static struct process *start_demo(void)
{
    mkdir(scratch("tmp"), 0700);
    setenv("TMPDIR", scratch("tmp"), 1);
    return start(ARGS("scripts/demo", keep(hpu_file_sibling("../bin"), free)));
}

static void assert_left_nothing(void)
{
    const char *pattern = text("%s/[h]putrace-demo", scratch("tmp"));

    cr_assert_eq(rmdir(scratch("tmp")), 0);
    cr_assert_str_empty(RUN("sh", "-c", "grep -l \"$0\" /proc/[0-9]*/cmdline", pattern)->out);
}

Test(demo, prints_latency_by_batch_size_and_leaves_nothing)
{
    const char *out = succeeded(finish(start_demo()))->out;

    assert_contains(out, "batch_size  count");
    assert_contains(out, "\n        12  ");
    assert_left_nothing();
}

Test(demo, leaves_nothing_when_interrupted)
{
    struct process *demo = start_demo();

    EVENTUALLY(strstr(read_file(demo->out_path, NULL), "hputrace-mockup"));
    stop(demo, SIGTERM);
    assert_left_nothing();
}
