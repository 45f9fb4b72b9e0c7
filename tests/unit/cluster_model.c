/* The cluster's model, held against the single board's and against the rules of transfers. */
#include "base/random.h"
#include "hpu/cluster/cluster.h"
#include "tests/support/harness.h"
#include "tests/support/random_program.h"

SUITE(cluster_model);

#define EACH(type, item, buf)                                                                   \
    for (const struct type *item = (const struct type *)(buf).data; /* NOLINT(*-parentheses) */ \
         (item) && (const uint8_t *)(item) < (buf).data + (buf).size; (item)++)

struct run {
    struct hpu_cluster_truth truth;
    struct hpu_buf events[HPU_BOARD_LIMIT]; /* struct hpu_event, on the common clock. */
};

static void free_run(void *memory)
{
    struct run *run = memory;

    hpu_cluster_truth_fini(&run->truth);
    for (unsigned id = 0; id < HPU_BOARD_LIMIT; id++)
        hpu_buf_fini(&run->events[id]);
    free(run);
}

static void free_program(void *program)
{
    hpu_cluster_program_fini(program);
    free(program);
}

static struct hpu_cluster_program *new_program(void)
{
    return keep(hpu_alloc(1, sizeof(struct hpu_cluster_program)), free_program);
}

static struct hpu_cluster_program *assembled(const char *const *texts)
{
    struct hpu_cluster_program *program = new_program();
    struct hpu_error err;

    for (; texts[program->count]; program->count++)
        cr_assert_eq(hpu_program_text_parse(&program->boards[program->count],
                                            hpu_text_of(texts[program->count]), HPU_HEX_AUTO, &err),
                     0, "%s", err.message);
    return program;
}

static struct hpu_cluster_config config_for(uint64_t iops)
{
    struct hpu_model_config model = hpu_model_defaults();

    model.iops = iops;
    return hpu_cluster_config_of(&model);
}

static const struct run *run_all(const struct hpu_cluster_config *config,
                                 const struct hpu_cluster_program *programs, size_t count)
{
    struct run *run = keep(hpu_alloc(1, sizeof *run), free_run);
    struct hpu_cluster_event next;
    struct hpu_error err;
    struct hpu_cluster *cluster = hpu_cluster_new(config, programs, count, &run->truth, &err);
    bool ordered = true;

    cr_assert(cluster, "%s", err.message);
    for (uint64_t before = 0; hpu_cluster_next(cluster, &next); before = next.time) {
        next.event.time -= run->truth.origins[next.board];
        ordered &= next.time >= before && next.event.time == next.time;
        hpu_buf_append(&run->events[next.board], &next.event, sizeof next.event);
    }
    hpu_cluster_free(cluster);
    cr_assert(ordered);
    return run;
}

Test(cluster_model, a_board_with_no_transfers_runs_as_the_single_model_does)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct hpu_cluster_program *program = new_program();
        const struct hpu_cluster_config config = config_for(1);
        uint64_t state = seed;

        for (; program->count < 3; program->count++)
            program->boards[program->count].program = hpu_program_random(&state, 200);

        const struct run *run = run_all(&config, program, 1);
        for (unsigned id = 0; id < program->count; id++) {
            struct hpu_workload alone = {.programs = &program->boards[id].program, .count = 1};
            struct hpu_error err;
            size_t count, same = 0;
            const struct hpu_event *expected =
                keep(hpu_model_run(&config.run, &alone, &count, &err), free);

            cr_assert_eq(run->events[id].size, count * sizeof *expected);
            EACH (hpu_event, event, run->events[id]) {
                same += event->time == expected->time && event->kind == expected->kind &&
                        (event->word == expected->word || expected->word == HPU_PROGRAM_SYNC);
                expected++;
            }
            cr_assert_eq(same, count);
        }
    }
}

