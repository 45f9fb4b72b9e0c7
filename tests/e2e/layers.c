/* scripts/check-includes and scripts/check-types, on tiny trees. */
#include <string.h>

#include "tests/support/harness.h"

SUITE(layers);

static const struct process *check(const char *path, const char *line)
{
    RUN_OK("sh", "-c", "mkdir -p \"${0%/*}\" && printf '\\n%s\\n' \"$1\" >\"$0\"", scratch(path),
           line);
    return RUN("env", "-C", scratch(""), keep(realpath("scripts/check-includes", NULL), free),
               path);
}

Test(layers, a_breach_fails_with_its_place)
{
    static const char *const breaches[][2] = {
        {"base/a.c", "#include \"hpu/program/insn.h\""},
        {"hpu/a.h", "#include \"proto/table.h\""},
        {"proto/a.c", "#  include <daemon/server/server.h>"},
        {"daemon/server/a.c", "#include \"clients/common/client.h\""},
        {"daemon/server/a.c", "#include <hputrace.h>"},
        {"clients/query/a.c", "#include \"daemon/analysis/fold.h\""},
        {"clients/query/a.c", "#include \"clients/../daemon/analysis/fold.h\""},
        {"clients/query/a.c", "#include \"tests/support/harness.h\""},
        {"hpu/a.c", "#include <unistd.h>"},
        {"hpu/a.c", "fprintf(stderr, \"a\");"},
        {"proto/a.c", "#include \"base/file.h\""},
        {"daemon/analysis/a.c", "#include <uv.h>"},
        {"daemon/history/a.c", "#include \"base/clock.h\""},
        {"daemon/cluster/a.c", "#include <unistd.h>"},
        {"daemon/calibrate/a.c", "#include \"base/log.h\""},
        {"daemon/store/a.c", "#include \"daemon/replay/scan.h\""},
        {"daemon/replay/a.c", "#include \"daemon/recorder/recorder.h\""},
        {"daemon/analysis/a.c", "#include \"daemon/store/segment.h\""},
    };

    for (size_t i = 0; i < HPU_COUNT(breaches); i++) {
        const struct process *run = check(breaches[i][0], breaches[i][1]);

        cr_assert_eq(run->status, 1, "%s: %s", breaches[i][0], breaches[i][1]);
        assert_contains(run->out, text("%s:2: ", breaches[i][0]));
    }
}

Test(layers, a_layer_may_use_those_before_it)
{
    cr_assert_eq(check("proto/a.c", "#include \"hpu/program/insn.h\"")->status, 0);
    cr_assert_eq(check("hpu/a.c", "#include <stdio.h>\nsnprintf(a, 1, b);")->status, 0);
    cr_assert_eq(check("daemon/server/a.c", "#include <uv.h>")->status, 0);
    cr_assert_eq(check("bench/a.c", "#include \"daemon/analysis/fold.h\"")->status, 0);
}

static const struct process *check_types(const char *second)
{
    static const char first[] = "struct hpu_a {\n";

    return RUN("scripts/check-types", write_file("a.h", first, strlen(first)),
               write_file("b.h", second, strlen(second)));
}

Test(layers, a_type_may_be_defined_only_once)
{
    const struct process *run = check_types("\n    enum hpu_"
                                            "a { A };\n");

    cr_assert_eq(run->status, 1);
    assert_contains(run->out, "b.h:2: hpu_a is already defined at ");
    cr_assert_eq(check_types("struct hpu_a;\nstruct hpu_ab {\n")->status, 0);
}
