/* Profiles as they really come: each file of tests/cases, and others of its kind. */
#include <signal.h>

#include "clients/lib/hputrace.h"
#include "tests/support/profiles.h"
#include "tests/support/tmux.h"

SUITE(profile_cases);

/* Events are joined from literals, by macros. NOLINTBEGIN(bugprone-suspicious-missing-comma) */
/* clang-format off */
#define CASE(name) "tests/cases/" name
#define ASK(path, ...) QUERY("--file", path, "--unit", "us", __VA_ARGS__)
#define EVENT(ph, name, ts, rest) "{'ph':'" ph "','name':'" name "','ts':" #ts rest "}"
#define X(name, ts, dur, rest) EVENT("X", name, ts, ",'dur':" #dur rest)
#define ASYNC(ph, name, id, ts) EVENT(ph, name, ts, ",'id':" #id)
#define PROCESS(pid, name) "{'ph':'M','name':'process_name','pid':" #pid ",'args':{'name':'" name "'}}"
#define THREAD(pid, tid, name) "{'ph':'M','name':'thread_name','pid':" #pid ",'tid':" #tid ",'args':{'name':'" name "'}}"
#define ON(pid, tid) ",'pid':" #pid ",'tid':" #tid
#define KERNEL(pid, tid) ",'cat':'kernel'" ON(pid, tid)
#define FRAME ",'cat':'python_function'"
#define TABLE "Device_id,Op Name,Task Type,Task Start Time(us),Task Duration(us)\n"
#define QNN "Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier\n"

/* The columns' figures, row by row: "a 1; b 2". */
static const char *figures(yajl_val answer, const char *columns)
{
    const char *out = "";

    for (size_t row = 0; row < row_count(answer); row++) {
        for (const char *at = columns; *at; at += *at == ' ') {
            const int length = (int)strcspn(at, " ");
            yajl_val value = cell(answer, row, text("%.*s", length, at));

            out = text("%s%s%s", out, at > columns ? " " : row ? "; " : "",
                       YAJL_IS_NUMBER(value) ? text("%g", YAJL_GET_DOUBLE(value)) : scalar_text(value));
            at += length;
        }
    }
    return out;
}

#define assert_rows(answer, columns, expected) assert_same(figures(answer, columns), expected)

/* Writes a file below scratch, with its folders. */
static const char *put(const char *name, const char *content)
{
    RUN_OK("sh", "-c", "mkdir -p \"$(dirname \"$0\")\"", scratch(name));
    return write_json(name, content);
}

static const char *messages(const char *path, const char *command)
{
    return RUN_OK("hputrace-query", "--file", path, command)->err;
}

Test(profile_cases, waits_do_not_compute_however_they_are_spelt)
{
    assert_rows(ASK(CASE("ascend-wait-computes.json"), "steps"), "computing overlapped not_overlapped", "10 0 90");
    for (const char *const *type = ARGS("NOTIFY_WAIT_SQE", "Notify_Record", "notifywait", "Write Value", "Event Wait", "Memcpy", "RDMASend", "PCIE_DMA_SQE"); *type; type++)
        assert_rows(ASK(put("t.json", text("[" PROCESS(1, "Ascend Hardware") ","
                                           X("EventBatchedMatmul", 0, 10, ON(1, 1) ",'args':{'Task Type':'AI_CORE'}") ","
                                           X("BatchedMatmul", 10, 10, ON(1, 1)) ","
                                           X("task", 20, 30, ON(1, 2) ",'args':{'task_type':'%s'}") ","
                                           X("%s", 50, 30, ON(1, 2)) "]", *type, *type)), "steps"), "computing", "20");
}

Test(profile_cases, a_task_under_two_processes_counts_once)
{
    assert_rows(ASK(CASE("ascend-copy-twice"), "top"), "name self", "hcom_allReduce__2_0_1 50; SDMA 40; gemm 10");
    assert_rows(ASK(put("t.json", "[" PROCESS(1, "Ascend Hardware") "," PROCESS(2, "Communication") ","
                                  X("hcom_allGather_1", 0, 9, ON(1, 1)) "," X("hcom_allGather_1", 0, 9, ON(2, 1)) "]"), "top"), "count self", "1 9");
}

