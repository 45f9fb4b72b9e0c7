/* Chrome traces of our own making, through hputrace-query --file. */
#include "tests/support/profiles.h"

SUITE(profile_chrome);

/* clang-format off */
#define EVENT(ph, name, ts, rest) "{'ph':'" ph "','name':'" name "','ts':" #ts rest "}"
#define X(name, ts, dur, rest) EVENT("X", name, ts, ",'dur':" #dur rest)
#define B(name, ts) EVENT("B", name, ts, "")
#define E(name, ts) EVENT("E", name, ts, "")
#define META(what, where, name) "{'ph':'M','name':'" what "'" where ",'args':{'name':'" name "'}}"
#define THREE X("a", 0, 10, "") "," X("b", 1, 2, "") "," X("c", 4, 3, "")

Test(profile_chrome, every_wrapping_gives_the_same_spans)
{
    static const char *const forms[][2] = {
        {"[" THREE "]", ""},
        {"[" THREE ",]", ""},
        {"[" THREE ",{}]", ""},
        {"[" THREE, "truncated"},
        {"[" THREE ",\n", "truncated"},
        {"[" THREE ",{'ph':'X','name':'d','ts':8,'dur':1", "truncated"},
        {"\xef\xbb\xbf{'meta':{'ph':1},'traceEvents':[" THREE "],'displayTimeUnit':'ns'}", ""},
        {"{'traceEvents':[" THREE ",{'ph':'X','na", "truncated"},
        {X("c", 4, 3, "") "\n" X("a", 0, 10, "") "\n" X("b", 1, 2, "") "\n", ""},
    };

    for (size_t i = 0; i < HPU_COUNT(forms); i++)
        assert_same(spans_in(forms[i][0], "name self depth", forms[i][1]),
                    "b 2000 1; c 3000 1; a 5000 0");
}

Test(profile_chrome, epoch_times_keep_every_nanosecond)
{
    assert_same(spans_in("[" X("a", "1704161511420306.491", 0.001, "") ","
                         X("b", 1704161511420306.492, 12.7705, "") ","
                         X("c", 1.704161511420406493e15, 1e-3, "") "]",
                         "start duration depth", ""),
                "1704161511420306491 1 0; 1704161511420306492 12771 0; 1704161511420406493 1 0");
    assert_same(spans_in("{'traceEvents':[" X("a", 1.001, 1, "") "],"
                         "'baseTimeNanoseconds':1700000000000000001}",
                         "start", ""),
                "1700000000000001002");
}

Test(profile_chrome, tracks_take_names_that_come_last)
{
    assert_same(spans_in("[" X("a", 0, 1, ",'pid':4376751100,'tid':-1,'cat':'c'") ","
                         X("b", 0, 2, ",'pid':'Spans','tid':'stream 7'") ","
                         X("c", 0, 3, ",'pid':4376751100,'tid':2") ","
                         META("process_name", ",'pid':4376751100", "app") ","
                         META("thread_name", ",'pid':4376751100,'tid':-1", "pool") ","
                         META("thread_name", ",'pid':4376751100,'tid':2", "pool") "]",
                         "name category track", ""),
                "a c app / pool (4376751100:-1); b null Spans / stream 7; c null app / pool");
}

Test(profile_chrome, unbalanced_ends_cost_only_themselves)
{
    const char *surplus = write_json("surplus", "[" E("z", 0) "," B("a", 1) "," E("z", 2) ","
                                     E("a", 5) "," E("", 6) "]");

    assert_same(spans_text(surplus, "name duration", "unmatched-end"), "a 4000");
    cr_assert_eq(warning_count(QUERY("summary", "--file", surplus), "unmatched-end"), 3);
    assert_contains(RUN_OK("hputrace-query", "top", "--file", surplus)->err, "(3 in all)");
    assert_same(spans_in("[" B("a", 0) "," B("lost", 1) "," E("a", 5) "," B("b", 6) "]",
                         "name duration", "unmatched-begin"),
                "a 5000");
    assert_same(spans_in("[" B("a", 0) "," B("b", 1) "," E("done", 2) "," E("", 5) "]",
                         "name duration", ""),
                "b 1000; a 5000");
}

Test(profile_chrome, spans_that_cross_are_siblings)
{
    assert_same(spans_in("[" X("p", 0, 20, "") "," X("a", 0, 10, "") "," X("b", 5, 10, "") "]",
                         "name self depth", "overlap"),
                "a 10000 1; b 10000 1; p 5000 0");
}

Test(profile_chrome, of_equal_spans_the_writers_habit_tells_the_parent)
{
    assert_same(spans_in("[" X("outer", 0, 5, "") "," X("inner", 0, 5, "") "]", "name self", ""),
                "inner 5000; outer 0");
    assert_same(spans_in("[" X("leaf", 1, 1, "") "," X("inner", 0, 5, "") ","
                         X("outer", 0, 5, "") "]",
                         "name self", ""),
                "leaf 1000; inner 4000; outer 0");
    assert_same(spans_in("[" B("outer", 0) "," B("inner", 0) "," E("", 5) "," E("", 5) "]",
                         "name self", ""),
                "inner 5000; outer 0");
}

