/* A long listing into pandas, against pandas reading the same rows from CSV. */
#include <libgen.h>

#include "base/file.h"
#include "bench/bench.h"

#define INSTRUCTIONS 1000000
#define EVENTS_EACH 4

/* The clock and the memory count from after the imports. The frame's size is shallow, so it leaves
 * out the texts where pandas holds them as objects. */
static const char script[] =
    "import resource, sys, time, hputrace, pandas\n"
    "def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024\n"
    "how, what, limit = sys.argv[1:]\n"
    "before, start = peak(), time.perf_counter()\n"
    "frame = (pandas.read_csv(what) if how == 'csv' else\n"
    "         getattr(hputrace, how)(what).instructions(limit=limit).to_pandas())\n"
    "print(time.perf_counter() - start, peak() - before, frame.memory_usage().sum() / 2**20,\n"
    "      len(frame), round(frame['latency'].sum()), frame['args'].nunique())\n";

struct load {
    const char *python, *how, *what;
    uint64_t rows;
    double *frame_mib;   /* These two are outputs, */
    const char **digest; /* by which frames are compared. */
};

static struct hpu_bench_cost run(const void *context)
{
    const struct load *load = context;
    struct hpu_bench_cost cost = hpu_bench_run(HPU_ARGS(load->python, "-B", "-c", script, load->how,
                                                        load->what, hpu_bench_decimal(load->rows)),
                                               "figures");
    char *rest;

    cost.seconds = strtod(hpu_bench_file_text("figures"), &rest);
    cost.peak_mib = strtod(rest, &rest);
    *load->frame_mib = strtod(rest, &rest);
    *load->digest = rest;
    if (strtoull(rest, NULL, 10) != load->rows)
        hpu_bench_fail("%s did not give %ju rows:%s", load->what, (uintmax_t)load->rows, rest);
    return cost;
}

static const char *find_python(void)
{
    static const char probe[] = "\"$0\" -B -c 'import hputrace, pandas; print(pandas.__version__)'"
                                " || true";
    const char *python = getenv("PYTHON") ? getenv("PYTHON") : "python3";

    hpu_bench_run(HPU_ARGS("sh", "-c", probe, python), "version");

    const char *version = hpu_bench_file_text("version");
    if (!*version) {
        hpu_bench_note("skipped: %s, or $PYTHON, must have hputrace and pandas", python);
        return NULL;
    }
    hpu_bench_note("pandas %.*s", (int)strcspn(version, "\n"), version);
    return python;
}

static void store(const char *name, uint64_t rows)
{
    hpu_bench_write_mix(name, "b16", rows * EVENTS_EACH * 21 / 20);
    hpu_bench_run(HPU_ARGS("hputrace-feed", "--stream", name, name), NULL);
}

hpu_benchmark hpu_bench_python;

void hpu_bench_python(const struct hpu_bench *bench)
{
    enum { STORED, OF_FILE, CSV, TENFOLD, RUNS };
    static const char *const ways[RUNS][2] = {
        {"connect", "one"}, {"open", "one"}, {"csv", "one.csv"}, {"connect", "ten"}};
    const uint64_t rows = hpu_bench_scaled(bench, INSTRUCTIONS);
    const char *python = find_python(), *digests[RUNS];
    struct hpu_bench_contender runs[RUNS];
    struct load loads[RUNS];
    double frame_mib[RUNS];

    if (!python)
        return;
    setenv("PATH", hpu_format("%s:%s", dirname(hpu_file_sibling("hputraced")), getenv("PATH")), 1);
    hpu_bench_daemon("data");
    store("one", rows);
    store("ten", 10 * rows);
    hpu_bench_run(HPU_ARGS("hputrace-query", "instructions", "--stream", "one", "--limit",
                           hpu_bench_decimal(rows), "--format", "csv", "--raw-text"),
                  "one.csv");
    for (size_t i = 0; i < RUNS; i++) {
        loads[i] = (struct load){.python = python,
                                 .how = ways[i][0],
                                 .what = ways[i][1],
                                 .rows = i == TENFOLD ? 10 * rows : rows,
                                 .frame_mib = &frame_mib[i],
                                 .digest = &digests[i]};
        runs[i] = (struct hpu_bench_contender){.run = run, .context = &loads[i]};
    }
    hpu_bench_alternate(bench, runs, RUNS);
    if (strcmp(digests[STORED], digests[CSV]) != 0 || strcmp(digests[OF_FILE], digests[CSV]) != 0)
        hpu_bench_fail("the frames differ:%s%s%s", digests[STORED], digests[OF_FILE], digests[CSV]);

    const double millions = (double)rows / 1e6, peer = millions / runs[CSV].median.seconds;
    HPU_BENCH_REPORT("a stored stream", "M rows/s", millions / runs[STORED].median.seconds, peer,
                     .ratio_at_least = 3);
    HPU_BENCH_REPORT("a file, with opening it", "M rows/s", millions / runs[OF_FILE].median.seconds,
                     peer);
    HPU_BENCH_REPORT("Python's growth, against the frame", "MiB", runs[STORED].median.peak_mib,
                     frame_mib[STORED], .ratio_at_most = 2);
    HPU_BENCH_REPORT("ten times the rows", "s", runs[TENFOLD].median.seconds,
                     runs[STORED].median.seconds, .ratio_at_most = 12);
    HPU_BENCH_REPORT("its growth, against the frame", "MiB", runs[TENFOLD].median.peak_mib,
                     frame_mib[TENFOLD], .ratio_at_most = 2);
}