Test(profile_cases, a_run_in_two_forms_counts_once)
{
    assert_rows(ASK(CASE("msprof-doubled"), "top"), "name count sum", "mm 1 20; add 1 10");
    assert_rows(ASK(CASE("jax-doubled"), "top"), "name count sum", "fusion 1 40; copy 1 10");
    assert_contains(messages(CASE("jax-doubled"), "top"), "passed over perfetto_trace.json.gz: the same run");
    assert_contains(messages(CASE("jax-doubled"), "top"), "read node1.trace.json.gz");

    RUN_OK("gzip", "-k", put("copies/a.json", "[" X("a", 0, 5, "") "," X("b", 5, 1, "") "]"));
    put("copies/renamed.json", "{'traceEvents':[" X("b", 5, 1, "") "," X("a", 0, 5, "") "]}");
    put("copies/other.json", "[" X("a", 0, 7, "") "]");
    assert_rows(ASK(scratch("copies"), "top"), "name count sum", "a 2 12; b 1 1");
}

Test(profile_cases, slices_are_parts_of_one_run_and_older_exports_are_passed_over)
{
#define EXPORTS "all/PROF_000001_1_A/mindstudio_profiler_output/"
    put(EXPORTS "op_summary_slice_0_20250102030405.csv", TABLE "0,mm,AI_CORE,0,20\n");
    put(EXPORTS "op_summary_slice_1_20250102030406.csv", TABLE "0,add,AI_CORE,30,10\n");
    put(EXPORTS "op_summary_slice_1_20250101000000.csv", TABLE "0,add,AI_CORE,30,11\n");
    put(EXPORTS "msprof_slice_0_20250102030401.json", "[" PROCESS(1, "Ascend Hardware") "," EVENT("B", "host", 0, ON(2, 2)) "]");
    put(EXPORTS "msprof_slice_1_20250102030402.json", "[" X("mm", 0, 20, ON(1, 1)) "," EVENT("E", "host", 5, ON(2, 2)) "]");
    put(EXPORTS "msprof_tx_20250102030402.json", "[" X("host", 0, 5, "") "]");
    put("all/PROF_000001_1_A/device_0/summary/op_summary_0_1.csv", TABLE "0,mm,AI_CORE,0,20\n");
    assert_rows(ASK(scratch("all"), "top"), "name count sum", "mm 1 20; add 1 10; host 1 5");
    assert_rows(ASK(scratch(EXPORTS), "steps"), "duration computing", "40 30");
    assert_contains(messages(scratch(EXPORTS), "top"), "20250101000000.csv: an older export");

    put("all/PROF_000001_1_B/mindstudio_profiler_output/op_summary_20250102030405.csv", TABLE "1,mm,AI_CORE,0,25\n");

    yajl_val both = ASK(scratch("all"), "steps");
    assert_rows(both, "device computing", "0 30; 1 25");
    cr_assert_eq(total_real(both, "total_time"), 40);
}

Test(profile_cases, vendors_folders_are_searched)
{
    assert_rows(ASK(CASE("msprof-parent"), "top"), "name sum", "mm 20; add 10");
    for (int rank = 2; rank <= 10; rank += 8) {
        put(text("job/w%d_ascend_pt/profiler_info_%d.json", rank, rank), "{}");
        put(text("job/w%d_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv", rank), text(TABLE "0,mm,AI_CORE,0,%d\n", rank));
        put(text("job/w%d_ascend_pt/PROF_1/mindstudio_profiler_output/op_summary_1.csv", rank), TABLE "0,mm,AI_CORE,0,99\n");
    }
    put("job/old/t.json", "[" X("mm", 0, 99, "") "]");
    RUN_OK("ln", "-s", ".", scratch("job/profile"));
    assert_rows(ASK(scratch("job"), "summary", "--by", "rank"), "rank sum", "2 2; 10 10");
    assert_contains(messages(scratch("job"), "top"), "old/: not a profiler's folder");

    put("logs/plugins/profile/2025_01_02_03_04_05/a.trace.json", "[" X("f", 0, 3, "") "]");
    put("logs/plugins/profile/2025_01_02_03_04_05/b.trace.json", "[" X("f", 0, 3, "") "]");
    assert_rows(ASK(scratch("logs"), "summary", "--by", "rank"), "rank sum", "0 3; 1 3");
}

