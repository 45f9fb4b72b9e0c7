/* The model, its workloads and its programs. */
#include "base/random.h"
#include "clients/mockup/encode.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "tests/support/answer.h"
#include "tests/support/random_program.h"

SUITE(mockup);

#define LUT_MSG_ONLY 1

struct trace {
    struct hpu_event *events;
    size_t count;
};

/* Uses up the workload. */
static struct trace run(struct hpu_model_config config, uint64_t iops, struct hpu_workload workload)
{
    struct trace trace;
    struct hpu_error err;

    config.iops = iops;
    trace.events = hpu_model_run(&config, &workload, &trace.count, &err);
    hpu_workload_fini(&workload);
    cr_assert(trace.events, "%s", err.message);
    keep(trace.events, free);
    return trace;
}

static struct hpu_workload generated(const char *name, uint64_t bits, uint64_t seed)
{
    struct hpu_workload workload;
    struct hpu_error err;

    cr_assert_eq(hpu_workload_generate(&workload, name, bits, seed, &err), 0, "%s", err.message);
    return workload;
}

static struct hpu_workload just(struct hpu_program program)
{
    struct hpu_workload workload = {0};

    hpu_workload_add(&workload, program);
    return workload;
}

static struct hpu_model_config with_truth(void)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.ground_truth = true;
    return config;
}

static size_t count_events(struct trace trace, unsigned kind, int unit)
{
    size_t count = 0;

    for (size_t i = 0; i < trace.count; i++)
        count += trace.events[i].kind == kind &&
                 (unit < 0 || (int)hpu_insn_unit(trace.events[i].word) == unit);
    return count;
}

static const char *batch_sizes(struct trace trace)
{
    const char *sizes = "";

    for (size_t i = 0; i < trace.count; i++)
        if (trace.events[i].kind == HPU_BATCH_START && trace.events[i].word >> 16 == 2)
            sizes = text("%s %u", sizes, trace.events[i].word & 0xffff);
    return sizes + 1;
}

/* Independent PBS; `pattern` has an F for each that flushes. */
static struct hpu_workload pbs_row(const char *pattern)
{
    struct hpu_program program = {0};

    for (unsigned i = 0; pattern[i]; i++)
        hpu_program_append(&program, hpu_word_pbs(i + 1, 0, LUT_MSG_ONLY) |
                                         (pattern[i] == 'F' ? HPU_FLUSH_BIT : 0));
    return just(program);
}

Test(mockup, a_strict_flush_leaves_later_pbs_waiting_and_an_opportunistic_one_takes_them)
{
    struct hpu_model_config config = with_truth();

    assert_same(batch_sizes(run(config, 1, pbs_row("F..F...."))), "1 3 4");
    config.opportunistic = true;
    assert_same(batch_sizes(run(config, 1, pbs_row("F..F...."))), "1 7");
}

Test(mockup, each_parameter_set_has_the_published_cost_of_a_small_and_a_full_batch)
{
    static const uint64_t costs[][2] = {
        {310892, 339149}, {296812, 323789}, {284492, 310349}, {310343, 620621}, {349195, 419021},
        {349195, 558673}, {14795, 17741},   {11275, 13517},   {11275, 18001},   {244465, 339065}};
    struct hpu_model_config config = with_truth();

    for (size_t set = 0; set < HPU_COUNT(costs); set++) {
        uint64_t starts[3], started = 0;

        config.machine = hpu_hardware_sets[set];

        int capacity = (int)config.machine.params.batch_capacity;
        struct trace trace = run(config, 1, pbs_row(text("F%.*sF", capacity, "................")));
        assert_same(batch_sizes(trace), text("1 %d 1", capacity));
        for (size_t i = 0; i < trace.count; i++)
            if (trace.events[i].kind == HPU_BATCH_START)
                starts[started++] = trace.events[i].time;
        cr_assert(started == 3 && starts[1] - starts[0] == costs[set][0] &&
                  starts[2] - starts[1] == costs[set][1]);
    }
}

/* Every place holds a hash of the work that went into it. */
struct dataflow {
    uint64_t places[HPU_PLACES];
};

