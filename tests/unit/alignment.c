/* Matching, offsets, waits and their causes, held against the cluster model's truth. */
#include "base/random.h"
#include "daemon/cluster/matching.h"
#include "hpu/cluster/cluster.h"
#include "tests/support/folded.h"
#include "tests/support/random_program.h"

SUITE(alignment);

#define EPOCH_NS UINT64_C(1800000000000000000)
#define ITEMS(type, buf) ((const struct type *)(buf).data)
#define COUNT(type, buf) ((buf).size / sizeof(struct type))

/* What happens to the traces between the model and the analysis. */
struct capture {
    bool stale;
    unsigned lose_one_in; /* Of the events, starts a run that is lost; 0 for none. */
    double drifts[HPU_BOARD_LIMIT];
    uint64_t wall_error_ns;               /* 0 leaves them undated. */
    uint64_t first_iops[HPU_BOARD_LIMIT]; /* Earlier ones are not captured. */
};

struct board {
    struct hpu_fold fold;
    struct hpu_observer observer;
    struct hpu_board_log *log;
    uint64_t position, losing;
    struct hpu_buf iops;                /* Of uint64_t: the cluster's number for each of its own. */
    uint64_t waiting[1024], pool, time; /* By its own number: a naive count of the empty pool. */
    size_t entered;
};

struct trial {
    struct hpu_cluster_truth truth;
    struct capture capture;
    struct board boards[HPU_BOARD_LIMIT];
    struct hpu_board_log logs[HPU_BOARD_LIMIT];
    int count;
};

struct score {
    unsigned iops, shares, untied, long_stalls, boards, flags, wrong, lasts;
    uint64_t uncertainty;
    int iid; /* The latest. */
};

/* Transfers are put in each program in one order, so the set can finish. */
static struct hpu_cluster_program random_set(uint64_t *seed, unsigned boards)
{
    struct hpu_cluster_program set = {.count = boards};
    const unsigned transfers = 1 + (unsigned)hpu_random_below(seed, 3 * boards);

    for (unsigned flag = 0; flag <= transfers + 1; flag++) {
        const unsigned from = (unsigned)hpu_random_below(seed, boards);
        const unsigned to = (from + 1 + (unsigned)hpu_random_below(seed, boards - 1)) % boards;

        for (unsigned board = 0; board < boards; board++) {
            struct hpu_program *program = &set.boards[board].program;
            const bool is_transfer = flag > 0 && flag <= transfers;

            if (is_transfer && board != from && board != to)
                continue;
            if (is_transfer && board == to) {
                hpu_program_append(program,
                                   hpu_word_transfer(HPU_OP_LD_B2B, 1, flag, HPU_MEMORY_HEAP, 0));
                hpu_program_append(program,
                                   hpu_word_transfer(HPU_OP_WAIT, 1, flag, HPU_MEMORY_HEAP, 0));
            }

            struct hpu_program work = hpu_program_random(seed, 1 + hpu_random_below(seed, 12));
            for (size_t i = 0; i + 1 < work.count; i++)
                hpu_program_append(program, work.words[i]);
            hpu_program_fini(&work);
            if (flag == 0) /* So that the share outlasts the host's skew. */
                hpu_program_append(program, hpu_word_pbs(0, 0, 0));
            if (is_transfer && board == from)
                hpu_program_append(program,
                                   hpu_word_transfer(HPU_OP_NOTIFY, to, flag, HPU_MEMORY_HEAP, 0));
        }
    }
    return set;
}

static uint64_t counter_at(const struct trial *trial, unsigned board, uint64_t time)
{
    return trial->truth.origins[board] + time +
           (uint64_t)llround((double)time * trial->capture.drifts[board]);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct board *board = context;

    (void)flight;
    hpu_board_log_event(board->log, &board->fold.machine, event, iop);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    struct board *board = context;

    hpu_board_log_iop(board->log, &board->fold.machine, iop, true);
}