Test(profile_cases, steps_come_from_step_num)
{
    assert_rows(ASK(CASE("jax-steps.json"), "steps"), "step duration", "0 80; 1 80");

    const char *path = put("t.json", "[" PROCESS(2, "/device:GPU:1") "," THREAD(2, 1, "Stream #7(Compute)") "," THREAD(2, 2, "Steps") "," THREAD(2, 3, "XLA Ops") ","
                           EVENT("B", "train", 0, ",'args':{'step_num':4}") "," EVENT("E", "train", 50, "") ","
                           X("fusion", 10, 20, ON(2, 1)) "," X("fusion", 10, 20, ON(2, 3)) "," X("4", 10, 20, ON(2, 2) ",'args':{'step_num':4}") "]");
    assert_rows(ASK(path, "steps"), "step device duration computing", "4 1 50 20");
    assert_rows(ASK(path, "top"), "name count", "fusion 1");
}

Test(profile_cases, ranks_run_at_the_same_time)
{
    yajl_val answer = ASK(CASE("ranks"), "steps");

    assert_rows(answer, "step rank duration slowest_rank slowest_by", "1 0 100 null 0; 1 1 100 null 0");
    cr_assert_eq(total_real(answer, "total_time"), 100);
    cr_assert_eq(total_int(answer, "batches"), 1);
}

Test(profile_cases, unknown_collectives_can_be_named)
{
    const char *path = put("t.json", "[" X("gemm", 0, 60, KERNEL(0, 7)) "," X("void acme::shuffle<8>()", 20, 80, KERNEL(0, 9)) "]");

    assert_rows(ASK(CASE("custom-collective.json"), "steps"), "computing communication overlapped", "60 80 40");
    assert_rows(ASK(path, "steps"), "computing communication", "100 0");
    for (const char *const *pattern = ARGS("*shuffle*", "acme::*", "shuffle"); *pattern; pattern++)
        assert_rows(ASK(path, "steps", "--communication", *pattern), "computing communication overlapped", "60 80 40");
    assert_same(warning_codes(ASK(path, "steps", "--communication", "none*")), "no-match");
    start_daemon(NULL);
    RUN_OK("hputrace-feed", "--communication", "acme::*", path);
    assert_rows(QUERY("steps", "--unit", "us"), "computing communication", "60 80");
}

Test(profile_cases, a_warm_up_hides_a_regression_until_it_is_left_out)
{
#define GATE "compare", CASE("qnn-warmup/before.csv"), CASE("qnn-warmup/after.csv"), "--fail-above", "10%"
    cr_assert_gt(warning_count(QUERY(GATE), "warm-up"), 0);
    for (const char *const *option = ARGS("--warmup=1", "--step=1..", "--step=2"); *option; option++) {
        const struct process *gate = RUN("hputrace-query", GATE, *option, "--format", "json");

        cr_assert_eq(gate->status, 3);
        assert_rows(parse_json(gate->out), "stream ratio", "after 1.5; before 1");
        assert_same(warning_codes(parse_json(gate->out)), "");
    }
    cr_assert_eq(RUN("hputrace-query", GATE, "--warmup", "4")->status, 1, "nothing is left to judge");
    cr_assert_eq(RUN("hputrace-query", GATE, "--step", "3..1")->status, 2);
}

Test(profile_cases, graphs_are_models_of_their_own)
{
    yajl_val answer = ASK(CASE("qnn-two-graphs.csv"), "top");

    assert_rows(answer, "model name sum", "prefill mm 9e+06; decode mm 1e+06");
    assert_rows(member(member(answer, "sections"), "models"), "model latency", "prefill 9000; decode 1000");

#define RUNS(last) QNN "EXECUTE,900,US,NETRUN,ROOT,Graph 0: a\nEXECUTE,500,US,NETRUN,ROOT,Graph 0: a\n" \
                       "EXECUTE,90,US,NETRUN,ROOT,Graph 1: b\nEXECUTE," #last ",US,NETRUN,ROOT,Graph 1: b\n"
    const struct process *gate = RUN("hputrace-query", "compare", put("x.csv", RUNS(10)), put("y.csv", RUNS(20)),
                                     "--warmup", "1", "--fail-above", "10%", "--format", "json");
    cr_assert_eq(gate->status, 3);
    assert_rows(parse_json(gate->out), "track total", "a 500; a 500; b 10; b 20");
}

