/* `make install` into scratch, and what it installs. tests/package/run tests the Debian package. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/answer.h"

SUITE(install);

#define SHELL(...) RUN_OK("sh", "-ec", __VA_ARGS__)->out

/* `-o all`: tests run side by side, and must not build. */
static struct process *make(const char *goal, const char *first, const char *second)
{
    const char *build = keep(hpu_file_sibling(".."), free);

    unsetenv("MAKEFLAGS");
    return RUN("make", "-o", "all", goal, text("BUILD=%s", build), first, second);
}

static const char *install(void)
{
    const char *prefix = scratch("prefix");

    succeeded(make("install", text("PREFIX=%s", prefix), NULL));
    return prefix;
}

Test(install, runs_the_main_job_and_links_a_program_through_pkg_config)
{
    const char *prefix = install();

    setenv("PATH", text("%s/bin:%s", prefix, getenv("PATH")), 1);
    setenv("PKG_CONFIG_PATH", text("%s/lib/pkgconfig", prefix), 1);
    setenv("LD_LIBRARY_PATH", text("%s/lib", prefix), 1);
#ifdef __SANITIZE_ADDRESS__
    setenv("CFLAGS", "-fsanitize=address,undefined", 1);
#endif
    RUN_OK("tests/package/use");
}

Test(install, the_libraries_export_what_the_header_declares_and_nothing_else)
{
    const char *lib = text("%s/libhputrace", (char *)keep(hpu_file_sibling("../lib"), free));
    const char *declared =
        SHELL("cc -E -P clients/lib/hputrace.h | tr '\\n' ' ' | tr ';' '\\n' | grep visibility |"
              "grep -o 'hputrace_[a-z_]*(' | tr -d '(' | sort");

    assert_contains(declared, "hputrace_open\n");
    assert_same(SHELL("nm -Dj --defined-only \"$0.so\" | sort", lib), declared);
    assert_same(SHELL("nm -gj --defined-only \"$0.a\" | grep '^[a-z]' | grep -v : | sort", lib),
                declared);
    assert_contains(SHELL("readelf -d \"$0.so\"", lib), "[libhputrace.so.1]");
    assert_same(
        SHELL("readelf -d \"$0.so\" | sed -n '/NEEDED/{/msgpack\\|\\[ld\\|lib[cm]\\.\\|san\\./!p}'",
              lib),
        "");
}

Test(install, a_staged_install_names_its_prefix_and_uninstalls_whole)
{
    const char *stage = text("DESTDIR=%s", scratch("a stage"));

    succeeded(make("install", stage, "PREFIX=/opt/hpu"));
    assert_contains(
        read_file(scratch("a stage/opt/hpu/lib/systemd/system/hputraced.service"), NULL),
        "=/opt/hpu/bin/hputraced --config /opt/hpu/etc/hputrace/hputraced.conf\n");
    cr_assert_eq(RUN("grep", "-rIl", "a stage", scratch("a stage"))->status, 1);
    assert_same(SHELL("find \"$0\" -xtype l", scratch("a stage")), "");
    succeeded(make("uninstall", stage, "PREFIX=/opt/hpu"));
    assert_same(SHELL("find \"$0\" ! -type d -o -name 'hputrace*'", scratch("a stage/opt")), "");
}

Test(install, no_link_in_the_installed_manual_dangles)
{
    require_program("python3");

    const char *manual = text("%s/share/doc/hputrace", install());
    assert_same(RUN_OK("python3", "tests/examples/links.py", manual)->out, "");
    RUN_OK("rm", text("%s/docs/man/hputrace-query.1.scd", manual));
    assert_contains(RUN_OK("python3", "tests/examples/links.py", manual)->out,
                    "hputrace-query.1.scd");
}

Test(install, an_edited_configuration_outlives_installing_and_uninstalling)
{
    const char *stage = text("DESTDIR=%s", scratch("stage")), *edited = "retain-size = 1GiB\n";

    succeeded(make("install", stage, "PREFIX=/usr"));

    const char *path = write_file("stage/etc/hputrace/hputraced.conf", edited, strlen(edited));
    succeeded(make("install", stage, "PREFIX=/usr"));
    succeeded(make("uninstall", stage, "PREFIX=/usr"));
    assert_same(read_file(path, NULL), edited);
}

Test(install, refuses_a_prefix_that_a_unit_cannot_hold)
{
    const struct process *refused = make("install", text("PREFIX=%s", scratch("a b")), NULL);

    cr_assert_neq(refused->status, 0);
    assert_contains(refused->err, "with no space");
    cr_assert_neq(access(scratch("a b"), F_OK), 0);
}

Test(install, systemd_accepts_every_unit_and_rates_each_service_as_confined)
{
    require_program("systemd-analyze");

    const char *units = text("%s/lib/systemd/system", install());
    assert_same(SHELL("systemd-analyze verify --recursive-errors=no --man=no \"$0\"/* 2>&1", units),
                "");

    const char *rate = "for unit in \"$0\"/*.service; do"
                       "    systemd-analyze security --offline=true --threshold=20 \"$unit\" >&2;"
                       "done";
    RUN_OK("sh", "-ec", rate, units);
}

Test(install, the_users_that_units_name_are_created)
{
    require_program("systemd-sysusers");

    const char *root = scratch("root");
    RUN_OK("mkdir", "-p", scratch("root/etc"));

    const char *plan =
        SHELL("systemd-sysusers --dry-run --root=\"$0\" - <systemd/hputrace.sysusers 2>&1", root);
    char *names = keep(hpu_strdup(SHELL("sed -En 's/^[A-Za-z]*(User|Groups?)=(hpu.*)/\\2/p' "
                                        "systemd/*.service systemd/*.socket")),
                       free);
    assert_contains(names, "hputrace\n");
    for (const char *name; (name = strtok_r(names, "\n", &names));)
        assert_contains(plan, text("Creating user '%s'", name));
}
