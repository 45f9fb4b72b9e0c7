/* hputrace-tune optimize: its time and memory, how they grow, and what it saves on upstream's
 * firmware. Spans are measured by running the files in the mockup. */
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "bench/bench.h"
#include "clients/common/program_file.h"
#include "hpu/program/heap_slots.h"

/* A division of this width has just over 40,000 instructions, which go with the width to this
 * power. */
#define WIDTH 76
#define GROWTH 2.3
#define COPIES 10

#define ZHC_PROGRAMS 53
#define FIRMWARE_PROGRAMS 13

/* Gives each copy operands of its own, or all but the last would be dead work. */
static void append_copy(struct hpu_program *to, const struct hpu_program *from, uint32_t *free_slot)
{
    const struct hpu_heap heap = HPU_V80_HEAP;
    uint32_t *slots = hpu_alloc(HPU_PLACES, sizeof *slots);

    for (size_t i = 0; i < hpu_program_body(from); i++) {
        uint32_t word = from->words[i];
        const uint32_t place = hpu_heap_place(&heap, word);

        if (hpu_insn_is_absolute(word) && hpu_place_mode(place) != HPU_MEMORY_HEAP) {
            slots[place] = slots[place] ? slots[place] : ++*free_slot;
            word = hpu_insn_set(word, HPU_FIELD_SLOT, slots[place]);
        }
        hpu_program_append(to, word);
    }
    hpu_free(slots);
}

/* Returns the number of instructions. */
static size_t write_divisions(const char *path, const struct hpu_bench *bench, unsigned copies)
{
    const double half_width = ceil(WIDTH * pow(HPU_MIN(bench->scale, 1), 1 / GROWTH) / 2);
    struct hpu_program_text one = {0};
    struct hpu_program all = {0};
    struct hpu_buf text = {0};
    struct hpu_error err;
    uint32_t free_slot = 0;

    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--workload", "div", "--width",
                           hpu_bench_decimal(2 * (uint64_t)half_width), "--save-program", path),
                  NULL);
    if (hpu_program_file_load(&one, path, HPU_HEX_AUTO, &err) < 0)
        hpu_bench_fail("%s", err.message);
    for (unsigned i = 0; i < copies; i++)
        append_copy(&all, &one.program, &free_slot);
    hpu_program_text_put_hex(&text, all.words, all.count);
    if (hpu_program_file_save(path, &text, &err) < 0)
        hpu_bench_fail("%s", err.message);
    return all.count;
}

static double span_of(const char *program)
{
    static unsigned runs;
    char stream[32];

    snprintf(stream, sizeof stream, "run%u", runs++);
    hpu_bench_run(HPU_ARGS("hputrace-mockup", "--program", program, "--iops", "1", "--rate", "max",
                           "--stream", stream),
                  NULL);

    const struct hpu_request request = hpu_bench_request("iops", stream);
    const struct hpu_result listing = hpu_bench_ask(&request);
    return (double)hpu_table_count(listing.tables, 0, "span");
}

/* The share of the input's time that the output takes. */
static double time_left(const char *input, const char *output)
{
    const double before = span_of(input), after = span_of(output);

    hpu_bench_run(HPU_ARGS("hputrace-tune", "check", input, output), NULL);
    if (!(after > 0 && after <= before))
        hpu_bench_fail("%s takes %.0f cycles, and optimised %.0f", input, before, after);
    return after / before;
}

static struct hpu_bench_cost optimize(const void *context)
{
    const char *const *files = context;

    return hpu_bench_run(HPU_ARGS("hputrace-tune", "optimize", files[0], "-o", files[1], files[2]),
                         NULL);
}