Test(profile_cases, operators_may_be_timed)
{
    assert_rows(ASK(CASE("qnn-us-operators.csv"), "top"), "name sum", "conv1 500; relu1 250");
    assert_rows(ASK(put("both.csv", QNN "FINALIZE,7,US,BACKEND,SUB-EVENT,stage\nEXECUTE,2,US,BACKEND,SUB-EVENT,c:OpId_1 (us)\n"
                                    "EXECUTE,900,CYCLES,BACKEND,SUB-EVENT,c:OpId_1 (cycles)\n"), "top"), "name sum", "c 900");
}

Test(profile_cases, overlap_is_the_same_for_every_kind_of_span)
{
    yajl_val async = ASK(CASE("async-cross.json"), "top"), paired = ASK(CASE("named-ends-cross.json"), "top");

    assert_rows(async, "name self", "auth 40; load 30; request 20");
    assert_same(warning_codes(async), "overlap");
    assert_rows(paired, "name sum", "decode 95; read 10");
    assert_same(warning_codes(paired), "overlap");
    assert_same(warning_codes(ASK(CASE("kernel-overlap.json"), "top")), "overlap");
    assert_same(warning_codes(ASK(put("rounded.json", "[" X("a", 0, 5, KERNEL(0, 7)) "," X("b", 4, 5, KERNEL(0, 7)) "," X("c", 0, 9, KERNEL(0, 8)) "]"), "top")), "");
}

/* Complete events are the model. Times are few, so that many coincide. */
Test(profile_cases, random_spans_nest_alike_in_every_form)
{
    for (unsigned seed = 1; seed <= 40; seed++) {
        const char *forms[3] = {"", "", ""};
        unsigned state = seed;

        for (int i = 0; i < 6; i++) {
            const int start = rand_r(&state) % 4 * 10, end = start + 10 * (1 + rand_r(&state) % 6);
            const char *id = text("%d-%d", start, end);

            if (strstr(forms[0], id))
                continue;
            forms[0] = text("%s{'ph':'X','name':'%s','ts':%d,'dur':%d}\n", forms[0], id, start, end - start);
            for (int form = 1; form < 3; form++)
                forms[form] = text("%s{'ph':'%c','id':1,'name':'%s','ts':%d}\n{'ph':'%c','id':1,'name':'%s','ts':%d}\n",
                                   forms[form], " Bb"[form], id, start, " Ee"[form], id, end);
        }

        yajl_val model = ASK(put("t.json", forms[0]), "top", "--sort", "name");
        for (int form = 1; form < 3; form++) {
            yajl_val answer = ASK(put("t.json", forms[form]), "top", "--sort", "name");

            assert_rows(answer, "name sum self", figures(model, "name sum self"));
            assert_same(warning_codes(answer), warning_codes(model));
        }
    }
}

Test(profile_cases, a_profilers_own_frames_cross_without_a_warning)
{
    assert_same(warning_codes(ASK(put("t.json", "[" X("torch/profiler/profiler.py(7): step", 0, 10, FRAME) ","
                                      X("ProfilerStep#1", 5, 100, ",'cat':'user_annotation'") ","
                                      X("train.py(3): step", 100, 10, FRAME) "]"), "top")), "");
    assert_same(warning_codes(ASK(put("t.json", "[" X("a.py(1): f", 0, 10, FRAME) "," X("a.py(2): g", 5, 10, FRAME) "]"), "top")), "overlap");
}

Test(profile_cases, a_category_may_be_a_list)
{
    assert_rows(ASK(CASE("multi-category.json"), "top", "--category", "devtools.timeline"), "name", "Compile; Layout");
    assert_rows(ASK(CASE("multi-category.json"), "top", "--exclude-category", "v8"), "name", "Layout");
    assert_rows(ASK(CASE("multi-category.json"), "spans", "--category", "devtools"), "name", "");
}

Test(profile_cases, one_bad_escape_makes_the_string_literal)
{
    assert_rows(ASK(CASE("windows-path.json"), "top"), "name", "shop\\net\\model.py(12): forward");
}

