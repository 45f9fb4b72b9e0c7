/* The gate of compare must not pass on nothing, nor silently on a part. */
#include "base/clock.h"
#include "clients/lib/writer.h"
#include "proto/span.h"
#include "proto/table.h"
#include "tests/support/peer.h"

SUITE(gate);

#define GATE(...) RUN("hputrace-query", "compare", "--fail-above", "2%", __VA_ARGS__)
#define LOAD 0x80000000
#define SYNC 0x40000000

/* An IOp of `loads` loads, one after the other, which take `cycles` each. Its span is 20 more than
 * they take together. */
struct iop {
    uint64_t cycles, loads;
    const char *label;
    bool unfinished;
};

static void send_iops(const char *stream, const struct iop *iops, size_t count)
{
    struct hputrace *writer = open_writer(stream);
    uint64_t time = 0;

#define SEND(...) \
    cr_assert_eq(hputrace_events(writer, &(struct hputrace_event){.time = __VA_ARGS__}, 1), 0)
    for (const struct iop *iop = iops; count > 0; iop++, count--) {
        if (iop->label)
            cr_assert_eq(hputrace_label(writer, iop->label), 0);
        SEND(time += 1000, 0, HPUTRACE_REFILL, HPUTRACE_STALE);
        time += 10;
        for (unsigned i = 0; i < iop->loads; i++) {
            SEND(time, LOAD, HPUTRACE_ISSUE);
            SEND(time += iop->cycles, LOAD, HPUTRACE_RETIRE);
        }
        if (!iop->unfinished)
            SEND(time += 10, SYNC, HPUTRACE_ISSUE);
    }
    cr_assert_eq(hputrace_close(writer), 0);
}
#define IOPS(stream, ...) \
    send_iops(stream, (struct iop[]){__VA_ARGS__}, HPU_COUNT(((struct iop[]){__VA_ARGS__})))

/* The names are 1 for "a" and 2 for "b". */
static void send_spans(const char *stream, enum hpu_record_type type, const struct hpu_span *spans,
                       size_t count)
{
    struct hputrace *writer = hpu_writer_new(stream, type);

    cr_assert(hputrace_set_socket(writer, scratch("socket")) == 0 && hputrace_open(writer) == 0);
    for (uint64_t id = 1; id <= 2; id++)
        cr_assert_eq(
            hpu_writer_mark(writer, &(struct hpu_mark){HPU_MARK_NAME, {&" ab"[id], 1}, .id = id}),
            0);
    cr_assert((!count || hpu_writer_records(writer, spans, count) == 0) &&
              hputrace_close(writer) == 0);
    hputrace_free(writer);
}
#define SPANS_OF(type, stream, ...)                            \
    send_spans(stream, type, (struct hpu_span[]){__VA_ARGS__}, \
               HPU_COUNT(((struct hpu_span[]){__VA_ARGS__})))
#define SPANS(...) SPANS_OF(HPU_RECORD_SPAN, __VA_ARGS__)
/* clang-format off */
#define A(time) {0, time, time, .name = 1}
#define B(time) {0, time, time, .name = 2}
#define INFERENCE(time) {0, time, .role = HPU_SPAN_MODEL}
/* clang-format on */

static void assert_blind(const struct process *run, const char *reason)
{
    cr_assert_eq(run->status, 1, "exit %d for: %s", run->status, reason);
    assert_contains(run->err, reason);
}

Test(gate, an_empty_or_pruned_side_fails_in_every_grouping)
{
    static const char *const groupings[] = {"opcode", "unit", "lut",      "batch-size",
                                            "name",   "type", "category", "track"};

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "full", "--workload", "cmp", "--iops", "2");
    RUN_MOCKUP("--stream", "pruned", "--workload", "cmp", "--iops", "2");
    RUN_OK("hputrace-query", "prune", "pruned");
    send_iops("empty", NULL, 0);

    assert_blind(GATE("full", "empty"), "empty has nothing to pair");
    assert_blind(GATE("empty", "full"), "empty has nothing to pair");
    assert_blind(GATE("full", "full", "empty"), "empty has nothing to pair");
    assert_blind(GATE("full", "empty", "--pair", "order"), "empty has nothing to pair");
    assert_blind(GATE("full", "pruned"), "pruned has nothing to pair");
    for (size_t i = 0; i < HPU_COUNT(groupings); i++) {
        assert_blind(GATE("full", "empty", "--by", groupings[i]), "empty has nothing to pair");
        succeeded(GATE("full", "full", "--by", groupings[i]));
    }
    assert_blind(GATE("full", "full", "--iop", "9"), "judged nothing");
    assert_blind(GATE("full", "full", "--batch-size", "11"), "judged nothing");
    assert_blind(GATE("full", "full", "--type", "none"), "judged nothing");
    RUN_OK("hputrace-query", "compare", "full", "empty");
}

