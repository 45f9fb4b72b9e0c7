/* hputrace-mockup --cluster as a user runs it. Expected values come from the programs' own text. */
#include <signal.h>
#include <unistd.h>

#include "clients/common/cluster_files.h"
#include "tests/support/answer.h"
#include "tests/support/cluster_sets.h"

SUITE(mockup_cluster);

#define LOAD "LD R0 @0\n"

#define MOCKUP(...) RUN_OK("hputrace-mockup", __VA_ARGS__)

static const struct {
    const char *name;
    unsigned boards;
} sets[] = {{"cust_33", 2}, {"mhmul8f2", 2}, {"mhmul8f8", 8}, {"mhmul16f4", 4}, {"mhmul64f2", 2}};

static const char *source_of(const char *name, unsigned board)
{
    return read_file(text("%s_v%u.asm", sample_set(name), board), NULL);
}

static int64_t count_lines(const char *source, const char *start)
{
    int64_t count = 0;

    for (const char *line = source; line; line = strchr(line + 1, '\n'))
        count += strncmp(line + (*line == '\n'), start, strlen(start)) == 0;
    return count;
}

Test(mockup_cluster, each_set_is_one_complete_iop_on_each_board_with_the_pbs_of_its_file)
{
    for (size_t i = 0; i < HPU_COUNT(sets); i++) {
        MOCKUP("--cluster", sample_set(sets[i].name), "--iops=1", "--output",
               scratch(sets[i].name));
        for (unsigned id = 0; id < sets[i].boards; id++) {
            yajl_val iops = QUERY("--file", scratch(text("%s/%u.bin", sets[i].name, id)), "iops");

            assert_column(iops, "complete", "true");
            assert_same(warning_codes(iops), "");
            cr_assert_eq(cell_int(iops, 0, "pbs"), count_lines(source_of(sets[i].name, id), "PBS"));
        }
        cr_assert_neq(access(scratch(text("%s/%u.bin", sets[i].name, sets[i].boards)), F_OK), 0);
    }
}

/* For each word of a board, its Issue on the common clock. Equal words issue in their order. */
static uint64_t *issue_times(const struct hpu_cluster_config *config,
                             const struct hpu_cluster_program *program, unsigned board)
{
    const struct hpu_program *own = &program->boards[board].program;
    uint64_t *times = keep(hpu_alloc(own->count, sizeof *times), free);
    struct hpu_cluster_event next;
    struct hpu_error err;
    struct hpu_cluster *cluster = hpu_cluster_new(config, program, 1, NULL, &err);

    while (hpu_cluster_next(cluster, &next)) {
        for (size_t i = 0; next.board == board && next.event.kind == HPU_ISSUE && i < own->count;
             i++) {
            const bool inner = next.event.flags & HPU_EVENT_INNER;

            if (!times[i] && (inner ? hpu_insn_opcode(own->words[i]) == HPU_OP_NOTIFY
                                    : own->words[i] == next.event.word)) {
                times[i] = next.time;
                break;
            }
        }
    }
    hpu_cluster_free(cluster);
    return times;
}

static uint64_t notify_time(const struct hpu_cluster_program *program, uint64_t *const *times,
                            unsigned board, uint32_t wait)
{
    for (unsigned id = 0; id < program->count; id++) {
        const struct hpu_program *own = &program->boards[id].program;

        for (size_t i = 0; i < own->count; i++)
            if (own->words[i] >> 17 == (HPU_OP_NOTIFY << 9 | board << 6 | (wait >> 17 & 63)))
                return times[id][i];
    }
    return 0;
}

