/* `history` against a naive model, and what outlives the events. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "daemon/store/summaries.h"
#include "tests/support/naive.h"
#include "tests/support/peer.h"
#include "tests/support/year.h"

SUITE(past);

#define EPOCH_NS (UINT64_C(1735689600) * HPU_SECOND)
#define CYCLE_NS 10000 /* So that an IOp takes seconds, and lies across steps. */
#define MODEL_LIMIT 2048

struct model {
    struct known_iop {
        uint64_t start_ns, end_ns, span, pbs, batches, timeouts, members, timeout_lost;
    } iops[MODEL_LIMIT];
    size_t count;
    uint64_t last_ns, now_ns;
};

static uint64_t field(const char *line, unsigned index)
{
    while (index-- > 0)
        line = strchr(line, ' ') + 1;
    return strtoull(line, NULL, 10);
}

static void learn(struct model *model, struct trace trace)
{
    const struct naive_tables tables = naive_analyse(trace, &hpu_default_params);
    struct known_iop *first = &model->iops[model->count];

    for (const char *line = tables.iops; *line; line = strchr(line, '\n') + 1) {
        const struct hpu_event *event = trace.events;

        while (event->sync_id != field(line, 0))
            event++;

        const uint64_t start_ns = model->now_ns + event->time * CYCLE_NS, span = field(line, 1);
        model->iops[model->count++] = (struct known_iop){.start_ns = start_ns,
                                                         .end_ns = start_ns + span * CYCLE_NS,
                                                         .span = span,
                                                         .pbs = field(line, 4),
                                                         .batches = field(line, 5),
                                                         .timeouts = field(line, 6)};
    }
    for (const char *line = tables.batches; *line; line = strchr(line, '\n') + 1) {
        first[field(line, 0)].members += field(line, 1);
        first[field(line, 0)].timeout_lost += field(line, 6);
    }
}

/* IOps start in order. */
static uint64_t busy_ns(const struct model *model, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t busy = 0;

    for (size_t i = 0; i < model->count; i++) {
        const uint64_t start = HPU_MAX(model->iops[i].start_ns, from_ns);
        const uint64_t end = HPU_MIN(model->iops[i].end_ns, to_ns);

        if (start < end) {
            busy += end - start;
            from_ns = end;
        }
    }
    return busy;
}

static const char *date(uint64_t wall_ns)
{
    char out[32];

    strftime(out, sizeof out, "%FT%TZ", gmtime(&(time_t){(time_t)(wall_ns / HPU_SECOND)}));
    return text("%s", out);
}

static uint64_t check_row(const struct model *model, yajl_val answer, size_t row, uint64_t from_ns,
                          uint64_t to_ns, uint64_t step_ns)
{
    struct known_iop sum = {0};
    uint64_t count = 0, slowest = 0;

    for (size_t i = 0; i < model->count; i++) {
        const struct known_iop *iop = &model->iops[i];

        if (iop->start_ns < from_ns || iop->start_ns >= to_ns)
            continue;
        count++;
        slowest = iop->span > sum.span ? i : slowest;
        sum.span = HPU_MAX(sum.span, iop->span);
        sum.pbs += iop->pbs;
        sum.batches += iop->batches;
        sum.timeouts += iop->timeouts;
        sum.members += iop->members;
        sum.timeout_lost += iop->timeout_lost;
    }

    const char *const *columns =
        ARGS("iops", "pbs", "batches", "timeouts", "timeout_lost", "span_max", "slowest");
    const uint64_t expected[] = {count,    sum.pbs, sum.batches, sum.timeouts, sum.timeout_lost,
                                 sum.span, slowest};
    for (size_t i = 0; i < HPU_COUNT(expected) - (count ? 0 : 2); i++)
        cr_assert_eq(cell_int(answer, row, columns[i]), (int64_t)expected[i],
                     "%s at %s is %" PRId64 ", not %" PRIu64, columns[i], date(from_ns),
                     cell_int(answer, row, columns[i]), expected[i]);
    if (sum.batches > 0)
        cr_assert_float_eq(cell_real(answer, row, "fill"),
                           (double)sum.members / (double)(12 * sum.batches), 1e-6);

    /* From the first event to the last, which is a SYNC. */
    const uint64_t first_ns = HPU_MAX(from_ns, model->iops[0].start_ns);
    const uint64_t last_ns = HPU_MAX(HPU_MIN(to_ns, model->last_ns), first_ns);
    cr_assert_float_eq(cell_real(answer, row, "watched"),
                       (double)(last_ns - first_ns) / (double)step_ns, 1e-6);
    if (first_ns == last_ns) {
        assert_same(scalar_text(cell(answer, row, "busy")), "null");
        return count;
    }

    const double busy = (double)busy_ns(model, from_ns, to_ns) / (double)(last_ns - first_ns);
    cr_assert_float_eq(cell_real(answer, row, "busy"), busy, 1e-6, "busy at %s is %f, not %f",
                       date(from_ns), cell_real(answer, row, "busy"), busy);
    return count;
}