static void take_event(struct trial *trial, const struct hpu_cluster_event *next, uint64_t *seed)
{
    struct board *board = &trial->boards[next->board];
    const uint64_t error_ns = trial->capture.wall_error_ns;
    struct hpu_event event = next->event;

    event.time = counter_at(trial, next->board, next->time);
    if (next->label && error_ns) {
        const uint64_t wall_ns =
            EPOCH_NS + next->time * 5 / 2 + hpu_random_below(seed, 2 * error_ns) - error_ns;

        hpu_fold_mark(&board->fold,
                      &(struct hpu_mark){
                          HPU_MARK_CLOCK,
                          .tie = {.time = event.time, .wall_ns = wall_ns, .error_ns = error_ns}});
    }
    board->entered += next->label != NULL;
    if (event.kind == HPU_REFILL && board->pool++ == 0 && !next->label)
        board->waiting[board->entered - 1] += event.time - board->time;
    board->pool -=
        event.kind == (hpu_insn_unit(event.word) == HPU_UNIT_SYNC ? HPU_ISSUE : HPU_RETIRE);
    board->time = event.time;
    if (trial->capture.stale)
        event = event.kind == HPU_REFILL ? (struct hpu_event){.time = event.time,
                                                              .kind = HPU_REFILL,
                                                              .flags = HPU_EVENT_STALE}
                                         : (struct hpu_event){.time = event.time,
                                                              .word = event.word,
                                                              .kind = event.kind,
                                                              .flags = event.flags,
                                                              .sync_id = event.sync_id % 16};
    if (trial->capture.lose_one_in && hpu_random_below(seed, trial->capture.lose_one_in) == 0)
        board->losing = 1 + hpu_random_below(seed, 300);
    if (board->losing == 0)
        hpu_fold_events(&board->fold, board->position++, &event, 1);
    else if (--board->losing == 0)
        hpu_fold_mark(&board->fold, &(struct hpu_mark){.kind = HPU_MARK_LOSS});
}

static struct trial *run_trial(const struct hpu_cluster_config *config,
                               struct hpu_cluster_program *sets, size_t count,
                               struct capture capture, uint64_t *seed)
{
    struct trial *trial = hpu_alloc(1, sizeof *trial);
    struct hpu_error err;
    struct hpu_cluster *cluster = hpu_cluster_new(config, sets, count, &trial->truth, &err);
    uint64_t iops[HPU_BOARD_LIMIT] = {0};
    bool captured[HPU_BOARD_LIMIT] = {0};

    cr_assert(cluster, "%s", err.message);
    trial->capture = capture;
    trial->count = (int)hpu_cluster_boards(cluster);
    for (int id = 0; id < trial->count; id++) {
        struct board *board = &trial->boards[id];

        hpu_fold_init(&board->fold, &hpu_default_params);
        board->observer = (struct hpu_observer){board, on_event, .iop = on_iop};
        board->fold.observer = &board->observer;
        board->log = &trial->logs[id];
    }
    for (struct hpu_cluster_event next; hpu_cluster_next(cluster, &next);) {
        uint64_t *iop = &iops[next.board];

        if (next.label) {
            while (sets[*iop % count].count <= next.board)
                ++*iop;
            captured[next.board] = *iop >= capture.first_iops[next.board];
            if (captured[next.board])
                hpu_buf_append(&trial->boards[next.board].iops, iop, sizeof *iop);
            ++*iop;
        }
        if (captured[next.board])
            take_event(trial, &next, seed);
    }
    for (int id = 0; id < trial->count; id++)
        hpu_board_log_end(&trial->logs[id]);
    hpu_cluster_free(cluster);
    for (size_t i = 0; i < count; i++)
        hpu_cluster_program_fini(&sets[i]);
    return trial;
}

static const struct hpu_cluster_part *true_part(const struct trial *trial, int board,
                                                const struct hpu_share *share)
{
    const uint64_t iop = trial->capture.lose_one_in
                             ? (uint64_t)share->iid - 1
                             : ((const uint64_t *)trial->boards[board].iops.data)[share->number];
    const struct hpu_cluster_part *part = ITEMS(hpu_cluster_part, trial->truth.parts);

    while (part->iop != iop || (int)part->board != board)
        part++;
    return part;
}

