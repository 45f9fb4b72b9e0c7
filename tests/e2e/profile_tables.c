/* Ascend, QNN and mantis profiles of our own making, through hputrace-query --file. */
#include "base/file.h"
#include "tests/support/profiles.h"

SUITE(profile_tables);

#define HEADER "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us)\n"
#define MATMUL "3,mm,MatMul,AI_CORE,1736408883704643.212\t,1234.5\n"
#define REDUCE "3,hcom_0,hcom_,HCCL,1736408883704644.001\t,1.234\n"
#define FIELDS "name type category start duration step"
#define CLEAN                                                                                      \
    "hcom_0 hcom_ HCCL 1736408883704644001 1234 3; mm MatMul AI_CORE 1736408883704643212 1234500 " \
    "3"

Test(profile_tables, a_table_saved_by_a_spreadsheet_gives_the_clean_result)
{
    static const char *const forms[] = {
        HEADER MATMUL REDUCE,
        "\xef\xbb\xbf" HEADER "\n" MATMUL ",,,,,\n" HEADER REDUCE,
        "sep=;\r\nKernels;;\r\n\r\nSTEP ID;name;TYPE;accelerator core;Start Time (µs);Duration "
        "(us)\r\n"
        "3;hcom_0;hcom_;HCCL;'1736408883704644.001\t';1,234\r\n"
        "3;mm;MatMul;AI_CORE;1736408883704643,212;1.234,5\r\n",
        "Task Duration(us)\tOP Type\tOp Name\tTask Type\tShapes\tTask Start Time(us)\tStep Id\r"
        "1 234.5\tMatMul\tmm\tAI_CORE\t'1,2;\n''3'''\t1,736,408,883,704,643.212\t3.0\r"
        "1.234\thcom_\thcom_0\tHCCL\t\t1736408883704644.001\t3",
        "Step Id,Name,Type,Accelerator Core,Start Time（us）,Duration（us）\n"
        "3,mm,MatMul,AI_CORE,1736408883704643.212,'1,234.50'\n"
        "３,hcom_0,hcom_,HCCL,1736408883704644.001,１.２３４\n",
    };

    for (size_t i = 0; i < HPU_COUNT(forms); i++)
        assert_same(spans_in(forms[i], FIELDS, ""), CLEAN);
}

Test(profile_tables, a_bad_row_costs_only_itself)
{
    assert_same(spans_in(HEADER MATMUL "3,x,X,AI_CORE,5,#N/A\n" REDUCE, FIELDS, "invalid-row"),
                CLEAN);
    assert_same(spans_in(HEADER MATMUL "3,x,X,AI_CORE,5,1,5\n" REDUCE, FIELDS, "invalid-row"),
                CLEAN);
    assert_same(spans_in(HEADER MATMUL REDUCE "3,x,X,AI_CORE,17364", FIELDS, "truncated"), CLEAN);
    assert_contains(
        hpu_buf_text(&read_string("title\r\n" HEADER "\r\n3,x,X,AI_CORE,5,-1\r\n")->notes),
        "row 4 is left out: its Duration(us), \"-1\"");
}

Test(profile_tables, starts_that_a_spreadsheet_rounded_are_not_used)
{
    assert_same(
        spans_in(HEADER "3,mm,MatMul,AI_CORE,1.73641E+15,2.5\n", "start duration", "rounded-start"),
        "null 2500");
}

Test(profile_tables, what_is_ambiguous_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"Name;Accelerator Core;Start Time(us);Duration(us)\nmm;AI_CORE;17;1.234\n",
         "row 2: in its Duration(us), \"1.234\", the separator could mark decimals or thousands"},
        {"Name,Accelerator Core,Start Time(us)\n", "row 1: no column is named Duration(us)"},
        {"Name,Accelerator Core,Start Time(us),Duration(us),name\n", "two columns are named Name"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct process *run =
            RUN("hputrace-query", "summary", "--file", write_json("k.csv", cases[i][0]));

        cr_assert_eq(run->status, 1);
        assert_contains(run->err, "k.csv: ");
        assert_contains(run->err, cases[i][1]);
    }
}