/* Pruned time is exact to its periods, which are minutes here at the coarsest. */
static void check_a_range(const struct model *model, uint64_t *seed, bool pruned)
{
    const uint64_t grain_ns = (pruned ? 60 : 1) * HPU_SECOND;
    const uint64_t grains = (model->now_ns - EPOCH_NS) / grain_ns + 1;
    const uint64_t since_ns = EPOCH_NS + hpu_random_below(seed, grains) / 2 * grain_ns;
    const uint64_t until_ns = since_ns + (1 + hpu_random_below(seed, grains)) * grain_ns;
    const uint64_t step_ns =
        (1 + hpu_random_below(seed, grains / 20 + 1) + grains / 200) * grain_ns;
    yajl_val answer = QUERY("history", "--since", date(since_ns), "--until", date(until_ns),
                            "--step", text("%" PRIu64 "s", step_ns / HPU_SECOND));
    uint64_t count = 0;
    size_t row = 0;

    for (uint64_t at = since_ns - since_ns % step_ns; at < until_ns; at += step_ns)
        count += check_row(model, answer, row++, HPU_MAX(at, since_ns),
                           HPU_MIN(at + step_ns, until_ns), step_ns);
    cr_assert_eq(row_count(answer), row);
    cr_assert_eq(total_int(answer, "iops"), (int64_t)count);
    cr_assert_eq(total_int(QUERY("iops", "--by", "fingerprint", "--since", date(since_ns),
                                 "--until", date(until_ns)),
                           "count"),
                 (int64_t)count);
    cr_assert_eq(warning_count(answer, "pruned") + warning_count(answer, "coarse-step"), 0);
}

static void send_part(struct hputrace *writer, struct trace trace, size_t from, size_t to)
{
    cr_assert_eq(hputrace_events(writer, (struct hputrace_event *)trace.events + from, to - from),
                 0);
    cr_assert_eq(hputrace_flush(writer), 0, "%s", hputrace_error(writer));
}

/* Each mishap falls in the middle of a run, with IOps open. */
Test(past, any_range_and_step_equals_a_naive_model_across_prunes_restarts_and_kills)
{
    struct process *daemon = start_daemon(NULL);
    struct model *model = keep(hpu_alloc(1, sizeof *model), free);
    struct hputrace *writer = open_writer("s");
    uint64_t seed = 13;
    bool pruned = false;

    model->now_ns = EPOCH_NS + 1234567;
    hputrace_params(writer, 1e3 / CYCLE_NS, 0, 0, 0);
    for (unsigned round = 0; round < 60; round++) {
        const struct trace trace = random_trace(&seed, hpu_random(&seed) & 1, 1);
        const size_t cut = hpu_random_below(&seed, trace.count);
        const uint64_t mishap = hpu_random_below(&seed, round < 20 ? 4 : 6);

        learn(model, trace);
        hputrace_break(writer);
        hputrace_clock(writer, 0, model->now_ns, 0);
        send_part(writer, trace, 0, cut);
        if (mishap >= 4) {
            RUN_OK("hputrace-query", "prune", "--stream", "s");
            pruned = true;
        }
        if (mishap < 2 || mishap == 5) {
            stop(daemon, mishap == 0 ? SIGTERM : SIGKILL);
            daemon = start_daemon(NULL);
        }
        send_part(writer, trace, cut, trace.count);
        model->last_ns = model->now_ns + trace.events[trace.count - 1].time * CYCLE_NS;
        model->now_ns = model->last_ns + hpu_random_below(&seed, 100) * HPU_SECOND;
        check_a_range(model, &seed, pruned);
    }
    cr_assert(pruned);
    cr_assert_eq(total_int(QUERY("history"), "iops"), (int64_t)model->count);
}