/* A ciphertext is 16,392 bytes: at 1 GB/s and 400 MHz, 6,556.8 cycles. */
Test(cluster_model, a_copy_needs_the_notice_the_wish_and_the_link)
{
    struct hpu_cluster_config config = config_for(1);
    const struct hpu_cluster_program *program = assembled(
        ARGS("LD R0 @0\nNOTIFY N1 F1 TH.0\nNOTIFY N1 F2 TH.1\nNOTIFY N1 F3 TH.2\n",
             "LD_B2B F0 TS[0].0\nWAIT F0 TS[0].0\nLD_B2B F1 TH.0\nLD_B2B F2 TH.1\nWAIT F3\n"
             "WAIT F1 TH.0\nWAIT F2 TH.1\nLD_B2B F3 TH.2\nWAIT F3 TH.2\nLD R0 TH.2\n"));

    config.link = (struct hpu_board_link){1, 1000};

    const struct run *run = run_all(&config, program, 1);
    const struct hpu_cluster_notice *notices = (const void *)run->truth.notices.data;
    const struct hpu_cluster_wait *waits = (const void *)run->truth.waits.data;
    cr_assert_eq(run->truth.waits.size, 4 * sizeof *waits);
    cr_assert_eq(waits[0].released, notices[2].issued + 1000);
    cr_assert_eq(waits[1].released, notices[0].issued + 1000 + 6557 + 1000);
    cr_assert_eq(waits[2].released, waits[1].released + 6557);
    cr_assert_eq(waits[3].released, waits[2].released + 6557 + 1000);
}

/* Each transfer is added to both ends at once, so the programs can always finish. */
static void add_random_transfers(struct hpu_cluster_program *program, uint64_t *seed)
{
    for (unsigned flag = 1; flag < 30; flag++) {
        const unsigned from = (unsigned)hpu_random_below(seed, program->count);
        const unsigned to = (unsigned)hpu_random_below(seed, program->count);
        struct hpu_program work = hpu_program_random(seed, hpu_random_below(seed, 12));
        struct hpu_program *sender = &program->boards[from].program;
        struct hpu_program *receiver = &program->boards[to].program;

        hpu_program_append(receiver, hpu_word_transfer(HPU_OP_LD_B2B, 1, flag, 0, 1000 + flag));
        for (size_t i = 0; i < hpu_program_body(&work); i++)
            hpu_program_append(sender, work.words[i]);
        hpu_program_append(sender, hpu_word_transfer(HPU_OP_NOTIFY, to, flag, 0, 0));
        hpu_program_append(receiver, hpu_word_transfer(HPU_OP_WAIT, 1, flag, 0, 1000 + flag));
        hpu_program_append(receiver, hpu_word_memory(HPU_OP_LD, 0, 1000 + flag));
        hpu_program_fini(&work);
    }
}

static uint64_t time_of(const struct hpu_buf *events, unsigned kind, uint32_t word, uint64_t from)
{
    EACH (hpu_event, event, *events)
        if (event->kind == kind && event->word == word && event->time >= from)
            return event->time;
    return HPU_NONE;
}

static void assert_shown_in_traces(const struct run *run, const struct hpu_cluster_wait *wait)
{
    const uint32_t sync = hpu_word_sync_17((unsigned)wait->iop + 1, true, wait->flag);
    const uint32_t load = hpu_word_memory(HPU_OP_LD, 0, 1000 + wait->flag);
    uint64_t loads_before = 0;

    cr_assert_lt(time_of(&run->events[wait->from], HPU_ISSUE, sync, 0), wait->released);
    EACH (hpu_event, event, run->events[wait->board])
        loads_before +=
            event->kind == HPU_REFILL && event->word == load && event->time < wait->released;
    cr_assert_eq(loads_before, wait->iop);
    cr_assert_neq(time_of(&run->events[wait->board], HPU_REFILL, load, wait->released), HPU_NONE);
}

Test(cluster_model, random_programs_finish_and_nothing_passes_a_wait_before_its_notice)
{
    for (uint64_t seed = 0; seed < 42; seed++) {
        struct hpu_cluster_program *program = new_program();
        struct hpu_cluster_config config = config_for(seed % 2 ? 10 : 2);
        uint64_t state = seed;

        program->count = 2 + (unsigned)seed % 7;
        add_random_transfers(program, &state);
        config.run.seed = seed;
        config.run.queued = seed % 2;
        config.skew = seed % 3 * 50000;
        config.machines[1].pool_size = 1 + seed;

        const struct run *run = run_all(&config, program, 1);
        cr_assert_eq(run->truth.parts.size / sizeof(struct hpu_cluster_part),
                     config.run.iops * program->count);
        cr_assert_eq(run->truth.waits.size / sizeof(struct hpu_cluster_wait), config.run.iops * 29);
        EACH (hpu_cluster_wait, wait, run->truth.waits)
            assert_shown_in_traces(run, wait);
    }
}

