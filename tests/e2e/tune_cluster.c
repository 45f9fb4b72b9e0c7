/* hputrace-tune --cluster as a user runs it. Its times are held against the mockup's traces. */
#include <unistd.h>

#include "tests/support/answer.h"
#include "tests/support/cluster_sets.h"

SUITE(tune_cluster);

#define TUNE(...) \
    parse_json(RUN_OK("hputrace-tune", "--format=json", "--unit=cycles", __VA_ARGS__)->out)

#define SMALL_BATCH 244000

/* Each board's IOp in the mockup's trace of it. */
static yajl_val traced(const char *base, unsigned board, const char *setting, const char *another)
{
    RUN_OK("hputrace-mockup", "--cluster", base, "--iops=1", "--output", scratch("run"), setting,
           another);
    return QUERY("--file", scratch(text("run/%u.bin", board)), "iops");
}

Test(tune_cluster, whatif_sweeps_the_link_and_one_board_as_the_mockup_runs_them)
{
    const char *pair = write_pair();
    yajl_val answer = TUNE("whatif", "--cluster", pair, "--set=link_rate=25,0.5",
                           "--set=0:batch_floor=243206,363206");
    yajl_val boards = member(member(answer, "sections"), "boards");

    assert_column(answer, "link_rate", "25 25 0.5 0.5");
    assert_column(answer, "0:batch_floor", "243206 363206 243206 363206");
    assert_column(answer, "last", "1 1 1 1");
    assert_column(boards, "batches", "1 0 1 0 1 0 1 0");
    cr_assert_eq(total_int(answer, "baseline"), cell_int(answer, 0, "span"));
    /* To within the phase of the scheduler's polls. */
    cr_assert_lt(llabs(cell_int(answer, 1, "waiting") - cell_int(answer, 0, "waiting") - 120000),
                 26);
    cr_assert_eq(cell_int(boards, 0, "waiting"), 0);
    cr_assert_lt(cell_real(answer, 3, "saving"), -0.4);
    for (size_t row = 0; row < 8; row++) {
        yajl_val trace = traced(
            pair, row % 2, text("--set=link_rate=%s", scalar_text(cell(boards, row, "link_rate"))),
            text("--set=0:batch_floor=%s", scalar_text(cell(boards, row, "0:batch_floor"))));

        cr_assert_eq(cell_int(boards, row, "end"), cell_int(trace, 0, "span"));
    }
}

/* Board 0 has a PBS that the notice does not need in front of it, and board 1 waits before one that
 * does not need the data. Two batches are the least: one to send, and one to receive. */
static const char *write_hasty_pair(void)
{
    return write_set(
        "hasty",
        ARGS("LD R0 TS[0].0\nPBS_F R1 R0 PbsMsgOnly\nPBS_F R2 R1 PbsMsgOnly\n"
             "ST TH.0 R1\nNOTIFY N1 F1 TH.0\nST TD[0].0 R2\n",
             "LD_B2B F1 TH.0\nLD R1 TS[0].1\nWAIT F1 TH.0\nLD R0 TH.0\n"
             "PBS_F R1 R1 PbsMsgOnly\nADD R0 R0 R1\nPBS_F R0 R0 PbsMsgOnly\nST TD[0].1 R0\n"));
}

Test(tune_cluster, optimize_sends_sooner_and_works_before_it_waits)
{
    const char *hasty = write_hasty_pair();
    yajl_val answer = TUNE("optimize", "--cluster", hasty, "-o", scratch("fast"));

    cr_assert_eq(total_int(answer, "before") / SMALL_BATCH, 4);
    cr_assert_eq(total_int(answer, "after") / SMALL_BATCH, 2);
    assert_column(answer, "changed", "true true");
    cr_assert_eq(cell_int(TUNE("whatif", "--cluster", hasty, "--optimize"), 0, "span"),
                 total_int(answer, "after"));
    cr_assert_eq(total_int(TUNE("whatif", "--cluster", scratch("fast")), "baseline"),
                 total_int(answer, "after"));
}

