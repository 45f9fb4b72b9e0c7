/* Steps, devices and ranks of profiles: files of tests/cases, and others of their kinds. */
#include "base/random.h"
#include "tests/support/profiles.h"

SUITE(profile_steps);

/* Events are joined from literals, by macros. NOLINTBEGIN(bugprone-suspicious-missing-comma) */
/* clang-format off */
#define CASE(name) "tests/cases/" name
#define STEPS(...) QUERY("steps", "--unit", "us", "--file", __VA_ARGS__)
#define X(name, ts, dur, rest) "{'ph':'X','name':'" name "','ts':" #ts ",'dur':" #dur rest "}\n"
#define STEP(number, ts, dur) X("ProfilerStep#" #number, ts, dur, ",'pid':70")
#define LAUNCH(ts, link) X("launch", ts, 1, ",'pid':70,'cat':'cuda_runtime','args':{'correlation':" #link "}")
#define KERNEL(name, ts, dur, link) X(name, ts, dur, ",'pid':0,'tid':7,'cat':'kernel','args':{'correlation':" #link "}")

static void assert_totals(yajl_val answer, const char *names, const char *expected)
{
    const char *found = "";

    for (const char *at = names; *at; at += *at == ' ') {
        const int length = (int)strcspn(at, " ");
        yajl_val value = member(member(answer, "totals"), text("%.*s", length, at));

        found = text("%s%s%s", found, *found ? " " : "", YAJL_IS_NUMBER(value) ? text("%g", YAJL_GET_DOUBLE(value)) : scalar_text(value));
        at += length;
    }
    assert_same(found, expected);
}

static const char *put(const char *name, const char *content)
{
    RUN_OK("sh", "-c", "mkdir -p \"$(dirname \"$0\")\"", scratch(name));
    return write_json(name, content);
}

Test(profile_steps, the_straggler_is_the_rank_that_the_others_wait_for)
{
    yajl_val steps = STEPS(CASE("straggler"));

    assert_totals(steps, "straggler straggler_by straggler_cause straggler_steps compared_steps", "2 500 computing 3 3");
    cr_assert(cell_int(steps, 0, "slowest_rank") == 0 && cell_int(steps, 0, "late_rank") == 2);
    cr_assert_eq(cell_real(steps, 0, "late_by"), 500);
    assert_totals(STEPS(CASE("straggler"), "--by", "epoch"), "straggler", "2");
    assert_totals(STEPS(CASE("straggler"), "--step", "2"), "straggler compared_steps", "2 1");
}

Test(profile_steps, a_rank_that_lacks_a_collective_is_not_late_for_that)
{
    for (int rank = 0; rank < 3; rank++)
        put(text("job/rank%d.json", rank), text(STEP(1, 0, 100) KERNEL("ncclA", 10, 40, 0) "%s", rank == 1 ? "" : KERNEL("ncclB", 50, 40, 0)));
    assert_totals(STEPS(scratch("job")), "straggler", "null");
}

Test(profile_steps, a_task_launched_before_the_profile_is_in_no_step)
{
    yajl_val steps = STEPS(CASE("leftover-kernels.json"));

    cr_assert(cell_real(steps, 0, "computing") == 400 && cell_real(steps, 0, "preparing") == 450);
    assert_totals(steps, "computing free stage", "1200 1200 2400");
    assert_same(warning_codes(steps), "outside-steps");
    /* Copies are left over too, and a task's clock may put it before its launch. */
    assert_totals(STEPS(put("t.json", STEP(1, 0, 100) X("Memcpy", 1, 2, ",'pid':0,'tid':9,'cat':'gpu_memcpy','args':{'correlation':2}")
                                      LAUNCH(20, 9) KERNEL("new", 19, 5, 9) KERNEL("old", 40, 30, 5))), "computing", "5");
}

Test(profile_steps, a_device_is_not_free_while_another_steps_task_runs)
{
    assert_totals(STEPS(CASE("steps-overlap.json")), "free computing stage", "870 4010 4880");
    assert_totals(STEPS(CASE("steps-overlap.json"), "--warmup", "1"), "free computing", "0 3000");
}

Test(profile_steps, a_step_is_not_done_until_its_tasks_are)
{
    yajl_val steps = QUERY("steps", "--unit", "ns", "--details", "--file", CASE("host-ahead.json"));

    assert_column(steps, "duration", "1020000 1000000 1000000 1000000");
    assert_column(steps, "host_duration", "100000 100000 100000 100000");
    assert_totals(STEPS(CASE("host-ahead.json")), "total_time batches_per_second batch_avg", "4020 995.025 1005");
    assert_totals(STEPS(CASE("host-ahead.json"), "--step", "2..3"), "total_time batch_avg duration", "2000 1000 2000");
}

Test(profile_steps, are_the_same_in_our_own_chrome_export)
{
    for (const char *const *path = ARGS(CASE("host-ahead.json"), CASE("leftover-kernels.json"), CASE("stub-step.json"), CASE("steps-overlap.json")); *path; path++) {
        RUN_OK("hputrace-query", "export", "--to=chrome", "--file", *path, "-o", scratch("back.json"));
        assert_same(rows_text(STEPS(scratch("back.json")), ""), rows_text(STEPS(*path), ""));
    }
}

