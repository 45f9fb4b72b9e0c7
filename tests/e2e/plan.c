/* hputrace-tune plan. Each expected time is that of a mockup which carries the change out. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tests/support/answer.h"

SUITE(plan);

#define RUN_PLAN(...) RUN("hputrace-tune", "plan", "--format=json", "--unit=cycles", __VA_ARGS__)
#define PLAN(...) parse_json(succeeded(RUN_PLAN(__VA_ARGS__))->out)
#define TRACE(name, ...) \
    (RUN_OK("hputrace-mockup", "--output", scratch(name), __VA_ARGS__), scratch(name))
#define CARRIED_OUT(...) elapsed(TRACE("changed", __VA_ARGS__))
#define COMPARISONS "--workload=cmp", "--width=8"
#define TRANSFERS "--workload=transfers", "--width=16"

static int64_t elapsed(const char *trace)
{
    yajl_val iops = QUERY("iops", "--file", trace);
    int64_t end = 0;

    for (size_t i = 0; i < row_count(iops); i++)
        end = HPU_MAX(end, cell_int(iops, i, "start") + cell_int(iops, i, "span"));
    return end - cell_int(iops, 0, "start");
}

static int64_t time_of(yajl_val plan, const char *change)
{
    return cell_int(plan, find_row(plan, "change", change), "time");
}

static void assert_predicts(yajl_val plan, const char *change, int64_t real)
{
    const int64_t predicted = time_of(plan, change);

    cr_assert_leq(fabs((double)predicted / (double)real - 1), 0.02,
                  "%s: %" PRId64 " cycles predicted, and %" PRId64 " taken", change, predicted,
                  real);
}

/* Of IOp number `iop`. One copy is only optimised. */
static const char *joined(const char *trace, const char *params, unsigned iop, unsigned copies)
{
    const char *path = scratch(text("%ux%u.asm", iop, copies));

    RUN_OK("hputrace-tune", copies > 1 ? "fuse" : "optimize", "--effort=0.05", params, "--file",
           trace, text("--iop=%u", iop), "-o", path,
           copies > 1 ? text("--copies=%u", copies) : NULL);
    return text("--program=%s", path);
}

Test(plan, predicts_each_change_to_independent_iops)
{
    for (const char *const *params = ARGS("--params=v80", SIMULATOR); *params; params++) {
        const char *trace = TRACE("trace", COMPARISONS, "--iops=48", "--gap=700000", *params);
        yajl_val plan = PLAN("--file", trace, *params);

        cr_assert_eq(time_of(plan, "measured"), elapsed(trace));
        assert_predicts(plan, "model", elapsed(trace));
        assert_predicts(plan, "queue", CARRIED_OUT(COMPARISONS, "--queued", "--iops=48", *params));
        for (const unsigned *n = (const unsigned[]){1, 2, 4, 12, 0}; *n; n++)
            assert_predicts(plan, *n > 1 ? text("fuse %u", *n) : "optimize",
                            CARRIED_OUT(joined(trace, *params, 0, *n), "--queued",
                                        text("--iops=%u", 48 / *n), *params));
        assert_predicts(plan, "boards 2",
                        CARRIED_OUT(COMPARISONS, "--queued", "--iops=24", *params));
        assert_predicts(plan, "boards 8",
                        CARRIED_OUT(COMPARISONS, "--queued", "--iops=6", *params));
        for (size_t i = 3; i < row_count(plan); i++)
            cr_assert_leq(cell_int(plan, i - 1, "time"), cell_int(plan, i, "time"));
        assert_same(scalar_text(member(member(plan, "totals"), "best")), "boards 8");
        assert_same(warning_codes(plan), "");
    }
}

Test(plan, predicts_each_change_to_transfers)
{
    const char *trace = TRACE("trace", TRANSFERS, "--iops=64"), *v80 = "--params=v80";
    yajl_val plan = PLAN("--file", trace, "--fuse=4");

    assert_predicts(plan, "model", elapsed(trace));
    assert_predicts(plan, "queue", CARRIED_OUT(TRANSFERS, "--queued", "--iops=64"));
    for (unsigned n = 1; n <= 4; n += 3)
        assert_predicts(plan, n > 1 ? "fuse 4" : "optimize",
                        CARRIED_OUT(joined(trace, v80, 0, n), joined(trace, v80, 1, n),
                                    joined(trace, v80, 2, n), joined(trace, v80, 3, n), "--queued",
                                    text("--iops=%u", 64 / n)));
    assert_predicts(plan, "boards 2", CARRIED_OUT(TRANSFERS, "--queued", "--iops=32"));
    assert_predicts(plan, "boards 8", CARRIED_OUT(TRANSFERS, "--queued", "--iops=8"));
}