Test(profile_chrome, asynchronous_spans_nest_only_within_their_id)
{
    assert_same(spans_in("[" X("host", 0, 9, "") ","
                         EVENT("b", "in", 2, ",'id':1") "," EVENT("e", "in", 3, ",'id':1") ","
                         EVENT("b", "out", 1, ",'id':1") "," EVENT("e", "out", 6, ",'id':1") ","
                         EVENT("b", "out", 4, ",'id':'0x2'") ","
                         EVENT("e", "out", 8, ",'id':'0x2'") "]",
                         "name self depth", ""),
                "in 1000 1; out 4000 0; out 4000 0; host 9000 0");
}

Test(profile_chrome, a_bad_event_costs_at_most_itself)
{
    static const char *const cases[][3] = {
        {X("C:\\dir", 2, 1, ""), "bad-escape", "a; C:\\dir; z"},
        {X("caf\xe9", 2, 1, ""), "bad-name", "a; caf\xef\xbf\xbd; z"},
        {X("two\nlines", 2, 1, ""), "", "a; two\nlines; z"},
        {X("C:\\", 2, 1, ""), "malformed", "a; z"},
        {X("say 'hi", 2, 1, ""), "malformed", "a; z"},
        {X("n", 2, -5, ""), "invalid-event", "a; z"},
        {X("n", "soon", 1, ""), "invalid-event", "a; z"},
        {X("n", 9223372036854775, 9, ""), "invalid-event", "a; z"},
        {EVENT("X", "n", 2, ""), "unmatched-begin", "a; z"},
        {"17", "invalid-event", "a; z"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++)
        assert_same(spans_in(text("[" X("a", 0, 1, "") ",%s," X("z", 4, 1, "") "]", cases[i][0]),
                             "name", cases[i][1]),
                    cases[i][2]);
}

Test(profile_chrome, summary_tracks_are_not_work)
{
    const char *path = write_json(
        "trace", "[" X("Total cost", 0, 5, ",'tid':1") "," X("work", 5, 1, ",'tid':1") ","
        X("Total work", 0, 1, ",'tid':2") "," X("all", 0, 9, ",'cat':'Trace','tid':1") ","
        X("Free", 0, 3, ",'pid':7") "," META("process_name", ",'pid':7", "Overlap Analysis") "]");

    assert_column(QUERY("summary", "--file", path), "name", "Total cost work");
}

#define ON_GPU(category, stream, link) \
    ",'pid':0,'tid':" #stream ",'cat':'" category "','args':{'correlation':" #link "}"
#define LAUNCH(ts, link) X("launch", ts, 1, ",'args':{'correlation':" #link "}")

Test(profile_chrome, a_kernel_belongs_to_the_step_that_launched_it)
{
    const char *path = write_json(
        "trace",
        "[" X("ProfilerStep#1", 0, 10, "") "," X("ProfilerStep#2", 10, 20, "") ","
        LAUNCH(1, 7) "," LAUNCH(2, 8) "," X("gemm", 11, 6, ON_GPU("kernel", 1, 7)) ","
        X("ncclKernel_AllReduce", 12, 2, ON_GPU("kernel", 1, 8)) ","
        X("relu", 20, 3, ON_GPU("kernel", 1, 9)) ","
        X("ProfilerStep#1", 11, 6, ON_GPU("gpu_user_annotation", 1, 0)) "]");
    yajl_val steps = QUERY("steps", "--file", path, "--unit", "ns");

    assert_column(steps, "duration", "17000 13000");
    assert_column(steps, "computing", "6000 3000");
    assert_column(steps, "overlapped", "2000 0");
    assert_contains(spans_text(path, "name self depth step", "overlap"), "gemm 6000 0 1;");
}

Test(profile_chrome, an_ascend_task_follows_its_arrow)
{
    yajl_val steps = QUERY(
        "steps", "--unit", "ns", "--file",
        write_json("trace",
                   "[" X("ProfilerStep#1", 0, 10, "") "," X("ProfilerStep#2", 10, 20, "") ","
                   EVENT("s", "torch_to_npu", 3, ",'cat':'async_npu','id':12000") ","
                   X("MatMul", 12, 4, ",'pid':8") "," X("Add", 17, 1, ",'pid':8") ","
                   X("wait", 18, 5, ",'pid':8,'args':{'Task Type':'EVENT_WAIT'}") ","
                   X("hcom_allReduce__1", 19, 2, ",'pid':9") ","
                   META("process_name", ",'pid':8", "Ascend Hardware") ","
                   META("process_name", ",'pid':9", "HCCL") "]"));

    assert_column(steps, "computing", "4000 1000");
    assert_column(steps, "communication", "0 2000");
}
