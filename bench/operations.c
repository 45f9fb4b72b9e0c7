/* What it costs to name IOps by their operation. Each baseline has the same events, but with the
 * operands inside the heap, where a program has no sources or results and so is never tried. It
 * still needs each IOp's key and fingerprint, so those are also timed alone, with the trials. */
#include <signal.h>
#include <time.h>

#include "base/file.h"
#include "base/random.h"
#include "bench/bench.h"
#include "clients/mockup/integer.h"
#include "clients/mockup/output.h"
#include "daemon/history/shapes.h"
#include "hpu/model/model.h"

#define CALLS 10000
#define DATA "data"

struct load {
    const char *name;
    const char *line;
    enum hpu_integer_op op;
    unsigned widths; /* The calls take turns at so many, from 64 bits down. */
    bool scalars;    /* The second operand is a scalar, new in each call. */
};

struct dealer {
    struct hpu_workload workload;
    bool scalars, in_heap;
    size_t calls;
};

static const struct hpu_program *deal(struct hpu_workload *workload)
{
    struct dealer *dealer = HPU_OWNER(workload, struct dealer, workload);
    const struct hpu_program *program = &workload->programs[dealer->calls++ % workload->count];
    const struct hpu_heap *heap = &HPU_DEFAULT_HARDWARE->heap;
    const uint32_t base = dealer->in_heap ? (uint32_t)(heap->last + 1 - heap->size) : 0;
    const uint64_t scalar = hpu_random(&workload->random);
    struct hpu_program *call = &workload->relocated;

    call->count = 0;
    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];
        const uint32_t slot = hpu_insn_get(word, HPU_FIELD_SLOT);
        const uint32_t operand = slot / HPU_INTEGER_MAX_DIGITS,
                       reg = hpu_insn_get(word, HPU_FIELD_REG);
        const uint32_t in_place =
            hpu_insn_set(hpu_insn_set(0, HPU_FIELD_REG, reg), HPU_FIELD_A, reg);

        if (hpu_insn_unit(word) > HPU_UNIT_ST || operand >= HPU_INTEGER_OPERANDS) {
            hpu_program_append(call, word);
        } else if (dealer->scalars && operand == 1) {
            const uint32_t digit = scalar >> 2 * (slot % HPU_INTEGER_MAX_DIGITS) & 3;

            hpu_program_append(call,
                               HPU_WORD(HPU_OP_SUB) | hpu_insn_set(in_place, HPU_FIELD_B, reg));
            hpu_program_append(call, HPU_WORD(HPU_OP_ADDS) |
                                         hpu_insn_set(in_place, HPU_FIELD_VALUE, digit));
        } else {
            hpu_program_append(call, hpu_insn_set(word, HPU_FIELD_SLOT, base + slot));
        }
    }
    return call;
}

static struct dealer dealer_of(const struct load *load, bool in_heap)
{
    struct dealer dealer = {.workload.deal = deal, .scalars = load->scalars, .in_heap = in_heap};

    for (unsigned i = 0; i < load->widths; i++)
        hpu_workload_add(&dealer.workload, hpu_integer_program(load->op, 64 - 2 * i));
    return dealer;
}

/* The CPU time of all that the recorder does to tell programs apart, on its words in program order.
 */
static double seconds_to_name(const struct load *load, uint64_t iops)
{
    struct dealer dealer = dealer_of(load, false);
    struct hpu_buf queue = {0}, names = {0};
    struct hpu_shapes shapes = {0};

    for (uint64_t i = 0; i < iops; i++) {
        const struct hpu_program *call = deal(&dealer.workload);

        hpu_shapes_enqueue(&queue, call->words, call->count, false);
    }

    const clock_t start = clock();
    hpu_shapes_dequeue(&shapes, &queue, &names);

    const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    if (!memmem(names.data, names.size, load->name, strlen(load->name)))
        hpu_bench_fail("no call was named %s", load->name);
    hpu_buf_fini(&names);
    hpu_shapes_fini(&shapes);
    hpu_workload_fini(&dealer.workload);
    return seconds;
}

