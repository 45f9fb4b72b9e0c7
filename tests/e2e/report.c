/* The report's folder. report_page.c opens its page. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/exported.h"
#include "tests/support/tmux.h"

SUITE(report);

#define HPU_FILES                                                                   \
    ".hputrace-report batches.csv events.csv index.html instructions.csv iops.csv " \
    "mantis.json stacks.folded trace.json trace.sqlite "

static const char *small_trace(void)
{
    return MOCKUP_TRACE("trace.bin", "--iops", "3");
}

Test(report, holds_the_same_files_that_export_writes)
{
    const char *trace = small_trace(), *directory = scratch("new/report");
    const struct process *run =
        RUN_OK("hputrace-query", "report", "--file", trace, "-o", directory);

    assert_same(names_in(directory), HPU_FILES);
    assert_contains(run->out, scratch("new/report/index.html"));
    assert_contains(run->err, "wrote 9 of 9 files in ");
    RUN_OK("cmp", scratch("new/report/trace.json"), export_file(trace, "chrome"));
    RUN_OK("cmp", scratch("new/report/stacks.folded"), export_file(trace, "folded"));
    RUN_OK("cmp", scratch("new/report/mantis.json"), export_file(trace, "mantis"));
    RUN_OK("cmp", scratch("new/report/instructions.csv"), export_file(trace, "csv"));
}

Test(report, writes_only_the_chosen_exports)
{
    RUN_OK("hputrace-query", "report", "--to", "csv,capture", "--to", "folded", "-o",
           scratch("report"), hostile_profile());
    assert_same(names_in(scratch("report")),
                ".hputrace-report index.html spans.csv stacks.folded trace.hpuc ");
    cr_assert_eq(RUN("hputrace-query", "report", "--to", "csv,pdf", "-o", scratch("other"))->status,
                 2);
}

/* A long name makes the listings large at little cost. Sums by name stay small. */
static const char *wordy_profile(void)
{
    FILE *file = fopen(scratch("wordy.json"), "we");

    for (unsigned i = 0; i < 24000; i++)
        fprintf(file,
                "%c{\"ph\":\"X\",\"name\":\"%0900d\",\"ts\":%u,\"dur\":1,\"pid\":1,\"tid\":1}",
                i ? ',' : '[', 7, 2 * i);
    fputs("]", file);
    cr_assert_eq(fclose(file), 0);
    return scratch("wordy.json");
}

Test(report, writes_a_large_export_only_on_request)
{
    const char *profile = wordy_profile(), *directory = scratch("report");
    struct stat file;

    RUN_OK("hputrace-query", "report", "--to", "csv", "-o", directory, profile);
    cr_assert_eq(stat(scratch("report/spans.csv"), &file), 0);
    cr_assert_gt(file.st_size, 24000 * 900);

    const struct process *run = RUN_OK("hputrace-query", "report", "-o", directory, profile);
    assert_same(names_in(directory), ".hputrace-report index.html mantis.json stacks.folded ");
    assert_contains(run->err, "left out trace.json, trace.sqlite, spans.csv: ");
    assert_contains(run->err, "add --to chrome,sqlite,csv\n");
    assert_contains(read_file(scratch("report/index.html"), NULL), "add --to chrome,sqlite,csv");
}

/* With no time to spare, only the first program is searched. Its other calls have other operands,
 * and issue in other orders.
 */
Test(report, optimises_a_program_once_for_all_its_calls)
{
    const char *trace =
        MOCKUP_TRACE("trace.bin", "--workload", "add", "--iops", "6", "--queued", "--jitter", "50");
    size_t searched = 0;

    RUN_OK("hputrace-query", "report", "--to", "none", "--optimize-for", "1us", "-o",
           scratch("report"), trace);
    for (const char *at = read_file(scratch("report/index.html"), NULL);
         (at = strstr(at, "\"cut_short\":")); at++)
        searched++;
    cr_assert_eq(searched, 6);
}

Test(report, replaces_its_own_files_and_names_those_that_it_must_not)
{
    const char *trace = small_trace(), *directory = scratch("report");

    cr_assert_eq(mkdir(directory, 0700), 0);
    write_file("report/trace.json", "mine", 4);
    cr_assert_eq(symlink(write_file("elsewhere", "mine too", 8), scratch("report/iops.csv")), 0);
    for (int round = 0; round < 2; round++) {
        const struct process *run =
            RUN("hputrace-query", "report", "--file", trace, "-o", directory);

        cr_assert_eq(run->status, 1);
        assert_contains(run->err, "trace.json failed: it exists and no report wrote it");
        assert_contains(run->err, "iops.csv failed");
        assert_contains(run->err, "wrote 7 of 9 files");
        assert_same(names_in(directory), HPU_FILES);
        assert_same(read_file(scratch("report/trace.json"), NULL), "mine");
        assert_same(read_file(scratch("elsewhere"), NULL), "mine too");
        assert_contains(read_file(scratch("report/batches.csv"), NULL), "cause");
        write_file("report/batches.csv", "stale", 5);
    }
}