Test(past, a_year_fits_and_its_spike_can_be_explained)
{
    live_a_year(3, "add", 5);
}

/* The IOps of send_small_iop: number 3 never reaches its SYNC, and a loss follows it. */
static void record_a_stall(struct hputrace *writer)
{
    hputrace_clock(writer, 0, EPOCH_NS, 0);
    for (uint64_t number = 0; number < 3; number++)
        send_small_iop(writer, number, number == 1 ? "one" : NULL);
    hputrace_events(
        writer,
        (struct hputrace_event[]){{.time = 3000, .kind = HPUTRACE_REFILL, .flags = HPUTRACE_STALE},
                                  {.time = 3010, .word = 0x80000000, .kind = HPUTRACE_ISSUE}},
        2);
    hputrace_loss(writer, 7);
    cr_assert_eq(hputrace_close(writer), 0);
}

static void assert_knows_the_stall(void)
{
    yajl_val rows = QUERY("history", "--by", "label", "--step", "1s");

    assert_column(rows, "time", "2025-01-01T00:00:00.000000Z 2025-01-01T00:00:00.000000Z");
    assert_column(rows, "label", "one null");
    assert_column(rows, "iops", "1 3");
    assert_column(rows, "span_max", "500 500");
    assert_column(rows, "lost", "0 7");
    assert_column(QUERY("iops", "--by", "label"), "incomplete", "0 1");
    assert_column(QUERY("events", "--iop", "3"), "timestamp", "3000 3010");
}

Test(past, a_stall_outlives_its_segment_until_the_stream_is_pruned)
{
    DAEMON("--retain-time", "200ms");
    record_a_stall(open_writer("s"));
    EVENTUALLY(row_count(QUERY("iops")) == 0);
    assert_knows_the_stall();

    const char *fingerprint = scalar_text(cell(QUERY("iops", "--iop", "0"), 0, "fingerprint"));
    RUN_OK("hputrace-query", "name", fingerprint, "load");
    assert_column(QUERY("iops", "--by", "label"), "label", "load one null");
    assert_contains(warning_codes(QUERY("history", "--step", "1ms")), "coarse-step");
    assert_contains(warning_codes(QUERY("history", "--threshold", "99")), "pruned");

    RUN_OK("hputrace-query", "prune", "--stream", "s");
    cr_assert_eq(row_count(QUERY("events", "--iop", "3")), 0);
    cr_assert_eq(total_int(QUERY("history"), "iops"), 4);
    RUN_OK("hputrace-query", "delete", "--stream", "s");
    cr_assert_eq(rmdir(scratch("data/streams")), 0, "files are left");
}

static bool has_current_summary(const char *directory, uint64_t number)
{
    struct hpu_summaries summaries = {0};
    struct hpu_stretch stretch = {0};
    struct hpu_codec codec = {0};
    struct hpu_error err;

    hpu_summaries_open(&summaries, directory, number);

    const bool loaded = summaries.count > 0 && hpu_summaries_load(&summaries, summaries.stretches,
                                                                  7, &codec, &stretch, &err) == 0;
    hpu_stretch_fini(&stretch);
    hpu_codec_fini(&codec);
    hpu_summaries_close(&summaries);
    return loaded;
}

/* The stream of the test above, once retention had taken it, and a second that has summaries. Those
 * are replaced, and the records are then spoilt, so only the new ones can answer. The fixture is
 * never made again. */
