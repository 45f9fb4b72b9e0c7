/* Timelines, read both by yajl and by the product's own reader. */
#include <math.h>

#include "base/alloc.h"
#include "tests/support/exported.h"

SUITE(export_chrome);

struct slice {
    int64_t pid, tid;
    int64_t start, end; /* In nanoseconds, as Perfetto has them. */
    const char *name, *category;
    yajl_val event;
};

struct timeline {
    yajl_val events;
    struct slice *slices; /* By thread, then by start, the longer first. */
    size_t count;
};

static const char *string_at(yajl_val event, const char *key)
{
    const yajl_val value = yajl_tree_get(event, (const char *[]){key, NULL}, yajl_t_string);

    return value ? value->u.string : "";
}

static double number_at(yajl_val event, const char *key)
{
    return yajl_tree_get(event, (const char *[]){key, NULL}, yajl_t_number)->u.number.d;
}

/* Perfetto reads a double, and rounds `ts` and `dur` each by itself. */
static int64_t ns_at(yajl_val event, const char *key)
{
    return llround(number_at(event, key) * 1000);
}

static int in_order(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;

    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

static struct timeline read_timeline(const char *path)
{
    struct timeline timeline = {.events = member(parse_json(read_file(path, NULL)), "traceEvents")};

    timeline.slices = keep(hpu_alloc(timeline.events->u.array.len, sizeof(struct slice)), free);
    for (size_t i = 0; i < timeline.events->u.array.len; i++) {
        const yajl_val event = timeline.events->u.array.values[i];

        if (strcmp(string_at(event, "ph"), "X") == 0)
            timeline.slices[timeline.count++] =
                (struct slice){(int64_t)number_at(event, "pid"),
                               (int64_t)number_at(event, "tid"),
                               ns_at(event, "ts"),
                               ns_at(event, "ts") + ns_at(event, "dur"),
                               string_at(event, "name"),
                               string_at(event, "cat"),
                               event};
    }
    qsort(timeline.slices, timeline.count, sizeof(struct slice), in_order);
    return timeline;
}

/* Fails if two slices of a thread overlap without nesting. Returns how many lie inside another. */
static size_t count_nested(struct timeline timeline)
{
    size_t *open = keep(hpu_alloc(timeline.count + 1, sizeof *open), free), depth = 0, nested = 0;

    for (size_t i = 0; i < timeline.count; i++) {
        const struct slice *slice = &timeline.slices[i];

        while (depth > 0 && (timeline.slices[open[depth - 1]].tid != slice->tid ||
                             timeline.slices[open[depth - 1]].end <= slice->start))
            depth--;
        if (slice->start < 0 || (depth > 0 && slice->end > timeline.slices[open[depth - 1]].end))
            cr_assert_fail("%s at %jd ns does not nest", slice->name, (intmax_t)slice->start);
        nested += depth > 0;
        open[depth++] = i;
    }
    return nested;
}

static const char *durations_of(struct timeline timeline, const char *prefix)
{
    const char *cycles = "";

    for (const struct slice *slice = timeline.slices; slice < timeline.slices + timeline.count;
         slice++)
        if (strncmp(slice->name, prefix, strlen(prefix)) == 0)
            cycles = text("%s%s%.0f", cycles, *cycles ? " " : "",
                          (double)(slice->end - slice->start) * 0.4);
    return cycles;
}

static double cycles_of(struct timeline timeline, const char *prefix)
{
    double total = 0;
    char *rest = (char *)durations_of(timeline, prefix);

    while (*rest)
        total += strtod(rest, &rest);
    return total;
}

static void assert_hpu_reads_back(const char *trace)
{
    const char *path = export_file(trace, "chrome");
    const yajl_val units = QUERY("latency", "--by", "unit", "--unit", "ns", "--file", trace);
    const yajl_val back = QUERY("summary", "--by", "category", "--unit", "ns", "--file", path);

    cr_assert_eq(count_nested(read_timeline(path)), 0);
    cr_assert_gt(row_count(units), 0);
    cr_assert_eq(row_count(back), row_count(units));
    assert_same(warning_codes(back), "");
    for (size_t i = 0; i < row_count(units); i++) {
        const size_t row = find_row(back, "category", scalar_text(cell(units, i, "unit")));

        cr_assert_eq(cell_int(back, row, "count"), cell_int(units, i, "count"));
        cr_assert_leq(fabs(cell_real(back, row, "sum") - cell_real(units, i, "sum")), 0.5);
        cr_assert_eq(cell_int(back, row, "self"), cell_int(back, row, "sum"));
    }
}

Test(export_chrome, reads_back_with_the_counts_and_sums_of_queued_iops)
{
    assert_hpu_reads_back(MOCKUP_TRACE("trace.bin", "--iops", "6", "--queued", "--jitter", "3"));
}

Test(export_chrome, reads_back_with_the_counts_and_sums_of_real_traces)
{
    assert_hpu_reads_back(sample("hardware/cmp-three-iops.json"));
    assert_hpu_reads_back(sample("hardware/p28-v80-partial.bin"));
    assert_hpu_reads_back(sample("mockup/v80-tuniform/mockup_rpt/MUL     .json.zst"));
}

Test(export_chrome, slices_that_touch_do_not_overlap_in_whole_nanoseconds_at_any_clock)
{
    const char *trace = MOCKUP_TRACE("trace.bin", "--iops", "12", "--jitter", "3");
    const char *path = scratch("timeline.json");

    for (const char *const *mhz = ARGS("400", "350", "300", "333.33"); *mhz; mhz++) {
        RUN_OK("hputrace-query", "export", "--to=chrome", "-o", path, "--freq-mhz", *mhz, trace);
        cr_assert_eq(count_nested(read_timeline(path)), 0, "at %s MHz", *mhz);
    }
}

#define PAIRS 200

/* Parents that touch, each with a child that ends when it does. */
static const char *touching_spans(const char *name, uint64_t ns)
{
    const char *json = "";

    for (unsigned i = 0; i < 2 * PAIRS; i++) {
        const unsigned duration = i % 2 ? 7 : 20;

        json = text("%s%c{\"ph\":\"X\",\"name\":\"a\",\"ts\":\"%ju.%03ju\",\"dur\":0.%03u}", json,
                    i ? ',' : '[', (uintmax_t)ns / 1000, (uintmax_t)ns % 1000, duration);
        ns += i % 2 ? 7 : 13;
    }
    json = text("%s]", json);
    return write_file(name, json, strlen(json));
}

Test(export_chrome, spans_that_touch_do_not_overlap_after_a_year_of_uptime_or_since_1970)
{
    const char *uptime = touching_spans("uptime.json", 31536000000000001);
    const char *epoch = touching_spans("epoch.json", 1736408883704643001);
    const char *path = scratch("both.json");

    cr_assert_eq(count_nested(read_timeline(export_file(uptime, "chrome"))), PAIRS);
    assert_contains(
        RUN_OK("hputrace-query", "export", "--to=chrome", "-o", path, epoch, uptime)->err,
        "they are moved");
    cr_assert_eq(count_nested(read_timeline(path)), 2 * PAIRS);
}

Test(export_chrome, spans_that_count_cycles_do_not_overlap_at_a_given_clock)
{
    const char *path = scratch("timeline.json");

    RUN_OK("hputrace-query", "export", "--to=chrome", "-o", path, "--freq-mhz=350",
           "tests/fuzz/seeds/qnn_events/viewer.csv");
    cr_assert_gt(read_timeline(path).count, 1);
    count_nested(read_timeline(path));
}

Test(export_chrome, draws_iops_batches_and_timeouts_in_true_microseconds)
{
    const struct timeline timeline =
        read_timeline(export_file(sample("hardware/cmp-three-iops.json"), "chrome"));

    assert_same(durations_of(timeline, "CMP_GT/LT 8"), "888551 2346755");
    assert_same(durations_of(timeline, "CMP_GTE/LTE 8"), "1469490");
    cr_assert_eq(cycles_of(timeline, "timeout wait"), 593768 + 291693);
    assert_same(durations_of(timeline, "2 PBS, flush"), "287985");
    cr_assert_eq(timeline.slices[0].start, llround(1350109813 * 2.5));
}

Test(export_chrome, counts_the_pool_up_to_its_size_and_back_to_nothing)
{
    const char *trace = MOCKUP_TRACE("trace.bin", "--iops", "1", "--workload", "mul");
    const yajl_val events = read_timeline(export_file(trace, "chrome")).events;
    double pool = 0, fullest = 0;

    for (size_t i = 0; i < events->u.array.len; i++) {
        if (strcmp(string_at(events->u.array.values[i], "ph"), "C") != 0)
            continue;

        const double next = number_at(member(events->u.array.values[i], "args"), "instructions");
        cr_assert_eq(fabs(next - pool), 1);
        fullest = fmax(fullest, pool = next);
    }
    cr_assert_eq(fullest, 64);
    cr_assert_eq(pool, 0);
}

Test(export_chrome, moves_what_follows_a_reset_later_instead_of_on_top)
{
    const char *trace = MOCKUP_TRACE("trace.bin", "--iops", "1", "--workload", "cmp");
    const char *path = scratch("twice.json");

    DAEMON(NULL);
    RUN_OK("hputrace-feed", "--stream", "twice", trace);
    RUN_OK("hputrace-feed", "--stream", "twice", trace);
    assert_contains(RUN_OK("hputrace-query", "export", "--to", "chrome", "-o", path)->err,
                    "the clock steps back at IOp 1");

    const struct timeline twice = read_timeline(path);
    const struct slice *iops = twice.slices;
    size_t in_second = 0;

    cr_assert_eq(count_nested(twice), 0);
    cr_assert(iops[0].tid == iops[1].tid && iops[0].end < iops[1].start);
    for (size_t i = 0; i < twice.count; i++)
        in_second += twice.slices[i].start >= iops[1].start;
    cr_assert_eq(in_second * 2, twice.count);
}

Test(export_chrome, makes_each_stream_a_process_with_threads_of_its_own)
{
    const char *trace = MOCKUP_TRACE("trace.bin", "--iops", "1"), *path = scratch("both.json");

    RUN_OK("hputrace-query", "export", "--to", "chrome", "-o", path, trace, hostile_profile());

    const struct timeline timeline = read_timeline(path);
    for (size_t i = 0; i < timeline.count; i++)
        cr_assert_eq(timeline.slices[i].pid, i + HOSTILE_NAMES < timeline.count ? 1 : 2);
    cr_assert_eq(total_int(QUERY("summary", "--file", path), "count"),
                 total_int(QUERY("latency", "--file", trace), "count") + HOSTILE_NAMES);
}

static void assert_spans_read_back(const char *profile)
{
    const char *path = export_file(profile, "chrome");
    const char *before = rows_text(
        QUERY("summary", "--by", "name,category", "--sort", "name", "--file", profile), NULL);

    count_nested(read_timeline(path));
    assert_same(
        rows_text(QUERY("summary", "--by", "name,category", "--sort", "name", "--file", path),
                  NULL),
        before);
}

Test(export_chrome, keeps_true_children_inside_and_moves_mere_overlaps_aside)
{
    static const char json[] =
        "[{\"ph\":\"X\",\"name\":\"a\",\"ts\":\"1736408883704643.001\",\"dur\":10},"
        "{\"ph\":\"X\",\"name\":\"child\",\"ts\":\"1736408883704643.002\",\"dur\":0.003},"
        "{\"ph\":\"X\",\"name\":\"next\",\"ts\":\"1736408883704643.005\",\"dur\":0.001},"
        "{\"ph\":\"X\",\"name\":\"overlap\",\"ts\":\"1736408883704650\",\"dur\":20}]";
    const char *profile = write_file("profile.json", json, strlen(json));
    const char *path = export_file(profile, "chrome");

    cr_assert_eq(count_nested(read_timeline(path)), 2);
    assert_column(
        QUERY("spans", "--unit", "ns", "--file", path), "start",
        "1736408883704643002 1736408883704643005 1736408883704643001 1736408883704650000");
    assert_spans_read_back(profile);
}

Test(export_chrome, reads_back_with_the_figures_of_real_profiles)
{
    assert_spans_read_back(sample("profiles/chrome/pytorch_mi250_train.json.gz"));
    assert_spans_read_back(sample("profiles/chrome/clang19_main.json"));
    assert_spans_read_back(sample("profiles/ascend/cnn_level1_ascend_pt"));
    assert_spans_read_back(sample("profiles/made-up/mantis_profile.json"));
}