static uint64_t read_sources(const struct dataflow *flow, uint32_t word)
{
    struct hpu_operands operands = hpu_insn_operands(word);
    uint64_t value = word;

    for (uint32_t i = 0; i < operands.source_count; i++)
        value = hpu_mix64(value + flow->places[operands.sources[i]]);
    return value;
}

static void write_targets(struct dataflow *flow, uint32_t word, uint64_t value)
{
    struct hpu_operands operands = hpu_insn_operands(word);

    for (uint32_t i = 0; i < operands.target_count; i++)
        flow->places[operands.target + i] = value + i;
}

/* Reads at each RdUnlock and writes at each Retire, beside a run in the order of the Refills. */
static void assert_computes_as_in_order(struct trace trace)
{
    struct dataflow *in_order = hpu_alloc(1, sizeof *in_order);
    struct dataflow *scheduled = hpu_alloc(1, sizeof *scheduled);
    uint64_t read[HPU_UNITS][HPU_POOL_LIMIT] = {0};
    size_t reads[HPU_UNITS] = {0}, writes[HPU_UNITS] = {0};

    for (const struct hpu_event *e = trace.events; e < trace.events + trace.count; e++) {
        enum hpu_unit unit = hpu_insn_unit(e->word);

        if (e->kind == HPU_REFILL)
            write_targets(in_order, e->word, read_sources(in_order, e->word));
        else if (e->kind == HPU_RD_UNLOCK)
            read[unit][reads[unit]++ % HPU_POOL_LIMIT] = read_sources(scheduled, e->word);
        else if (e->kind == HPU_RETIRE)
            write_targets(scheduled, e->word, read[unit][writes[unit]++ % HPU_POOL_LIMIT]);
    }
    cr_assert_eq(memcmp(in_order, scheduled, sizeof *in_order), 0);
    free(in_order);
    free(scheduled);
}

Test(mockup, random_programs_end_and_compute_what_they_would_in_order)
{
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_workload workload = {0};

        for (int i = 0; i < 3; i++)
            hpu_workload_add(&workload, hpu_program_random(&seed, 5 * round));
        config.machine = hpu_hardware_sets[round % 9];
        config.queued = round & 1;
        config.opportunistic = round & 2;

        struct trace trace = run(config, 3, workload);
        cr_assert_eq(trace.count, 3 * (4 * (5 * round) + 2));
        assert_computes_as_in_order(trace);
    }
}

/* A size from `least` to `most`, often one of those two. */
static uint64_t draw_size(uint64_t *seed, uint64_t least, uint64_t most)
{
    const uint64_t kind = hpu_random_below(seed, 4);

    return kind == 0 ? least : kind == 1 ? most : least + hpu_random_below(seed, most - least + 1);
}

Test(mockup, they_do_so_on_boards_of_any_size_too)
{
    for (uint64_t round = 0, seed = 2; round < 150; round++) {
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_hardware *machine = &config.machine;
        struct hpu_workload workload = {0};

        for (int i = 0; i < 3; i++)
            hpu_workload_add(&workload, hpu_program_random(&seed, 3 * round));
        *machine = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
        machine->pool_size = draw_size(&seed, 1, HPU_POOL_LIMIT);
        machine->queue_size = draw_size(&seed, 0, HPU_POOL_LIMIT);
        machine->pbs_places = draw_size(&seed, 1, HPU_POOL_LIMIT);
        machine->params.batch_capacity = draw_size(&seed, 1, HPU_BATCH_LIMIT);
        machine->params.batch_timeout = draw_size(&seed, 1, 100000);
        machine->batch_floor = draw_size(&seed, 1, 300000);
        machine->batch_slope = draw_size(&seed, 0, 30000);
        machine->query_cycles = draw_size(&seed, 1, 100);
        machine->ld_cycles = draw_size(&seed, 2, 3000);
        config.queued = round & 1;
        config.opportunistic = round & 2;

        struct trace trace = run(config, 3, workload);
        cr_assert_eq(trace.count, 3 * (4 * (3 * round) + 2), "round %ju", (uintmax_t)round);
        assert_computes_as_in_order(trace);
    }
}