Test(gate, another_dataflow_pairs_only_by_label_or_by_order)
{
    start_daemon(NULL);
    IOPS("before", {.cycles = 100, 1}, {.cycles = 100, 1});
    IOPS("after", {.cycles = 40, 2}, {.cycles = 170, 2});
    IOPS("slower", {.cycles = 200, 1});

    assert_blind(GATE("before", "after"), "--pair order");
    assert_blind(GATE("before", "before", "after"), "judged nothing in after");
    cr_assert_eq(GATE("before", "slower", "after")->status, 3);
    cr_assert_eq(GATE("before", "after", "--pair", "order")->status, 3);
    succeeded(GATE("before", "after", "--pair", "order", "--iop", "0"));
    cr_assert_eq(GATE("before", "after", "--pair", "order", "--by", "unit")->status, 2);

    yajl_val pairs =
        member(member(QUERY("compare", "before", "after", "--pair", "order"), "sections"), "iops");
    assert_column(pairs, "place", "0 0 1 1");
    assert_column(pairs, "total", "120 100 120 360");
}

static yajl_val section(yajl_val answer, const char *name)
{
    return member(member(answer, "sections"), name);
}

Test(gate, a_row_names_the_run_and_the_program_of_its_own_stream)
{
    start_daemon(NULL);
    IOPS("before", {.cycles = 300, 1, "x"}, {.cycles = 100, 1, "x"}, {.cycles = 200, 1, "x"});
    IOPS("after", {.cycles = 50, 3, "y"}, {.cycles = 70, 2, "x"});

    const char *one = scalar_text(cell(QUERY("iops", "--stream", "before"), 0, "fingerprint"));
    const yajl_val after = QUERY("iops", "--stream", "after");
    const char *three = scalar_text(cell(after, 0, "fingerprint")),
               *two = scalar_text(cell(after, 1, "fingerprint"));

    yajl_val rows = section(QUERY("compare", "before", "after", "--pair", "order"), "iops");
    assert_column(rows, "label", "x y x x x x");
    assert_column(rows, "fingerprint", text("%s %s %s %s %s %s", one, three, one, two, one, one));
    assert_column(rows, "iop", "0 0 1 1 2 null");

    rows = section(QUERY("compare", "before", "after"), "iops");
    assert_column(rows, "label", "x x y y");
    assert_column(rows, "fingerprint", text("%s %s %s %s", one, two, three, three));
    assert_column(rows, "iop", "2 1 null 0");
    assert_column(rows, "instructions", "1 2 null 3");
}

Test(gate, queued_iops_pair_in_order_of_entry)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "queued", "--iops", "24", "--queued");

    yajl_val iops = QUERY("iops");
    yajl_val pairs =
        member(member(QUERY("compare", "queued", "queued", "--pair", "order"), "sections"), "iops");
    cr_assert_eq(row_count(pairs), 48);
    for (size_t i = 0; i < 24; i++)
        cr_assert_eq(cell_int(pairs, 2 * i + 1, "total"), cell_int(iops, i, "own"));
}

