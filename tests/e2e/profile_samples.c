/* Real profiles against the figures that their vendors publish, or that were counted from them. */
#include <math.h>

#include "tests/support/profiles.h"

SUITE(profile_samples);

static const char *profile(const char *name)
{
    return sample(text("profiles/%s", name));
}

#define ASK(name, ...) QUERY(__VA_ARGS__, "--file", profile(name), "--unit", "us")
#define assert_near(actual, expected, tolerance)                                          \
    do {                                                                                  \
        double a_ = (actual), b_ = (expected);                                            \
        cr_assert_leq(fabs(a_ - b_), tolerance, "%s is %.4f, not %.4f", #actual, a_, b_); \
    } while (0)
#define assert_exact(actual, expected) assert_near(actual, expected, 1e-5)

/* A cell of a vendor's table, which has no quotes; NULL past the last row. */
static const char *vendor_cell(const char *table, size_t row, const char *column)
{
    const char *heading = strstr(table, text(",%s", column)), *at = table;
    size_t place = 0;

    while (heading && !strchr(",\r\n", heading[1 + strlen(column)]))
        heading = strstr(heading + 1, text(",%s", column));
    for (; heading && at <= heading; at++)
        place += *at == ',';
    cr_assert(heading || strncmp(table, column, strlen(column)) == 0, "no column %s", column);
    for (size_t line = 0; line <= row; line++)
        if (!(at = strchr(at, '\n')) || !*++at)
            return NULL;
    for (; place > 0; place--)
        at = strchr(at, ',') + 1;
    return text("%.*s", (int)strcspn(at, ",\r\n"), at);
}

static double vendor_number(const char *table, size_t row, const char *column)
{
    return strtod(vendor_cell(table, row, column), NULL);
}

static const char *const kernel_tables[][2] = {
    {"cnn_level1", "csv"}, {"qwen3_level2", "csv.zst"}, {"cnn_level0", "csv"}};

static const char *export_of(size_t index, const char *name)
{
    return text("ascend/%s_ascend_pt/ASCEND_PROFILER_OUTPUT/%s", kernel_tables[index][0],
                name ? name : text("kernel_details.%s", kernel_tables[index][1]));
}

static size_t find_group(yajl_val ours, const char *type, const char *core)
{
    size_t row = 0;

    while (strcmp(scalar_text(cell(ours, row, "type")), type) != 0 ||
           strcmp(scalar_text(cell(ours, row, "category")), core) != 0)
        row++;
    return row;
}

Test(profile_samples, summary_reproduces_ascends_op_statistic)
{
    for (size_t i = 0; i < 2; i++) {
        const char *table = read_file(profile(export_of(i, "op_statistic.csv")), NULL);
        yajl_val ours = ASK(export_of(i, NULL), "summary", "--by", "type,category",
                            "--exclude-category", "HCCL,COMMUNICATION");
        size_t row = 0;

        for (const char *type; (type = vendor_cell(table, row, "OP Type")); row++) {
            size_t at = find_group(ours, type, vendor_cell(table, row, "Core Type"));

            assert_exact(cell_real(ours, at, "count"), vendor_number(table, row, "Count"));
            assert_near(cell_real(ours, at, "sum"), vendor_number(table, row, "Total Time(us)"),
                        .01);
            assert_near(cell_real(ours, at, "min"), vendor_number(table, row, "Min Time(us)"), .01);
            assert_near(cell_real(ours, at, "avg"), vendor_number(table, row, "Avg Time(us)"), .01);
            assert_near(cell_real(ours, at, "max"), vendor_number(table, row, "Max Time(us)"), .01);
            assert_near(100 * cell_real(ours, at, "share"), vendor_number(table, row, "Ratio(%)"),
                        .01);
        }
        cr_assert_eq(row, i == 0 ? 33 : 35);
        cr_assert_eq(row_count(ours), row);
        assert_same(scalar_text(cell(ours, 0, "type")), vendor_cell(table, 0, "OP Type"));
    }
}

Test(profile_samples, steps_reproduces_ascends_step_trace_time)
{
    static const char *const columns[][2] = {
        {"step", "Step"},
        {"computing", "Computing"},
        {"communication", "Communication"},
        {"not_overlapped", "Communication(Not Overlapped)"},
        {"overlapped", "Overlapped"},
        {"free", "Free"},
    };

    for (size_t i = 0; i < HPU_COUNT(kernel_tables); i++) {
        const char *table = read_file(profile(export_of(i, "step_trace_time.csv")), NULL);
        yajl_val ours = ASK(export_of(i, NULL), "steps");

        cr_assert_eq(row_count(ours), 1);
        for (size_t c = 0; c < HPU_COUNT(columns); c++)
            assert_near(cell_real(ours, 0, columns[c][0]), vendor_number(table, 0, columns[c][1]),
                        .03);
        assert_near(cell_real(ours, 0, "stage"), vendor_number(table, 0, "Stage"), .25);
        assert_same(
            rows_text(ASK(text("ascend/%s_ascend_pt", kernel_tables[i][0]), "steps"), "rank"),
            rows_text(ours, NULL));
    }
}

Test(profile_samples, older_kernel_tables_add_up)
{
    yajl_val old = ASK("ascend/kernel_details_2023.csv", "summary");
    yajl_val quoted = ASK("ascend/kernel_details_quoted_tab.csv", "summary");

    cr_assert_eq(total_int(old, "count"), 21);
    assert_near(total_real(old, "sum"), 37370.9655, 21 * .0005);
    cr_assert_eq(total_int(quoted, "count"), 29);
    assert_exact(total_real(quoted, "sum"), 10061.159);
}

static yajl_val all_spans(const char *name)
{
    return ASK(name, "spans", "--limit", "100000");
}

struct tally {
    size_t count, outermost;
    double sum, self;
};

/* Over the spans whose `column` starts with `prefix`. */
static struct tally tally(yajl_val spans, const char *column, const char *prefix)
{
    struct tally tally = {0};

    for (size_t row = 0; row < row_count(spans); row++) {
        if (strncmp(scalar_text(cell(spans, row, column)), prefix, strlen(prefix)) != 0)
            continue;
        tally.count++;
        tally.outermost += cell_int(spans, row, "depth") == 0;
        tally.sum += cell_real(spans, row, "duration");
        tally.self += cell_real(spans, row, "self");
    }
    return tally;
}

Test(profile_samples, ascends_timeline_agrees_with_its_own_overlap_analysis)
{
    const char *name = "ascend/trace_view.json.zst";
    yajl_val steps = ASK(name, "steps"), spans = all_spans(name);

    assert_exact(cell_real(steps, 0, "duration"), 14091.97);
    assert_near(cell_real(steps, 0, "computing"), 1788.2505, .03);
    assert_near(cell_real(steps, 0, "free"), 9481.667, .03);
    cr_assert_eq(row_count(spans), 2212);
    cr_assert_eq(tally(spans, "track", "Ascend Hardware").outermost, 276);
    cr_assert_eq(total_int(ASK(name, "summary"), "count"),
                 2212 - 1 - (int64_t)tally(spans, "track", "Overlap Analysis").count);
}

Test(profile_samples, pytorch_has_its_steps_and_kernels)
{
    static const struct {
        const char *name, *steps, *durations_ns;
        size_t spans;
        int64_t kernels;
        double kernel_time;
    } cases[] = {
        {"chrome/pytorch_mi250_train.json.gz", "1", "9288291", 113, 14, 110.881},
        {"chrome/pytorch_event_sync.json.gz", "100", "3154000", 33, 4, 49},
        {"chrome/pytorch_two_steps.json.gz", "551 552", "607312000 622928000", 4811, 1154, 606519},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        yajl_val steps = QUERY("steps", "--file", profile(cases[i].name), "--unit", "ns");
        yajl_val kernels = ASK(cases[i].name, "summary", "--category", "kernel");

        cr_assert_eq(read_path(profile(cases[i].name))->events.count, cases[i].spans);
        assert_column(steps, "step", cases[i].steps);
        assert_column(steps, "duration", cases[i].durations_ns);
        cr_assert_eq(total_int(kernels, "count"), cases[i].kernels);
        assert_exact(total_real(kernels, "sum"), cases[i].kernel_time);
    }

    yajl_val copy = ASK(cases[0].name, "spans", "--category", "gpu_user_annotation");
    assert_column(copy, "role", "summary summary");
    assert_exact(tally(copy, "name", "ProfilerStep#1").sum, 1031.368);
}

static double sum_of(yajl_val summary, const char *name)
{
    return cell_real(summary, find_row(summary, "name", name), "sum");
}

Test(profile_samples, clang_agrees_with_its_own_totals)
{
    static const struct {
        const char *name;
        double total;
        size_t spans;
    } cases[] = {{"chrome/clang9_colors.json", 738367, 157},
                 {"chrome/clang11_tiny.json", 7270, 19},
                 {"chrome/clang19_main.json", 569486, 531 + 107}};

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        yajl_val summary = ASK(cases[i].name, "summary", "--limit", "1000");

        assert_exact(sum_of(summary, "ExecuteCompiler"), cases[i].total);
        cr_assert_null(strstr(column_text(summary, "name"), "Total "));
        cr_assert_eq(row_count(all_spans(cases[i].name)), cases[i].spans);
    }

    yajl_val nine = all_spans(cases[0].name);
    assert_exact(tally(nine, "name", "Frontend").sum, 718976);
    cr_assert_eq(tally(nine, "name", "Source").count, 109);
    assert_exact(tally(nine, "name", "Source").sum, 2297655);
    assert_exact(cell_real(ASK(cases[0].name, "summary", "--name", "Source"), 0, "max"), 715928);

    struct tally sources = tally(all_spans(cases[2].name), "name", "Source");
    cr_assert_eq(sources.count, 107);
    cr_assert_eq(sources.outermost, 7);
    assert_exact(sources.self, 290564);
}

