/* The Rust crate, built by the cargo on PATH against this build's library. */
#include <signal.h>

#include "base/file.h"
#include "base/version.h"
#include "tests/support/answer.h"

SUITE(rust);

/* Builds a copy of the crate with one more example, and returns the program. */
static const char *build(const char *example)
{
    const char *lib = keep(hpu_file_sibling("../lib"), free), *crate = scratch("crate");

    require_program("cargo");
#ifdef __SANITIZE_ADDRESS__
    skip_test("cargo cannot link a library that was built with a sanitizer");
#endif
    RUN_OK("cp", "-r", "clients/rust", crate);
    RUN_OK("cp", "tests/rust/guards.rs", text("%s/examples", crate));
    setenv("RUSTFLAGS", text("-D warnings -L %s", lib), 1);
    setenv("LD_LIBRARY_PATH", lib, 1);
    unsetenv("MAKEFLAGS");
    RUN_OK("cargo", "build", "--offline", "--example", example,
           text("--manifest-path=%s/Cargo.toml", crate), text("--target-dir=%s/target", crate));
    return text("%s/target/debug/examples/%s", crate, example);
}

Test(rust, the_example_runs_with_no_daemon_a_stuck_one_and_a_live_one)
{
    const char *example = build("transfers");

    assert_contains(read_file("clients/rust/Cargo.toml", NULL), "version = \"" HPU_VERSION "\"");
    assert_same(RUN_OK(example)->err, "");

    struct process *daemon = DAEMON(NULL);
    assert_same(RUN_OK(example)->err, "");

    yajl_val names = QUERY("--stream", "app", "summary", "--by", "name", "--sort", "name");
    assert_column(names, "name", "decrypt encrypt transfer wait for the board");
    assert_column(names, "count", "10 10 10 10");
    cr_assert_geq(cell_int(names, 0, "min"), 2000000);
    assert_same(warning_codes(names), "");

    kill(daemon->pid, SIGSTOP);
    struct process *beside_stuck = RUN(example);
    kill(daemon->pid, SIGCONT);
    succeeded(beside_stuck);
}

Test(rust, guards_may_be_dropped_in_any_order_shared_and_forgotten)
{
    const char *guards = build("guards");

    DAEMON(NULL);
    assert_contains(RUN_OK(guards)->out, "a stream's name has 1 to 255 bytes");

    yajl_val names = QUERY("--stream", "guards", "summary", "--by", "name", "--sort", "name");
    assert_column(names, "name", "a é inner last outer shared");
    assert_column(names, "count", "1 2 1 1 4000");
    assert_same(warning_codes(names), "");
    assert_column(QUERY("--stream", "second", "spans"), "name", "of the second");
    cr_assert_eq(warning_count(QUERY("--stream", "gone", "top"), "unbalanced"), 1);
}