Test(profile_cases, arguments_give_details_and_types)
{
    const char *events = "";

    assert_rows(ASK(CASE("args-dropped.json"), "top", "--details"), "detail", "big.h");
    /* Enough alike that most are read through a stencil. */
    for (int i = 0; i < 300; i++)
        events = text("%s{'ph':'X','name':'n','ts':%d,'dur':1,'args':{'op_name':'%s','detail':'d%d','Input Dims':[[2,%d],[]]}}\n",
                      events, i, i % 3 ? "Conv" : "Relu", i, 3 + i % 2);

    const char *path = put("t.json", events);
    assert_rows(ASK(path, "summary", "--by", "type"), "type count", "Conv 200; Relu 100");
    assert_rows(ASK(path, "spans", "--since", "@298000"), "detail", "d298; d299");
    assert_rows(ASK(path, "summary", "--by", "type", "--type-from", "Input Dims"), "type count", "[[2, 3], []] 150; [[2, 4], []] 150");
    assert_same(warning_codes(ASK(path, "top", "--type-from", "absent")), "no-match");
    assert_rows(ASK(CASE("msprof-parent"), "summary", "--by", "type", "--type-from", "OP State"), "type sum", "static 30");
}

Test(profile_cases, an_empty_answer_says_why)
{
    assert_contains(messages(CASE("empty-answer.json"), "top"), "samples of the stack are not read");
    assert_contains(messages(CASE("args-dropped.json"), "steps"), "neither steps nor device tasks");
    assert_contains(messages(CASE("jax-steps.json"), "summary"), "no span is work");
    for (const char *const *option = ARGS("--name=Sour", "--name-like=our*", "--since=@999999", "--rank=1", "--min-avg=1s"); *option; option++)
        assert_same(warning_codes(ASK(CASE("args-dropped.json"), "top", *option)), "empty");
}

Test(profile_cases, names_match_by_pattern)
{
    const char *path = put("t.json", "[" X("ncclA", 0, 3, "") "," X("ncclB", 3, 2, "") "," X("n*", 5, 1, "") "," X("ProfilerStep#1", 0, 9, "") "]");

    assert_rows(ASK(path, "top", "--name-like", "nccl*"), "name", "ncclA; ncclB");
    assert_rows(ASK(path, "top", "--name", "n*"), "name", "n*");
    assert_rows(ASK(path, "top", "--name-like", "*"), "name", "ncclA; ncclB; n*");
    assert_rows(ASK(path, "top", "--name-like", "ProfilerStep*"), "sum", "9");
    assert_rows(QUERY("compare", path, path, "--name-like", "nccl[B]", "--unit", "us"), "total", "2; 2");
}

Test(profile_cases, repeated_names_and_further_runs_draw_a_warning)
{
    const char *content = "[" X("a", 0, 1, "") "]";

    assert_same(warning_codes(QUERY("compare", put("x/run_a/m.json", content), put("y/run_a/m.json", content), "--pattern", "run_")), "repeated-name");
    assert_contains(messages(put("rig.json", "{'one':{'name':'one','nodes':{}},'two':{'name':'two','nodes':{}}}"), "top"), "2 runs");
}

Test(profile_cases, folded_stacks_follow_chains_and_crossed_siblings)
{
    const char *chains = put("chains.json", "[" ASYNC("b", "A", 1, 0) "," ASYNC("b", "B", 2, 10) "," ASYNC("b", "b", 2, 20) "," ASYNC("e", "b", 2, 30) ","
                             ASYNC("b", "a", 1, 40) "," ASYNC("e", "a", 1, 50) "," ASYNC("e", "B", 2, 70) "," ASYNC("e", "A", 1, 100) "]");
    const char *crossed = put("crossed.json", "[" X("A", 0, 50, "") "," X("B", 40, 60, "") "," X("b", 42, 3, "") "," X("a", 10, 5, "") "]");

    assert_same(RUN_OK("hputrace-query", "export", "--file", chains, "--to", "folded", "-o", "-")->out,
                " (async);A 90000\n (async);A;a 10000\n (async);B 50000\n (async);B;b 10000\n");
    assert_same(RUN_OK("hputrace-query", "export", "--file", crossed, "--to", "folded", "-o", "-")->out,
                "A 45000\nA;a 5000\nB 57000\nB;b 3000\n");
}