/* The last wait that held the board up before the stall ended. Waits for a copy alone are brief,
 * and a buffer can hide them in a stall that has another cause. */
static const struct hpu_cluster_wait *true_wait(const struct trial *trial, int board,
                                                const struct hpu_stall *stall)
{
    const struct hpu_cluster_wait *waits = ITEMS(hpu_cluster_wait, trial->truth.waits),
                                  *found = NULL;

    for (size_t i = 0; i < COUNT(hpu_cluster_wait, trial->truth.waits); i++)
        if ((int)waits[i].board == board && waits[i].noticed > waits[i].reached &&
            counter_at(trial, waits[i].board, waits[i].released) <= stall->resumed)
            found = &waits[i];
    return found;
}

static void score_stalls(const struct trial *trial, const struct hpu_joint_iop *iop, int board,
                         struct score *score)
{
    const struct hpu_share *share = iop->shares[board];

    for (size_t i = 0; i < share->stall_count; i++) {
        const struct hpu_stall *stall = &share->stalls[i];
        const struct hpu_cluster_wait *wait = true_wait(trial, board, stall);

        if (hpu_stall_is_long(stall, HPU_LINK_DELAY)) {
            cr_assert(wait && stall->resumed - counter_at(trial, wait->board, wait->released) <
                                  HPU_TRANSFER_CYCLES);
            score->long_stalls++;
        }
        if (stall->from == HPU_UNTOLD)
            continue;
        score->boards++;
        score->flags += stall->notice != HPU_UNTOLD;
        if (!wait || wait->for_source || (int)wait->from != stall->from) {
            score->wrong++;
        } else if (stall->notice != HPU_UNTOLD) {
            const struct hpu_notice *notice = &iop->shares[stall->from]->notices[stall->notice];
            const struct hpu_placing *from = &iop->placings[stall->from],
                                     *to = &iop->placings[board];

            score->wrong += notice->flag != wait->flag;
            if (from->uncertainty != HPU_NONE && to->uncertainty != HPU_NONE)
                cr_assert_leq((int64_t)notice->time + from->offset,
                              (int64_t)stall->resumed + to->offset);
        }
    }
}

static void score_iop(const struct trial *trial, const struct hpu_joint_iop *iop, int reference,
                      struct score *score)
{
    uint64_t number = HPU_NONE, last_end = 0;

    HPU_EACH_SHARE (board, iop)
        last_end = HPU_MAX(last_end, true_part(trial, board, iop->shares[board])->end);
    HPU_EACH_SHARE (board, iop) {
        const struct hpu_share *share = iop->shares[board];
        const struct hpu_placing *placing = &iop->placings[board];
        const struct hpu_cluster_part *part = true_part(trial, board, share);
        const int64_t error =
            (int64_t)(share->end - counter_at(trial, (unsigned)reference, part->end)) +
            placing->offset;

        cr_assert(number == HPU_NONE || number == part->iop, "two IOps are taken for one");
        number = part->iop;
        cr_assert_eq(share->waiting, trial->boards[board].waiting[share->number]);
        cr_assert((uint64_t)llabs(error) <= placing->uncertainty,
                  "IOp %d, board %d: off by %lld, not %lld", (int)number, board, (long long)error,
                  (long long)placing->uncertainty);
        score->shares++;
        if (placing->uncertainty == HPU_NONE)
            score->untied++;
        else
            score->uncertainty = HPU_MAX(score->uncertainty, placing->uncertainty);
        score->lasts += placing->last == 1;
        score->wrong += placing->last != HPU_UNTOLD && placing->last != (part->end == last_end);
        score_stalls(trial, iop, board, score);
    }
    score->iops++;
}

static void score_remains(const struct trial *trial, const struct hpu_joint_iop *iop, int reference,
                          struct score *score)
{
    int iid = score->iid;

