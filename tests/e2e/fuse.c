/* hputrace-tune fuse, and the mockup's transfers. Results are held against C's own arithmetic. */
#include <unistd.h>

#include "base/random.h"
#include "tests/support/answer.h"

SUITE(fuse);

#define OUT scratch("out.asm")
#define TUNE(...) parse_json(RUN_OK("hputrace-tune", "--format=json", __VA_ARGS__)->out)
#define REFUSED(message, ...) \
    assert_refused(RUN("hputrace-tune", "fuse", "-o", OUT, __VA_ARGS__), message)

static void assert_refused(const struct process *process, const char *message)
{
    cr_assert_neq(process->status, 0);
    assert_contains(process->err, message);
    cr_assert_neq(access(OUT, F_OK), 0);
}

static const char *with_addresses(const char *workload, const char *width)
{
    const char *path = scratch(text("%s-%s-at.asm", workload, width));

    RUN_OK("hputrace-mockup", "--workload", workload, "--width", width, "--save-program", path);
    return path;
}

static const char *templated(const char *workload, const char *width)
{
    const char *path = scratch(text("%s-%s.asm", workload, width));

    RUN_OK("hputrace-tune", "convert", with_addresses(workload, width), "--operands=auto", "-o",
           path);
    return path;
}

static const char *saved(const char *name, const char *content)
{
    return write_file(name, content, strlen(content));
}

/* Sums and products of 8 bits, fed from the caller or from any earlier part. */
Test(fuse, random_chains_give_the_results_of_their_parts)
{
    enum { MOST = 5 };
    const char *const programs[] = {templated("add", "8"), templated("mul", "8")};

    for (uint64_t round = 0, seed = 1; round < 25; round++) {
        const char *arguments[8 + 4 * MOST] = {"hputrace-tune", "fuse", "--effort=0", "-o", OUT};
        const size_t parts = 1 + hpu_random_below(&seed, MOST);
        const char *inputs = "", *expected = "";
        uint8_t results[MOST];
        bool used[MOST] = {0};
        size_t count = 5;

        for (size_t part = 0; part < parts; part++) {
            const bool product = hpu_random_below(&seed, 2);
            uint8_t sources[2];

            arguments[count++] = programs[product];
            for (size_t i = 0; i < 2; i++) {
                const size_t from = hpu_random_below(&seed, 2 * part + 1);

                sources[i] = from < part ? results[from] : (uint8_t)hpu_random(&seed);
                if (from < part) {
                    used[from] = true;
                    arguments[count++] = text("--bind=%zu.TS[%zu]=%zu.TD[0]", part, i, from);
                } else {
                    inputs = text("%s,%u", inputs, sources[i]);
                }
            }
            results[part] = (uint8_t)(product ? sources[0] * sources[1] : sources[0] + sources[1]);
        }
        for (size_t part = 0; part < parts; part++) {
            if (used[part] && hpu_random_below(&seed, 2))
                arguments[count++] = text("--drop=%zu.TD[0]", part);
            else
                expected = text("%s %u", expected, results[part]);
        }
        succeeded(finish(start(arguments)));
        assert_column(TUNE("run", OUT, "--in", inputs + 1), "value", expected + 1);
    }
}

/* The figures are those published for joining zhc's programs, to as many digits. */
Test(fuse, raises_the_throughput_of_upstreams_programs)
{
    static const struct {
        const char *name, *copies;
        double least;
    } cases[] = {{"cmp_gt-w8", "12", 3.7}, {"div-w8", "4", 1.6}, {"cmp_gte-w64", "12", 1.375}};

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const char *path = saved(
            "part.asm", RUN_OK("zstdcat", sample(text("zhc/%s.asm.zst", cases[i].name)))->out);

        cr_assert_geq(
            total_real(TUNE("fuse", path, "--copies", cases[i].copies, "-o", OUT), "speedup"),
            cases[i].least);
    }
}

Test(fuse, its_times_are_those_of_the_mockup)
{
    const char *add = templated("add", "8"), *trace = scratch("trace");
    yajl_val answer = TUNE("fuse", add, "--copies=3", "--effort=0.1", "--unit=cycles", "-o", OUT);

    RUN_OK("hputrace-mockup", "--program", OUT, "--iops=1", "--output", trace);
    cr_assert_eq(total_int(answer, "after"), cell_int(QUERY("--file", trace, "iops"), 0, "span"));

    RUN_OK("hputrace-mockup", "--program", add, "--iops=3", "--queued", "--output", trace);
    yajl_val iops = QUERY("--file", trace, "iops");
    const double queued =
        cell_real(iops, 2, "start") + cell_real(iops, 2, "span") - cell_real(iops, 0, "start");
    cr_assert_float_eq(total_real(answer, "before"), queued, queued / 100);
}