Test(past, of_version_1_is_read)
{
    RUN_OK("cp", "-r", "tests/fixtures/history-1", scratch("data"));
    start_daemon(NULL);

    yajl_val rows = QUERY("history", "--by", "label", "--until", "2025-01-01T00:00:01Z");
    assert_column(rows, "label", "one null");
    assert_column(rows, "iops", "1 3");
    assert_column(rows, "lost", "0 7");
    assert_column(QUERY("events", "--iop", "3"), "timestamp", "3000 3010");

    const char *replayed = rows_text(QUERY("iops", "--threshold", "5001"), NULL);
    char **paths = segment_paths();
    while (paths[1])
        paths++;

    EVENTUALLY(has_current_summary(scratch("data/streams/0000000001"), 3));

    struct hpu_segment segment;
    struct hpu_error err;
    const int fd = open(*paths, O_WRONLY | O_CLOEXEC);
    cr_assert_eq(hpu_segment_open_path(&segment, hpu_strdup(*paths), UINT64_MAX, &err), 0);
    while (hpu_segment_next(&segment, &err) == HPU_SEGMENT_FRAME)
        if (segment.frame.type == HPU_FRAME_RECORDS)
            cr_assert_eq(pwrite(fd, "spoilt", 6, (off_t)segment.next - 6), 6);
    hpu_segment_close(&segment);
    close(fd);
    assert_column(QUERY("iops"), "iop", "4 5 6");
    assert_same(rows_text(QUERY("iops"), NULL), replayed);
}