    HPU_EACH_SHARE (board, iop) {
        const struct hpu_share *share = iop->shares[board];
        const struct hpu_placing *placing = &iop->placings[board];

        if (share->end == HPU_NONE)
            continue;

        const uint64_t end =
            counter_at(trial, (unsigned)reference, true_part(trial, board, share)->end);
        cr_assert((uint64_t)llabs((int64_t)(share->end - end) + placing->offset) <=
                  placing->uncertainty);
        cr_assert(share->doubtful || share->iid > score->iid, "an IOp's shares are not together");
        iid = share->doubtful ? iid : share->iid;
        score->shares++;
        score->untied += placing->uncertainty == HPU_NONE;
    }
    score->iid = iid;
}

/* Adds to `score`, and frees the trial. The first pass only surveys, as the daemon's does. */
static void judge(struct trial *trial, struct score *score)
{
    struct hpu_alignment alignment;
    struct hpu_joint_iop iop;

    hpu_alignment_init(&alignment);
    alignment.freq_mhz = 400;
    for (int pass = 0; pass < 2; pass++) {
        struct hpu_matching matching = {0};

        for (int id = 0; id < trial->count; id++)
            trial->logs[id].head = 0;
        for (int count = 0;
             (pass == 1 || count < 32) &&
             hpu_matching_next(&matching, trial->logs, trial->count, &alignment, &iop);
             count++) {
            hpu_alignment_place(&alignment, &iop);
            if (pass == 1 && trial->capture.lose_one_in)
                score_remains(trial, &iop, alignment.reference, score);
            else if (pass == 1)
                score_iop(trial, &iop, alignment.reference, score);
        }
        cr_assert_eq(alignment.jumps + alignment.unexplained + alignment.resets, 0,
                     "%d jumps, %d unexplained", (int)alignment.jumps, (int)alignment.unexplained);
        hpu_alignment_rewind(&alignment);
    }
    for (int id = 0; id < trial->count; id++) {
        hpu_fold_fini(&trial->boards[id].fold);
        hpu_buf_fini(&trial->boards[id].iops);
        hpu_board_log_fini(&trial->logs[id]);
    }
    hpu_cluster_truth_fini(&trial->truth);
    free(trial);
}

static struct hpu_cluster_config config_for(uint64_t iops, uint64_t *seed)
{
    struct hpu_model_config model = hpu_model_defaults();

    model.iops = iops;
    model.seed = hpu_random(seed);
    return hpu_cluster_config_of(&model);
}

static struct score random_trials(uint64_t seed, unsigned rounds, uint64_t skew)
{
    struct score score = {0};

    for (unsigned round = 0; round < rounds; round++) {
        const unsigned boards = 2 + (unsigned)hpu_random_below(&seed, round % 8 ? 3 : 7);
        struct hpu_cluster_program sets[] = {
            random_set(&seed, boards),
            random_set(&seed, 2 + (unsigned)hpu_random_below(&seed, boards - 1))};
        struct hpu_cluster_config config = config_for(1 + hpu_random_below(&seed, 8), &seed);
        struct capture capture = {.stale = hpu_random(&seed) & 1};
        const unsigned before = score.iops;

        config.skew = skew;
        config.run.queued = hpu_random_below(&seed, 3) == 0;
        config.run.gap = hpu_random(&seed) & 1 ? 100000 : 2000000000;
        config.link.latency = hpu_random_below(&seed, 3000);
        config.link.gb_per_s = hpu_random(&seed) & 1 ? 25 : 4;
        capture.wall_error_ns = hpu_random_below(&seed, 3) == 0 ? 1000000 : 0;
        for (unsigned board = 0; board < boards && round % 2; board++)
            capture.drifts[board] = ((double)hpu_random_below(&seed, 199) - 99) * 1e-6;
        judge(run_trial(&config, sets, HPU_COUNT(sets), capture, &seed), &score);
        cr_assert_eq(score.iops - before, config.run.iops, "round %u", round);
    }
    return score;
}

