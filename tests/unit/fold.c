#include "base/random.h"
#include "clients/mockup/workload.h"
#include "daemon/analysis/checkpoint.h"
#include "hpu/model/model.h"
#include "tests/support/folded.h"
#include "tests/support/random_program.h"

SUITE(fold);

#define ROUNDS 150
#define SYNC (UINT32_C(0x10) << 26)

static void assert_tables(const struct folded *folded, struct naive_tables expected)
{
    assert_same(folded->tables.latency, expected.latency);
    assert_same(folded->tables.batches, expected.batches);
    assert_same(folded->tables.iops, expected.iops);
    cr_assert_eq(folded->anomalies[HPU_NO_ISSUE] + folded->anomalies[HPU_NO_RETIRE], 0);
}

Test(fold, agrees_with_the_naive_model_wherever_blocks_are_cut)
{
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        struct trace trace = random_trace(&seed, round % 2, hpu_random(&seed) >> 20);
        const struct folded *folded = fold_trace(trace, &hpu_default_params, seed);

        assert_tables(folded, naive_analyse(trace, &hpu_default_params));
        for (enum hpu_anomaly anomaly = 0; anomaly < HPU_ANOMALIES; anomaly++)
            cr_assert_eq(folded->anomalies[anomaly], 0, "anomaly %d", anomaly);
    }
}

Test(fold, agrees_under_any_parameters)
{
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
        struct trace trace = random_trace(&seed, round % 2, 0);
        struct hpu_params params = {
            .freq_mhz = 400,
            .threshold = UINT64_C(1) << hpu_random_below(&seed, 21),
            .batch_capacity = 1 + hpu_random_below(&seed, 16),
            .batch_timeout = 1 + hpu_random_below(&seed, 500000),
        };

        assert_tables(fold_trace(trace, &params, seed), naive_analyse(trace, &params));
    }
}

/* hpu_sim: sync_id is always 0, and a SYNC is unlocked and retired too. */
static struct trace as_from_hpu_sim(struct trace trace)
{
    struct trace out = {keep(hpu_alloc(3 * trace.count, sizeof *trace.events), free), 0};

    for (size_t i = 0; i < trace.count; i++) {
        struct hpu_event event = trace.events[i];
        bool ends_iop = event.word == SYNC && event.kind == HPU_ISSUE;

        event.sync_id = 0;
        do
            out.events[out.count++] = event;
        while (ends_iop && ++event.kind <= HPU_RETIRE);
    }
    return out;
}

Test(fold, tells_queued_iops_apart_by_refill_order_when_sync_id_is_constant)
{
    for (uint64_t round = 0, seed = 3; round < ROUNDS; round++) {
        struct trace trace = random_trace(&seed, round % 4, 0);

        assert_tables(fold_trace(as_from_hpu_sim(trace), &hpu_default_params, seed),
                      naive_analyse(trace, &hpu_default_params));
    }
}

Test(fold, needs_no_refill_words_for_iops_run_singly)
{
    for (uint64_t round = 0, seed = 4; round < ROUNDS; round++) {
        struct trace trace = random_trace(&seed, false, 0);

        assert_tables(fold_trace(as_on_a_board(trace), &hpu_default_params, seed),
                      naive_analyse(trace, &hpu_default_params));
    }
}

Test(fold, nor_for_queued_ones)
{
    for (uint64_t round = 0, seed = 5; round < ROUNDS; round++) {
        struct trace trace = random_trace(&seed, true, 0);
        const struct folded *folded = fold_trace(as_on_a_board(trace), &hpu_default_params, seed);

        cr_assert_eq(folded->anomalies[HPU_LATE_START], 0, "round %d", (int)round);
        assert_same(folded->tables.iops, naive_analyse(trace, &hpu_default_params).iops);
    }
}

static struct trace run_config(struct hpu_model_config config, struct hpu_workload *workload)
{
    struct hpu_error err;
    struct trace trace;

    trace.events = keep(hpu_model_run(&config, workload, &trace.count, &err), free);
    hpu_workload_fini(workload);
    cr_assert_not_null(trace.events, "%s", err.message);
    return trace;
}

static struct trace run_model(struct hpu_workload *workload, uint64_t iops, uint64_t gap)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.iops = iops;
    config.gap = gap;
    return run_config(config, workload);
}

static struct trace comparisons(uint64_t iops, uint64_t gap)
{
    struct hpu_workload workload = {0};
    struct hpu_error err;

    cr_assert_eq(hpu_workload_generate(&workload, "cmp", 8, 1, &err), 0);
    return run_model(&workload, iops, gap);
}

