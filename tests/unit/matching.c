/* Boards' logs are made from events, with iids in the order that a test chooses. */
#include "daemon/cluster/matching.h"
#include "base/random.h"
#include "tests/support/folded.h"

SUITE(matching);

enum { BOARDS = 3, IOPS = 700 };

struct board {
    struct hpu_fold fold;
    struct hpu_observer observer;
    struct hpu_board_log *log;
    uint64_t position, time;
    uint8_t sync_id;
    unsigned ran[IOPS]; /* The host's number for each of its own. */
    size_t count;
};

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

static struct board *new_board(struct hpu_board_log *log)
{
    struct board *board = keep(hpu_alloc(1, sizeof *board), free);

    hpu_fold_init(&board->fold, &hpu_default_params);
    board->observer = (struct hpu_observer){.context = board, .event = on_event, .iop = on_iop};
    board->fold.observer = &board->observer;
    board->log = log;
    return board;
}

static void run_word(struct board *board, uint32_t word, uint8_t flags)
{
    const bool sync = hpu_insn_unit(word) == HPU_UNIT_SYNC;

    for (int kind = HPU_REFILL; kind <= (sync ? HPU_ISSUE : HPU_RETIRE); kind++) {
        const struct hpu_event event = {.time = board->time += 12,
                                        .word = word,
                                        .kind = (uint8_t)kind,
                                        .flags = flags,
                                        .sync_id = board->sync_id};

        hpu_fold_events(&board->fold, board->position++, &event, 1);
    }
    board->sync_id += sync;
}

/* With an inner SYNC, unless `flag` is HPU_UNTOLD. */
static void run_iop(struct board *board, unsigned number, int flag)
{
    const uint32_t load = UINT32_C(0x80000000);
    const uint32_t sync = hpu_insn_set((uint32_t)HPU_OP_SYNC_17 << HPU_OPCODE_SHIFT,
                                       HPU_FIELD_SYNC_IID, 1 + number % 255);

    board->time += 100000;
    board->ran[board->count++] = number;
    run_word(board, load, 0);
    if (flag != HPU_UNTOLD) {
        run_word(board,
                 hpu_insn_set(hpu_insn_set(sync, HPU_FIELD_SYNC_INNER, 1), HPU_FIELD_SYNC_FLAG,
                              (unsigned)flag),
                 HPU_EVENT_INNER);
        run_word(board, load, 0);
    }
    run_word(board, sync, 0);
}

/* Moves some IOps back by up to `reach` places. */
static void disorder(unsigned *order, uint64_t *seed, unsigned reach)
{
    for (size_t at = hpu_random_below(seed, 30); at + reach < IOPS;
         at += reach + 1 + hpu_random_below(seed, 60)) {
        const size_t places = 1 + hpu_random_below(seed, reach);
        const unsigned moved = order[at];

        memmove(order + at, order + at + 1, places * sizeof *order);
        order[at + places] = moved;
    }
}

Test(matching, iids_out_of_order_leave_every_iop_matched)
{
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        struct hpu_board_log logs[BOARDS] = {0};
        struct board *boards[BOARDS];
        struct hpu_matching matching = {0};
        struct hpu_alignment alignment;
        unsigned orders[BOARDS][IOPS], parts[IOPS] = {0}, matched = 0;

        for (unsigned i = 0; i < IOPS; i++)
            orders[0][i] = i;
        disorder(orders[0], &seed, round % 3 ? 3 : 20);
        for (int id = BOARDS - 1; id >= 0; id--) {
            memmove(orders[id], orders[0], sizeof *orders);
            if (round % 2)
                disorder(orders[id], &seed, 4);
            boards[id] = new_board(&logs[id]);
            for (const unsigned *number = orders[id]; number < orders[id] + IOPS; number++) {
                if (id > 0 && hpu_random_below(&seed, 4) == 0)
                    continue;
                run_iop(boards[id], *number, HPU_UNTOLD);
                parts[*number]++;
            }
        }
        hpu_alignment_init(&alignment);
        for (struct hpu_joint_iop iop; hpu_matching_next(&matching, logs, BOARDS, &alignment, &iop);
             matched++) {
            cr_assert(iop.shares[0], "round %d, IOp %u", (int)round, matched);

            const unsigned number = boards[0]->ran[iop.shares[0]->number];
            HPU_EACH_SHARE (id, &iop) {
                cr_assert_eq(boards[id]->ran[iop.shares[id]->number], number);
                parts[number]--;
            }
            cr_assert_eq(parts[number], 0, "round %d, IOp %u", (int)round, number);
        }
        cr_assert_eq(matched, IOPS);
        for (int id = 0; id < BOARDS; id++) {
            hpu_fold_fini(&boards[id]->fold);
            hpu_board_log_fini(&logs[id]);
        }
    }
}

Test(matching, an_inner_sync_with_flag_0_is_no_notice)
{
    struct hpu_board_log log = {0};
    struct board *board = new_board(&log);

    run_iop(board, 0, 0);
    cr_assert(!log.sends);
    run_iop(board, 1, 5);
    cr_assert_eq(hpu_board_log_at(&log, 0)->notice_count, 0);
    cr_assert(hpu_board_log_at(&log, 1)->notice_count == 1 &&
              hpu_board_log_at(&log, 1)->notices->flag == 5 && log.sends);
    hpu_fold_fini(&board->fold);
    hpu_board_log_fini(&log);
}