Test(cluster_model, iids_go_round_alike_on_boards_that_sit_some_iops_out)
{
    const struct hpu_cluster_program programs[] = {
        *assembled(ARGS("NOTIFY N1 F1\n", "WAIT F1\n")),
        *assembled(ARGS("WAIT F1\n", "LD R0 @0\n", "NOTIFY N0 F1\n")),
    };
    struct hpu_cluster_config config = config_for(600);

    for (int queued = 0; queued < 2; queued++) {
        config.run.queued = queued;

        const struct run *run = run_all(&config, programs, 2);
        for (unsigned id = 0; id < 3; id++) {
            unsigned iop = id == 2;

            EACH (hpu_event, event, run->events[id]) {
                if (event->kind == HPU_REFILL && hpu_program_word_ends_iop(event->word)) {
                    cr_assert_eq(event->word, 0xbc000000 | (iop % 255 + 1) << 18);
                    iop += id == 2 ? 2 : 1;
                }
            }
            cr_assert_eq(iop, id == 2 ? 601 : 600);
        }
    }
}

static struct hpu_cluster_config boards_for(uint64_t iops)
{
    struct hpu_model_config model = config_for(iops).run;

    model.machine = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
    return hpu_cluster_config_of(&model);
}

static const struct hpu_cluster_part *part_of(const struct run *run, uint64_t iop, unsigned board)
{
    EACH (hpu_cluster_part, part, run->truth.parts)
        if (part->iop == iop && part->board == board)
            return part;
    cr_assert_fail("board %u never ends IOp %d", board, (int)iop);
    return NULL;
}

#define SENDER "LD R0 TS[0].0\nPBS_F R0 R0 PbsNone\nNOTIFY N1 F1\n"

Test(cluster_model, a_sleeping_board_starts_and_ends_its_waits_on_a_tick)
{
    struct hpu_cluster_config config = boards_for(20);

    config.tick = 40000;

    const struct run *run =
        run_all(&config, assembled(ARGS(SENDER, "LD R0 @0\nWAIT F1\nLD R0 @0\n")), 1);
    cr_assert_eq(run->truth.waits.size, 20 * sizeof(struct hpu_cluster_wait));
    EACH (hpu_cluster_wait, wait, run->truth.waits) {
        cr_assert_eq((run->truth.origins[1] + wait->released) % 40000, 0);
        cr_assert_lt(wait->released - wait->noticed, 40000);
    }
    /* A poll and a Refill take 13 and 19 cycles. */
    EACH (hpu_cluster_part, part, run->truth.parts)
        cr_assert_lt((run->truth.origins[part->board] + part->start) % 40000, 32);
}

static const char *loads(unsigned count)
{
    return count ? text("LD R%u @0\n%s", count % 64, loads(count - 1)) : "";
}

Test(cluster_model, a_buffer_is_sent_when_full_or_at_a_wait_if_it_has_over_10_words)
{
    const unsigned cases[][2] = {{10, 0}, {11, 11}, {256, 256}, {266, 256}, {267, 267}};
    struct hpu_cluster_config config = boards_for(1);

    config.buffers = true;
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const struct run *run =
            run_all(&config, assembled(ARGS(SENDER, text("%sWAIT F1\n", loads(cases[i][0])))), 1);
        const struct hpu_cluster_notice *notice = (const void *)run->truth.notices.data;
        unsigned before = 0;

        EACH (hpu_event, event, run->events[1])
            before += event->kind == HPU_REFILL && event->time < notice->issued;
        cr_assert_eq(before, cases[i][1], "%u words before the WAIT", cases[i][0]);
    }
}

Test(cluster_model, a_source_holds_a_board_until_the_iop_that_writes_it_is_done)
{
    const struct hpu_cluster_program *program =
        assembled(ARGS(SENDER, "LD R1 TH.0\nLD R0 TS[0].0\nLD R2 TS[0].1\n"));
    struct hpu_cluster_config config = boards_for(2);

    config.run.queued = true;
    for (enum hpu_sources sources = HPU_SOURCES_LOCAL; sources <= HPU_SOURCES_PREVIOUS; sources++) {
        config.sources[1] = sources;

        const struct run *run = run_all(&config, program, 1);
        const uint64_t written = part_of(run, 0, sources == HPU_SOURCES_LOCAL)->end;
        const uint64_t start = part_of(run, 1, 1)->start;
        const uint64_t loaded =
            time_of(&run->events[1], HPU_REFILL, program->boards[1].program.words[1], start);

        cr_assert(start < written && written < loaded && loaded < written + 50);
    }
}