Test(fold, an_inner_sync_ends_no_iop)
{
    unsigned checked = 0;

    for (uint64_t round = 0, seed = 6; round < ROUNDS; round++) {
        struct hpu_program program = hpu_program_random(&seed, 60);
        struct hpu_workload workload = {0};

        program.words[1 + hpu_random_below(&seed, 58)] = 0xbc020000;
        hpu_workload_add(&workload, program);

        struct trace trace = run_model(&workload, 3, 1000);
        if (trace.events[trace.count - 1].word != SYNC)
            continue; /* Nothing made the second part wait for the first. */
        checked++;

        const struct folded *valid = fold_trace(trace, &hpu_default_params, seed);
        const struct folded *stale = fold_trace(as_on_a_board(trace), &hpu_default_params, seed);
        cr_assert(valid->iop_count == 3 && valid->iops[2].instructions == 59);
        cr_assert_eq(valid->iops[2].end, trace.events[trace.count - 1].time);
        cr_assert_eq(valid->anomalies[HPU_NO_RETIRE] + valid->anomalies[HPU_INCOMPLETE_IOP], 0);
        assert_same(stale->tables.iops, valid->tables.iops);
    }
    cr_assert_gt(checked, ROUNDS / 2);
}

/* Spreads up to `most` NOTIFYs over the program, or puts them all near one place. */
static void add_notices(struct hpu_program *program, uint64_t *seed, unsigned most)
{
    const size_t room = program->count - 2;
    const size_t width = hpu_random(seed) & 1 ? room : HPU_MIN(room, 2 * most);
    const size_t first = 1 + hpu_random_below(seed, room - width + 1);

    for (uint64_t left = hpu_random_below(seed, most + 1); left > 0; left--)
        program->words[first + hpu_random_below(seed, width)] =
            hpu_word_transfer(HPU_OP_NOTIFY, 1, (unsigned)left, HPU_MEMORY_HEAP, 0);
}

/* Sixteen ids tell queued IOps apart only while the pool's instructions span fewer than that. */
static unsigned widest_span_of_ids(struct trace trace)
{
    bool issued[256] = {0};
    uint8_t oldest = 0;
    unsigned widest = 0;

    for (const struct hpu_event *event = trace.events; event < trace.events + trace.count;
         event++) {
        if (event->kind == HPU_REFILL)
            widest = HPU_MAX(widest, (uint8_t)(event->sync_id - oldest) + 1u);
        else if (hpu_insn_unit(event->word) == HPU_UNIT_SYNC)
            issued[event->sync_id] = true;
        while (issued[oldest])
            issued[oldest++] = false;
    }
    return widest;
}

Test(fold, any_number_of_inner_syncs_leave_each_iop_whole)
{
    unsigned queues = 0;

    for (uint64_t round = 0, seed = 60; round < 2 * ROUNDS; round++) {
        struct hpu_model_config config = hpu_model_defaults();
        struct hpu_workload workload = {0};
        uint64_t instructions[3] = {0}, pbs[3] = {0};

        if (round % 4 > 1)
            config.machine = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
        config.iops = 12;
        config.queued = round % 2;
        for (size_t i = 0; i < HPU_COUNT(pbs); i++) {
            struct hpu_program program =
                hpu_program_random(&seed, 20 + hpu_random_below(&seed, 130));

            add_notices(&program, &seed, config.queued ? 14 : 40);
            for (size_t at = 0; at < program.count - 1; at++) {
                instructions[i] += !hpu_insn_is_transfer(program.words[at]);
                pbs[i] += hpu_insn_unit(program.words[at]) == HPU_UNIT_PBS;
            }
            hpu_workload_add(&workload, program);
        }

        const struct trace trace = run_config(config, &workload);
        const struct folded *folds[] = {
            fold_trace(trace, &hpu_default_params, seed),
            fold_trace(as_on_a_board(trace), &hpu_default_params, seed)};
        const bool told = !config.queued || widest_span_of_ids(trace) < 16;

        queues += config.queued && told;
        for (size_t stale = 0; stale <= told; stale++) {
            const struct folded *folded = folds[stale];

            cr_assert_eq(folded->iop_count, config.iops, "round %d, stale %zu", (int)round, stale);
            cr_assert_eq(folded->anomalies[HPU_NO_RETIRE] + folded->anomalies[HPU_NO_ISSUE], 0);
            for (size_t i = 0; i < config.iops; i++) {
                const struct hpu_iop *iop = &folded->iops[i];

                cr_assert(hpu_iop_complete(iop) && iop->instructions == instructions[i % 3] &&
                              iop->pbs == pbs[i % 3] && iop->end == folds[0]->iops[i].end &&
                              iop->batches == folds[0]->iops[i].batches,
                          "round %d, stale %zu, IOp %zu", (int)round, stale, i);
                cr_assert_eq(iop->start, folds[0]->iops[i].start, "round %d, IOp %zu", (int)round,
                             i);
            }
        }
    }
    cr_assert_gt(queues, ROUNDS / 2);
}