Test(profile_cases, long_names_are_shortened_on_a_terminal_and_still_differ)
{
    const char *events = "";

    for (const char *const *kind = ARGS("Add", "Mul", "Div"); *kind; kind++)
        for (int bits = 32; bits <= 64; bits += 32)
            events = text("%s" X("void kernel<%0200d, %sFunctor, %0150d, int%d, %0150d>", 0, 1, ",'tid':'%s%d'") "\n", events, 0, *kind, 0, bits, 0, *kind, bits);

    const char *path = put("t.json", events);
    cr_assert_gt(strlen(RUN_OK("hputrace-query", "--file", path, "top")->out), 6 * 500, "a pipe gets all");
    tmux_run(130, 40, text("hputrace-query --file '%s' top", path));

    const char *screen = tmux_await("[exit 0]");
    for (const char *const *part = ARGS("void kernel<", "AddFunctor", "MulFunctor", "DivFunctor", "int32", "int64"); *part; part++)
        assert_contains(screen, *part);
    cr_assert_null(strstr(screen, text("%070d", 0)));
}

/* Rank r's step s takes 100 + 10 * ((r + s) % 3) + r us, and has a kernel on each of two devices. */
static const char *write_rank(const char *name, int rank, const char *head, int first_step)
{
    const char *events = "";

    for (int step = first_step; step < first_step + 2; step++)
        events = text("%s{'ph':'X','name':'ProfilerStep#%d','pid':500,'ts':%d,'dur':%d},"
                      "{'ph':'X','name':'k','ts':%d,'dur':%d" KERNEL(0, 7) "},{'ph':'X','name':'k','ts':%d,'dur':%d" KERNEL(1, 7) "},",
                      events, step, 200 * step, 100 + 10 * ((rank + step) % 3) + rank, 200 * step, 10 * step, 200 * step, 1 + rank);
    return put(name, text("{'traceEvents':[%s{}]%s}", events, head));
}

static void check_ranks(void)
{
    yajl_val steps = QUERY("steps", "--unit", "us");

    assert_column(steps, "rank", "0 0 1 1 2 2 0 0 1 1 2 2");
    assert_column(steps, "device", "0 1 0 1 0 1 0 1 0 1 0 1");
    assert_rows(steps, "computing", "10; 1; 10; 2; 10; 3; 20; 1; 20; 2; 20; 3");
    assert_rows(steps, "duration", "110; 110; 121; 121; 102; 102; 120; 120; 101; 101; 112; 112");
    assert_column(steps, "slowest_rank", "1 1 1 1 1 1 0 0 0 0 0 0");
    cr_assert_eq(cell_real(steps, 0, "slowest_by"), 19);
    cr_assert_eq(total_real(steps, "total_time"), 320);
    cr_assert_eq(total_int(steps, "batches"), 2);
    assert_rows(QUERY("summary", "--by", "rank", "--unit", "us"), "rank sum", "0 32; 1 34; 2 36");
    assert_rows(QUERY("top", "--rank", "2", "--device", "1", "--unit", "us"), "sum", "6");
}

static void feed_ranks(void)
{
    RUN_OK("hputrace-feed", "--stream", "job", write_rank("job/rank9.json", 2, ",'distributedInfo':{'rank':2}", 1));
    RUN_OK("hputrace-feed", "--stream", "job", write_rank("job/trace-RANK_00.json", 0, "", 1));
    RUN_OK("hputrace-feed", "--stream", "job", "--rank", "1", write_rank("job/worker1/t.json", 1, "", 1));
}

Test(profile_cases, ranks_are_alike_from_a_folder_from_writers_in_turn_and_after_a_restart)
{
    struct process *daemon = start_daemon(NULL);

    feed_ranks();
    check_ranks();
    assert_rows(QUERY("summary", "--by", "step", "--unit", "us"), "step sum", "1 36; 2 66");
    assert_rows(QUERY("summary", "--by", "rank", "--warmup", "1", "--unit", "us"), "sum", "21; 22; 23");
    RUN_OK("hputrace-query", "export", "--to", "capture", "-o", scratch("job.hpuc"));
    RUN_OK("hputrace-query", "export", "--to", "chrome", "-o", scratch("job.json"));
    assert_contains(RUN_OK("hputrace-query", "export", "--to", "folded", "--step", "2", "-o", "-")->out, "rank 2;0 / 7;k 20000\n");
    assert_contains(RUN_OK("hputrace-query", "sql", "SELECT sum(self) FROM spans WHERE rank = 1 AND device = 1")->out, "4000");
    assert_rows(ASK(scratch("job.json"), "summary", "--by", "rank"), "rank sum", "0 32; 1 34; 2 36");
    RUN_OK("hputrace-query", "report", "--warmup", "1", "--communication", "k", "-o", scratch("report"));
    RUN_OK("hputrace-query", "prune", "job");
    succeeded(stop(daemon, SIGTERM));
    start_daemon(NULL);
    check_ranks();
    for (const char *const *input = ARGS("job", "job.hpuc"); *input; input++) {
        RUN_OK("hputrace-feed", "--stream", text("from %s", *input), scratch(*input));
        check_ranks();
    }
}