Test(cluster_model, a_store_to_another_board_is_followed_by_an_inner_sync_that_notifies_nobody)
{
    const struct hpu_cluster_program *program =
        assembled(ARGS("LD R0 @0\nST TD[0].0 R0\nST TH.0 R0\nNOTIFY N1 F1\n", "WAIT F1\n"));
    const uint32_t *words = program->boards[0].program.words;
    const uint32_t expected[] = {words[0],
                                 words[1],
                                 hpu_word_sync_17(1, true, 0),
                                 words[2],
                                 hpu_word_sync_17(1, true, 1),
                                 hpu_word_sync_17(1, false, 0)};
    struct hpu_cluster_config config = boards_for(1);
    size_t count = 0;

    config.remote_results = true;

    const struct run *run = run_all(&config, program, 1);
    EACH (hpu_event, event, run->events[0])
        if (event->kind == HPU_REFILL)
            cr_assert(count < HPU_COUNT(expected) && event->word == expected[count++]);
    cr_assert_eq(count, HPU_COUNT(expected));
    cr_assert_eq(run->truth.notices.size, sizeof(struct hpu_cluster_notice));
    cr_assert_eq(((const struct hpu_cluster_notice *)run->truth.notices.data)->issued,
                 time_of(&run->events[0], HPU_ISSUE, expected[4], 0));
}

Test(cluster_model, the_hosts_threads_send_each_iid_once_but_out_of_order)
{
    struct hpu_cluster_config config = boards_for(200);
    bool seen[256] = {0};
    unsigned moved = 0;

    config.threads = 8;

    const struct run *run = run_all(&config, assembled(ARGS("NOTIFY N1 F1\n", "WAIT F1\n")), 1);
    for (unsigned iop = 0; iop < 200; iop++) {
        const unsigned iid = part_of(run, iop, 0)->iid;

        cr_assert(!seen[iid] && (iid - 1) / 8 == iop / 8);
        seen[iid] = true;
        moved += iid != iop + 1;
    }
    cr_assert_gt(moved, 100);
}

Test(cluster_model, the_seed_gives_the_origins_and_leaves_the_schedule)
{
    const struct hpu_cluster_program *program = assembled(ARGS("NOTIFY N1 F1\n", "WAIT F1\n"));
    struct hpu_cluster_config config = config_for(3);
    const struct run *first = run_all(&config, program, 1), *again = run_all(&config, program, 1);

    config.run.seed = 1;

    const struct run *other = run_all(&config, program, 1);
    cr_assert_eq(first->truth.origins[1], again->truth.origins[1]);
    cr_assert_neq(first->truth.origins[1], first->truth.origins[0]);
    cr_assert_neq(first->truth.origins[1], other->truth.origins[1]);
    cr_assert_arr_eq(first->events[1].data, other->events[1].data, first->events[1].size);
}

Test(cluster_model, refuses_what_cannot_run_or_finish)
{
    static const struct {
        const char *texts[3], *message;
    } cases[] = {
        {{"LD R0 @0", "WAIT F1"},
         "board 1: line 1: WAIT F1 never ends: no board has a NOTIFY N1 F1"},
        {{"NOTIFY N1 F1", "WAIT F1 TH.0\nLD_B2B F1 TH.0"}, "no LD_B2B F1 before it"},
        {{"WAIT F2\nNOTIFY N1 F1", "WAIT F1\n\nNOTIFY N0 F2"},
         "board 0: line 1: WAIT F2 never ends: board 1 never reaches its NOTIFY, at line 3"},
        {{"NOTIFY N2 F1", "LD R0 @0"}, "line 1: NOTIFY N2 F1 names a board that has no program"},
        {{"NOTIFY N1 F1\nNOTIFY N1 F1", "WAIT F1"}, "line 2: board 1 is sent F1 twice"},
        {{"SYNC\nLD R0 @0"}, "line 1: a board's part of an IOp cannot hold a SYNC"},
        {{"LD R0 @0", "LD R64 @0"}, "board 1: line 1: LD R64 @0x0 names a register beyond R63"},
    };
    const struct hpu_cluster_config config = config_for(1);
    struct hpu_error err;

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        cr_assert_null(hpu_cluster_new(&config, assembled(cases[i].texts), 1, NULL, &err));
        assert_contains(err.message, cases[i].message);
    }
}