Test(profile_steps, the_gate_judges_a_step_by_its_tasks)
{
#define AHEAD(second_start) STEP(1, 0, 10) LAUNCH(1, 1) KERNEL("k", 5, 100, 1) STEP(2, 10, 10) LAUNCH(11, 2) KERNEL("k", second_start, 100, 2)
    const char *before = put("before.json", AHEAD(105)), *after = put("after.json", AHEAD(125));

    for (const char *const *on = ARGS("--warmup=1", "--step=2"); *on; on++) {
        cr_assert_eq(RUN("hputrace-query", "compare", before, after, *on, "--fail-above", "19%")->status, 3);
        cr_assert_eq(RUN("hputrace-query", "compare", before, after, *on, "--fail-above", "21%")->status, 0);
    }
}

Test(profile_steps, the_gate_cannot_judge_if_every_step_is_a_warm_up)
{
#define ONE_STEP(dur) \
    STEP(1, 0, 900) LAUNCH(1, 1) KERNEL("k", 5, dur, 1) STEP(2, 900, 9) LAUNCH(901, 2)
    const char *before = put("before.json", ONE_STEP(100));
    const char *after = put("after.json", ONE_STEP(500));

    cr_assert_eq(RUN("hputrace-query", "compare", before, after, "--fail-above=5%")->status, 3);
    cr_assert_eq(
        RUN("hputrace-query", "compare", before, after, "--fail-above=5%", "--warmup=1")->status, 1);
}

Test(profile_steps, an_empty_last_step_is_no_batch)
{
    assert_totals(STEPS(CASE("stub-step.json")), "batches batch_avg total_time", "2 5000 10000");
    /* With the profiler's exit in it; without a device; and one whose task starts after its span. */
    assert_totals(STEPS(put("t.json", STEP(1, 0, 50) LAUNCH(1, 1) KERNEL("k", 5, 5, 1) STEP(2, 50, 9) LAUNCH(51, 2))), "batches", "1");
    assert_totals(STEPS(put("t.json", STEP(1, 0, 50) X("mm", 1, 5, ",'pid':70") STEP(2, 50, 9) X("exit", 51, 5, ",'pid':70,'cat':'python_function'"))), "batches", "1");
    assert_totals(STEPS(put("t.json", STEP(1, 0, 50) LAUNCH(1, 1) KERNEL("k", 5, 5, 1) STEP(2, 50, 9) LAUNCH(51, 2) KERNEL("k", 90, 5, 2))), "batches", "2");
    assert_totals(STEPS(put("t.json", STEP(1, 0, 50) STEP(2, 50, 9))), "batches", "2");
}

static void put_run(const char *name, int pid, int second, int work)
{
    put(name, text("{'baseTimeNanoseconds':17900000%02d000000000,'traceEvents':[" X("ProfilerStep#%d", 1, 100, ",'pid':%d") ","
                   "{'ph':'X','name':'k','cat':'kernel','pid':0,'ts':5,'dur':%d}]}", second, second, pid, work));
}

Test(profile_steps, files_that_cover_the_same_time_are_ranks)
{
    assert_totals(STEPS(CASE("unnamed-ranks")), "ranks total_time batches straggler", "2 2000 2 1");
    /* The host's name looks like a rank, and each process is profiled twice. */
    for (int i = 0; i < 6; i++)
        put_run(text("host/worker-3_%d.%d.json", 100 + i / 2, i % 2), 100 + i / 2, i % 2, 10 + i / 2);
    assert_column(QUERY("summary", "--by", "rank", "--unit", "ns", "--file", scratch("host")), "sum", "20000 22000 24000");
    assert_totals(STEPS(scratch("host")), "ranks batches", "3 2");
    put_run("containers/a.json", 100, 1, 10);
    put_run("containers/b.json", 100, 1, 11);
    RUN_OK("gzip", "-k", scratch("containers/b.json"));
    assert_totals(STEPS(scratch("containers")), "ranks batches", "2 1");
}

Test(profile_steps, one_process_on_one_device_has_no_ranks)
{
    for (int i = 0; i < 2; i++) {
        put_run(text("gpu/%d.json", i), 100, i, 10);
        put(text("npu/PROF_%d/op_summary_1.csv", i), text("Device_id,Op Name,Task Type,Task Start Time(us),Task Duration(us)\n3,mm,AI_CORE,%d,5\n", 10 + 100 * i));
    }
    for (const char *const *folder = ARGS("gpu", "npu"); *folder; folder++) {
        assert_column(QUERY("summary", "--by", "rank", "--file", scratch(*folder)), "rank", "null");
        assert_totals(STEPS(scratch(*folder)), "batches", "2");
    }
}