Test(profile_samples, begins_and_ends_pair_up)
{
    static const struct {
        const char *name;
        size_t pairs, tracks;
        unsigned depth;
    } cases[] = {{"chrome/chromium_begin_end.json", 933, 4, 5},
                 {"generated/tracing_chrome_fibonacci.json.zst", 21891, 3, 19}};

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct reading *reading = read_path(profile(cases[i].name));
        unsigned depth = 0;

        cr_assert_eq(reading->events.count, cases[i].pairs);
        for (size_t at = 0; at < cases[i].pairs; at++)
            depth = HPU_MAX(depth, spans_of(reading)[at].depth + 1U);
        cr_assert_eq(depth, cases[i].depth);
        cr_assert_eq(row_count(ASK(cases[i].name, "summary", "--by", "track")), cases[i].tracks);
    }

    yajl_val gpu = ASK(cases[0].name, "summary", "--name", "GpuScheduler:ProcessCommands");
    cr_assert_eq(total_int(gpu, "count"), 96);
    assert_exact(total_real(gpu, "sum"), 425855);
    assert_column(ASK(cases[1].name, "summary"), "count", "21888 3");

    yajl_val unclosed = ASK("chrome/chromium_unclosed.json.zst", "summary");
    cr_assert_eq(total_int(unclosed, "count"), 1680);
    cr_assert_eq(warning_count(unclosed, "unmatched-begin"), 4);
}