Test(alignment, the_uncertainty_holds_and_what_is_told_is_true)
{
    const struct score score = random_trials(1, 400, 10000);

    cr_assert_eq(score.wrong, 0);
    cr_assert_lt(score.untied, score.shares / 10);
    cr_assert_gt(score.flags, score.long_stalls / 2);
    cr_assert_gt(score.lasts, score.iops / 2);
}

Test(alignment, the_uncertainty_holds_when_the_host_starts_the_boards_far_apart)
{
    const struct score score = random_trials(2, 400, 300000);

    cr_assert_lt(score.untied, score.shares / 10);
    cr_assert_lt(score.wrong, score.boards / 100);
}

Test(alignment, the_uncertainty_holds_around_lost_events)
{
    struct score score = {0};

    for (uint64_t round = 0, seed = 4; round < 200; round++) {
        struct hpu_cluster_program set = random_set(&seed, 2 + (unsigned)round % 3);
        struct hpu_cluster_config config = config_for(20, &seed);

        config.run.queued = round % 5 == 0;
        config.skew = 10000;
        score.iid = 0;
        judge(run_trial(&config, &set, 1, (struct capture){.stale = round % 2, .lose_one_in = 1500},
                        &seed),
              &score);
    }
    cr_assert_lt(score.untied, score.shares / 2);
}

enum trait {
    TICKS = 1,
    BUFFERS = 2,
    THREADS = 4,
    BEGINS_BY_WAITING = 8,
    WAITS_FOR_SOURCES = 16,
    REMOTE_RESULTS = 32,
    ALL_TRAITS = 63,
    IGNORES_DATA = 64, /* Nothing shows that there was a WAIT, if it makes no stall. */
    LOSES_EVENTS = 128,
};

/* Flushed batches of one keep the boards in step, so that many wrong offsets fit too. */
static void append_work(struct hpu_program *program, uint64_t *seed, bool loads_source)
{
    const uint64_t sums = hpu_random_below(seed, hpu_random_below(seed, 20) ? 24 : 400);

    if (loads_source)
        hpu_program_append(program, hpu_word_memory_in(HPU_OP_LD, 0, HPU_MEMORY_SOURCE, 0));
    for (uint64_t i = 0; i < sums; i++)
        hpu_program_append(program, hpu_word_arith(HPU_OP_ADD, 1 + i % 32, 0, 0, 0));
    for (uint64_t batches = hpu_random_below(seed, 3); batches > 0; batches--)
        hpu_program_append(program, hpu_word_pbs(0, 0, 0) | HPU_FLUSH_BIT);
    if (hpu_random(seed) & 1)
        hpu_program_append(program, hpu_word_memory_in(HPU_OP_ST, 0, HPU_MEMORY_DESTINATION, 0));
}

/* As firmware has them: a transfer lands in the heap, and is loaded from there. */
static struct hpu_cluster_program firmware_like_set(uint64_t *seed, unsigned boards,
                                                    unsigned traits)
{
    struct hpu_cluster_program set = {.count = boards};
    const unsigned transfers = 1 + (unsigned)hpu_random_below(seed, 3 * boards);

    for (unsigned board = 0; board < boards; board++)
        if (!(traits & BEGINS_BY_WAITING) || hpu_random(seed) & 1)
            append_work(&set.boards[board].program, seed, hpu_random_below(seed, 8));
    for (unsigned flag = 1; flag <= transfers; flag++) {
        const unsigned from = (unsigned)hpu_random_below(seed, boards);
        const unsigned to = (from + 1 + (unsigned)hpu_random_below(seed, boards - 1)) % boards;
        struct hpu_program *sender = &set.boards[from].program, *receiver = &set.boards[to].program;

        append_work(sender, seed, hpu_random_below(seed, 4) == 0);
        hpu_program_append(sender, hpu_word_memory_in(HPU_OP_ST, 0, HPU_MEMORY_HEAP, flag));
        hpu_program_append(sender,
                           hpu_word_transfer(HPU_OP_NOTIFY, to, flag, HPU_MEMORY_HEAP, flag));
        hpu_program_append(receiver,
                           hpu_word_transfer(HPU_OP_LD_B2B, 1, flag, HPU_MEMORY_HEAP, flag));
        hpu_program_append(receiver,
                           hpu_word_transfer(HPU_OP_WAIT, 1, flag, HPU_MEMORY_HEAP, flag));
        if (!(traits & IGNORES_DATA))
            hpu_program_append(receiver, hpu_word_memory_in(HPU_OP_LD, 0, HPU_MEMORY_HEAP, flag));
        append_work(receiver, seed, hpu_random_below(seed, 4) == 0);
    }
    for (unsigned board = 0; board < boards; board++)
        hpu_program_append(&set.boards[board].program, hpu_word_pbs(0, 0, 0) | HPU_FLUSH_BIT);
    return set;
}

