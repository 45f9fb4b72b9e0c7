/* `summary` of a Chrome trace laid out as PyTorch's profiler writes one: nested operators on two
 * host threads, their launches, the kernels on two streams, and the arrows between them.
 *
 * The events are a bare array, not PyTorch's {"traceEvents": [...]}. That is DuckDB's best case: it
 * streams an array, whereas it must hold an object whole. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/random.h"
#include "bench/bench.h"

#define BYTES 210000000
#define OPERATORS 300
#define KERNELS 120
#define CALLS_PER_STEP 600
#define PID 4037

static const char sql[] =
    "SELECT name, count(*), sum(round(dur * 1000)::BIGINT)"
    "  FROM read_json('trace.json', format = 'array',"
    "                 columns = {ph: 'VARCHAR', name: 'VARCHAR', dur: 'DOUBLE'})"
    "  WHERE ph = 'X' AND NOT starts_with(name, 'ProfilerStep#') GROUP BY name";

#define STEPS(path) HPU_ARGS("hputrace-query", "--file", path, "steps", "--format", "csv")
#define QUERY(path)                                                                       \
    HPU_ARGS("hputrace-query", "--file", path, "summary", "--by", "name", "--unit", "ns", \
             "--limit", "100000", "--format", "csv")

struct writer {
    uint64_t random, now_ns, id;
    uint64_t stream_free_ns[2];
    struct hpu_buf host, device;   /* One step's events: the profiler groups them so. */
    uint64_t steps, spans, sum_ns; /* Of all but the steps. */
};

#define TIME_FORMAT "%ju.%03u"
#define TIME(ns) (uintmax_t)((ns) / 1000), (unsigned)((ns) % 1000)

static uint64_t draw(struct writer *writer, uint64_t bound)
{
    return hpu_random_below(&writer->random, bound);
}

static void write_span(struct hpu_buf *out, const char *category, const char *name, int pid,
                       int tid, uint64_t start, uint64_t duration, const char *arguments)
{
    hpu_buf_printf(out,
                   "  {\n    \"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": %d, "
                   "\"tid\": %d,\n    \"ts\": " TIME_FORMAT ", \"dur\": " TIME_FORMAT
                   ",\n    \"args\": {\n      %s\n    }\n  },\n",
                   category, name, pid, tid, TIME(start), TIME(duration), arguments);
}

static void write_arrow(struct writer *writer, char phase, int pid, int tid, uint64_t time)
{
    hpu_buf_printf(&writer->device,
                   "  {\n    \"ph\": \"%c\", \"id\": %ju, \"pid\": %d, \"tid\": %d, "
                   "\"ts\": " TIME_FORMAT ",\n    \"cat\": \"ac2g\", \"name\": \"ac2g\"%s\n  },\n",
                   phase, (uintmax_t)writer->id, pid, tid, TIME(time),
                   phase == 'f' ? ", \"bp\": \"e\"" : "");
}

static uint64_t counted(struct writer *writer, uint64_t duration)
{
    writer->spans++;
    writer->sum_ns += duration;
    return duration;
}

static void launch(struct writer *writer, int tid)
{
    unsigned kernel = (unsigned)draw(writer, KERNELS), lane = kernel == 0;
    uint64_t call = counted(writer, 3000 + draw(writer, 6000));
    uint64_t work = counted(writer, 1000 + draw(writer, lane ? 900000 : 40000));
    uint64_t start = HPU_MAX(writer->now_ns + call, writer->stream_free_ns[lane]);
    unsigned blocks = 1 + (unsigned)draw(writer, 4000);
    int stream = lane ? 20 : 7;
    uintmax_t id = ++writer->id;
    char name[256] = "ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)", arguments[512];

    if (!lane)
        sprintf(name,
                "void at::native::vectorized_elementwise_kernel<4; at::native::Functor%u<float>; "
                "at::detail::Array<char*; 3> >(int; at::native::Functor%u<float>)",
                kernel, kernel);
    sprintf(arguments,
            "\"External id\": %ju, \"queued\": 0, \"device\": 0, \"context\": 1, \"stream\": %d, "
            "\"correlation\": %ju, \"registers per thread\": 27, \"shared memory\": 0, "
            "\"blocks per SM\": %.8g, \"warps per SM\": %.8g, \"grid\": [%u, 1, 1], "
            "\"block\": [256, 1, 1], \"est. achieved occupancy %%\": 100",
            id, stream, id, blocks / 108.0, blocks * 8 / 108.0, blocks);
    write_span(&writer->device, "kernel", name, 0, stream, start, work, arguments);
    write_arrow(writer, 'f', 0, stream, start);
    sprintf(arguments, "\"External id\": %ju, \"cbid\": 211, \"correlation\": %ju", id, id);
    write_span(&writer->device, "cuda_runtime", "cudaLaunchKernel", PID, tid, writer->now_ns, call,
               arguments);
    write_arrow(writer, 's', PID, tid, writer->now_ns);
    writer->stream_free_ns[lane] = start + work;
    writer->now_ns += call;
}

