/* The Python package's queries. The scenarios are in tests/python/queries.py. */
#include <libgen.h>

#include "base/alloc.h"
#include "base/version.h"
#include "tests/support/answer.h"
#include "tests/support/exported.h"

SUITE(python);

static const char *path_of_this_build(void)
{
    char *query = keep(hpu_strdup(program("hputrace-query")), free);

    return text("PATH=%s:%s", dirname(query), getenv("PATH"));
}

#define PYTHON(python, ...) \
    RUN_OK("env", path_of_this_build(), "PYTHONPATH=clients/python", python, "-B", __VA_ARGS__)
#define SCENARIO(python, ...) PYTHON(python, "tests/python/queries.py", __VA_ARGS__)

Test(python, has_a_documented_method_for_every_command)
{
    SCENARIO(python_with("json"), "coverage");
}

Test(python, answers_about_a_file_as_the_command_line_does)
{
    SCENARIO(python_with("json"), "files");
}

Test(python, raises_for_a_gate_that_fails)
{
    SCENARIO(python_with("json"), "gate");
}

Test(python, tunes_programs_from_files_and_from_a_trace)
{
    SCENARIO(python_with("json"), "tuning");
}

Test(python, asks_a_running_daemon)
{
    DAEMON(NULL);
    SCENARIO(python_with("json"), "live");
}

Test(python, shows_names_as_text)
{
    SCENARIO(python_with("json"), "showing");
}

Test(python, leaves_nothing_behind_even_when_killed)
{
    SCENARIO(python_with("json"), "leaving");
}

Test(python, keeps_whole_numbers_exact_in_a_data_frame)
{
    SCENARIO(python_with("pandas"), "frames");
}

Test(python, has_the_rows_of_the_json_format)
{
    SCENARIO(python_with("json"), "exact_rows");
}

Test(python, makes_the_data_frame_that_pandas_would_of_those_rows)
{
    SCENARIO(python_with("pandas"), "exact_frames");
}

Test(python, gives_those_rows_to_polars)
{
    SCENARIO(python_with("polars, numpy"), "typed_frames", "to_polars");
}

Test(python, gives_those_rows_to_arrow)
{
    SCENARIO(python_with("pyarrow, numpy"), "typed_frames", "to_arrow");
}

Test(python, reads_an_answer_in_chunks)
{
    SCENARIO(python_with("json"), "chunks");
}

Test(python, gives_the_known_batch_table_as_a_data_frame)
{
    const char *trace = sample("hardware/cmp-three-iops.json");

    cr_assert_str_eq(SCENARIO(python_with("pandas"), "known_batches", trace)->out,
                     "batch_size,count,min,max,sum\n1,8,289496,397897,2924532\n2,2,300409,398367,"
                     "698776\n4,3,297567,391253,1080027\n");
}

Test(python, runs_the_example_notebook)
{
    RUN_OK("hputrace-mockup", "--output", scratch("trace.bin"), "--iops=3");
    assert_contains(
        PYTHON(python_with("pandas"), "docs/examples/notebook.py", scratch("trace.bin"))->out,
        "starved");
}

Test(python, installs_with_pip_and_no_network)
{
    const char *python = python_with("pip");

    RUN_OK("env", "PYTHONDONTWRITEBYTECODE=1", python, "-m", "pip", "install", "--quiet",
           "--no-index", "--no-cache-dir", "--disable-pip-version-check", "--ignore-installed",
           "--target", scratch("site"), "./clients/python");
    assert_same(names_in(scratch("site")), "hputrace hputrace-" HPU_VERSION ".dist-info ");

    /* -S hides every other package. */
    const struct process *run =
        RUN("env", text("PYTHONPATH=%s", scratch("site")), python, "-S", "-c",
            "import hputrace; from hputrace import *; print(hputrace.__file__); Tracer('s')");
    assert_contains(run->out, "site/hputrace/__init__.py");
    assert_contains(run->err, "ImportError: hputrace.Tracer needs msgpack");
}