Test(gate, an_absent_group_fails_unless_that_is_allowed)
{
    start_daemon(NULL);
    IOPS("both", {.cycles = 100, 1, "x"}, {.cycles = 100, 2, "y"});
    IOPS("one", {.cycles = 100, 1, "x"});
    IOPS("slow", {.cycles = 200, 1, "x"});
    IOPS("hung", {.cycles = 100, 1, "x"}, {.cycles = 100, 2, "y"}, {.cycles = 100, 1, "x", true});
    SPANS("ab", A(50), B(50));
    SPANS("a", A(50));

    assert_blind(GATE("both", "one"), "cannot judge y of both: nothing in one pairs with it");
    assert_blind(GATE("both", "both", "one"), "--allow-unjudged");
    assert_blind(GATE("both", "one", "--pair", "order"), "the IOp at place 1");
    assert_contains(succeeded(GATE("both", "one", "--allow-unjudged"))->err,
                    "only in the baseline: 1");
    cr_assert_eq(GATE("both", "slow")->status, 3);
    cr_assert_eq(GATE("both", "one", "slow")->status, 3);
    cr_assert_eq(GATE("both", "one", "--strict", "--allow-unjudged")->status, 3);
    cr_assert_eq(RUN("hputrace-query", "compare", "both", "one", "--allow-unjudged")->status, 2);
    cr_assert_eq(GATE("both", "one", "--strict")->status, 3);
    cr_assert_eq(GATE("both", "one", "--strict", "--pair", "order")->status, 3);
    cr_assert_eq(RUN("hputrace-query", "compare", "both", "one", "--strict")->status, 3);
    assert_contains(succeeded(GATE("one", "both", "--strict"))->err, "only here: 1");
    assert_blind(GATE("ab", "a", "--by", "name"), "cannot judge b of ab");
    succeeded(GATE("ab", "a", "--by", "name", "--allow-unjudged"));
    cr_assert_eq(GATE("ab", "a", "--by", "name", "--strict")->status, 3);

    static const char *const ways[] = {"--pair=kind", "--pair=order", "--by=unit", "--by=type"};
    for (size_t i = 0; i < HPU_COUNT(ways); i++) {
        succeeded(GATE("both", "hung", ways[i], "--on", "max"));
        succeeded(GATE("both", "both", ways[i], "--on", "max", "--strict"));
        succeeded(GATE("both", "hung", ways[i], "--on", "max", "--strict", "--iop", "1"));
        cr_assert_eq(GATE("both", "hung", ways[i], "--on", "max", "--strict")->status, 3);
        cr_assert_eq(
            GATE("both", "hung", ways[i], "--on", "max", "--strict", "--since", "@1")->status, 3);
    }
}

/* Of 200 times, the nth is 100 + n in `even`. In `tail` the slowest three are 900, 901 and 902. */
Test(gate, on_judges_the_tail_that_a_median_hides)
{
    static const char *const figures[][3] = {
        {"p50", "220 220"}, {"p90", "300 300"}, {"p99", "318 920"}, {"max", "320 922"}};
    struct iop even[200], tail[200];

    for (uint64_t i = 0; i < 200; i++) {
        const uint64_t n = 1 + i * 77 % 200;

        even[i] = (struct iop){.cycles = 100 + n, .loads = 1};
        tail[i] = (struct iop){.cycles = n > 197 ? 702 + n : 100 + n, .loads = 1};
    }
    start_daemon(NULL);
    send_iops("even", even, 200);
    send_iops("tail", tail, 200);
    succeeded(GATE("even", "tail"));
    for (size_t i = 0; i < HPU_COUNT(figures); i++) {
        const char *on = figures[i][0];
        const int status = i < 2 ? 0 : 3;

        assert_column(QUERY("compare", "even", "tail", "--on", on), "total", figures[i][1]);
        cr_assert_eq(GATE("even", "tail", "--on", on)->status, status);
        cr_assert_eq(GATE("even", "tail", "--on", on, "--by", "opcode")->status, status);
        cr_assert_eq(GATE("even", "tail", "--on", on, "--by", "type")->status, status);
    }
    assert_column(QUERY("compare", "even", "tail", "--on", "max", "--by", "unit"), "max_delta",
                  "0 602");
    cr_assert_eq(GATE("even", "tail", "--on", "p75")->status, 2);
}

Test(gate, hiding_rows_hides_nothing_from_it)
{
    static const char *const ways[] = {"--pair=kind", "--by=unit", "--by=name"};
    static struct iop iops[40000];

    for (size_t i = 0; i < HPU_COUNT(iops); i++)
        iops[i] = (struct iop){.cycles = 100, .loads = 1};
    start_daemon(NULL);
    send_iops("even", iops, HPU_COUNT(iops));
    iops[HPU_COUNT(iops) - 1].cycles = 900;
    send_iops("late", iops, HPU_COUNT(iops));
    for (size_t i = 0; i < HPU_COUNT(ways); i++)
        cr_expect_eq(GATE("even", "late", ways[i], "--on=max", "--since=@1", "--limit=0")->status,
                     3, "%s", ways[i]);
}