Test(profile_samples, speedscopes_hard_cases_are_read_and_warned_of)
{
    static const char simple[] = "gamma 5000; epsilon 4000; beta 3000; alpha 2000";
    static const char *const cases[][3] = {
        {"simple", "thread-duration", simple},
        {"simple-partial", "thread-duration truncated", simple},
        {"simple-partial-trailing-comma", "thread-duration truncated", simple},
        {"out-of-order", "", "C 6000; B 2000; A 2000"},
        {"not-enough-end-events", "unmatched-begin", "A 1000"},
        {"too-many-end-events", "unmatched-end", "beta 12000; alpha 2000"},
        {"invalid-x-nesting", "overlap", "alpha 10000; beta 10000"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++)
        assert_same(spans_text(profile(text("chrome/speedscope/%s.json", cases[i][0])), "name self",
                               cases[i][1]),
                    cases[i][2]);
}

#define TOP(name, ...) QUERY("top", "--file", profile(name), __VA_ARGS__)

Test(profile_samples, qnn_resnet_has_its_owners_means)
{
    yajl_val report = parse_json(read_file(profile("qnn/ort_resnet50.expected.json"), NULL));
    yajl_val means = member(report, "summary");
    yajl_val top = TOP("qnn/ort_resnet50.csv", "-k", "1", "--details", "--unit", "us");

    cr_assert_eq(total_int(top, "inferences"), 5);
    cr_assert_eq(total_int(top, "operators"), 79);
    assert_near(total_real(top, "per_inference"),
                YAJL_GET_DOUBLE(member(means, "accel_execute_cycles")), .5);
    assert_near(total_real(top, "latency"), YAJL_GET_DOUBLE(member(means, "accel_execute_us")), .5);
    assert_column(top, "detail", "op_id=24");
    assert_column(top, "sum", "3295874");
    assert_exact(cell_real(top, 0, "share"), 3295874. / 17277741);
}

/* The owner's share and time are means over the inferences, which our spans must allow too. */
Test(profile_samples, qnn_resnet_has_its_owners_top_operator)
{
    struct reading *reading = read_path(profile("qnn/ort_resnet50.csv"));
    double cycles = 0, most = 0, share = 0, time_us = 0;

    for (size_t i = 0; i < reading->events.count; i++) {
        const struct hpu_span *span = &spans_of(reading)[i];

        if (span->role == HPU_SPAN_WORK) {
            cycles += (double)span->duration;
            most = fmax(most, (double)span->duration);
            continue;
        }
        share += most / cycles / 5;
        time_us += most / cycles * (double)span->duration / 5e3;
        cycles = most = 0;
    }
    assert_near(100 * share, 19.1035, 5e-5);
    assert_near(time_us, 197.872, 5e-4);
}

Test(profile_samples, qnn_made_up_files_have_their_reports)
{
    yajl_val layers =
        TOP("made-up/qnn/run_detailed/model.qnn.int8.json", "-k", "3", "--unit", "ms");
    yajl_val basic = TOP("made-up/qnn/run_basic/model.qnn.int8.json", "-k", "3");
    yajl_val viewer = TOP("made-up/qnn/viewer.csv", "-k", "1");

    assert_column(layers, "name", "_block0_MatMul _stem_Conv _block0_Softmax");
    assert_column(layers, "share", "0.655 0.21 0.125");
    assert_exact(total_real(layers, "latency"), 5.4);
    cr_assert_eq(total_int(layers, "sum"), 2000000);
    cr_assert_eq(total_int(layers, "operators"), 5);
    cr_assert_eq(total_int(basic, "sum"), 0);
    cr_assert_eq(total_int(basic, "operators"), 5);
    cr_assert_str_neq(warning_codes(layers), warning_codes(basic));
    assert_column(viewer, "name", "MatMul");
    assert_column(viewer, "sum", "24000");
    cr_assert_eq(total_int(viewer, "sum"), 40000);
    cr_assert_eq(total_int(viewer, "inferences"), 3);
    cr_assert_eq(total_int(viewer, "operators"), 4);
}

Test(profile_samples, mantis_prints_the_same_rows)
{
    const char *printed = read_file(profile("made-up/mantis_profile.expected.txt"), NULL);
    static const char *const passes[] = {"bPrepare", "bTransformPass", "bFinalize"};

    for (size_t i = 0; i < HPU_COUNT(passes); i++) {
        yajl_val ours = QUERY("summary", "--file", profile("made-up/mantis_profile.json"), "--by",
                              "type", "--category", passes[i], "--min-avg", "3.3us", "--unit", "s");
        const char *table = "-\n";

        for (size_t row = 0; row < row_count(ours); row++)
            table = text("%s%-40s%8jd%12.4f%12.4f%12.4f%12.4f\n", table,
                         scalar_text(cell(ours, row, "type")), cell_int(ours, row, "count"),
                         cell_real(ours, row, "sum"), cell_real(ours, row, "avg"),
                         cell_real(ours, row, "min"), cell_real(ours, row, "max"));

        const char *footer = strstr(printed, text("Summary(%s)", passes[i]));
        assert_contains(printed, text("%s%.*s", table, 97 + 20, footer - 97));
        assert_near(total_real(ours, "sum"), strtod(footer + 48, NULL), 5e-5);
    }
}