static const char *only_file(const char *suffix)
{
    glob_t found;
    const char *path = NULL;

    if (glob(scratch(text("data/streams/*/*%s", suffix)), 0, NULL, &found) == 0)
        path = text("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

/* The first write through this link finds no room, and takes the link with it. */
Test(past, is_kept_by_a_prune_on_a_full_disk)
{
    start_daemon(NULL);
    record_a_stall(open_writer("s"));

    const char *segment = only_file(".hpuc");
    const char *draft = text("%.*s/draft", (int)(strrchr(segment, '/') - segment), segment);
    cr_assert_eq(symlink("/dev/full", draft), 0);
    RUN_OK("hputrace-query", "prune", "--stream", "s");
    cr_assert_neq(access(draft, F_OK), 0, "nothing was refused");

    yajl_val rows = QUERY("history");
    cr_assert_eq(total_int(rows, "iops"), 4);
    cr_assert_eq(warning_count(rows, "pruned"), 0);
}

/* As a careless restore might leave it. The second segment is the larger, so the offsets fit. */
Test(past, is_not_made_of_the_summaries_of_another_segment)
{
    uint64_t number = 0;

    for (uint64_t end = 2; end < 300; end *= 100) {
        struct process *daemon = start_daemon(NULL);
        struct hputrace *writer = open_writer("s");

        while (number < end)
            send_small_iop(writer, number++, NULL);
        cr_assert_eq(hputrace_close(writer), 0);
        stop(daemon, SIGTERM);
    }

    glob_t found;
    cr_assert_eq(glob(scratch("data/streams/*/*.hpus"), 0, NULL, &found), 0);
    cr_assert_geq(found.gl_pathc, 2);
    for (size_t i = 1; i < found.gl_pathc; i++)
        RUN_OK("cp", found.gl_pathv[0], found.gl_pathv[i]);
    globfree(&found);
    start_daemon(NULL);
    RUN_OK("hputrace-query", "prune", "--stream", "s");
    cr_assert_eq(total_int(QUERY("history"), "iops"), 200);
}

Test(past, with_too_many_kinds_keeps_its_sums_and_warns)
{
    start_daemon(NULL);

    struct hputrace *writer = open_writer("s");
    hputrace_clock(writer, 0, EPOCH_NS, 0);
    for (uint64_t number = 0; number < 300; number++)
        send_small_iop(writer, number, text("label%" PRIu64, number));
    cr_assert_eq(hputrace_close(writer), 0);
    cr_assert_eq(warning_count(QUERY("iops", "--by", "label"), "blurred-history"), 0);
    RUN_OK("hputrace-query", "prune", "--stream", "s");

    /* 128 keep all, 128 their label, and the rest share one row. */
    yajl_val labels = QUERY("iops", "--by", "label");
    cr_assert_eq(row_count(labels), 256 + 1);
    cr_assert_eq(total_int(labels, "count"), 300);
    cr_assert_eq(warning_count(labels, "blurred-history"), 300 - 128);
    cr_assert_eq(warning_count(QUERY("history", "--by", "label"), "blurred-history"), 300 - 128);
    cr_assert_eq(total_int(QUERY("history"), "iops"), 300);
}

/* The share is 128 KiB. IOp 1 has few enough events for it, but they are noise, and do not pack. */
Test(past, an_outlier_that_is_too_large_does_not_push_out_the_others)
{
    enum { NOISE = 28000 };
    struct hputrace_event *events = keep(hpu_alloc(NOISE, sizeof *events), free);
    uint64_t seed = 13, time = 2000;
    struct process *daemon = DAEMON("--retain-size", "2MiB", "--retain-time", "200ms");

    for (size_t i = 0; i < NOISE; i++)
        events[i] = (struct hputrace_event){.time = time += hpu_random_below(&seed, 1 << 20),
                                            .word = (uint32_t)hpu_random(&seed) >> 4,
                                            .kind = i % 2 ? HPUTRACE_RETIRE : HPUTRACE_ISSUE};

    struct hputrace *writer = open_writer("s");
    hputrace_clock(writer, 0, EPOCH_NS, 0);
    send_small_iop(writer, 0, NULL);
    hputrace_events(writer, events, NOISE);
    hputrace_break(writer);
    cr_assert_eq(hputrace_close(writer), 0);
    EVENTUALLY(row_count(QUERY("iops")) == 0);
    stop(daemon, SIGTERM); /* By then it has enforced the share. */
    start_daemon(NULL);
    assert_column(QUERY("iops", "--iop", "0"), "span", "500");
    cr_assert_eq(row_count(QUERY("events", "--iop", "1", "--limit", "1")), 0);
}

Test(past, that_is_damaged_is_warned_of)
{
    RUN_OK("cp", "-r", "tests/fixtures/history-1", scratch("data"));
    cr_assert_eq(truncate(only_file(".hpuh"), size_of(only_file(".hpuh")) - 1), 0);
    start_daemon(NULL);

    yajl_val rows = QUERY("history");
    cr_assert_eq(total_int(rows, "iops"), 3);
    cr_assert_gt(warning_count(rows, "damaged-history"), 0);
}

Test(past, a_store_of_the_first_release_gains_summaries)
{
    RUN_OK("cp", "-r", "tests/fixtures/store-1", scratch("data"));
    cr_assert_null(only_file(".hpus"));
    start_daemon(NULL);
    EVENTUALLY(only_file(".hpus"));

    yajl_val iops = QUERY("iops"), groups = QUERY("iops", "--by", "fingerprint");
    cr_assert_gt(row_count(iops), 0);
    cr_assert_eq(total_int(QUERY("history"), "iops"), (int64_t)row_count(iops));
    RUN_OK("hputrace-query", "prune", "--stream", scalar_text(member(iops, "stream")));
    assert_same(rows_text(QUERY("iops", "--by", "fingerprint"), NULL), rows_text(groups, NULL));
}

Test(past, of_a_file_with_no_time_of_day_goes_by_its_own_clock)
{
    const char *path = scratch("trace.b16");

    RUN_OK("hputrace-mockup", "--iops", "9", "--output", path, "--output-format", "b16");
    yajl_val iops = QUERY("--file", path, "iops"),
             rows = QUERY("--file", path, "history", "--step", "10ms");
    int64_t early = 0;

    for (size_t row = 0; row < row_count(iops); row++)
        early += cell_int(iops, row, "start") / 4000000 == cell_int(iops, 0, "start") / 4000000;
    cr_assert_eq(cell_int(rows, 0, "time"), cell_int(iops, 0, "start") / 4000000 * 4000000);
    cr_assert_eq(cell_int(rows, 0, "iops"), early);
    cr_assert_eq(total_int(rows, "iops"), 9);
    cr_assert_eq(RUN("hputrace-query", "--file", path, "history", "--step", "1ns")->status, 2);
}

#define LABELS 3

/* Each IOp is one load, so they end in any order. Their times go to `spans`. */
static size_t overlap_iops(struct hpu_event *events, struct naive_span *spans, size_t count)
{
    uint64_t seed = 5, time = 1000;
    size_t begun = 0, open[4], open_count = 0, size = 0;

    while (begun < count || open_count > 0) {
        time += 10 + hpu_random_below(&seed, 500);
        if (begun < count && open_count < HPU_COUNT(open) &&
            (!open_count || hpu_random(&seed) & 1)) {
            for (uint64_t i = 0; i < 2; i++)
                events[size++] =
                    (struct hpu_event){.time = time + i,
                                       .word = i ? 0x40000000 : 0x80000000 + (uint32_t)begun % 64,
                                       .kind = HPU_REFILL,
                                       .sync_id = (uint8_t)begun};
            spans[begun].start = time;
            open[open_count++] = begun++;
            continue;
        }

        const size_t at = hpu_random_below(&seed, open_count), iop = open[at];
        for (uint64_t i = 0; i < 3; i++)
            events[size++] =
                (struct hpu_event){.time = time + i,
                                   .word = i == 2 ? 0x40000000 : 0x80000000 + (uint32_t)iop % 64,
                                   .kind = i == 1 ? HPU_RETIRE : HPU_ISSUE,
                                   .sync_id = (uint8_t)iop};
        spans[iop].end = time + 2;
        open[at] = open[--open_count];
    }
    return size;
}

/* Each cycle goes to the open IOp that ends first. */
static double naive_own(const struct naive_span *spans, size_t count, size_t label, uint64_t from,
                        uint64_t to)
{
    double cycles = 0;

    for (uint64_t time = from; time < to; time++) {
        const struct naive_span *first = NULL;

        for (const struct naive_span *span = spans; span < spans + count; span++)
            if (span->start <= time && time < span->end && (!first || span->end < first->end))
                first = span;
        cycles += first && (size_t)(first - spans) % LABELS == label;
    }
    return cycles;
}

static void assert_busy_is_own(const struct naive_span *spans, size_t count)
{
    enum { STEP = 10000 }; /* Cycles: a second. */
    yajl_val rows = QUERY("history", "--by", "label", "--step", "1s");

    for (size_t row = 0; row < row_count(rows); row++) {
        const uint64_t from =
            (timestamp_ns(cell(rows, row, "time")) - EPOCH_NS) / HPU_SECOND * STEP;
        const char *label = scalar_text(cell(rows, row, "label"));

        cr_assert_float_eq(cell_real(rows, row, "busy") * cell_real(rows, row, "watched") * STEP,
                           naive_own(spans, count, (size_t)(*label - 'a'), from, from + STEP), 0.1,
                           "%s from %" PRIu64, label, from);
    }
    cr_assert_gt(row_count(rows), LABELS);
}

Test(past, busy_time_by_label_is_own_time_when_iops_overtake)
{
    enum { IOPS = 60 };
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = open_writer("s");
    struct hpu_event events[5 * IOPS];
    struct naive_span spans[IOPS];
    const size_t count = overlap_iops(events, spans, IOPS);

    hputrace_params(writer, 0.01, 0, 0, 0);
    hputrace_clock(writer, 0, EPOCH_NS, 0);
    for (size_t i = 0; i < count; i++) {
        if (events[i].kind == HPU_REFILL && events[i].word != 0x40000000)
            hputrace_label(writer, text("%c", 'a' + events[i].sync_id % LABELS));
        hputrace_events(writer, (struct hputrace_event *)&events[i], 1);
        if (i % 100 == 99) { /* A new segment, with IOps open. */
            cr_assert_eq(hputrace_flush(writer), 0);
            stop(daemon, SIGTERM);
            daemon = start_daemon(NULL);
        }
    }
    cr_assert_eq(hputrace_close(writer), 0);

    yajl_val iops = QUERY("iops");
    for (size_t label = 0; label < LABELS; label++) {
        double own = 0;

        for (size_t row = label; row < IOPS; row += LABELS)
            own += cell_real(iops, row, "own");
        cr_assert_eq(own, naive_own(spans, IOPS, label, 0, events[count - 1].time));
    }
    assert_busy_is_own(spans, IOPS);
    RUN_OK("hputrace-query", "prune", "--stream", "s");
    assert_busy_is_own(spans, IOPS);
}