Test(gate, spans_that_cannot_be_judged_fail)
{
    start_daemon(NULL);
    SPANS("a", A(100), A(100));
    SPANS("b", B(900));
    SPANS("short", A(150));
    SPANS("zero", A(0));
    SPANS("huge", A(UINT64_C(1) << 63), A(UINT64_C(1) << 63), B(900));
    SPANS("model", A(10), INFERENCE(20));
    SPANS_OF(HPU_RECORD_CYCLE_SPAN, "cycles", A(900));
    send_spans("empty", HPU_RECORD_SPAN, NULL, 0);

    assert_blind(GATE("a", "empty"), "empty has nothing to pair");
    assert_blind(GATE("a", "b", "--name", "a"), "b has nothing to pair");
    assert_blind(GATE("a", "b", "--by", "name"), "pair by the keys of --by");
    assert_blind(GATE("a", "zero"), "took no time");
    assert_blind(GATE("a", "huge", "--by", "name"), "cannot judge");
    assert_blind(GATE("a", "model"), "cannot judge");
    assert_blind(GATE("a", "cycles"), "--freq-mhz");
    cr_assert_eq(GATE("a", "cycles", "--freq-mhz", "1000")->status, 3);
    cr_assert_eq(GATE("a")->status, 2);
    assert_contains(succeeded(GATE("a", "short"))->err, "fewer spans");
    cr_assert_eq(GATE("a", "short", "--on", "p50")->status, 3);
}

Test(gate, on_judges_a_models_inferences)
{
    start_daemon(NULL);
    SPANS("even", A(5), INFERENCE(60), INFERENCE(60), INFERENCE(60));
    SPANS("uneven", A(5), INFERENCE(40), INFERENCE(100), INFERENCE(40));

    succeeded(GATE("even", "uneven"));
    cr_assert_eq(GATE("even", "uneven", "--on", "max")->status, 3);
    assert_column(QUERY("compare", "even", "uneven", "--on", "p50", "--unit", "ns"), "p50",
                  "60 40");
    assert_column(
        QUERY("compare", "even", "uneven", "--on", "max", "--unit", "ns", "--since", "1h"), "max",
        "60 100");
}

#define CASE(folder, type)                               \
    text("tests/cases/gate/%s/before.%s", folder, type), \
        text("tests/cases/gate/%s/after.%s", folder, type)

/* The answer of a gate that must fail. */
#define REGRESSED(...) regressed(GATE("--format", "json", __VA_ARGS__))
static yajl_val regressed(const struct process *run)
{
    cr_assert_eq(run->status, 3, "exit %d: %s", run->status, run->err);
    return parse_json(run->out);
}

/* DIV goes from 22.6 to 46.4 ms, and its fingerprint changes. */
Test(gate, a_changed_program_never_passes)
{
    const char *before = sample("cases/gate/changed-program/before.bin.zst");
    const char *after = sample("cases/gate/changed-program/after.bin.zst");
    const struct process *gate = GATE(before, after);

    cr_assert_eq(gate->status, 3);
    assert_contains(gate->out, "DIV 8");
    cr_assert_eq(GATE(before, after, "--pair", "order")->status, 3);
    cr_assert_eq(RUN("hputrace-query", "report", before, after, "--fail-above", "2%", "-o",
                     scratch("report"))
                     ->status,
                 3);
    assert_contains(read_file(scratch("report/index.html"), NULL), "DIV 8");
}

/* Five IOps take 5 x 3161.13 us one by one, and end after 15704.94 us when queued. */
Test(gate, iops_that_end_sooner_pass_for_all_that_they_were_queued)
{
    yajl_val answer = QUERY("compare", CASE("queued", "bin"), "--fail-above", "0%", "--unit", "us");

    assert_column(section(answer, "sum"), "total", "15805.65 15704.94");
    assert_column(section(answer, "sum"), "overlaps", "false true");
    cr_assert_lt(cell_real(answer, 1, "ratio"), 1);
    succeeded(GATE(CASE("queued", "bin"), "--pair", "order"));
    succeeded(GATE(CASE("queued", "bin"), "--on", "max"));
}