Test(profile_cases, a_live_program_can_give_its_rank)
{
    start_daemon(NULL);
    for (unsigned rank = 0; rank < 2; rank++) {
        struct hputrace *trace = hputrace_new_spans("job");

        cr_assert(hputrace_set(trace, HPUTRACE_RANK, rank) == 0 && hputrace_set_socket(trace, getenv("HPUTRACE_SOCKET")) == 0 && hputrace_open(trace) == 0);
        hputrace_batch_begin_at(trace, 1000);
        hputrace_batch_end_at(trace, 8, 5000 + 2000 * rank);
        cr_assert_eq(hputrace_close(trace), 0);
        hputrace_free(trace);
    }

    yajl_val steps = QUERY("steps", "--unit", "us");
    assert_rows(steps, "rank duration slowest_rank slowest_by", "0 4 1 2; 1 6 1 2");
    cr_assert(total_real(steps, "total_time") == 6 && total_int(steps, "samples") == 16 && total_int(steps, "straggler") == 1);
}

/* The store has only the statistics of what feed_ranks sends. */
Test(profile_cases, reads_span_statistics_of_version_2)
{
    RUN_OK("cp", "-r", "tests/fixtures/span-store-2", scratch("data"));
    start_daemon(NULL);
    check_ranks();
}

Test(profile_cases, only_a_run_whose_numbers_start_again_warms_up_again)
{
    write_rank("job/rank0.1.json", 0, "", 1);
    write_rank("job/rank0.2.json", 0, "", 5);
    write_rank("job/rank0.3.json", 1, "", 1);
    assert_column(ASK(scratch("job"), "steps", "--warmup", "1", "--device", "0"), "step", "2 5 6 2");
    /* The file has the second step first, and the first ends last. */
    assert_rows(ASK(put("k.csv", "Step Id," TABLE "8,0,b,AI_CORE,5,1\n7,0,a,AI_CORE,0,50\n"), "top", "--warmup", "1"), "name", "b");
    assert_same(warning_codes(ASK(CASE("args-dropped.json"), "top", "--warmup", "1")), "no-steps");
}

Test(profile_cases, steps_have_bubbles_and_sums_that_do_not_wrap)
{
#define HUGE_STEP(n) X("ProfilerStep#" #n, 0, 9000000000000000, ",'tid':" #n)
    yajl_val huge = ASK(put("t.json", "[" HUGE_STEP(1) "," HUGE_STEP(2) "," HUGE_STEP(3) "]"), "steps");

    assert_same(scalar_text(member(member(huge, "totals"), "duration")), "null");
    assert_same(warning_codes(huge), "overflow");
    assert_rows(ASK(put("k.csv", TABLE "0,hcom_receive__1,HCCL,0,7\n0,hcom_send__1,HCCL,7,2\n"), "steps"), "communication bubble", "9 7");
}

Test(profile_cases, the_steps_of_an_hpu_are_iops)
{
    RUN_OK("hputrace-mockup", "--iops", "3", "--output", scratch("t.bin"));

    const char *table = RUN_OK("hputrace-query", "--file", scratch("t.bin"), "steps")->out;
    assert_contains(table, "iops: 3");
    cr_assert(!strstr(table, "batch") && !strstr(table, "epoch") && !strstr(table, "samples"));
    cr_assert_eq(total_int(ASK(scratch("t.bin"), "steps"), "batches"), 3, "scripts keep their keys");
    assert_column(ASK(scratch("t.bin"), "steps", "--warmup", "1"), "step", "1 2");
}
/* NOLINTEND(bugprone-suspicious-missing-comma) */
