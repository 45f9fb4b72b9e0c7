/* The analysis of traces that the board's RTL wrote, against that harness's own account. */
#include <signal.h>

#include "base/buf.h"
#include "tests/support/rtl.h"

SUITE(rtl_traces);

#define COLLISION "add-then-17-copies"

static bool is_ipip(const struct rtl_run *run)
{
    return strcmp(rtl_fact(run, "mode"), "ipip") == 0;
}

static const char *timeout_of(const struct rtl_run *run)
{
    return text("--batch-timeout=%s", rtl_fact(run, "batch_timeout"));
}

static yajl_val advice_of(yajl_val answer)
{
    return member(member(answer, "sections"), "advice");
}

static void assert_spans_are_exact(const char *folder)
{
    DAEMON(NULL);
    for (const struct rtl_run *run = rtl_runs(folder); run->name; run++) {
        yajl_val truth = member(run->truth, "iops");

        RUN_OK("hputrace-feed", "-q", "--stream", run->name, timeout_of(run), run->trace);

        yajl_val iops = QUERY("--stream", run->name, "iops");
        cr_assert_eq(row_count(iops), truth->u.array.len, "%s", run->name);
        for (size_t i = 0; i < row_count(iops); i++)
            cr_assert_str_eq(scalar_text(cell(iops, i, "span")),
                             scalar_text(member(truth->u.array.values[i], "span")), "%s, IOp %zu",
                             run->name, i);
        if (!is_ipip(run))
            assert_same(warning_codes(iops), strcmp(run->name, COLLISION) ? "" : "sync-collision");
        else
            cr_assert_null(
                strstr(column_text(advice_of(QUERY("--stream", run->name, "explain")), "verified"),
                       "true"));
    }
}

Test(rtl_traces, every_span_is_exact_and_no_ipip_run_gets_verified_advice)
{
    assert_spans_are_exact(RTL_FOLDER);
}

Test(rtl_traces, so_too_for_upstreams_programs)
{
    assert_spans_are_exact(sample("rtl"));
}

static void assert_is_read_as_ipip(const char *stream)
{
    yajl_val explained = QUERY("--stream", stream, "explain");

    assert_same(warning_codes(QUERY("--stream", stream, "iops")), "ipip");
    assert_same(scalar_text(member(member(explained, "totals"), "pbs_mode")), "ipip");
    cr_assert_eq(total_int(explained, "timeouts") + total_int(explained, "batches"), 0);
    cr_assert_eq(row_count(advice_of(explained)), 0);
    assert_contains(RUN("hputrace-tune", "whatif", "--stream", stream)->err, "ran in IPIP");
    RUN_OK("hputrace-tune", "whatif", "--stream", stream, "--params=v80");
    cr_assert_eq(row_count(QUERY("--stream", stream, "batches", "--by", "cause")), 0);
}

Test(rtl_traces, the_long_ipip_runs_are_recognised_and_the_next_run_is_not_taken_for_one)
{
    const char *folder = sample("rtl");

    DAEMON(NULL);
    RUN_OK("hputrace-feed", "-q", "--stream=div", rtl_run(folder, "div-w8-ipip").trace);
    RUN_OK("hputrace-feed", "-q", "--stream=add", rtl_run(folder, "add-w64-ipip").trace);
    assert_is_read_as_ipip("div");
    assert_is_read_as_ipip("add");
    RUN_OK("hputrace-feed", "-q", "--stream=div", rtl_run(folder, "div-w8").trace);
    assert_column(QUERY("--stream=div", "iops"), "timeouts", "0 44");
}

Test(rtl_traces, a_declared_mode_settles_what_a_chain_cannot_show)
{
    const char *chain = rtl_run(RTL_FOLDER, "chain").trace;
    struct process *daemon = DAEMON(NULL);

    assert_contains(warning_codes(QUERY("--file", chain, "explain")), "unknown-pbs-mode");
    assert_column(advice_of(QUERY("--file", chain, "explain", "--pbs-mode=bpip")), "verified",
                  "true true true true true");
    RUN_OK("hputrace-feed", "-q", "--stream=s", "--pbs-mode=ipip",
           rtl_run(RTL_FOLDER, "chain-ipip").trace);
    succeeded(stop(daemon, SIGTERM));
    DAEMON(NULL);
    assert_is_read_as_ipip("s");
    cr_assert_eq(total_int(QUERY("iops", "--pbs-mode=auto"), "timeouts"), 5);
}

/* Its second PBS is given a pe_reserved, in each format that has one besides the RTL's own. */
Test(rtl_traces, ipip_is_recognised_in_b16_and_json)
{
    enum { RECORD = 16 };
    const char *program = rtl_run(RTL_FOLDER, "chain").program;
    struct hpu_buf json = {0};
    size_t size, retires = 0;

    RUN_OK("hputrace-mockup", "--program", program, "--iops=1", "--output", scratch("run.bin"));

    uint8_t *bytes = (uint8_t *)read_file(scratch("run.bin"), &size);
    for (uint8_t *record = bytes; record < bytes + size; record += RECORD) {
        static const char *const commands[] = {"None", "RdUnlock", "Retire", "Refill", "Issue"};
        uint32_t word, time;

        memcpy(&word, record + 8, sizeof word);
        memcpy(&time, record + 12, sizeof time);
        record[0] = record[3] == 2 && word >> 30 == 3 && ++retires == 2 ? 21 : 0;
        hpu_buf_printf(&json,
                       "{\"pe_reserved\":%d,\"state\":{\"vld\":true,\"cmd\":\"%s\",\"sync_id\":%d},"
                       "\"insn_hex\":%u,\"timestamp\":%u}\n",
                       record[0], commands[record[3]], record[7], word, time);
    }
    DAEMON(NULL);
    RUN_OK("hputrace-feed", "-q", "--stream=b16", write_file("ipip.bin", bytes, size));
    RUN_OK("hputrace-feed", "-q", "--stream=json", write_file("ipip.json", json.data, json.size));
    hpu_buf_fini(&json);
    assert_is_read_as_ipip("b16");
    assert_is_read_as_ipip("json");
}

Test(rtl_traces, a_collision_is_named_with_its_iops)
{
    const char *trace = rtl_run(sample("rtl"), COLLISION).trace;
    yajl_val stuck = QUERY("--file", trace, "inflight");
    yajl_val incidents = QUERY("--file", trace, "incidents");

    assert_column(incidents, "kind", "sync-collision sync-collision");
    assert_column(incidents, "iop", "16 17");
    assert_column(stuck, "iop", "16 17");
    assert_column(stuck, "stage", "sync-collision sync-collision");
    cr_assert_eq(warning_count(stuck, "sync-collision"), 2);
    assert_contains(RUN_OK("hputrace-query", "--file", trace, "iops")->err,
                    "IOp 16 entered the pool while IOp 0 was still in it");
}