/* As with record_shapes=True: up to three tensors of up to three dimensions. */
static void append_shapes(struct writer *writer, char *end)
{
    uint64_t inputs = draw(writer, 4);

    end = stpcpy(end, ", \"Input type\": [");
    for (uint64_t i = 0; i < inputs; i++)
        end = stpcpy(end, i ? ", \"float\"" : "\"float\"");
    end = stpcpy(end, "], \"Input Dims\": [");
    for (uint64_t i = 0; i < inputs; i++) {
        end = stpcpy(end, i ? ", [" : "[");
        for (uint64_t left = draw(writer, 4); left > 0; left--)
            end += sprintf(end, "%u%s", 1U << draw(writer, 13), left > 1 ? ", " : "");
        end = stpcpy(end, "]");
    }
    stpcpy(end, "]");
}

static void call_operator(struct writer *writer, int tid, unsigned depth)
{
    uint64_t start = writer->now_ns;
    uintmax_t id = ++writer->id;
    char name[64], arguments[320];

    writer->now_ns += 200 + draw(writer, 3000);
    for (uint64_t children = depth < 4 ? draw(writer, 3) : 0; children > 0; children--)
        call_operator(writer, tid, depth + 1);
    if (draw(writer, 3) == 0)
        launch(writer, tid);
    writer->now_ns += 200 + draw(writer, 3000);
    sprintf(name, "aten::operator_%u", (unsigned)draw(writer, 1 + draw(writer, OPERATORS)));
    sprintf(arguments,
            "\"External id\": %ju,\"Record function id\": 0, \"Sequence number\": %ju, "
            "\"Fwd thread id\": %d, \"Ev Idx\": %ju",
            id, id / 4, tid != PID, id - 1);
    append_shapes(writer, arguments + strlen(arguments));
    write_span(&writer->host, "cpu_op", name, PID, tid, start,
               counted(writer, writer->now_ns - start), arguments);
}

static void write_step(struct writer *writer, unsigned step)
{
    uint64_t start = writer->now_ns;
    char name[32];

    for (unsigned call = 0; call < CALLS_PER_STEP; call++)
        call_operator(writer, call < CALLS_PER_STEP / 2 ? PID : PID + 60, 0);
    sprintf(name, "ProfilerStep#%u", step);
    write_span(&writer->host, "user_annotation", name, PID, PID, start, writer->now_ns - start, "");
}

/* The host's events all come before the device's, so the file is far from the order of time. */
static struct writer write_trace(const char *path, uint64_t bytes)
{
    struct writer writer;
    FILE *file = fopen(path, "w");

    if (!file)
        hpu_bench_fail("cannot create %s", path);
    fputs("[\n", file);
    for (int pass = 0; pass < 2; pass++) {
        const struct hpu_buf *part = pass == 0 ? &writer.host : &writer.device;

        writer = (struct writer){.now_ns = UINT64_C(4203669603187439)};
        for (uint64_t step = 1, size = 0; size < bytes; step++) {
            writer.host.size = writer.device.size = 0;
            write_step(&writer, (unsigned)step);
            writer.steps = step;
            size += writer.host.size + writer.device.size;
            fwrite(part->data, 1, part->size, file);
        }
        hpu_buf_fini(&writer.host);
        hpu_buf_fini(&writer.device);
    }
    fputs("  {\"name\": \"process_labels\", \"ph\": \"M\", \"pid\": 0, \"tid\": 0, "
          "\"args\": {\"labels\": \"GPU 0\"}}\n]\n",
          file);
    if (ferror(file) | fclose(file))
        hpu_bench_fail("cannot write %s", path);
    return writer;
}

static struct hpu_bench_cost run_ours(const void *path)
{
    return hpu_bench_run(QUERY(path), strcmp(path, "trace.json") == 0 ? "ours.csv" : "large.csv");
}

static struct hpu_bench_cost run_duckdb(const void *bench)
{
    return hpu_bench_duckdb(bench, sql, "duckdb.csv");
}

struct sums {
    uint64_t spans, sum_ns;
    uint64_t digest; /* Of each name with its count and sum, in any order. */
};

/* Rows start with a name and a count, and have their sum in `sum_column`. No name has a comma. */
static struct sums add_up(const char *path, unsigned sum_column)
{
    struct sums sums = {0};
    char *rest;

    for (char *line = strtok_r(hpu_strdup(hpu_bench_file_text(path)), "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        const char *name = strsep(&line, ",");
        uint64_t count = line ? strtoull(line, NULL, 10) : 0, hash = count;

        for (unsigned column = 1; line && column < sum_column; column++)
            strsep(&line, ",");
        if (!line || count == 0)
            continue;

        uint64_t sum = strtoull(line, NULL, 10);
        for (; *name; name++)
            hash = *name == '"' ? hash : hpu_mix64(hash + (uint8_t)*name);
        sums = (struct sums){sums.spans + count, sums.sum_ns + sum,
                             sums.digest + hpu_mix64(hash + sum)};
    }
    return sums;
}

static struct sums check_ours(const char *path, const struct writer *writer)
{
    struct sums sums = add_up(path, 8);