Test(gate, queued_kinds_are_shown_and_their_sum_is_judged)
{
    static const char *const deltas[] = {"compute_delta", "timeout_delta", "filling_delta",
                                         "starved_delta", "overlap_delta"};

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "alone", "--iops", "12", "--seed", "1");
    RUN_MOCKUP("--stream", "queued", "--iops", "12", "--seed", "1", "--queued");
    RUN_MOCKUP("--stream", "slow", "--iops", "12", "--seed", "1", "--queued", "--freq-mhz", "300");

    yajl_val answer = QUERY("compare", "alone", "queued", "--fail-above", "0%");
    assert_contains(column_text(section(answer, "iops"), "status"), "slower");
    cr_assert_eq(total_int(answer, "judged"), 12);

    int64_t parts = 0;
    for (size_t i = 0; i < HPU_COUNT(deltas); i++)
        parts += cell_int(answer, 1, deltas[i]);
    cr_assert_eq(parts, cell_int(answer, 1, "delta"));

    answer = REGRESSED("alone", "slow");
    assert_column(section(answer, "sum"), "status", "baseline regression");
    cr_assert_null(strstr(column_text(section(answer, "iops"), "status"), "regression"));
    assert_contains(column_text(section(REGRESSED("queued", "slow"), "iops"), "status"),
                    "regression");
    succeeded(GATE("queued", "queued"));
}

Test(gate, a_span_chosen_by_name_counts_with_its_children_and_once)
{
    assert_column(REGRESSED(CASE("named-parent", "json"), "--name", "forward"), "total",
                  "5100 2700");
    assert_column(REGRESSED(CASE("named-parent", "json"), "--name-like", "forw*"), "total",
                  "5100 2700");
    assert_column(REGRESSED(CASE("named-parent", "json"), "--name", "forward,aten::conv2d"),
                  "total", "5100 2700");

    /* a, of 100, holds b, of 60, which holds a, of 20. Then comes a, of 5. */
    start_daemon(NULL);
    SPANS("recursive", {0, 20, 20, .name = 1, .depth = 2}, {0, 60, 40, .name = 2, .depth = 1},
          {0, 100, 40, .name = 1}, A(5));
    assert_column(QUERY("compare", "recursive", "--name", "a", "--unit", "ns"), "total", "105");
    assert_column(QUERY("compare", "recursive", "--name", "b", "--unit", "ns"), "total", "60");

    RUN_OK("hputrace-query", "prune", "--stream=recursive");
    assert_column(QUERY("compare", "recursive", "--name", "b", "--unit", "ns"), "total", "60");
    assert_column(QUERY("compare", "recursive", "--name", "a"), "total", "null");
    SPANS("flat", A(150));
    cr_assert_eq(
        RUN("hputrace-query", "compare", "recursive", "flat", "--name=a", "--fail-above=25%")
            ->status,
        1);
    cr_assert_eq(
        RUN("hputrace-query", "compare", "flat", "recursive", "--name=a", "--fail-above=25%")
            ->status,
        1);
}

Test(gate, longer_steps_fail_though_their_work_is_the_same)
{
    yajl_val answer = REGRESSED(CASE("step-time", "json"));

    assert_column(answer, "ratio", "1 1");
    assert_column(section(answer, "steps"), "time", "1500 1000");
    assert_column(section(answer, "steps"), "status", "regression baseline");
    REGRESSED(CASE("step-time", "json"), "--by", "name");
    REGRESSED(CASE("step-time", "json"), "--on", "p50");
    assert_column(section(REGRESSED(CASE("step-time", "json"), "--warmup", "1"), "steps"), "steps",
                  "2 2");
    succeeded(GATE(CASE("step-time", "json"), "--min-change", "501us"));
    assert_blind(GATE(CASE("step-time", "json"), "--name", "nothing"), "judged nothing");
}

Test(gate, a_growth_below_min_change_is_no_regression)
{
    REGRESSED(CASE("tiny-row", "json"), "--by", "name");
    REGRESSED(CASE("tiny-row", "json"), "--by", "name", "--min-change", "2us");
    RUN_OK("hputrace-query", "compare", CASE("tiny-row", "json"), "--by", "name", "--fail-above",
           "10%", "--min-change", "10us");
    cr_assert_eq(GATE(CASE("tiny-row", "json"), "--min-change", "10")->status, 2);
    cr_assert_eq(GATE(CASE("tiny-row", "json"), "--min-change", "10cycles")->status, 2);

    start_daemon(NULL);
    IOPS("before", {.cycles = 100, 1});
    IOPS("after", {.cycles = 500, 1});
    for (const char *const *by = ARGS("--pair=kind", "--by=unit", "--by=type"); *by; by++) {
        REGRESSED("before", "after", *by, "--min-change", "400cycles");
        REGRESSED("before", "after", *by, "--min-change", "1us", "--freq-mhz", "400");
        succeeded(GATE("before", "after", *by, "--min-change", "401cycles"));
        succeeded(GATE("before", "after", *by, "--min-change", "1001ns", "--freq-mhz", "400"));
    }
}