Test(report, says_that_an_iop_is_not_there_and_writes_nothing)
{
    const struct process *run =
        RUN("hputrace-query", "report", "--iop", "9999", "-o", scratch("report"), small_trace());

    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "has no stored IOp 9999; it has had 3");
    cr_assert_neq(access(scratch("report"), F_OK), 0);
}

Test(report, batch_size_narrows_the_batches_and_nothing_else)
{
    const char *trace = small_trace();

    RUN_OK("hputrace-query", "report", "--batch-size", "1", "-o", scratch("report"), trace);
    assert_same(names_in(scratch("report")), HPU_FILES);
    cr_assert_gt(row_count(QUERY("--file", trace, "batches", "--batch-size", "1")), 0);
    assert_same(
        read_file(scratch("report/batches.csv"), NULL),
        RUN_OK("hputrace-query", "--file", trace, "batches", "--batch-size", "1", "--format", "csv")
            ->out);
    RUN_OK("cmp", scratch("report/instructions.csv"), export_file(trace, "csv"));
    cr_assert_eq(RUN("hputrace-query", "report", "--batch-size", "1", "-o", scratch("other"),
                     hostile_profile())
                     ->status,
                 2);
}

Test(report, of_two_files_is_a_page_alone_and_has_the_gate_of_compare)
{
    const char *before = small_trace(), *directory = scratch("report");
    const char *after = MOCKUP_TRACE("after.bin", "--iops", "3", "--no-flush");
    const char *other =
        MOCKUP_TRACE("other.bin", "--iops", "1", "--workload", "div", "--width", "4");

#define REPORT(...) RUN("hputrace-query", "report", "-o", directory, __VA_ARGS__)->status
    cr_assert_eq(REPORT(before, after, "--fail-above", "2%"), 3);
    assert_same(names_in(directory), ".hputrace-report index.html ");
    cr_assert_eq(REPORT(before, after), 0);
    cr_assert_eq(REPORT(before, after, "--fail-above", "200%"), 0);
    cr_assert_eq(REPORT(before, other, "--fail-above", "2%"), 1, "nothing was judged");
    cr_assert_eq(REPORT(before, "--fail-above", "2%"), 2);
    cr_assert_eq(REPORT(before, after, "--cluster", "--fail-above", "2%"), 2);
    cr_assert_eq(REPORT(before, "--cluster"), 2);
    cr_assert_eq(REPORT(before, after, "--to", "csv"), 2);
    cr_assert_eq(REPORT(before, after, "--to", "chrome"), 0);
    assert_same(names_in(directory), ".hputrace-report index.html trace.json ");
}

Test(report, leaves_no_earlier_verdict_when_the_gate_cannot_run)
{
    const char *trace = small_trace(), *directory = scratch("report");
    const char *unreadable[] = {write_file("empty.bin", "", 0), scratch("missing.bin")};

    for (size_t i = 0; i < HPU_COUNT(unreadable); i++) {
        cr_assert_eq(REPORT(trace, trace, "--fail-above", "2%"), 0);
        cr_assert_neq(REPORT(trace, unreadable[i]), 0);
        assert_same(names_in(directory), ".hputrace-report index.html ");
        cr_assert_neq(REPORT(trace, unreadable[i], "--fail-above", "2%"), 0);
        assert_same(names_in(directory), ".hputrace-report ");
    }
    cr_assert_eq(unlink(scratch("report/.hputrace-report")), 0);
    write_file("report/index.html", "mine", 4);
    cr_assert_neq(REPORT(trace, trace, "--fail-above", "2%"), 0);
    assert_same(read_file(scratch("report/index.html"), NULL), "mine");
}

Test(report, never_changes_its_input)
{
    const char *directory = scratch("report"), *timeline = scratch("report/trace.json");

    RUN_OK("hputrace-query", "report", "--to", "chrome", "-o", directory, small_trace());

    const char *before = read_file(timeline, NULL);
    const struct process *again =
        RUN("hputrace-query", "report", "--to", "chrome", "-o", directory, timeline);
    cr_assert_eq(again->status, 1);
    assert_contains(again->err, "would change the input");
    assert_same(read_file(timeline, NULL), before);

    cr_assert(mkdir(scratch("dumps"), 0700) == 0 &&
              rename(small_trace(), scratch("dumps/a.bin")) == 0);
    cr_assert_eq(
        RUN("hputrace-query", "report", "-o", scratch("dumps/in/here"), scratch("dumps"))->status,
        2);
    assert_same(names_in(scratch("dumps")), "a.bin ");
}

