/* The gate of compare must not pass on nothing, nor silently on a part. */
#include "clients/lib/writer.h"
#include "proto/span.h"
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
    for (const struct iop *iop = iops; iop < iops + count; iop++) {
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

Test(gate, queued_iops_pair_in_order_of_entry)
{
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "queued", "--iops", "24", "--queued");

    yajl_val iops = QUERY("iops");
    yajl_val pairs =
        member(member(QUERY("compare", "queued", "queued", "--pair", "order"), "sections"), "iops");
    cr_assert_eq(row_count(pairs), 48);
    for (size_t i = 0; i < 24; i++)
        cr_assert_eq(cell_int(pairs, 2 * i + 1, "total"), cell_int(iops, i, "span"));
}

Test(gate, a_part_draws_a_warning_and_fails_under_strict)
{
    start_daemon(NULL);
    IOPS("both", {.cycles = 100, 1, "x"}, {.cycles = 100, 2, "y"});
    IOPS("one", {.cycles = 100, 1, "x"});
    IOPS("hung", {.cycles = 100, 1, "x"}, {.cycles = 100, 2, "y"}, {.cycles = 100, 1, "x", true});
    SPANS("ab", A(50), B(50));
    SPANS("a", A(50));

    assert_contains(succeeded(GATE("both", "one"))->err, "only in the baseline: 1");
    cr_assert_eq(GATE("both", "one", "--strict")->status, 3);
    cr_assert_eq(GATE("both", "one", "--strict", "--pair", "order")->status, 3);
    cr_assert_eq(RUN("hputrace-query", "compare", "both", "one", "--strict")->status, 3);
    assert_contains(succeeded(GATE("one", "both", "--strict"))->err, "only here: 1");
    succeeded(GATE("ab", "a", "--by", "name"));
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