/* Nothing is read before it is written, bar the operands, and every result is stored. */
static void assert_well_formed(const struct hpu_program *program, unsigned results)
{
    bool *defined = keep(hpu_alloc(HPU_PLACES, sizeof *defined), free);
    const uint32_t heap = HPU_REGISTERS + 4 * 16384, outputs = HPU_REGISTERS + 4 * 8192;
    unsigned stored = 0;

    memset(defined + HPU_REGISTERS, true, outputs - HPU_REGISTERS);
    for (size_t i = 0; i < program->count; i++) {
        struct hpu_operands operands = hpu_insn_operands(program->words[i]);

        for (uint32_t s = 0; s < operands.source_count; s++)
            if (!defined[operands.sources[s]])
                cr_assert_fail("%s, instruction %zu", program->label, i);
        stored += operands.target >= outputs && operands.target < heap;
        memset(defined + operands.target, true, operands.target_count);
    }
    cr_assert_eq(stored, results, "%s", program->label);
}

Test(mockup, workloads_are_well_formed_at_odd_and_extreme_widths)
{
    static const unsigned widths[] = {2, 6, 22, 64, 128};

    for (size_t w = 0; w < HPU_COUNT(widths); w++) {
        const unsigned digits = widths[w] / 2, results[] = {digits, 1, digits, 2 * digits};

        for (size_t op = 0; op < HPU_COUNT(results); op++) {
            struct hpu_workload workload =
                generated(ARGS("add", "cmp", "mul", "div")[op], widths[w], w);

            assert_well_formed(hpu_workload_next(&workload), results[op]);
            hpu_workload_fini(&workload);
        }
    }
}

Test(mockup, only_workloads_that_miss_their_flushes_time_out)
{
    for (const char *const *name = ARGS("add", "cmp", "mul", "div"); *name; name++) {
        struct hpu_workload unflushed = generated(*name, 0, 0);

        hpu_program_remove_flushes(unflushed.programs);
        cr_assert_eq(count_events(run(with_truth(), 1, generated(*name, 0, 0)), HPU_TIMEOUT, -1),
                     0);
        cr_assert_gt(count_events(run(with_truth(), 1, unflushed), HPU_TIMEOUT, -1), 0);
    }
    cr_assert_gt(count_events(run(with_truth(), 12, generated("mix", 0, 0)), HPU_TIMEOUT, -1), 0);
}

static bool same_trace(struct trace a, struct trace b)
{
    return a.count == b.count && memcmp(a.events, b.events, a.count * sizeof *a.events) == 0;
}

Test(mockup, the_seed_decides_the_mix)
{
    struct trace first = run(hpu_model_defaults(), 12, generated("mix", 0, 7));

    cr_assert(same_trace(first, run(hpu_model_defaults(), 12, generated("mix", 0, 7))));
    cr_assert(!same_trace(first, run(hpu_model_defaults(), 12, generated("mix", 0, 8))));
}

Test(mockup, jitter_delays_each_event_a_little_and_time_never_steps_back)
{
    for (uint64_t jitter = 3; jitter <= 300; jitter *= 100) {
        struct hpu_model_config config = with_truth();
        struct trace plain = run(config, 2, generated("add", 0, 0));
        uint64_t most = 0;

        config.jitter = jitter;

        struct trace shaken = run(config, 2, generated("add", 0, 0));
        cr_assert_eq(shaken.count, plain.count);
        for (size_t i = 1; i < plain.count; i++) {
            most = HPU_MAX(most, shaken.events[i].time - plain.events[i].time);
            cr_assert(shaken.events[i].time >= shaken.events[i - 1].time &&
                      shaken.events[i].word == plain.events[i].word);
        }
        cr_assert(most <= jitter && most > jitter * 9 / 10);
    }
}

Test(mockup, each_iop_starts_a_labelled_block_a_gap_after_the_last)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = generated("mul", 32, 0);
    struct hpu_model_block block;
    struct hpu_error err;
    uint64_t next_start = config.first_cycle = UINT32_MAX - 5, labels = 0;

    config.gap = 777777;

    struct hpu_model *model = hpu_model_new(&config, &workload, &err);
    while (hpu_model_next(model, &block)) {
        if (block.label) {
            assert_same(block.label, "MUL 32");
            cr_assert(block.events[0].kind == HPU_REFILL && block.events[0].time == next_start);
            if (++labels == 3)
                hpu_model_wind_down(model);
        }
        next_start = block.events[block.count - 1].time + config.gap;
    }
    cr_assert_eq(labels, 3);
    hpu_model_free(model);
    hpu_workload_fini(&workload);
}