Test(mockup_cluster, no_load_after_a_wait_issues_before_the_matching_notify)
{
    struct hpu_model_config model = hpu_model_defaults();
    size_t waits = 0;

    model.iops = 1;

    const struct hpu_cluster_config config = hpu_cluster_config_of(&model);
    for (size_t i = 0; i < HPU_COUNT(sets); i++) {
        struct hpu_cluster_program program = {0};
        uint64_t *times[HPU_BOARD_LIMIT];
        struct hpu_error err;

        cr_assert_eq(hpu_cluster_files_load(&program, sample_set(sets[i].name), &config, &err), 0);
        for (unsigned id = 0; id < program.count; id++)
            times[id] = issue_times(&config, &program, id);
        for (unsigned id = 0; id < program.count; id++) {
            const struct hpu_program *own = &program.boards[id].program;
            uint64_t notified = 0;

            for (size_t w = 0; w < own->count; w++) {
                if (hpu_insn_opcode(own->words[w]) == HPU_OP_WAIT) {
                    const uint64_t time = notify_time(&program, times, id, own->words[w]);

                    notified = HPU_MAX(notified, time);
                    waits += time > 0;
                } else if (hpu_insn_unit(own->words[w]) == HPU_UNIT_LD) {
                    cr_assert_gt(times[id][w], notified);
                }
            }
        }
        hpu_cluster_program_fini(&program);
    }
    cr_assert_eq(waits, 4 + 2 + 18 + 14 + 16);
}

Test(mockup_cluster, removing_any_one_notify_is_reported_and_nothing_is_written)
{
    for (size_t i = 0; i < HPU_COUNT(sets); i++) {
        const char *sources[HPU_BOARD_LIMIT + 1] = {0};

        for (unsigned id = 0; id < sets[i].boards; id++)
            sources[id] = source_of(sets[i].name, id);
        for (unsigned id = 0; sources[id]; id++) {
            for (char *at = (char *)sources[id]; (at = strstr(at, "\nNOTIFY")); at++) {
                const unsigned long to = strtoul(strstr(at + 7, "N") + 1, NULL, 10);
                const unsigned long flag = strtoul(strstr(at + 7, "F") + 1, NULL, 10);

                at[1] = ';';

                const char *base = write_set(sets[i].name, sources);
                const struct process *run =
                    RUN("hputrace-mockup", "--cluster", base, "--output", scratch("out"));
                at[1] = 'N';
                cr_assert_eq(run->status, 1);
                assert_contains(run->err, text("board %lu: %s_v%lu.asm: line ", to, base, to));
                assert_contains(run->err,
                                text("WAIT F%lu never ends: no board has a NOTIFY N%lu F%lu\n",
                                     flag, to, flag));
            }
        }
    }
    cr_assert_neq(access(scratch("out"), F_OK), 0);
}

Test(mockup_cluster, boards_that_wait_for_each_other_are_all_named)
{
    const char *base = write_set("knot", ARGS("; first\nWAIT F2\nNOTIFY N1 F1\n" LOAD,
                                              "WAIT F1\nNOTIFY N0 F2\n" LOAD, LOAD LOAD LOAD));
    const struct process *run = RUN("hputrace-mockup", "--cluster", base);

    cr_assert_eq(run->status, 1);
    assert_contains(
        run->err,
        "knot_v0.asm: line 2: WAIT F2 never ends: board 1 never reaches its NOTIFY, at line 2");
    assert_contains(
        run->err,
        "knot_v1.asm: line 1: WAIT F1 never ends: board 0 never reaches its NOTIFY, at line 3");
    assert_contains(run->err, "2 of its 3 boards");
}

Test(mockup_cluster, streams_files_and_rings_hold_the_same_iops_through_the_iids_wrap)
{
    const char *pair = write_pair(),
               *three = write_set("three", ARGS("WAIT F9\n" LOAD LOAD, LOAD LOAD LOAD,
                                                LOAD LOAD "NOTIFY N0 F9\n"));

#define RUN_600 "--cluster", pair, "--cluster", three, "--iops=600", "--rate=max", "--seed=7"
    DAEMON(NULL);
    MOCKUP(RUN_600, "--stream=c");
    MOCKUP(RUN_600, "--output", scratch("out"));
    MOCKUP(RUN_600, "--output", scratch("out"), "--output-format=h2");
    MOCKUP(RUN_600, "--ring", scratch("out"));
    assert_column(QUERY("--stream=c.1", "iops", "--limit=2"), "label", "pair three");
    for (unsigned id = 0; id < 3; id++) {
        yajl_val live = QUERY("--stream", text("c.%u", id), "iops");

        cr_assert_eq(row_count(live), id == 2 ? 300 : 600);
        for (const char *const *kind = ARGS("bin", "json", "ring"); *kind; kind++) {
            yajl_val file = QUERY("--file", scratch(text("out/%u.%s", id, *kind)), "iops");

            assert_column(file, "span", column_text(live, "span"));
            cr_assert_null(strstr(column_text(file, "complete"), "false"));
        }
    }
}