static struct trace without(struct trace trace, size_t first, size_t count)
{
    trace = copy_trace(trace);
    trace.count -= count;
    memmove(trace.events + first, trace.events + first + count,
            (trace.count - first) * sizeof *trace.events);
    return trace;
}

static const char *last_line(const char *lines)
{
    const char *start = lines + strlen(lines) - 1;

    while (start > lines && start[-1] != '\n')
        start--;
    return start;
}

Test(fold, recovers_from_any_lost_event_by_the_next_iop)
{
    struct trace whole = comparisons(3, 50000000);
    struct trace sources[] = {whole, as_on_a_board(whole), as_from_hpu_sim(whole)};
    const struct folded *truth = fold_trace(whole, &hpu_default_params, 0);

    for (const struct trace *trace = sources; trace < sources + HPU_COUNT(sources); trace++) {
        for (size_t lost = 0; lost < trace->count * 2 / 3 - 2; lost++) {
            const struct hpu_event *event = &trace->events[lost];
            const struct folded *folded =
                fold_trace(without(*trace, lost, 1), &hpu_default_params, lost);
            bool paired = event->word != SYNC;

            cr_assert_eq(folded->anomalies[HPU_NO_ISSUE], paired && event->kind == HPU_ISSUE);
            cr_assert_eq(folded->anomalies[HPU_NO_RETIRE], paired && event->kind == HPU_RETIRE);
            cr_assert_leq(folded->longest_instruction, truth->longest_instruction);
            cr_assert_lt(folded->longest_batch, 50000000);
            assert_same(last_line(folded->tables.iops), last_line(truth->tables.iops));
            assert_same(last_line(folded->tables.batches), last_line(truth->tables.batches));
        }
    }
}

Test(fold, no_batch_absorbs_a_gap_when_the_whole_end_of_an_iop_is_lost)
{
    struct trace trace = as_on_a_board(comparisons(3, 50000000));
    size_t end = trace.count / 3;

    for (size_t count = 1; count < end; count++)
        cr_assert_lt(
            fold_trace(without(trace, end - count, count), &hpu_default_params, 0)->longest_batch,
            50000000, "%zu lost", count);
}

Test(fold, an_iop_whose_start_was_not_captured_is_incomplete)
{
    struct trace trace = as_on_a_board(comparisons(2, 100000));
    const struct folded *truth = fold_trace(trace, &hpu_default_params, 0);

    for (size_t count = 2; count < trace.count / 2; count++) {
        const struct folded *folded = fold_trace(without(trace, 0, count), &hpu_default_params, 0);

        cr_assert(!hpu_iop_complete(&folded->iops[0]), "%zu lost", count);
        assert_same(last_line(folded->tables.iops), last_line(truth->tables.iops));
    }
}

Test(fold, so_is_every_iop_in_the_pool_when_a_trace_begins_in_a_busy_queue)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = {0};
    struct hpu_error err;

    config.queued = true;
    config.iops = 16;
    cr_assert_eq(hpu_workload_generate(&workload, "cmp", 8, 1, &err), 0);

    struct trace whole = run_config(config, &workload);
    struct trace sources[] = {whole, as_on_a_board(whole), as_from_hpu_sim(whole)};
    uint64_t length = fold_trace(whole, &hpu_default_params, 0)->iops[0].instructions;

    for (const struct trace *trace = sources; trace < sources + HPU_COUNT(sources); trace++) {
        for (size_t count = 128; count < trace->count / 2; count += 7) {
            const struct folded *folded =
                fold_trace(without(*trace, 0, count), &hpu_default_params, count);
            const struct hpu_iop *last = &folded->iops[folded->iop_count - 1];

            /* The first may end before there is any sign of the others. */
            for (const struct hpu_iop *iop = folded->iops + 1; iop <= last; iop++)
                cr_assert(!hpu_iop_complete(iop) || iop->instructions == length,
                          "source %td, %zu lost, IOp %td", trace - sources, count,
                          iop - folded->iops);
            cr_assert_eq(hpu_iop_complete(last), trace != &sources[2], "%zu lost", count);
        }
    }
}

Test(fold, a_word_issued_again_does_not_pair_with_its_lost_predecessor)
{
    struct hpu_event events[] = {{.time = 100, .word = 0x08000000, .kind = HPU_ISSUE},
                                 {.time = 5000, .word = 0x08000000, .kind = HPU_ISSUE},
                                 {.time = 7146, .word = 0x08000000, .kind = HPU_RETIRE}};
    const struct folded *folded = fold_trace((struct trace){events, 3}, &hpu_default_params, 0);

    assert_same(folded->tables.latency, "SUB 1 2146 2146 2146\n");
    cr_assert_eq(folded->anomalies[HPU_NO_RETIRE], 1);
}