static void measure_growth(const struct hpu_bench *bench)
{
    const char *const small[3] = {"small.hex", "small-out.hex"}, *const large[3] = {
                                                                     "large.hex", "large-out.hex"};
    struct hpu_bench_contender runs[] = {{.run = optimize, .context = small},
                                         {.run = optimize, .context = large}};
    const size_t count = write_divisions(small[0], bench, 1);

    hpu_bench_note("divisions of %zu and %zu instructions", count,
                   write_divisions(large[0], bench, COPIES));
    hpu_bench_alternate(bench, runs, HPU_COUNT(runs));
    HPU_BENCH_REPORT("the smaller, CPU time", "s", runs[0].median.cpu_seconds, .at_most = 10);
    HPU_BENCH_REPORT("the larger, against the smaller", "s", runs[1].median.cpu_seconds,
                     runs[0].median.cpu_seconds, .ratio_at_most = 15);
    HPU_BENCH_REPORT("the smaller, peak memory", "MiB", runs[0].median.peak_mib);
    HPU_BENCH_REPORT("the larger, peak memory", "MiB", runs[1].median.peak_mib, .at_most = 1024);
    HPU_BENCH_REPORT("the smaller, span left", "%", 100 * time_left(small[0], small[1]));
    HPU_BENCH_REPORT("the larger, span left", "%", 100 * time_left(large[0], large[1]));
}

/* The geometric mean of the time left. `option` may be NULL. */
static double optimize_all(const glob_t *programs, const char *option, double *worst_division)
{
    double logs = 0;

    *worst_division = 0;
    for (char **path = programs->gl_pathv; *path; path++) {
        optimize((const char *const[]){*path, "out.hex", option});

        const double left = time_left(*path, "out.hex");
        logs += log(left);
        if (strncmp(strrchr(*path, '/'), "/div-", 5) == 0)
            *worst_division = HPU_MAX(*worst_division, left);
    }
    return exp(logs / (double)programs->gl_pathc);
}

/* Returns false, with a note, unless there are `count` of them. */
static bool find_samples(const struct hpu_bench *bench, const char *pattern, size_t count,
                         glob_t *programs)
{
    const char *samples = getenv("HPUTRACE_SAMPLES"), *start = getenv("PWD");

    *programs = (glob_t){0};
    /* The benchmark has left the directory that a relative path starts from. */
    if (samples && bench->scale >= 1)
        glob(hpu_format("%s/%s/%s", *samples == '/' || !start ? "" : start, samples, pattern), 0,
             NULL, programs);
    if (programs->gl_pathc != count)
        hpu_bench_note("%s is skipped: it needs full scale, and %zu programs in $HPUTRACE_SAMPLES",
                       pattern, count);
    return programs->gl_pathc == count;
}

static void measure_zhc(const struct hpu_bench *bench)
{
    glob_t programs;
    double division;

    if (find_samples(bench, "zhc/*.asm.zst", ZHC_PROGRAMS, &programs))
        HPU_BENCH_REPORT("zhc's programs, span left: geometric mean", "%",
                         100 * optimize_all(&programs, NULL, &division), .at_most = 95);
}

static void measure_firmware(const struct hpu_bench *bench)
{
    glob_t programs;
    double division;

    if (!find_samples(bench, "firmware/*.hex", FIRMWARE_PROGRAMS, &programs))
        return;

    const double mean = optimize_all(&programs, NULL, &division);
    HPU_BENCH_REPORT("firmware, span left: geometric mean", "%", 100 * mean, .at_most = 85);
    HPU_BENCH_REPORT("its worst division", "%", 100 * division, .at_most = 51);
    HPU_BENCH_REPORT("the mean with --keep-registers", "%",
                     100 * optimize_all(&programs, "--keep-registers", &division), .at_most = 93);
}

hpu_benchmark hpu_bench_optimize;

void hpu_bench_optimize(const struct hpu_bench *bench)
{
    const struct hpu_bench_process daemon = hpu_bench_daemon("data");

    measure_growth(bench);
    measure_zhc(bench);
    measure_firmware(bench);
    hpu_bench_stop(&daemon, SIGTERM);
}