Test(plan, reads_a_boards_queued_trace_and_shows_a_wrong_model)
{
    const char *trace = TRACE("trace", TRANSFERS, "--iops=16", "--queued", "--output-format=p21");
    yajl_val plan = PLAN("--file", trace, "--fuse=2");

    assert_predicts(plan, "model", elapsed(trace));
    cr_assert_eq(time_of(plan, "queue"), time_of(plan, "model"));

    yajl_val wrong = PLAN("--file", trace, "--fuse=2", "--set=batch_floor=600000");
    cr_assert_gt(total_real(wrong, "model_error"), 0.1);
    assert_same(warning_codes(wrong), "model-error");
}

/* Each call adds to slot `from`, and leaves the result in slot `to`. */
static const char *step(unsigned from, unsigned to)
{
    const char *source =
        text("LD R0 @%u\nLD R1 @9\nADD R2 R0 R1\nPBS_F R3 R2 PbsMsgOnly\nST @%u R3\n", from, to);

    return text("--program=%s", write_file(text("%u-%u.asm", from, to), source, strlen(source)));
}

Test(plan, a_chain_gains_nothing_from_boards_or_joining)
{
    yajl_val chain = PLAN("--file", TRACE("chain", step(1, 2), step(2, 1), "--iops=24"));
    yajl_val apart = PLAN("--file", TRACE("apart", step(1, 2), step(3, 4), "--iops=24"));

    cr_assert_eq(time_of(chain, "boards 2"), time_of(chain, "queue"));
    cr_assert_eq(time_of(chain, "boards 8"), time_of(chain, "queue"));
    cr_assert_eq(time_of(chain, "fuse 12"), time_of(chain, "optimize"));
    assert_same(scalar_text(member(member(chain, "totals"), "best")), "queue");
    cr_assert_lt(3 * time_of(apart, "boards 8"), time_of(chain, "boards 8"));
    cr_assert_lt(3 * time_of(apart, "fuse 12"), time_of(chain, "fuse 12"));
}

Test(plan, promises_nothing_of_a_program_that_optimize_refuses)
{
    const char *trace = TRACE("trace", step(1, 2), step(3, 4), "--iops=4");
    const char *heap_over_input = "--set=heap_last=9", *size = "--set=heap_size=1";
    yajl_val plan = PLAN("--file", trace, heap_over_input, size);

    cr_assert_eq(
        RUN("hputrace-tune", "optimize", "--file", trace, heap_over_input, size, "-o", "-")->status,
        1);
    cr_assert_eq(time_of(plan, "fuse 4"), time_of(plan, "queue"));
    assert_same(warning_codes(plan), "kinds-left");
}

Test(plan, samples_a_long_range_without_breaking_its_chain)
{
    const char *trace = TRACE("trace", step(1, 2), step(2, 1), "--iops=100000");
    yajl_val plan = PLAN("--file", trace, "--fuse=2", "--boards=8");

    cr_assert_eq(total_int(plan, "iops"), 100000);
    cr_assert_lt(total_int(plan, "replayed"), 100000);
    cr_assert_eq(warning_count(plan, "sampled"), total_int(plan, "replayed"));
    assert_predicts(plan, "model", time_of(plan, "measured"));
    cr_assert_eq(time_of(plan, "boards 8"), time_of(plan, "queue"));
}

Test(plan, takes_a_range_of_a_stream)
{
    DAEMON(NULL);
    RUN_OK("hputrace-mockup", "--stream=board", "--rate=max", COMPARISONS, "--iops=12");

    yajl_val iops = QUERY("iops", "--stream=board");
    const int64_t first = cell_int(iops, 4, "start");
    const int64_t end = cell_int(iops, 7, "start") + cell_int(iops, 7, "span");
    const char *since = text("--since=@%" PRId64, first), *until = text("--until=@%" PRId64, end);
    yajl_val plan = PLAN("--stream=board", since, until);

    cr_assert_eq(total_int(plan, "iops"), 4);
    cr_assert_eq(time_of(plan, "measured"), end - first);
    assert_contains(succeeded(RUN_PLAN("--stream=board", since, until))->out,
                    "hputrace-tune fuse --stream board --effort 0.05 --iop 4 --copies 4 -o ");
}

static void assert_refused(const struct process *process, int status, const char *message)
{
    cr_assert_eq(process->status, status, "%s", process->err);
    assert_contains(process->err, message);
    assert_same(process->out, "");
}

Test(plan, refuses_what_it_cannot_replay)
{
    const char *trace = TRACE("trace", COMPARISONS, "--iops=2");

    assert_refused(RUN_PLAN("--file", trace, "--since=@900000000"), 1,
                   "no complete IOp in that range");
    assert_refused(
        RUN_PLAN("--file", TRACE("stalled", COMPARISONS, "--stall-after-iops=0", "--iops=1")), 1,
        "no complete IOp, only 1 with events missing");
    assert_refused(RUN_PLAN("--file", trace, "--boards=2,0"), 2,
                   "--boards: '0' is not a number from 2");
    assert_refused(RUN_PLAN("--file", trace, "--iop=1"), 2, "--iop");
    assert_refused(RUN_PLAN("program.asm"), 2, "--file TRACE or --stream NAME");
}