static const char *write_trace(const struct load *load, uint64_t iops, bool in_heap)
{
    const char *path = in_heap ? "baseline.bin" : "named.bin";
    struct dealer dealer = dealer_of(load, in_heap);
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_error err;

    config.iops = iops;

    struct hpu_model *model = hpu_model_new(&config, &dealer.workload, &err);
    struct hpu_event_output *output = model ? hpu_output_file(path, HPU_ENCODE_P28, &err) : NULL;
    if (!output)
        hpu_bench_fail("%s", err.message);
    for (struct hpu_model_block block; hpu_model_next(model, &block);)
        if (output->write(output, NULL, block.events, block.count, &err) < 0)
            hpu_bench_fail("%s", err.message);
    if (output->close(output, false, &err) < 0)
        hpu_bench_fail("%s", err.message);
    hpu_model_free(model);
    hpu_workload_fini(&dealer.workload);
    return path;
}

static struct hpu_bench_cost ingest(const void *path)
{
    const struct hpu_bench_process daemon = hpu_bench_daemon(DATA);
    struct hpu_bench_cost cost =
        hpu_bench_run(HPU_ARGS("hputrace-feed", "--rate", "max", path), NULL);

    cost.cpu_seconds += hpu_bench_stop(&daemon, SIGTERM).cpu_seconds;
    hpu_file_remove_tree(DATA);
    return cost;
}

static struct hpu_bench_cost list(const void *path)
{
    return hpu_bench_run(HPU_ARGS("hputrace-query", "iops", "--by", "label", "--file", path),
                         "iops");
}

static void contend(const struct hpu_bench *bench, const struct load *load, uint64_t iops,
                    struct hpu_bench_cost (*run)(const void *), struct hpu_bench_cost costs[2])
{
    struct hpu_bench_contender contenders[2];

    for (size_t in_heap = 0; in_heap < 2; in_heap++) {
        contenders[in_heap] =
            (struct hpu_bench_contender){.run = run, .context = write_trace(load, iops, in_heap)};
        list(contenders[in_heap].context);
        if ((strstr(hpu_bench_file_text("iops"), load->name) == NULL) != in_heap)
            hpu_bench_fail("only the trace with operands should have %s", load->name);
    }
    hpu_bench_alternate(bench, contenders, HPU_COUNT(contenders));
    costs[0] = contenders[0].median;
    costs[1] = contenders[1].median;
}

hpu_benchmark hpu_bench_operations;

void hpu_bench_operations(const struct hpu_bench *bench)
{
    static const struct load loads[] = {
        {.name = "ADD 64", .line = "recording one program", .op = HPU_INTEGER_ADD, .widths = 1},
        {.name = "ADD 64", .line = "recording 29 programs", .op = HPU_INTEGER_ADD, .widths = 29},
        {.name = "ADDS 64",
         .line = "recording ever new scalars",
         .op = HPU_INTEGER_ADD,
         .widths = 1,
         .scalars = true}};
    static const struct load division = {.name = "DIV 64", .op = HPU_INTEGER_DIV, .widths = 1};
    const uint64_t calls = hpu_bench_scaled(bench, CALLS);
    struct hpu_bench_cost costs[2];

    for (const struct load *load = loads; load < loads + HPU_COUNT(loads); load++) {
        contend(bench, load, calls, ingest, costs);
        HPU_BENCH_REPORT(load->line, "ms", costs[0].seconds * 1e3, costs[1].seconds * 1e3,
                         .ratio_at_most = 1.03);
        HPU_BENCH_REPORT("  in CPU time", "ms", costs[0].cpu_seconds * 1e3,
                         costs[1].cpu_seconds * 1e3);
        HPU_BENCH_REPORT("  of which keys, fingerprints and trials", "ms",
                         seconds_to_name(load, calls) * 1e3, costs[0].cpu_seconds * 1e3);
    }
    contend(bench, &division, 1, list, costs);
    HPU_BENCH_REPORT("--file on DIV 64, added by its name", "ms",
                     (costs[0].seconds - costs[1].seconds) * 1e3, .at_most = 50);
}