Test(mockup, stalls_with_work_in_flight_after_exactly_so_many_iops)
{
    struct hpu_model_config config = hpu_model_defaults();

    for (unsigned round = 0; round < 8; round++) {
        config.stall_after_iops = round / 2;
        config.queued = round & 1;

        struct trace trace = run(config, HPU_NONE, generated("mix", 0, round));
        cr_assert_eq(count_events(trace, HPU_ISSUE, HPU_UNIT_SYNC), config.stall_after_iops);
        cr_assert_gt(count_events(trace, HPU_ISSUE, HPU_UNIT_PBS),
                     count_events(trace, HPU_RETIRE, HPU_UNIT_PBS));
    }
}

Test(mockup, refuses_a_program_that_cannot_run)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = generated("add", 8, 0);
    struct hpu_error err;

    workload.programs->words[3] = 0xfc000001;
    cr_assert_null(hpu_model_new(&config, &workload, &err));
    assert_same(err.message,
                "program 'ADD 8', instruction 3: fc000001 has opcode 0x3f, which no unit runs");
    hpu_workload_fini(&workload);
}

static struct hpu_buf encoded(struct hpu_encoder encoder, struct trace trace)
{
    struct hpu_buf out = {0};

    hpu_encode(&encoder, trace.events, trace.count, &out);
    hpu_encode_end(&encoder, &out);
    hpu_buf_text(&out);
    keep(out.data, free);
    return out;
}

static struct hpu_buf encoded_issue(enum hpu_record_layout encoding, uint32_t word, uint64_t time)
{
    return encoded(
        hpu_encoder_for(encoding),
        (struct trace){&(struct hpu_event){.time = time, .word = word, .kind = HPU_ISSUE}, 1});
}

Test(mockup, writes_the_bytes_that_boards_have_written)
{
    cr_assert_arr_eq(encoded_issue(HPU_ENCODE_P21, 0x08000000, 1013823874).data,
                     "\0\x18\0\0\x02\0\0\x20\x08\xe6\xb6\xf1\0\0\0", 16);
    cr_assert_arr_eq(encoded_issue(HPU_ENCODE_P28, 0x80002800, 2698517842).data,
                     "\0\x18\0\0\0\x01\x50\0\0\xa5\x3a\xb0\x41\x01\0", 16);
    cr_assert_arr_eq(encoded_issue(HPU_ENCODE_W32, HPU_PROGRAM_SYNC, 0x2983fb4d).data,
                     "\0\0\0\0\0\0\0\0\0\0\x04\xbc\x4d\xfb\x83\x29\0\0\0\x9c", 20);
    assert_same((char *)encoded_issue(HPU_ENCODE_HEX, 0x80002800, 0x112345678).data,
                "12345678800028000000000004060000\n\n");
}

Test(mockup, a_boards_refill_shows_an_instruction_that_has_left_the_pool)
{
    struct hpu_encoder encoder = hpu_encoder_for(HPU_ENCODE_B16);
    struct trace trace = run(hpu_model_defaults(), 20, generated("add", 0, 0));
    uint32_t *gone = keep(hpu_alloc(trace.count + 64, sizeof *gone), free);
    size_t left = 64, refills = 0;

    encoder.board = true;

    const uint32_t(*records)[4] = (const void *)encoded(encoder, trace).data;
    for (size_t i = 0; i < trace.count; i++) {
        if (trace.events[i].kind == HPU_REFILL)
            cr_assert(records[i][2] == gone[refills++] && !(records[i][0] >> 18 & 1));
        else if (trace.events[i].kind == HPU_RETIRE || records[i][2] >> 26 == HPU_OP_SYNC_17)
            gone[left++] = records[i][2];
    }
    cr_assert_eq(records[trace.count - 1][1] >> 24, 19 % 16);
}