Test(fold, time_that_steps_back_is_a_new_start)
{
    struct hpu_event events[] = {{.time = 900, .word = 0x08000000, .kind = HPU_ISSUE},
                                 {.time = 500, .word = 0x08000000, .kind = HPU_RETIRE}};
    const struct folded *folded = fold_trace((struct trace){events, 2}, &hpu_default_params, 0);

    assert_same(folded->tables.latency, "");
    cr_assert(folded->anomalies[HPU_TIME_STEPPED_BACK] == 1 && folded->iop_count == 2);
}

static void ignore_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                         const struct hpu_flight *flight)
{
    (void)context, (void)event, (void)iop, (void)flight;
}

/* With an observer of events, the fold takes no short cut. */
static void assert_fast_path_changes_nothing(struct trace trace)
{
    struct hpu_buf states[2] = {0};

    for (size_t observed = 0; observed < 2; observed++) {
        struct hpu_fold *fold = hpu_alloc(1, sizeof *fold);
        const struct hpu_observer idle = {.event = ignore_event};

        hpu_fold_init(fold, &hpu_default_params);
        fold->observer = observed ? &idle : NULL;
        for (size_t at = 0; at < trace.count; at += 500) {
            hpu_fold_events(fold, at, trace.events + at, HPU_MIN(500, trace.count - at));
            fold->machine.position = 0;
            hpu_checkpoint_pack(&states[observed], &fold->machine);
        }
        hpu_stats_pack(&states[observed], &fold->stats);
        hpu_fold_fini(fold);
        free(fold);
    }
    cr_assert(states[0].size == states[1].size &&
              !memcmp(states[0].data, states[1].data, states[0].size));
    hpu_buf_fini(&states[0]);
    hpu_buf_fini(&states[1]);
}

Test(fold, the_fast_path_changes_nothing_even_in_a_damaged_trace)
{
    for (uint64_t round = 0, seed = 8; round < 2 * (uint64_t)ROUNDS; round++) {
        struct trace trace = random_trace(&seed, round % 2, 0);

        if (round % 3 == 0)
            trace = as_on_a_board(trace);
        for (uint64_t damage = round % 5 * trace.count / 100; damage > 0; damage--) {
            struct hpu_event *event = &trace.events[hpu_random_below(&seed, trace.count)];
            const struct hpu_event *other = &trace.events[hpu_random_below(&seed, trace.count)];

            if (damage % 4 == 0)
                event->word = other->word;
            else if (damage % 4 == 1)
                event->sync_id = other->sync_id;
            else
                event->kind = (uint8_t)hpu_random_below(&seed, 6);
        }
        assert_fast_path_changes_nothing(trace);
    }
}

Test(fold, accounts_for_every_issue_and_retire_of_a_senseless_trace)
{
    static const uint32_t words[] = {SYNC,       0xbc020000, 0xc0000001, 0xe0000002,
                                     0x80000000, 0x04000003, 0};
    static struct hpu_event events[4000];

    for (uint64_t round = 0, seed = 7; round < ROUNDS; round++) {
        uint64_t time = 0, halves = 0, pairs = 0, ids = 1 + hpu_random_below(&seed, 200);

        for (struct hpu_event *event = events; event < events + HPU_COUNT(events); event++) {
            time += hpu_random_below(&seed, hpu_random_below(&seed, 50) ? 100 : 60000);
            *event = (struct hpu_event){.time = time,
                                        .word = words[hpu_random_below(&seed, HPU_COUNT(words))],
                                        .kind = (uint8_t)hpu_random_below(&seed, 6),
                                        .flags = (uint8_t)(hpu_random(&seed) & round),
                                        .sync_id = (uint8_t)hpu_random_below(&seed, ids)};
            halves += (event->kind == HPU_ISSUE || event->kind == HPU_RETIRE) &&
                      hpu_insn_unit(event->word) != HPU_UNIT_SYNC;
        }

        assert_fast_path_changes_nothing((struct trace){events, HPU_COUNT(events)});

        const struct folded *folded =
            fold_trace((struct trace){events, HPU_COUNT(events)}, &hpu_default_params, seed);
        for (const char *line = folded->tables.latency; *line; line = strchr(line, '\n') + 1)
            pairs += strtoull(strchr(line, ' '), NULL, 10);
        cr_assert_eq(2 * pairs + folded->anomalies[HPU_NO_ISSUE] + folded->anomalies[HPU_NO_RETIRE],
                     halves);
    }
}