Test(fuse, says_where_each_operand_is_and_what_to_call)
{
    const char *scale = saved("scale.asm", "LD R0 TS[0].3\nMULS R0 R0 TI[0].0\nST TD[0].0 R0\n");
    yajl_val answer = TUNE("fuse", templated("add", "16"), templated("add", "8"), scale, scale,
                           "--effort=0", "-o", OUT);

    assert_column(answer, "operand",
                  "TS[0] TS[1] TD[0] TS[2] TS[3] TD[1] TS[4] TD[2] TI[0] TS[5] TD[3] TI[1]");
    assert_column(answer, "bits", "16 16 16 8 8 8 8 2 2 8 2 2");
    assert_contains(read_file(OUT, NULL), "<N,H,B,B>::<N,N,H,H,H,H><2>");
    assert_contains(read_file(OUT, NULL), "must not alias");
    assert_column(TUNE("run", OUT, "--in=60000,6000,200,100,64,64", "--scalar=2,3"), "value",
                  "464 44 2 3");
}

static const char *with_table(const char *file, const char *name, const char *values)
{
    return saved(file, text("; !preamble {\n; [lut]\n; %s: [%s,0,0,0,0,0,0,0,0,0,0,0,0]\n; }\n"
                            "LD R0 TS[0].0\nPBS_F R1 R0 %s\nST TD[0].0 R1\n",
                            name, values, name));
}

Test(fuse, keeps_the_tables_of_each_part)
{
    const char *up = with_table("up.asm", "Up", "1,2,3,0"),
               *down = with_table("down.asm", "Down", "3,0,1,2");

    REFUSED("other values in another part", up, with_table("other.asm", "Up", "3,0,1,2"));
    TUNE("fuse", up, down, up, "--effort=0", "-o", OUT);
    assert_column(TUNE("run", OUT, "--in=1,1,2"), "value", "2 0 3");
}

Test(fuse, refuses_what_cannot_be_joined_and_writes_nothing)
{
    const char *add = templated("add", "8");

    REFUSED("1.TS[0] has 8 bits, but 0.TD[0] has 16", templated("add", "16"), add,
            "--bind=1.TS[0]=0.TD[0]");
    REFUSED("has 8 bits and the widest part 32", templated("add", "32"), add);
    REFUSED("has 8 bits and the widest part 12", add, templated("cmp", "12"));
    REFUSED("circle", add, add, "--bind=1.TS[0]=0.TD[0]", "--bind=0.TS[0]=1.TD[0]");
    REFUSED("bound twice", add, add, "--bind=1.TS[0]=0.TD[0]", "--bind=1.TS[0]=0.TD[0]");
    REFUSED("no operand 1.TS[2]", add, add, "--bind=1.TS[2]=0.TD[0]");
    REFUSED("is not like", add, add, "--bind=1.TD[0]=0.TS[0]");
    REFUSED("no result is left", add, "--drop=0.TD[0]");
    REFUSED("add-8-at.asm: line 1: LD", with_addresses("add", "8"), add);
    REFUSED("38 sources, and a board takes 36", add, "--copies=19");
    REFUSED("6 sources, and a board takes 4", add, "--copies=3", "--set=max_operands=4");
    REFUSED("at most 128 parts", add, "--copies=1000000");
}

/* A p28 trace has no labels, so the names are of what the IOps compute. */
Test(fuse, the_iops_of_a_transfer_join_into_one)
{
    const char *trace = scratch("trace"), *paths[4];

    RUN_OK("hputrace-mockup", "--workload=transfers", "--width=8", "--iops=4",
           "--output-format=p28", "--output", trace);
    assert_column(QUERY("--file", trace, "iops"), "label",
                  "CMP_GTE/LTE 8 IF_THEN_ZERO 8 ADD 8 SUB 8");
    cr_assert_geq(cell_int(QUERY("--file", trace, "iops"), 1, "gap"), 2000000);
    for (int i = 0; i < 4; i++)
        RUN_OK("hputrace-tune", "convert", "--file", trace, text("--iop=%d", i), "--operands=auto",
               "-o", paths[i] = scratch(text("%d.asm", i)));
    TUNE("fuse", paths[0], paths[1], paths[2], paths[3], "--effort=0", "-o", OUT,
         "--bind=1.TS[1]=0.TD[0]", "--bind=2.TS[1]=1.TD[0]", "--bind=3.TS[1]=1.TD[0]",
         "--drop=0.TD[0]", "--drop=1.TD[0]");
    /* From, the amount twice, to, and from again. */
    assert_column(TUNE("run", OUT, "--in=50,30,30,7,50"), "value", "37 20");
    assert_column(TUNE("run", OUT, "--in=20,30,30,7,20"), "value", "7 20");
}
