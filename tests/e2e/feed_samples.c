/* Upstream's traces, through the feed and the daemon, against their published figures. */
#include <glob.h>

#include "tests/support/answer.h"

SUITE(feed_samples);

static const char *hardware(const char *name)
{
    return sample(text("hardware/%s", name));
}

static void assert_comparison_figures(const char *option, const char *value)
{
    yajl_val sizes = QUERY(option, value, "latency", "--batch-size");
    yajl_val iops = QUERY(option, value, "iops"), latency = QUERY(option, value, "latency");

    assert_column(sizes, "batch_size", "1 2 4");
    assert_column(sizes, "count", "8 2 3");
    assert_column(sizes, "min", "289496 300409 297567");
    assert_column(sizes, "max", "397897 398367 391253");
    assert_column(sizes, "sum", "2924532 698776 1080027");
    assert_column(sizes, "flush", "2 1 1");
    assert_column(sizes, "timeout", "6 1 2");
    assert_same(warning_codes(sizes), "");
    assert_column(iops, "span", "888551 2346755 1469490");
    assert_column(iops, "runtime", "888122 2346319 1469054");
    cr_assert_eq(total_int(latency, "count"), 85);
    cr_assert_eq(total_int(latency, "sum"), 8688467);
}

Test(feed_samples, three_comparisons_give_their_figures_from_a_file_and_from_a_daemon)
{
    const char *path = hardware("cmp-three-iops.json");

    assert_comparison_figures("--file", path);
    DAEMON(NULL);
    assert_same(RUN_OK("hputrace-feed", path)->err, "");
    assert_comparison_figures("--stream", "cmp-three-iops");
}

static size_t count_cells(yajl_val answer, const char *column, const char *value)
{
    size_t count = 0;

    for (size_t row = 0; row < row_count(answer); row++)
        count += strcmp(scalar_text(cell(answer, row, column)), value) == 0;
    return count;
}

Test(feed_samples, every_capture_has_its_count_of_each_event)
{
    static const char *const cases[][2] = {
        {"cmp-three-iops.json", "87 88 85 85"}, {"prerelease-one-iop.json", "396 396 395 395"},
        {"p21-three-subs.bin", "4 4 3 3"},      {"p21-v80-one-iop.bin", "27 27 26 26"},
        {"p28-v80-partial.bin", "75 29 12 12"}, {"w32-simulated.bin", "80 80 80 0"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        yajl_val events = QUERY("--file", hardware(cases[i][0]), "events");

        assert_same(text("%zu %zu %zu %zu", count_cells(events, "event", "Refill"),
                         count_cells(events, "event", "Issue"),
                         count_cells(events, "event", "RdUnlock"),
                         count_cells(events, "event", "Retire")),
                    cases[i][1]);
    }
}

Test(feed_samples, the_prerelease_capture_warns_until_it_is_given_its_capacity)
{
    const char *path = hardware("prerelease-one-iop.json");
    yajl_val batches = QUERY("--file", path, "batches", "--batch-capacity", "8");

    assert_column(batches, "size", "8 8 8 8 8 8 8 8 8 8 8 8 8 8 8 3 1");
    assert_same(warning_codes(batches), "");
    assert_column(QUERY("--file", path, "iops"), "span", "12578986");
    assert_contains(RUN_OK("hputrace-query", "--file", path, "batches")->err, "--batch-capacity");
}

Test(feed_samples, the_p21_captures_give_their_figures)
{
    const char *path = hardware("p21-v80-one-iop.bin");

    assert_column(QUERY("--file", hardware("p21-three-subs.bin"), "instructions"), "latency",
                  "2148 2146 2146");
    assert_column(QUERY("--file", path, "iops"), "span", "1806921");
    assert_column(QUERY("--file", path, "batches"), "size", "2 2 2 1");
    cr_assert_eq(total_int(QUERY("--file", path, "latency"), "sum"), 3186411);
}

Test(feed_samples, partial_captures_report_what_is_missing_and_invent_nothing)
{
    yajl_val partial = QUERY("--file", hardware("p28-v80-partial.bin"), "latency");
    yajl_val unretired = QUERY("--file", hardware("w32-simulated.bin"), "latency");

    cr_assert_eq(total_int(partial, "count"), 12);
    cr_assert_eq(warning_count(partial, "unmatched"), 17);
    assert_column(QUERY("--file", hardware("p28-v80-partial.bin"), "iops"), "complete", "false");
    cr_assert_eq(row_count(unretired), 0);
    cr_assert_eq(warning_count(unretired, "unmatched"), 79);
}

/* The PBS unit's figure in the simulator's report. */
static long reported(const char *report, const char *name)
{
    const char *line = strstr(report, "KsPbs_0");

    return line ? strtol(strstr(line, name) + strlen(name), NULL, 10) : 0;
}

/* Writes the trace's Query events alone to `stripped`, and returns the sizes of its PBS batches. */
static const char *split_truth(const char *trace, const char *stripped)
{
    static const char script[] =
        "import json, sys\n"
        "events = json.load(sys.stdin)\n"
        "json.dump([e for e in events if 'Query' in e['event']], open(sys.argv[1], 'w'))\n"
        "starts = [e['event']['BatchStart'] for e in events if 'BatchStart' in e['event']]\n"
        "print(*[s['issued'] for s in starts if s['pe_id'] == 2], end='')\n";

    return RUN_OK("sh", "-c", "zstd -dcf \"$0\" | python3 -c \"$1\" \"$2\"", trace, script,
                  stripped)
        ->out;
}

Test(feed_samples, batches_of_the_mockups_traces_are_the_simulators_own)
{
    const char *pattern = sample("mockup/*/mockup_rpt/*.json*"), *stripped = scratch("four.json");
    glob_t traces;

    require_program("python3");
    require_program("zstd");
    cr_assert(glob(pattern, 0, NULL, &traces) == 0 && traces.gl_pathc == 10);
    for (size_t i = 0; i < traces.gl_pathc; i++) {
        const char *trace = traces.gl_pathv[i], *sizes = split_truth(trace, stripped);
        const char *report =
            read_file(text("%.*s.rpt", (int)(strstr(trace, ".json") - trace), trace), NULL);

        for (int inferred = 0; inferred < 2; inferred++) {
            yajl_val batches = QUERY("--file", inferred ? stripped : trace, "batches");

            assert_column(batches, "size", sizes);
            cr_assert_eq((long)row_count(batches), reported(report, "batches: "), "%s", trace);
            cr_assert_eq((long)count_cells(batches, "cause", "timeout"),
                         reported(report, "by_timeout: "), "%s", trace);
        }
    }
    globfree(&traces);
}

Test(feed_samples, upstreams_threshold_merges_the_fast_parameters_batches_with_a_warning)
{
    const char *path = sample("mockup/default-fast/mockup_rpt/SUBS    .json.zst");
    yajl_val merged = QUERY("--file", path, "batches", "--threshold", "150000");

    cr_assert_eq(row_count(QUERY("--file", path, "batches")), 7);
    assert_column(merged, "size", "47");
    cr_assert_eq(warning_count(merged, "over-capacity"), 1);
}

Test(feed_samples, a_report_directory_is_read_in_time_order_with_labels)
{
    yajl_val iops = QUERY("--file", sample("mockup/v80-tuniform/mockup_rpt"), "iops");

    assert_column(iops, "label", "BW_AND ADD CMP_GT MUL ERC_7984 DIV");
    assert_column(iops, "span", "322644 1313888 2889940 4043184 9677240 18554248");
    assert_same(warning_codes(iops), "");
}