static bool deadlocks(const struct hpu_cluster_config *config,
                      const struct hpu_cluster_program *sets, size_t count)
{
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];
    struct hpu_error err;
    struct hpu_cluster *cluster = hpu_cluster_new(config, sets, count, NULL, &err);

    cr_assert(cluster, "%s", err.message);
    for (struct hpu_cluster_event next; hpu_cluster_next(cluster, &next);)
        continue;

    const bool is_stuck = hpu_cluster_deadlock(cluster, stuck) > 0;
    hpu_cluster_free(cluster);
    return is_stuck;
}

static struct hpu_cluster_config config_with(unsigned traits, uint64_t *seed)
{
    struct hpu_cluster_config config = config_for(1 + hpu_random_below(seed, 12), seed);
    const bool on_board = hpu_random_below(seed, 4), mixed = hpu_random(seed) & 1;

    for (unsigned board = 0; board < HPU_BOARD_LIMIT; board++) {
        if (on_board)
            config.machines[board] = *hpu_hardware_v80(HPU_SCHEDULER_BOARD);
        if (traits & WAITS_FOR_SOURCES)
            config.sources[board] =
                mixed || board == 0 ? hpu_random_below(seed, 3) : config.sources[0];
    }
    config.run.queued = hpu_random_below(seed, 3) < (traits & WAITS_FOR_SOURCES ? 2 : 1);
    config.run.gap = (uint64_t[]){1000, 100000, 100000, 2000000000}[hpu_random_below(seed, 4)];
    config.skew = hpu_random_below(seed, 10000);
    config.link.latency = hpu_random(seed) & 1 ? 4 : hpu_random_below(seed, 1000);
    config.tick = traits & TICKS ? 40000 : 0;
    config.threads = traits & THREADS ? 2 + hpu_random_below(seed, 7) : 1;
    config.buffers = traits & BUFFERS;
    config.remote_results = traits & REMOTE_RESULTS;
    return config;
}

static void try_traits(unsigned traits, uint64_t seed, struct score *score)
{
    const unsigned boards = 2 + (unsigned)hpu_random_below(&seed, hpu_random(&seed) % 8 ? 3 : 7);
    const unsigned fewer = 2 + (unsigned)hpu_random_below(&seed, boards - 1);
    const struct hpu_cluster_config config = config_with(traits, &seed);
    const size_t count = 1 + hpu_random_below(&seed, 2);
    const unsigned before = score->iops;
    struct hpu_cluster_program sets[2];
    struct capture capture = {.stale = hpu_random(&seed) & 1,
                              .lose_one_in = traits & LOSES_EVENTS ? 1500 : 0};

    score->iid = 0;
    for (size_t i = 0; i < count; i++)
        sets[i] = firmware_like_set(&seed, i == 0 ? boards : fewer, traits);
    if (config.buffers && deadlocks(&config, sets, count)) {
        for (size_t i = 0; i < count; i++)
            hpu_cluster_program_fini(&sets[i]);
        return;
    }
    capture.wall_error_ns = hpu_random_below(&seed, 4) == 0 ? 1000000 : 0;
    for (unsigned board = 0; board < boards && config.run.seed % 2; board++)
        capture.drifts[board] = ((double)hpu_random_below(&seed, 199) - 99) * 1e-6;
    judge(run_trial(&config, sets, count, capture, &seed), score);
    cr_assert(capture.lose_one_in || score->iops - before == config.run.iops);
}