static int64_t span_of(unsigned board, const char *setting, const char *another)
{
    MOCKUP(SIMULATOR, "--cluster", write_pair(), "--iops=1", "--output", scratch("out"), setting,
           another);
    return cell_int(QUERY("--file", scratch(text("out/%u.bin", board)), "iops"), 0, "span");
}

Test(mockup_cluster, a_parameter_holds_for_one_board_or_for_the_link)
{
    const int64_t usual = span_of(1, NULL, NULL);

    cr_assert_eq(span_of(1, "--set=0:batch_floor=430827", NULL), usual + 120000);
    cr_assert_eq(span_of(1, "--set=1:batch_floor=430827", NULL), usual);
    cr_assert_eq(span_of(1, "--set=0:batch_floor=310827", "--set=batch_floor=430827"), usual);
    cr_assert_eq(span_of(1, "--set=link_latency=6004", NULL), usual + 12000);
    cr_assert_leq(llabs(span_of(1, "--set=link-rate=0.25", NULL) - usual - (26228 - 263)), 12);
}

Test(mockup_cluster, a_signal_ends_a_real_time_run_on_the_same_iop_everywhere)
{
    struct process *mockup =
        start(ARGS("hputrace-mockup", "--cluster", write_pair(), "--output", scratch("out")));

    EVENTUALLY(access(scratch("out/1.bin"), F_OK) == 0);
    succeeded(stop(mockup, SIGINT));

    yajl_val first = QUERY("--file", scratch("out/0.bin"), "iops");
    assert_column(QUERY("--file", scratch("out/1.bin"), "iops"), "complete",
                  column_text(first, "complete"));
    cr_assert_null(strstr(column_text(first, "complete"), "false"));
}

Test(mockup_cluster, wrong_usage_and_missing_files_are_named)
{
    const char *pair = text("--cluster=%s", write_pair());
    const struct {
        const char *first, *second, *message;
        int status;
    } cases[] = {
        {"--set=link_rate=1", NULL, "--set link_rate needs --cluster", 2},
        {"--set=1:pool_size=8", NULL, "--set 1:pool_size needs --cluster", 2},
        {pair, "--set=2:pool_size=8", "the last board is 1", 2},
        {pair, "--set=8:pool_size=8", "not from 0 to 7", 2},
        {pair, "--set=1:freq_mhz=300", "freq_mhz cannot be set for one board alone", 2},
        {pair, "--set=link_rate=1e-9", "the link's rate must be from", 2},
        {pair, "--output-format=p28", "format p28 has no iid", 2},
        {pair, "--workload=add", "exclude each other", 2},
        {text("%s_v0.asm", pair), NULL, "what comes before _v0.asm", 2},
        {text("--cluster=%s", scratch("none")), NULL, "none_v0.asm", 1},
        {text("--cluster=%s", write_set("gap", ARGS("LD R0 @0\n"))), NULL, "gap_v1.asm", 1},
    };

    write_file("gap_v2.asm", "LD R0 @0\n", 9);
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const struct process *run = RUN("hputrace-mockup", "--iops=1", "--output", scratch("out"),
                                        cases[i].first, cases[i].second);

        assert_contains(run->err, cases[i].message);
        cr_assert_eq(run->status, cases[i].status, "%s", run->err);
    }
}

Test(mockup_cluster, notices_that_stay_in_buffers_are_a_deadlock)
{
    const char *base = write_set(
        "swap", ARGS(LOAD "NOTIFY N1 F1\nWAIT F1\n" LOAD, LOAD "NOTIFY N0 F1\nWAIT F1\n" LOAD));

    MOCKUP("--cluster", base, "--iops=2", "--output", scratch("run"));

    const struct process *run =
        RUN("hputrace-mockup", "--cluster", base, "--buffer", "--output", scratch("run"));
    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "board 1: swap: line 3: WAIT F1 never ends, and a NOTIFY before it "
                              "stays in the buffer");
    assert_contains(run->err, "deadlock: 2 of 2 boards");
}
