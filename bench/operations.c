/* What it costs to name IOps by their operation. Each baseline has the same events, but with the
 * operands inside the heap, where a program has no sources or results and so is never tried. */
#include <signal.h>

#include "base/file.h"
#include "base/random.h"
#include "bench/bench.h"
#include "clients/mockup/integer.h"
#include "clients/mockup/output.h"
#include "hpu/model/model.h"

#define CALLS 10000
#define DATA "data"

struct load {
    const char *name;
    enum hpu_integer_op op;
    bool scalars; /* The second operand is a scalar, new in each call. */
};

struct dealer {
    struct hpu_workload workload;
    bool scalars, in_heap;
};

static const struct hpu_program *deal(struct hpu_workload *workload)
{
    const struct dealer *dealer = HPU_OWNER(workload, struct dealer, workload);
    const struct hpu_heap *heap = &HPU_DEFAULT_HARDWARE->heap;
    const uint32_t base = dealer->in_heap ? (uint32_t)(heap->last + 1 - heap->size) : 0;
    const uint64_t scalar = hpu_random(&workload->random);
    struct hpu_program *call = &workload->relocated;

    call->count = 0;
    for (size_t i = 0; i < workload->programs->count; i++) {
        const uint32_t word = workload->programs->words[i];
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

static const char *write_trace(const struct load *load, uint64_t iops, bool in_heap)
{
    const char *path = in_heap ? "baseline.bin" : "named.bin";
    struct dealer dealer = {.workload.deal = deal, .scalars = load->scalars, .in_heap = in_heap};
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_error err;

    config.iops = iops;
    hpu_workload_add(&dealer.workload, hpu_integer_program(load->op, 64));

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
    static const struct load additions[] = {
        {.name = "ADD 64", .op = HPU_INTEGER_ADD},
        {.name = "ADDS 64", .op = HPU_INTEGER_ADD, .scalars = true}};
    struct hpu_bench_cost costs[2];

    for (size_t i = 0; i < HPU_COUNT(additions); i++) {
        contend(bench, &additions[i], hpu_bench_scaled(bench, CALLS), ingest, costs);
        HPU_BENCH_REPORT(
            additions[i].scalars ? "recording ever new scalars" : "recording one program", "ms",
            costs[0].seconds * 1e3, costs[1].seconds * 1e3, .ratio_at_most = 1.03);
        HPU_BENCH_REPORT("  in CPU time", "ms", costs[0].cpu_seconds * 1e3,
                         costs[1].cpu_seconds * 1e3);
    }
    contend(bench, &(struct load){.name = "DIV 64", .op = HPU_INTEGER_DIV}, 1, list, costs);
    HPU_BENCH_REPORT("--file on DIV 64, added by its name", "ms",
                     (costs[0].seconds - costs[1].seconds) * 1e3, .at_most = 50);
}