/* Each round has all of `traits`, and a choice from `some_of`. */
static struct score rounds_with(unsigned traits, unsigned some_of)
{
    struct score score = {0};

    for (uint64_t round = 0; round < 250; round++) {
        const unsigned own = traits | (some_of & (unsigned)hpu_mix64(round));

        try_traits(own, round << 8 | own, &score);
    }
    cr_assert_lt(score.untied, score.shares / 10);
    cr_assert_gt(score.boards, score.long_stalls / 2);
    return score;
}

static void assert_right_with(unsigned traits, unsigned some_of)
{
    cr_assert_eq(rounds_with(traits, some_of).wrong, 0);
}

Test(alignment, holds_for_boards_that_sleep)
{
    assert_right_with(TICKS, 0);
}

Test(alignment, holds_for_boards_that_begin_by_waiting)
{
    assert_right_with(BEGINS_BY_WAITING, BUFFERS);
}

Test(alignment, holds_for_boards_that_wait_for_sources)
{
    assert_right_with(WAITS_FOR_SOURCES, 0);
}

Test(alignment, holds_for_iids_out_of_order_and_inner_syncs_that_notify_nobody)
{
    assert_right_with(THREADS | REMOTE_RESULTS, 0);
}

Test(alignment, holds_for_any_mixture_of_the_microcontrollers_traits)
{
    assert_right_with(0, ALL_TRAITS);
}

Test(alignment, the_uncertainty_holds_where_nothing_shows_that_a_board_began_by_waiting)
{
    const struct score score = rounds_with(IGNORES_DATA | BEGINS_BY_WAITING, ALL_TRAITS);

    cr_assert_gt(score.shares - score.untied, 4000);
}

/* With iids in order, by which a piece of an IOp is held against the truth. */
Test(alignment, the_uncertainty_holds_around_lost_events_on_such_boards)
{
    struct score score = {0};

    for (uint64_t round = 0; round < 250; round++)
        try_traits(LOSES_EVENTS | (ALL_TRAITS & ~THREADS & (unsigned)hpu_mix64(round)), round,
                   &score);
    cr_assert_lt(score.untied, score.shares / 2);
}

/* Board 2 takes part in one IOp of every `period`. */
static struct score long_run(struct capture capture, size_t period)
{
    struct hpu_cluster_program *sets = keep(hpu_alloc(period, sizeof *sets), free);
    uint64_t seed = 3;

    for (size_t i = 0; i < period; i++)
        sets[i] = random_set(&seed, i == 0 ? 3 : 2);

    struct hpu_cluster_config config = config_for(900, &seed);
    struct score score = {0};

    config.run.gap = 50000000;
    judge(run_trial(&config, sets, period, capture, &seed), &score);
    cr_assert_eq(score.iops, 900);
    cr_assert_eq(score.wrong, 0);
    return score;
}

/* Over the run the counters part by 8 million cycles. */
Test(alignment, follows_drifting_counters_through_the_iids_wrap)
{
    const struct score score = long_run((struct capture){.drifts = {90e-6, -90e-6}}, 2);

    cr_assert(score.shares == 2250 && score.untied == 0);
    cr_assert_lt(score.uncertainty, 4000000);
}

Test(alignment, time_shows_a_board_that_missed_a_whole_round_of_iids)
{
    long_run((struct capture){.wall_error_ns = 1000000, .first_iops = {0, 300, 520}}, 2);
    long_run((struct capture){.wall_error_ns = 1000000, .first_iops = {255}}, 2);
    long_run((struct capture){.first_iops = {0, 100, 7}}, 2);
    cr_assert_eq(long_run((struct capture){0}, 300).shares, 1803);
}