/* The IOps start at cycles 1000, 2120, 3240 and 4360. */
Test(gate, split_gives_each_iop_to_one_side)
{
    start_daemon(NULL);
    IOPS("s", {.cycles = 100, 1}, {.cycles = 100, 1}, {.cycles = 100, 1}, {.cycles = 300, 1});

    yajl_val answer = REGRESSED("s", "--split", "@4360", "--unit", "cycles");
    assert_column(answer, "stream", "before after");
    assert_column(answer, "runs", "3 1");
    assert_column(answer, "total", "120 320");
    assert_column(QUERY("compare", "--split", "@2121"), "runs", "2 2");
    assert_column(QUERY("compare", "--split", "@3240", "--since", "@1001", "--until", "@3240"),
                  "runs", "1 1");
    REGRESSED("s", "--split", "@4360", "--by", "unit");
    REGRESSED("s", "--split", "@4360", "--type", "LD");
    assert_blind(GATE("s", "--split", "@4361"), "after has nothing to pair");
    cr_assert_eq(GATE("s", "s", "--split", "@4360")->status, 2);
    cr_assert_eq(GATE("s", "--split", "@0")->status, 2);
    cr_assert_eq(RUN("hputrace-query", "report", "s", "--split", "@4360", "--fail-above", "2%",
                     "-o", scratch("report"))
                     ->status,
                 3);
}

Test(gate, split_goes_by_the_time_of_day_or_by_an_age_in_a_file)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--workload", "cmp", "--iops", "3");

    char moment[HPU_TIMESTAMP_SIZE];
    hpu_timestamp(hpu_wall_ns(), moment);
    RUN_MOCKUP("--stream", "s", "--workload", "cmp", "--iops", "2", "--no-flush");
    assert_column(REGRESSED("s", "--split", moment), "runs", "3 2");
    /* The last two of these IOps, of 3.16 ms each, start within 7 ms of the end. */
    assert_column(QUERY("compare", "tests/cases/gate/queued/before.bin", "--split", "7ms"), "runs",
                  "3 2");
}

/* The sum of the later spans is smaller, since they are fewer. */
Test(gate, split_judges_the_average_of_each_name)
{
#define AT(start, time, id) {start, time, time, .name = (id), .flags = HPU_SPAN_HAS_START}
    start_daemon(NULL);
    SPANS("s", AT(0, 10, 1), AT(100, 10, 1), AT(200, 50, 2), AT(300, 15, 1), AT(400, 50, 2));

    yajl_val answer = REGRESSED("s", "--split", "@300", "--unit", "ns");
    assert_column(answer, "name", "a a b b");
    assert_column(answer, "total", "10 15 50 50");
    assert_column(answer, "count", "2 1 1 1");
}

/* Under two parents, flash_attn (5 ms) gives way to three calls of a fallback (10 ms each). */
Test(gate, operators_that_are_new_or_gone_lead_the_changes_and_their_parents_do_not)
{
#define OP(name, ts, dur) "{\"ph\":\"X\",\"name\":\"" name "\",\"ts\":" #ts ",\"dur\":" #dur "}"
    static const char old[] = "[" OP("model", 0, 7000) "," OP("attention", 0, 5100) "," OP(
        "flash_attn", 50, 5000) "," OP("add", 5500, 1000) "]";
    static const char new[] = "[" OP("model", 0, 33000) "," OP("attention", 0, 30100) "," OP(
        "fallback", 50, 10000) "," OP("fallback", 10050, 10000) "," OP("fallback", 20050,
                                                                       10000) "," OP("add", 30500,
                                                                                     2000) "]";
    const char *a = write_file("a.json", old, strlen(old)),
               *b = write_file("b.json", new, strlen(new));
    yajl_val changes = section(QUERY("compare", a, b, "--unit", "us"), "changes");
    yajl_val names = QUERY("compare", a, b, "--by", "name", "--unit", "us");

    assert_column(changes, "name", "fallback fallback flash_attn flash_attn add add");
    assert_column(changes, "status", "absent new baseline absent baseline slower");
    assert_column(changes, "count", "0 3 1 0 1 1");
    assert_column(changes, "self_delta", "0 30000 0 -5000 0 1000");
    assert_column(names, "self_delta", "0 30000 0 -5000 0 1000 0 0 0 0");
    assert_column(names, "delta", "null null 0 null 0 1000 0 25000 0 26000");
}
