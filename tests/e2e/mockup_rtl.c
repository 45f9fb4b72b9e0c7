/* The board's model against what the board's RTL did. */
#include <math.h>
#include <zstd.h>

#include "base/alloc.h"
#include "tests/support/feeding.h"
#include "tests/support/rtl.h"

SUITE(mockup_rtl);

static size_t length_of(const struct rtl_run *run, const char *list)
{
    return member(run->truth, list)->u.array.len;
}

static yajl_val item_of(const struct rtl_run *run, const char *list, size_t index, const char *key)
{
    return member(member(run->truth, list)->u.array.values[index], key);
}

/* Into scratch("trace"), with the harness's settings. */
static struct process *replay(const struct rtl_run *run, const char *format)
{
    const bool queued = YAJL_IS_TRUE(member(run->truth, "queued"));
    const long long iteration = YAJL_GET_INTEGER(member(run->truth, "min_iteration_cycles"));

    return RUN("hputrace-mockup", "--params=v80", "--program", run->program,
               text("--iops=%zu", length_of(run, "iops")), queued ? "--queued" : "--gap=20000",
               "--flush", rtl_fact(run, "flush"), "--batch-timeout", rtl_fact(run, "batch_timeout"),
               text("--set=batch_floor=%lld", 878 * iteration), "--first-cycle",
               scalar_text(item_of(run, "iops", 0, "first_refill")), "--output", scratch("trace"),
               "--output-format", format, strcmp(format, "m") == 0 ? "--ground-truth" : NULL);
}

Test(mockup_rtl, without_pbs_it_writes_the_rtls_bytes)
{
    for (const char *const *name = ARGS("no-pbs", "no-pbs-queued"); *name; name++) {
        const struct rtl_run run = rtl_run(RTL_FOLDER, *name);
        char *expected = keep(hpu_alloc(HPU_MIB, 1), free);
        size_t packed_size, size;
        const char *packed = read_file(run.trace, &packed_size);

        succeeded(replay(&run, "p28"));

        const char *written = read_file(scratch("trace"), &size);
        cr_assert_eq(ZSTD_decompress(expected, HPU_MIB, packed, packed_size), size, "%s", *name);
        cr_assert(size > 20000 && memcmp(written, expected, size) == 0, "%s", *name);
    }
}

static void assert_true_batches(const struct rtl_run *run, struct events events)
{
    size_t count = 0;
    bool timed_out = false;

    for (const struct hpu_event *event = events.at; event < events.at + events.count; event++) {
        timed_out |= event->kind == HPU_TIMEOUT;
        if (event->kind != HPU_BATCH_START)
            continue;

        const unsigned size = event->word & UINT16_MAX;
        const char *cause = timed_out ? "timeout" : size == 12 ? "full" : "flush";
        cr_assert_lt(count, length_of(run, "batches"), "%s", run->name);
        assert_same(text("%s, batch %zu: %u %s", run->name, count, size, cause),
                    text("%s, batch %zu: %s %s", run->name, count,
                         scalar_text(item_of(run, "batches", count, "size")),
                         scalar_text(item_of(run, "batches", count, "cause"))));
        count++;
        timed_out = false;
    }
    cr_assert_eq(count, length_of(run, "batches"), "%s", run->name);
}

static void hold_against(const char *folder, size_t least_runs)
{
    size_t count = 0, close = 0;

    for (const struct rtl_run *run = rtl_runs(folder); run->name; run++) {
        if (strcmp(rtl_fact(run, "mode"), "bpip") != 0)
            continue;

        const size_t syncs = (size_t)YAJL_GET_INTEGER(member(run->truth, "syncs_issued"));
        cr_assert_eq(replay(run, "m")->status, syncs < length_of(run, "iops"), "%s", run->name);

        const struct events events = read_path(scratch("trace"))->events;
        const double span = (double)(events.at[events.count - 1].time - events.at[0].time);
        const double error = fabs(span / YAJL_GET_DOUBLE(member(run->truth, "span")) - 1);
        assert_true_batches(run, events);
        cr_assert_leq(error, 0.007, "%s is %.2f%% off", run->name, 100 * error);
        count++;
        close += error <= 0.0005;
    }
    cr_assert_geq(count, least_runs);
    cr_assert_gt(2 * close, count, "the median is over 0.05%%");
}

Test(mockup_rtl, made_up_programs_get_the_rtls_batches_and_spans)
{
    hold_against(RTL_FOLDER, 12);
}

Test(mockup_rtl, upstreams_programs_get_the_rtls_batches_and_spans)
{
    hold_against(sample("rtl"), 38);
}

/* The sync_id of each SYNC that issued, and how many other events came before it. */
static const char *syncs_in(const char *path)
{
    const struct events events = read_path(path)->events;
    const char *list = "";

    for (size_t i = 0; i < events.count; i++)
        if (events.at[i].kind == HPU_ISSUE && hpu_insn_unit(events.at[i].word) == HPU_UNIT_SYNC)
            list = text("%s%u@%zu ", list, events.at[i].sync_id, i);
    return text("%sof %zu", list, events.count);
}

Test(mockup_rtl, a_collision_loses_the_syncs_that_the_rtl_loses)
{
    const struct rtl_run run = rtl_run(sample("rtl"), "add-then-17-copies");

    cr_assert_eq(replay(&run, "p28")->status, 1);
    assert_same(syncs_in(scratch("trace")), syncs_in(run.trace));
}

/* One slow IOp, and then some that overtake it. */
static struct process *overtake(unsigned iops, const char *params, bool endless)
{
    const char *source = "LD R0 @0\nPBS R1 R0 PbsNone\nST @1 R1\n";

    for (unsigned i = 1; i < iops; i++)
        source = text("%sSYNC\nLD R2 @2\nST @3 R2\n", source);
    return RUN("hputrace-mockup", "--params", params, "--queued", "--rate=max", "--program",
               write_file("p.asm", source, strlen(source)), "--output", scratch("trace"),
               endless ? NULL : text("--iops=%u", iops));
}

Test(mockup_rtl, a_collision_is_named_and_fails_the_run)
{
    succeeded(overtake(16, "v80", false));
    succeeded(overtake(17, "v80_published", false));
    for (int endless = 0; endless < 2; endless++) {
        const struct process *mockup = overtake(17, "v80", endless);

        cr_assert_eq(mockup->status, 1);
        assert_contains(mockup->err, "SYNC collision: IOp 16 entered the pool while IOp 0 was");
    }
}