    if (sums.spans != writer->spans || sums.sum_ns != writer->sum_ns)
        hpu_bench_fail("%ju spans of %ju ns were written, but summary has %ju of %ju ns",
                       (uintmax_t)writer->spans, (uintmax_t)writer->sum_ns, (uintmax_t)sums.spans,
                       (uintmax_t)sums.sum_ns);
    return sums;
}

#define RANK_BYTES 4000000

static struct hpu_bench_cost run_steps(const void *folder)
{
    return hpu_bench_run(STEPS(folder), "steps.csv");
}

/* Returns how many rows `steps` must have. */
static uint64_t write_ranks(const char *folder, unsigned count, uint64_t bytes)
{
    uint64_t rows = 0;

    if (mkdir(folder, 0700) < 0)
        hpu_bench_fail("cannot create %s", folder);
    for (unsigned rank = 0; rank < count; rank++)
        rows += write_trace(hpu_format("%s/rank%u.pt.trace.json", folder, rank), bytes).steps;
    return rows;
}

hpu_benchmark hpu_bench_ranks;

void hpu_bench_ranks(const struct hpu_bench *bench)
{
    struct hpu_bench_contender runs[] = {{.run = run_steps, .context = "8"},
                                         {.run = run_steps, .context = "64"}};
    const struct hpu_bench_cost *few = &runs[0].median, *many = &runs[1].median;
    const uint64_t bytes = hpu_bench_scaled(bench, RANK_BYTES), rows = write_ranks("64", 64, bytes);
    uint64_t lines = 0;

    write_ranks("8", 8, bytes);
    hpu_bench_note("%.1f MB a rank", (double)hpu_bench_file_size("8/rank0.pt.trace.json") / 1e6);
    hpu_bench_alternate(bench, runs, HPU_COUNT(runs));
    run_steps("64");
    for (const char *at = hpu_bench_file_text("steps.csv"); (at = strchr(at, '\n')); at++)
        lines++;
    if (lines != rows + 1)
        hpu_bench_fail("the ranks have %ju steps, but the answer has %ju lines", (uintmax_t)rows,
                       (uintmax_t)lines);
    HPU_BENCH_REPORT("64 ranks", "ms", many->seconds * 1e3, few->seconds * 1e3,
                     .ratio_at_most = 10);
    HPU_BENCH_REPORT("CPU, all processes", "ms", many->cpu_seconds * 1e3, few->cpu_seconds * 1e3,
                     .ratio_at_most = 10);
    HPU_BENCH_REPORT("peak, all processes", "MiB", hpu_bench_total_peak_mib(STEPS("64")),
                     hpu_bench_total_peak_mib(STEPS("8")), .ratio_at_most = 8);
}

hpu_benchmark hpu_bench_chrome;

void hpu_bench_chrome(const struct hpu_bench *bench)
{
    struct hpu_bench_contender runs[] = {{.run = run_ours, .context = "trace.json"},
                                         {.run = run_ours, .context = "large.json"},
                                         {.run = run_duckdb, .context = bench}};
    const struct hpu_bench_cost *ours = &runs[0].median, *peer = &runs[2].median;
    const struct writer trace = write_trace("trace.json", hpu_bench_scaled(bench, BYTES));
    const struct writer large = write_trace("large.json", 10 * hpu_bench_scaled(bench, BYTES));
    const double megabytes = (double)hpu_bench_file_size("trace.json") / 1e6;
    const double large_megabytes = (double)hpu_bench_file_size("large.json") / 1e6;

    hpu_bench_note("%.0f MB with %ju spans, and %.0f MB", megabytes, (uintmax_t)trace.spans,
                   large_megabytes);

    const bool compared = hpu_bench_has_duckdb(bench);
    hpu_bench_alternate(bench, runs, compared ? 3 : 2);
    check_ours("large.csv", &large);

    const struct sums sums = check_ours("ours.csv", &trace);
    if (compared && add_up("duckdb.csv", 2).digest != sums.digest)
        hpu_bench_fail("summary and DuckDB differ in the count or the sum of some name");

    const double peak_mib = hpu_bench_total_peak_mib(QUERY("trace.json"));
    HPU_BENCH_REPORT("summary", "MB/s", megabytes / ours->seconds,
                     compared ? megabytes / peer->seconds : 0, .ratio_at_least = 3);
    HPU_BENCH_REPORT("CPU, all processes", "ms", ours->cpu_seconds * 1e3, peer->cpu_seconds * 1e3);
    HPU_BENCH_REPORT("peak, all processes", "MiB", peak_mib, peer->peak_mib, .ratio_at_most = 1);
    HPU_BENCH_REPORT("ten times the size", "MB/s", large_megabytes / runs[1].median.seconds,
                     megabytes / ours->seconds, .ratio_at_least = 0.8);
    HPU_BENCH_REPORT("its peak, all processes", "MiB",
                     hpu_bench_total_peak_mib(QUERY("large.json")), peak_mib);
}