Test(report, still_has_a_page_when_the_raw_events_are_gone)
{
    DAEMON("--no-record");
    RUN_OK("hputrace-mockup", "--iops", "2", "--rate", "max");

    const struct process *run = RUN("hputrace-query", "report", "-o", scratch("report"));
    cr_assert_eq(run->status, 1);
    assert_contains(run->err, "trace.sqlite failed");
    assert_same(names_in(scratch("report")), ".hputrace-report index.html ");
}

Test(report, shows_progress_and_leaves_no_part_behind_when_interrupted)
{
    const struct process *daemon = DAEMON(NULL);

    RUN_OK("hputrace-mockup", "--iops", "2000", "--rate", "max");
    tmux_run(100, 24,
             text("trap : INT; hputrace-query report --to sqlite -o '%s'", scratch("report")));
    assert_contains(tmux_await("/2 files"), "%");
    kill(daemon->pid, SIGSTOP);
    TMUX("send-keys", "C-c");
    tmux_await("[exit 130]");
    kill(daemon->pid, SIGCONT);
    assert_same(names_in(scratch("report")), ".hputrace-report ");
}

/* Text must be equal, and numbers near. Our file may leave the vendor's last column empty. */
static void assert_like_the_vendors(const char *profile, const char *name, double tolerance)
{
    const char *ours = read_file(scratch(text("report/%s", name)), NULL);
    const char *theirs = read_file(text("%s/ASCEND_PROFILER_OUTPUT/%s", profile, name), NULL);

    while (*theirs) {
        const int our_size = (int)strcspn(ours, ",\n"), their_size = (int)strcspn(theirs, ",\r\n");
        char *end;
        const double expected = strtod(theirs, &end);

        if (their_size == 0 || end != theirs + their_size)
            assert_same(text("%.*s", our_size, ours), text("%.*s", their_size, theirs));
        else if (*ours != '\n')
            cr_assert_leq(fabs(strtod(ours, NULL) - expected), tolerance, "%.40s against %.40s",
                          ours, theirs);
        cr_assert_neq(ours[our_size], '\0');
        ours += our_size + 1;
        theirs += their_size + (theirs[their_size] == '\r');
        theirs += *theirs != '\0';
    }
    assert_same(ours, "");
}

Test(report, has_the_vendors_tables_for_ascend_profiles)
{
    for (size_t i = 0; i < 3; i++) {
        const char *level = ARGS("cnn_level0", "cnn_level1", "qwen3_level2")[i];
        const char *profile = sample(text("profiles/ascend/%s_ascend_pt", level));

        RUN_OK("hputrace-query", "report", "--to", "none", "-o", scratch("report"), profile);
        assert_like_the_vendors(profile, "step_trace_time.csv", 0.15);
        if (i > 0)
            assert_like_the_vendors(profile, "op_statistic.csv", 0.0071);
    }
}

Test(report, batches_by_cause_add_up_to_latency_by_size)
{
    const char *trace = scratch("trace.bin");

    RUN_OK("hputrace-mockup", "--output", trace, "--iops", "8");

    yajl_val sizes = QUERY("--file", trace, "latency", "--batch-size", "--unit", "cycles");
    yajl_val causes = QUERY("--file", trace, "batches", "--by", "cause", "--unit", "cycles");
    int64_t sum = 0;

    cr_assert_gt(row_count(causes), 1);
    for (size_t row = 0; row < row_count(causes); row++) {
        size_t size = find_row(sizes, "batch_size", scalar_text(cell(causes, row, "batch_size")));

        cr_assert_eq(cell_int(causes, row, "count"),
                     cell_int(sizes, size, scalar_text(cell(causes, row, "cause"))));
        sum += cell_int(causes, row, "sum");
    }
    cr_assert_eq(sum, total_int(sizes, "sum"));
}

Test(report, takes_bubbles_out_of_each_devices_stage)
{
    static const char kernels[] =
        "Step Id,Device_id,Name,Type,Accelerator Core,Start Time(us),Duration(us)\n"
        "1,0,mm,MatMul,AI_CORE,100,30\n"
        "1,0,hcom_receive_1,hcom_receive_,HCCL,120,25\n"
        "1,0,add,Add,AI_VECTOR_CORE,150,10\n"
        "1,1,mm,MatMul,AI_CORE,100,7.5\n";

    RUN_OK("hputrace-query", "report", "--to", "none", "-o", scratch("report"),
           write_file("kernel_details.csv", kernels, strlen(kernels)));
    assert_same(strchr(read_file(scratch("report/step_trace_time.csv"), NULL), '\n'),
                "\n0,1,40,15,10,25,5,35,25,0,\n1,1,7.5,0,0,0,0,7.5,0,0,\n");
    assert_same(strchr(read_file(scratch("report/op_statistic.csv"), NULL), '\n'),
                "\n0,MatMul,AI_CORE,1,30,30,30,30,75\n0,Add,AI_VECTOR_CORE,1,10,10,10,10,25\n"
                "1,MatMul,AI_CORE,1,7.5,7.5,7.5,7.5,100\n");
}