Test(tune_cluster, upstreams_sets_keep_their_results_and_run_in_the_time_that_is_claimed)
{
    static const struct {
        const char *name;
        unsigned boards;
        double least_saving;
    } sets[] = {
        {"cust_33", 2, 0}, {"mhmul8f2", 2, 0.1}, {"mhmul8f8", 8, 0}, {"mhmul16f4", 4, 0.02}};

    for (size_t i = 0; i < HPU_COUNT(sets); i++) {
        const char *base = sample_set(sets[i].name), *fast = scratch(sets[i].name);
        yajl_val answer = TUNE("optimize", "--cluster", base, "-o", fast, "--effort=0.3");

        cr_assert_leq(total_int(answer, "after"), total_int(answer, "before"));
        cr_assert_geq(total_real(answer, "saving"), sets[i].least_saving);
        cr_assert_eq(row_count(answer), sets[i].boards);
        for (unsigned id = 0; id < sets[i].boards; id++) {
            yajl_val trace = traced(fast, id, NULL, NULL);
            const int64_t end = cell_int(answer, id, "after");

            RUN_OK("hputrace-tune", "check", "--in-place", text("%s_v%u.asm", base, id),
                   text("%s_v%u.asm", fast, id));
            cr_assert_eq(cell_int(trace, 0, "batches"), cell_int(answer, id, "batches_after"));
            /* A board that begins with a WAIT logs nothing until that ends. */
            cr_assert_leq(cell_int(trace, 0, "span"), end);
            cr_assert_geq(cell_int(trace, 0, "span"), end - cell_int(answer, id, "waiting_after"));
        }
    }
}

Test(tune_cluster, a_board_whose_gain_is_not_the_clusters_stays_as_it_was)
{
    const char *base = write_set(
        "lazy", ARGS("LD R0 TS[0].0\nPBS R0 R0 PbsMsgOnly\nST TD[0].0 R0\n",
                     "LD R0 TS[0].1\nPBS_F R0 R0 PbsMsgOnly\nPBS R0 R0 PbsMsgOnly\nST TD[0].1 R0\n",
                     "LD R0 TS[0].0\nLD R0 TS[0].1\nLD R0 TS[0].2\n"));

    assert_column(TUNE("optimize", "--cluster", base, "-o", scratch("fast")), "changed",
                  "false true false");

    yajl_val again = TUNE("optimize", "--cluster", scratch("fast"), "-o", "/dev/null");
    assert_column(again, "changed", "false false false");
    cr_assert_eq(warning_count(again, "no-faster"), 1);
}

Test(tune_cluster, refuses_what_would_lose_or_mix_up_files)
{
    const char *hasty = write_hasty_pair(),
               *stuck = write_set("stuck", ARGS("WAIT F1\nLD R0 @0\nST @1 R0\n"));
    const struct {
        const char *arguments[5], *message;
        int status;
    } cases[] = {
        {{"optimize", "--cluster", hasty, "-o", hasty}, "hasty_v0.asm", 2},
        {{"optimize", "--cluster", hasty, "-o", scratch("x.asm")}, "before _v0.asm", 2},
        {{"optimize", "--cluster", hasty, "-o", "-"}, "before _v0.asm", 2},
        {{"optimize", "--cluster", hasty, "-o", scratch("x")}, "x_v2.asm would be taken", 1},
        {{"optimize", "--cluster", stuck, "-o", scratch("x")}, "line 1: WAIT F1 never ends", 1},
        {{"whatif", "--cluster", hasty, "other.asm"}, "--cluster is the only input", 2},
        {{"whatif", "--cluster", hasty, "--set=2:pool_size=4,8"}, "the last board is 1", 2},
        {{"whatif", "--cluster", hasty, "--set=0:registers=64,2"}, "hasty_v0.asm: line 3", 1},
        {{"whatif", "other.asm", "--set=link_rate=1,2"}, "needs --cluster", 2},
    };

    write_file("x_v2.asm", "", 0);
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const char *const *words = cases[i].arguments;
        const struct process *run =
            RUN("hputrace-tune", words[0], words[1], words[2], words[3], words[4]);

        assert_contains(run->err, cases[i].message);
        cr_assert_eq(run->status, cases[i].status, "%s", run->err);
    }
    cr_assert_neq(access(scratch("x_v0.asm"), F_OK), 0);
}