Test(profile_tables, a_directory_counts_each_kernel_once)
{
    cr_assert_eq(hpu_file_make_directories(scratch("run/ASCEND_PROFILER_OUTPUT"), 0700), 0);
    assert_contains(RUN("hputrace-query", "summary", "--file", scratch("run"))->err,
                    "neither kernel_details.csv nor trace_view.json");

    write_json("run/ASCEND_PROFILER_OUTPUT/trace_view.json",
               "[{'ph':'X','name':'ProfilerStep#3','pid':1,'ts':'1736408883704600','dur':2000},"
               "{'ph':'X','name':'mm','pid':8,'ts':'1736408883704643.212','dur':1234.5},"
               "{'ph':'M','name':'process_name','pid':8,'args':{'name':'Ascend Hardware'}}");
    assert_same(spans_text(scratch("run"), "name type step", "truncated"),
                "mm null 3; ProfilerStep#3 null 3");

    write_json("run/ASCEND_PROFILER_OUTPUT/kernel_details.csv", HEADER MATMUL REDUCE);
    assert_same(spans_text(scratch("run"), "name type step", "truncated files-read"),
                "hcom_0 hcom_ 3; mm MatMul 3; ProfilerStep#3 null 3");
    assert_column(QUERY("steps", "--file", scratch("run"), "--unit", "ns"), "preparing", "43212");
}

Test(profile_tables, a_kernels_track_is_its_device_and_stream)
{
    assert_same(spans_in("Device_id,Stream ID,Name,Accelerator Core,Start Time(us),Duration(us)\n"
                         "0,2,a,AI_CORE,1,1\n1,N/A,b,HCCL,2,1\n1,4294967295,c,HCCL,3,1\n",
                         "track", ""),
                "device 0 / stream 2; device 1; device 1");
}

#define EVENTS \
    "Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier\n"
#define INFERENCE(cycles, us)                                                  \
    "0,BACKEND,4,COUNT,BACKEND,ROOT,Number of HVX threads used\n"              \
    "0,BACKEND,1007,CYCLES,BACKEND,ROOT,Accelerator (execute) time (cycles)\n" \
    "0,NODE," cycles ",CYCLES,BACKEND,SUB-EVENT,Input OpId_2 (cycles)\n"       \
    "0,NODE,3,CYCLES,BACKEND,SUB-EVENT,Add:OpId_5 (cycles)\n"                  \
    "0,NODE,4,CYCLES,BACKEND,SUB-EVENT,Add:OpId_6 (cycles)\n"                  \
    "0,BACKEND," us ",US,BACKEND,ROOT,Accelerator (execute) time\n"            \
    "0,EXECUTE,900,US,BACKEND,ROOT,QNN (execute) time\n"

Test(profile_tables, qnn_events_are_operators_and_inferences)
{
    assert_same(spans_in(EVENTS "0,UNKNOWN,451,US,BACKEND,SUB-EVENT,VTCM Allocation\n" INFERENCE(
                             "'1,000'", "20"),
                         "name duration step detail latency", ""),
                "Input 1000 null op_id=2 null; Add:OpId_5 3 null op_id=5 null; "
                "Add:OpId_6 4 null op_id=6 null; model null null null 20000");
    assert_same(spans_in(EVENTS INFERENCE("1000", "20") EVENTS INFERENCE("9", "10"), "step latency",
                         "cycles-differ"),
                "0 null; 0 null; 0 null; 0 20000; 1 null; 1 null; 1 null; 1 10000");
}

Test(profile_tables, qnn_layers_keep_their_other_fields)
{
    assert_same(spans_in("{'layers':{'conv':{'shape':[1, [2]],'latency':7,'name':'conv','op':'C'},"
                         "'odd':{'macs':1},'pad':{'latency':0}},'latency':5.4000005}",
                         "name duration detail latency", "invalid-layer"),
                "conv 7 shape=[1,[2]], op=C null; pad 0 null null; model null null 5400001");
    assert_same(
        spans_in("{'latency':1,'layers':{'a':{'latency':7},'b':{'latency':1", "name", "truncated"),
        "a; model");
}

#define RUN_OF(name, durations)                                                                   \
    "'" name "':{'name':'" name "','nodes':{'key':{'passes':{'bPrepare':{'durations':[" durations \
    "]}},'node_type':'Bone'}}}"

Test(profile_tables, each_mantis_run_is_a_stream_and_the_last_is_the_default)
{
    const char *path =
        write_json("rig.json", "{" RUN_OF("one", "2,null") "," RUN_OF("two", "0.0011,8.4e-07") "}");

    assert_same(spans_text(path, "name type category start duration", "several-runs"),
                "key Bone bPrepare null 1100000; key Bone bPrepare null 840");

    start_daemon(NULL);
    RUN_OK("hputrace-feed", path);
    assert_column(QUERY("summary", "--unit", "ns"), "sum", "1100840");

    yajl_val first = QUERY("summary", "--stream", "rig.one", "--unit", "ns");
    assert_column(first, "sum", "2000000000");
    assert_same(warning_codes(first), "invalid-duration");
    assert_column(QUERY("summary", "--file", path, "--stream", "rig.json.one", "--unit", "ns"),
                  "sum", "2000000000");
}