Test(profile_steps, a_kernel_is_told_by_its_name)
{
    static const char *const kinds[][2] = {
        {"multimem_all_reduce_kernel<bf16>", "0 5"}, {"_ZN4vllm26cross_device_reduce_1stageI6__halfEEv", "0 5"},
        {"void tensorrt_llm::twoShotAllReduceKernel<half>", "0 5"}, {"two_shot_reduce_scatter", "0 5"}, {"_Z13ncclDevKernelv", "0 5"},
        {"small_reduce_kernel", "5 0"}, {"SmallGather", "5 0"}, {"triton_poi_fused_add_all_reduce_0", "5 0"},
        {"softmax<WarpAllReduce>", "5 0"}, {"at::native::direct_copy_kernel", "5 0"},
        {"__amd_rocclr_fillBufferAligned", "0 0"}, {"MEMORY_COPY_HOST_TO_DEVICE", "0 0"}, {"CopyDeviceToDevice", "0 0"}};

    assert_totals(STEPS(CASE("named-allreduce.json")), "computing communication", "400 500");
    assert_totals(STEPS(CASE("rocm-copy.json")), "computing", "200");
    assert_totals(STEPS(CASE("mtia.json")), "computing", "650");
    assert_column(STEPS(CASE("mtia.json")), "device", "3");
    for (size_t i = 0; i < HPU_COUNT(kinds); i++)
        assert_totals(STEPS(put("t.json", text(KERNEL("first", 0, 0, 0) KERNEL("%s", 0, 5, 0), kinds[i][0]))), "computing communication", kinds[i][1]);
}

Test(profile_steps, a_task_that_lost_its_start_is_left_out_with_a_warning)
{
    yajl_val steps = STEPS(CASE("zero-time-kernel.json"));

    assert_totals(steps, "stage free", "900 100");
    assert_same(warning_codes(steps), "zero-start");

    const char *path = put("t.json", KERNEL("a", 1790000000000000, 5, 0) KERNEL("b", 0, 7, 0) KERNEL("c", 0, 1790000000000009, 0));
    assert_totals(STEPS(path), "stage", "5");
    assert_column(QUERY("top", "--file", path), "name", "b a");
}

Test(profile_steps, a_report_joins_any_number_of_streams)
{
    const char *table = "Device_id,Step Id,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us)\n1,1,0,add,Add,AI_CORE,5,3\n";

    for (int i = 0; i < 257; i++)
        table = text("%s0,%d,%d,gemm,MatMul,AI_CORE,%d,10\n", table, 1 + i / 200, i, 100 + 20 * i);
    RUN_OK("hputrace-query", "report", "--file", put("kernel_details.csv", table), "-o", scratch("out"));
    assert_contains(read_file(scratch("out/op_statistic.csv"), NULL), "\n0,MatMul,AI_CORE,257,2570,10,10,10,100\n1,Add,AI_CORE,1,3,3,3,3,100\n");
    assert_contains(read_file(scratch("out/step_trace_time.csv"), NULL), "\n0,1,2000,0,0,0,1990,3990,0,0,\n0,2,570,0,0,0,570,1130,0,0,\n1,1,3,");
}

/* Three steps launch tasks that run at any later time, each on a stream of its own. */
Test(profile_steps, random_profiles_match_a_naive_sweep)
{
    enum { TICKS = 1000, TASKS = 40 };

    for (uint64_t seed = 0; seed < 10; seed++) {
        const char *events = STEP(1, 0, 100) STEP(2, 100, 100) STEP(3, 200, 100);
        uint8_t ticks[2][TICKS] = {0};
        uint64_t random = seed << 32;

        for (int i = 0; i < TASKS; i++) {
            const int launch = 7 * i, start = launch + 1 + (int)hpu_random_below(&random, 600);
            const int length = 1 + (int)hpu_random_below(&random, 60), communicates = hpu_random_below(&random, 3) == 0;

            events = text("%s{'ph':'X','name':'launch','pid':70,'ts':%d,'dur':1,'args':{'correlation':%d}}\n"
                          "{'ph':'X','name':'%s','cat':'kernel','pid':%d,'tid':%d,'ts':%d,'dur':%d,'args':{'correlation':%d}}\n",
                          events, launch, i + 1, communicates ? "nccl" : "gemm", i % 2, i, start, length, i + 1);
            for (int tick = start; tick < start + length; tick++)
                ticks[i % 2][tick] |= communicates ? 2 : 1;
        }
        for (int device = 0; device < 2; device++) {
            int counts[4] = {0}, first = 0, end = TICKS;

            while (!ticks[device][first])
                first++;
            while (!ticks[device][end - 1])
                end--;
            for (int tick = first; tick < end; tick++)
                counts[ticks[device][tick]]++;
            assert_totals(STEPS(write_json("t.json", events), "--device", text("%d", device)), "computing not_overlapped overlapped free stage",
                          text("%d %d %d %d %d", counts[1] + counts[3], counts[2], counts[3], counts[0], end - first));
        }
    }
}
/* NOLINTEND(bugprone-suspicious-missing-comma) */
